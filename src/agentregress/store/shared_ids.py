"""Choose ids for saving, so that no conversation replaces a different one that has the same id."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from agentregress.conversations.model import Conversation
from agentregress.conversations.shared_ids import SUFFIX, TRACES_SUFFIX, SharedId, continues
from agentregress.store.conversations import conversation_rows, decoded, get_conversations
from agentregress.store.database import Connection, stage
from agentregress.store.rows import Rows


class _Stored(NamedTuple):
    id: str
    version: str
    source: str | None


class Placed(NamedTuple):
    rows: Rows  # to save
    versions: dict[str, str]  # of what the store holds under their ids
    ids: list[str]  # for each row that was given, saved or not, the conversation that it is part of


def place_records(db: Connection, rows: Rows, met: Container[str]) -> Placed:
    """Choose ids for whole conversations. `met` are the ids that this run has already read."""
    ids = list(rows["id"])
    stored, counts = _stored_under(db, ids), Counter(ids)
    versions = {one.id: one.version for group in stored.values() for one in group}
    hashes = zip(ids, rows["content_hash"], rows["details_hash"], strict=True)
    doubtful = [
        place
        for place, (id, content, details) in enumerate(hashes)
        if counts[id] > 1 or (id in stored and versions.get(id) != content + details)
    ]
    if not doubtful:
        return Placed(rows, versions, ids)
    arrived = decoded(rows.taking(doubtful))
    families = {one.id: SharedId(one.id) for one in arrived}
    known = _by_id(db, [one.id for id in families for one in stored.get(id, ())])
    stitched = with_spans(db, [id for id, one in known.items() if one.trace_ids])
    earlier = _earlier_readings(db, list(known))
    for id, family in families.items():
        for one in stored.get(id, ()):
            family.add_stored(
                known[one.id],
                is_stitched=one.id in stitched,
                was_met=one.id in met,
                is_earlier_reading=one.id in earlier,
            )
    saved = []
    for place, conversation in zip(doubtful, arrived, strict=True):
        ids[place], is_saved = families[conversation.id].place(conversation)
        if is_saved:
            saved.append(replace(conversation, id=ids[place]))
    return Placed(_replacing(rows, doubtful, saved), versions, ids)


def place_stitched(db: Connection, rows: Rows, had_spans: Container[str]) -> Placed:
    """Choose ids for newly stitched conversations. `had_spans` are the ids that had spans before."""
    ids = list(rows["id"])
    found = {one.id: one for group in _stored_under(db, ids).values() for one in group}
    doubtful = [
        place
        for place, (id, source) in enumerate(zip(ids, rows["source"], strict=True))
        if id + TRACES_SUFFIX in found
        or (id in found and (id not in had_spans or found[id].source != source))
    ]
    known, saved = _by_id(db, [ids[place] for place in doubtful]), []
    for place, conversation in zip(doubtful, decoded(rows.taking(doubtful)), strict=True):
        id = conversation.id
        if id + TRACES_SUFFIX in found or not (
            (id in had_spans and known[id].trace_ids) or continues(conversation, known[id])
        ):
            ids[place] += TRACES_SUFFIX
        saved.append(replace(conversation, id=ids[place]))
    return Placed(_replacing(rows, doubtful, saved), {id: one.version for id, one in found.items()}, ids)


def _stored_under(db: Connection, ids: Sequence[str]) -> dict[str, list[_Stored]]:
    """What is stored under each id, with a suffix or without, or under the id that it had before."""
    stage(db, "wanted", {"id": ids})
    columns = "id, content_hash || details_hash AS version, source"
    query = f"""
        SELECT id AS own, {columns} FROM stored_conversations SEMI JOIN wanted USING (id)
        UNION ALL
        SELECT regexp_replace(id, $1, '') AS own, {columns} FROM stored_conversations
        WHERE contains(id, '#') AND own <> id AND own IN (FROM wanted)
        UNION
        SELECT read_as, {columns} FROM stored_conversations JOIN conversation_aliases ON id = conversation_id
        WHERE read_as IN (FROM wanted)
        ORDER BY id
    """
    stored = defaultdict(list)
    for own, *row in db.execute(query, [SUFFIX]).fetchall():
        stored[own].append(_Stored(*row))
    return stored


def _by_id(db: Connection, ids: Sequence[str]) -> dict[str, Conversation]:
    return {one.id: one for one in get_conversations(db, ids)}


def with_spans(db: Connection, ids: Sequence[str]) -> set[str]:
    if not ids:
        return set()
    stage(db, "wanted", {"id": ids})
    rows = db.execute("SELECT DISTINCT conversation_id FROM spans WHERE conversation_id IN (FROM wanted)")
    return {id for (id,) in rows.fetchall()}


def _earlier_readings(db: Connection, ids: Sequence[str]) -> set[str]:
    stage(db, "wanted", {"id": ids})
    query = "SELECT conversation_id FROM earlier_readings WHERE NOT settled INTERSECT FROM wanted"
    return {id for (id,) in db.execute(query).fetchall()}


def _replacing(rows: Rows, places: Sequence[int], conversations: Sequence[Conversation]) -> Rows:
    if not places:
        return rows
    parts = rows.taking(sorted({*range(len(rows["id"]))} - {*places})), conversation_rows(conversations)
    return Rows({name: [*parts[0].get(name, ()), *parts[1].get(name, ())] for name in rows if any(parts)})
