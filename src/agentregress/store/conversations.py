"""Conversations in the store."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from agentregress.conversations.model import Conversation, Message, digest
from agentregress.store.database import Connection, Store, stage
from agentregress.times import as_utc

_details = msgspec.json.Decoder(Conversation)
_messages = msgspec.json.Decoder(list[Message])


class Changes:
    """What writes did, with each conversation counted once however often it was written."""

    def __init__(self) -> None:
        self._versions: dict[str, tuple[str | None, str | None]] = {}  # before the first, after the last

    def note(self, id: str, before: str | None, after: str | None) -> None:
        self._versions[id] = (self._versions.get(id, (before,))[0], after)

    def include(self, later: "Changes") -> None:
        for id, (before, after) in later._versions.items():
            self.note(id, before, after)

    @property
    def added(self) -> int:
        return sum(1 for before, after in self._versions.values() if after and not before)

    @property
    def updated(self) -> int:
        return sum(1 for before, after in self._versions.values() if after and before and before != after)

    @property
    def unchanged(self) -> int:
        return sum(1 for before, after in self._versions.values() if after and before == after)


def save_conversations(db: Connection, conversations: Sequence[Conversation], now: datetime) -> Changes:
    """Upsert by id. Of two with one id, the last counts."""
    latest = list({conversation.id: conversation for conversation in conversations}.values())
    if not latest:
        return Changes()
    # The same record read from another file is not a change, so `origin` stays out of the hash.
    details = [replace(conversation, messages=[], origin=None) for conversation in latest]
    stored = versions(db, [one.id for one in latest])
    changes, rows = Changes(), []
    for one, rest in zip(latest, details, strict=True):
        messages, rest_json = msgspec.json.encode(one.messages), msgspec.json.encode(rest)
        # Equal to `one.content_hash`, without encoding the messages again.
        content_hash, details_hash = digest([Raw(messages), one.incomplete]), digest(Raw(rest_json))
        changes.note(one.id, stored.get(one.id), content_hash + details_hash)
        if stored.get(one.id) != content_hash + details_hash:
            rows.append(
                {
                    "id": one.id,
                    "content_hash": content_hash,
                    "details_hash": details_hash,
                    "started_at": one.started_at and as_utc(one.started_at),
                    "ended_at": one.ended_at and as_utc(one.ended_at),
                    "source": one.source,
                    "origin": one.origin,
                    "user_id": one.user_id,
                    "release": one.release,
                    "turns": len(one.messages),
                    "bad_feedback": any(rating.is_negative for rating in one.feedback),
                    "details": rest_json.decode(),
                    "messages": messages.decode(),
                }
            )
    if rows:
        stage(db, "incoming", {name: [row[name] for row in rows] for name in rows[0]})
        db.execute("""
            CREATE OR REPLACE TEMP TABLE replaced AS
            SELECT id, ingested_at FROM stored_conversations SEMI JOIN incoming USING (id);
            DELETE FROM stored_conversations WHERE id IN (SELECT id FROM replaced)
        """)
        db.execute(
            """
            INSERT INTO stored_conversations BY NAME
            SELECT incoming.*, coalesce(replaced.ingested_at, $1) AS ingested_at, $1 AS updated_at
            FROM incoming LEFT JOIN replaced USING (id)
            """,
            [now],
        )
    return changes


def versions(db: Connection, ids: Sequence[str]) -> dict[str, str]:
    """For those of `ids` that exist, a text that changes whenever the conversation does."""
    if not ids:
        return {}
    stage(db, "wanted", {"id": ids})
    query = "SELECT id, content_hash || details_hash FROM stored_conversations SEMI JOIN wanted USING (id)"
    return dict(db.execute(query).fetchall())


def delete_conversations(db: Connection, ids: Sequence[str]) -> None:
    """Remove them, and their rows in every table that has a `conversation_id`."""
    if not ids:
        return
    stage(db, "doomed", {"id": ids})
    tables = db.execute("""
        SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE column_name = 'conversation_id' AND database_name = current_database()
    """).fetchall()
    for (table,) in tables:
        db.execute(f'DELETE FROM "{table}" WHERE conversation_id IN (SELECT id FROM doomed)')
    db.execute("DELETE FROM stored_conversations WHERE id IN (SELECT id FROM doomed)")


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
