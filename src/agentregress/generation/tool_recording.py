"""A conversation's tool calls and their results, as a test records them."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from msgspec.structs import replace

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Message, ToolCall, as_data, as_text, is_deeper
from agentregress.conversations.pairing import paired
from agentregress.conversations.tool_results import plain_result
from agentregress.replay.playback.matching import without
from agentregress.replay.playback.writes import has_failed
from agentregress.testfiles.model import RecordedCall
from agentregress.text.ids import ids_in, record_ids
from agentregress.text.tool_names import hands_over

MOST_DEPTH = 48  # a test file's reader limits the depth


def recorded_calls(
    messages: Sequence[Message], kinds: ToolKinds, ignored: Callable[[str], list[str]]
) -> list[RecordedCall]:
    """`ignored` gives the arguments of a tool that play no part in matching."""
    calls = [replace(call, ignore=ignored(call.name)) for call in calls_in(messages)]
    entries: list[RecordedCall] = []
    changed: list[tuple[str, set[str]]] = []  # each write so far, with the ids that it named or created
    seen: set[str] = set()
    results: dict[str, list[Any]] = {}
    for call in calls:
        asked = ids_in(record_ids(without(call.ignore, call.arguments)))
        earlier = results.setdefault(call_key(call), [])
        after = None
        if not kinds.writes(call.name):
            writes = (tool for tool, ids in reversed(changed) if asked & ids or (earlier and not asked))
            after = None if earlier[:1] == [call.result] else next(writes, None)
        elif not (hands_over(call.name) or has_failed(call)):
            changed.append((call.name, asked | (ids_in(call.result) - seen - ids_in(call.arguments))))
        entries.append(replace(call, after=after))
        earlier.append(call.result)
        seen |= ids_in([call.arguments, call.result])
    return _without_final_repeats(entries)


def as_messages(calls: Sequence[RecordedCall]) -> list[Message]:
    """The reverse of `calls_in`."""
    return [
        message
        for call in calls
        for message in (
            Message("assistant", None, [ToolCall.of(call.name, call.arguments)]),
            Message("tool", as_text(call.result), name=call.name, is_error=call.is_error),
        )
    ]


def calls_in(messages: Sequence[Message]) -> list[RecordedCall]:
    """The calls that got a result, in the order of the results."""
    return [as_entry(call, result) for call, result in paired(messages)]


def as_entry(call: ToolCall, result: Message) -> RecordedCall:
    result = plain_result(result)  # an older store may hold it in a wrapper
    data = as_data(result.content)
    return RecordedCall(
        name=call.name,
        arguments=None if is_deeper(call.arguments, MOST_DEPTH) else call.arguments,
        result=data if isinstance(data, dict | list) and not is_deeper(data, MOST_DEPTH) else result.content,
        is_error=result.is_error,
    )


def call_key(call: RecordedCall) -> str:
    return as_text([call.name, without(call.ignore, call.arguments)])


def _without_final_repeats(recorded: list[RecordedCall]) -> list[RecordedCall]:
    """The last recording of a call is served again anyway, so a loop of fifty calls needs only one."""
    places: dict[str, list[int]] = {}
    for place, entry in enumerate(recorded):
        places.setdefault(call_key(entry), []).append(place)
    for alike in places.values():
        while len(alike) > 1 and recorded[alike[-1]] == recorded[alike[-2]]:
            alike.pop()
    return [recorded[place] for place in sorted(chain(*places.values()))]
