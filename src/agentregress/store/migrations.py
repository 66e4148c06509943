"""The store's format versions.

A version is a folder of SQL files under `schema/`, run in name order, in one transaction with the row that
records it. Once released, a folder never changes: add the next one to `STEPS`.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from agentregress.errors import StoreError

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

STEPS = [Path(__file__).parent / "schema" / name for name in ("v1", "v2", "v3")]
FORMAT_VERSION = len(STEPS)


def stored_version(db: "DuckDBPyConnection", path: Path) -> int:
    """The format version of an open store. One from a newer release is refused before it is touched."""
    import duckdb

    try:
        [(version,)] = db.execute("SELECT max(version) FROM migrations").fetchall()
    except (duckdb.CatalogException, duckdb.BinderException):
        if db.execute("SHOW TABLES").fetchall():
            raise StoreError(
                f"{path} is a database, but not an AgentRegress store. Pass another --db."
            ) from None
        return 0
    if version > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version}, from a newer AgentRegress; this one reads up to "
            f"version {FORMAT_VERSION}. Upgrade AgentRegress, or pass another --db."
        )
    return int(version)


def migrate(db: "DuckDBPyConnection", path: Path) -> None:
    done = stored_version(db, path)
    for version, folder in enumerate(STEPS[done:], start=done + 1):
        db.begin()
        db.execute(
            "CREATE TABLE IF NOT EXISTS migrations (version INTEGER, name TEXT, applied_at TIMESTAMPTZ)"
        )
        for script in sorted(folder.glob("*.sql")):
            db.execute(script.read_text(encoding="utf-8"))
        db.execute("INSERT INTO migrations VALUES (?, ?, now())", [version, folder.name])
        db.commit()
