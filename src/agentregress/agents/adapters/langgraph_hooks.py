"""Hooks on LangChain's and LangGraph's classes. A compiled graph offers none of its own.

They act only on code that belongs to a run.
"""

import copy
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any
from uuid import uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langchain_core.tools import BaseTool, ToolException
from langgraph.cache.base import BaseCache
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt, ParentCommand
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command

from agentregress.agents.adapters.langgraph_tools import body_of, hosted_among, kind_of
from agentregress.agents.adapters.shared import as_returned
from agentregress.agents.inside.current import current_session
from agentregress.agents.inside.session import Call, Session


class Watcher(BaseCallbackHandler):
    """Follows one run's messages, to report each when it is final: middleware may still redact a new one."""

    run_inline = raise_error = True

    def __init__(self, session: Session) -> None:
        self._session = session
        self.local_tools: set[str] = set()
        self._open: dict[str, tuple[str, AIMessage]] = {}  # by call id: its name, and the message that asks
        self._state: Sequence[Any] = ()  # the messages that the latest node was given
        self._lock = threading.Lock()
        self._told: dict[object, AIMessage] = {}
        self._grouped: set[str] = set()

    def on_chat_model_start(self, serialized: Any, messages: Any, **more: Any) -> None:
        for name in hosted_among((more.get("invocation_params") or {}).get("tools")):
            if name not in self.local_tools:
                self._session.require(name, "unstoppable")

    def on_llm_end(self, response: LLMResult, **more: Any) -> None:
        for generations in response.generations:
            self._note([getattr(one, "message", None) for one in generations[:1]])

    def on_chain_start(self, serialized: Any, inputs: Any, **more: Any) -> None:
        self._state = _messages_in(inputs) or self._state
        self._note(_messages_in(inputs))

    def on_chain_end(self, outputs: Any, **more: Any) -> None:
        self._note(_messages_in(outputs))

    def _note(self, messages: Sequence[Any]) -> None:
        if messages and isinstance(last := messages[-1], AIMessage):
            self._open |= {str(call["id"]): (call["name"], last) for call in last.tool_calls}

    def announce(self, name: str, call_id: str | None) -> str | None:
        """Reports the message that asks for this call. Gives the call's id, which a node need not pass on."""
        with self._lock:
            latest_first = reversed(self._open.copy().items())
            call_id = call_id or next((id for id, (asked, _) in latest_first if asked == name), None)
            _, message = self._open.pop(call_id or "", ("", None))
            if message and call_id not in self._grouped:
                text, ids = self.new_text(message), [str(call["id"]) for call in message.tool_calls]
                self.report(self._state)
                self._grouped.update(ids)
                self._session.model_asked(ids, text)
            self._grouped.discard(call_id or "")
            return call_id

    def report(self, messages: Sequence[Any]) -> None:
        for message in messages:
            if text := self.new_text(message):
                self._session.model_asked([], text)

    def new_text(self, message: Any) -> str | None:
        """The text of an assistant's message, the first time that it is asked for."""
        if not isinstance(message, AIMessage) or (message.id or id(message)) in self._told:
            return None
        self._told[message.id or id(message)] = message
        return str(message.text)

    def end_turn(self) -> None:
        self._state = ()
        self._open.clear()
        self._grouped.clear()


def _messages_in(state: Any) -> Sequence[Any]:
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", None)
    return messages if isinstance(messages, list) else ()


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

    def begin() -> Call:
        if isinstance(tool_input, dict):
            arguments = tool._filter_injected_args(tool_input)
        else:
            arguments = {next(iter(tool.args), "input"): tool_input}
        return session.call(
            tool.name, arguments, state_of(session).watcher.announce(tool.name, call_id), kind_of(tool)
        )

    @wraps(tool._run)
    def run(*args: Any, **kwargs: Any) -> Any:
        if not (call := begin()).live:
            return _played(tool, call, call_id)
        with _running(call):
            return _reported(tool, call, tool._run(*args, **kwargs))

    @wraps(tool._arun)
    async def arun(*args: Any, **kwargs: Any) -> Any:
        if not (call := begin()).live:
            return _played(tool, call, call_id)
        with _running(call):
            return _reported(tool, call, await tool._arun(*args, **kwargs))

    stand_in = copy.copy(tool)
    vars(stand_in).update(_run=run, _arun=arun)
    return stand_in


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
    with call:
        try:
            yield
        except GraphInterrupt:
            call.withdraw()
            raise
        except ParentCommand:
            call.returned(None)
            raise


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


for _name in ("run", "arun"):
    setattr(BaseTool, _name, _hooked(getattr(BaseTool, _name)))
for _name in ("checkpointer", "store", "cache"):
    setattr(Pregel, _name, _private_to_each_run(_name))
