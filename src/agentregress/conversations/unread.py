"""Refuse a log whose words, calls or results the parser did not read."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentregress.conversations.listed_calls import CALL_KEYS
from agentregress.conversations.messages import CONTENT_KEYS, OWN_CONTENT_KEYS, open_message
from agentregress.conversations.model import Message
from agentregress.conversations.parts import RESULT_KEYS, is_unknown_part, kind_of, read_call
from agentregress.conversations.roles import ROLES, role_named
from agentregress.conversations.unknown import (
    ARGUMENT_KEYS,
    NAME_KEYS,
    OF_A_TOOL,
    UNKNOWN_TOOL,
    UnknownFieldError,
    call_in,
    gaps_in,
    is_aside,
    is_prose,
)
from agentregress.conversations.values import (
    Record,
    as_record,
    flatten,
    label,
    pick,
    records_in,
    unwrap,
)
from agentregress.words import clip

_READ = frozenset((*CONTENT_KEYS, *CALL_KEYS, "role", "id", "name", "type", "function_call", "refusal"))
# Fields that hold settings, or calls that were only offered, planned or expected.
_NOT_MADE = re.compile(
    r"expect|reference|gold|truth|criteria|available|definition|schema|config|model|prompt|template|intent|"
    r"chunks|usage|logprobs|^(info|task)$",
    re.IGNORECASE,
)
_OF_A_CALL = (*NAME_KEYS, *ARGUMENT_KEYS, *RESULT_KEYS, "custom", "tool_call", "cache_control", "caller")
_DETAIL = re.compile(r"meta|kwargs|provider|extra|detail|usage|author|sender|user|(^|_)(id|at)$|(Id|At)$")
_RESULT = re.compile(
    r"(tool|function|action).*(result|output|response)|observation|return(ed|_?value)?$", re.IGNORECASE
)
_NO_CALLS: tuple[Any, ...] = ([], "null", "None", "none", "nan", "0", "false", "False")
_DEEPEST = 8


def objects_in(value: Any, levels: int = _DEEPEST) -> Iterator[Record]:
    """Every object in `value`, also within text that holds JSON."""
    value = unwrap(value)
    if isinstance(value, dict):
        yield value
    if levels and isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from objects_in(inner, levels - 1)


def unknown_parts(fields: Record) -> list[Record]:
    return [
        part for parts in _part_lists(fields) for part in records_in(parts) if is_unknown_part(part, parts)
    ]


def _part_lists(fields: Record) -> list[list[Any]]:
    return [value for key in CONTENT_KEYS if isinstance(value := fields.get(key), list)]


def calls_of(fields: Record) -> list[Record]:
    """The tool calls of one message as they were written, whether beside its content or among its parts."""
    listed = unwrap(pick(fields, *CALL_KEYS))
    parts = (
        part for parts in _part_lists(fields) for part in records_in(parts) if kind_of(part)[0] == "call"
    )
    return [*records_in([listed] if isinstance(listed, dict) else listed), *parts]


def unread_calls(fields: Record, messages: Sequence[Message]) -> Iterator[str]:
    """The keys under which `fields` has what looks like a call of a tool that `messages` never call."""
    for key, value in fields.items():
        if key in _READ or key in RESULT_KEYS or _NOT_MADE.search(key) or _RESULT.search(key):
            continue
        for inner in objects_in(value, 2) if isinstance(value, dict | list | str) else ():
            if (paths := call_in(inner, 0)) and not is_called(inner[paths[0]], messages):
                yield key
                break


def holds_call(key: str, value: Any, levels: int = 4) -> bool:
    """Whether a call that was made is anywhere in this field, also within text that holds JSON."""
    if not (levels and isinstance(value := unwrap(value), dict | list)) or _NOT_MADE.search(key):
        return False
    inner = value.items() if isinstance(value, dict) else ((key, one) for one in value)
    return bool(call_in(value, 0)) or any(holds_call(name, one, levels - 1) for name, one in inner)


def is_called(tool: Any, messages: Sequence[Message]) -> bool:
    return any(call.name == tool for message in messages for call in message.tool_calls)


def refuse_marked(raw: Any, messages: Sequence[Message]) -> None:
    """Raise for a part or a call in `raw` that `messages` could only mark as unknown."""
    for fields in objects_in(raw) if any(gaps_in(messages)) else ():
        for part in unknown_parts(fields):
            kind = clip(label(part, "type", "part_kind") or "", 40)
            raise UnknownFieldError(f"a part of the unknown type '{kind}' has words or a tool call.")
        for call in [*calls_of(fields), *([fields] if kind_of(fields)[0] == "call" else [])]:
            inner = kind_of(call)[1]
            is_named = label(inner, *NAME_KEYS) or label(as_record(inner.get("function")), "name")
            if read_call(inner).name == UNKNOWN_TOOL and not is_named:
                keys = clip(", ".join(call), 80)
                raise UnknownFieldError(f"a tool call has no known key for its name, only: {keys}.")


def refuse_unread(items: Sequence[Record], messages: Sequence[Message]) -> None:
    """Raise for a message whose text, calls, arguments or results are under an unknown key."""
    refuse_marked(list(items), messages)
    calls = [call for message in messages for call in message.tool_calls]
    has_empty = any(not (message.content or message.tool_calls) for message in messages)
    has_bare = any(call.function.arguments == "{}" for call in calls)
    lacks_results = len(calls) > sum(message.role == "tool" for message in messages)
    for fields, written in map(open_message, items):
        role = ROLES.get(written or "")
        is_result = role == "tool"
        if not (is_result or fields.keys() <= _READ):
            _refuse_calls(fields, messages, is_user=role == "user")
        listed = unwrap(pick(fields, *CALL_KEYS))
        if isinstance(listed, str | list) and not (listed in _NO_CALLS or calls_of(fields)):
            raise UnknownFieldError("a message lists tool calls that are not objects.")
        if has_empty and pick(fields, *CONTENT_KEYS, *CALL_KEYS) is None and not kind_of(fields)[0]:
            _refuse_empty(fields, messages, is_result)
        own = [kind_of(call)[1] for call in calls_of(fields)] if has_bare or lacks_results else []
        for holder in [fields, *own] if lacks_results and not is_result else ():
            for key in (key for key in holder if holder[key] and _RESULT.search(key)):
                if holder is fields or key not in RESULT_KEYS:
                    raise UnknownFieldError(f"the result of a tool is under the unknown key '{key}'.")
        for call in (call for call in own if read_call(call).function.arguments == "{}"):
            for key in (key for key in call if key not in _OF_A_CALL and as_record(call[key])):
                if not _DETAIL.search(key):
                    raise UnknownFieldError(f"a tool call has its arguments under the unknown key '{key}'.")


def _may_hold_call(key: str, value: Any) -> bool:
    """Most other fields are times, ids and counts."""
    is_data = value[:1] in "[{" if isinstance(value, str) else isinstance(value, dict | list)
    return bool(value) and (is_data or key.lower().endswith(("args", "arguments", "input")))


def _refuse_calls(fields: Record, messages: Sequence[Message], *, is_user: bool) -> None:
    """A user makes no calls, but may fill in a form. So there, the key has to speak of a tool."""
    if not any(_may_hold_call(key, value) for key, value in fields.items() if key not in _READ):
        return
    own = call_in({key: value for key, value in fields.items() if key != "name"}, 0)
    keys = [own[0]] if own and not is_called(fields[own[0]], messages) else unread_calls(fields, messages)
    for key in filter(OF_A_TOOL.search, keys) if is_user else keys:
        raise UnknownFieldError(f"a message has a tool call under the unknown key '{key}'.")


def _refuse_empty(fields: Record, messages: Sequence[Message], is_result: bool) -> None:
    """As an empty turn, an agent's message would pass every policy. One that lacks even an empty `content`
    is refused for a single word, too."""
    said = pick(fields, *OWN_CONTENT_KEYS)
    if said is not None and (is_result or any(message.content == said for message in messages)):
        return
    if fields.keys() & {"function_call", "functionCall", "refusal", "audio", "arguments"}:
        return
    is_bare = fields.keys().isdisjoint(CONTENT_KEYS)
    others = {key: value for key, value in fields.items() if key not in (*_READ, *NAME_KEYS, *ARGUMENT_KEYS)}
    for key, value in flatten({key: one for key, one in others.items() if not _DETAIL.search(key)}).items():
        is_word = isinstance(value, str) and value.strip(".!?").isalpha() and value[0].isupper()
        is_text = is_prose(key, value) or (is_bare and is_word and not is_aside(key))
        is_data = is_result and is_bare and ("." in key or isinstance(value, list))
        if is_data or (is_text and not role_named(value)):
            raise UnknownFieldError(f"a message has no 'content', but has text under '{key}'.")
