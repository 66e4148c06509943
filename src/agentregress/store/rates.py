"""How often each policy is violated, by day and by release."""

from collections import defaultdict
from datetime import date, timedelta

import msgspec

from agentregress.policies.verdicts import Reason
from agentregress.store.database import Connection, fetch

DAYS, RELEASES = 30, 8

# Only what was decided is counted: a verdict that could not be reached says nothing about the rate.
# Nor is a conversation that was checked only because it is a suspect.
_DECIDED = """
    SELECT policy_id, status = 'fail' AS violated, release, seen_at, seen_at::DATE AS day
    FROM verdicts JOIN rated_conversations USING (policy_id, conversation_id) WHERE status != 'error'
"""


class Rate(msgspec.Struct):
    label: str
    violations: int = 0
    conversations: int = 0

    @property
    def share(self) -> float:
        return self.violations / self.conversations if self.conversations else 0.0


class PolicyRates(msgspec.Struct):
    policy_id: str
    overall: Rate
    by_day: list[Rate]
    by_release: list[Rate]


def policy_rates(db: Connection) -> list[PolicyRates]:
    """Each policy's violation rates.

    Worst first. The days are the last that have conversations; the releases are the newest, in order.
    """
    rows = db.execute(f"""
        SELECT policy_id, day, release, count(*) FILTER (violated), count(*), min(seen_at)
        FROM ({_DECIDED}) GROUP BY ALL ORDER BY min(seen_at), release
    """).fetchall()
    if not rows:
        return []
    counts: dict[tuple[str, date | str | None], list[int]] = defaultdict(lambda: [0, 0])
    for policy, day, release, violations, conversations, _ in rows:
        for part in {None, day, release}:
            counts[policy, part][0] += violations
            counts[policy, part][1] += conversations
    first, last = rows[0][1], rows[-1][1]
    days = [day for back in reversed(range(DAYS)) if (day := last - timedelta(days=back)) >= first]
    releases = list(dict.fromkeys(row[2] for row in rows if row[2]))[-RELEASES:]
    rates = [
        PolicyRates(
            policy,
            Rate("all", *counts[policy, None]),
            [Rate(day.isoformat(), *counts[policy, day]) for day in days],
            [Rate(release, *counts[policy, release]) for release in releases],
        )
        for policy in sorted({row[0] for row in rows})
    ]
    return sorted(rates, key=lambda one: -one.overall.share)


class Undecided(msgspec.Struct):
    """One reason why verdicts are `error`."""

    conversations: int
    by_judge: bool
    reason: str  # the explanation of the example
    example_id: str
    code: Reason | None


def undecided(db: Connection) -> list[Undecided]:
    """The reasons for `error` verdicts, commonest first."""
    query = """
        SELECT count(DISTINCT conversation_id) AS conversations,
            coalesce(decided_by = 'judge', false) AS by_judge, v.reason AS code,
            first(explanation ORDER BY conversation_id, policy_id) AS reason,
            min(conversation_id) AS example_id
        FROM verdicts v WHERE status = 'error' GROUP BY by_judge, code ORDER BY conversations DESC, code
    """
    return fetch(db, Undecided, query)
