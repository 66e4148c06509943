"""Follow the messages of one run of a LangGraph graph."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import LLMResult
from langgraph.types import Command

from agentregress.agents.adapters.langgraph_tools import hosted_among
from agentregress.agents.inside.session import Session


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
        self._settled: set[str] = set()  # calls that were reported, or that a guard or the user stopped
        self._own_nodes: set[UUID] = set()

    def on_chat_model_start(self, serialized: Any, messages: Any, **more: Any) -> None:
        for name in hosted_among((more.get("invocation_params") or {}).get("tools")):
            if name not in self.local_tools:
                self._session.require(name, "unstoppable")
        if not _is_langchains_own(more.get("metadata")):
            self._report_unseen(results_in(messages))

    def on_llm_end(self, response: LLMResult, **more: Any) -> None:
        for generations in response.generations:
            for message in (getattr(one, "message", None) for one in generations[:1]):
                self._note([message])
                self._settled -= {call["id"] for call in getattr(message, "tool_calls", ())}  # ids may recur

    def on_chain_start(self, serialized: Any, inputs: Any, **more: Any) -> None:
        self._state = _messages_in(inputs) or self._state
        self._note(_messages_in(inputs))
        if _is_langchains_own(more.get("metadata")):
            self._own_nodes.add(more["run_id"])

    def on_chain_end(self, outputs: Any, **more: Any) -> None:
        self._note(_messages_in(outputs))
        if more["run_id"] in self._own_nodes:
            self.settle(results_in(outputs))
        else:
            self._report_unseen(results_in(outputs))

    def settle(self, call_ids: Iterable[str]) -> None:
        """A result for one of these calls is no sign that a tool ran out of sight."""
        self._settled.update(call_ids)

    def _report_unseen(self, results: dict[str, ToolMessage]) -> None:
        """A node that has a result for a call that no hook met has run the tool by itself."""
        for id, result in results.items():
            if id not in self._open or id in self._settled or result.status == "error":
                continue
            name, message = self._open[id]
            self._settled.add(id)
            if name in self._session.decorated:
                self._session.decorated.remove(name)
            else:
                arguments = next(call["args"] for call in message.tool_calls if str(call["id"]) == id)
                self._session.ran_by_itself(name, arguments, self.announce(name, id), str(result.text))

    def _note(self, messages: Sequence[Any]) -> None:
        if messages and isinstance(last := messages[-1], AIMessage):
            self._open |= {str(call["id"]): (call["name"], last) for call in last.tool_calls}

    def announce(self, name: str, call_id: str | None) -> str | None:
        """Reports the message that asks for this call. Gives the call's id, which a node need not pass on."""
        with self._lock:
            latest_first = (one for one in reversed(self._open.copy().items()) if one[0] not in self._settled)
            call_id = call_id or next((id for id, (asked, _) in latest_first if asked == name), None)
            _, message = self._open.pop(call_id or "", ("", None))
            if message and call_id not in self._grouped:
                text, ids = self.new_text(message), [str(call["id"]) for call in message.tool_calls]
                self.report(self._state)
                self._grouped.update(ids)
                self._session.model_asked(ids, text)
            self._grouped.discard(call_id or "")
            self._settled.add(call_id or "")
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
        self._settled.clear()
        self._own_nodes.clear()
        self._session.decorated.clear()


def _messages_in(state: Any) -> Sequence[Any]:
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", None)
    return messages if isinstance(messages, list) else ()


def results_in(output: Any) -> dict[str, ToolMessage]:
    """The tool results in a node's output, by call id. An id that is asked for again has none yet."""
    results: dict[str, ToolMessage] = {}
    for one in _flattened(output):
        if isinstance(one, ToolMessage):
            results[one.tool_call_id] = one
        elif isinstance(one, AIMessage):
            for call in one.tool_calls:
                results.pop(str(call["id"]), None)
    return results


def _flattened(output: Any) -> Iterator[Any]:
    match output:
        case Command(update=inner) | {"messages": inner}:
            yield from _flattened(inner)
        case list() | tuple():
            for one in output:
                yield from _flattened(one)
        case {"role": "tool", "tool_call_id": id}:
            status = "error" if output.get("status") == "error" else "success"
            yield ToolMessage(str(output.get("content", "")), tool_call_id=id, status=status)
        case _:
            yield output


def _is_langchains_own(metadata: Any) -> bool:
    """Whether this is a node of `create_agent` that answers calls: for a middleware or a structured reply."""
    node = (metadata or {}).get("langgraph_node", "")
    return (node == "model" or "." in node) and metadata.get("ls_integration") == "langchain_create_agent"
