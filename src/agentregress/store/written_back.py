"""Which verdicts the tracing services have been sent."""

from collections.abc import Sequence

import msgspec

from agentregress.store.database import Connection, fetch, stage


class Unsent(msgspec.Struct):
    conversation_id: str
    policy_id: str
    status: str
    comment: str
    by_judge: bool
    target: str
    environment: str | None
    hash: str


def unsent(db: Connection, project: str) -> list[Unsent]:
    """Passes and failures that `project` lacks, and any verdict that replaces one it may have."""
    db.execute(
        """
        INSERT INTO written_back BY NAME
        SELECT $1 AS project, conversation_id, policy_id, target
        FROM verdicts JOIN (
            SELECT conversation_id, json_object(
                'trace_id', first(trace_id ORDER BY started_at, span_id),
                'span_id', first(span_id ORDER BY started_at, span_id)
                    FILTER (coalesce(span ->> 'kind', '') NOT IN ('trace', 'log')),
                'session_id', max(session_id) FILTER (session_id = conversation_id),
                'started_at', strftime(coalesce(min(started_at), min(received_at)), '%Y-%m-%dT%H:%M:%S.%fZ')
            ) AS target
            FROM spans WHERE project = $1 GROUP BY conversation_id
        ) USING (conversation_id)
        ANTI JOIN (FROM written_back WHERE project = $1) USING (conversation_id, policy_id)
        WHERE status IN ('pass', 'fail')
        """,
        [project],
    )
    query = """
        SELECT conversation_id, policy_id, status::TEXT AS status, target, decided_by = 'judge' AS by_judge,
            concat('Turn ' || turn || ': ', explanation) AS comment, md5(concat(status, comment)) AS hash,
            (SELECT environment FROM conversations WHERE id = verdicts.conversation_id) AS environment
        FROM verdicts JOIN written_back USING (conversation_id, policy_id)
        WHERE project = ? AND sent IS DISTINCT FROM hash ORDER BY conversation_id, policy_id
    """
    return fetch(db, Unsent, query, [project])


def mark_sent(db: Connection, project: str, verdicts: Sequence[Unsent]) -> None:
    names = ("conversation_id", "policy_id", "hash")
    stage(db, "accepted", {name: [getattr(verdict, name) for verdict in verdicts] for name in names})
    db.execute(
        """
        UPDATE written_back old SET sent = new.hash FROM accepted new
        WHERE project = ? AND old.conversation_id = new.conversation_id AND old.policy_id = new.policy_id
        """,
        [project],
    )
