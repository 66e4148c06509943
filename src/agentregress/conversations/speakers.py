"""Refuse a transcript in which it is unclear who speaks: read as the user, an agent would go unchecked."""

import re
from collections.abc import Iterator
from typing import Any

from agentregress.conversations.headings import as_exchange, as_message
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
from agentregress.conversations.roles import ROLES, role_named
from agentregress.conversations.unknown import UnknownFieldError
from agentregress.conversations.unread import refuse_unread
from agentregress.conversations.values import Record, flatten, label, pick, records_in
from agentregress.words import clip

_SPEAKER_KEY = re.compile(
    r"(.*[._ ])?(role|sender|speaker|author|from|who|actor|participant|party|origin|direction|side|by|source)"
    r"([._ ]?(name|id))?|.*type|kind|(is|from)_?[a-z_]+|user(_?name)?|name",
    re.IGNORECASE,
)
_NO_SPEAKER = ("text", "message", "string", "chat")


def read_transcript(value: Any) -> list[Message]:
    """`parse_messages` for a log of what was said. Raises `InputError` rather than guess or drop anything."""
    if messages := chat_messages(value):
        return messages
    items = [usual for item in (value if isinstance(value, list) else [value]) for usual in _usual(item)]
    messages = parse_messages(items)
    check_transcript(items, messages)
    return messages


def _usual(item: Any) -> Iterator[Any]:
    """An item whose keys are those of a table's row: a message, or an exchange."""
    if not isinstance(item, dict) or (is_message(item) and not item.keys().isdisjoint(CONTENT_KEYS)):
        yield item
    elif message := as_message(item):
        yield message
    elif not (is_message(item) or speaker_of(item)) and (exchange := as_exchange(item)):
        asked, answer, calls = exchange["request"], exchange["response"], exchange.get("tool_calls")
        yield from asked if isinstance(asked, list) else [{"role": "user", "content": asked}]
        yield from [{"role": "assistant", "tool_calls": calls}] if calls else []
        yield from [{"role": "assistant", "content": answer}] if answer else []
    else:
        yield item


def check_transcript(items: Any, messages: list[Message]) -> None:
    """`messages` were read from `items`."""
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
        key for key, own in values.items() if _SPEAKER_KEY.fullmatch(key) or 1 < len(set(own)) < len(own)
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
            if speaker := speaker_of(fields):
                voices[speaker] = None
            elif kind_of(fields)[0] not in ("call", "result", "exchange", "unsaid"):
                nameless.append(fields)
    if len(voices) > 1:
        raise _unknown([name for name in voices if name][-1])
    for key in speaker_keys(items)[:3] if nameless else ():
        for fields in nameless:
            value = pick(flatten(fields), key)
            if value is not None and value not in _NO_SPEAKER and (len(items) > 1 or key != "name"):
                raise _unknown(str(value), key)


def _unknown(role: str, key: str = "role") -> UnknownFieldError:
    under = "" if key == "role" else f" under '{key}'"
    return UnknownFieldError(
        f"the role '{clip(role, 40)}'{under} is unknown, so its words may be the agent's or the user's."
    )
