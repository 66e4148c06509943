"""Which failing conversations `watch` has still to report."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from agentregress.store.database import Connection, stage


def begin_watching(db: Connection, now: datetime) -> None:
    """On the first watch of a store, mark earlier failures as reported."""
    if not db.execute("FROM first_watch").fetchall():
        db.execute("INSERT INTO first_watch VALUES (?)", [now])
        db.execute(
            "INSERT INTO watched_failures SELECT DISTINCT conversation_id FROM verdicts "
            "WHERE status = 'fail' AND severity != 'informational'"
        )


def unreported_failures(db: Connection, severities: Iterable[str]) -> list[str]:
    """Conversation ids, newest first."""
    query = """
        SELECT id FROM stored_conversations WHERE id IN (
            SELECT conversation_id FROM verdicts ANTI JOIN watched_failures USING (conversation_id)
            WHERE status = 'fail' AND severity != 'informational' AND list_contains(?, severity)
        )
        ORDER BY coalesce(started_at, ended_at, ingested_at) DESC, id
    """
    return [id for (id,) in db.execute(query, [list(severities)]).fetchall()]


def mark_reported(db: Connection, ids: Sequence[str]) -> None:
    stage(db, "reported", {"conversation_id": ids})
    db.execute("INSERT INTO watched_failures FROM reported")
