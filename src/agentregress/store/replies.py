"""The cache of model replies, by a digest of the request."""

from datetime import datetime

import msgspec

from agentregress.llm.calls import Reply
from agentregress.store.database import Connection


def find_reply(db: Connection, key: str, fallback: str) -> Reply | None:
    """The reply under `key`, or else under `fallback`."""
    query = "SELECT reply FROM model_replies WHERE key IN ($1, $2) ORDER BY key <> $1, asked_at"
    rows = db.execute(query, [key, fallback]).fetchall()
    return msgspec.json.decode(rows[0][0], type=Reply) if rows else None


def save_reply(db: Connection, key: str, reply: Reply, now: datetime) -> None:
    db.execute("INSERT INTO model_replies VALUES (?, ?, ?)", [key, now, msgspec.json.encode(reply).decode()])
