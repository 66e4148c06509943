"""The recorded user, with a model to take over when it is lost."""

from collections.abc import Sequence
from typing import Literal

from agentregress.conversations.model import Message
from agentregress.replay.users.base import Move, SimulatedUser


class Takeover:
    """Plays `first` until it is lost, and `second` for the rest of the run."""

    def __init__(self, first: SimulatedUser, second: SimulatedUser) -> None:
        self._playing, self._second = first, second

    @property
    def kind(self) -> Literal["model", "recorded"]:
        return self._playing.kind

    def move(self, visible: Sequence[Message], *, must_speak: bool, upcoming: Sequence[str]) -> Move:
        move = self._playing.move(visible, must_speak=must_speak, upcoming=upcoming)
        if not move.lost:
            return move
        self._playing = self._second
        return self._second.move(visible, must_speak=must_speak, upcoming=upcoming)
