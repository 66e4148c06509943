"""Record and sum what model calls cost."""

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import astuple

from agentregress import times
from agentregress.llm.usage import Usage
from agentregress.store.database import Connection, Store


def save_spend(db: Connection, spend: Mapping[tuple[str, str], Usage], now: datetime) -> None:
    """Add `spend`, which is by model and purpose."""
    for (model, purpose), usage in spend.items():
        row = [now, model, purpose, *astuple(usage)]
        db.execute("INSERT INTO model_spend VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)


def record_spend(store: Store, spend: Mapping[tuple[str, str], Usage]) -> None:
    """As `save_spend`, in a transaction of its own."""
    with store.write() as db:
        save_spend(db, spend, times.now())


def spend_since(db: Connection, since: datetime | None = None) -> Usage:
    query = """
        SELECT sum(calls), sum(input_tokens), sum(cached_tokens), sum(output_tokens), sum(dollars)
        FROM model_spend WHERE $1::TIMESTAMPTZ IS NULL OR spent_at >= $1 GROUP BY dollars IS NULL
    """
    return sum((Usage(*row) for row in db.execute(query, [since]).fetchall()), Usage())
