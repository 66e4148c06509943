"""List the store's conversations without reading them."""

from collections.abc import Iterator
from datetime import UTC, datetime

from agentregress.store.database import Connection
from agentregress.triage.scope import Listed

_PAGE = 10_000


def list_conversations(db: Connection) -> Iterator[Listed]:
    """Oldest first."""
    cursor = db.execute("""
        SELECT id, epoch(coalesce(started_at, ended_at, ingested_at)) AS seen_at, release
        FROM stored_conversations ORDER BY seen_at, id
    """)
    while rows := cursor.fetchmany(_PAGE):
        for id, seconds, release in rows:
            yield Listed(id, datetime.fromtimestamp(seconds, UTC), release)
