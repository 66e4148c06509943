"""The cache of the judge's opinions, and the requests that are waiting in batches."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import msgspec

from agentregress.llm.calls import Reply
from agentregress.policies.verdicts import Verdict
from agentregress.store.database import Connection, stage

_verdict = msgspec.json.Decoder(Verdict)
_KEYS = "(SELECT unnest(string_split(?, ',')))"  # unlike `stage`, spares a fully cached run the polars import


class Opinion(NamedTuple):
    key: str
    conversation_id: str
    user_id: str | None
    verdict: Verdict


class Order(NamedTuple):
    """An opinion that was asked for in a batch."""

    key: str
    conversation_id: str
    user_id: str | None
    batch_id: str
    request_id: str
    model: str
    reply: Reply | None = None


def find_opinions(db: Connection, keys: Sequence[str]) -> dict[str, Verdict]:
    rows = db.execute(f"SELECT key, verdict FROM opinions WHERE key IN {_KEYS}", [",".join(keys)])
    return {key: _verdict.decode(verdict) for key, verdict in rows.fetchall()}


def save_opinions(db: Connection, opinions: Sequence[Opinion], now: datetime) -> None:
    if opinions:
        keys, ids, users, verdicts = zip(*opinions, strict=True)
        encoded = [msgspec.json.encode(verdict).decode() for verdict in verdicts]
        stage(db, "incoming", {"key": keys, "conversation_id": ids, "user_id": users, "verdict": encoded})
        db.execute("INSERT INTO opinions BY NAME SELECT *, ? AS judged_at FROM incoming", [now])


def find_orders(db: Connection, keys: Sequence[str]) -> dict[str, Order]:
    query = f"SELECT {', '.join(Order._fields)} FROM batched_opinions WHERE key IN {_KEYS}"
    rows = db.execute(query, [",".join(keys)]).fetchall()
    return {
        row[0]: Order._make([*row[:-1], row[-1] and msgspec.json.decode(row[-1], type=Reply)]) for row in rows
    }


def save_orders(db: Connection, orders: Sequence[Order], now: datetime) -> None:
    stage(db, "incoming", {name: [getattr(order, name) for order in orders] for name in Order._fields})
    db.execute("INSERT INTO batched_opinions BY NAME SELECT *, ? AS submitted_at FROM incoming", [now])


def rename_batch(db: Connection, batch_id: str, new_id: str) -> None:
    db.execute("UPDATE batched_opinions SET batch_id = ? WHERE batch_id = ?", [new_id, batch_id])


def batch_requests(db: Connection, batch_id: str) -> dict[str, datetime]:
    """By request id, when it was submitted."""
    query = "SELECT DISTINCT request_id, submitted_at FROM batched_opinions WHERE batch_id = ?"
    return dict(db.execute(query, [batch_id]).fetchall())


def save_replies(db: Connection, batch_id: str, replies: dict[str, Reply]) -> None:
    """Close a batch. Orders that got no reply are dropped, so that they are asked again."""
    encoded = [msgspec.json.encode(reply).decode() for reply in replies.values()]
    stage(db, "incoming", {"request_id": list(replies), "reply": encoded})
    db.execute(
        """
        UPDATE batched_opinions old SET reply = new.reply FROM incoming new
        WHERE batch_id = ? AND old.request_id = new.request_id
        """,
        [batch_id],
    )
    db.execute("DELETE FROM batched_opinions WHERE batch_id = ? AND reply IS NULL", [batch_id])


def drop_orders(db: Connection, keys: Sequence[str]) -> None:
    if keys:
        db.execute(f"DELETE FROM batched_opinions WHERE key IN {_KEYS}", [",".join(keys)])


def pending_batches(db: Connection) -> list[str]:
    """The ids of batches whose results have not been fetched, oldest first."""
    query = (
        "SELECT batch_id FROM batched_opinions WHERE reply IS NULL GROUP BY ALL ORDER BY min(submitted_at)"
    )
    return [id for (id,) in db.execute(query).fetchall()]
