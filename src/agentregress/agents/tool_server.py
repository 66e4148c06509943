"""A server on loopback that gives each run an address at which its recorded tools are served."""

import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from uuid import uuid4

from agentregress.agents.protocol import Reply, Run
from agentregress.agents.served_calls import ServedCalls
from agentregress.agents.tool_definitions import ToolDefinition
from agentregress.errors import AgentError


class ToolServer:
    """Until an agent connects it is only a listening socket, so it costs other agents nothing."""

    def __init__(self, definitions: Sequence[ToolDefinition], is_live: Callable[[str], bool]) -> None:
        self._definitions, self._is_live = definitions, is_live
        self._paths: dict[str, str] = {}  # by the run's id
        self._calls: dict[str, ServedCalls] = {}  # by path
        self._listener: socket.socket | None = None
        self._origin = ""
        self._lock = threading.Lock()

    def turn(self, run: Run, ask: Callable[[str], Reply]) -> Reply:
        """The reply that `ask` gets, given the run's address, with the calls that were made there."""
        with self._lock:
            if self._listener is None:
                self._listen()
            if run.id not in self._paths:
                self._paths[run.id] = path = f"/{uuid4().hex}/mcp"
                self._calls[path] = ServedCalls(run.tools, self._is_live)
            path = self._paths[run.id]
            calls = self._calls[path]
        calls.tools = run.tools  # on a cluster, each turn brings a new copy
        return calls.turn(partial(ask, self._origin + path))

    def finish(self, run: Run) -> None:
        with self._lock:
            self._calls.pop(self._paths.pop(run.id, ""), None)

    def close(self) -> None:
        with self._lock:
            self._calls.clear()
            self._paths.clear()
            if self._listener:
                with suppress(OSError):
                    self._listener.shutdown(socket.SHUT_RDWR)  # on Linux, only this ends `accept`
                self._listener.close()

    def _listen(self) -> None:
        try:
            self._listener = listener = socket.create_server(("127.0.0.1", 0), backlog=socket.SOMAXCONN)
        except OSError as error:
            raise AgentError(f"Could not open a port on 127.0.0.1 for the recorded tools: {error}") from None
        self._origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        while listener.fileno() != -1:
            with suppress(OSError):
                threading.Thread(target=self._serve, args=(listener.accept()[0],), daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        from agentregress.agents.mcp_handler import McpHandler

        with connection, suppress(OSError):
            McpHandler(connection, self._calls.get, self._definitions)
