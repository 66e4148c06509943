"""Hooks on LangChain's and LangGraph's classes. A compiled graph offers none of its own.

They act only on code that belongs to a run.
"""

import copy
import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any
from uuid import uuid4

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException
from langgraph.cache.base import BaseCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from agentregress.agents.adapters.langgraph_tools import body_of, kind_of
from agentregress.agents.adapters.langgraph_watcher import Watcher, results_in
from agentregress.agents.adapters.shared import as_returned
from agentregress.agents.inside.current import current_session
from agentregress.agents.inside.session import Call, Session

_live_tool: ContextVar[str | None] = ContextVar("agentregress_live_tool", default=None)


class RunState:
    def __init__(self, session: Session) -> None:
        self.watcher = Watcher(session)
        self.stand_ins: dict[int, tuple[Any, Any]] = {}  # by the id of the team's own, which is kept alive


def state_of(session: Session) -> RunState:
    state: RunState = session.kept.get(__name__) or session.kept.setdefault(__name__, RunState(session))
    return state


def _intercepted(tool: BaseTool, tool_input: Any, call_id: str | None) -> BaseTool:
    """A copy with another body, so that the tool's own validation, callbacks and error handling still run."""
    session = current_session()
    if session is None:
        return tool

    def begin(*args: Any, **kwargs: Any) -> Call:
        return _begin(session, tool, tool_input, call_id)

    stand_in = copy.copy(tool)
    vars(stand_in).update(
        _run=_answered(tool, tool._run, begin, call_id), _arun=_awaited(tool, tool._arun, begin, call_id)
    )
    return stand_in


def _get_attribute(tool: BaseTool, name: str) -> Any:
    """Intercepts `tool.func(...)` and `tool.coroutine(...)`, with which a node may run a tool by hand."""
    found = object.__getattribute__(tool, name)
    if name not in ("func", "coroutine") or not found or not _reporting_session(tool):
        return found

    def begin(*args: Any, **kwargs: Any) -> Call | None:
        if not (session := _reporting_session(tool)):  # the caller may have kept the function
            return None
        given = dict(zip(inspect.signature(found).parameters, args, strict=False)) | kwargs
        return _begin(session, tool, given, None)

    return (_answered if name == "func" else _awaited)(tool, found, begin, None)


def _reporting_session(tool: BaseTool) -> Session | None:
    """The present run, unless this is inside a live call of the tool, which has been reported."""
    return None if _live_tool.get() == tool.name else current_session()


def _begin(session: Session, tool: BaseTool, tool_input: Any, call_id: str | None) -> Call:
    if isinstance(tool_input, dict):
        arguments = tool._filter_injected_args(tool_input)
    else:
        arguments = {next(iter(tool.args), "input"): tool_input}
    call_id = state_of(session).watcher.announce(tool.name, call_id)
    return session.call(tool.name, arguments, call_id, kind_of(tool))


def _answered(tool: BaseTool, body: Any, begin: Callable[..., Call | None], call_id: str | None) -> Any:
    @wraps(body)
    def run(*args: Any, **kwargs: Any) -> Any:
        if not (call := begin(*args, **kwargs)):
            return body(*args, **kwargs)
        if not call.live:
            return _played(tool, call, call_id)
        with _running(call):
            return _reported(tool, call, body(*args, **kwargs))

    return run


def _awaited(tool: BaseTool, body: Any, begin: Callable[..., Call | None], call_id: str | None) -> Any:
    @wraps(body)
    async def run(*args: Any, **kwargs: Any) -> Any:
        if not (call := begin(*args, **kwargs)):
            return await body(*args, **kwargs)
        if not call.live:
            return _played(tool, call, call_id)
        with _running(call):
            return _reported(tool, call, await body(*args, **kwargs))

    return run


def _played(tool: BaseTool, call: Call, call_id: str | None) -> Any:
    result: Any
    if call_id is not None:
        status = "error" if call.is_error else "success"
        result = ToolMessage(call.text, tool_call_id=call_id, name=tool.name, status=status)
    elif call.is_error:
        raise ToolException(call.text)
    else:
        result = as_returned(call, body_of(tool))
    return (result, None) if tool.response_format == "content_and_artifact" else result


@contextmanager
def _running(call: Call) -> Iterator[None]:
    token = _live_tool.set(call.name)
    with call:
        try:
            yield
        except GraphInterrupt:
            call.withdraw()
            raise
        except ParentCommand:
            call.returned(None)
            raise
        finally:
            _live_tool.reset(token)


def _reported(tool: BaseTool, call: Call, output: Any) -> Any:
    result = (
        output[0] if tool.response_format == "content_and_artifact" and isinstance(output, tuple) else output
    )
    if isinstance(result, Command):
        messages = result.update.get("messages") if isinstance(result.update, dict) else None
        result = messages[-1] if isinstance(messages, list) and messages else None
        result = result.get("content") if isinstance(result, dict) else result
    if (
        isinstance(result, list)
        and result
        and all(isinstance(one, dict) and one.get("type") == "text" for one in result)
    ):
        result = "\n".join(str(one.get("text")) for one in result)  # as MCP tools answer
    if isinstance(result, ToolMessage):
        call.returned(str(result.text), result.status == "error")
    else:
        call.returned(result)
    return output


class _KeepsObjects:
    """Stands in for serialising, which the state of a graph that never had a checkpointer may not allow."""

    def __init__(self) -> None:
        self._objects: dict[bytes, Any] = {}

    def dumps_typed(self, value: Any) -> tuple[str, bytes]:
        self._objects[key := uuid4().bytes] = _snapshot(value)
        return "object", key

    def loads_typed(self, data: tuple[str, bytes]) -> Any:
        return _snapshot(self._objects[data[1]])


def _snapshot(value: Any) -> Any:
    """Copies the containers, which LangGraph goes on changing, and not what is in them."""
    if type(value) in (dict, defaultdict):
        value = value.copy()
        value.update({key: _snapshot(item) for key, item in value.items()})
    return type(value)(map(_snapshot, value)) if type(value) in (list, set, tuple) else value


class RunSaver(InMemorySaver):
    def __init__(self) -> None:
        super().__init__(serde=_KeepsObjects())


def _stand_in_for(memory: Any) -> Any:
    if isinstance(memory, InMemoryStore):  # what the application put into it on start is part of the agent
        store = copy.copy(memory)
        store._data, store._vectors = copy.deepcopy((memory._data, memory._vectors))
        return store
    return (
        RunSaver()
        if isinstance(memory, BaseCheckpointSaver)
        else InMemoryStore()
        if isinstance(memory, BaseStore)
        else None
    )


def _private_to_each_run(name: str) -> property:
    """On the class, since a node or a tool may call a graph that has a database of its own."""

    def get(graph: Any) -> Any:
        memory, session = vars(graph).get(name), current_session()
        if (
            not session
            or isinstance(memory, RunSaver)
            or not isinstance(memory, BaseCheckpointSaver | BaseStore | BaseCache)
        ):
            return memory
        stand_ins = state_of(session).stand_ins
        return (
            stand_ins.get(id(memory)) or stand_ins.setdefault(id(memory), (memory, _stand_in_for(memory)))
        )[1]

    return property(get, lambda graph, value: vars(graph).update({name: value}))


def _hooked(original: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(original)
    def hook(tool: BaseTool, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
        return original(
            _intercepted(tool, tool_input, kwargs.get("tool_call_id")), tool_input, *args, **kwargs
        )

    return hook


def _settled(output: Any) -> Any:
    """A `ToolNode` runs tools only through the hooks, so any other result of it comes from a guard."""
    if session := current_session():
        state_of(session).watcher.settle(results_in(output))
    return output


def _hook_tool_node() -> None:
    invoke, ainvoke = ToolNode.invoke, ToolNode.ainvoke

    @wraps(ainvoke)
    async def ainvoke_and_settle(*args: Any, **kwargs: Any) -> Any:
        return _settled(await ainvoke(*args, **kwargs))

    ToolNode.invoke = wraps(invoke)(lambda *args, **kwargs: _settled(invoke(*args, **kwargs)))  # type: ignore[method-assign]
    ToolNode.ainvoke = ainvoke_and_settle  # type: ignore[method-assign]


_hook_tool_node()
for _class in (StructuredTool, Tool):
    _class.__getattribute__ = _get_attribute  # type: ignore[method-assign,assignment]
for _name in ("run", "arun"):
    setattr(BaseTool, _name, _hooked(getattr(BaseTool, _name)))
for _name in ("checkpointer", "store", "cache"):
    setattr(Pregel, _name, _private_to_each_run(_name))
