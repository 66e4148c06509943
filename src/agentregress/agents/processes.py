"""Child processes that can be ended together with everything that they started."""

import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from agentregress import replay_marks
from agentregress.errors import AgentError


def _replay_marks() -> dict[str, str]:
    attributes = [
        os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").strip(", "),
        f"{replay_marks.ATTRIBUTE}=true",
    ]
    return {
        replay_marks.VARIABLE: "1",
        f"LANGSMITH_{replay_marks.VARIABLE}": "1",  # its SDK copies such variables into the metadata
        "LANGFUSE_TRACING_ENVIRONMENT": replay_marks.TAG,
        "OTEL_RESOURCE_ATTRIBUTES": ",".join(filter(None, attributes)),
    }


class Child:
    """A process in a group of its own. The end of its stderr is kept, to explain a crash."""

    def __init__(self, command: str | list[str], variables: Mapping[str, str]) -> None:
        self.process = subprocess.Popen(
            command,
            env={**os.environ, **_replay_marks(), **variables},
            shell=isinstance(command, str),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self.stdin, self.stdout = self.process.stdin, self.process.stdout
        self._stderr: deque[bytes] = deque(maxlen=20)
        self._drain = threading.Thread(target=self._keep_stderr, daemon=True)
        self._drain.start()

    def _keep_stderr(self) -> None:
        assert self.process.stderr
        with self.process.stderr as stream:
            while line := stream.readline(1000):
                self._stderr.append(line)

    def end(self) -> None:
        if sys.platform == "win32":
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(self.process.pid)], capture_output=True)
        else:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def failure(self, problem: object) -> AgentError:
        """Ends the process, and gives `problem` with its last words."""
        self.end()
        self._drain.join(1)
        stderr = b"".join(self._stderr.copy()).decode(errors="replace").rstrip()
        return AgentError(f"{problem}\nIts stderr:\n{stderr}" if stderr else str(problem))


class Children:
    """The processes of one agent. Being in groups of their own, they do not get our Ctrl-C."""

    def __init__(self) -> None:
        self._running: set[Child] = set()
        self._lock = threading.Lock()
        self._closed = False

    def start(self, command: str | list[str], variables: Mapping[str, str] | None = None) -> Child:
        """Its environment is ours, with the marks of a replay and `variables`."""
        try:
            child = Child(command, variables or {})
        except (OSError, ValueError) as error:
            raise AgentError(f"Could not start the agent: {error}") from None
        with self._lock:
            if self._closed:
                raise child.failure("The run was interrupted.")
            self._running.add(child)
        return child

    def forget(self, child: Child) -> None:
        with self._lock:
            self._running.discard(child)

    def close(self) -> None:
        with self._lock:
            self._closed, running, self._running = True, self._running, set()
        for child in running:
            child.end()
