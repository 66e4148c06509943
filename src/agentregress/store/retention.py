"""Deleting conversations, with all that was derived from them."""

from datetime import datetime

from agentregress.store.conversations import delete_conversations
from agentregress.store.database import Connection
from agentregress.store.span_messages import delete_spans

_SEEN_AT = "coalesce(ended_at, started_at, ingested_at)"


def _ids(db: Connection, query: str, *parameters: object) -> list[str]:
    return [id for (id,) in db.execute(query, parameters).fetchall()]


def older_than(db: Connection, moment: datetime) -> list[str]:
    return _ids(db, f"SELECT id FROM stored_conversations WHERE {_SEEN_AT} < ?", moment)


def of_user(db: Connection, user_id: str) -> list[str]:
    """A user's conversations, including those that were only judged or labelled from a file."""
    tables = _ids(
        db,
        """
        SELECT table_name FROM duckdb_columns() SEMI JOIN duckdb_tables() USING (table_oid)
        WHERE column_name IN ('user_id', 'conversation_id') GROUP BY ALL HAVING count(*) = 2
        """,
    )
    queries = ["SELECT id FROM stored_conversations WHERE user_id = $1"]
    queries += [f'SELECT conversation_id FROM "{table}" WHERE user_id = $1' for table in tables]
    return _ids(db, " UNION ".join(queries), user_id)


def delete_older_than(db: Connection, moment: datetime) -> int:
    delete_conversations(db, ids := older_than(db, moment))
    unattached = "(conversation_id IS NULL OR conversation_id NOT IN (SELECT id FROM stored_conversations))"
    delete_spans(db, f"{unattached} AND coalesce(started_at, received_at) < ?", [moment])
    for statement in (
        f"DELETE FROM feedback WHERE {unattached} AND received_at < ?",
        f"DELETE FROM opinions WHERE {unattached} AND judged_at < ?",
        f"DELETE FROM batched_opinions WHERE {unattached} AND submitted_at < ?",
        "DELETE FROM stored_test_results WHERE suite_run_id IN "
        "(SELECT id FROM stored_suite_runs WHERE started_at < ?)",
        "DELETE FROM stored_suite_runs WHERE started_at < ?",
        "DELETE FROM model_replies WHERE asked_at < ?",
        "DELETE FROM pulls WHERE pulled_at < ?",
        "DELETE FROM nights WHERE started_at < ?",
    ):
        db.execute(statement, [moment])
    return len(ids)


def erase_user(db: Connection, user_id: str, now: datetime) -> int:
    delete_conversations(db, ids := of_user(db, user_id))
    db.execute("DELETE FROM model_replies")  # a reply draws on many conversations, and may quote any
    db.execute("INSERT INTO erasures VALUES (sha256(?), ?)", [user_id, now])
    return len(ids)


def erase_again(db: Connection) -> list[str]:
    """Delete what a source has brought back of erased users. What they have said since then stays."""
    query = """
        SELECT DISTINCT id FROM stored_conversations JOIN erasures ON user_hash = sha256(user_id)
        WHERE coalesce(started_at <= erased_at, true)
    """
    delete_conversations(db, ids := _ids(db, query))
    return ids
