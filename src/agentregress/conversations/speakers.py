"""Refuse a transcript in which it is unclear who speaks: read as the user, an agent would go unchecked."""

import re
from collections.abc import Iterator
from typing import Any

from agentregress.conversations.headings import STAMPS, as_exchange, as_message, columns_of
from agentregress.conversations.messages import (
    CONTENT_KEYS,
    chat_messages,
    is_message,
    open_message,
    parse_messages,
    role_by_shape,
    speaker_of,
)
from agentregress.conversations.model import Message
from agentregress.conversations.parts import kind_of
from agentregress.conversations.printed import printed_turns
from agentregress.conversations.roles import ROLES, role_named
from agentregress.conversations.row_order import oldest_first
from agentregress.conversations.unknown import UnknownFieldError, call_in, words_in
from agentregress.conversations.unread import refuse_unread
from agentregress.conversations.values import (
    SESSION_KEYS,
    Record,
    as_list,
    as_record,
    flatten,
    label,
    pick,
    records_in,
)
from agentregress.errors import InputError
from agentregress.words import clip

_SPEAKER_KEY = re.compile(
    r"(.*[._ ])?(role|sender|speaker|author|from|who|actor|participant|party|origin|direction|side|by|source)"
    r"([._ ]?(name|id))?|.*type|kind|event|(is|from)_?[a-z_]+|user(_?name)?|name",
    re.IGNORECASE,
)
_NO_SPEAKER = ("text", "message", "string", "chat")


def read_transcript(value: Any) -> list[Message]:
    """`parse_messages` for a log of what was said. Raises `InputError` rather than guess or drop anything."""
    value = oldest_first(value)
    if messages := chat_messages(value) or chat_messages(_without_stamps(value)):
        return messages
    items = [usual for item in (value if isinstance(value, list) else [value]) for usual in _usual(item)]
    messages = parse_messages(items)
    check_transcript(items, messages)
    return messages


def _without_stamps(value: Any) -> Any:
    """A time or an id on each message is common, and need not cost the fast path."""
    if not (isinstance(value, list) and all(isinstance(item, dict) and item.get("role") for item in value)):
        return None
    return [{key: one for key, one in item.items() if key not in STAMPS} for item in value]


def _usual(item: Any) -> Iterator[Any]:
    """An item whose keys are those of a table's row: a message, or an exchange."""
    if not isinstance(item, dict) or (
        is_message(item) and not item.keys().isdisjoint(CONTENT_KEYS) and not _has_call_columns(item)
    ):
        yield item
    elif message := as_message(item):
        yield message
    elif _is_event(item):
        return
    elif not (is_message(item) or speaker_of(item)) and (exchange := as_exchange(item)):
        asked, answer, calls = exchange["request"], exchange["response"], exchange.get("tool_calls")
        yield from asked if isinstance(asked, list) else [{"role": "user", "content": asked}]
        yield from [{"role": "assistant", "tool_calls": calls}] if calls else []
        yield from [{"role": "assistant", "content": answer}] if answer else []
    else:
        yield item


def _has_call_columns(item: Record) -> bool:
    columns = columns_of(tuple(item))
    return bool(columns.tool and columns.arguments)


def _is_event(item: Record) -> bool:
    """Bookkeeping among the messages, such as a hand-over or a ping, with no words and no call."""
    if "author" in item and isinstance(item.get("actions"), dict):  # of ADK, which may only change state
        return not item.get("content")
    has_nothing = item.keys().isdisjoint(CONTENT_KEYS) and not (any(words_in(item)) or call_in(item))
    return has_nothing and bool(label(item, "type")) and not is_message(item)


def usual_transcript(value: Any) -> list[Any]:
    """A transcript that is printed as text, or lists rows of a table, as messages. Else nothing."""
    if isinstance(value, list) and value and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    if isinstance(value, str):
        return printed_turns(value)
    first = value[0] if isinstance(value, list) and value else None
    is_row = isinstance(first, dict) and not is_message(first) and any(map(is_message, _usual(first)))
    has_events = isinstance(first, dict) and is_message(first) and any(map(_is_event, records_in(value)))
    return value if is_row or has_events else []


def check_transcript(items: Any, messages: list[Message]) -> None:
    """`messages` were read from `items`."""
    if records_in(items):
        for text in (item for item in as_list(items) if isinstance(item, str) and not as_record(item)):
            raise InputError(f"{clip(text, 40)!r} stands among the messages with no role. Give it one.")
    _check_speakers(records_in(items), messages)
    refuse_unread(records_in(items), messages)


def speaker_keys(items: list[Record]) -> list[str]:
    """The paths that may say who speaks, the likeliest first: by how many roles they name, then by how
    their values change from one message to the next."""
    values: dict[str, list[str]] = {}
    for item in items:
        for key, value in flatten(item).items():
            is_short = isinstance(value, bool | int) or (isinstance(value, str) and len(value.split()) <= 3)
            if is_short and value not in _NO_SPEAKER and key not in CONTENT_KEYS:
                values.setdefault(key, []).append(str(value))

    def rank(key: str) -> tuple[bool, bool, int, bool, bool]:
        own = set(values[key])
        roles = {role_named(value) for value in own} - {None}
        return key == "role", bool(_SPEAKER_KEY.fullmatch(key)), len(roles), len(own) > 1, "." not in key

    fitting = (
        key
        for key, own in values.items()
        if _SPEAKER_KEY.fullmatch(key) or 1 < len(set(own)) < len(own) or set(own) == {"True", "False"}
    )
    return sorted(fitting, key=rank, reverse=True)


def _check_speakers(items: list[Record], messages: list[Message]) -> None:
    """A message that names nobody is the user's, and so is one under a key such as `sender`, which may hold
    a customer's own name, if no one else could be the user."""
    tools = {call.name.lower() for message in messages for call in message.tool_calls}
    voices: dict[str | None, None] = {}  # of those read as the user; None is a known word for the user
    nameless: list[Record] = []
    for fields, written in map(open_message, items):
        role = ROLES.get(written or "") or role_by_shape(fields, written, [])
        if role == "user":
            voices[None] = None
        elif role is None and written not in tools:
            if unknown := (label(fields, "role") or "").strip():
                raise _unknown(unknown, "role")
            name = label(fields, "name")
            if speaker := speaker_of(fields) or (name if name and not role_named(name) else None):
                voices[speaker] = None
            elif kind_of(fields)[0] not in ("call", "result", "exchange", "unsaid"):
                nameless.append(fields)
    if len(voices) > 1:
        raise _unknown([name for name in voices if name][-1])
    for key in speaker_keys(items)[:3] if nameless else ():
        for fields in nameless:
            value = pick(flatten(fields), key)
            if value is not None and value not in _NO_SPEAKER:
                raise _unknown(str(value), key)
    for fields in nameless:
        if label(fields, *SESSION_KEYS):  # a row of a table
            raise UnknownFieldError("a row does not say who speaks.")


def _unknown(role: str, key: str = "role") -> UnknownFieldError:
    under = "" if key == "role" else f" under '{key}'"
    if under and role_named(role):
        return UnknownFieldError(f"a message has its role under the unknown key '{key}'.")
    return UnknownFieldError(
        f"the role '{clip(role, 40)}'{under} is unknown, so its words may be the agent's or the user's."
    )
