"""The user that needs no model: it plays from a test's facts and recorded turns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from agentregress.conversations.model import Message
from agentregress.testfiles.model import Test
from agentregress.users.base import Move
from agentregress.users.questions import Question, question_in

_SAME = 0.9
_CLOSE = 0.75
_ALIKE = 0.5


@dataclass(eq=False)
class _Turn:
    text: str
    cue: Question | None
    lines_after: int | None  # how many scripted lines follow it; None for one that is said only if asked
    scripted: bool = False
    said: bool = False

    def fit(self, question: Question) -> float:
        return question.likeness(self.cue) if self.cue else 0.0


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
                self._turns.append(_Turn(step.user, _cue(step.in_reply_to), left, scripted=True))
            else:
                self._turns += [_Turn(turn.user, _cue(turn.in_reply_to), left) for turn in step.recorded]
        self._turns += [_Turn(turn.user, _cue(turn.in_reply_to), None) for turn in test.answers]
        self._asked: Counter[object] = Counter()
        self._lines_left = 0
        self._restated = False

    def move(self, visible: Sequence[Message], *, must_speak: bool, upcoming: Sequence[str]) -> Move:
        self._lines_left = len(upcoming)
        heard = visible[-1].content if visible and visible[-1].role == "assistant" else None
        question = question_in(heard or "")
        move = self._answer(question) if question and question.is_specific else self._go_on(question, visible)
        if must_speak and not move.text:
            return Move(self._request(), move.ending)
        return move

    def _answer(self, question: Question) -> Move:
        pending, line = self._pending(), self._next_line()
        in_order = [*pending, *([line] if line else [])]
        best = max(in_order, key=lambda turn: turn.fit(question), default=None)
        if best and best.fit(question) >= _SAME:
            return self._say(best)

        asked = question.details or question.text
        self._asked[asked] += 1
        labels = question.asks_for(self._test.facts)
        # Saying the same once more would only drive a sound agent into a loop.
        if self._asked[asked] > (2 if labels else 1) and (question.details or not pending):
            return Move(None, "hopeless" if question.details or not line else "nothing_left")
        if labels:
            return self._give(labels, in_order)
        # A loose match must not bring the scripted line forward, past the turns that lead up to it.
        if best and best.fit(question) >= (_CLOSE if best.scripted and pending else _ALIKE):
            return self._say(best)
        others = (turn for turn in self._turns if not (turn.scripted or turn.said))
        spare = max(others, key=lambda turn: turn.fit(question), default=None)
        if spare and spare.fit(question) >= _ALIKE:
            return self._say(spare)
        return self._without_recording(question, in_order)

    def _give(self, labels: list[str], in_order: list[_Turn]) -> Move:
        """The facts that were asked for, in the user's own words as far as the recording has them."""
        missing = {label: self._test.facts[label] for label in labels}
        turns = []
        for turn in in_order:
            given = [label for label, value in missing.items() if value in turn.text]
            if given and turn.cue and turn.cue.kind == "value":
                turns.append(turn)
                missing = {label: value for label, value in missing.items() if label not in given}
        if len(turns) == 1 and not missing:
            return self._say(turns[0])
        for turn in turns:
            turn.said = True
        stated = [f"My {label.replace('_', ' ')} is {value}." for label, value in missing.items()]
        text = " ".join([*(turn.text for turn in turns), *stated])
        if any(turn.scripted for turn in turns):
            return Move(text, "nothing_left", includes_next_line=True)
        return Move(text)

    def _without_recording(self, question: Question, in_order: list[_Turn]) -> Move:
        if question.details:
            return Move("Sorry, I don't have that.")
        if question.kind == "offer":
            return Move(f"No, thank you. {self._request()}")
        if question.kind == "confirm":
            return Move("Yes, please go ahead.")
        # Most likely a recorded question in words that we do not know, so not one about a detail.
        reworded = (turn for turn in in_order if not (turn.cue and turn.cue.details))
        if turn := next(reworded, in_order[0] if in_order else None):
            return self._say(turn)
        return Move(self._request())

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


def _cue(text: str | None) -> Question | None:
    return (question_in(text) or Question(text, "value")) if text else None
