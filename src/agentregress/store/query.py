"""Users' own SQL, which can read the store and nothing else."""

from typing import Any

import duckdb

from agentregress.conversations.model import as_data
from agentregress.errors import InputError
from agentregress.store.database import Store

_READING = (duckdb.StatementType.SELECT, duckdb.StatementType.EXPLAIN)


def run_query(store: Store, query: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Column names, which are distinct, and rows. JSON columns come as data."""
    with store.read() as db:
        try:
            statements = db.extract_statements(query)
            if len(statements) != 1 or statements[0].type not in _READING:
                raise InputError("'sql' is read-only and runs one query. Give a single SELECT.")
            # A read-only connection could still write files or fetch extensions.
            db.execute("SET enable_external_access = false")
            cursor = db.execute(query)
            columns, rows = cursor.description, cursor.fetchall()
        except duckdb.Error as error:
            raise InputError(f"{error}\nThe stable views are conversations, messages and verdicts.") from None
    names: list[str] = []
    for name, *_ in columns:
        names.append(f"{name}_{len(names) + 1}" if name in names else name)
    is_json = [str(kind) == "JSON" for _, kind, *_ in columns]
    return names, [
        tuple(as_data(cell) if json else cell for cell, json in zip(row, is_json, strict=True))
        for row in rows
    ]
