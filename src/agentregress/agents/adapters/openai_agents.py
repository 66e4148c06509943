"""OpenAI Agents. Tools are swapped where an agent lists them, which covers MCP and every nested agent."""

import copy
import dataclasses
import inspect
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any, get_args, get_type_hints

import agents
from agents import Agent, AgentBase, FunctionTool, Handoff, RunConfig, RunContextWrapper, RunHooks, Runner
from agents.function_schema import function_schema
from agents.mcp import MCPServerSse, MCPServerStdio, MCPServerStreamableHttp
from agents.run import AgentRunner
from agents.tool import maybe_invoke_function_tool_failure_error_function as explain_failure
from agents.tool import resolve_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext
from pydantic import BaseModel, ValidationError

from agentregress.agents.adapters.protocol import Pause, Tool
from agentregress.agents.adapters.shared import (
    as_arguments,
    as_returned,
    as_text,
    declined,
    deps_of,
    is_kept_open,
    keep_open,
)
from agentregress.agents.inside.current import current_session
from agentregress.agents.inside.session import Call, Kind, Session
from agentregress.replay_marks import METADATA_KEY

_TRIPWIRES = (
    agents.InputGuardrailTripwireTriggered,
    agents.OutputGuardrailTripwireTriggered,
    agents.ToolInputGuardrailTripwireTriggered,
    agents.ToolOutputGuardrailTripwireTriggered,
)
# What a nested agent may raise because of how it behaved. Anything else means that it could not run.
_BEHAVIOUR = (*_TRIPWIRES, agents.MaxTurnsExceeded, agents.ModelBehaviorError, agents.ModelRefusalError)
_live_call: ContextVar[Call | None] = ContextVar("agentregress_live_call", default=None)


async def tools(agent: Agent[Any], session: Session) -> list[Tool]:
    context = RunContextWrapper(_context(agent, session))
    found = []
    for one in _in_reach(agent):
        await _connect(one, session)
        found += [Tool(tool.name, _kind(tool)) for tool in (*one.tools, *await one.get_mcp_tools(context))]
        found += [Tool(name, "steers") for name in _handoffs(one)]
    return found


async def start(agent: Agent[Any], session: Session) -> "_Dialogue":
    return _Dialogue(agent, session)


class _Dialogue:
    def __init__(self, agent: Agent[Any], session: Session) -> None:
        self._agent, self._context = agent, _context(agent, session)
        self._hooks = _Reporter(session, is_outermost=True)
        self._items: list[Any] = []
        self._paused: Any = None
        for message in session.history:
            self._items += _as_items(message)
            if message["role"] == "tool":  # the agent that was handed the conversation keeps it
                self._agent = _handoffs(self._agent).get(message["name"]) or self._agent

    async def say(self, text: str) -> str | Pause:
        self._items.append({"role": "user", "content": text})
        return await self._run(self._items, context=self._context)

    async def resume(self, approved: bool, text: str) -> str | Pause:
        state = self._paused.to_state()
        for request in self._paused.interruptions:
            if approved:
                state.approve(request)
            else:
                state.reject(request, rejection_message=declined(text))
        return await self._run(state)

    async def _run(self, given: Any, **options: Any) -> str | Pause:
        try:
            # The application's own limit is not known here, and the runner ends an endless loop.
            result = await Runner.run(self._agent, given, hooks=self._hooks, max_turns=None, **options)
        except agents.ModelRefusalError as refused:
            return self._stopped(refused.refusal)
        except _TRIPWIRES as tripped:
            guardrail = getattr(tripped, "guardrail_result", tripped).guardrail  # type: ignore[union-attr]
            return self._stopped(f"[Not completed: stopped by the guardrail {guardrail.get_name()}]")
        if result.interruptions:
            self._paused = result
            return Pause(
                [(one.name or "", as_arguments(one.arguments or "")) for one in result.interruptions]
            )
        self._agent, self._items = result.last_agent, result.to_input_list()
        return as_text(result.final_output)

    def _stopped(self, reply: str) -> str:
        self._items.append({"role": "assistant", "content": reply})
        return reply


def _as_items(message: dict[str, Any]) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        return [
            {"type": "function_call_output", "call_id": message["tool_call_id"], "output": message["content"]}
        ]
    said = [{"role": message["role"], "content": message["content"]}] if message.get("content") else []
    calls = message.get("tool_calls") or []
    return said + [{"type": "function_call", "call_id": call["id"], **call["function"]} for call in calls]


def _context(agent: Agent[Any], session: Session) -> Any:
    """Its type is that of `Agent[T]`, or else the one that the instructions or a tool ask for."""
    hints = [getattr(agent, "__orig_class__", None)]
    for function in (agent.instructions, *(getattr(tool, "__wrapped__", None) for tool in agent.tools)):
        with suppress(Exception):  # no function, or annotations that cannot be resolved
            wrappers = (RunContextWrapper, ToolContext)
            hints += [h for h in get_type_hints(function).values() if getattr(h, "__origin__", 0) in wrappers]
    return deps_of(session, next((one for hint in hints for one in get_args(hint) if one is not Any), None))


def _handoffs(agent: Any) -> dict[str, Any]:
    """The targets by tool name. That of a hand-made `Handoff` is None, as it shows only when it is taken."""
    targets = {}
    for one in agent.handoffs:
        if isinstance(one, Handoff):
            targets[one.tool_name] = one._agent_ref and one._agent_ref()
        else:
            targets[Handoff.default_tool_name(one)] = one
    return targets


def _in_reach(agent: Agent[Any]) -> Iterator[Agent[Any]]:
    found = [agent]
    for one in found:
        yield one
        for other in (*_handoffs(one).values(), *(getattr(t, "_agent_instance", None) for t in one.tools)):
            if other and not any(other is seen for seen in found):
                found.append(other)


def _kind(tool: object) -> Kind:
    if isinstance(tool, FunctionTool):
        return "steers" if tool._agent_instance else "ordinary"
    return "steers" if isinstance(tool, agents.ToolSearchTool) else "unstoppable"


async def _connect(agent: AgentBase[Any], session: Session) -> None:
    """Applications connect their MCP servers in `main`, which a replay does not run."""
    for server in agent.mcp_servers:
        if is_kept_open(server) or getattr(server, "session", True) is None:
            await keep_open(session, server, lambda server=server: server)  # type: ignore[misc]


@lru_cache(maxsize=512)
def _parameters(function: Any) -> type[BaseModel]:
    return function_schema(function, use_docstring_info=False, strict_json_schema=False).params_pydantic_model


class _Interceptor:
    """Stands in for `on_invoke_tool`, which the SDK calls after guardrails and approvals."""

    def __init__(self, tool: FunctionTool, session: Session) -> None:
        self._tool, self._session = tool, session

    async def __call__(self, context: ToolContext[Any], arguments: str) -> Any:
        tool, given = self._tool, as_arguments(arguments)
        function = getattr(tool, "__wrapped__", None)
        try:
            if inspect.isfunction(function):
                _parameters(function).model_validate(given)
        except ValidationError as invalid:  # the function would not run, so no call is made
            error = agents.ModelBehaviorError(f"Invalid JSON input for tool {tool.name}: {invalid}")
            if (told := await explain_failure(function_tool=tool, context=context, error=error)) is None:
                raise error from invalid
            return told
        call = self._session.call(tool.name, given, context.tool_call_id, _kind(tool))
        if not call.live:
            return as_returned(call, function) if function and not call.is_error else call.text
        with call:
            _live_call.set(call)  # each call has a task of its own
            result = await self._watched(call, context).on_invoke_tool(context, arguments)
            if result is None and _kind(tool) == "steers":  # the agent waits for an approval
                call.withdraw()
            return call.returned(result)

    def _watched(self, call: Call, context: ToolContext[Any]) -> FunctionTool:
        """A copy that reports its failure, which the SDK would turn into a result like any other."""
        explain = resolve_function_tool_failure_error_function(self._tool, context)

        def report(context: RunContextWrapper[Any], error: Exception) -> Any:
            call.returned(f"{type(error).__name__}: {error}", is_error=True)
            return explain(context, error) if explain else None

        return set_function_tool_failure_error_function(copy.copy(self._tool), report)


def _intercepted(tool: Any, session: Session) -> Any:
    if not isinstance(tool, FunctionTool):
        session.require(tool.name, _kind(tool))
        return tool
    swapped = copy.copy(tool)
    swapped.on_invoke_tool = _Interceptor(tool, session)
    swapped.output_json_schema = swapped._output_type_adapter = None  # a recorded error would not fit
    return swapped


class _Reporter(RunHooks[Any]):
    """Reports what passes by no `FunctionTool`. `team` are the hooks that the agent's own code gave."""

    def __init__(self, session: Session, team: Any = None, is_outermost: bool = False) -> None:
        self._session, self._team, self._is_outermost = session, team or RunHooks(), is_outermost
        self._asked: list[Any] = []
        for name in dir(RunHooks):
            if name.startswith("on_") and name not in vars(_Reporter):
                setattr(self, name, getattr(self._team, name))

    async def on_llm_end(self, context: Any, agent: Any, response: Any) -> None:
        self._asked = [item for item in response.output if item.type == "function_call"]
        for item in response.output:
            if item.type.endswith("_call") and item.type != "function_call":  # allowed by `live_tools`
                details = item.model_dump(exclude={"id", "call_id", "type", "status"}, exclude_none=True)
                name, output = details.pop("name", item.type.removesuffix("_call")), details.pop("output", "")
                arguments = as_arguments(as_text(details.get("arguments", details)))
                self._session.call(name, arguments, kind="steers").returned(output)
        if self._asked:
            text = agents.ItemHelpers.extract_text
            said = "".join(text(item) or "" for item in response.output) if self._is_outermost else None
            self._session.model_asked([item.call_id for item in self._asked], said)
        await self._team.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Any, to_agent: Any) -> None:
        asked = next(item for item in self._asked if item.name in _handoffs(from_agent))
        call = self._session.call(asked.name, as_arguments(asked.arguments), asked.call_id, "steers")
        call.returned({"assistant": to_agent.name})
        await self._team.on_handoff(context, from_agent, to_agent)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        # A subclass of `Agent` may add tools after ours have been swapped.
        if not isinstance(getattr(tool, "on_invoke_tool", None), _Interceptor):
            self._session.require(tool.name, "unstoppable")
        await self._team.on_tool_start(context, agent, tool)


def _options(session: Session, given: dict[str, Any]) -> dict[str, Any]:
    """Options for any run in a replay: marked, reported, and kept out of the team's stored sessions."""
    config = given.get("run_config") or {}
    config = RunConfig(**config) if isinstance(config, dict) else config
    metadata = {**(config.trace_metadata or {}), METADATA_KEY: "true"}
    off = config.tracing_disabled or not session.upload_traces
    config = dataclasses.replace(config, tracing_disabled=off, group_id=session.id, trace_metadata=metadata)
    hooks = given.get("hooks")
    hooks = hooks if isinstance(hooks, _Reporter) else _Reporter(session, hooks)
    memory = given.get("session")
    if memory is not None:
        memories = session.kept.setdefault(__name__, {})
        if memory.session_id not in memories:
            memories[memory.session_id] = agents.SQLiteSession(memory.session_id)  # in memory
        memory = memories[memory.session_id]
    return {**given, "run_config": config, "hooks": hooks, "session": memory, "conversation_id": None}


def _note_failure(session: Session, error: BaseException | None) -> None:
    """The SDK would hand a nested agent's failure to the outer model, which would then reply as usual."""
    if error and not isinstance(error, _BEHAVIOUR):
        session.fail(error)


def _watch_mcp(server: Any) -> None:
    """The SDK drops the flag with which an MCP server says that a call failed."""
    call_tool = server.call_tool

    @wraps(call_tool)
    async def watched(self: Any, tool_name: str, *args: Any, **options: Any) -> Any:
        result = await call_tool(self, tool_name, *args, **options)
        if (call := _live_call.get()) and call.name.endswith(tool_name):  # it may have the server's prefix
            sent = result.model_dump(by_alias=True)
            call.returned("\n".join(part.get("text", "") for part in sent["content"]), bool(sent["isError"]))
        return result

    server.call_tool = watched


def _install() -> None:
    get_all_tools, run, run_streamed = AgentBase.get_all_tools, AgentRunner.run, AgentRunner.run_streamed

    @wraps(get_all_tools)
    async def get_swapped_tools(agent: AgentBase[Any], run_context: Any) -> list[Any]:
        if not (session := current_session()):
            return await get_all_tools(agent, run_context)
        await _connect(agent, session)
        return [_intercepted(tool, session) for tool in await get_all_tools(agent, run_context)]

    @wraps(run)
    async def run_in_replay(*args: Any, **options: Any) -> Any:
        if not (session := current_session()):
            return await run(*args, **options)
        try:
            return await run(*args, **_options(session, options))
        except Exception as error:
            _note_failure(session, error)
            raise

    @wraps(run_streamed)
    def stream_in_replay(*args: Any, **options: Any) -> Any:
        if not (session := current_session()):
            return run_streamed(*args, **options)
        result = run_streamed(*args, **_options(session, options))
        if task := result.run_loop_task:
            task.add_done_callback(
                lambda _: _note_failure(session, None if task.cancelled() else task.exception())
            )
        return result

    AgentBase.get_all_tools = get_swapped_tools  # type: ignore[method-assign,assignment]
    AgentRunner.run = run_in_replay  # type: ignore[method-assign]
    AgentRunner.run_streamed = stream_in_replay  # type: ignore[method-assign]
    for server in (MCPServerStdio, MCPServerSse, MCPServerStreamableHttp):
        _watch_mcp(server)


_install()
