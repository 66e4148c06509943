"""Spans and feedback in the store, and the conversations that are stitched from them.

Saving only marks traces as unstitched. The mark is committed with the spans and removed with the rebuilt
conversation, so a kill in between loses nothing, and a session is assembled once however many pages it spans.
The spans of a replay are kept, in no conversation, so that those of its trace that come later stay out too.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import NamedTuple

import msgspec
from msgspec import Raw
from msgspec.structs import replace

from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Feedback, stable_hash
from agentregress.conversations.replays import replayed_traces
from agentregress.conversations.shared_ids import TRACES_SUFFIX, with_distinct_ids
from agentregress.conversations.spans import Span
from agentregress.engines import LOCAL, Engine
from agentregress.store.conversations import (
    Changes,
    conversation_rows,
    delete_conversations,
    save_conversation_rows,
)
from agentregress.store.database import Connection, copy_rows, stage
from agentregress.store.rows import Rows
from agentregress.store.shared_ids import place_stitched
from agentregress.store.span_messages import (
    OWNER,
    PackedMessage,
    PackedSpan,
    Packer,
    delete_spans,
    save_messages,
    unpacked,
)

_TARGETS = ("trace_id", "span_id", "session_id")
_MOST_PARTS = 16  # stitched in one transaction
_PART_BYTES = 4 << 20  # of spans that are decoded at once
_PARTS_SAVED = 12  # at once, as each save searches the stored conversations
_TRACES_AHEAD = 8  # looked at for each conversation that is to be stitched
# `conversations.spans.conversation_id` of a trace, worked out without decoding its spans.
_ID = "coalesce(arg_min(session_id, (started_at, span_id)), trace_id)"
_feedback = msgspec.json.Decoder(Feedback)


class SpanRows(NamedTuple):
    own: Rows
    messages: Rows


def span_rows(spans: Sequence[tuple[Span, str | None]]) -> SpanRows:
    """Encode spans, each given with its origin, as rows."""
    rows, packer = [], Packer()
    for span, origin in spans:
        given, returned = packer.keys(span)
        rest = msgspec.json.encode(replace(span, input=[], output=[]), enc_hook=str)
        rows.append(
            {
                "trace_id": span.trace_id,
                "span_id": span.span_id,
                "session_id": span.session_id or None,
                "started_at": span.started_at,
                "origin": origin,
                "finished": span.ended_at is not None,
                "hash": stable_hash([Raw(rest), given, returned]),
                "span": rest,
                "input_keys": packer.in_runs(span, given),
                "output_keys": returned,
            }
        )
    return SpanRows(Rows.of(rows), packer.rows())


def save_spans(db: Connection, rows: SpanRows, project: str | None, now: datetime) -> set[tuple[str, str]]:
    """Upsert by trace and span id. The later copy counts, unless only the earlier one had finished.

    Returns the origin and id of their traces. Outside a service, different traces may have come with one id.
    """
    if not rows.own:
        return set()
    _stage_spans(db, rows.own)
    if project is None and _may_share_ids(db):
        rows = _told_apart(db, rows)
        _stage_spans(db, rows.own)
    stage(db, "new_spans", _latest(rows.own))
    db.execute(
        """
        CREATE OR REPLACE TEMP TABLE changed_spans AS
        SELECT new.*, old.conversation_id, coalesce($1::TEXT, old.project) AS project, old.replaced,
            (old.session_id, old.input_keys) IS NOT DISTINCT FROM (new.session_id, new.input_keys)
                AND old.output_keys IN ('', new.output_keys) AS keeps_messages
        FROM new_spans new LEFT JOIN old_spans old USING (trace_id, span_id)
        WHERE old.hash IS NULL OR (
            new.finished >= old.finished
            AND (new.hash, coalesce($1::TEXT, old.project)) IS DISTINCT FROM (old.hash, old.project)
        )
        """,
        [project],
    )
    # The search for messages that nothing lists is slow in a long session, and seldom needed.
    db.execute("DELETE FROM spans WHERE rowid IN (SELECT replaced FROM changed_spans WHERE keeps_messages)")
    delete_spans(db, "rowid IN (SELECT replaced FROM changed_spans WHERE NOT keeps_messages)")
    columns = "* EXCLUDE (replaced, keeps_messages), ? AS received_at"
    db.execute(f"INSERT INTO spans BY NAME SELECT {columns} FROM changed_spans", [now])
    db.execute("INSERT INTO unstitched SELECT DISTINCT trace_id FROM changed_spans")
    save_messages(db, rows.messages, "changed_spans")
    return set(zip(rows.own["origin"], rows.own["trace_id"], strict=True))


def _stage_spans(db: Connection, rows: Rows) -> None:
    """Make `arrived_spans`, without their content, and `old_spans`: what is stored of their traces."""
    names = ("trace_id", "span_id", "session_id", "started_at", "hash")
    stage(db, "arrived_spans", {name: rows[name] for name in names})
    known = "spans WHERE trace_id IN (SELECT trace_id FROM arrived_spans)"
    copy_rows(db, "old_spans", known, "* EXCLUDE span, rowid AS replaced")


def _may_share_ids(db: Connection) -> bool:
    """Whether two copies of a span differ, and their start and session do not show that they are one."""
    columns = "trace_id, span_id, session_id, started_at::TIMESTAMPTZ AS started_at, hash"
    query = f"""
        SELECT 1 FROM (SELECT {columns} FROM arrived_spans UNION ALL SELECT {columns} FROM old_spans)
        GROUP BY trace_id, span_id HAVING min(hash) <> max(hash) AND (
            count(started_at) < count(*) OR min(started_at) <> max(started_at)
            OR min(session_id) <> max(session_id)
        ) LIMIT 1
    """
    return bool(db.execute(query).fetchall())


def _told_apart(db: Connection, rows: SpanRows) -> SpanRows:
    copy_rows(db, "members", "spans WHERE rowid IN (SELECT replaced FROM old_spans)")
    copy_rows(db, "their_messages", f"span_messages WHERE owner IN (SELECT {OWNER} FROM members)")
    stored = unpacked(
        db.execute("SELECT encode(span), input_keys, output_keys FROM members").fetchall(),
        db.execute("SELECT owner, key, encode(message) FROM their_messages").fetchall(),
    )
    arrived = unpacked(
        zip(*(rows.own[name] for name in ("span", "input_keys", "output_keys")), strict=True),
        zip(*(rows.messages.get(name, ()) for name in ("owner", "key", "message")), strict=True),
    )
    return span_rows(list(with_distinct_ids(zip(arrived, rows.own["origin"], strict=True), stored)))


def _latest(rows: Rows) -> Rows:
    keys, finished = list(zip(rows["trace_id"], rows["span_id"], strict=True)), list(rows["finished"])
    latest = {keys[place]: place for place in sorted(range(len(keys)), key=finished.__getitem__)}
    return rows.taking(sorted(latest.values()))


def save_feedback(db: Connection, feedback: Sequence[Feedback], now: datetime) -> None:
    """Upsert by id. Feedback on something that has not arrived yet is kept until it does."""
    latest = {one.id or stable_hash(one): one for one in feedback}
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


def count_unstitched(db: Connection) -> int:
    [(traces,)] = db.execute("SELECT count(*) FROM unstitched").fetchall()
    return int(traces)


def stitch(db: Connection, now: datetime, engine: Engine = LOCAL, most: int = 4096) -> Changes:
    """Rebuild conversations that have unstitched traces: up to `most` for each slot of a cluster."""
    if not count_unstitched(db):
        return Changes()
    parts = min(engine.slots, _MOST_PARTS) if engine.is_cluster else 1
    _take_due(db, most * parts)
    db.execute("UPDATE spans SET conversation_id = due.id FROM due WHERE spans.trace_id = due.trace_id")
    touched = f"SELECT unnest([id, id || '{TRACES_SUFFIX}', former]) FROM due"
    copy_rows(db, "members", f"spans WHERE conversation_id IN ({touched})")
    copy_rows(db, "their_messages", f"span_messages WHERE owner IN (SELECT {OWNER} FROM members)")
    _attach_feedback(db)
    before = "SELECT former FROM due UNION SELECT conversation_id FROM members ANTI JOIN due USING (trace_id)"
    with_spans = {id for (id,) in db.execute(before).fetchall()}
    changes, renamed, replayed = Changes(), list[str](), list[str]()
    assembled = engine.run(_assembled, _parts(db, parts))
    while some := list(islice(assembled, _PARTS_SAVED)):
        replayed += [trace for _, replays in some for trace in replays]
        if rows := Rows.joined([rows for rows, _ in some]):
            placed = place_stitched(db, rows, with_spans)
            changes.include(save_conversation_rows(db, placed.rows, placed.versions, now))
            renamed += [own for own, id in zip(rows["id"], placed.ids, strict=True) if own != id]
    _reassign(db, "trace_id", replayed, "NULL")
    _reassign(db, "conversation_id", renamed, f"conversation_id || '{TRACES_SUFFIX}'")
    # A trace stands alone until the span that names its session, or that marks it as a replay, arrives.
    left = "SELECT former FROM due WHERE former IS NOT NULL EXCEPT SELECT conversation_id FROM members"
    emptied = sorted({id for (id,) in db.execute(left).fetchall()}.difference(renamed))
    delete_conversations(db, emptied)
    for id in emptied:
        changes.note(id, None, None)
    return changes


def _attach_feedback(db: Connection) -> None:
    for column in _TARGETS:
        db.execute(f"""
            UPDATE feedback SET conversation_id = members.conversation_id
            FROM members WHERE feedback.{column} = members.{column}
        """)


def _reassign(db: Connection, column: str, ids: Sequence[str], conversation_id: str) -> None:
    """Set the conversation of the spans whose `column` is among `ids`, and of their feedback."""
    if not ids:
        return
    stage(db, "moving", {"id": ids})
    for table in ("spans", "members", "feedback"):
        db.execute(f"UPDATE {table} SET conversation_id = {conversation_id} WHERE {column} IN (FROM moving)")


def _take_due(db: Connection, most: int) -> None:
    """Move every waiting trace of the next `most` conversations from `unstitched` to the table `due`.

    They are chosen from the head of the queue: grouping all of it would make a backfill quadratic.
    """
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE head AS FROM unstitched ORDER BY rowid LIMIT {most * _TRACES_AHEAD};

        CREATE OR REPLACE TEMP TABLE placed AS
        SELECT trace_id, {_ID} AS id, min(spans.rowid) AS place
        FROM spans SEMI JOIN head USING (trace_id) GROUP BY trace_id;

        CREATE OR REPLACE TEMP TABLE chosen AS
        SELECT id FROM placed GROUP BY id ORDER BY min(place) LIMIT {most};

        CREATE OR REPLACE TEMP TABLE related AS
        FROM unstitched WHERE trace_id IN (
            FROM chosen UNION SELECT trace_id FROM spans WHERE session_id IN (FROM chosen)
        );

        CREATE OR REPLACE TEMP TABLE due AS
        SELECT trace_id, {_ID} AS id, max(conversation_id) AS former
        FROM spans SEMI JOIN related USING (trace_id) GROUP BY trace_id HAVING id IN (FROM chosen);

        DELETE FROM unstitched WHERE trace_id IN (
            SELECT trace_id FROM due
            UNION SELECT trace_id FROM head ANTI JOIN placed USING (trace_id)  -- its spans have been deleted
        )
    """)


class _Part(NamedTuple):
    """All the spans of some conversations, wherever each was read."""

    spans: list[PackedSpan]
    messages: list[PackedMessage]
    feedback: list[str]
    origins: dict[str, str | None]


def _parts(db: Connection, parts: int) -> Iterator[_Part]:
    rated = db.execute("SELECT feedback FROM feedback SEMI JOIN members USING (conversation_id) ORDER BY key")
    feedback = [row for (row,) in rated.fetchall()]
    [(size,)] = db.execute("""
        SELECT coalesce(sum(size), 0) FROM (
            SELECT strlen(span) + strlen(input_keys) + strlen(output_keys) AS size FROM members
            UNION ALL SELECT strlen(message) FROM their_messages
        )
    """).fetchall()
    parts = max(parts, size // _PART_BYTES + 1)
    for part in range(parts):
        members = (
            f"FROM members WHERE hash(replace(conversation_id, '{TRACES_SUFFIX}', '')) % {parts} = {part}"
        )
        if spans := db.execute(f"SELECT encode(span), input_keys, output_keys {members}").fetchall():
            listed = f"FROM their_messages WHERE owner IN (SELECT {OWNER} {members})"
            messages = db.execute(f"SELECT owner, key, encode(message) {listed}").fetchall()
            origins = db.execute(f"SELECT trace_id, min(origin) {members} GROUP BY trace_id").fetchall()
            yield _Part(spans, messages, feedback, dict(origins))


def _assembled(part: _Part) -> Iterator[tuple[Rows, list[str]]]:
    """The conversations, and the ids of the traces that were left out as replays."""
    spans = list(unpacked(part.spans, part.messages))
    replays = replayed_traces(spans)
    real = (span for span in spans if span.trace_id not in replays)
    conversations = assemble(real, map(_feedback.decode, part.feedback))
    for conversation in conversations:
        conversation.origin = part.origins[conversation.trace_ids[0]]
    yield conversation_rows(conversations), sorted(replays)


def conversations_of(db: Connection, trace_ids: Sequence[str]) -> tuple[set[str], set[str]]:
    """The conversations of these stitched traces, and the sessions or ids of those that are replays."""
    if not trace_ids:
        return set(), set()
    stage(db, "wanted_traces", {"trace_id": trace_ids})
    rows = db.execute(f"""
        SELECT DISTINCT max(conversation_id), {_ID}
        FROM spans SEMI JOIN wanted_traces USING (trace_id) GROUP BY trace_id
    """).fetchall()
    return {id for id, _ in rows if id}, {own for id, own in rows if not id}


def has_delivered(db: Connection, project: str) -> bool:
    return bool(db.execute("SELECT 1 FROM spans WHERE project = ? LIMIT 1", [project]).fetchall())


def received_since(db: Connection, project: str, moment: datetime) -> list[tuple[str, str, str | None]]:
    """The trace, span and session id of each span that came from `project` at or after `moment`."""
    query = "SELECT trace_id, span_id, session_id FROM spans WHERE project = ? AND received_at >= ?"
    return db.execute(query, [project, moment]).fetchall()
