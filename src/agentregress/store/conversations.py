"""Conversations in the store."""

from collections.abc import Container, Mapping, Sequence
from datetime import datetime

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from agentregress.conversations.model import Conversation, Message, stable_hash
from agentregress.store.database import Connection, stage
from agentregress.store.packed import get_packed, unpacked
from agentregress.store.rows import Rows
from agentregress.store.span_messages import delete_spans
from agentregress.times import as_utc

_details = msgspec.json.Decoder(Conversation)
_messages = msgspec.json.Decoder(list[Message])


class Changes:
    """Counts of added, updated and unchanged conversations. Each is counted once."""

    def __init__(self) -> None:
        self._versions: dict[str, tuple[str | None, str | None]] = {}  # before the first, after the last
        self.met: set[str] = set()  # read again, or found in a file that had not changed

    def __contains__(self, id: object) -> bool:
        return id in self._versions or id in self.met

    @property
    def ids(self) -> set[str]:
        return self.met.union(self._versions)

    def note(self, id: str, before: str | None, after: str | None) -> None:
        self._versions[id] = (self._versions.get(id, (before,))[0], after)

    def include(self, later: "Changes") -> None:
        for id, (before, after) in later._versions.items():
            self.note(id, before, after)
        self.met |= later.met

    @property
    def added(self) -> int:
        return sum(1 for before, after in self._versions.values() if after and not before)

    @property
    def updated(self) -> int:
        return sum(1 for before, after in self._versions.values() if after and before and before != after)

    @property
    def unchanged(self) -> int:
        rewritten = sum(1 for before, after in self._versions.values() if after and before == after)
        return rewritten + len(self.met - self._versions.keys())


def conversation_rows(conversations: Sequence[Conversation]) -> Rows:
    rows = []
    for one in conversations:
        messages = msgspec.json.encode(one.messages)
        # The same record read from another file is not a change, so `origin` stays out of the hash.
        details = msgspec.json.encode(replace(one, messages=[], origin=None))
        # Nor is it one that a record which an older release stored now comes with the times of its turns.
        hashed = replace(one, messages=[], origin=None, turn_times={}) if one.turn_times else Raw(details)
        rows.append(
            {
                "id": one.id,
                # Equal to `one.content_hash`, without encoding the messages again.
                "content_hash": stable_hash([Raw(messages), one.incomplete]),
                "details_hash": stable_hash(hashed),
                "started_at": one.started_at and as_utc(one.started_at),
                "ended_at": one.ended_at and as_utc(one.ended_at),
                "source": one.source,
                "origin": one.origin,
                "user_id": one.user_id,
                "release": one.release,
                "turns": len(one.messages),
                "bad_feedback": any(rating.is_negative for rating in one.feedback),
                "details": details,
                "messages": messages,
            }
        )
    return Rows.of(rows)


def save_conversations(db: Connection, conversations: Sequence[Conversation], now: datetime) -> Changes:
    """Save by id.

    Replaces whatever has the same id. What a source delivers goes through `store.shared_ids` instead.
    """
    stored = _stored_versions(db, [one.id for one in conversations])
    return save_conversation_rows(db, conversation_rows(conversations), stored, now)


def save_conversation_rows(db: Connection, rows: Rows, stored: Mapping[str, str], now: datetime) -> Changes:
    """Upsert by id. Of two with one id, the last counts. `stored` has the versions that are there now."""
    if not rows:
        return Changes()
    hashes = zip(rows["id"], rows["content_hash"], rows["details_hash"], strict=True)
    latest = {id: (place, content + details) for place, (id, content, details) in enumerate(hashes)}
    changes = Changes()
    for id, (_, version) in latest.items():
        changes.note(id, stored.get(id), version)
    if changed := sorted(place for id, (place, version) in latest.items() if stored.get(id) != version):
        stage(db, "incoming", rows.taking(changed))
        db.execute("""
            CREATE OR REPLACE TEMP TABLE replaced AS
            SELECT id, ingested_at FROM stored_conversations SEMI JOIN incoming USING (id);
            -- For `readings.settle_readings`.
            UPDATE earlier_readings e SET details = old.details, messages = old.messages
            FROM stored_conversations old JOIN incoming new USING (id)
            WHERE e.conversation_id = id AND NOT settled AND e.messages IS NULL
                AND old.content_hash <> new.content_hash AND (
                    id IN (SELECT conversation_id FROM incident_members)
                    OR old.content_hash IN (SELECT content_hash FROM labels)
                );
            DELETE FROM stored_verdicts WHERE reads_details AND conversation_id IN (SELECT id FROM replaced);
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


def _stored_versions(db: Connection, ids: Sequence[str]) -> dict[str, str]:
    """For those of `ids` that exist, a text that changes whenever the conversation does."""
    if not ids:
        return {}
    stage(db, "wanted", {"id": ids})
    query = "SELECT id, content_hash || details_hash FROM stored_conversations SEMI JOIN wanted USING (id)"
    return dict(db.execute(query).fetchall())


def delete_conversations(db: Connection, ids: Sequence[str], keep: Container[str] = ()) -> None:
    """Remove them, and their rows in every table that has a `conversation_id`, but for those in `keep`."""
    if not ids:
        return
    stage(db, "doomed", {"id": ids})
    delete_spans(db, "conversation_id IN (SELECT id FROM doomed)")
    tables = db.execute("""
        SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE column_name = 'conversation_id' AND database_name = current_database()
    """).fetchall()
    for (table,) in tables:
        if table not in keep:
            db.execute(f'DELETE FROM "{table}" WHERE conversation_id IN (SELECT id FROM doomed)')
    db.execute("DELETE FROM stored_conversations WHERE id IN (SELECT id FROM doomed)")


def conversation_ids(db: Connection) -> list[str]:
    """Every id, oldest conversation first."""
    rows = db.execute("SELECT id FROM stored_conversations ORDER BY coalesce(started_at, ingested_at), id")
    return [id for (id,) in rows.fetchall()]


def as_stored(db: Connection, ids: Sequence[str]) -> list[str]:
    """Those of `ids` that exist, in the order in which they are quickest to read."""
    stage(db, "wanted", {"id": ids})
    rows = db.execute("SELECT id FROM stored_conversations c SEMI JOIN wanted USING (id) ORDER BY c.rowid")
    return [id for (id,) in rows.fetchall()]


def get_conversations(db: Connection, ids: Sequence[str]) -> list[Conversation]:
    """Those of `ids` that exist, in the order given."""
    return unpacked(get_packed(db, ids))


def decoded(rows: Rows) -> list[Conversation]:
    """The reverse of `conversation_rows`."""
    columns = zip(rows["origin"], rows["details"], rows["messages"], strict=True) if rows else ()
    return [
        replace(_details.decode(details), origin=origin, messages=_messages.decode(messages))
        for origin, details, messages in columns
    ]
