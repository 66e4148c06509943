"""What models have cost."""

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import astuple

from agentregress.llm.usage import Usage
from agentregress.store.database import Connection


def save_spend(db: Connection, spend: Mapping[tuple[str, str], Usage], now: datetime) -> None:
    """`spend` is by model and purpose."""
    for (model, purpose), usage in spend.items():
        row = [now, model, purpose, *astuple(usage)]
        db.execute("INSERT INTO model_spend VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def spend_since(db: Connection, since: datetime | None = None) -> Usage:
    query = """
        SELECT sum(calls), sum(input_tokens), sum(cached_tokens), sum(output_tokens), sum(dollars)
        FROM model_spend WHERE $1::TIMESTAMPTZ IS NULL OR spent_at >= $1 GROUP BY dollars IS NULL
    """
    return sum((Usage(*row) for row in db.execute(query, [since]).fetchall()), Usage())
