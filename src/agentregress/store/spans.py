"""Spans and feedback in the store, and the conversations that are stitched from them.

Saving only marks traces as unstitched. The mark is committed with the spans and removed with the rebuilt
conversation, so a kill in between loses nothing, and a session is assembled once however many pages it spans.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec
from msgspec import Raw

from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Feedback, digest
from agentregress.conversations.spans import Span
from agentregress.engines import LOCAL, Engine
from agentregress.store.conversations import (
    Changes,
    conversation_rows,
    delete_conversations,
    save_conversation_rows,
)
from agentregress.store.database import Connection, stage
from agentregress.store.rows import Rows

_TARGETS = ("trace_id", "span_id", "session_id")
_MOST_PARTS = 16  # stitched in one transaction
_PART_BYTES = 16 << 20  # of spans that are decoded at once
_span = msgspec.json.Decoder(Span)
_feedback = msgspec.json.Decoder(Feedback)


def span_rows(spans: Sequence[tuple[Span, str | None]]) -> Rows:
    """Each span comes with its origin. The later copy counts, unless only the earlier one had finished."""
    ranked = sorted(spans, key=lambda pair: pair[0].ended_at is not None)
    found = {(span.trace_id, span.span_id): (span, origin) for span, origin in ranked}.values()
    latest = [span for span, _ in found]
    if not latest:
        return Rows()
    encoded = [msgspec.json.encode(span, enc_hook=str) for span in latest]
    return Rows(
        trace_id=[span.trace_id for span in latest],
        span_id=[span.span_id for span in latest],
        session_id=[span.session_id or None for span in latest],
        started_at=[span.started_at for span in latest],
        origin=[origin for _, origin in found],
        finished=[span.ended_at is not None for span in latest],
        hash=[digest(Raw(data)) for data in encoded],
        span=encoded,
    )


def save_spans(db: Connection, rows: Rows, project: str | None, now: datetime) -> None:
    """Upsert by trace and span id. A span that had finished is not replaced by a copy that has not."""
    if not rows:
        return
    stage(db, "new_spans", rows)
    db.execute(
        """
        CREATE OR REPLACE TEMP TABLE changed_spans AS
        SELECT trace_id, span_id, old.conversation_id, coalesce($1::TEXT, old.project) AS project
        FROM new_spans new LEFT JOIN spans old USING (trace_id, span_id)
        WHERE old.hash IS NULL OR (
            new.finished >= old.finished
            AND (new.hash, coalesce($1::TEXT, old.project)) IS DISTINCT FROM (old.hash, old.project)
        )
        """,
        [project],
    )
    db.execute("""
        DELETE FROM spans USING changed_spans new
        WHERE spans.trace_id = new.trace_id AND spans.span_id = new.span_id;
        INSERT INTO unstitched SELECT DISTINCT trace_id FROM changed_spans
    """)
    db.execute(
        "INSERT INTO spans BY NAME "
        "SELECT *, ? AS received_at FROM new_spans JOIN changed_spans USING (trace_id, span_id)",
        [now],
    )


def save_feedback(db: Connection, feedback: Sequence[Feedback], now: datetime) -> None:
    """Upsert by id. Feedback on something that has not arrived yet is kept until it does."""
    latest = {one.id or digest(one): one for one in feedback}
    if not latest:
        return
    # Only the id that decides is kept: a span's id need not be unique outside its trace.
    targets = [next((name for name in _TARGETS if getattr(one, name)), None) for one in latest.values()]
    columns = {
        name: [
            getattr(one, name) if name == target else None
            for one, target in zip(latest.values(), targets, strict=True)
        ]
        for name in _TARGETS
    }
    encoded = [msgspec.json.encode(one) for one in latest.values()]
    stage(db, "new_feedback", {"key": list(latest), "feedback": encoded, **columns})
    db.execute("""
        CREATE OR REPLACE TEMP TABLE changed_feedback AS
        SELECT * FROM new_feedback ANTI JOIN feedback USING (key, feedback);
        DELETE FROM feedback WHERE key IN (SELECT key FROM changed_feedback);
        INSERT INTO unstitched
        SELECT trace_id FROM spans SEMI JOIN changed_feedback USING (trace_id)
        UNION SELECT trace_id FROM spans SEMI JOIN changed_feedback USING (span_id)
        UNION SELECT trace_id FROM spans SEMI JOIN changed_feedback USING (session_id)
    """)
    db.execute("INSERT INTO feedback BY NAME SELECT *, ? AS received_at FROM changed_feedback", [now])


def has_unstitched(db: Connection) -> bool:
    return bool(db.execute("FROM unstitched LIMIT 1").fetchall())


def stitch(db: Connection, now: datetime, engine: Engine = LOCAL, most: int = 2000) -> Changes:
    """Rebuild conversations that have unstitched traces: up to `most` for each of the engine's slots."""
    if not has_unstitched(db):
        return Changes()
    parts = min(engine.slots, _MOST_PARTS)
    # The id is that of `conversations.spans.conversation_id`, worked out without decoding the spans.
    db.execute(
        """
        CREATE OR REPLACE TEMP TABLE owners AS
        SELECT trace_id, id, former FROM (
            SELECT trace_id, coalesce(arg_min(session_id, (started_at, span_id)), trace_id) AS id,
                max(conversation_id) AS former, min(min(spans.rowid)) OVER (PARTITION BY id) AS place
            FROM spans SEMI JOIN unstitched USING (trace_id) GROUP BY trace_id
        )
        QUALIFY dense_rank() OVER (ORDER BY place) <= ?
        """,
        [most * parts],
    )
    if not db.execute("FROM owners LIMIT 1").fetchall():  # their spans have been deleted
        db.execute("DELETE FROM unstitched")
        return Changes()
    db.execute("""
        UPDATE spans SET conversation_id = owners.id FROM owners WHERE spans.trace_id = owners.trace_id;
        DELETE FROM unstitched WHERE trace_id IN (SELECT trace_id FROM owners)
    """)
    members = "FROM spans WHERE conversation_id IN (SELECT id FROM owners UNION SELECT former FROM owners)"
    # Without these bounds, DuckDB unpacks the spans of the whole table.
    [bounds] = db.execute(f"SELECT min(rowid), max(rowid) {members}").fetchall()
    db.execute(f"CREATE OR REPLACE TEMP TABLE members AS {members} AND rowid BETWEEN ? AND ?", bounds)
    for column in _TARGETS:
        db.execute(f"""
            UPDATE feedback SET conversation_id = members.conversation_id
            FROM members WHERE feedback.{column} = members.{column}
        """)
    changes = Changes()
    for rows in engine.run(_assembled, _parts(db, parts)):
        changes.include(save_conversation_rows(db, rows, now))
    # A trace stands alone until the span that names its session arrives.
    emptied = db.execute(
        "SELECT former FROM owners WHERE former IS NOT NULL EXCEPT SELECT conversation_id FROM members"
    ).fetchall()
    delete_conversations(db, [id for (id,) in emptied])
    for (id,) in emptied:
        changes.note(id, None, None)
    return changes


class _Part(NamedTuple):
    """All the spans of some conversations, wherever each was read."""

    spans: list[bytes]
    feedback: list[str]
    origins: dict[str, str | None]


def _parts(db: Connection, parts: int) -> Iterator[_Part]:
    rated = db.execute("SELECT feedback FROM feedback SEMI JOIN members USING (conversation_id) ORDER BY key")
    feedback = [row for (row,) in rated.fetchall()]
    [(size,)] = db.execute("SELECT coalesce(sum(strlen(span)), 0) FROM members").fetchall()
    parts = max(parts, size // _PART_BYTES + 1)
    for part in range(parts):
        members = f"FROM members WHERE hash(conversation_id) % {parts} = {part}"
        if spans := [row for (row,) in db.execute(f"SELECT encode(span) {members}").fetchall()]:
            origins = db.execute(f"SELECT trace_id, min(origin) {members} GROUP BY trace_id").fetchall()
            yield _Part(spans, feedback, dict(origins))


def _assembled(part: _Part) -> Iterator[Rows]:
    conversations = assemble(map(_span.decode, part.spans), map(_feedback.decode, part.feedback))
    for conversation in conversations:
        conversation.origin = part.origins[conversation.trace_ids[0]]
    yield conversation_rows(conversations)


def conversations_of(db: Connection, trace_ids: Sequence[str]) -> list[str]:
    if not trace_ids:
        return []
    stage(db, "wanted_traces", {"trace_id": trace_ids})
    rows = db.execute("SELECT DISTINCT conversation_id FROM spans SEMI JOIN wanted_traces USING (trace_id)")
    return [id for (id,) in rows.fetchall() if id]


def has_delivered(db: Connection, project: str) -> bool:
    return bool(db.execute("SELECT 1 FROM spans WHERE project = ? LIMIT 1", [project]).fetchall())


def received_since(db: Connection, project: str, moment: datetime) -> list[tuple[str, str, str | None]]:
    """The trace, span and session id of each span that came from `project` at or after `moment`."""
    query = "SELECT trace_id, span_id, session_id FROM spans WHERE project = ? AND received_at >= ?"
    return db.execute(query, [project, moment]).fetchall()
