"""Worker processes that hold a Python agent. Each serves one run at a time, and can be ended if it hangs."""

import json
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress

from agentregress.agents.inside import worker as script
from agentregress.agents.inside.session import Event, Send
from agentregress.agents.processes import Child, Children
from agentregress.agents.protocol import MAX_REPLY_BYTES, TOO_LONG
from agentregress.agents.waiting import within
from agentregress.conversations.values import decode_json
from agentregress.errors import AgentError
from agentregress.threads import in_background

SECONDS_TO_START = 300


class Workers:
    """Frameworks take seconds to import. So only a few workers start at once, and a run takes whichever
    is free first: a new one, or one that another run has finished with."""

    def __init__(self, interpreter: str | None, settings: Event, variables: Mapping[str, str]) -> None:
        self._command = [interpreter or sys.executable, script.__file__, json.dumps(settings)]
        self._variables = variables
        self._children = Children()
        self._held = threading.local()
        self._change = threading.Condition()
        self._free: list[Child | AgentError] = []
        self._starting = self._waiting = 0

    def ask(self, request: Event, send: Send, timeout: float) -> Event:
        """The calling thread keeps its worker until `release`."""
        child = self._held.child = getattr(self._held, "child", None) or self._take()
        try:
            return within(timeout, lambda: _converse(child, request, send))
        except AgentError as error:
            self._held.child = None
            raise self._failure(child, error) from None

    @property
    def is_held(self) -> bool:
        return getattr(self._held, "child", None) is not None

    def release(self) -> None:
        if self.is_held:
            with self._change:
                self._free.append(self._held.child)
                self._held.child = None
                self._change.notify_all()

    def close(self) -> None:
        self._children.close()

    def _take(self) -> Child:
        with self._change:
            self._waiting += 1
            try:
                while not self._free:
                    if self._starting < min(self._waiting, os.cpu_count() or 1):
                        self._starting += 1
                        in_background(self._add)
                    self._change.wait()
            finally:
                self._waiting -= 1
            taken = self._free.pop()
        if isinstance(taken, AgentError):
            raise taken
        return taken

    def _add(self) -> None:
        outcome: Child | AgentError
        try:
            outcome = self._start()
        except AgentError as error:
            outcome = error
        with self._change:
            self._starting -= 1
            if self._waiting or isinstance(outcome, Child):
                self._free.append(outcome)
            self._change.notify_all()

    def _start(self) -> Child:
        child = self._children.start(self._command, self._variables)
        ready = in_background(lambda: _read(child))
        try:
            if "error" in (answer := ready.result(SECONDS_TO_START)):
                raise AgentError(answer["error"])
        except TimeoutError:
            raise self._failure(
                child, f"The agent's file took over {SECONDS_TO_START} s to import."
            ) from None
        except AgentError as error:
            raise self._failure(child, error) from None
        return child

    def _failure(self, child: Child, problem: object) -> AgentError:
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
