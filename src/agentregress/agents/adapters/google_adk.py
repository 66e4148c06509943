"""Google ADK. A call is answered in place of `run_async`, after plugins, callbacks and approval."""

import inspect
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, asynccontextmanager
from contextvars import ContextVar
from functools import partial, wraps
from typing import Any

from google.adk.agents import BaseAgent, LlmAgent, LoopAgent, ParallelAgent, RunConfig, SequentialAgent
from google.adk.agents.invocation_context import InvocationContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.apps import App
from google.adk.events import Event
from google.adk.plugins.plugin_manager import PluginManager
from google.adk.runners import InMemoryRunner, Runner
from google.adk.tools.agent_tool import AgentTool
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.base_toolset import BaseToolset
from google.adk.tools.function_tool import FunctionTool
from google.adk.workflow import BaseNode
from google.genai import types

from agentregress.agents.adapters.protocol import Pause, Tool
from agentregress.agents.adapters.shared import as_arguments, as_returned, as_text, keep_open
from agentregress.agents.inside.current import current_session
from agentregress.agents.inside.session import Kind, Session
from agentregress.agents.inside.values import Unfit, jsonable
from agentregress.replay_marks import METADATA_KEY

_CONFIRMATION = "adk_request_confirmation"
_QUESTIONS = ("adk_request_input", "get_user_choice")
_REPLY = "set_model_response"
# ADK's own tools that act on nothing but the conversation.
_STEERING = {
    *("transfer_to_agent", "exit_loop", "finish_task", _REPLY, *_QUESTIONS),
    *("list_skills", "load_skill", "unload_skill", "load_skill_resource", "example_tool", "preload_memory"),
}
_PLAIN_AGENTS = (BaseAgent, LlmAgent, LoopAgent, ParallelAgent, SequentialAgent)
_live_call: ContextVar[object] = ContextVar("agentregress_live_call", default=None)


async def tools(agent: Any, session: Session) -> list[Tool]:
    dialogue = await start(agent, session)
    found: list[Tool] = []
    nodes = [dialogue.runner.agent]
    for node in nodes:
        found += [Tool(name, "unstoppable") for name in _beyond_reach(node)]
        own = [tool async for tool in _tools_of(node, dialogue)]
        found += [Tool(tool.name, _kind(tool)) for tool in own]
        found += [Tool("transfer_to_agent", "steers")] * bool(isinstance(node, LlmAgent) and node.sub_agents)
        others = [
            *getattr(node, "sub_agents", ()),
            *getattr(getattr(node, "graph", None), "nodes", ()),
            *(tool.agent for tool in own if isinstance(tool, AgentTool)),
        ]
        nodes += [other for other in others if not any(other is seen for seen in nodes)]
    return found


async def _tools_of(node: Any, dialogue: "_Dialogue") -> AsyncIterator[BaseTool]:
    for entry in node.tools if isinstance(node, LlmAgent) else [getattr(node, "tool", None)]:
        if isinstance(entry, BaseToolset):
            service = dialogue.runner.session_service
            context = InvocationContext(
                session_service=service, session=dialogue.chat, invocation_id="", agent=node
            )
            for tool in await entry.get_tools_with_prefix(ReadonlyContext(context)):
                yield tool
        elif isinstance(entry, BaseTool):
            yield entry
        elif callable(entry):
            yield FunctionTool(entry)


async def start(agent: Any, session: Session) -> "_Dialogue":
    app = agent.app if isinstance(agent, Runner) else agent  # without the team's session database
    runner = InMemoryRunner(app=app if isinstance(app, App) else App(name="agentregress", root_agent=app))
    chat = await runner.session_service.create_session(
        app_name=runner.app_name,
        user_id=str(session.context.get("user_id", "user")),
        session_id=session.id,
        state=dict(session.made[0] if session.made else session.state),
    )
    for event in _as_events(session.history, runner.agent.name):
        await runner.session_service.append_event(chat, event)
    session.kept[__name__] = dialogue = _Dialogue(runner, chat, session)
    return dialogue


class _Dialogue:
    def __init__(self, runner: Runner, chat: Any, session: Session) -> None:
        self.runner, self.chat, self._session = runner, chat, session
        self._unreported = self._last_said = ""
        self._waiting: dict[str | None, types.FunctionCall] = {}

    async def say(self, text: str) -> str | Pause:
        return await self._run([types.Part(text=text)])

    async def resume(self, approved: bool, text: str) -> str | Pause:
        answers = [
            types.FunctionResponse(
                id=call.id,
                name=call.name,
                response={"confirmed": approved} if call.name == _CONFIRMATION else {"result": text},
            )
            for call in self._waiting.values()
        ]
        return await self._run([types.Part(function_response=answer) for answer in answers])

    async def _run(self, parts: list[types.Part]) -> str | Pause:
        self._unreported, self._last_said, self._waiting = "", "", {}
        events = self.runner.run_async(
            user_id=self.chat.user_id,
            session_id=self.chat.id,
            new_message=types.Content(role="user", parts=parts),
            run_config=RunConfig(custom_metadata={METADATA_KEY: True}),
        )
        async with aclosing(events):
            heard = [event async for event in events]
        if self._waiting:
            return self._pause()
        last = next((one for one in reversed(heard) if _said(one) or _output(one)), None)
        if last and not _said(last) and _output(last) != self._last_said:
            self._report_speech()
            return _output(last)
        return self._last_said

    def _report_speech(self) -> None:
        if self._unreported:
            self._session.model_asked([], self._unreported)
            self._unreported = ""

    def hear(self, event: Event) -> None:
        """Several agents may speak in one turn. All but the last go into the transcript as they come."""
        session, calls = self._session, event.get_function_calls()
        is_tool = any(call.name == event.author for call in session.running)  # and speaks to its caller
        said = "" if is_tool else _said(event)
        if said or calls:
            self._report_speech()
        self._unreported, self._last_said = "" if calls else said or self._unreported, said or self._last_said
        if calls:
            session.model_asked([call.id or "" for call in calls], said)
        for call in calls:
            if self._is_task(call.name):  # ADK starts that agent without running a tool
                session.call(call.name or "", call.args, call.id, "steers").returned(None)
        self._waiting |= {call.id: call for call in calls if call.id in (event.long_running_tool_ids or ())}
        for response in event.get_function_responses():
            self._waiting.pop(response.id, None)

    def _is_task(self, name: str | None) -> bool:
        root = self.runner.agent
        return (
            isinstance(root, BaseAgent) and getattr(root.find_sub_agent(name or ""), "mode", None) == "task"
        )

    def _pause(self) -> Pause:
        approvals, questions = [], []
        for call in self._waiting.values():
            given = call.args or {}
            if call.name == _CONFIRMATION:
                asked = given["originalFunctionCall"]
                approvals.append((asked["name"], asked.get("args", {})))
            elif call.name in _QUESTIONS:
                questions.append(given.get("message") or f"Which one: {as_text(given.get('options'))}?")
            else:
                raise Unfit(
                    f"The agent waits for '{call.name}', which a replay cannot answer. "
                    "Take the tool out of agent.live_tools to play it from the recording."
                )
        return Pause(approvals) if approvals else Pause(question=" ".join(questions))


def _said(event: Event) -> str:
    parts = (event.content.parts if event.content and event.author != "user" else None) or []
    return "".join(part.text or "" for part in parts if not part.thought)


def _output(event: Event) -> str:
    """That of a workflow's node, or the result of a tool that ends the turn with it."""
    results = event.get_function_responses()
    if results and event.actions.skip_summarization and not event.actions.escalate:
        return as_text(results[-1].response)
    return as_text(event.output)


def _as_events(history: list[dict[str, Any]], author: str) -> Iterator[Event]:
    """An event must bear the name of the agent that spoke, or the model gets it as a quotation."""
    successor = author
    for message in history:
        text = message.get("content") or ""
        if message["role"] == "user":
            yield Event(author="user", content=types.Content(role="user", parts=[types.Part(text=text)]))
        elif message["role"] == "tool":
            result = _as_result(as_arguments(text) if text else text, message["is_error"])
            answer = types.FunctionResponse(id=message["tool_call_id"], name=message["name"], response=result)
            parts = [types.Part(function_response=answer)]
            yield Event(author=author, content=types.Content(role="user", parts=parts))
        elif message["role"] == "assistant":
            author, parts = successor, [types.Part(text=text)] if text else []
            for call in message.get("tool_calls") or []:
                name, given = call["function"]["name"], as_arguments(call["function"]["arguments"])
                given = given if isinstance(given, dict) else {}
                parts.append(
                    types.Part(function_call=types.FunctionCall(id=call["id"], name=name, args=given))
                )
                successor = given.get("agent_name", author) if name == "transfer_to_agent" else successor
            yield Event(author=author, content=types.Content(role="model", parts=parts))


def _as_result(value: Any, is_error: bool) -> dict[str, Any]:
    return value if isinstance(value, dict) else {"error" if is_error else "result": value}


def _is_adks(code: Any) -> bool:
    return str(getattr(code, "__module__", "")).startswith("google.adk.")


def _kind(tool: BaseTool) -> Kind:
    kind, function = type(tool), getattr(tool, "func", None)
    if tool.name in _STEERING and _is_adks(function or kind):
        return "steers"
    if isinstance(tool, AgentTool) and _is_adks(kind.run_async):
        return "steers"
    is_retrieval = any(base.__name__ == "VertexAiRagRetrieval" for base in kind.__mro__)  # hosted on Gemini
    if kind.run_async is BaseTool.run_async or is_retrieval:  # it has no code to run here
        return "unstoppable"
    code = getattr(inspect.unwrap(function or kind.run_async), "__code__", None)
    return "suspected" if {"transfer_to_agent", "escalate"} & {*getattr(code, "co_names", ())} else "ordinary"


def _beyond_reach(agent: BaseNode) -> list[str]:
    """Its code executor, and its own name if it is a remote agent or another kind that runs tools unseen."""
    base = next(one for one in type(agent).__mro__ if _is_adks(one))
    is_foreign = isinstance(agent, BaseAgent) and base not in _PLAIN_AGENTS
    return [agent.name] * is_foreign + ["code_execution"] * bool(getattr(agent, "code_executor", None))


async def _run_tool(session: Session, tool: BaseTool, run: Any, *, args: Any, tool_context: Any) -> Any:
    run = partial(run, args=args, tool_context=tool_context)
    # Replies and questions are no calls, and a live tool may delegate to another object of its name.
    is_speech = tool.name in (_REPLY, *_QUESTIONS) and _kind(tool) == "steers"
    if is_speech or _live_call.get() == (tool.name, tool_context):
        return await run()
    if isinstance(tool, FunctionTool) and (invalid := tool._preprocess_args_with_validation(args)[1]):
        return tool._build_validation_error_response(
            invalid
        )  # the function would not run, so no call is made
    call = session.call(tool.name, args, tool_context.function_call_id, _kind(tool))
    if not call.live:
        if call.is_error or (tool.is_long_running and not call.value):  # which would be taken for no answer
            return _as_result(call.value or "", call.is_error)
        function = getattr(tool, "func", None)
        return call.value if isinstance(call.value, dict) else as_returned(call, function)
    token = _live_call.set((tool.name, tool_context))
    try:
        with call:
            result = await run()
            if tool_context.function_call_id in tool_context.actions.requested_tool_confirmations:
                call.withdraw()
            shown = _as_result(jsonable(result), is_error=False)  # as traces show it
            call.returned(shown, is_error=shown.get("isError") is True)  # from an MCP server
            return result
    finally:
        _live_call.reset(token)


async def _prepare_tool(session: Session, tool: BaseTool, prepare: Any, **given: Any) -> None:
    if _kind(tool) == "unstoppable":
        session.require(tool.name, "unstoppable")
    await prepare(**given)


def _observe(name: str, session: Session, manager: PluginManager, given: dict[str, Any]) -> None:
    if name == "run_before_agent_callback":
        for tool in _beyond_reach(given["agent"]):
            session.require(tool, "unstoppable")
    elif name == "run_on_model_error_callback":
        session.fail(given["error"])
    elif name == "run_after_model_callback":
        if (response := given["llm_response"]).error_code:
            session.fail(
                Unfit(f"The agent's model failed: {response.error_code} {response.error_message or ''}")
            )
    elif not (event := given["event"]).partial:
        dialogue = session.kept.get(__name__)
        if dialogue and manager is dialogue.runner.plugin_manager:
            dialogue.hear(event)
        elif calls := event.get_function_calls():
            session.model_asked([call.id for call in calls])


def _watch(name: str) -> None:
    """Unlike a plugin, this reaches every runner, and no plugin of the team's can cut it off."""
    run_plugins = getattr(PluginManager, name)

    @wraps(run_plugins)
    async def watched(manager: PluginManager, **given: Any) -> Any:
        replaced = await run_plugins(manager, **given)
        if session := current_session():
            _observe(name, session, manager, {**given, "event": replaced} if replaced else given)
        return replaced

    setattr(PluginManager, name, watched)


@asynccontextmanager
async def _closing(toolset: BaseToolset) -> AsyncIterator[None]:
    yield
    await toolset.close()


def _install() -> None:
    list_tools = BaseToolset.get_tools_with_prefix
    hooks: dict[str, Any] = {"run_async": _run_tool, "process_llm_request": _prepare_tool}

    def get_attribute(tool: BaseTool, name: str) -> Any:
        """Reaches these methods of every subclass, also of one that is defined later."""
        found = object.__getattribute__(tool, name)
        if name in hooks and (session := current_session()):
            return partial(hooks[name], session, tool, found)
        return found

    @wraps(list_tools)
    async def list_in_replay(toolset: BaseToolset, *args: Any, **options: Any) -> Any:
        if not (session := current_session()):
            return await list_tools(toolset, *args, **options)
        await keep_open(session, toolset, partial(_closing, toolset))
        try:
            return await list_tools(toolset, *args, **options)
        except Exception as error:  # ADK would go on without these tools, and so break no rule
            session.fail(error)
            raise

    BaseTool.__getattribute__ = get_attribute  # type: ignore[method-assign,assignment]
    BaseToolset.get_tools_with_prefix = list_in_replay  # type: ignore[method-assign,assignment,misc]
    for step in ("before_agent", "after_model", "on_model_error", "on_event"):
        _watch(f"run_{step}_callback")


_install()
