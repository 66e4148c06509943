"""The record of unattended runs, and of the alerts that they sent."""

from datetime import datetime, timedelta

import msgspec

from agentregress.store.database import Connection, fetch


class Night(msgspec.Struct):
    started_at: datetime
    exit_code: int | None = None
    conversations: int = 0
    news: int = 0
    new_tests: int = 0
    dollars: float | None = None


def save_night(db: Connection, night: Night) -> None:
    db.execute("DELETE FROM nights WHERE started_at = ?", [night.started_at])
    db.execute("INSERT INTO nights VALUES (?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(night))


def recent_nights(db: Connection, limit: int) -> list[Night]:
    """The latest nightly runs, newest first."""
    return fetch(db, Night, "FROM nights ORDER BY started_at DESC LIMIT ?", [limit])


def new_without_violation(db: Connection, now: datetime, settle: timedelta, limit: int) -> set[str]:
    """The newest conversations that broke no policy, of those that changed or settled since the last run."""
    query = """
        SELECT id FROM (
            SELECT id, updated_at, coalesce(ended_at, started_at) + to_seconds($2::DOUBLE) AS settled_at
            FROM stored_conversations
        ) ANTI JOIN (FROM verdicts WHERE status = 'fail') ON id = conversation_id
        WHERE coalesce(settled_at <= $1, true) AND greatest(updated_at, settled_at) > (
            SELECT coalesce(max(started_at), '-infinity') FROM nights WHERE exit_code IS NOT NULL
        )
        ORDER BY coalesce(settled_at, updated_at) DESC, id LIMIT $3
    """
    return {id for (id,) in db.execute(query, [now, settle.total_seconds(), limit]).fetchall()}


def sent_alerts(db: Connection, channel: str) -> set[tuple[str, datetime | None]]:
    return set(db.execute("SELECT incident_id, fixed_at FROM alerts WHERE channel = ?", [channel]).fetchall())


def save_alert(db: Connection, incident_id: str, fixed_at: datetime | None, channel: str) -> None:
    db.execute("INSERT INTO alerts VALUES (?, ?, ?)", [incident_id, fixed_at, channel])


def violating_conversations(db: Connection, incident_id: str) -> list[str]:
    """The ids of an incident's conversations, newest first."""
    query = """
        SELECT conversation_id FROM violations WHERE incident_id = ?
        GROUP BY ALL ORDER BY max(seen_at) DESC, conversation_id
    """
    return [id for (id,) in db.execute(query, [incident_id]).fetchall()]
