"""The protocol of a simulated user."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from agentregress.conversations.model import Message

Ending = Literal["goal_reached", "hopeless", "nothing_left", "farewells"]


class Move(NamedTuple):
    """`text` is delivered and answered even when `ending` says that it is the last message."""

    text: str | None
    ending: Ending | None = None
    includes_next_line: bool = False  # `text` holds the next scripted line, which is not to be said again
    lost: str | None = None  # why the recorded user cannot go on


class SimulatedUser(Protocol):
    """Plays one run, so it may keep state."""

    @property
    def kind(self) -> Literal["model", "recorded"]: ...

    def move(self, visible: Sequence[Message], *, must_speak: bool, upcoming: Sequence[str]) -> Move:
        """The next message, given the user and assistant text so far.

        `must_speak` is true on the first turn of a step. `upcoming` holds the scripted lines that follow the
        step. Raises `ModelError` when there is no usable move, which is an error of the run.
        """
