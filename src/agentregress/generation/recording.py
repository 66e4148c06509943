"""The user's side of a conversation, and its tool results, taken apart for replay."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from agentregress.conversations.model import Message
from agentregress.generation.facts import facts_in
from agentregress.text.questions import Question, question_in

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
    return Recording(lines[: before - 1], lines[before - 1], later, facts, last_turn)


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
