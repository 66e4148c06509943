"""Run a rule's function in a process of its own, so that a crash or a hang costs one verdict."""

import atexit
import json
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress

import msgspec

from agentregress.conversations.model import Conversation
from agentregress.policies.rules.python import worker
from agentregress.policies.rules.python.code import Code
from agentregress.policies.rules.python.worker import Answer

_GIVE_UP_AFTER = 10  # workers lost in a row
_MOST_IDLE = 16


class _Worker:
    def __init__(self, code: Code, timeout: float) -> None:
        self.key = code, timeout
        arguments = map(str, (code.file, code.function, timeout, *code.roots))
        self._process = subprocess.Popen(
            [sys.executable, "-B", "-P", "-m", worker.__name__, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.is_alive = True
        self.import_problem = self.ask(b"", worker.SECONDS_TO_IMPORT).problem

    def ask(self, request: bytes, timeout: float) -> Answer:
        """The worker keeps the time limit itself, by exiting."""
        assert self._process.stdin and self._process.stdout
        started = time.monotonic()
        try:
            with suppress(OSError):  # a dead worker shows when it is read
                self._process.stdin.write(request)
                self._process.stdin.flush()
            line = self._process.stdout.readline()
        except BaseException:
            self.end()
            raise
        if line.endswith(b"\n"):
            return msgspec.json.decode(line, type=Answer)
        self.end()
        if time.monotonic() - started >= timeout:
            return Answer(problem=f"took over {timeout:g} s. Mend it, or raise the rule's 'timeout'")
        return Answer(problem="crashed its process")

    def end(self) -> None:
        self.is_alive = False
        self._process.kill()
        with suppress(OSError), self._process:  # closes the pipes and waits
            pass


# Starting a worker takes far longer than a call, so it is kept for the next batch or run.
_idle: list[_Worker] = []
_lock = threading.Lock()


def _take(code: Code, timeout: float) -> _Worker:
    with _lock:
        if found := next((one for one in _idle if one.key == (code, timeout)), None):
            _idle.remove(found)
    return found or _Worker(code, timeout)


@atexit.register
def _keep_only(most: int = 0) -> None:
    with _lock:
        while len(_idle) > most:
            _idle.pop(0).end()


def answers(code: Code, timeout: float, conversations: Iterable[Conversation]) -> Iterator[Answer]:
    """One for each conversation. May be called from several threads at once."""
    process, lost, hopeless = None, 0, None
    for conversation in conversations:
        if not hopeless:
            process = process if process and process.is_alive else _take(code, timeout)
            hopeless = process.import_problem
        if hopeless or process is None:
            yield Answer(problem=hopeless)
            continue
        answer = process.ask(_encoded(conversation) + b"\n", timeout)
        lost = 0 if process.is_alive else lost + 1
        if lost == _GIVE_UP_AFTER:
            hopeless = f"was given up: {lost} times in a row it {answer.problem}"
        yield answer
    if process and process.import_problem:
        process.end()
    elif process and process.is_alive:
        with _lock:
            _idle.append(process)
        _keep_only(_MOST_IDLE)


def _encoded(conversation: Conversation) -> bytes:
    try:
        return msgspec.json.encode(conversation, enc_hook=str)
    except UnicodeEncodeError:  # half an emoji, in text that came from Python and not from a file
        data = msgspec.to_builtins(conversation, enc_hook=str)
        return json.dumps(data, ensure_ascii=False).encode(errors="replace")
