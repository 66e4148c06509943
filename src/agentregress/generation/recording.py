"""The user's side of a conversation, taken apart for replay."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

from agentregress.conversations.model import Message
from agentregress.conversations.pairing import paired
from agentregress.policies.rules.failures import reads_as_error
from agentregress.text.customer import CONTROL_MARK, LACKS, NO, YES, codes_in
from agentregress.text.facts import facts_in
from agentregress.text.questions import Question, question_in
from agentregress.text.sentences import plain

_REACTION = re.compile(r"\W*(?:that|thanks|thank you)\b", re.IGNORECASE)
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
    failed = [
        call for call, result in paired(messages) if result.is_error or reads_as_error(result.content or "")
    ]
    arguments = [call.arguments for one in messages for call in one.tool_calls if call not in failed]
    facts = facts_in([(text, question) for _, text, question in said], arguments)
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
        text = CONTROL_MARK.sub("", text).strip() or text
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
    text = plain(text)
    if question.kind != "value":
        return any(pattern.match(text) for pattern in (YES, NO, _REACTION))
    given = (value for label in question.asks_for(facts) for value in facts[label].split(", "))
    listed = codes_in(" ".join(option for ask in question.asks for option in ask.options))
    if any(value in text for value in given) or listed & codes_in(text) or LACKS.search(text):
        return True
    return not question.details and not _OWN_INITIATIVE.search(text)
