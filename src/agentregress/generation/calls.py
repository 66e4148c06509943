"""How many agent calls proving will take, and how many it has taken."""

from collections.abc import Callable
from dataclasses import dataclass

from agentregress.generation.proving import ENOUGH_FAILURES
from agentregress.generation.recording import take_apart
from agentregress.incidents.grouping import Violation


@dataclass
class CallCount:
    """`advance` hears of calls as their runs end."""

    expected: int = 0
    made: int = 0
    advance: Callable[[int], None] = lambda _: None

    def add(self, calls: int) -> None:
        self.made += calls
        self.advance(calls)

    def to_come(self) -> str:
        """The subject of "... still to come"."""
        left = self.expected - self.made
        return f"about {rounded(left):,} agent calls are" if left > 1 else "more agent calls are"


def expected_calls(violation: Violation, resumes: bool, shrink_budget: int) -> int:
    """To prove a bug that shows in every run, on an agent that takes as many steps as in production."""
    messages = violation.conversation.messages
    if not (recording := take_apart(messages, violation.verdict.turn or len(messages))):
        return 0
    played = messages[recording.trigger.turn if resumes else 0 : recording.last_turn]
    whole = max(1, sum(message.role == "assistant" for message in played))
    # A cut is tried for each line, twice. It halves a run from the start, and leaves a resumed one as it is.
    cut = whole if resumes else (whole + 1) // 2
    shrinking = min(2 * len(recording.lead_up) * cut, shrink_budget)
    return ENOUGH_FAILURES * (whole + (cut if resumes or shrinking else 0)) + shrinking


def rounded(calls: int) -> int:
    """To two significant digits."""
    return round(calls, 2 - len(str(calls)))
