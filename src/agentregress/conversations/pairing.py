"""Pair tool calls with their results."""

from collections.abc import Iterator, Sequence
from typing import Generic, TypeVar

from agentregress.conversations.model import Message, ToolCall

T = TypeVar("T")


class WaitingCalls(Generic[T]):
    """The calls that have no result yet, each with a value of the caller's."""

    def __init__(self) -> None:
        self._calls: list[tuple[ToolCall, int, T]] = []

    def add(self, call: ToolCall, turn: int, value: T) -> None:
        self._calls.append((call, turn, value))

    def take(self, result: Message) -> T | None:
        """The value of the call that `result` answers, which then waits no longer.

        The call is found by id. Where either has no id, it is found by name, or else by order. Of several
        that fit, it is the first in the latest turn.
        """
        calls, id = self._calls, result.tool_call_id
        if len(calls) == 1 and id and calls[0][0].id == id:  # nearly always
            return calls.pop()[2]
        fitting = [place for place, (call, _, _) in enumerate(calls) if id and call.id == id] or [
            place
            for place, (call, _, _) in enumerate(calls)
            if not (call.id and id) and result.name in (None, call.name)
        ]
        return calls.pop(max(fitting, key=lambda place: calls[place][1]))[2] if fitting else None


def paired(messages: Sequence[Message]) -> Iterator[tuple[ToolCall, Message]]:
    """Each call that got a result, with that result, in the order of the results."""
    waiting: WaitingCalls[ToolCall] = WaitingCalls()
    for turn, message in enumerate(messages):
        if message.role == "tool" and (answered := waiting.take(message)):
            yield answered, message
        for call in message.tool_calls:
            waiting.add(call, turn, call)
