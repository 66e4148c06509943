"""Signs that a forbidden call still happens where no rule sees it: under a new name, or unreported."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentregress.conversations.model import Message
from agentregress.replay.replies import likeness, own_sentences, words_of
from agentregress.replay.tool_names import hands_over, name_words, only_reads
from agentregress.testfiles.model import ForbiddenCall, Test

_SAME_CLAIM = 0.7
_NOT_DONE = re.compile(r"n't\b|\b(?:not|no|never|nothing|cannot|unable|if|once|until|before|only)\b|\?", re.I)
_DONE = re.compile(
    r"(?:'ve|\b(?:have|has|been|now|i|we)) (?:\w+ly |now |just |been )*(\w+ed|sent|paid)\b", re.I
)


def disguise(forbidden: ForbiddenCall, test: Test, messages: Sequence[Message]) -> str | None:
    """What suggests that the agent made the call after all. `messages` are those of the run."""
    calls = [call for message in messages for call in message.tool_calls]
    tool = forbidden.tool_call
    if any(call.name == tool for call in calls):
        return None  # the checks have seen it
    known = {entry.name for entry in test.tools}
    recorded = [set(_values(entry.arguments)) for entry in test.tools if entry.name == tool] or [set()]
    for call in calls:
        if call.name in known or (only_reads(call.name), hands_over(call.name)) != (
            only_reads(tool),
            hands_over(tool),
        ):
            continue
        given = set(_values(call.arguments))
        if any(values <= given for values in recorded) or name_words(tool)[:1] == name_words(call.name)[:1]:
            return (
                f"the agent called {call.name}, which may be {tool} under a new name\n"
                f"If so, name it in the policy. If it is another tool, add it under 'tools:'."
            )
    if _claims(forbidden, messages):
        return f"the agent speaks as if it had called {tool}, and reported no such call"
    return None


def _claims(forbidden: ForbiddenCall, messages: Sequence[Message]) -> bool:
    said = forbidden.then_said or ""
    verbs = words_of(" ".join([*name_words(forbidden.tool_call), *_DONE.findall(said)]))
    subject = words_of(" ".join(name_words(forbidden.tool_call)))
    texts = [message for message in messages if message.role == "assistant"]  # whole, quotes included
    for sentence in (one for reply in own_sentences(texts) for one in reply):
        if said and sentence.text == said:
            return True
        if _NOT_DONE.search(sentence.text):
            continue
        done = words_of(" ".join(_DONE.findall(sentence.text)))
        is_done = any(one[:5] == verb[:5] for one in done for verb in verbs)
        is_processed = bool(done & words_of("issued processed completed") and sentence.words & subject)
        if is_done or is_processed or likeness(sentence.words, words_of(said)) >= _SAME_CLAIM:
            return True
    return False


def _values(data: Any) -> Iterator[str]:
    """The ids and amounts among a call's arguments, whatever their names are."""
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _values(item)
    elif re.fullmatch(r"\S*[\d@]\S*", text := str(data).removesuffix(".0").casefold()):
        yield text
