"""An agent that is a Python function."""

import json
import sys
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from agentregress.agents import worker
from agentregress.agents.processes import Child, Children
from agentregress.agents.protocol import MAX_REPLY_BYTES, TOO_LONG, Reply, decode_reply, read_reply, to_wire
from agentregress.agents.waiting import within
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, InputError


class WorkerAgent:
    """A function named as `module:function`. It runs in worker processes, so a hung one can be ended.

    Each thread keeps its worker, which means that every turn of a run meets the same module state.
    """

    def __init__(self, target: str, timeout: float) -> None:
        if not all(target.rpartition(":")):
            raise InputError(f"'{target}' names no function. Write module:function or file.py:function.")
        self._command = [sys.executable, "-m", worker.__name__, target]
        self._timeout = timeout
        self._children = Children()
        self._workers = threading.local()

    def reply(self, history: Sequence[Message], conversation_id: str) -> Reply:
        child = getattr(self._workers, "child", None) or self._children.start(self._command)
        self._workers.child = child
        request = json.dumps([to_wire(history), conversation_id]).encode() + b"\n"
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

    def __init__(self, function: Callable[..., Any], timeout: float = 60) -> None:
        self._call, self._timeout = worker.caller(function), timeout

    def reply(self, history: Sequence[Message], conversation_id: str) -> Reply:
        def call() -> Any:
            try:
                return self._call(to_wire(history), conversation_id)
            except (Exception, SystemExit):
                raise AgentError(f"The agent raised:\n{traceback.format_exc(limit=-5).rstrip()}") from None

        return read_reply(within(self._timeout, call), len(history))

    def close(self) -> None:
        """Holds nothing."""
