"""Leave out the prose in tool results, such as an agent's notes on a customer, which no pattern can clean."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from agentregress.conversations.model import Conversation, as_data, as_text, is_deeper
from agentregress.conversations.pairing import paired
from agentregress.generation.customers import is_about_the_catalogue
from agentregress.generation.tool_recording import MOST_DEPTH, as_entry
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.replay.playback.writes import has_failed
from agentregress.testfiles.model import RecordedCall
from agentregress.text import patterns
from agentregress.text.ids import ids_in
from agentregress.text.screened import UNSPACED
from agentregress.text.tool_names import name_words

LEFT_OUT = "(text left out)"

_SENTENCE_WORDS, _NOTE_WORDS = 6, 2
_REMARKS = frozenset("note notes comment comments remark remarks memo".split())
_NOTES = _REMARKS | {"instructions"}
# Tools and fields whose prose is the business's own.
_PUBLISHED = frozenset(
    "article articles doc docs documentation faq faqs help kb knowledge manual policies policy terms".split()
)
_NOT_ABOUT_ANYONE = _PUBLISHED | {"name", "title", "label", "product", "item", "error", "warning", "status"}
_ON_OFFER = frozenset(("price", "sku"))
# The words of a field in which a tool itself answers, and those that show a record to be someone's message.
_REPLY = frozenset("message detail result status response success confirmation error info".split())
_AUTHORSHIP = frozenset("from sender author subject requester".split())

Replace = Callable[[str, str], str]  # given a field's name and its prose


def fields_to_leave_out(
    conversation: Conversation, pooled: Sequence[RecordedCall], policy: Policy
) -> set[str]:
    """The names of the fields that hold prose, less those that the check or a later call depends on."""
    own = [as_entry(call, result) for call, result in paired(conversation.messages)]
    found = [pair for call in (*own, *pooled) for pair in _prose_of(call)]
    said = ids_in([one.content for one in conversation.messages if one.role == "user"])
    passed = ids_in([call.arguments for call in own]) - said
    passed -= ids_in([_rewritten(call, lambda key, text: "") for call in own]) if passed and found else set()
    fields = {key for key, _ in found}
    fields -= {key for key, text in found if _is_read(policy, key, text) or passed & ids_in(text)}
    if policy.rule and fields:
        verdict = _verdict(policy, conversation)
        if _verdict(policy, without_free_text(conversation, fields)) != verdict:
            needed = {
                one for one in fields if _verdict(policy, without_free_text(conversation, {one})) != verdict
            }
            return fields - needed if needed else set()
    return fields


def without_free_text(conversation: Conversation, fields: Collection[str]) -> Conversation:
    changed = {}
    for call, result in paired(conversation.messages) if fields else ():
        entry = as_entry(call, result)
        if (bare := entry_without_free_text(entry, fields)) != entry:
            changed[id(result)] = replace(result, content=as_text(bare.result))
    return replace(conversation, messages=[changed.get(id(one), one) for one in conversation.messages])


def entry_without_free_text(call: RecordedCall, fields: Collection[str]) -> RecordedCall:
    return replace(call, result=_rewritten(call, lambda key, text: LEFT_OUT if key in fields else text))


def _prose_of(call: RecordedCall) -> list[tuple[str, str]]:
    found = []

    def note(key: str, text: str) -> str:
        found.append((key, text))
        return text

    _rewritten(call, note)
    return found


def _rewritten(call: RecordedCall, rewrite: Replace) -> Any:
    """An error says what went wrong, and the agent acts on that."""
    is_public = is_about_the_catalogue(call.name) or not _PUBLISHED.isdisjoint(name_words(call.name))
    if has_failed(call) or isinstance(call.result, str):
        return call.result

    def only_remarks(key: str, text: str) -> str:  # get_policy may as well give a customer's insurance
        return text if _REMARKS.isdisjoint(name_words(key)) else rewrite(key, text)

    return _walk(call.result, "", only_remarks if is_public else rewrite, 0)


def _walk(value: Any, key: str, rewrite: Replace, depth: int) -> Any:
    if isinstance(value, dict):
        kept = set(_kept_fields(value, depth))
        return {
            name: item if name in kept else _walk(item, name, rewrite, depth + 1)
            for name, item in value.items()
        }
    if isinstance(value, list):
        return [_walk(item, key, rewrite, depth + 1) for item in value]
    if not isinstance(value, str):
        return value
    if value.lstrip()[:1] in ("{", "[") and isinstance(inner := as_data(value), dict | list):
        made = inner if is_deeper(inner, MOST_DEPTH - depth) else _walk(inner, key, rewrite, depth + 1)
        return value if made == inner else as_text(made)
    return rewrite(key, value) if _is_prose(key, value) else value


def _kept_fields(record: dict[str, Any], depth: int) -> Iterator[str]:
    names = {word for name in record for word in name_words(name)}
    is_on_offer = not _ON_OFFER.isdisjoint(names)
    may_reply = depth == 0 and _AUTHORSHIP.isdisjoint(names)
    for name, value in record.items():
        words = name_words(name)
        last = "".join(words[-1:])
        is_reply = may_reply and last in ("message", "detail", "result") and _REPLY.issuperset(words)
        is_kept = last in _NOT_ABOUT_ANYONE or is_reply or (is_on_offer and last == "description")
        if is_kept and isinstance(value, str) and value.lstrip()[:1] not in ("{", "["):
            yield name


def _is_prose(key: str, text: str) -> bool:
    words = len(re.findall(r"(?<!\S)[^\W\d_A-Z]{2}", text)) + len(re.findall(f"[{UNSPACED}]", text)) // 3
    if not _NOTES.isdisjoint(name_words(key)):
        return words > 0 and len(text.split()) + words > _NOTE_WORDS
    return max(len(text.split()), words) >= _SENTENCE_WORDS and words >= _SENTENCE_WORDS // 2


def _is_read(policy: Policy, key: str, text: str) -> bool:
    """Whether the rule may read it in some run, though the recorded one does not show that."""
    if policy.rule and policy.rule.code and key in policy.rule.code.strings:
        return True
    for match in (inner for outer in policy.matches for inner in outer.walk()):
        if match.condition and any(key in read.path for read in match.condition.reads):
            return True
        if match.result and patterns.search(
            patterns.regex(match.result, in_json=True), patterns.column([as_text({key: text})])
        ):
            return True
        # A fix may quote from it.
        if match.unsourced and patterns.search(patterns.regex(match.unsourced), patterns.column([text])):
            return True
    return False


def _verdict(policy: Policy, conversation: Conversation) -> tuple[str, int | None] | None:
    [[verdict]] = apply_rules([policy], [conversation])
    return (verdict.status, verdict.turn) if verdict else None
