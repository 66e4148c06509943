"""Conversations in the store."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
from msgspec.structs import replace

from agentregress.conversations.model import Conversation, Message, digest
from agentregress.store.database import Connection, Store, stage

_details = msgspec.json.Decoder(Conversation)
_messages = msgspec.json.Decoder(list[Message])


class Changes(msgspec.Struct):
    added: int = 0
    updated: int = 0
    unchanged: int = 0


def save_conversations(db: Connection, conversations: Sequence[Conversation], now: datetime) -> Changes:
    """Upsert by id. Of two with one id, the last counts."""
    latest = list({conversation.id: conversation for conversation in conversations}.values())
    if not latest:
        return Changes()
    # The same record read from another file is not a change, so `origin` stays out of the hash.
    details = [replace(conversation, messages=[], origin=None) for conversation in latest]
    stage(
        db,
        "incoming",
        {
            "id": [one.id for one in latest],
            "content_hash": [one.content_hash for one in latest],
            "details_hash": [digest(one) for one in details],
            "started_at": [one.started_at for one in latest],
            "ended_at": [one.ended_at for one in latest],
            "source": [one.source for one in latest],
            "origin": [one.origin for one in latest],
            "user_id": [one.user_id for one in latest],
            "release": [one.release for one in latest],
            "turns": [len(one.messages) for one in latest],
            "bad_feedback": [any(rating.is_negative for rating in one.feedback) for one in latest],
            "details": [msgspec.json.encode(one).decode() for one in details],
            "messages": [msgspec.json.encode(one.messages).decode() for one in latest],
        },
    )
    db.execute("""
        CREATE OR REPLACE TEMP TABLE changed AS
        SELECT new.id, old.ingested_at FROM incoming new LEFT JOIN stored_conversations old USING (id)
        WHERE (new.content_hash, new.details_hash) IS DISTINCT FROM (old.content_hash, old.details_hash)
    """)
    [(changed, updated)] = db.execute("SELECT count(*), count(ingested_at) FROM changed").fetchall()
    db.execute("DELETE FROM stored_conversations WHERE id IN (SELECT id FROM changed)")
    db.execute(
        """
        INSERT INTO stored_conversations BY NAME
        SELECT incoming.*, coalesce(changed.ingested_at, $1) AS ingested_at, $1 AS updated_at
        FROM incoming JOIN changed USING (id)
        """,
        [now],
    )
    return Changes(changed - updated, updated, len(latest) - changed)


def conversation_ids(db: Connection) -> list[str]:
    """Every id, oldest conversation first."""
    rows = db.execute("SELECT id FROM stored_conversations ORDER BY coalesce(started_at, ingested_at), id")
    return [id for (id,) in rows.fetchall()]


def get_conversations(db: Connection, ids: Sequence[str]) -> list[Conversation]:
    """Those of `ids` that exist, in the order given."""
    if not ids:
        return []
    stage(db, "wanted", {"id": ids})
    rows = db.execute(
        "SELECT id, origin, details, messages FROM stored_conversations SEMI JOIN wanted USING (id)"
    )
    found = {
        id: replace(_details.decode(details), origin=origin, messages=_messages.decode(messages))
        for id, origin, details, messages in rows.fetchall()
    }
    return [found[id] for id in ids if id in found]


def in_batches(store: Store, ids: Sequence[str], size: int = 2000) -> Iterator[list[Conversation]]:
    """The conversations, a batch at a time, with the store closed in between."""
    for start in range(0, len(ids), size):
        with store.read() as db:
            batch = get_conversations(db, ids[start : start + size])
        yield batch
