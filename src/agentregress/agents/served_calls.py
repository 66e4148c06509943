"""The tool calls that an agent makes in mid-turn, through the tool server."""

import re
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from agentregress.agents.protocol import Reply, Tools, TurnCutShort
from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import AgentError


class _Step(NamedTuple):
    call: ToolCall
    result: Message | None
    is_self_run: bool = False


class ServedCalls:
    """Answers the calls of one run, and keeps them for the turn's reply. Safe to call from any thread."""

    def __init__(self, tools: Tools, is_live: Callable[[str], bool]) -> None:
        self.tools, self.is_live = tools, is_live
        self.fault: str | None = None  # why the run must end, whatever the agent makes of it
        self._steps: list[_Step] = []
        self._count = 0
        self._lock = threading.Lock()

    def play(self, name: str, arguments: Any) -> Message:
        with self._lock:
            call, result = self._new_call(name, arguments), None
            try:
                result = self.tools.answer(call)
            except AgentError as error:
                self.fault = self.fault or str(error)
                raise
            finally:
                self._steps.append(_Step(call, result))
            return result

    def add_live(self, name: str, arguments: Any, result: str, is_error: bool) -> None:
        with self._lock:
            call = self._new_call(name, arguments)
            self._steps.append(
                _Step(call, Message("tool", result, tool_call_id=call.id, name=name, is_error=is_error))
            )

    def _new_call(self, name: str, arguments: Any) -> ToolCall:
        self._count += 1
        return ToolCall.of(name, arguments, f"served_{self._count}")

    def turn(self, ask: Callable[[], Reply]) -> Reply:
        """The reply that `ask` gets, led by the calls that were served meanwhile."""
        try:
            reply = ask()
        except AgentError as error:
            done = error.messages if isinstance(error, TurnCutShort) else []
            # What the agent said or asked for comes after the calls that it reports having run.
            has_run = isinstance(error, TurnCutShort) and error.self_run
            said = [one for one in done[1 if has_run else 0 :] if one.role == "assistant"]
            steps = self._merge(done[: len(done) - len(said)])
            raise TurnCutShort(
                self.fault or str(error), [*_messages(steps), *said], _self_run(steps)
            ) from None
        if self._steps:
            steps = self._merge(reply.messages[:-1])
            reply = Reply([*_messages(steps), reply.messages[-1]], reply.pending, _self_run(steps))
        if self.fault:
            raise TurnCutShort(self.fault, reply.messages, reply.self_run)
        return reply

    def _merge(self, reported: Sequence[Message]) -> list[_Step]:
        """The served calls in their order, and among them those that only the agent reports."""
        with self._lock:
            served, self._steps = self._steps, []
        results = {message.tool_call_id: message for message in reported if message.role == "tool"}
        unclaimed = list(range(len(served)))
        merged: list[_Step] = []
        taken = 0
        for call in (call for message in reported for call in message.tool_calls):
            place = next((place for place in unclaimed if is_same_call(call, served[place].call)), None)
            if place is None:
                merged.append(_Step(call, results.get(call.id), is_self_run=True))
            else:
                unclaimed.remove(place)
                merged += served[taken : place + 1]
                taken = max(taken, place + 1)
        return merged + served[taken:]


def is_same_call(reported: ToolCall, served: ToolCall) -> bool:
    """MCP clients put the server's name before a tool's, and either side may leave out defaults."""
    if not re.fullmatch(rf"(.*[^a-zA-Z0-9])?{re.escape(served.name)}", reported.name):
        return False
    one, other = reported.arguments, served.arguments
    if isinstance(one, dict) and isinstance(other, dict):
        return all(one[name] == other[name] for name in one.keys() & other.keys())
    return bool(one == other)


def _self_run(steps: Sequence[_Step]) -> list[str]:
    return [step.call.name for step in steps if step.is_self_run]


def _messages(steps: Sequence[_Step]) -> list[Message]:
    pairs = ((Message("assistant", None, [step.call]), step.result) for step in steps)
    return [message for pair in pairs for message in pair if message]
