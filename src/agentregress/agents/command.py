"""An agent that is a shell command, started anew for every turn."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from agentregress.agents.decorator import ADDRESS_VARIABLE
from agentregress.agents.processes import Child, Children
from agentregress.agents.protocol import (
    MAX_REPLY_BYTES,
    TOO_LONG,
    Reply,
    Run,
    decode_reply,
    to_wire,
    world_of,
)
from agentregress.agents.tool_definitions import definitions_in
from agentregress.agents.tool_server import ToolServer
from agentregress.agents.waiting import within
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message
from agentregress.errors import AgentError


class CommandAgent:
    def __init__(self, command: str, config: AgentConfig) -> None:
        self.takes_history = bool(config.takes_history)
        self._command, self._timeout = command, config.timeout
        self._children = Children()
        self._tools = ToolServer(definitions_in(config), config.is_live)

    def check(self, context: Mapping[str, Any]) -> None:
        """Any context will do: the command gets all of it."""

    def finish(self, run: Run) -> None:
        self._tools.finish(run)

    def first_request(self, history: Sequence[Message], run: Run) -> dict[str, Any]:
        return {"command": self._command, "stdin": _request(history, run)}

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        return self._tools.turn(run, partial(self._ask, history, run))

    def _ask(self, history: Sequence[Message], run: Run, mcp_url: str) -> Reply:
        # Escaped to ASCII, so that it reads the same whatever the agent's locale is.
        request = json.dumps(_request(history, run))
        child = self._children.start(self._command, {ADDRESS_VARIABLE: mcp_url})
        try:
            return decode_reply(
                within(self._timeout, lambda: _exchange(child, request.encode())), len(history)
            )
        except AgentError as error:
            error.args = child.failure(error).args  # it keeps what the agent had done
            raise
        except BaseException:
            child.end()
            raise
        finally:
            self._children.forget(child)

    def close(self) -> None:
        self._children.close()
        self._tools.close()


def _request(history: Sequence[Message], run: Run) -> dict[str, Any]:
    messages = to_wire(history)
    new_message = messages.pop()["content"] if history[-1].role == "user" else ""
    return {"messages": messages, "new_message": new_message, "conversation_id": run.id} | world_of(run)


def _exchange(child: Child, request: bytes) -> bytes:
    def send() -> None:
        with suppress(OSError), child.stdin:  # an agent need not read its input
            child.stdin.write(request)

    threading.Thread(target=send, daemon=True).start()
    with child.stdout:
        output = child.stdout.read(MAX_REPLY_BYTES + 1)
    if len(output) > MAX_REPLY_BYTES:
        raise AgentError(TOO_LONG)
    if status := child.process.wait():
        raise AgentError(f"The agent exited with status {status}.")
    return output
