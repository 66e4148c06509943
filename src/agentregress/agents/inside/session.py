"""One run as the agent's side sees it: its world, and the way to its recorded tools."""

import ast
import json
import threading
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import datetime
from types import TracebackType
from typing import Any, Literal

from agentregress.agents.inside.values import build, jsonable

# ordinary: played, unless `live_tools` names it. steers: a hand-off or sub-agent, which always runs.
# suspected: may be a hand-off. unstoppable: cannot be intercepted. Both need `live_tools`.
Kind = Literal["ordinary", "steers", "suspected", "unstoppable"]
Event = dict[str, Any]
Send = Callable[[Event], Event]


class RunEnded(BaseException):
    """The runner has ended the run. Not an `Exception`, which agents take for a tool's failure and retry."""


class Session:
    """Safe to use from several threads."""

    def __init__(self, start: Event, upload_traces: bool) -> None:
        self.id: str = start["id"]
        # In OpenAI chat form. Every call has an `id`, and every result a `name` and `is_error`.
        self.history: list[dict[str, Any]] = start["history"]
        self.context: dict[str, Any] = start["context"]
        self.now = datetime.fromisoformat(start["now"]) if start["now"] else None
        self.upload_traces = upload_traces
        self.made: list[Any] = []  # what `agent.context` made of the context, if it is set
        self._send: Send | None = None
        self._lock = threading.Lock()
        self.running: list[Call] = []  # live calls that have not ended
        self.decorated: list[str] = []  # the names of the calls of `@agentregress.tool` functions
        self.cleanups: list[Callable[[], Awaitable[Any]]] = []  # awaited when the run ends, the last first
        self.kept: dict[str, Any] = {}  # what an adapter's hooks keep for this run, by module
        self.failure: BaseException | None = None
        self.is_framework = False

    @property
    def state(self) -> dict[str, Any]:
        """The context with `now` as ISO text, for frameworks that take a mapping."""
        return {**({"now": self.now.isoformat()} if self.now else {}), **self.context}

    def deps(self, wanted: Any = None) -> Any:
        """The context as the `wanted` type, or else as a dict whose keys are attributes too.

        What `agent.context` made comes first. Raises `Unfit`.
        """
        return self.made[0] if self.made else build(wanted, self.context, self.now)

    def model_asked(self, call_ids: Iterable[str], text: str | None = None) -> None:
        """The model asked for these calls in one message. Those that reach `call` stay in one message."""
        self.tell({"event": "asked", "ids": list(call_ids), "text": text})

    def call(self, name: str, arguments: Any, id: str | None = None, kind: Kind = "ordinary") -> "Call":
        """Reports a call that is about to run. The real tool may run only if the answer is `live`."""
        event = {"event": "call", "name": name, "arguments": jsonable(arguments), "id": id, "kind": kind}
        call = Call(self, name, id, self.tell(event))
        if call.live:
            self.running.append(call)
        return call

    def ran_by_itself(self, name: str, arguments: Any, id: str | None, result: str) -> None:
        """Reports a call that has already run, out of the hooks' reach."""
        self.tell({"event": "self_run", "name": name})
        self.call(name, arguments, id, "steers").returned(result)

    def require(self, name: str, kind: Kind) -> None:
        """Ends the run unless a tool that was met only in mid-run may be used. Reports no call."""
        self.tell({"event": "met", "name": name, "kind": kind})

    def fail(self, error: BaseException) -> None:
        """Makes the turn an error, even if the framework hands `error` to the model as a tool's result."""
        self.failure = self.failure or error

    def ended(self, call: "Call", event: Event) -> None:
        if call in self.running:
            self.running.remove(call)
            self.tell({**event, "number": call.number})

    def tell(self, event: Event) -> Event:
        with self._lock:
            if self._send is None:
                raise RunEnded("A tool was called after the agent's turn had ended.")
            answer = self._send(event)
        if "stop" in answer:
            raise RunEnded(answer["stop"])
        return answer

    def connect(self, send: Send | None) -> None:
        """Begins a turn, or with None ends it."""
        with self._lock:
            self._send = send


class Call:
    """If not `live`, give the agent `text` or `value`, as an error if `is_error`. Otherwise:

    with call:  # reports an exception
        return call.returned(real_tool())
    """

    def __init__(self, session: Session, name: str, id: str | None, answer: Event) -> None:
        self._session, self.name, self.id = session, name, id
        self.number: int = answer["number"]
        self.live: bool = answer["live"]
        self.text: str = answer.get("text", "")
        self.is_error: bool = answer.get("is_error", False)

    @property
    def value(self) -> Any:
        """The recording as data, if it is JSON or a dict or list as Python prints it."""
        with suppress(ValueError, RecursionError):
            return json.loads(self.text)
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if self.text.startswith(("{", "[")):
                return ast.literal_eval(self.text)
        return self.text

    def returned(self, value: Any, is_error: bool = False) -> Any:
        self._session.ended(self, {"event": "result", "value": jsonable(value), "is_error": is_error})
        return value

    def withdraw(self) -> None:
        """The tool paused for a person, and will be called again from its start."""
        self._session.ended(self, {"event": "withdrawn"})

    def __enter__(self) -> "Call":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error:
            self.returned(f"{type(error).__name__}: {error}", is_error=True)
        else:
            self.returned(None)
