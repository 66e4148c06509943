"""What an adapter provides. Adapters run in the agent's environment: see `agentregress.agents.inside`."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from agentregress.agents.inside.session import Kind, Session


class Tool(NamedTuple):
    name: str
    kind: Kind = "ordinary"


class Pause(NamedTuple):
    """The agent waits for a person: to approve `calls` (name and arguments), or to answer `question`."""

    calls: Sequence[tuple[str, Any]] = ()
    question: str | None = None


class Dialogue(Protocol):
    """One run. It keeps the framework's own messages from turn to turn, and shares nothing with other runs.

    Both methods give the agent's reply, or a pause. Every tool call that they lead to goes through
    `Session.call`, after the team's own guards.
    """

    async def say(self, text: str) -> str | Pause: ...

    async def resume(self, approved: bool, text: str) -> str | Pause:
        """Goes on after a pause. `text` is the user's answer, and `approved` whether it is a clear yes."""


class Adapter(Protocol):
    """A module. It never changes the agent object, which the host application may be using too."""

    async def tools(self, agent: Any, session: Session) -> list[Tool]:
        """Every tool that can be found without sending a message, those of other agents in reach included."""

    async def start(self, agent: Any, session: Session) -> Dialogue:
        """A dialogue that begins after `session.history`. Calls no model. May raise `Unfit`."""
