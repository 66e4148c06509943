"""Tables with a message a row: group the rows into conversations, and put each in order."""

from collections.abc import Sequence
from typing import Any

from agentregress.conversations.model import Conversation
from agentregress.conversations.parts import unwrap_parts
from agentregress.conversations.plain import conversation_of
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.row_order import in_order
from agentregress.conversations.speakers import read_transcript
from agentregress.conversations.values import SESSION_KEYS, Record, label


def session_of_row(row: Any) -> str | None:
    return label(row, *SESSION_KEYS, "chat_id") if isinstance(row, dict) else None


def split_by_id(rows: list[Record]) -> dict[str | None, list[Record]]:
    """Rows that name no session. An `id` that different speakers share is a conversation's, not a row's."""
    groups: dict[str | None, list[Record]] = {}
    for row in rows:
        groups.setdefault(label(row, "id", "ID", "Id"), []).append(row)
    shared = (len({label(row, "role", "speaker") for row in own}) > 1 for id, own in groups.items() if id)
    if None in groups or not any(shared):
        return {None: rows}
    return {id: [row | {"conversation_id": id} for row in own] for id, own in groups.items()}


def conversation_of_rows(rows: Sequence[Record]) -> Conversation:
    """The messages of one session, which are a record each."""
    id = session_of_row(rows[0])
    rows, started_at = in_order(rows)
    about = {
        "id": id or (label(rows[0], "id") if len(rows) == 1 else None),  # of a model's response
        "started_at": started_at,
        "user_id": rows[0].get("user_id"),
        "tags": with_replay_tag([], *rows),
    }
    # A table holds the parts of a message as JSON text.
    rows = [row | {"content": unwrap_parts(row["content"])} if "content" in row else row for row in rows]
    return conversation_of(about | {"messages": rows}, read_transcript(rows))
