"""One run of a framework's agent, from building the agent to closing what the builder opened."""

import asyncio
import inspect
from contextlib import AbstractAsyncContextManager, AbstractContextManager, AsyncExitStack
from typing import Any

from agentregress.agents.adapters import FRAMEWORKS, adapter_for, framework_of
from agentregress.agents.adapters.protocol import Adapter, Dialogue, Pause, Tool
from agentregress.agents.inside.approvals import approves, question_for
from agentregress.agents.inside.hooking import hook_frameworks, require_hooks
from agentregress.agents.inside.session import Session
from agentregress.agents.inside.values import Unfit


class FrameworkRun:
    def __init__(self, target: Any, session: Session) -> None:
        self._target, self._session = target, session
        self._holder: asyncio.Task[None] | None = None
        self._over = asyncio.Event()
        self._dialogue: Dialogue | None = None
        self._paused = False

    async def describe(self) -> tuple[str, list[Tool]]:
        """The framework's name and the agent's tools. Raises what starting a run would raise."""
        agent = await self._agent()
        title, adapter = _adapter_of(agent)
        await adapter.start(agent, self._session)
        return title, await adapter.tools(agent, self._session)

    async def turn(self, text: str) -> str:
        if self._dialogue is None:
            agent = await self._agent()
            self._dialogue = await _adapter_of(agent)[1].start(agent, self._session)
        dialogue = self._dialogue
        outcome = await (dialogue.resume(approves(text), text) if self._paused else dialogue.say(text))
        if self._session.failure:
            raise self._session.failure
        require_hooks()
        self._paused = isinstance(outcome, Pause)
        return question_for(outcome) if isinstance(outcome, Pause) else outcome

    async def close(self) -> None:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._release)
            for cleanup in self._session.cleanups:
                stack.push_async_callback(cleanup)

    async def _release(self) -> None:
        self._over.set()
        if self._holder:
            await self._holder

    async def _agent(self) -> Any:
        if framework_of(self._target):
            return self._target
        built: asyncio.Future[Any] = asyncio.get_running_loop().create_future()
        holder = asyncio.create_task(self._hold(built))
        await asyncio.wait([built, holder], return_when=asyncio.FIRST_COMPLETED)
        if not built.done():
            await holder
        self._holder = holder
        return built.result()

    async def _hold(self, built: "asyncio.Future[Any]") -> None:
        """Has a task of its own, since an MCP client must be closed by the task that opened it."""
        async with AsyncExitStack() as stack:
            agent = await asyncio.to_thread(self._target)  # where it may use asyncio.run
            agent = await agent if inspect.isawaitable(agent) else agent
            if isinstance(agent, AbstractAsyncContextManager) and not framework_of(agent):
                agent = await stack.enter_async_context(agent)
            elif isinstance(agent, AbstractContextManager) and not framework_of(agent):
                agent = stack.enter_context(agent)
            if not framework_of(agent):
                raise not_an_agent(agent, "The function takes no message, and what it returns")
            built.set_result(agent)
            await self._over.wait()


def _adapter_of(agent: Any) -> tuple[str, Adapter]:
    """Also sets the hooks of any other framework in use, whose agent this one may call."""
    own = framework_of(agent)
    assert own
    hook_frameworks()
    return own.title, adapter_for(own)


def not_an_agent(value: object, subject: str) -> Unfit:
    if framework_of(getattr(value, "bound", None)) or framework_of(getattr(value, "runnable", None)):
        return Unfit(
            f"{subject} is a {type(value).__name__} around a graph. Name the graph inside it, as it is "
            "before with_retry(), with_fallbacks() or bind()."
        )
    advice = " Compile it first." if callable(getattr(value, "compile", None)) else ""
    frameworks = ", ".join(one.title for one in FRAMEWORKS)
    return Unfit(
        f"{subject} is of type {type(value).__name__}.{advice} An agent is a function that takes the "
        f"messages, an agent of a framework ({frameworks}), or a function that builds one."
    )
