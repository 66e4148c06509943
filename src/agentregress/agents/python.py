"""An agent that is a Python function."""

import json
import sys
import threading
import traceback
from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from agentregress.agents import worker
from agentregress.agents.processes import Child, Children
from agentregress.agents.protocol import (
    MAX_REPLY_BYTES,
    TOO_LONG,
    Reply,
    Run,
    decode_reply,
    read_reply,
    to_wire,
)
from agentregress.agents.waiting import within
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, InputError
from agentregress.threads import in_background

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop


class WorkerAgent:
    """A function named as `module:function`. It runs in worker processes, so a hung one can be ended.

    Each thread keeps its worker, which means that every turn of a run meets the same module state.
    """

    def __init__(self, target: str, timeout: float, takes_history: bool = False) -> None:
        self.takes_history = takes_history
        if not all(target.rpartition(":")):
            raise InputError(f"'{target}' names no function. Write module:function or file.py:function.")
        self._command = [sys.executable, "-m", worker.__name__, target]
        self._timeout = timeout
        self._children = Children()
        self._workers = threading.local()

    def check(self, context: Mapping[str, Any]) -> None:
        pass

    def finish(self, run: Run) -> None:
        pass

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        child = getattr(self._workers, "child", None) or self._children.start(self._command)
        self._workers.child = child
        request = json.dumps([to_wire(history), run.id]).encode() + b"\n"
        try:
            return decode_reply(within(self._timeout, lambda: _exchange(child, request)), len(history))
        except AgentError as error:
            self._workers.child = None
            self._children.forget(child)
            raise child.failure(error) from None

    def close(self) -> None:
        self._children.close()


def _exchange(child: Child, request: bytes) -> bytes:
    with suppress(OSError):  # a dead worker shows below
        child.stdin.write(request)
        child.stdin.flush()
    line = child.stdout.readline(MAX_REPLY_BYTES + 1)
    if len(line) > MAX_REPLY_BYTES:
        raise AgentError(TOO_LONG)
    if not line:
        raise AgentError(f"The agent exited with status {child.process.wait()}.")
    return line


class FunctionAgent:
    """A function object, called in this process. After a timeout it is left behind, as it cannot be ended."""

    def __init__(
        self, function: Callable[..., Any], timeout: float = 60, takes_history: bool = False
    ) -> None:
        self.takes_history = takes_history
        self._loop = _SharedLoop()
        self._call, self._timeout = worker.caller(function, self._loop.complete), timeout

    def check(self, context: Mapping[str, Any]) -> None:
        pass

    def finish(self, run: Run) -> None:
        pass

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        def call() -> Any:
            try:
                return self._call(to_wire(history), run.id)
            except (Exception, SystemExit):
                raise AgentError(f"The agent raised:\n{traceback.format_exc(limit=-5).rstrip()}") from None

        return read_reply(within(self._timeout, call), len(history))

    def close(self) -> None:
        self._loop.close()


class _SharedLoop:
    """An event loop for the coroutines of many threads. It starts when the first one comes."""

    def __init__(self) -> None:
        self._loop: AbstractEventLoop | None = None
        self._lock = threading.Lock()

    def complete(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        import asyncio

        with self._lock:
            if self._loop is None:
                self._loop = loop = asyncio.new_event_loop()
                in_background(loop.run_forever).add_done_callback(lambda _: loop.close())
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def close(self) -> None:
        if self._loop:
            with suppress(RuntimeError):  # it is closed already
                self._loop.call_soon_threadsafe(self._loop.stop)
