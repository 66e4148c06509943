"""Stored conversations that are still encoded, for whichever process is to read them."""

from collections.abc import Iterable, Sequence
from copy import copy
from functools import cache
from typing import NamedTuple

import msgspec

from agentregress.conversations.model import Conversation, Message
from agentregress.store.database import Connection, bounded, stage

_details = msgspec.json.Decoder(Conversation)
_messages = msgspec.json.Decoder(list[Message])
_NEXT_MESSAGE = b'},{"role":'  # cannot stand inside a JSON string, whose quotes are escaped


class Packed(NamedTuple):
    """A system prompt is often half of the bytes. Those that are equal are held, sent and decoded once."""

    id: str
    content_hash: str
    origin: str | None
    details: bytes
    prompt: bytes  # the first message as a JSON list, if it is a system prompt
    messages: bytes  # the others


def get_packed(db: Connection, ids: Sequence[str]) -> list[Packed]:
    """Those of `ids` that exist, in the order given."""
    if not ids:
        return []
    stage(db, "wanted", {"id": ids})
    wanted = bounded(db, "stored_conversations WHERE id IN (SELECT id FROM wanted)")
    db.execute(f"SELECT id, content_hash, origin, encode(details), encode(messages) FROM {wanted}")
    found: dict[str, Packed] = {}
    prompts: dict[bytes, bytes] = {}
    for id, content_hash, origin, details, messages in iter(db.fetchone, None):
        prompt = b"[]"
        if messages.startswith(b'[{"role":"system"') and (end := messages.find(_NEXT_MESSAGE) + 1):
            prompt, messages = messages[:end] + b"]", b"[" + messages[end + 1 :]
        found[id] = Packed(id, content_hash, origin, details, prompts.setdefault(prompt, prompt), messages)
    return [found[id] for id in ids if id in found]


def unpacked(batch: Iterable[Packed]) -> list[Conversation]:
    read_prompt, conversations = cache(_messages.decode), []
    for one in batch:
        conversation = _details.decode(one.details)
        conversation.origin = one.origin
        conversation.messages = [*map(copy, read_prompt(one.prompt)), *_messages.decode(one.messages)]
        conversations.append(conversation)
    return conversations
