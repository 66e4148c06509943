"""Pydantic AI. A call is answered at the innermost toolset, so that the guards around it still run."""

import dataclasses
import inspect
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from pydantic_ai import Agent, ApprovalRequired, CallDeferred, DeferredToolRequests, ToolDenied, messages
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, ReinjectSystemPrompt
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.native_tools import AbstractNativeTool
from pydantic_ai.toolsets import (
    AbstractToolset,
    CombinedToolset,
    DynamicToolset,
    FunctionToolset,
    WrapperToolset,
)

from agentregress.agents.adapters.protocol import Pause, Tool
from agentregress.agents.adapters.shared import as_returned, as_text, declined, deps_of
from agentregress.agents.inside.current import current_session
from agentregress.agents.inside.session import Call, Session
from agentregress.agents.inside.values import Unfit, jsonable
from agentregress.replay_marks import METADATA_KEY


@dataclasses.dataclass
class _Request:
    """A call as the model made it. Toolsets see another name if they are prefixed, and defaults filled in."""

    name: str
    id: str
    written: dict[str, Any]
    validated: dict[str, Any] = dataclasses.field(default_factory=dict)

    def arguments(self, final: dict[str, Any]) -> dict[str, Any]:
        """What the model wrote, with the changes that the team's hooks have made since."""
        before, after = self.validated, jsonable(final)
        match list(before.items()):
            case [(only, dict(fields))] if only not in self.written:  # a lone object is written as its fields
                before, after = fields, after.get(only, {})
        kept = {key: value for key, value in self.written.items() if key in after or key not in before}
        return kept | {
            key: value for key, value in after.items() if key not in before or before[key] != value
        }


_request: ContextVar[_Request | None] = ContextVar("agentregress_request", default=None)


async def tools(agent: Any, session: Session) -> list[Tool]:
    from pydantic_ai import RunContext, RunUsage
    from pydantic_ai.models.test import TestModel

    context = RunContext(deps=deps_of(session, agent.deps_type), model=TestModel(), usage=RunUsage())
    async with await CombinedToolset(agent.toolsets).for_run(context) as toolset:
        names = await (await toolset.for_run_step(context)).get_tools(context)
    unstoppable = [*_hosted(agent.root_capability.get_native_tools()), *_output_functions(agent.output_type)]
    return [*map(Tool, names), *(Tool(name, "unstoppable") for name in unstoppable)]


async def start(agent: Any, session: Session) -> "_Dialogue":
    return _Dialogue(agent, session)


class _Dialogue:
    def __init__(self, agent: Any, session: Session) -> None:
        self._agent, self._session = agent, session
        self._deps = deps_of(session, agent.deps_type)
        self._messages = [_as_message(one) for one in session.history if one["role"] != "system"]
        self._paused = DeferredToolRequests()

    async def say(self, text: str) -> str | Pause:
        return await self._run(text)

    async def resume(self, approved: bool, text: str) -> str | Pause:
        answer = approved or ToolDenied(declined(text))
        answers = {call.tool_call_id: answer for call in self._paused.approvals}
        return await self._run(None, deferred_tool_results=self._paused.build_results(approvals=answers))

    async def _run(self, text: str | None, **options: Any) -> str | Pause:
        result = await self._agent.run(
            text,
            message_history=self._messages,
            deps=self._deps,
            conversation_id=self._session.id,
            metadata={METADATA_KEY: True},
            # With a history, `system_prompt` would be left out.
            capabilities=[ReinjectSystemPrompt(id="agentregress_prompt"), _Reporter(self._session, True)],
            infer_name=False,
            **options,
        )
        self._messages = result.all_messages()
        if not isinstance(result.output, DeferredToolRequests):
            return as_text(result.output)
        self._paused = result.output
        if result.output.calls:
            name = result.output.calls[0].tool_name
            raise Unfit(f"The tool '{name}' defers its result. Take it out of agent.live_tools to play it.")
        return Pause([(call.tool_name, call.args_as_dict()) for call in result.output.approvals])


def _as_message(message: dict[str, Any]) -> messages.ModelMessage:
    text = message.get("content") or ""
    if message["role"] == "user":
        return messages.ModelRequest([messages.UserPromptPart(text)])
    if message["role"] == "tool":
        result = messages.ToolReturnPart(message["name"], text, message["tool_call_id"])
        result.outcome = "failed" if message["is_error"] else "success"
        return messages.ModelRequest([result])
    calls = [
        messages.ToolCallPart(call["function"]["name"], call["function"]["arguments"], call["id"])
        for call in message.get("tool_calls") or []
    ]
    return messages.ModelResponse([messages.TextPart(text), *calls] if text else calls)


def _hosted(native_tools: Sequence[Any]) -> list[str]:
    """Those that a function makes for each run show only in the request. Tool search only reveals tools."""
    return [t.kind for t in native_tools if isinstance(t, AbstractNativeTool) and t.kind != "tool_search"]


def _output_functions(output: Any) -> Iterator[str]:
    if isinstance(output, Sequence):
        for one in output:
            yield from _output_functions(one)
    elif isinstance(output, partial):
        yield from _output_functions(output.func)
    elif inspect.isroutine(output):
        yield output.__name__
    elif dataclasses.is_dataclass(output) and not isinstance(output, type):  # ToolOutput and its kind
        yield from _output_functions([one for one in vars(output).values() if not isinstance(one, str)])


@dataclasses.dataclass
class _Reporter(AbstractCapability[Any]):
    """Watches one run of one agent, from the innermost place: it sees what the team's hooks let by."""

    session: Session
    is_outermost: bool = False
    requests: dict[str, _Request] = dataclasses.field(default_factory=dict)
    model_error: Exception | None = None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    async def prepare_tools(self, ctx: Any, tool_defs: list[Any]) -> list[Any]:
        """A tool that the application would run after the turn is played like any other."""
        return [dataclasses.replace(t, kind="function") if t.kind == "external" else t for t in tool_defs]

    async def before_model_request(self, ctx: Any, request_context: Any) -> Any:
        for name in _hosted(request_context.model_request_parameters.native_tools):
            self.session.require(name, "unstoppable")
        return request_context

    async def on_model_request_error(self, ctx: Any, *, request_context: Any, error: Exception) -> Any:
        self.model_error = error
        raise error

    async def after_model_request(self, ctx: Any, *, request_context: Any, response: Any) -> Any:
        if response.usage.input_tokens:  # a retry worked; an apology written by a hook uses no tokens
            self.model_error = None
        for asked, result in response.native_tool_calls:
            self.session.call(asked.tool_name, asked.args_as_dict(), kind="steers").returned(result.content)
        if response.tool_calls:
            ids = [call.tool_call_id for call in response.tool_calls]
            self.session.model_asked(ids, response.text if self.is_outermost else None)
        return response

    async def before_tool_validate(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        written = dataclasses.replace(call, args=args).args_as_dict()
        self.requests[call.tool_call_id] = _Request(call.tool_name, call.tool_call_id, jsonable(written))
        return args

    async def after_tool_validate(self, ctx: Any, *, call: Any, tool_def: Any, args: Any) -> Any:
        self.requests[call.tool_call_id].validated = jsonable(args)
        return args

    async def wrap_tool_execute(self, ctx: Any, *, call: Any, tool_def: Any, args: Any, handler: Any) -> Any:
        token = _request.set(self.requests.get(call.tool_call_id))
        try:
            if tool_def.tool_kind not in ("tool-search", "capability-load"):  # which reach no inner toolset
                return await handler(args)
            with self.session.call(call.tool_name, args, call.tool_call_id, "steers") as loading:
                return _returned(loading, await handler(args))
        finally:
            _request.reset(token)

    async def wrap_output_process(self, ctx: Any, *, output_context: Any, output: Any, handler: Any) -> Any:
        if not output_context.has_function:
            return await handler(output)
        # Among several outputs in one schema, the framework does not say which was chosen.
        name = output_context.function_name or next(_output_functions(ctx.agent.output_type), "output")
        asked = output_context.tool_call
        arguments = asked.args_as_dict() if asked else output
        with self.session.call(name, arguments, asked and asked.tool_call_id, "unstoppable") as call:
            return call.returned(await handler(output))


def _returned(call: Call, result: Any) -> Any:
    call.returned(result.return_value if isinstance(result, messages.ToolReturn) else result)
    return result


async def _passes_on(toolset: Any, name: str, ctx: Any) -> bool:
    """Whether the toolset hands this call to another. A team's wrapper may add tools of its own."""
    if not isinstance(toolset, WrapperToolset):
        return isinstance(toolset, CombinedToolset | DynamicToolset)
    lists_tools = type(toolset).get_tools
    return lists_tools.__module__.startswith("pydantic_ai.") or name in await toolset.wrapped.get_tools(ctx)


def _ends_in_base_class(toolset: Any) -> bool:
    """Whether it is a `FunctionToolset` whose overrides of `call_tool` are guards that call the next."""
    classes = type(toolset).__mro__
    if FunctionToolset not in classes:
        return False
    overrides = (
        vars(one)["call_tool"]
        for one in classes[: classes.index(FunctionToolset)]
        if "call_tool" in vars(one)
    )
    used = (inspect.unwrap(one).__code__.co_names for one in overrides)
    return all("call_tool" in names and ("super" in names or "FunctionToolset" in names) for names in used)


async def _call_tool(
    session: Session, toolset: Any, call_tool: Any, name: str, tool_args: Any, ctx: Any, tool: Any
) -> Any:
    if tool.tool_def.kind == "output" or await _passes_on(toolset, name, ctx):
        return await call_tool(name, tool_args, ctx, tool)

    async def answer(name: str, arguments: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        request = _request.get()
        if request and name == ctx.tool_name:
            call = session.call(request.name, request.arguments(arguments), request.id)
        else:  # a guard looks something up
            call = session.call(name, arguments)
        if call.live:
            with call:
                try:
                    return _returned(call, await run())
                except (ApprovalRequired, CallDeferred):
                    call.withdraw()
                    raise
        if call.is_error:
            raise ToolFailed(call.text)
        own = getattr(toolset, "tools", None)
        return as_returned(call, getattr(own.get(name), "function", None) if isinstance(own, dict) else None)

    if guard := getattr(toolset, "process_tool_call", None):  # of an MCP toolset

        async def call_server(name: str, args: Any, **options: Any) -> Any:
            return await answer(name, args, partial(toolset.direct_call_tool, name, args, **options))

        return await guard(ctx, call_server, name, tool_args)
    return await answer(name, tool_args, partial(call_tool, name, tool_args, ctx, tool))


def _install() -> None:
    os.environ.setdefault("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    iterate, call_function = Agent.iter, FunctionToolset.call_tool

    @wraps(call_function)
    async def call_function_in_replay(toolset: Any, *args: Any, **kwargs: Any) -> Any:
        """Is met after the guards of a subclass."""
        call_tool = partial(call_function, toolset)
        if (session := current_session()) and _ends_in_base_class(toolset):
            return await _call_tool(session, toolset, call_tool, *args, **kwargs)
        return await call_tool(*args, **kwargs)

    def get_attribute(toolset: object, name: str) -> Any:
        """Reaches the `call_tool` of every subclass, also of one that is defined later."""
        found = object.__getattribute__(toolset, name)
        if name == "call_tool" and (session := current_session()) and not _ends_in_base_class(toolset):
            return partial(_call_tool, session, toolset, found)
        return found

    @asynccontextmanager
    async def iterate_in(session: Session, *args: Any, **options: Any) -> AsyncIterator[Any]:
        given = list(options.get("capabilities") or [])
        reporter = next((one for one in given if isinstance(one, _Reporter)), None)
        if reporter is None:
            given.append(reporter := _Reporter(session))
        try:
            async with iterate(*args, **{**options, "capabilities": given}) as run:
                yield run
        finally:
            if reporter.model_error:
                session.fail(reporter.model_error)

    @wraps(iterate)
    def iterate_in_replay(*args: Any, **options: Any) -> Any:
        session = current_session()
        return iterate_in(session, *args, **options) if session else iterate(*args, **options)

    AbstractToolset.__getattribute__ = get_attribute  # type: ignore[method-assign]
    FunctionToolset.call_tool = call_function_in_replay  # type: ignore[method-assign,assignment]
    Agent.iter = iterate_in_replay  # type: ignore[method-assign]


_install()
