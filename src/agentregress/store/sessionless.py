"""A sample of the conversations that were stitched from a trace with no session."""

from collections.abc import Collection

from agentregress.conversations.model import Conversation
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Connection, stage

_MOST = 500


def latest_sessionless(db: Connection, trace_ids: Collection[str]) -> list[Conversation]:
    """The latest conversations that are named for one of these traces, by start time."""
    if len(trace_ids) < 2:
        return []
    stage(db, "wanted", {"id": list(trace_ids)})
    query = (
        "SELECT id FROM stored_conversations SEMI JOIN wanted USING (id) ORDER BY started_at DESC, id LIMIT ?"
    )
    return get_conversations(db, [id for (id,) in reversed(db.execute(query, [_MOST]).fetchall())])
