"""Incidents in the store."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from agentregress.incidents.grouping import CauseSample
from agentregress.incidents.model import WEEK, Incident, Mark, News, state_of, trend_of
from agentregress.policies.verdicts import Verdict
from agentregress.store.database import Connection, fetch, stage
from agentregress.store.verdicts import verdicts_by_conversation

# In SQL a `CauseSample` is called a wording.
_sample = msgspec.json.Decoder(CauseSample)

_UNPLACED = """
    (FROM verdicts WHERE status = 'fail') ANTI JOIN incident_members USING (conversation_id, policy_id, turn)
"""
_EDITED = """
    (FROM verdicts WHERE status = 'fail' AND cause_key IS NOT NULL) v
    JOIN incident_members m USING (conversation_id, policy_id, turn)
    JOIN current_policies p ON p.id = policy_id AND p.fingerprint IS DISTINCT FROM m.policy_fingerprint
"""
# The order of `grouping.group`: complete, of the commonest wording, early in its conversation.
_TYPICAL = "incomplete, followers DESC, turn, seen_at, conversation_id"
_WITH_FOLLOWERS = "(SELECT *, count(*) OVER (PARTITION BY wording) AS followers FROM violations)"


class Member(NamedTuple):
    conversation_id: str
    verdict: Verdict
    sample: CauseSample


def unplaced_conversations(db: Connection) -> list[str]:
    """The conversations with a violation that is in no incident yet, oldest first."""
    rows = db.execute(f"""
        SELECT id FROM stored_conversations WHERE id IN (SELECT conversation_id FROM {_UNPLACED})
        ORDER BY coalesce(started_at, ended_at, ingested_at), id
    """)
    return [id for (id,) in rows.fetchall()]


def unplaced_violations(db: Connection, ids: Sequence[str]) -> dict[str, list[Verdict]]:
    stage(db, "wanted", {"conversation_id": ids})
    query = f"FROM {_UNPLACED} SEMI JOIN wanted USING (conversation_id) ORDER BY policy_id"
    return verdicts_by_conversation(db, query)


def has_edited(db: Connection) -> bool:
    """Whether a rule has changed since one of its violations was placed."""
    return bool(db.execute(f"SELECT 1 FROM {_EDITED} LIMIT 1").fetchall())


def take_edited(db: Connection) -> list[tuple[int, str, Verdict]]:
    """Take the violations of edited rules: one conversation and verdict per cause sample and key.

    An edit may give two incidents one cause, so those whose mark would hide it come last.
    """
    rows = db.execute(f"""
        SELECT wording, conversation_id, v.policy_id, severity, turn, cause_key FROM (
            SELECT v.*, wording, incident_id FROM {_EDITED}
            QUALIFY row_number() OVER (PARTITION BY wording, cause_key ORDER BY conversation_id) = 1
        ) v JOIN stored_incidents i ON i.id = incident_id ORDER BY mark NULLS FIRST, wording, cause_key
    """).fetchall()
    db.execute(f"""
        UPDATE incident_members old SET policy_fingerprint = new.fingerprint
        FROM (SELECT conversation_id, policy_id, turn, fingerprint FROM {_EDITED}) new
        WHERE (old.conversation_id, old.policy_id, old.turn) = (new.conversation_id, new.policy_id, new.turn)
    """)
    return [
        (sample, id, Verdict(policy_id, "fail", severity, turn, cause_key=key))
        for sample, id, policy_id, severity, turn, key in rows
    ]


def cleared_incidents(db: Connection) -> set[str]:
    """The incidents whose conversations were scored again and no longer show the violation."""
    rows = db.execute("""
        SELECT incident_id FROM incident_members m JOIN verdicts v USING (conversation_id, policy_id)
        GROUP BY ALL HAVING NOT bool_or(status = 'fail' AND v.turn = m.turn)
    """)
    return {id for (id,) in rows.fetchall()}


def samples_from(db: Connection, number: int) -> list[CauseSample]:
    rows = db.execute("SELECT wording FROM incident_wordings WHERE number >= ? ORDER BY number", [number])
    return [_sample.decode(text) for (text,) in rows.fetchall()]


def save_members(
    db: Connection, members: Sequence[Member], samples: Sequence[CauseSample], now: datetime
) -> None:
    """Save violations with their incidents, and the new `samples` that grouping them produced."""
    if samples:
        texts = [msgspec.json.encode(sample, order="deterministic").decode() for sample in samples]
        stage(db, "learnt", {"number": [sample.number for sample in samples], "wording": texts})
        db.execute("INSERT INTO incident_wordings BY NAME FROM learnt")
    if not members:
        return
    columns: dict[str, Sequence[object]] = {
        "conversation_id": [member.conversation_id for member in members],
        "policy_id": [member.verdict.policy_id for member in members],
        "incident_id": [member.sample.incident_id for member in members],
        "turn": [member.verdict.turn for member in members],
        "wording": [member.sample.number for member in members],
    }
    stage(db, "placed", columns)
    db.execute("""
        INSERT INTO incident_members BY NAME
        SELECT placed.*, fingerprint AS policy_fingerprint FROM placed JOIN current_policies ON id = policy_id
    """)
    db.execute(
        """
        INSERT INTO stored_incidents BY NAME SELECT DISTINCT incident_id AS id, ?::TIMESTAMPTZ AS created_at
        FROM placed WHERE incident_id NOT IN (SELECT id FROM stored_incidents)
        """,
        [now],
    )


def read_incidents(db: Connection, now: datetime) -> list[Incident]:
    """Every incident that has a current violation, ranked."""
    weeks = """
        count(*) FILTER (seen_at > $1) AS last_week,
        count(*) FILTER (seen_at > $2 AND seen_at <= $1) AS week_before
    """
    cutoffs = [now - WEEK, now - 2 * WEEK]
    # A trend leaves out what was checked only because it is a suspect.
    rated = """(
        FROM rated_conversations WHERE seen_at > $2 AND policy_id IN (SELECT policy_id FROM incident_members)
    )"""
    traffic, violations = (
        {key: (last, before) for key, last, before in db.execute(query, cutoffs).fetchall()}
        for query in (
            f"SELECT policy_id, {weeks} FROM {rated} GROUP BY ALL",
            f"""
            SELECT incident_id, {weeks} FROM violations SEMI JOIN {rated} USING (policy_id, conversation_id)
            GROUP BY ALL
            """,
        )
    )
    rows = fetch(
        db,
        dict,
        f"""
        SELECT i.*, seen.* REPLACE (struct_insert(example, url := c.details ->> 'url') AS example)
        FROM (
            SELECT
                incident_id, any_value(policy_id) AS policy_id, any_value(severity) AS severity,
                count(*) AS count, min(seen_at) AS first_seen, max(seen_at) AS last_seen, {weeks},
                first(release ORDER BY seen_at, conversation_id) AS first_release,
                first(struct_pack(conversation_id, turn, evidence, explanation) ORDER BY {_TYPICAL})
                    AS example
            FROM {_WITH_FOLLOWERS} GROUP BY incident_id
        ) seen
        JOIN stored_incidents i ON i.id = incident_id
        JOIN stored_conversations c ON c.id = seen.example.conversation_id
        """,
        cutoffs,
    )
    for row in rows:
        row["state"] = state_of(row["mark"], row["fixed_at"], row["last_seen"], row["test_id"] is not None)
        row["trend"] = trend_of(
            row["count"],
            (row["last_week"], row["week_before"]),
            violations.get(row["id"], (0, 0)),
            traffic.get(row["policy_id"], (0, 0)),
        )
    return sorted(msgspec.convert(rows, list[Incident]), key=lambda incident: incident.rank)


def typical_violations(db: Connection, incident_id: str, limit: int) -> list[tuple[str, Verdict]]:
    query = f"FROM {_WITH_FOLLOWERS} WHERE incident_id = ? ORDER BY {_TYPICAL} LIMIT ?"
    found = verdicts_by_conversation(db, query, [incident_id, limit])
    return [(id, verdict) for id, [verdict] in found.items()]


def incident_ids(db: Connection) -> list[str]:
    return [id for (id,) in db.execute("SELECT id FROM stored_incidents ORDER BY id").fetchall()]


def test_paths(db: Connection) -> dict[str, str]:
    query = "SELECT id, test_path FROM stored_incidents WHERE test_path IS NOT NULL"
    return dict(db.execute(query).fetchall())


def set_mark(db: Connection, id: str, mark: Mark | None, fixed_at: datetime | None) -> None:
    db.execute("UPDATE stored_incidents SET mark = ?, fixed_at = ? WHERE id = ?", [mark, fixed_at, id])
    if mark == "fixed":
        db.execute("DELETE FROM incident_news WHERE incident_id = ? AND news != 'new'", [id])


def set_test(db: Connection, id: str, test_id: str | None, path: str | None) -> None:
    db.execute("UPDATE stored_incidents SET test_id = ?, test_path = ? WHERE id = ?", [test_id, path, id])


def told_news(db: Connection) -> set[tuple[str, News]]:
    return set(db.execute("SELECT incident_id, news FROM incident_news").fetchall())


def save_news(db: Connection, told: Sequence[tuple[str, News]]) -> None:
    if told:
        stage(db, "told", {"incident_id": [id for id, _ in told], "news": [news for _, news in told]})
        db.execute("INSERT INTO incident_news FROM told EXCEPT FROM incident_news")
