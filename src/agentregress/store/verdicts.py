"""Verdicts in the store."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from agentregress import __version__
from agentregress.conversations.model import stable_hash
from agentregress.outcomes import overall
from agentregress.policies.model import Policy
from agentregress.policies.rules.inputs import reads_details
from agentregress.policies.tally import Kind, Scored, Tally
from agentregress.policies.verdicts import Score, Verdict
from agentregress.store.database import Connection, stage
from agentregress.store.packed import Packed
from agentregress.store.rows import Rows

_FIELDS = Verdict.__struct_fields__
_UNSCORED = "The conversation or the policy changed during this run. Score again."


class Judging(NamedTuple):
    """Which judge, if any, a scoring has for the policies that ask for one."""

    name: str  # the judge's fingerprint, or the way of doing without
    has_judge: bool


def _fingerprint(policy: Policy) -> str:
    return stable_hash([policy.fingerprint, __version__])  # another release may read the same rule otherwise


def set_current_policies(db: Connection, policies: Sequence[Policy]) -> None:
    """From now on, only verdicts of these policies as they are now count."""
    db.execute("DELETE FROM current_policies")
    stage(
        db,
        "listed",
        {
            "id": [policy.id for policy in policies],
            "fingerprint": [_fingerprint(policy) for policy in policies],
            "severity": [policy.severity for policy in policies],
        },
    )
    db.execute("INSERT INTO current_policies BY NAME FROM listed")


def count_conversations(db: Connection) -> int:
    [(total,)] = db.execute("SELECT count(*) FROM stored_conversations").fetchall()
    return int(total)


def select_conversations(db: Connection, ended_before: datetime | None) -> list[str]:
    """Their ids, oldest first."""
    query = """
        SELECT id FROM stored_conversations
        WHERE coalesce(coalesce(ended_at, started_at) <= ?::TIMESTAMPTZ, true)
        ORDER BY coalesce(started_at, ended_at, ingested_at), id
    """
    return [id for (id,) in db.execute(query, [ended_before]).fetchall()]


def newest_conversations(db: Connection, limit: int) -> list[str]:
    query = (
        "SELECT id FROM stored_conversations ORDER BY coalesce(started_at, ended_at, ingested_at) DESC, id"
    )
    return [id for (id,) in db.execute(f"{query} LIMIT ?", [limit]).fetchall()]


def has_decided(db: Connection) -> bool:
    """Whether any current verdict is other than an error."""
    return bool(db.execute("SELECT 1 FROM verdicts WHERE status != 'error' LIMIT 1").fetchall())


def _stage_scope(db: Connection, ids: Sequence[str], policies: Sequence[Policy]) -> None:
    """Makes the tables `chosen`, of conversations, and `checked`, of policies."""
    stage(db, "chosen_conversations", {"conversation_id": ids})
    stage(
        db,
        "chosen_policies",
        {
            "policy_id": [policy.id for policy in policies],
            "policy_fingerprint": [_fingerprint(policy) for policy in policies],
        },
    )
    db.execute("""
        CREATE OR REPLACE TEMP TABLE chosen AS FROM chosen_conversations;
        CREATE OR REPLACE TEMP TABLE checked AS FROM chosen_policies
    """)


def outstanding(
    db: Connection, ids: Sequence[str], policies: Sequence[Policy], judging: Judging
) -> dict[str, list[Policy]]:
    """By conversation, the policies whose verdict is missing, stale, or could now be improved.

    A run without a judge leaves standing what a judge has decided. A rule that broke down is tried again, as
    the cause may lie outside the messages: a missing start time, a missing package, a busy machine.
    """
    _stage_scope(db, ids, policies)
    rows = db.execute(
        """
        WITH settled AS NOT MATERIALIZED (
            SELECT conversation_id, content_hash, policy_id FROM stored_verdicts
            SEMI JOIN checked USING (policy_id, policy_fingerprint)
            WHERE reason IS DISTINCT FROM 'rule_error' AND (judged_with IS NULL OR CASE
                WHEN $has_judge THEN judged_with = $name AND status != 'error'
                ELSE judged_with = $name OR (status != 'error' AND NOT stand_in)
            END)
        ), unfinished AS (
            SELECT conversation_id, content_hash
            FROM (chosen LEFT JOIN stored_conversations ON id = conversation_id) ANTI JOIN (
                SELECT conversation_id, content_hash FROM settled
                GROUP BY ALL HAVING count(*) = (SELECT count(*) FROM checked)
            ) USING (conversation_id, content_hash)
        )
        SELECT conversation_id, coalesce(list(policy_id) FILTER (policy_id IS NOT NULL), [])
        FROM unfinished LEFT JOIN settled USING (conversation_id, content_hash) GROUP BY ALL
        """,
        judging._asdict(),
    )
    return {id: [one for one in policies if one.id not in done] for id, done in rows.fetchall()}


def verdict_rows(scores: Sequence[Score], policies: Sequence[Policy], scored: Sequence[Packed]) -> Rows:
    """Encode verdicts as rows.

    `scored` holds their conversations as they are stored, which saves hashing each again.
    """
    verdicts = [verdict for score in scores for verdict in score.verdicts]
    if not verdicts:
        return Rows()
    fingerprints = {policy.id: _fingerprint(policy) for policy in policies}
    hashes = {one.id: one.content_hash for one in scored}
    columns = {name: list(map(attrgetter(name), verdicts)) for name in _FIELDS if name != "severity"}
    columns["conversation_id"] = [score.conversation.id for score in scores for _ in score.verdicts]
    columns["content_hash"] = [hashes[id] for id in columns["conversation_id"]]
    columns["policy_fingerprint"] = [fingerprints[verdict.policy_id] for verdict in verdicts]
    detailed = {policy.id for policy in policies if reads_details(policy)}
    columns["reads_details"] = [id in detailed for id in columns["policy_id"]]
    return Rows(columns)


def save_verdicts(db: Connection, rows: Rows, judging: Judging) -> None:
    if not rows:
        return
    stage(db, "redone", {name: rows[name] for name in ("conversation_id", "policy_id")})
    db.execute("""
        DELETE FROM stored_verdicts old USING redone
        WHERE old.conversation_id = redone.conversation_id AND old.policy_id = redone.policy_id
    """)
    stage(db, "fresh", rows)
    db.execute(
        """
        INSERT INTO stored_verdicts BY NAME
        SELECT *, if(stand_in OR decided_by = 'judge', ?, NULL) AS judged_with FROM fresh
        WHERE conversation_id IN (SELECT id FROM stored_conversations)  -- it may have been erased meanwhile
        """,
        [judging.name],
    )


def verdicts_by_conversation(
    db: Connection, query: str, parameters: Sequence[Any] = ()
) -> dict[str, list[Verdict]]:
    """The rows of a query over the view `verdicts`, in its order."""
    found = defaultdict(list)
    rows = db.execute(f"SELECT conversation_id, {', '.join(_FIELDS)} FROM ({query})", parameters)
    for id, *values in rows.fetchall():
        found[id].append(Verdict(*values))
    return found


# Another run may have scored the store meanwhile, with other policies under the same ids.
_IN_SCOPE = """(
    FROM verdicts SEMI JOIN chosen USING (conversation_id) SEMI JOIN (
        FROM checked SEMI JOIN current_policies ON id = policy_id AND fingerprint = policy_fingerprint
    ) USING (policy_id)
)"""
# A verdict that is missing must count against a pass. Finding those takes several times as long.
_WITH_MISSING = f"""(
    SELECT conversation_id, policy_id, coalesce(status, 'error') AS status,
        stand_in, reason, exercised
    FROM chosen CROSS JOIN checked LEFT JOIN {_IN_SCOPE} USING (conversation_id, policy_id)
)"""


def count_verdicts(db: Connection, ids: Sequence[str], policies: Sequence[Policy]) -> Tally:
    _stage_scope(db, ids, policies)
    kinds = _count_kinds(db, outcomes := _IN_SCOPE, policies)
    if kinds.total() != len(ids) * len(policies):
        kinds = _count_kinds(db, outcomes := _WITH_MISSING, policies)
    statuses = db.execute(f"""
        SELECT if(failed, 'fail', 'error'), count(*) FROM (
            SELECT bool_or(status = 'fail') AS failed FROM {outcomes}
            WHERE status IN ('fail', 'error') GROUP BY conversation_id
        ) GROUP BY ALL
    """).fetchall()
    statuses.append(("pass", len(ids) - sum(number for _, number in statuses)))
    query = f"SELECT count(DISTINCT conversation_id) FROM {_IN_SCOPE} WHERE reason = 'other_language'"
    [(unread,)] = db.execute(query).fetchall() if any(kind.reason for kind in kinds) else [(0,)]
    return Tally(Counter(dict(statuses)), kinds, count_incomplete(db, ids), unread)


def count_incomplete(db: Connection, ids: Sequence[str]) -> int:
    rows = db.execute("SELECT id FROM stored_conversations WHERE json_exists(details, '$.incomplete')")
    return len({id for (id,) in rows.fetchall()}.intersection(ids))


def stand_ins(db: Connection, ids: Sequence[str], policies: Sequence[Policy]) -> list[str]:
    """The policies with a current verdict that a rule gave in place of the judge."""
    _stage_scope(db, ids, policies)
    rows = db.execute(f"SELECT DISTINCT policy_id FROM {_IN_SCOPE} WHERE stand_in ORDER BY ALL")
    return [id for (id,) in rows.fetchall()]


def _count_kinds(db: Connection, outcomes: str, policies: Sequence[Policy]) -> Counter[Kind]:
    severities = {policy.id: policy.severity for policy in policies}
    query = f"""
        SELECT count(*), policy_id, status, stand_in IS TRUE, reason, exercised IS NOT FALSE
        FROM {outcomes} GROUP BY ALL
    """
    rows = db.execute(query).fetchall()
    return Counter({Kind(id, severities[id], *rest): number for number, id, *rest in rows})


def worst_conversations(
    db: Connection, ids: Sequence[str], policies: Sequence[Policy], limit: int
) -> list[str]:
    """The newest of those that failed, then of those that could not be checked."""
    _stage_scope(db, ids, policies)
    rows = db.execute(
        f"""
        SELECT id FROM {_IN_SCOPE} JOIN stored_conversations ON id = conversation_id
        WHERE status IN ('fail', 'error') GROUP BY id
        ORDER BY
            bool_or(status = 'fail' AND severity = 'critical') DESC, bool_or(status = 'fail') DESC,
            max(coalesce(started_at, ended_at, ingested_at)) DESC, id
        LIMIT ?
        """,
        [limit],
    )
    return [id for (id,) in rows.fetchall()]


def read_scores(db: Connection, ids: Sequence[str], policies: Sequence[Policy]) -> list[Scored]:
    """The current verdicts, labels included, in the order of `ids` and `policies`."""
    _stage_scope(db, ids, policies)
    found = verdicts_by_conversation(db, f"FROM {_IN_SCOPE}")
    query = "SELECT id, details -> 'incomplete' FROM stored_conversations WHERE id IN (FROM chosen)"
    gaps = dict(db.execute(query).fetchall())
    scores = []
    for id in ids:
        known = {verdict.policy_id: verdict for verdict in found.get(id, [])}
        verdicts = [known.get(one.id) or one.undecided("not_scored", _UNSCORED) for one in policies]
        incomplete = msgspec.json.decode(gaps.get(id) or "[]")
        scores.append(Scored(id, overall(verdict.status for verdict in verdicts), incomplete, verdicts))
    return scores


class Backlog(NamedTuple):
    unscored: int  # conversations with no current verdict at all
    awaiting_judge: int  # the others that have a policy which a judge has yet to decide


def count_backlog(db: Connection) -> Backlog:
    [row] = db.execute("""
        SELECT
            count(*) FILTER (decided IS NULL),
            count(*) FILTER (decided < (SELECT count(*) FROM current_policies))
        FROM stored_conversations LEFT JOIN (
            SELECT conversation_id AS id,
                count(*) FILTER (NOT stand_in AND (status != 'error' OR decided_by != 'judge')) AS decided
            FROM verdicts GROUP BY ALL
        ) USING (id)
    """).fetchall()
    return Backlog(*row)
