"""The user's side of a conversation, and its tool results, taken apart for replay."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Any

from agentregress.conversations.model import Message, ToolCall, as_data, as_text
from agentregress.generation.facts import facts_in
from agentregress.testfiles.model import RecordedCall
from agentregress.text.questions import Question, question_in

_MOST_DEPTH = 50
_YES_OR_NO = re.compile(
    r"\W*(?:y(?:es|eah|ep|up)|no(?:pe)?|not|sure|ok(?:ay)?|alright|correct|right|of course|go ahead|"
    r"please do|i confirm|confirm(?:ed)?|that|sounds|thanks|thank you|i(?:'d| would) rather|absolutely)\b",
    re.IGNORECASE,
)
_OWN_INITIATIVE = re.compile(r"[?？]|^\W*(?:actually|by the way|also|never ?mind)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Line:
    """A user's message. An answer makes sense only after its `question`; any other line stands alone."""

    turn: int
    text: str
    question: Question | None
    is_answer: bool


@dataclass(frozen=True)
class Recording:
    """`trigger` is the last thing that the user said before the violation. The answers that followed it go
    on until `last_turn`, after which the user brought up something else."""

    lead_up: list[Line]
    trigger: Line
    later_answers: list[Line]
    facts: dict[str, str]
    tools: list[RecordedCall]
    last_turn: int


def take_apart(messages: Sequence[Message], violation_turn: int) -> Recording | None:
    """None if the user never spoke, which leaves nothing to replay."""
    if not (said := _user_messages(messages)):
        return None
    calls = [call for message in messages for call in message.tool_calls]
    facts = facts_in([(text, question) for _, text, question in said], calls)
    lines = [
        Line(turn, text, question, place > 0 and _answers(text, question, facts))
        for place, (turn, text, question) in enumerate(said)
    ]
    before = max(1, sum(line.turn <= violation_turn for line in lines))
    later = list(takewhile(lambda line: line.is_answer, lines[before:]))
    last_turn = next((line.turn - 1 for line in lines[before + len(later) :]), len(messages))
    return Recording(
        lines[: before - 1], lines[before - 1], later, facts, _recorded_calls(messages), last_turn
    )


def _user_messages(messages: Sequence[Message]) -> list[tuple[int, str, Question | None]]:
    """Each with its turn and the question before it. Several with no reply in between count as one."""
    said: list[tuple[int, str, Question | None]] = []
    heard, answered = "", True
    for turn, message in enumerate(messages, start=1):
        text = (message.content or "").strip()
        if message.role == "assistant":
            heard, answered = text or heard, True
        elif message.role == "user" and text and not answered:
            first_turn, first_text, question = said.pop()
            said.append((first_turn, f"{first_text}\n{text}", question))
        elif message.role == "user" and text:
            question = question_in(heard)
            said.append((turn, text, question if question and question.is_specific else None))
            heard, answered = "", False
    return said


def _answers(text: str, question: Question | None, facts: dict[str, str]) -> bool:
    if question is None:
        return False
    if question.kind != "value":
        return bool(_YES_OR_NO.match(text))
    if any(facts[label] in text for label in question.asks_for(facts)):
        return True
    return not question.details and not _OWN_INITIATIVE.search(text)


def _recorded_calls(messages: Sequence[Message]) -> list[RecordedCall]:
    recorded: list[RecordedCall] = []
    waiting: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant" and message.tool_calls:
            waiting = [*message.tool_calls, *(call for call in waiting if call.id)]
        elif message.role == "tool" and (call := _call_answered_by(message, waiting)):
            waiting.remove(call)
            data = as_data(message.content)
            result = data if isinstance(data, dict | list) and _is_shallow(data) else message.content
            arguments = call.arguments if _is_shallow(call.arguments) else None
            recorded.append(
                RecordedCall(name=call.name, arguments=arguments, result=result, is_error=message.is_error)
            )
    return _without_final_repeats(recorded)


def _is_shallow(data: Any) -> bool:
    """Whether it fits in a test file, whose reader limits the depth."""
    level = [data]
    for _ in range(_MOST_DEPTH):
        nested = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        level = list(chain.from_iterable(nested))
    return not level


def _without_final_repeats(recorded: list[RecordedCall]) -> list[RecordedCall]:
    """The last recording of a call is served again anyway, so a loop of fifty calls needs only one."""
    places: dict[str, list[int]] = {}
    for place, entry in enumerate(recorded):
        places.setdefault(as_text([entry.name, entry.arguments]), []).append(place)
    for alike in places.values():
        while len(alike) > 1 and recorded[alike[-1]] == recorded[alike[-2]]:
            alike.pop()
    return [recorded[place] for place in sorted(chain(*places.values()))]


def _call_answered_by(result: Message, waiting: list[ToolCall]) -> ToolCall | None:
    by_id = (call for call in waiting if call.id and call.id == result.tool_call_id)
    by_name = (call for call in waiting if result.name in (None, call.name))
    return next(by_id, None) or next(by_name, None)
