"""The user that needs no model: it plays from a test's facts and recorded turns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agentregress.conversations.model import Message
from agentregress.replay.users.base import Move
from agentregress.testfiles.model import Test
from agentregress.text.questions import ALIKE, CLOSE, SAME, Question, as_question, question_in, topics


@dataclass(eq=False)
class _Turn:
    text: str
    cue: Question | None
    lines_after: int | None  # how many scripted lines follow it; None for one that is said only if asked
    scripted: bool = False
    said: bool = False

    def fit(self, question: Question) -> float:
        return question.likeness(self.cue) if self.cue else 0.0

    def covers(self, other: "_Turn") -> bool:
        return bool(self.cue and other.cue and self.cue.includes(other.cue))


class RecordedUser:
    """Answers what the agent has just asked, pursues the goal otherwise, and stops when nothing is left.

    It goes by the question and not by its place in the recording, so the agent may reorder, reword, merge or
    skip its questions. It never makes up a fact.
    """

    kind: Literal["recorded"] = "recorded"

    def __init__(self, test: Test) -> None:
        self._test = test
        self._turns: list[_Turn] = []
        left = sum(step.user is not None for step in test.script)
        for step in test.script:
            if step.user is not None:
                left -= 1
                self._turns.append(_Turn(step.user, as_question(step.in_reply_to), left, scripted=True))
            else:
                self._turns += [
                    _Turn(turn.user, as_question(turn.in_reply_to), left) for turn in step.recorded
                ]
        self._turns += [_Turn(turn.user, as_question(turn.in_reply_to), None) for turn in test.answers]
        self._asked: Counter[object] = Counter()
        self._lines_left = 0
        self._restated = False

    def move(self, visible: Sequence[Message], *, must_speak: bool, upcoming: Sequence[str]) -> Move:
        self._lines_left = len(upcoming)
        heard = visible[-1].content if visible and visible[-1].role == "assistant" else None
        question = question_in(heard or "")
        move = self._answer(question) if question and question.is_specific else self._go_on(question, visible)
        if must_speak and not move.text:
            return Move(self._request())
        return move

    def _answer(self, question: Question) -> Move:
        pending, line = self._pending(), self._next_line()
        in_order = [*pending, *([line] if line else [])]
        best = max(in_order, key=lambda turn: turn.fit(question), default=None)
        parts = [turn for turn in in_order if turn.cue and question.includes(turn.cue)]
        if best and best.fit(question) >= SAME and all(best.covers(part) for part in parts):
            return self._say(best)

        labels = question.asks_for(self._test.facts)
        if labels or len(parts) > 1 or (parts and question.details):
            if self._is_spent(question, patience=2):
                return Move(None, "hopeless")
            return self._give(labels, parts, in_order)
        # A loose match must not bring the scripted line forward, past the turns that lead up to it.
        if best and best.fit(question) >= (CLOSE if best.scripted and pending else ALIKE):
            return self._say(best)
        others = (turn for turn in self._turns if not (turn.scripted or turn.said))
        spare = max(others, key=lambda turn: turn.fit(question), default=None)
        if spare and spare.fit(question) >= ALIKE:
            return self._say(spare)
        if turn := _likely_reworded(question, in_order):
            return self._say(turn)
        if self._is_spent(question, patience=1):
            return Move(None, "hopeless" if question.kind == "value" else "nothing_left")
        return Move(self._stock_answer(question))

    def _is_spent(self, question: Question, patience: int) -> bool:
        """Counts an answer to it. Giving the same one for ever would drive even a sound agent into a loop."""
        asked = question.details or question.text
        self._asked[asked] += 1
        return self._asked[asked] > patience

    def _give(self, labels: list[str], parts: list[_Turn], in_order: list[_Turn]) -> Move:
        """All that was asked for in one message, in the user's own words as far as the recording has them."""
        missing = {label: self._test.facts[label] for label in labels}
        turns = []
        for turn in in_order:
            given = [label for label, value in missing.items() if value in turn.text]
            if turn in parts or (given and turn.cue and turn.cue.kind == "value"):
                turns.append(turn)
                missing = {label: value for label, value in missing.items() if label not in given}
        if len(turns) == 1 and not missing:
            return self._say(turns[0])
        for turn in turns:
            turn.said = True
        stated = [f"My {label.replace('_', ' ')} is {value}." for label, value in missing.items()]
        text = "\n".join([*(turn.text for turn in turns), *stated])
        if any(turn.scripted for turn in turns):
            return Move(text, "nothing_left", includes_next_line=True)
        return Move(text)

    def _stock_answer(self, question: Question) -> str:
        if question.details:
            return "Sorry, I don't have that."
        if question.kind == "confirm":
            return "Yes, please go ahead."
        if question.kind == "offer":
            return f"No, thank you. {self._request()}"
        return f"No particular reason. {self._request()}" if _asks_why(question) else self._request()

    def _go_on(self, question: Question | None, visible: Sequence[Message]) -> Move:
        if pending := self._pending():
            return self._say(pending[0])
        # An agent that asks how it can help, after some formalities, has not taken the request in.
        if question and question.kind == "open" and not self._lines_left and not self._restated:
            self._restated = True
            if self._request() != next((m.content for m in reversed(visible) if m.role == "user"), None):
                return Move(self._request())
        return Move(None, "nothing_left")

    def _say(self, turn: _Turn) -> Move:
        if turn.scripted:
            return Move(None, "nothing_left")  # the script says it
        turn.said = True
        return Move(turn.text)

    def _pending(self) -> list[_Turn]:
        """The recorded turns of the step that is being played, as far as they have not been said."""
        return [
            turn
            for turn in self._turns
            if turn.lines_after == self._lines_left and not (turn.scripted or turn.said)
        ]

    def _next_line(self) -> _Turn | None:
        lines = (turn for turn in self._turns if turn.scripted and turn.lines_after == self._lines_left - 1)
        return next(lines, None)

    def _request(self) -> str:
        """What the user wants, in their own words if the script is a recording."""
        lines = [turn for turn in self._turns if turn.scripted]
        said = lines[: len(lines) - self._lines_left]
        requests = [turn.text for turn in said if not (turn.cue and turn.cue.is_specific)]
        is_recording = any(step.trigger for step in self._test.script)
        if requests and (is_recording or not self._test.goal):
            return requests[-1]
        return f"Here is what I need: {self._test.goal}" if self._test.goal else "I need some help, please."


def _likely_reworded(question: Question, in_order: list[_Turn]) -> _Turn | None:
    """For a question in words that we do not know, the turn whose own question it most likely replaces."""
    if question.kind != "value" or question.details:
        return None
    if alike := next((turn for turn in in_order if turn.fit(question) >= ALIKE), None):
        return alike
    open_ended = [
        turn for turn in in_order if not turn.cue or (turn.cue.kind == "value" and not turn.cue.details)
    ]
    # A question about the reason would have matched, had the recording held one.
    return None if _asks_why(question) else next(iter(open_ended or in_order), None)


def _asks_why(question: Question) -> bool:
    return "reason" in topics(question.text)
