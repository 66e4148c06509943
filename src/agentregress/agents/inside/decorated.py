"""Pass the calls of `@agentregress.tool` functions on to the run that makes them."""

from typing import Any

from agentregress.agents.inside.session import Call, Session

DECORATED = "decorated"  # stands where a framework gives the id of its call


class DecoratedCalls:
    """The decorator's `Player`."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._live: dict[Call, dict[str, Any]] = {}

    def answer(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool] | None:
        if any(call.name == name and call.id != DECORATED for call in self._session.running.copy()):
            return None  # it is also a framework's live tool, and has been reported as that
        call = self._session.call(name, arguments, DECORATED)
        self._session.decorated.append(name)
        if not call.live:
            return call.text, call.is_error
        self._live[call] = arguments
        return None

    def report(self, name: str, arguments: dict[str, Any], result: str, is_error: bool) -> None:
        for call, given in self._live.copy().items():
            if call.name == name and given == arguments and self._live.pop(call, None) is not None:
                call.returned(result, is_error)
                return
