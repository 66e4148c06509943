"""Pair tool calls with their results."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from agentregress.conversations.model import Message, ToolCall

T = TypeVar("T")


def take_call(waiting: list[tuple[ToolCall, int, T]], result: Message) -> T | None:
    """Removes the call that `result` answers from `waiting`, and returns its value.

    `waiting` has each call with its turn and a value of the caller's. The call is found by id. Where either
    has no id, it is found by name, or else by order. Of several that fit, it is the first in the latest turn.
    """
    id = result.tool_call_id
    if len(waiting) == 1 and id and waiting[0][0].id == id:  # nearly always
        return waiting.pop()[2]
    fitting = [place for place, (call, _, _) in enumerate(waiting) if id and call.id == id] or [
        place
        for place, (call, _, _) in enumerate(waiting)
        if not (call.id and id) and result.name in (None, "", call.name)
    ]
    return waiting.pop(max(fitting, key=lambda place: waiting[place][1]))[2] if fitting else None


def paired(messages: Sequence[Message]) -> Iterator[tuple[ToolCall, Message]]:
    """Each call that got a result, with that result, in the order of the results."""
    waiting: list[tuple[ToolCall, int, ToolCall]] = []
    for turn, message in enumerate(messages):
        if message.role == "tool" and (answered := take_call(waiting, message)):
            yield answered, message
        for call in message.tool_calls:
            waiting.append((call, turn, call))
