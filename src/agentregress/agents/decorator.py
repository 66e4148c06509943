"""`@agentregress.tool`: a function that a replay answers from the test's recording.

This module runs inside the user's application, so it imports only the standard library.
"""

import inspect
import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from functools import partial, wraps
from typing import Any, Protocol, TypeVar, cast, get_type_hints, overload

from agentregress.errors import AgentError
from agentregress.replay_marks import VARIABLE

F = TypeVar("F", bound=Callable[..., Any])
ADDRESS_VARIABLE = "AGENTREGRESS_MCP_URL"
# JSON-RPC methods at that address
ANSWER, REPORT, FAULT = "agentregress/answer", "agentregress/report", "agentregress/fault"


class ToolError(RuntimeError):
    """The call failed in the recording, or the recording has no such call."""


class Player(Protocol):
    """Answers the calls of one run, and passes each on to the checks. `arguments` is JSON data."""

    def answer(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool] | None:
        """The recorded result and whether it is an error; None for a tool in `agent.live_tools`."""

    def report(self, name: str, arguments: dict[str, Any], result: str, is_error: bool) -> None:
        """What came of a live tool."""


class _Turn:
    def __init__(self, player: Player, whole_process: bool) -> None:
        self.player, self.whole_process = player, whole_process
        self.fault: Exception | None = None


_own_turn: ContextVar[_Turn | None] = ContextVar("agentregress_turn", default=None)
_open_turns: list[_Turn] = []


@contextmanager
def playing(player: Player, *, whole_process: bool = False) -> Iterator[None]:
    """Has `player` answer the decorated calls of this context, or those of every thread in the process.

    If a call could not be played, this raises at the end, even though the agent caught the error.
    """
    turn = _Turn(player, whole_process)
    _open_turns.append(turn)
    token = _own_turn.set(turn)
    try:
        yield
    finally:
        _own_turn.reset(token)
        _open_turns.remove(turn)
    if turn.fault:
        raise turn.fault


@overload
def tool(function: F, /, *, name: str | None = None) -> F: ...
@overload
def tool(*, name: str | None = None) -> Callable[[F], F]: ...
def tool(function: Any = None, /, *, name: str | None = None) -> Any:
    """Mark a function or method as a tool. In a replay it returns the recorded result and does not run.

    Outside a replay it runs as it always did. `name` is the tool's name in the traces, if that is not the
    function's own.
    """
    if function is None:
        return partial(tool, name=name)
    if isinstance(function, staticmethod | classmethod):
        return type(function)(tool(function.__func__, name=name))
    if not inspect.isroutine(function):
        raise TypeError(
            f"@agentregress.tool takes a function, not a {type(function).__name__}. "
            "Put it directly above 'def', and give another name as name=..."
        )
    known_as = name or function.__name__

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if not _in_replay():
            return function(*args, **kwargs)
        with _Call(known_as, function, args, kwargs) as played:
            if played.is_live:
                played.result = function(*args, **kwargs)
        return played.result

    @wraps(function)
    async def call_async(*args: Any, **kwargs: Any) -> Any:
        if not _in_replay():
            return await cast(Any, function)(*args, **kwargs)
        with _Call(known_as, function, args, kwargs) as played:
            if played.is_live:
                played.result = await cast(Any, function)(*args, **kwargs)
        return played.result

    return call_async if inspect.iscoroutinefunction(function) else call


def _in_replay() -> bool:
    return bool(_open_turns or _own_turn.get() or os.environ.get(VARIABLE))


class _Call:
    """One call in a replay. Only a player's explicit word makes it live: any fault raises instead."""

    def __init__(
        self, name: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self._name, self._turn = name, _turn_for(name)
        bound = inspect.signature(function).bind(*args, **kwargs)  # a wrong call is a TypeError, as ever
        with self._noting_faults():
            self._arguments = _arguments(bound)
            answer = self._turn.player.answer(name, self._arguments)
            self.is_live = answer is None
            self.result = _parsed(answer[0], function) if answer and not answer[1] else None
        if answer and answer[1]:
            raise ToolError(answer[0])

    def __enter__(self) -> "_Call":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.is_live:
            with self._noting_faults():
                outcome = f"{type(error).__name__}: {error}" if error else self.result
                text = outcome if isinstance(outcome, str) else json.dumps(_as_data(outcome, repr))
                self._turn.player.report(self._name, self._arguments, text, error is not None)

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._turn.fault = AgentError(f"The tool '{self._name}' could not be played: {error}")
            if isinstance(self._turn.player, _Runner):
                with suppress(OSError):
                    self._turn.player.send(FAULT, problem=str(self._turn.fault))
            raise self._turn.fault from error


def _turn_for(name: str) -> _Turn:
    own, turns = _own_turn.get(), list(_open_turns)
    if turn := next((turn for turn in turns if turn is own or turn.whole_process), None):
        return turn
    if turns:
        fault = AgentError(
            f"The tool '{name}' was called from a thread or task that belongs to no turn, so it was not "
            "run. Name the agent as file.py:function, which gives each run a process of its own."
        )
        for turn in turns:
            turn.fault = fault
        raise fault
    if address := os.environ.get(ADDRESS_VARIABLE):
        return _Turn(_Runner(address), whole_process=True)
    raise AgentError(
        f"The tool '{name}' was called in a replay but outside any turn, so it was not run. "
        "Call it while the agent answers, not on import or after the reply."
    )


class _Runner:
    """The player of an agent that is a command: the runner's tool server."""

    def __init__(self, address: str) -> None:
        self._address = address

    def answer(self, name: str, arguments: dict[str, Any]) -> tuple[str, bool] | None:
        answer = self.send(ANSWER, name=name, arguments=arguments)
        return None if answer["live"] is True else (answer["result"], answer["is_error"])

    def report(self, name: str, arguments: dict[str, Any], result: str, is_error: bool) -> None:
        self.send(REPORT, name=name, arguments=arguments, result=result, is_error=is_error)

    def send(self, method: str, **params: Any) -> Any:
        from urllib.request import ProxyHandler, build_opener

        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        with build_opener(ProxyHandler({})).open(self._address, request.encode()) as response:
            answer = json.load(response)
        if "error" in answer:
            raise AgentError(answer["error"]["message"])
        return answer["result"]


def _arguments(bound: inspect.BoundArguments) -> dict[str, Any]:
    """The arguments that were passed, by name, without `self` and handles such as a database connection."""
    named: dict[str, Any] = {}
    for place, (name, value) in enumerate(bound.arguments.items()):
        if bound.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named |= value
        elif place or name not in ("self", "cls"):
            named[name] = value
    data = {name: _as_data(value, lambda handle: None) for name, value in named.items()}
    return {name: value for name, value in data.items() if value is not None or named[name] is None}


def _as_data(value: Any, other: Callable[[Any], Any]) -> Any:
    """`value` as JSON data. `other` stands in for an object that has neither fields nor a text of its own."""
    if isinstance(value, Enum):
        return _as_data(value.value, other)
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, Mapping):
        return {str(_as_data(key, repr)): _as_data(item, other) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_as_data(item, other) for item in value]
    kind: Any = type(value)
    if hasattr(kind, "model_dump"):
        return _as_data(value.model_dump(by_alias=True), other)
    if hasattr(kind, "__dataclass_fields__"):
        return {name: _as_data(getattr(value, name, None), other) for name in kind.__dataclass_fields__}
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    if hasattr(kind, "__float__"):
        return float(value)
    return other(value) if kind.__str__ is object.__str__ else str(value)


def _parsed(text: str, function: Callable[..., Any]) -> Any:
    """A recorded result as the function would have returned it."""
    import ast

    kind: Any = inspect.signature(function).return_annotation
    with suppress(Exception):  # annotations may name what only a type checker imports
        kind = get_type_hints(function).get("return")
    if kind in (str, "str"):
        return text
    value: Any = text or None
    try:
        value = json.loads(text)
    except ValueError:
        if text.startswith(("{", "[")):  # some frameworks record a result as Python prints it
            with suppress(ValueError, SyntaxError, TypeError):
                value = ast.literal_eval(text)
    if isinstance(value, dict) and hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    return kind(**value) if isinstance(value, dict) and hasattr(kind, "__dataclass_fields__") else value
