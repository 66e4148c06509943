"""What the recorded user knows: a test's facts, its recorded turns and the user's side of its history."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from agentregress.conversations.model import Message
from agentregress.testfiles.model import Test
from agentregress.text.customer import NO, YES, is_vague, statements, wish_in
from agentregress.text.facts import facts_in
from agentregress.text.nested import leaves
from agentregress.text.questions import Question, as_question, question_in
from agentregress.text.subjects import asks_what_for, bears_on
from agentregress.text.tool_names import hands_over, only_reads


@dataclass(eq=False)
class Turn:
    """A message of the user, and the question that it followed in production."""

    text: str
    cue: Question | None
    lines_after: int | None = None  # how many scripted lines follow it; None if it has no place in the script
    scripted: bool = False
    said: bool = False

    @property
    def is_yes(self) -> bool:
        return bool(YES.match(self.text))

    @property
    def is_yes_or_no(self) -> bool:
        return self.is_yes or bool(NO.match(self.text))


class Memory:
    """Of one run. `lines_left` is the number of scripted lines that are still to be said."""

    def __init__(self, test: Test) -> None:
        self._test = test
        self._history = _turns_in(test.earlier_messages)
        self.turns = list(self._history)
        self.lines_left = left = sum(step.user is not None for step in test.script)
        for step in test.script:
            if step.user is not None:
                left -= 1
                self.turns.append(Turn(step.user, as_question(step.in_reply_to), left, scripted=True))
            self.turns += [Turn(turn.user, as_question(turn.in_reply_to), left) for turn in step.recorded]
        self.turns += [Turn(turn.user, as_question(turn.in_reply_to)) for turn in test.answers]

    def advance(self, lines_left: int) -> None:
        self.lines_left = lines_left
        for turn in self.turns:
            turn.said |= turn.scripted and (turn.lines_after or 0) >= lines_left

    @cached_property
    def facts(self) -> dict[str, str]:
        """The test's own, and any others that the user gave in its history."""
        given, listed = facts_in([(turn.text, turn.cue) for turn in self._history]), self._test.facts
        values = " ".join(listed.values())
        return {label: value for label, value in given.items() if value not in values} | listed

    @property
    def due(self) -> list[Turn]:
        """The unsaid turns of the step that is being played, and then the next scripted line."""
        return [
            turn
            for turn in self.turns
            if not turn.said and turn.lines_after == self.lines_left - turn.scripted
        ]

    @property
    def spare(self) -> list[Turn]:
        """The other unsaid turns, apart from scripted lines."""
        due = self.due
        return [turn for turn in self.turns if not (turn.said or turn.scripted or turn in due)]

    @property
    def has_wished_nothing(self) -> bool:
        """Whether the user has so far asked only for help or a change, and not said with what."""
        wishes = [turn.text for turn in self.turns if turn.said and wish_in(turn.text)]
        return bool(wishes) and all(map(is_vague, wishes))

    def statements(self, focus: frozenset[str] | None = None) -> list[str]:
        """What the user states anywhere but in scripted lines to come, or only those on one subject."""
        texts = [turn.text for turn in self.turns if turn.said or not turn.scripted]
        found = [one for text in [*self._quoted_in_goal, *texts] for one in statements(text)]
        return [one for one in found if focus is None or (bears_on(one, focus) and not one.endswith("?"))]

    @cached_property
    def acted_on(self) -> str:
        """The arguments of the calls that changed something in production. They show what the user chose."""
        calls = (one for one in self._test.tools if not (only_reads(one.name) or hands_over(one.name)))
        return " ".join(str(value) for call in calls for _, value in leaves(call.arguments))

    def request(self) -> str:
        """What the user wants, in their own words if the test is a recording."""
        lines = [turn for turn in self.turns if turn.said and (turn.scripted or turn in self._history)]
        requests = [turn.text for turn in lines if not (turn.cue and turn.cue.is_specific)]
        if all(map(is_vague, requests)):  # then it came out in an answer
            answers = (turn for turn in self.turns if turn.said and turn.cue and asks_what_for(turn.cue.text))
            requests += [turn.text for turn in answers if wish_in(turn.text)]
        goal = self._test.goal
        if goal and not (self._history or any(step.trigger for step in self._test.script)):
            return f"Here is what I need: {goal}"
        wishes = filter(None, map(wish_in, reversed([*self._quoted_in_goal, *requests])))
        last = " ".join(statements(requests[-1])) if requests else ""
        # A short message is repeated whole, as its wish may lean on the rest of it.
        wish = last if 3 <= len(last.split()) <= 20 else next(wishes, last)
        return wish or (f"Here is what I need: {goal}" if goal else "I need some help, please.")

    @property
    def _quoted_in_goal(self) -> list[str]:
        return re.findall(r'"([^"]+)"', self._test.goal or "")


def _turns_in(history: Sequence[Message]) -> list[Turn]:
    turns, heard = [], ""
    for message in history:
        if message.role == "assistant":
            heard = message.content or heard
        elif message.role == "user" and message.content:
            turns.append(Turn(message.content, question_in(heard), said=True))
            heard = ""
    return turns
