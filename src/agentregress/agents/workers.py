"""Worker processes that hold a Python agent. Each serves one run at a time, and can be ended if it hangs."""

import json
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from subprocess import TimeoutExpired
from typing import NamedTuple

from agentregress.agents.inside import worker as script
from agentregress.agents.inside.session import Event, Send
from agentregress.agents.processes import Child, Children
from agentregress.agents.protocol import MAX_REPLY_BYTES, TOO_LONG
from agentregress.agents.waiting import within
from agentregress.conversations.values import decode_json
from agentregress.errors import AgentError
from agentregress.threads import in_background

SECONDS_TO_START = 300
_SECONDS_TO_UPLOAD = 15


class _Worker(NamedTuple):
    child: Child
    now: str | None  # the time at which it imported the agent
    is_dated: bool  # the agent read the clock on import, as for a prompt with today's date

    def suits(self, now: str | None) -> bool:
        return not self.is_dated or self.now == now


class Workers:
    """Frameworks take seconds to import. So only a few workers start at once, and a run takes whichever
    is free first: a new one, or one that another run has finished with."""

    def __init__(self, interpreter: str | None, settings: Event, variables: Mapping[str, str]) -> None:
        clock = find_spec("_time_machine")
        self._command = [interpreter or sys.executable, script.__file__]
        self._settings = {
            **settings,
            "clock_home": str(Path(clock.origin).parent) if clock and clock.origin else None,
        }
        self._variables = variables
        self._children = Children()
        self._held = threading.local()
        self._change = threading.Condition()
        self._free: list[_Worker] = []
        self._failures: list[AgentError] = []
        self._starting = self._waiting = 0

    def ask(self, request: Event, send: Send, timeout: float) -> Event:
        """The calling thread keeps its worker until `release`."""
        worker = self._held.worker = getattr(self._held, "worker", None) or self._take(request["run"]["now"])
        try:
            return within(timeout, lambda: _converse(worker.child, request, send))
        except AgentError as error:
            self._held.worker = None
            raise self._end(worker.child, error) from None

    @property
    def is_held(self) -> bool:
        return getattr(self._held, "worker", None) is not None

    def release(self) -> None:
        if self.is_held:
            with self._change:
                self._free.append(self._held.worker)
                self._held.worker = None
                self._change.notify_all()

    def close(self) -> None:
        try:
            if self._settings["upload_traces"]:
                self._let_exit([worker.child for worker in self._free.copy()])
        finally:
            self._children.close()

    @staticmethod
    def _let_exit(children: list[Child]) -> None:
        with suppress(OSError, TimeoutExpired):
            for child in children:
                child.stdin.close()
            for child in children:
                child.process.wait(_SECONDS_TO_UPLOAD)

    def _take(self, now: str | None) -> _Worker:
        with self._change:
            self._waiting += 1
            try:
                while not (worker := next((one for one in reversed(self._free) if one.suits(now)), None)):
                    if self._failures:
                        raise self._failures.pop()
                    if self._starting < min(self._waiting, os.cpu_count() or 1):
                        self._starting += 1
                        if len(self._free) >= self._waiting:  # they are of other times, and would pile up
                            self._end(self._free.pop(0).child, "")
                        in_background(lambda: self._add(now))
                    self._change.wait()
            finally:
                self._waiting -= 1
            self._free.remove(worker)
            return worker

    def _add(self, now: str | None) -> None:
        outcome: _Worker | AgentError
        try:
            outcome = self._start(now)
        except AgentError as error:
            outcome = error
        with self._change:
            self._starting -= 1
            if isinstance(outcome, _Worker):
                self._free.append(outcome)
            elif len(self._failures) < self._waiting:
                self._failures.append(outcome)
            self._change.notify_all()

    def _start(self, now: str | None) -> _Worker:
        child = self._children.start(self._command, self._variables)
        ready = in_background(lambda: _converse(child, {**self._settings, "now": now}, lambda _: {}))
        try:
            if "error" in (answer := ready.result(SECONDS_TO_START)):
                raise AgentError(answer["error"])
        except TimeoutError:
            raise self._end(child, f"The agent's file took over {SECONDS_TO_START} s to import.") from None
        except AgentError as error:
            raise self._end(child, error) from None
        return _Worker(child, now, answer["is_dated"])

    def _end(self, child: Child, problem: object) -> AgentError:
        self._children.forget(child)
        return child.failure(problem)


def _converse(child: Child, message: Event, send: Send) -> Event:
    while True:
        with suppress(OSError):  # a dead worker shows when it is read
            child.stdin.write(json.dumps(message).encode() + b"\n")
            child.stdin.flush()
        if "event" not in (answer := _read(child)):
            return answer
        message = send(answer)


def _read(child: Child) -> Event:
    line = child.stdout.readline(MAX_REPLY_BYTES + 1)
    if len(line) > MAX_REPLY_BYTES:
        raise AgentError(TOO_LONG)
    if not line.endswith(b"\n"):
        raise AgentError(f"The agent exited with status {child.process.wait()}.")
    try:
        answer: Event = decode_json(line)
    except (ValueError, RecursionError):
        raise AgentError(f"The agent's worker wrote something that cannot be read: {line[:200]!r}") from None
    return answer
