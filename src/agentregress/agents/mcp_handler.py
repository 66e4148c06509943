"""The tool server's side of MCP over Streamable HTTP, and the methods that `@agentregress.tool` calls.

It does not use the MCP SDK, which is an optional extra: tools need only a few stateless methods.
"""

import socket
from collections.abc import Callable, Sequence
from http.server import BaseHTTPRequestHandler
from typing import Any, cast

import msgspec

from agentregress import __version__
from agentregress.agents.decorator import ANSWER, FAULT, REPORT
from agentregress.agents.protocol import MAX_REPLY_BYTES
from agentregress.agents.served_calls import ServedCalls
from agentregress.agents.tool_definitions import ToolDefinition, with_recorded
from agentregress.conversations.model import as_data
from agentregress.conversations.values import decode_json
from agentregress.errors import AgentError

_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")  # later clients fall back on these
_EMPTY_LISTS = {"resources/list": "resources", "prompts/list": "prompts"}


class McpHandler(BaseHTTPRequestHandler):
    """Serves one connection. `calls_at` finds the run that a path belongs to."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(
        self,
        connection: socket.socket,
        calls_at: Callable[[str], ServedCalls | None],
        definitions: Sequence[ToolDefinition],
    ) -> None:
        self._calls_at, self._definitions = calls_at, definitions
        super().__init__(connection, connection.getpeername(), cast(Any, None))

    def do_POST(self) -> None:
        try:
            request = decode_json(self._body())
        except (ValueError, RecursionError):
            self.close_connection = True
            return self._send(400, _error(None, -32700, "The request is not JSON of at most 16 MB."))
        if not (calls := self._calls_at(self.path.partition("?")[0].rstrip("/"))):
            return self._send(404, _error(None, -32600, "No run has this address. Each run has its own."))
        is_batch = isinstance(request, list)
        answers = [one for item in (request if is_batch else [request]) if (one := self._answer(item, calls))]
        return self._send(200, answers if is_batch else answers[0]) if answers else self._send(202)

    def do_GET(self) -> None:
        self._send(405)  # there is no stream of notifications, and no session to delete

    do_DELETE = do_GET

    def _answer(self, request: Any, calls: ServedCalls) -> dict[str, Any] | None:
        if not isinstance(request, dict) or not isinstance(request.get("method"), str):
            return _error(None, -32600, "This is not a JSON-RPC request.")
        if "id" not in request:
            return None
        try:
            result = self._result(request["method"], request.get("params") or {}, calls)
        except AgentError as error:
            return _error(request["id"], -32603, str(error))
        if result is None:
            return _error(request["id"], -32601, f"No method {request['method']} takes these parameters.")
        return {"jsonrpc": "2.0", "id": request["id"], "result": result}

    def _result(self, method: str, params: Any, calls: ServedCalls) -> dict[str, Any] | None:
        match method, params:
            case "initialize", {"protocolVersion": version}:
                return {
                    "protocolVersion": version if version in _VERSIONS else _VERSIONS[-1],
                    "capabilities": {"tools": {}},
                    "serverInfo": {"name": "agentregress", "version": __version__},
                }
            case "ping", _:
                return {}
            case "tools/list", _:
                return {
                    "tools": [one.for_mcp for one in with_recorded(self._definitions, calls.tools.examples)]
                }
            case "tools/call", {"name": str(name)}:
                played = calls.play(name, params.get("arguments"))
                result = {"content": [{"type": "text", "text": played.content}], "isError": played.is_error}
                data = as_data(played.content)
                return result | {"structuredContent": data} if isinstance(data, dict) else result
            case _, {"name": str(name), "arguments": arguments} if method == ANSWER:
                if calls.is_live(name):
                    return {"live": True}
                played = calls.play(name, arguments)
                return {"live": False, "result": played.content, "is_error": played.is_error}
            case _, {"name": str(name), "arguments": arguments, "result": str(text)} if method == REPORT:
                calls.add_live(name, arguments, text, bool(params.get("is_error")))
                return {}
            case _, {"problem": str(problem)} if method == FAULT:
                calls.fault = calls.fault or problem
                return {}
        return {_EMPTY_LISTS[method]: []} if method in _EMPTY_LISTS else None

    def _body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() != "chunked":
            return self._read(int(self.headers.get("Content-Length", "")), MAX_REPLY_BYTES)
        body = b""
        while True:
            size = int(self.rfile.readline(100).partition(b";")[0], 16)
            body += self._read(size, MAX_REPLY_BYTES - len(body))
            self.rfile.readline(2)
            if not size:
                return body

    def _read(self, size: int, limit: int) -> bytes:
        if not 0 <= size <= limit:
            raise ValueError(size)
        return self.rfile.read(size)

    def _send(self, status: int, value: Any = None) -> None:
        body = b"" if value is None else msgspec.json.encode(value)
        self.send_response(status)
        if body:
            self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


def _error(id: Any, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}}
