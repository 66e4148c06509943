"""Find the words and calls of a log that the parser did not read, so that none is lost in silence."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from agentregress.conversations.headings import columns_of
from agentregress.conversations.listed_calls import CALL_KEYS
from agentregress.conversations.messages import (
    CONTENT_KEYS,
    OWN_CONTENT_KEYS,
    is_message,
    open_message,
    refuse_unread_text,
)
from agentregress.conversations.model import Conversation, Message
from agentregress.conversations.parts import RESULT_KEYS, is_unknown_part, kind_of, read_call
from agentregress.conversations.unknown import (
    ARGUMENT_KEYS,
    NAME_KEYS,
    UNKNOWN_TOOL,
    UnknownFieldError,
    call_in,
    gaps_in,
    is_prose,
)
from agentregress.conversations.values import Record, as_record, label, pick, records_in, unwrap
from agentregress.words import clip

_READ = frozenset((*CONTENT_KEYS, *CALL_KEYS, "role", "id", "name", "type", "function_call", "refusal"))
# Fields that describe a turn or a task, or hold a second copy of it.
_ABOUT = re.compile(
    r"meta|kwargs|raw|usage|logprobs|annotation|citation|chunks|artifact|original|reason|thought|think|"
    r"expect|reference|gold|truth|criteria|^(tools|functions|info|task)$|available|definition|schema",
    re.IGNORECASE,
)
_SENTENCE = re.compile(r"(\S+\s+){3}\S|\w[.!?]$|[^\x00-\u2e7f]{6}")
_NO_CALLS: tuple[Any, ...] = ([], "null", "None", "none", "nan")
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
    lists = (value for key in CONTENT_KEYS if isinstance(value := fields.get(key), list))
    return [part for parts in lists for part in records_in(parts) if is_unknown_part(part, parts)]


def calls_of(fields: Record) -> list[Record]:
    """The tool calls of one message as they were written, whether beside its content or among its parts."""
    listed = unwrap(pick(fields, *CALL_KEYS))
    parts = (
        part for key in CONTENT_KEYS if isinstance(fields.get(key), list) for part in records_in(fields[key])
    )
    return [
        *records_in([listed] if isinstance(listed, dict) else listed),
        *(one for one in parts if kind_of(one)[0] == "call"),
    ]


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
                raise UnknownFieldError(f"a tool call has no known key for its name, only: {_keys(call)}.")


def refuse_unread(items: Sequence[Record], messages: Sequence[Message]) -> None:
    """Raise for a message whose text, calls, arguments or result is under an unknown key."""
    refuse_marked(list(items), messages)
    called = {call.name for message in messages for call in message.tool_calls}
    has_empty = any(not (message.content or message.tool_calls) for message in messages)
    has_bare = any(call.function.arguments == "{}" for message in messages for call in message.tool_calls)
    for item in items:
        fields = open_message(item)[0]
        others = [key for key in fields if key not in _READ and not _ABOUT.search(key)]
        for key in others:
            if set(_called_in(fields[key])) - called:
                raise UnknownFieldError(f"a message has a tool call under the unknown key '{key}'.")
        listed = unwrap(pick(fields, *CALL_KEYS))
        if isinstance(listed, str | list) and listed not in _NO_CALLS and not calls_of(fields):
            raise UnknownFieldError("a message lists tool calls that are not objects.")
        if (
            has_empty
            and pick(fields, *CONTENT_KEYS, *OWN_CONTENT_KEYS, *CALL_KEYS) is None
            and not kind_of(fields)[0]
        ):
            _refuse_empty({key: fields[key] for key in others if key not in ARGUMENT_KEYS})
        for call in calls_of(fields) if has_bare else ():
            if unknown := _unread_arguments(call):
                raise UnknownFieldError(f"a tool call has its arguments under the unknown key '{unknown}'.")


def _refuse_empty(fields: Record) -> None:
    refuse_unread_text(fields)
    for key, value in fields.items():
        if isinstance(value, dict) and key not in ("author", "user", "sender"):
            refuse_unread_text({f"{key}.{inner}": text for inner, text in value.items()})


def _unread_arguments(call: Record) -> str | None:
    if read_call(call := kind_of(call)[1]).function.arguments != "{}":
        return None
    known = (*NAME_KEYS, *ARGUMENT_KEYS, *RESULT_KEYS, "custom", "tool_call", "cache_control", "caller")
    unknown = (
        key for key in call if key not in known and not (_ABOUT.search(key) or "provider" in key.lower())
    )
    return next((key for key in unknown if as_record(call[key]) and "extra" not in key), None)


def _called_in(value: Any) -> Iterator[str]:
    """The names of what looks like tool calls in the value of a field."""
    value = unwrap(value)
    for entry in value if isinstance(value, list) else [value]:
        if paths := call_in(entry):
            for step in paths[0].split("."):
                entry = entry.get(step, entry) if isinstance(entry, dict) else entry
            yield str(entry)


def _keys(fields: Record) -> str:
    return clip(", ".join(fields), 80)


def unread_fields(record: Any, conversation: Conversation) -> Iterator[str]:
    """The keys that may hold turns which `conversation` lacks, though it can be read without them: words
    beside the text of a message, and a reply or calls beside the transcript."""
    lists = (
        [record]
        if isinstance(record, list)
        else [value for value in record.values() if isinstance(value, list)]
    )
    suspects = [
        (key, value)
        for items in lists
        if items and is_message(items[0])
        for item in items
        if isinstance(item, dict)
        for key, value in open_message(item)[0].items()
        if key not in _READ and isinstance(value, str | list | dict) and not _ABOUT.search(key)
    ]
    if isinstance(record, dict):
        columns = columns_of(tuple(record))
        suspects += [(key, record[key]) for key in columns.answer if key not in ("answer", "output")]
        called = {call.name for message in conversation.messages for call in message.tool_calls}
        beside = (key for key, value in record.items() if isinstance(value, list) and not _ABOUT.search(key))
        yield from (
            key
            for key in beside
            if key not in _READ and "messages" not in key and set(_called_in(record[key])) - called
        )
    for key, value in suspects:
        if key not in ARGUMENT_KEYS and any(not _has(conversation, text) for text in _sentences(key, value)):
            yield key


def _sentences(key: str, value: Any, levels: int = 3) -> Iterator[str]:
    if is_prose(key, value) and _SENTENCE.search(value):
        yield value
    elif levels and isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else ((key, one) for one in value[:5]):
            yield from () if _ABOUT.search(name) else _sentences(name, inner, levels - 1)


def _has(conversation: Conversation, text: str) -> bool:
    return any(text.strip() in (message.content or "") for message in conversation.messages)
