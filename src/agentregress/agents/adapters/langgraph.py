"""LangGraph's compiled graphs, which LangChain's `create_agent` also gives."""

import asyncio
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import takewhile
from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.channels import EphemeralValue, LastValue
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Interrupt
from langsmith import tracing_context
from typing_extensions import is_typeddict

from agentregress import replay_marks
from agentregress.agents.adapters.langgraph_hooks import RunSaver, state_of
from agentregress.agents.adapters.langgraph_tools import survey
from agentregress.agents.adapters.protocol import Pause, Tool
from agentregress.agents.adapters.shared import as_text, declined, deps_of
from agentregress.agents.inside.approvals import plain_answer
from agentregress.agents.inside.session import Session
from agentregress.agents.inside.values import Context, Unfit, jsonable


async def tools(agent: Any, session: Session) -> list[Tool]:
    return survey(agent).tools


async def start(agent: Any, session: Session) -> "GraphDialogue":
    if "messages" not in agent.channels:
        raise Unfit(
            "The graph's state has no 'messages', so there is no telling where the user's message goes. "
            "Name a graph over MessagesState whose one node calls this one: its tools are still played."
        )
    return GraphDialogue(agent, session)


class GraphDialogue:
    def __init__(self, graph: Any, session: Session) -> None:
        self._session, self._watcher = session, state_of(session).watcher
        self._graph = graph.copy(
            {"checkpointer": RunSaver(), "store": vars(graph)["store"] or InMemoryStore()}
        )
        self._context = _context_for(graph, session)
        made = session.made[0] if session.made else None
        values = {**session.state, **(made if isinstance(made, Mapping) else {})}
        self._first_input = {key: value for key, value in values.items() if key in graph.channels}
        self._config: RunnableConfig = {
            "configurable": {**values, "thread_id": session.id},
            "callbacks": [self._watcher],
            "tags": [replay_marks.TAG],
            "metadata": {replay_marks.METADATA_KEY: True},
        }
        found, self._is_sync_only = survey(graph)
        self._watcher.local_tools = {tool.name for tool in found if tool.kind != "unstoppable"}
        self._unsent = [_message(one) for one in session.history]
        for message in self._unsent:
            self._watcher.new_text(message)
        self._messages: list[BaseMessage] = []
        self._interrupts: tuple[Interrupt, ...] = ()

    async def say(self, text: str) -> str | Pause:
        given = {**self._first_input, "messages": self._update([*self._unsent, _user(text)])}
        self._first_input, self._unsent = {}, []
        return await self._go(given)

    async def resume(self, approved: bool, text: str) -> str | Pause:
        if not approved:
            self._watcher.settle(call["id"] for call in _calls_of(self._messages))
        if self._interrupts:
            return await self._go(
                Command(resume={one.id: _answer(one, approved, text) for one in self._interrupts})
            )
        calls = _calls_of(self._messages)  # the graph stopped at `interrupt_before` or `interrupt_after`
        if calls and not approved:
            self._unsent = [
                ToolMessage(declined(text), tool_call_id=call["id"], status="error") for call in calls
            ]
            return await self.say(text)
        if not calls:
            await self._graph.aupdate_state(self._config, {"messages": self._update([_user(text)])})
        return await self._go(None)

    def _update(self, new: list[BaseMessage]) -> list[BaseMessage]:
        """A state with no reducer is replaced by what it is given, so it gets the whole conversation."""
        is_replaced = isinstance(self._graph.channels["messages"], LastValue | EphemeralValue)
        return [*self._messages, *new] if is_replaced else new

    async def _go(self, given: Any) -> str | Pause:
        options = {"context": self._context, "durability": "exit"}
        with nullcontext() if self._session.upload_traces else tracing_context(enabled=False):
            if self._is_sync_only:
                output = await asyncio.to_thread(self._graph.invoke, given, self._config, **options)
            else:
                output = await self._graph.ainvoke(given, self._config, **options)
        self._watcher.end_turn()
        state = await self._graph.aget_state(self._config)
        self._interrupts = tuple(output.get("__interrupt__", ())) if isinstance(output, dict) else ()
        self._messages = messages = convert_to_messages(state.values.get("messages") or [])
        new = list(takewhile(lambda one: not isinstance(one, HumanMessage), reversed(messages)))[::-1]
        waiting = [(call["name"], call["args"]) for call in _calls_of(messages) if state.next]
        if self._interrupts or waiting:
            self._watcher.report(new)
            return _pause(self._interrupts) if self._interrupts else Pause(waiting)
        self._watcher.report(new[:-1])
        reply = self._reply(new[-1] if new else None, state.values.get("structured_response"))
        return Pause(question=reply) if state.next else reply

    def _reply(self, last: BaseMessage | None, structured: Any) -> str:
        if text := self._watcher.new_text(last):
            return text
        if structured is not None:
            return as_text(structured)
        return str(last.text) if isinstance(last, ToolMessage) else ""  # a tool with `return_direct`


class _LooseContext:
    """Serves as a context class that the test's context cannot fill. LangGraph would try to, given a dict."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("_context"), name)


def _context_for(graph: Any, session: Session) -> Any:
    context = deps_of(session, graph.context_schema)
    needs_class = graph.context_schema and not is_typeddict(graph.context_schema)
    return _LooseContext(context) if needs_class and isinstance(context, Context) else context


def _user(text: str) -> HumanMessage:
    return HumanMessage(text, id=str(uuid4()))


def _message(wire: dict[str, Any]) -> BaseMessage:
    if wire["role"] == "tool":
        status = "error" if wire["is_error"] else "success"
        return ToolMessage(
            wire["content"], tool_call_id=wire["tool_call_id"], name=wire["name"], status=status
        )
    return convert_to_messages([{**wire, "content": wire["content"] or "", "id": str(uuid4())}])[0]


def _calls_of(messages: list[BaseMessage]) -> list[Any]:
    return messages[-1].tool_calls if messages and isinstance(messages[-1], AIMessage) else []


def _requests(interrupt: Interrupt) -> list[dict[str, Any]]:
    """The calls that LangChain's `HumanInTheLoopMiddleware` wants approved."""
    match interrupt.value:
        case {"action_requests": list(requests)}:
            return requests
        case {"type": "tool_approval", "name": _, "args": _}:
            return [interrupt.value]
    return []


def _pause(interrupts: tuple[Interrupt, ...]) -> Pause:
    calls = [(request["name"], request.get("args")) for one in interrupts for request in _requests(one)]
    questions = [_question(one.value) for one in interrupts if not _requests(one)]
    return Pause(calls, "\n".join(questions) or None)


def _question(value: Any) -> str:
    data = jsonable(value)
    if isinstance(data, str):
        return data
    asked = (
        [one for one in data.values() if isinstance(one, str) and "?" in one]
        if isinstance(data, dict)
        else []
    )
    if not asked:
        return f"I need approval for {as_text(data)}. Shall I go ahead?"
    rest = {key: one for key, one in data.items() if one not in asked}
    return "\n".join([as_text(rest), *asked] if rest else asked)


def _answer(interrupt: Interrupt, approved: bool, text: str) -> Any:
    decision = {"type": "approve"} if approved else {"type": "reject", "message": text}
    if requests := _requests(interrupt):
        return {"decisions": [decision] * len(requests)} if "action_requests" in interrupt.value else decision
    match getattr(interrupt, "response_schema", None):
        case {"type": "boolean"}:
            return approved
        case {"properties": dict(fields)} if flags := [
            name for name, one in fields.items() if one.get("type") == "boolean"
        ]:
            return dict.fromkeys(flags, approved)
    return plain_answer(text)
