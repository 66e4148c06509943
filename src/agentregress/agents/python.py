"""An agent that is a Python function, or an object of an agent framework."""

import json
import logging
import shutil
import threading
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError, ThreadPoolExecutor
from contextlib import suppress
from contextvars import Context
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from agentregress.agents.adapters import FRAMEWORKS
from agentregress.agents.inside.current import follow_threads
from agentregress.agents.inside.server import Server, failure
from agentregress.agents.inside.session import Event, Kind, Send
from agentregress.agents.protocol import Reply, Run, TurnCutShort, read_reply, to_wire
from agentregress.agents.turns import Treatment, Turn, refusal, treatment
from agentregress.agents.waiting import within
from agentregress.agents.workers import SECONDS_TO_START, Workers
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import AgentError, InputError
from agentregress.threads import in_background

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_SECONDS_TO_FINISH = 10
_log = logging.getLogger(__name__)


class FoundTool(NamedTuple):
    name: str
    kind: Kind
    treatment: Treatment


class Description(NamedTuple):
    """`framework` is None for a plain function, whose tools show only when they are called."""

    framework: str | None
    tools: list[FoundTool]


class PythonAgent(ABC):
    def __init__(self, config: AgentConfig) -> None:
        self._config = config
        self._settings = {"context": config.context, "upload_traces": config.upload_traces}
        self._described: dict[bytes, Description | str] = {}  # by context
        self._announced: set[str] = set()
        self._describing = threading.Lock()
        self._is_framework: bool | None = None

    @abstractmethod
    def _ask(self, request: Event, send: Send, timeout: float) -> Event: ...

    @abstractmethod
    def close(self) -> None: ...

    @property
    def takes_history(self) -> bool:
        if self._config.takes_history is not None:
            return self._config.takes_history
        if self._is_framework is None:
            with suppress(InputError):  # which `check` reports
                self.describe({})
        return bool(self._is_framework)

    def describe(self, context: Mapping[str, Any]) -> Description:
        """Loads the agent and sends it no message. Raises `InputError` if a run could not start."""
        key = msgspec.json.encode(context)
        with self._describing:
            if key not in self._described:
                self._described[key] = self._describe(Run(_NoTools(), context=context))
        if isinstance(found := self._described[key], str):
            raise InputError(found)
        return found

    def _describe(self, run: Run) -> Description | str:
        turn = Turn(run.tools, self._config, 0)
        try:
            answer = self._ask({"do": "describe", "run": _start_of(run)}, turn.answer, SECONDS_TO_START)
        except AgentError as error:
            return str(error)
        finally:
            self.finish(run)
        self._is_framework = answer["is_framework"]
        if "error" in answer:
            return str(answer["error"])
        if answer.get("wraps") and not self._described and not self._config.live_tools:
            _log.warning(
                "The agent is a plain function that uses %s. Its tools really run, unless they have "
                "@agentregress.tool. To have them played, name the framework's agent itself.",
                " and ".join(answer["wraps"]),
            )
        tools = dict.fromkeys(map(tuple, answer["tools"]))
        found = [FoundTool(name, kind, treatment(name, kind, self._config)) for name, kind in tools]
        return Description(answer["framework"], found)

    def check(self, context: Mapping[str, Any]) -> None:
        tools = self.describe(context).tools
        if refused := [tool for tool in tools if tool.treatment == "refused"]:
            raise InputError("\n".join(refusal(tool.name, tool.kind) for tool in refused))
        steering = {
            tool.name for tool in tools if tool.kind == "steers" and not self._config.is_live(tool.name)
        }
        if new := sorted(steering - self._announced):
            self._announced.update(new)
            _log.warning("These tools steer the agent, so they really run: %s.", ", ".join(new))

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        turn = Turn(run.tools, self._config, len(history))
        request = {
            "do": "turn",
            "run": _start_of(run, history[:-1]),
            "messages": to_wire(history),
            "text": next((one.content or "" for one in reversed(history) if one.role == "user"), ""),
        }
        try:
            answer = self._ask(request, turn.answer, self._config.timeout)
            if turn.problem or "error" in answer:
                raise AgentError(answer.get("error"))
            reply = read_reply(answer["reply"], len(history))
        except AgentError as error:
            turn.problem = turn.problem or str(error)  # which also stops a turn that was left behind
            cut = error if isinstance(error, TurnCutShort) else TurnCutShort("")
            messages, self_run = turn.followed_by(cut.messages, cut.self_run)
            raise TurnCutShort(turn.problem, messages, self_run) from None
        messages, self_run = turn.followed_by(reply.messages, reply.self_run)
        return Reply(messages, reply.pending, self_run)

    def finish(self, run: Run) -> None:
        request = {"do": "finish", "run": _start_of(run)}
        with suppress(AgentError):  # the run's outcome stands
            self._ask(request, lambda _: {"stop": "The run has ended."}, _SECONDS_TO_FINISH)


class _NoTools:
    examples: Sequence[ToolCall] = ()

    def answer(self, call: ToolCall) -> Message:
        raise AgentError(f"'{call.name}' was called while the agent was being built, outside any turn.")

    def catch_up(self, call: ToolCall) -> None:
        self.answer(call)


def _start_of(run: Run, history: Sequence[Message] = ()) -> Event:
    return {
        "id": run.id,
        "now": run.now.isoformat() if run.now else None,
        "context": json.loads(msgspec.json.encode(run.context)),
        "history": _paired(history),
    }


def _paired(history: Sequence[Message]) -> list[Event]:
    """Messages in which every call has an id and a result, since models refuse anything else."""
    paired: list[Event] = []
    waiting: list[tuple[ToolCall, Event]] = []
    for place, (message, wire) in enumerate(zip(history, to_wire(history), strict=True)):
        if message.role == "tool":
            fitting = [one for one in waiting if one[0].id and one[0].id == message.tool_call_id]
            fitting += [one for one in waiting if message.name in (None, one[0].name)]
            if fitting:
                waiting.remove(fitting[0])
                fitting[0][1].update(content=message.content or "", is_error=message.is_error)
            continue
        paired.append(wire)
        for number, (call, sent) in enumerate(
            zip(message.tool_calls, wire.get("tool_calls", []), strict=True)
        ):
            sent["id"] = call.id or f"history_{place}_{number}"
            result = {"role": "tool", "content": "", "tool_call_id": sent["id"], "name": call.name}
            paired.append({**result, "is_error": False})
            waiting.append((call, paired[-1]))
    return paired


class WorkerAgent(PythonAgent):
    """An agent named as `module:name`. Every turn of a run meets the same worker process."""

    def __init__(self, target: str, config: AgentConfig) -> None:
        super().__init__(config)
        if not all(target.rpartition(":")):
            raise InputError(f"'{target}' names no function. Write module:function or file.py:function.")
        interpreter = config.interpreter and str(Path(config.interpreter).expanduser())
        if interpreter and not shutil.which(interpreter):
            raise InputError(
                f"agent.interpreter: '{interpreter}' is no program. Name a Python, such as .venv/bin/python."
            )
        quiet = {name: value for one in FRAMEWORKS for name, value in one.no_upload.items()}
        settings = {**self._settings, "target": target, "set_clock": config.set_clock}
        self._workers = Workers(interpreter, settings, {} if config.upload_traces else quiet)

    def _ask(self, request: Event, send: Send, timeout: float) -> Event:
        return self._workers.ask(request, send, timeout)

    def finish(self, run: Run) -> None:
        if self._workers.is_held:
            super().finish(run)
            self._workers.release()

    def close(self) -> None:
        self._workers.close()


class FunctionAgent(PythonAgent):
    """An object, called in this process. After a timeout it is left behind, as it cannot be ended."""

    def __init__(self, agent: object, config: AgentConfig | None = None) -> None:
        super().__init__(config or AgentConfig())
        self._loop = _SharedLoop()
        try:
            self._server = Server(agent, self._settings, self._loop.complete)
        except Exception as error:
            raise InputError(failure(error)["error"]) from None
        follow_threads()

    def _ask(self, request: Event, send: Send, timeout: float) -> Event:
        return within(timeout, lambda: self._server.handle(request, send))

    def close(self) -> None:
        self._loop.close()


class _SharedLoop:
    """An event loop for the coroutines of many threads. It starts when the first one comes."""

    def __init__(self) -> None:
        self._loop: Future[AbstractEventLoop] | None = None
        self._closed: Future[None] = Future()
        self._lock = threading.Lock()

    def complete(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        import asyncio

        async def serve(started: "Future[AbstractEventLoop]") -> None:
            loop = asyncio.get_running_loop()
            loop.set_default_executor(ThreadPoolExecutor(256))  # the default would cap the runs at once
            started.set_result(loop)
            await asyncio.wrap_future(self._closed)

        with self._lock:
            if self._loop is None:
                self._loop = Future()
                # The loop serves every run, so its thread must belong to none.
                Context().run(in_background, partial(asyncio.run, serve(self._loop)))
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop.result()).result()

    def close(self) -> None:
        with suppress(InvalidStateError):  # it is closed already
            self._closed.set_result(None)
