"""Bring a test's recordings up to date with what live tools returned in its runs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from agentregress.config import Config
from agentregress.config.masking import MaskingConfig
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, Message, as_text
from agentregress.generation.pointing import Pointer
from agentregress.generation.tool_recording import as_messages, call_key, calls_in, recorded_calls
from agentregress.generation.varying_arguments import varying_arguments
from agentregress.llm.models import Models
from agentregress.masking.leftovers import final_marks, marks_of
from agentregress.masking.masker import Masker
from agentregress.replay.playback.matching import matching, without
from agentregress.replay.playback.writes import has_failed
from agentregress.testfiles.model import RecordedCall, Test
from agentregress.text.ids import TOKEN, ids_in, spelled
from agentregress.text.nested import leaves


class Renewal(NamedTuple):
    tools: list[RecordedCall]
    added: list[str]  # each of these lists holds the names of tools
    reshaped: list[str]
    renamed: dict[str, str]
    failed: list[str]


def renew(
    test: Test, runs: Sequence[Sequence[Message]], config: Config, models: Models | None = None
) -> Renewal:
    """`runs` hold the messages after the test's history.

    The test rests on the recorded values, so a live result changes only which fields there are.
    """
    renewal = Renewal(list(test.tools), [], [], {}, [])
    kinds = ToolKinds.of(config.testing)
    conversations = [Conversation("run", list(run)) for run in runs]
    called = {call.name for run in runs for message in run for call in message.tool_calls}
    forbidden = {point.instead_of.tool_call for point in test.reach or () if point.instead_of}
    live = _live_calls(runs, config, kinds, varying_arguments(conversations, kinds))
    for call in _masked(live, test, config.masking, models):
        if has_failed(call):
            renewal.failed.append(call.name)  # most often for a stand-in, which the real system does not know
        else:
            _take_in(replace(call, source="live"), renewal, called, forbidden, kinds)
    return renewal


def _live_calls(
    runs: Sequence[Sequence[Message]], config: Config, kinds: ToolKinds, ignored: Callable[[str], list[str]]
) -> list[RecordedCall]:
    calls = (call for run in runs for call in recorded_calls(run, kinds, ignored))
    first: dict[tuple[str, str | None, bool], RecordedCall] = {}
    for call in calls:
        if config.agent.is_live(call.name):
            first.setdefault((call_key(call), call.after, has_failed(call)), call)
    return list(first.values())


def _masked(
    calls: list[RecordedCall], test: Test, masking: MaskingConfig, models: Models | None
) -> list[RecordedCall]:
    """What the test already holds stays as it is. It may be a stand-in, and must not get a second one."""
    messages, probe = as_messages(calls), Masker(masking, as_messages(calls))
    held = as_text(test)
    values = {str(value) for _, value in leaves([[call.arguments, call.result] for call in calls])}
    values |= {token for value in values for token in TOKEN.findall(value)}
    words = set(TOKEN.findall(held))
    kept = [
        value
        for value in sorted(values)
        if (value in words or (" " in value and value in held)) and probe.text(value) != value
    ]
    masker = Masker(replace(masking, allow=[*masking.allow, *kept]), messages, seed=f"{test.id} live")
    if pointer := Pointer.of(masking, models, masker):
        pointer.look_at(
            [[call.arguments, call.result] for call in calls_in(masker.messages(messages))], words
        )
    entries = [
        replace(call, arguments=masked.arguments, result=masked.result)
        for call, masked in zip(calls, calls_in(masker.messages(messages)), strict=True)
    ]
    if test.stand_ins is None:
        return entries
    made = " ".join([test.stand_ins, marks_of(masker.made)])
    return [replace(one, stand_ins=final_marks(one, made, masking) or None) for one in entries]


def _take_in(
    call: RecordedCall, renewal: Renewal, called: set[str], forbidden: set[str], kinds: ToolKinds
) -> None:
    """A tool that was `called`, or is `forbidden`, cannot be the old name of another."""
    tools, is_write = renewal.tools, kinds.writes(call.name)
    for old in tools:
        is_gone = old.name not in called | forbidden and kinds.writes(old.name) == is_write
        if is_gone and _values(old) == _values(call) and _is_alike(old, call):
            renewal.renamed[old.name] = call.name
            tools[:] = [_renamed(one, old.name, call.name) for one in tools]
            break
    own = {
        place: one
        for place, one in enumerate(tools)
        if one.name == call.name and one.after == call.after and not (one.is_pooled and is_write)
    }
    same = matching(own, call.arguments, is_write)
    stale = [
        place
        for place, one in own.items()
        if (place in same and not has_failed(one) and _shape(one.result) != _shape(call.result))
        # The forbidden call keeps its arguments, by which a replay notices that the rule reads an old name.
        or (not same and one.name not in forbidden and _has_other_names(one, call))
    ]
    renewed = {place: _renewed(tools[place], call) for place in stale}
    if any(tools[place] != one for place, one in renewed.items()):
        renewal.reshaped.append(call.name)
        tools[:] = [renewed.get(place, one) for place, one in enumerate(tools)]
    elif not (same or stale):
        renewal.added.append(call.name)
        tools.append(call)


def _has_other_names(old: RecordedCall, new: RecordedCall) -> bool:
    return _values(old) == _values(new) and _names(old) != _names(new)


def _renewed(old: RecordedCall, live: RecordedCall) -> RecordedCall:
    """It stays a call of the test's own conversation, which a replay knows production to have made."""
    if old.is_pooled:
        return live
    return replace(
        old,
        arguments=live.arguments,
        ignore=list(dict.fromkeys([*old.ignore, *live.ignore])),
        result=old.result if has_failed(old) else _in_shape(old.result, live.result),
        stand_ins=" ".join(filter(None, [old.stand_ins, live.stand_ins])) or None,
    )


def _in_shape(old: Any, live: Any) -> Any:
    """The fields of `live`, with the values of `old` wherever it has them."""
    if isinstance(old, list) and isinstance(live, list):
        alike = (max(live, key=lambda new: len(ids_in(new) & ids_in(one)), default=one) for one in old)
        return list(map(_in_shape, old, alike))
    if isinstance(old, dict) and isinstance(live, dict):
        if old.keys() & live.keys():
            return {key: _in_shape(old[key], new) if key in old else new for key, new in live.items()}
        if inner := next((one for one in old.values() if _shape(one) & live.keys()), None):
            return _in_shape(inner, live)  # it has lost its envelope
    if isinstance(live, dict):  # it may have gained one
        return {key: _in_shape(old, new) if _shape(old) & _shape(new) else new for key, new in live.items()}
    return live if isinstance(old, dict | list) or isinstance(live, list) else old


def _renamed(entry: RecordedCall, old: str, new: str) -> RecordedCall:
    return replace(
        entry, name=new if entry.name == old else entry.name, after=new if entry.after == old else entry.after
    )


def _is_alike(old: RecordedCall, new: RecordedCall) -> bool:
    """Whether two tools return the same fields. Plain text has none, so it must be the same text."""
    shape = _shape(new.result)
    return _shape(old.result) == shape and (bool(shape) or old.result == new.result)


def _values(call: RecordedCall) -> list[str]:
    return sorted(spelled(value) for _, value in leaves(without(call.ignore, call.arguments)))


def _names(call: RecordedCall) -> set[str]:
    return {name for name, _ in leaves(without(call.ignore, call.arguments))}


def _shape(result: Any) -> set[str]:
    """The names of the fields of a record, or of the first record in a list."""
    record = result[0] if isinstance(result, list) and result else result
    return set(record) if isinstance(record, dict) else set()
