"""A conversation's tool calls and their results, as a test records them."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from agentregress.conversations.model import Message, ToolCall, as_data, as_text
from agentregress.testfiles.model import RecordedCall

_MOST_DEPTH = 50


def recorded_calls(messages: Sequence[Message]) -> list[RecordedCall]:
    recorded: list[RecordedCall] = []
    waiting: list[ToolCall] = []
    for message in messages:
        if message.role == "assistant" and message.tool_calls:
            waiting = [*message.tool_calls, *(call for call in waiting if call.id)]
        elif message.role == "tool" and (call := _call_answered_by(message, waiting)):
            waiting.remove(call)
            data = as_data(message.content)
            result = data if isinstance(data, dict | list) and _is_shallow(data) else message.content
            arguments = call.arguments if _is_shallow(call.arguments) else None
            recorded.append(
                RecordedCall(name=call.name, arguments=arguments, result=result, is_error=message.is_error)
            )
    return _without_final_repeats(recorded)


def _is_shallow(data: Any) -> bool:
    """Whether it fits in a test file, whose reader limits the depth."""
    level = [data]
    for _ in range(_MOST_DEPTH):
        nested = (
            one.values() if isinstance(one, dict) else one for one in level if isinstance(one, dict | list)
        )
        level = list(chain.from_iterable(nested))
    return not level


def _without_final_repeats(recorded: list[RecordedCall]) -> list[RecordedCall]:
    """The last recording of a call is served again anyway, so a loop of fifty calls needs only one."""
    places: dict[str, list[int]] = {}
    for place, entry in enumerate(recorded):
        places.setdefault(as_text([entry.name, entry.arguments]), []).append(place)
    for alike in places.values():
        while len(alike) > 1 and recorded[alike[-1]] == recorded[alike[-2]]:
            alike.pop()
    return [recorded[place] for place in sorted(chain(*places.values()))]


def _call_answered_by(result: Message, waiting: list[ToolCall]) -> ToolCall | None:
    by_id = (call for call in waiting if call.id and call.id == result.tool_call_id)
    by_name = (call for call in waiting if result.name in (None, call.name))
    return next(by_id, None) or next(by_name, None)
