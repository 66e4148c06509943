"""Keep the ids, labels and incidents of conversations that are now read differently.

All of it is worked out from the store's state at the end of an ingest, so the next one makes up for a kill.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from agentregress.conversations.alignment import Alignment
from agentregress.conversations.model import Conversation
from agentregress.conversations.readings import Rereading, file_name, rereadings
from agentregress.conversations.shared_ids import TRACES_SUFFIX
from agentregress.policies.carried_labels import carried
from agentregress.policies.labels import Label
from agentregress.store.conversations import (
    Changes,
    decoded,
    delete_conversations,
    get_conversations,
    save_conversations,
)
from agentregress.store.database import Connection, stage
from agentregress.store.labels import labelled_conversations, read_labels, remove_label, save_labels
from agentregress.store.rows import Rows
from agentregress.store.shared_ids import with_spans
from agentregress.store.span_messages import delete_spans

_FILE = r"regexp_extract({}, '[^/\\]*$')"  # as `conversations.readings.file_name`
_UNSETTLED = "SELECT conversation_id FROM earlier_readings WHERE NOT settled"


def _any_unsettled(db: Connection) -> bool:
    return bool(db.execute(f"{_UNSETTLED} LIMIT 1").fetchall())


def stitch_afresh(db: Connection, trace_ids: Collection[str]) -> None:
    """Have the traces that this run has read stitched by this release, even if no span has changed.

    A logged call with no id is named by its content, so it may now be there twice. The earlier copy goes.
    """
    if not (trace_ids and _any_unsettled(db)):
        return
    stage(db, "met_traces", {"trace_id": list(trace_ids)})
    delete_spans(
        db,
        f"""rowid IN (
            SELECT old.rowid FROM spans old JOIN spans new USING (session_id, span_id)
            WHERE old.conversation_id IN ({_UNSETTLED}) AND new.conversation_id IS NULL
                AND old.span_id = 'call' AND old.trace_id NOT IN (FROM met_traces)
                AND {_FILE.format("old.origin")} = {_FILE.format("new.origin")}
                AND old.started_at IS NOT DISTINCT FROM new.started_at
                AND (old.span ->> 'order') IS NOT DISTINCT FROM (new.span ->> 'order')
                AND (old.input_keys = new.input_keys OR old.output_keys = new.output_keys)
        )""",
    )
    db.execute(f"""
        INSERT INTO unstitched SELECT DISTINCT trace_id FROM spans SEMI JOIN met_traces USING (trace_id)
        WHERE conversation_id IN ({_UNSETTLED})
    """)


def aliased(db: Connection, ids: Collection[str]) -> list[str]:
    """The conversations that records with these ids are stored as, where that is another id."""
    aliases = db.execute("SELECT read_as, conversation_id FROM conversation_aliases").fetchall()
    return [id for read_as, id in aliases if read_as in ids]


def settle_readings(db: Connection, changes: Changes, now: datetime, *, all_read: bool) -> list[Label]:
    """Put what this run has read in place of its earlier readings. Returns the labels that could not follow.

    `all_read` says that no record was rejected, so what a file no longer gives need not be looked for again.
    """
    if not (_any_unsettled(db) and (ids := changes.ids)):
        return []
    stage(db, "met", {"id": list(ids)})
    found = list(_replaced(db))
    found += _keep_ids(db, list(_renamed(db)), changes, now)
    lapsed = []
    if found:
        _carry_incidents(db, found)
        kept = {one.id for rereading in found for one in rereading.later}
        _delete(db, [one.id for earlier, _, _ in found for one in earlier if one.id not in kept], changes)
        lapsed = _carry_labels(db, found)
        db.execute("UPDATE earlier_readings SET settled = true WHERE conversation_id IN (FROM reread)")
    db.execute(
        """
        UPDATE earlier_readings SET settled = true, details = NULL, messages = NULL
        WHERE messages IS NOT NULL OR (NOT settled AND conversation_id IN (
            FROM met UNION SELECT id FROM stored_conversations SEMI JOIN newcomers USING (origin) WHERE $1
        ))
        """,
        [all_read],
    )
    return lapsed


def _replaced(db: Connection) -> Iterator[Rereading]:
    """Those that were read again under the same id, and have labels or incidents."""
    query = "SELECT NULL, encode(details), encode(messages) FROM earlier_readings WHERE messages IS NOT NULL"
    names = ("origin", "details", "messages")
    earlier = decoded(Rows.of([dict(zip(names, row, strict=True)) for row in db.execute(query).fetchall()]))
    later = {one.id: one for one in get_conversations(db, [one.id for one in earlier])}
    return (Rereading([old], [new], Alignment([old], [new])) for old in earlier if (new := later.get(old.id)))


def _renamed(db: Connection) -> Iterator[Rereading]:
    """Among those that a file no longer gives, and those that it newly gives."""
    file = _FILE.format("origin")
    db.execute(f"""
        CREATE OR REPLACE TEMP TABLE newcomers AS
        SELECT id, origin, {file} AS file FROM stored_conversations SEMI JOIN met USING (id)
        WHERE id NOT IN (SELECT conversation_id FROM earlier_readings)
    """)
    files = db.execute(f"""
        SELECT earlier, later FROM (
            SELECT {file} AS file, list(id ORDER BY id) AS earlier
            FROM stored_conversations ANTI JOIN met USING (id) WHERE id IN ({_UNSETTLED}) GROUP BY file
        ) JOIN (SELECT file, list(id ORDER BY id) AS later FROM newcomers GROUP BY file) USING (file)
    """).fetchall()
    for earlier, later in files:
        yield from rereadings(get_conversations(db, earlier), get_conversations(db, later))


def _keep_ids(db: Connection, found: list[Rereading], changes: Changes, now: datetime) -> list[Rereading]:
    """Store each conversation under the id of its earlier reading, where there is exactly one of each."""
    stitched = with_spans(db, [one.id for rereading in found for one in rereading.later])
    result, pairs = [], []
    for rereading in found:
        [old, *others], [new, *more] = rereading.earlier, rereading.later
        # A stitched conversation is always named after its session.
        if others or more or (new.id in stitched and new.id != old.id + TRACES_SUFFIX):
            result.append(rereading)
        else:
            pairs.append((new.id, renamed := replace(new, id=old.id)))
            result.append(Rereading([old], [renamed], Alignment([old], [renamed])))
    if pairs:
        ids = [id for id, _ in pairs]
        stage(db, "renaming", {"read_as": ids, "id": [one.id for _, one in pairs]})
        delete_spans(db, "conversation_id IN (SELECT id FROM renaming)")
        for table in ("spans", "feedback"):
            db.execute(
                f"UPDATE {table} SET conversation_id = id FROM renaming WHERE conversation_id = read_as"
            )
        db.execute("INSERT INTO conversation_aliases FROM renaming")
        _delete(db, ids, changes)
        changes.include(save_conversations(db, [one for _, one in pairs], now))
    return result


def _delete(db: Connection, ids: Sequence[str], changes: Changes) -> None:
    """A label outlives its conversation, as one given on a file does."""
    delete_conversations(db, ids, keep=("labels", "labelled_conversations"))
    for id in ids:
        changes.note(id, None, None)


def _carry_labels(db: Connection, found: Sequence[Rereading]) -> list[Label]:
    by_content = _by_content(read_labels(db))
    # A label that was given on the new reading itself counts first.
    given = {(one.content_hash, one.policy_id): one for labels in by_content.values() for one in labels}

    def is_free(label: Label) -> bool:
        other = given.get((label.content_hash, label.policy_id), label)
        return (other.status, other.turn) == (label.status, label.turn)

    followed = [
        (label, list(filter(is_free, followers)))
        for rereading in found
        for label, followers in _followers(by_content, rereading)
    ]
    new = [
        one
        for _, followers in followed
        for one in followers
        if (one.content_hash, one.policy_id) not in given
    ]
    hashes = {label.content_hash for label in new}
    save_labels(db, new, [one for _, later, _ in found for one in later if one.content_hash in hashes])
    # A copy of the same content from a file that has not been read again still needs its label.
    query = "SELECT content_hash FROM stored_conversations SEMI JOIN labels USING (content_hash)"
    in_use = {content for (content,) in db.execute(query).fetchall()}
    for label, followers in followed:
        if followers and label.content_hash not in in_use:
            remove_label(db, label.content_hash, label.policy_id)
    return [label for label, followers in followed if not followers]


def _carry_incidents(db: Connection, found: Sequence[Rereading]) -> None:
    """A violation stays in its incident, at its new turn. Its cause is checked again, as after an edit."""
    alignments = {old.id: alignment for earlier, _, alignment in found for old in earlier}
    stage(db, "reread", {"conversation_id": list(alignments)})
    members = db.execute("""
        DELETE FROM incident_members WHERE conversation_id IN (FROM reread)
        RETURNING conversation_id, turn, policy_id, incident_id, wording
    """).fetchall()
    moved = [(*place, *rest) for id, turn, *rest in members if (place := alignments[id].place_of(id, turn))]
    if moved:
        names = ("conversation_id", "turn", "policy_id", "incident_id", "wording")
        stage(db, "moved", dict(zip(names, map(list, zip(*moved, strict=True)), strict=True)))
        db.execute("""
            INSERT INTO incident_members BY NAME
            SELECT DISTINCT ON (conversation_id, policy_id, turn) *
            FROM moved ANTI JOIN incident_members USING (conversation_id, policy_id, turn)
        """)


def labels_for(db: Connection, conversations: Sequence[Conversation]) -> list[Label]:
    """Every label, and those of an earlier release as they apply to `conversations` from files."""
    labels = read_labels(db)
    unsettled = {
        id for (id,) in db.execute(f"{_UNSETTLED} INTERSECT SELECT conversation_id FROM labels").fetchall()
    }
    if not unsettled:
        return labels
    earlier: dict[str, dict[str, Conversation]] = defaultdict(dict)
    later = defaultdict(list)
    contents, labelled = {one.content_hash for one in conversations}, {one.content_hash for one in labels}
    for one in labelled_conversations(db):
        if one.id in unsettled and one.content_hash not in contents:
            earlier[file_name(one.origin)][one.id] = one
    for one in conversations:
        if file_name(one.origin) in earlier and one.content_hash not in labelled:
            later[file_name(one.origin)].append(one)
    by_content = _by_content(labels)
    return labels + [
        follower
        for name, own in later.items()
        for rereading in rereadings(list(earlier[name].values()), own)
        for _, followers in _followers(by_content, rereading)
        for follower in followers
    ]


def _by_content(labels: Sequence[Label]) -> dict[str, list[Label]]:
    by_content = defaultdict(list)
    for label in labels:
        by_content[label.content_hash].append(label)
    return by_content


def _followers(labels: dict[str, list[Label]], rereading: Rereading) -> Iterator[tuple[Label, list[Label]]]:
    """Each label of the earlier reading, with what it becomes."""
    for old in rereading.earlier:
        for label in labels.get(old.content_hash, ()):
            own = replace(label, conversation_id=old.id)
            yield own, carried(own, rereading)
