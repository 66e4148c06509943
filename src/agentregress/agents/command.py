"""An agent that is a shell command, started anew for every turn."""

import json
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from agentregress.agents.processes import Child, Children
from agentregress.agents.protocol import (
    MAX_REPLY_BYTES,
    TOO_LONG,
    Reply,
    Run,
    TurnCutShort,
    decode_reply,
    to_wire,
)
from agentregress.agents.waiting import within
from agentregress.conversations.model import Message
from agentregress.errors import AgentError


class CommandAgent:
    def __init__(self, command: str, timeout: float, takes_history: bool = False) -> None:
        self.takes_history = takes_history
        self._command, self._timeout = command, timeout
        self._children = Children()

    def check(self, context: Mapping[str, Any]) -> None:
        pass

    def finish(self, run: Run) -> None:
        pass

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        messages = to_wire(history)
        new_message = messages.pop()["content"] if history[-1].role == "user" else ""
        # Escaped to ASCII, so that it reads the same whatever the agent's locale is.
        request = json.dumps({"messages": messages, "new_message": new_message, "conversation_id": run.id})
        child = self._children.start(self._command)
        try:
            return decode_reply(
                within(self._timeout, lambda: _exchange(child, request.encode())), len(history)
            )
        except AgentError as error:
            done = error.messages if isinstance(error, TurnCutShort) else []
            raise TurnCutShort(str(child.failure(error)), done) from None
        except BaseException:
            child.end()
            raise
        finally:
            self._children.forget(child)

    def close(self) -> None:
        self._children.close()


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
