"""What several adapters need."""

import asyncio
import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, suppress
from typing import Any, get_type_hints

from agentregress.agents.inside.session import Call, Session
from agentregress.agents.inside.values import Unfit, jsonable


def as_text(output: Any) -> str:
    """An agent's output as its reply. A structured one becomes JSON."""
    if output is None or isinstance(output, str):
        return output or ""
    return json.dumps(jsonable(output), ensure_ascii=False)


def as_arguments(text: str) -> Any:
    with suppress(ValueError):
        return json.loads(text or "{}")
    return text


def as_returned(call: Call, function: Any) -> Any:
    """The recording as the type that `function` returns, since the team's hooks may read it."""
    from pydantic import TypeAdapter

    with suppress(Exception):  # no annotation, or a recording that does not fit it
        wanted = get_type_hints(function)["return"]
        if wanted is str:
            return call.text
        if hasattr(wanted, "model_fields") or hasattr(wanted, "__dataclass_fields__"):
            return TypeAdapter(wanted).validate_python(call.value)
    return call.value


def deps_of(session: Session, wanted: Any) -> Any:
    """The context as the `wanted` type if it can be, and else as an object that lacks the other fields.

    Such types mostly hold clients that only the tools use, and a tool that is played needs none.
    """
    try:
        return session.deps(wanted)
    except Unfit:
        if not getattr(wanted, "__annotations__", None):
            raise
        return session.deps()


def declined(answer: str) -> str:
    """What the model is told in place of a tool's result."""
    return f"The user did not approve this call, and said: {answer}"


class _Connection:
    """Has a task of its own, since an MCP client must be closed by the task that opened it."""

    def __init__(self, key: int, manager: AbstractAsyncContextManager[Any]) -> None:
        self.users: set[Session] = set()
        self.opened = asyncio.get_running_loop().create_future()
        self.unused = asyncio.Event()
        self.task = asyncio.create_task(self._hold(key, manager))

    async def _hold(self, key: int, manager: AbstractAsyncContextManager[Any]) -> None:
        try:
            async with manager:
                self.opened.set_result(None)
                await self.unused.wait()
        finally:
            del _connections[key]

    async def release(self, session: Session) -> None:
        self.users.remove(session)
        if not self.users:
            self.unused.set()
            await asyncio.wait([self.task])


_connections: dict[int, _Connection] = {}


def is_kept_open(resource: object) -> bool:
    return id(resource) in _connections


async def keep_open(
    session: Session, resource: object, manager: Callable[[], AbstractAsyncContextManager[Any]]
) -> None:
    """Enters `manager()` unless another run has, and leaves it when the last run to use `resource` ends."""
    while (connection := _connections.get(id(resource))) and connection.unused.is_set():
        await asyncio.wait([connection.task])
    held = connection or _connections.setdefault(id(resource), _Connection(id(resource), manager()))
    if session not in held.users:
        held.users.add(session)
        session.cleanups.append(lambda: held.release(session))
    if not held.opened.done():
        await asyncio.wait([held.opened, held.task], return_when=asyncio.FIRST_COMPLETED)
    if not held.opened.done():
        held.task.result()
