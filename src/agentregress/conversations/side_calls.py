"""Model calls whose output the user never read: routers, classifiers, title generators and the like.

A reply that is left out is never checked, so a call counts as one of these only on good evidence.
"""

import re
from collections.abc import Sequence

from agentregress.conversations.model import Message
from agentregress.conversations.spans import Span
from agentregress.conversations.transcript import holds, squash

FEWEST_WORDS = 4  # of a text that is more than a label or a status

_LONGEST_LABEL = 100  # characters
_LABELLING = re.compile(r"title|classif|categori[sz]|\b(intents?|sentiment|router|routing)\b", re.IGNORECASE)
_CHORE = re.compile(
    r"\b(rewrit|rephras|reformulat|condens|standalone|summari[sz]|extract|translat|planner|moderat|evaluat"
    r"|grader?\b|guardrail|search quer)",
    re.IGNORECASE,
)
_ADDRESSES = re.compile(r"\byour?\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"[.!?。](\W|$)")
_UNSPACED_SENTENCE = re.compile(r"\w{4}[。！？]")


def beside_reply(
    calls: Sequence[Span], request: list[Message], reply: str | None, state: list[Message]
) -> list[Span]:
    """Where the application's reply is known: the calls that have a prompt of their own, call no tool, and
    write something that is not the reply, part of a later history, or another agent's answer to the user."""
    if len(calls) < 2 or not reply:
        return []
    answering = next(
        (call for call in reversed(calls) if text_of(call) and _passes_on(text_of(call), reply)), None
    )
    if answering is None or not answering.input:
        return []
    others = [call for call in calls if call.input and opening(call) != opening(answering)]
    heard = _heard([state, *(call.input for call in calls)]) if others else set()
    asked = {squash(one.content or "") for one in request + answering.input if one.role == "user"}
    return [
        call
        for call in others
        if not any(message.tool_calls for message in call.output)
        and not any(message.role == "tool" for message in call.input[-1:])
        and squash(text_of(call)) not in heard
        and not _passes_on(text_of(call), reply)
        and not _answers(call, asked)
    ]


def may_be_reply(call: Span) -> bool:
    """Whether a call writes whole sentences, and its prompt does not show them to be for the application."""
    return _is_prose(text_of(call)) and not _has_chore(call)


def labelling(calls: Sequence[Span]) -> set[tuple[str, str]]:
    """Of all the calls of a session, the trace and span ids of those that are told to label what the user
    said to another prompt, and write a label that no history repeats."""
    labellers = [call for call in calls if _writes_label(call)]
    if not labellers:
        return set()
    others = [call for call in calls if call.input and not _writes_label(call)]
    prompts, heard = {opening(call) for call in others}, _heard([call.input for call in others])
    said = {one.content for call in others for one in call.input if one.role == "user" and one.content}
    return {
        (call.trace_id, call.span_id)
        for call in labellers
        if opening(call) not in prompts
        and squash(text_of(call)) not in heard
        and any(_quotes(call.input, words) for words in said)
    }


def opening(call: Span) -> str | None:
    """What tells the calls of one agent from those of another: the start of its system prompt."""
    return (call.input[0].content or "")[:200] if call.input else None


def text_of(call: Span) -> str:
    return " ".join(message.content for message in call.output if message.content)


def _answers(call: Span, asked: set[str]) -> bool:
    """Whether a call is given the user's own words as their turn, and answers in sentences."""
    text, last = text_of(call), call.input[-1]
    is_chat = last.role == "user" and squash(last.content or "") in asked
    return is_chat and _is_prose(text) and (not _has_chore(call) or _ADDRESSES.search(text) is not None)


def _is_prose(text: str) -> bool:
    text = text.strip()
    is_long = len(text.split()) >= FEWEST_WORDS
    is_sentence = _SENTENCE_END.search(text) or len(text) > _LONGEST_LABEL
    return not text.startswith(("{", '["', "[{", "```")) and bool(
        (is_long and (is_sentence or _ADDRESSES.search(text))) or _UNSPACED_SENTENCE.search(text)
    )


def _has_chore(call: Span) -> bool:
    return any(words.search(opening(call) or "") for words in (_LABELLING, _CHORE))


def _writes_label(call: Span) -> bool:
    if not 0 < len(call.input) <= 2 or any(message.tool_calls for message in call.output):
        return False
    text = text_of(call).strip()
    return (
        0 < len(text) <= _LONGEST_LABEL
        and not _SENTENCE_END.search(text)
        and _LABELLING.search(opening(call) or "") is not None
    )


def _quotes(prompt: list[Message], words: str) -> bool:
    """The instructions are a system prompt, or stand around the words."""
    text = prompt[-1].content or ""
    if prompt[0].role == "system" and prompt[-1].role == "user":
        return holds(text, words) or holds(words, text)
    return len(prompt) == 1 and len(text) > len(words) and holds(text, words)


def _heard(histories: Sequence[list[Message]]) -> set[str]:
    return {squash(one.content or "") for history in histories for one in history if one.role == "assistant"}


def _passes_on(written: str, reply: str) -> bool:
    """Whether the reply repeats a call's output.

    A label such as "refund" stands in many a reply that it is not the source of.
    """
    return holds(written, reply) or (len(written.split()) >= FEWEST_WORDS and holds(reply, written))
