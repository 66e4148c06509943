"""The stable views as Parquet, one file for each view and day.

Each file carries a digest of what it was made from. So a repeated export writes only the days that changed,
one that was killed goes on where it stopped, and a file that is not ours is never touched.
"""

from contextlib import suppress
from pathlib import Path

import duckdb
import msgspec
from filelock import FileLock, Timeout

from agentregress.errors import InputError
from agentregress.store.database import Connection, Store, lock_timeout
from agentregress.store.migrations import FORMAT_VERSION

_MARK = "agentregress_digest"
_DAY = "coalesce(started_at, ended_at, ingested_at)::DATE::TEXT"
# For each day, its number of rows and a sum that changes with them. Messages are not unpacked for this.
_CONTENTS = {
    "conversations": f"""
        SELECT {_DAY}, count(*), sum(hash(id, content_hash, details_hash, updated_at))
        FROM stored_conversations GROUP BY ALL
    """,
    "messages": f"""
        SELECT {_DAY}, sum(turns), sum(hash(id, content_hash)) FROM stored_conversations GROUP BY ALL
    """,
    "verdicts": f"""
        SELECT {_DAY}, count(*), sum(hash(v))
        FROM verdicts v JOIN stored_conversations ON id = conversation_id GROUP BY ALL
    """,
}


class Exported(msgspec.Struct):
    """The number of rows of one view, and of daily files written, unchanged and removed."""

    rows: int = 0
    written: int = 0
    unchanged: int = 0
    removed: int = 0


def export(store: Store, folder: Path) -> dict[str, Exported]:
    """Make `folder` mirror the store as it is at one moment. Days that it no longer has are removed."""
    with store.read() as db:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock", timeout=lock_timeout()):
                present = {view: _present(folder / view) for view in _CONTENTS}
                return {view: _export_view(db, view, folder / view, present[view]) for view in _CONTENTS}
        except Timeout:
            raise InputError(f"{folder}: another export is writing there. Wait for it.") from None
        except (OSError, duckdb.IOException) as error:
            raise InputError(
                f"{folder}: cannot be written: {error}. Check the path and the free space."
            ) from None


def _present(folder: Path) -> dict[Path, str]:
    """The digest of each file that an earlier export left."""
    from agentregress.frames import pl

    digests = {}
    for path in folder.glob("day=*/data.parquet"):
        with suppress(pl.exceptions.PolarsError, KeyError), path.open("rb") as file:
            digests[path] = pl.read_parquet_metadata(file)[_MARK]
        if path not in digests:
            raise InputError(f"{path} was not written by export-store. Move it, or choose another folder.")
    return digests


def _export_view(db: Connection, view: str, folder: Path, present: dict[Path, str]) -> Exported:
    done, stale = Exported(), dict(present)
    for day, rows, total in db.execute(_CONTENTS[view]).fetchall():
        path, digest = folder / f"day={day}" / "data.parquet", f"{FORMAT_VERSION}-{rows}-{total}"
        done.rows += rows
        if stale.pop(path, None) == digest:
            done.unchanged += 1
        else:
            _write_day(db, view, day, digest, path)
            done.written += 1
    for path in stale:
        path.unlink()
        with suppress(OSError):  # something else is kept there
            path.parent.rmdir()
        done.removed += 1
    return done


def _write_day(db: Connection, view: str, day: str, digest: str, path: Path) -> None:
    draft = path.parent.parent.parent.absolute() / ".part"  # outside of what a warehouse reads
    try:
        db.execute(
            f"""
            COPY ({_one_day_of(db, view)}) TO $draft (
                FORMAT parquet, COMPRESSION zstd, USE_TMP_FILE false, KV_METADATA {{{_MARK}: '{digest}'}}
            )
            """,
            {"day": day, "draft": str(draft)},
        )
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _one_day_of(db: Connection, view: str) -> str:
    that_day = f"FROM main.stored_conversations WHERE {_DAY} = $day"
    if view == "verdicts":
        return f"FROM verdicts WHERE conversation_id IN (SELECT id {that_day})"
    # Given a filter from outside, DuckDB would first unpack the JSON of every day. So it goes underneath.
    [(definition,)] = db.execute("SELECT sql FROM duckdb_views() WHERE view_name = ?", [view]).fetchall()
    return f"WITH stored_conversations AS ({that_day}) {definition.partition(' AS ')[2].rstrip('; ')}"
