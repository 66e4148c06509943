"""Open, lock and query the DuckDB store.

DuckDB lets one process write, or several read, and refuses everyone else at once. So a connection lives for
one `with` block, never across a network or agent call, and whoever finds the file locked waits.
"""

import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

import msgspec

from agentregress.errors import InputError, StoreError
from agentregress.files.disk import make_folder
from agentregress.store import DEFAULT_PATH
from agentregress.store.migrations import FORMAT_VERSION, migrate, stored_version

# DuckDB is imported on first use, so that a replay can call the agent before it has loaded.
if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection as Connection
else:
    Connection = Any

__all__ = ["ROW_GROUP", "Connection", "Store", "bounded", "copy_rows", "fetch", "lock_timeout", "stage"]

T = TypeVar("T")
log = logging.getLogger(__name__)

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "memory_limit": "1GB",
}
# DuckDB merges small row groups at each commit, by writing them again. At its default of 122,880 rows,
# that rewrites every conversation several times over, and a gigabyte at once.
ROW_GROUP = 4096
# Within a process a file can be attached only once, so threads take turns.
_turn = threading.Lock()


class Store:
    """A path to a store. It holds nothing open, so it can be shared between threads. Do not nest blocks."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path or DEFAULT_PATH

    def exists(self) -> bool:
        return self.path.exists()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """One transaction, on a store that is created or migrated first if need be."""
        with _turn, self._explained():
            if not self.exists():
                self._create()
            with self._connect(read_only=False) as db:
                migrate(db, self.path)
                db.begin()
                yield db
                db.commit()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        if not self.exists():
            raise StoreError(
                f"There is no store at {self.path}. Run 'agentregress ingest' first, or pass --db."
            )
        with _turn, self._explained(), self._connect(read_only=True) as db:
            if stored_version(db, self.path) == FORMAT_VERSION:
                yield db
                return
        with self.write():
            pass
        with self.read() as db:
            yield db

    def compact(self) -> None:
        """Rewrite the file. Until then, DuckDB keeps the bytes of deleted rows in blocks it may reuse."""
        draft = self.path.with_name(f"{self.path.name}.compacting")
        with _turn, self._explained(), self._connect(read_only=False) as db:
            leftovers = [draft, draft.with_name(f"{draft.name}.wal")]
            try:
                for path in leftovers:
                    path.unlink(missing_ok=True)
                db.execute("CHECKPOINT")
                _attach(db, draft, "compacted")
                db.execute("COPY FROM DATABASE store TO compacted; DETACH compacted")
                shutil.copymode(self.path, draft)
                draft.replace(self.path.resolve())  # while the lock is held, so that no write is lost
            finally:
                for path in leftovers:
                    path.unlink(missing_ok=True)

    def _create(self) -> None:
        """Build the store in a temporary file and link it in, so that a kill cannot leave half a file."""
        make_folder(self.path.parent)
        draft = self.path.with_name(f"new-{uuid4().hex[:12]}.duckdb")
        try:
            with _session(self.path) as db:
                _attach(db, draft, "store")
                migrate(db.execute("USE store"), self.path)
                db.execute("CHECKPOINT")  # only the file is linked, not its log
            try:
                self.path.hardlink_to(draft)  # unlike a rename, this loses to a store made meanwhile
            except OSError:
                if not self.exists():  # a file system without links
                    draft.rename(self.path)
        finally:
            draft.unlink(missing_ok=True)
            draft.with_name(f"{draft.name}.wal").unlink(missing_ok=True)

    @contextmanager
    def _connect(self, *, read_only: bool) -> Iterator[Connection]:
        with _session(self.path) as db:
            _attach_when_free(db, self.path, read_only=read_only)
            yield db.execute("USE store; SET TimeZone = 'UTC'; SET enable_progress_bar = false")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.OperationalError, duckdb.FatalException, OSError) as error:
            raise StoreError(
                f"{self.path}: {error}. Nothing of this step was saved. Check the path and the free space."
            ) from None


@lru_cache(maxsize=1)
def _instance(path: Path) -> Connection:
    """The DuckDB instance for a store.

    Starting DuckDB takes far longer than attaching a file, so one instance serves a store's blocks.
    """
    import duckdb

    return duckdb.connect(config=_SETTINGS | {"temp_directory": f"{path}.tmp"})


@contextmanager
def _session(path: Path) -> Iterator[Connection]:
    """A cursor on the store's instance.

    Afterwards nothing is attached, so the file is free for other processes.
    """
    import duckdb

    instance, is_reusable = _instance(path.absolute()), False
    try:
        with instance.cursor() as db:
            yield db
        with suppress(duckdb.Error):  # a checkpoint that fails loses nothing: the log has what was committed
            instance.execute("DETACH store")
            # A user's query runs with this off, and it cannot be turned on again.
            [(is_reusable,)] = instance.execute("SELECT current_setting('enable_external_access')").fetchall()
    finally:
        if not is_reusable:
            _instance.cache_clear()
            instance.close()


def _attach(db: Connection, path: Path, name: str, *, read_only: bool = False) -> None:
    quoted = str(path).replace("'", "''")
    db.execute(f"ATTACH '{quoted}' AS {name} ({'READ_ONLY' if read_only else f'ROW_GROUP_SIZE {ROW_GROUP}'})")


def _attach_when_free(db: Connection, path: Path, *, read_only: bool) -> None:
    import duckdb

    patience = lock_timeout()
    started, told = time.monotonic(), False
    while True:
        try:
            return _attach(db, path, "store", read_only=read_only)
        except duckdb.IOException as error:
            # DuckDB has no exception type for a lock conflict.
            if not any(words in str(error) for words in ("set lock", "already open")):
                raise
            waited = time.monotonic() - started
            if waited >= patience:
                raise StoreError(
                    f"{path} is locked by another process, and stayed so for {patience:g} s. "
                    "Close it there, or raise AGENTREGRESS_LOCK_TIMEOUT. "
                    f"DuckDB says: {str(error).partition(' See also')[0]}"
                ) from None
            if waited > 2 and not told:
                log.warning("Waiting for %s, which another process has locked.", path)
                told = True
            time.sleep(0.02)


def lock_timeout() -> float:
    try:
        return float(os.environ.get("AGENTREGRESS_LOCK_TIMEOUT") or 30)
    except ValueError:
        raise InputError("AGENTREGRESS_LOCK_TIMEOUT must be a number of seconds.") from None


class _ArrowStream:
    """Shows DuckDB only a frame's Arrow stream; given the frame itself, it would import pyarrow."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __arrow_c_stream__(self, requested_schema: object = None) -> Any:
        return self._frame.__arrow_c_stream__(requested_schema)


def stage(db: Connection, name: str, columns: dict[str, Sequence[Any]]) -> None:
    """Make Python columns queryable as the view `name`. This is far faster than `executemany`.

    Bytes become text. JSON travels to and from the store as UTF-8, since a `str` costs two conversions.
    """
    from agentregress.frames import pl

    frame = pl.DataFrame(columns, strict=False).cast({pl.Null: pl.String, pl.Binary: pl.String})
    db.register(name, _ArrowStream(frame))


def bounded(db: Connection, rows: str) -> str:
    """`rows`, which is `TABLE WHERE CONDITION`, narrowed to the range of the table that now holds them.

    Only the condition's columns are searched for it. Without it, DuckDB unpacks the text of the whole table.
    """
    [(first, last)] = db.execute(f"SELECT min(rowid), max(rowid) FROM {rows}").fetchall()
    return f"{rows} AND false" if first is None else f"{rows} AND rowid BETWEEN {first} AND {last}"


def copy_rows(db: Connection, name: str, rows: str, columns: str = "*") -> None:
    """Make the temporary table `name` from `rows`, as `bounded` takes them."""
    db.execute(f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT {columns} FROM {bounded(db, rows)}")


def fetch(db: Connection, shape: type[T], query: str, parameters: Sequence[Any] = ()) -> list[T]:
    """The rows of `query` as structs, matched by column name."""
    cursor = db.execute(query, parameters)
    names = [column[0] for column in cursor.description]
    return [msgspec.convert(dict(zip(names, row, strict=True)), shape) for row in cursor.fetchall()]
