"""Find stored conversations by their tool calls: the search of `conversations.related`, and the latest."""

import re
from collections.abc import Collection

from agentregress.conversations.model import Conversation
from agentregress.conversations.related import MOST, MOST_PER_CUSTOMER, MOST_PER_TOOL, WINDOW, Search
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Connection, Store

_TOOLS = """list_distinct(regexp_extract_all(messages, '"function":[{]"name":"([^"]*)"', 1))"""
# Only a range of rows has its messages read. Other rows are found by their user id alone.
_QUERY = """
    WITH near AS MATERIALIZED (
        SELECT rowid AS place, id, $ids != '' AND regexp_matches(messages, $ids, 'i') AS mentions,
            {tools} AS tools
        FROM stored_conversations WHERE rowid BETWEEN {centre} - {window} AND {centre} + {window}
    ), ranked AS (
        (
            FROM (
                SELECT place, id, 0 AS rank FROM near WHERE mentions OR place = {centre}
                UNION SELECT rowid, id, 0 FROM stored_conversations WHERE user_id = $user
            )
            ORDER BY abs(place - {centre}), place LIMIT $per_customer
        )
        UNION ALL
        SELECT place, id, row_number() OVER (PARTITION BY tool ORDER BY abs(place - {centre}), place) AS rank
        FROM (SELECT place, id, unnest(tools) AS tool FROM near) QUALIFY rank <= $per_tool
    )
    SELECT id, abs(place - {centre}) <= {window}
    FROM (SELECT place, id FROM ranked GROUP BY ALL ORDER BY min(rank), place LIMIT $most) ORDER BY place
"""


def tools_of_latest(db: Connection) -> list[set[str]]:
    """The tools that each of the conversations stored last has called, newest first, if it called any."""
    [(last,)] = db.execute("SELECT coalesce(max(rowid), 0) FROM stored_conversations").fetchall()
    rows = db.execute(f"""
        SELECT {_TOOLS} FROM stored_conversations WHERE rowid > {last - WINDOW}
        ORDER BY coalesce(started_at, ingested_at) DESC, rowid DESC
    """)
    return [set(tools) for (tools,) in rows.fetchall() if tools]


def search_in_store(store: Store) -> Search:
    def search(own: Conversation, ids: Collection[str]) -> list[Conversation]:
        with store.read() as db:
            return _related(db, own, ids)

    return search


def _related(db: Connection, own: Conversation, ids: Collection[str]) -> list[Conversation]:
    """A conversation that is not stored counts as the latest."""
    [(centre,)] = db.execute(
        "SELECT coalesce(min(rowid) FILTER (id = ?), max(rowid), 0) FROM stored_conversations", [own.id]
    ).fetchall()
    values = {
        "ids": "|".join(map(re.escape, sorted(ids))),
        "user": own.user_id,
        "per_customer": MOST_PER_CUSTOMER,
        "per_tool": MOST_PER_TOOL,
        "most": MOST,
    }
    rows = db.execute(_QUERY.format(centre=centre, window=WINDOW, tools=_TOOLS), values).fetchall()
    # One read of rows that lie far apart would unpack all that is between them.
    reads = [[id for id, is_near in rows if is_near], *([id] for id, is_near in rows if not is_near)]
    found = {one.id: one for some in reads for one in get_conversations(db, some)}
    return [found[id] for id, _ in rows]
