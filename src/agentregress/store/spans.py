"""Spans and feedback in the store, and the conversations that are stitched from them.

Saving only marks traces as unstitched. The mark is committed with the spans and removed with the rebuilt
conversation, so a kill in between loses nothing, and a session is assembled once however many pages it spans.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime

import msgspec
from msgspec import Raw

from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Feedback, digest
from agentregress.conversations.spans import Span
from agentregress.store.conversations import Changes, delete_conversations, save_conversations
from agentregress.store.database import Connection, stage

_TARGETS = ("trace_id", "span_id", "session_id")
_span = msgspec.json.Decoder(Span)
_feedback = msgspec.json.Decoder(Feedback)


def save_spans(
    db: Connection,
    spans: Sequence[Span],
    origins: Mapping[str, str | None],
    project: str | None,
    now: datetime,
) -> None:
    """Upsert by trace and span id. The later copy counts, unless only the earlier one had finished."""
    ranked = sorted(spans, key=lambda span: span.ended_at is not None)
    latest = list({(span.trace_id, span.span_id): span for span in ranked}.values())
    if not latest:
        return
    encoded = [msgspec.json.encode(span, enc_hook=str) for span in latest]
    columns: dict[str, Sequence[object]] = {
        "trace_id": [span.trace_id for span in latest],
        "span_id": [span.span_id for span in latest],
        "session_id": [span.session_id or None for span in latest],
        "started_at": [span.started_at for span in latest],
        "origin": [origins[span.trace_id] for span in latest],
        "finished": [span.ended_at is not None for span in latest],
        "hash": [digest(Raw(data)) for data in encoded],
        "span": [data.decode() for data in encoded],
    }
    stage(db, "new_spans", columns)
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
    encoded = [msgspec.json.encode(one).decode() for one in latest.values()]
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


def stitch(db: Connection, now: datetime, most: int = 2000) -> Changes:
    """Rebuild up to `most` conversations that have unstitched traces."""
    if not has_unstitched(db):
        return Changes()
    # The id is that of `conversations.spans.conversation_id`, worked out without decoding the spans.
    db.execute(
        """
        CREATE OR REPLACE TEMP TABLE owners AS
        SELECT trace_id, coalesce(arg_min(session_id, (started_at, span_id)), trace_id) AS id,
            max(conversation_id) AS former
        FROM spans SEMI JOIN unstitched USING (trace_id) GROUP BY trace_id
        QUALIFY dense_rank() OVER (ORDER BY id) <= ?
        """,
        [most],
    )
    if not db.execute("FROM owners LIMIT 1").fetchall():  # their spans have been deleted
        db.execute("DELETE FROM unstitched")
        return Changes()
    db.execute("""
        UPDATE spans SET conversation_id = owners.id FROM owners WHERE spans.trace_id = owners.trace_id;
        DELETE FROM unstitched WHERE trace_id IN (SELECT trace_id FROM owners);
        CREATE OR REPLACE TEMP TABLE members AS
        SELECT * FROM spans WHERE conversation_id IN (SELECT id FROM owners UNION SELECT former FROM owners)
    """)
    for column in _TARGETS:
        db.execute(f"""
            UPDATE feedback SET conversation_id = members.conversation_id
            FROM members WHERE feedback.{column} = members.{column}
        """)
    spans = [_span.decode(row) for (row,) in db.execute("SELECT span FROM members").fetchall()]
    rated = db.execute("SELECT feedback FROM feedback SEMI JOIN members USING (conversation_id) ORDER BY key")
    conversations = assemble(spans, [_feedback.decode(row) for (row,) in rated.fetchall()])
    origins = dict(db.execute("SELECT trace_id, min(origin) FROM members GROUP BY trace_id").fetchall())
    for conversation in conversations:
        conversation.origin = origins[conversation.trace_ids[0]]
    changes = save_conversations(db, conversations, now)
    # A trace stands alone until the span that names its session arrives.
    emptied = db.execute(
        "SELECT former FROM owners WHERE former IS NOT NULL EXCEPT SELECT conversation_id FROM members"
    ).fetchall()
    delete_conversations(db, [id for (id,) in emptied])
    for (id,) in emptied:
        changes.note(id, None, None)
    return changes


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
