"""Record which conversations a scoring reached at random. The view `rated_conversations` lists them."""

from collections.abc import Sequence
from datetime import datetime

from agentregress.policies.model import Policy
from agentregress.store.database import Connection, stage


def _stage(db: Connection, policies: Sequence[Policy], judge: str) -> None:
    judges = [judge if policy.judge or policy.rule is None else "" for policy in policies]
    stage(db, "staged_judges", {"policy_id": [policy.id for policy in policies], "judge": judges})
    db.execute("CREATE OR REPLACE TEMP TABLE judges AS FROM staged_judges")


def begin_shares(db: Connection, policies: Sequence[Policy], judge: str, ended: datetime | None) -> None:
    """Until `end_shares`, nothing that this scoring adds counts. `judge` is a fingerprint, or empty.

    The shares of an edited policy, or of another judge, are dropped, as their verdicts are being replaced.
    """
    _stage(db, policies, judge)
    db.execute("""
        DELETE FROM random_shares s USING judges j, current_policies p
        WHERE s.policy_id = j.policy_id AND p.id = j.policy_id
            AND (s.policy_fingerprint != p.fingerprint OR j.judge NOT IN ('', s.judge) OR cutoff = '')
    """)
    db.execute(
        """
        INSERT INTO random_shares
        SELECT id, fingerprint, judge,
            (SELECT coalesce(max(ingested_at), '-infinity') FROM stored_conversations),
            coalesce(?::TIMESTAMPTZ, 'infinity'), ''
        FROM judges JOIN current_policies ON id = policy_id
        """,
        [ended],
    )


def end_shares(db: Connection, policies: Sequence[Policy], judge: str, cutoff: str) -> None:
    """`cutoff` is the sample's. A policy's own is lower if the judge did not get that far."""
    _stage(db, policies, judge)
    db.execute(
        """
        CREATE OR REPLACE TEMP TABLE reached AS
        SELECT * REPLACE (least(?, unjudged) AS cutoff)
        FROM random_shares SEMI JOIN judges USING (policy_id, judge) LEFT JOIN (
            SELECT policy_id, min(md5(conversation_id)) AS unjudged FROM current_verdicts
            WHERE reason IN ('over_budget', 'no_judge') GROUP BY ALL
        ) USING (policy_id)
        WHERE cutoff = ''
        """,
        [cutoff],
    )
    db.execute("""
        DELETE FROM random_shares old USING reached
        WHERE old.policy_id = reached.policy_id AND old.judge = reached.judge AND old.cutoff <= reached.cutoff
            AND old.ingested_until <= reached.ingested_until AND old.ended_until <= reached.ended_until;
        INSERT INTO random_shares BY NAME SELECT * EXCLUDE (unjudged) FROM reached
    """)
