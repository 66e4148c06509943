"""How far each source has been read, and what each pull brought."""

from datetime import datetime

import msgspec

from agentregress.conversations.model import Rejected
from agentregress.store.database import Connection, fetch, stage


class Watermark(msgspec.Struct):
    """Everything from `first` to `read_to` is in the store."""

    key: str  # the project and its filters: with other filters, other data would have been read
    source: str
    first: datetime
    read_to: datetime
    cursor: str | None = None


class Pull(msgspec.Struct):
    """What one source delivered in one run."""

    source: str
    pulled_at: datetime
    added: int = 0
    updated: int = 0
    unchanged: int = 0
    rejected: int = 0
    error: str | None = None


class FileContents(msgspec.Struct):
    """What a file held, so that it can be reported again without being read."""

    path: str
    fingerprint: str
    ids: set[str] = set()
    trace_ids: set[str] = set()
    rejected: list[Rejected] = []
    has_feedback: bool = False


def watermarks(db: Connection) -> list[Watermark]:
    return fetch(db, Watermark, "SELECT * FROM watermarks ORDER BY source, read_to")


def save_watermark(db: Connection, mark: Watermark) -> None:
    db.execute("DELETE FROM watermarks WHERE key = ?", [mark.key])
    db.execute("INSERT INTO watermarks VALUES (?, ?, ?, ?, ?)", msgspec.structs.astuple(mark))


def pulls(db: Connection) -> list[Pull]:
    """The recorded pulls, newest first."""
    return fetch(db, Pull, "SELECT * FROM pulls ORDER BY pulled_at DESC, rowid DESC")


def save_pull(db: Connection, pull: Pull) -> None:
    db.execute("INSERT INTO pulls VALUES (?, ?, ?, ?, ?, ?, ?)", msgspec.structs.astuple(pull))


def unchanged_files(db: Connection, fingerprints: dict[str, str]) -> dict[str, FileContents]:
    stage(db, "found", {"path": list(fingerprints), "fingerprint": list(fingerprints.values())})
    rows = db.execute("SELECT path, contents FROM read_files SEMI JOIN found USING (path, fingerprint)")
    return {path: msgspec.json.decode(contents, type=FileContents) for path, contents in rows.fetchall()}


def remember_files(db: Connection, files: list[FileContents]) -> None:
    if not files:
        return
    columns = {
        "path": [file.path for file in files],
        "fingerprint": [file.fingerprint for file in files],
        "contents": [msgspec.json.encode(file).decode() for file in files],
    }
    stage(db, "just_read", {**columns})
    db.execute("DELETE FROM read_files WHERE path IN (SELECT path FROM just_read)")
    db.execute("INSERT INTO read_files BY NAME SELECT * FROM just_read")
