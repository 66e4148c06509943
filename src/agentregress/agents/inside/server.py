"""Answers the runner's requests for one Python agent. Requests and answers are plain data."""

import inspect
import traceback
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agentregress.agents.adapters import FRAMEWORKS, framework_of, is_in_use
from agentregress.agents.decorator import playing
from agentregress.agents.inside.clock import Clock
from agentregress.agents.inside.current import belonging_to, claim_process
from agentregress.agents.inside.decorated import DecoratedCalls
from agentregress.agents.inside.functions import as_reply, call_with_world, is_builder, wants_text
from agentregress.agents.inside.loading import load
from agentregress.agents.inside.session import Event, Send, Session
from agentregress.agents.inside.values import Unfit
from agentregress.errors import AgentError

if TYPE_CHECKING:  # it imports asyncio, which a plain function should not wait for
    from agentregress.agents.inside.frameworks import FrameworkRun

# Must run every coroutine on one loop, since a client that the agent keeps is tied to its first.
Complete = Callable[[Coroutine[Any, Any, Any]], Any]


class Server:
    """Different runs may be served from different threads at once, unless it `owns_process`."""

    def __init__(
        self,
        target: Any,
        settings: Event,
        complete: Complete,
        clock: Clock | None = None,
        owns_process: bool = False,
    ) -> None:
        self._target, self._settings, self._complete = target, settings, complete
        self._clock, self._owns_process = clock, owns_process
        self._make_context = load(settings["context"]) if settings["context"] else None
        if not framework_of(target) and not callable(target):
            from agentregress.agents.inside.frameworks import not_an_agent

            raise not_an_agent(target, "The agent")
        self._is_framework = bool(framework_of(target)) or is_builder(target)
        self._sessions: dict[str, Session] = {}
        self._runs: dict[str, FrameworkRun] = {}

    def handle(self, request: Event, send: Send) -> Event:
        return {**self._handle(request, send), "is_framework": self._is_framework}

    def _handle(self, request: Event, send: Send) -> Event:
        run = request["run"]
        is_new = run["id"] not in self._sessions
        if is_new:
            self._sessions[run["id"]] = Session(run, self._settings["upload_traces"])
        session = self._sessions[run["id"]]
        session.is_framework = self._is_framework
        if self._owns_process:
            claim_process(session)
        session.connect(send)
        try:
            with belonging_to(session), playing(DecoratedCalls(session), whole_process=self._owns_process):
                if request["do"] == "finish":
                    return self._finish(session)
                if is_new and self._clock:
                    self._clock.set(session.now)
                if is_new and self._make_context:
                    made = call_with_world(self._make_context, session.context, session)
                    session.made.append(self._settled(made))
                return (
                    self._describe(session) if request["do"] == "describe" else self._turn(session, request)
                )
        except BaseException as error:  # also an exit, a cancellation, or a group that holds `RunEnded`
            session.fail(error)
            return failure(error)
        finally:
            session.connect(None)

    def _settled(self, value: Any) -> Any:
        return self._complete(value) if inspect.iscoroutine(value) else value

    def _framework_run(self, session: Session) -> "FrameworkRun":
        from agentregress.agents.inside.frameworks import FrameworkRun

        if session.id not in self._runs:
            self._runs[session.id] = FrameworkRun(self._target, session)
        return self._runs[session.id]

    def _describe(self, session: Session) -> Event:
        if not self._is_framework:
            wraps = [one.title for one in FRAMEWORKS if is_in_use(one)] if self._owns_process else []
            return {"framework": None, "tools": [], "wraps": wraps}
        title, tools = self._complete(self._framework_run(session).describe())
        return {"framework": title, "tools": tools}

    def _turn(self, session: Session, request: Event) -> Event:
        if self._is_framework:
            return {"reply": as_reply(self._complete(self._framework_run(session).turn(request["text"])))}
        first = request["text"] if wants_text(self._target) else request["messages"]
        return {"reply": as_reply(self._settled(call_with_world(self._target, first, session)))}

    def _finish(self, session: Session) -> Event:
        del self._sessions[session.id]
        if run := self._runs.pop(session.id, None):
            self._complete(run.close())
        return {}


def failure(error: BaseException) -> Event:
    if isinstance(error, Unfit | AgentError):
        return {"error": str(error)}
    report = traceback.TracebackException.from_exception(error)
    ours = str(Path(__file__).parent.parent)
    report.stack[:] = [one for one in report.stack if not one.filename.startswith((ours, "<frozen"))][-5:]
    return {"error": f"The agent raised:\n{''.join(report.format()).rstrip()[-4000:]}"}
