"""Ingest files: skip unchanged ones, and name conversations that have no id."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO

from agentregress import __version__
from agentregress.config.sources import FilesSource
from agentregress.connectors.files import STDIN, Detour, read_file, stem_of
from agentregress.conversations.model import Conversation, Feedback, Rejected, stable_hash
from agentregress.conversations.replays import is_replay
from agentregress.conversations.spans import Span
from agentregress.files.streams import Piece
from agentregress.pipelines.intake import Intake
from agentregress.pipelines.span_chunks import rest_after_spans
from agentregress.replay_marks import CONVERSATION_PREFIX
from agentregress.store.database import Store
from agentregress.store.watermarks import FileContents, unchanged_files


class FileReader:
    """Reads the files of one run, in order."""

    def __init__(self, paths: Sequence[Path], settings: FilesSource, store: Store) -> None:
        self._settings = settings
        self._fingerprints = {_key(path): _fingerprint(path, settings) for path in paths}
        self._unchanged: dict[str, FileContents] = {}
        if paths and store.exists():
            with store.read() as db:
                self._unchanged = unchanged_files(db, self._fingerprints)

    def read_all(self, intake: Intake, paths: Sequence[Path]) -> list[FileContents]:
        return [self._read_into(intake, path) for path in paths]

    def bytes_to_read(self, paths: Sequence[Path]) -> int | None:
        """None if there is a pipe among them."""
        if not all(self._fingerprints[_key(path)] for path in paths):
            return None
        return sum(size_of(path) for path in paths if _key(path) not in self._unchanged)

    def _read_into(self, intake: Intake, path: Path) -> FileContents:
        file = self._blank(path)
        if file.path in self._unchanged:
            intake.count_unread(self._unchanged[file.path])
            return self._unchanged[file.path]
        intake.origin = "stdin" if path == STDIN else str(path)
        shown = 0  # bytes

        def measured(pieces: Iterator[Piece], opened: IO[bytes]) -> Iterator[Piece]:
            nonlocal shown
            for number, piece in enumerate(pieces):
                if file.fingerprint and number % 64 == 0:
                    before, shown = shown, opened.tell()
                    intake.advance_bytes(shown - before)
                yield piece

        def detour(pieces: Iterator[Piece], opened: IO[bytes]) -> Iterator[Piece]:
            return rest_after_spans(measured(pieces, opened), intake, self._settings.mapping, file.rejected)

        for item in read_noting(path, self._settings, file, detour):
            intake.add(item)
        intake.advance_bytes(size_of(path) - shown)
        self._remember(intake, file, path)
        return file

    def _blank(self, path: Path) -> FileContents:
        key = _key(path)
        return FileContents(key, self._fingerprints[key])

    def _remember(self, intake: Intake, file: FileContents, path: Path) -> None:
        intake.count_replays(file)
        # A fault of the file as a whole, such as a missing permission, may pass, so it is tried again.
        if file.fingerprint and all(record.place != str(path) for record in file.rejected):
            intake.remember(file, str(path))


def read_noting(
    path: Path, settings: FilesSource, file: FileContents, detour: Detour | None = None
) -> Iterator[Conversation | Span | Feedback | Rejected]:
    """Read the records of a file, and note them in `file`.

    A conversation of a replay is only noted, under an id with the replay prefix. A span's trace
    may be in several files, so spans are left out when they are stitched.
    """
    for item in _named(path, settings, detour):
        if isinstance(item, Conversation) and is_replay(item):
            file.ids.add(CONVERSATION_PREFIX + item.id.removeprefix(CONVERSATION_PREFIX))
            continue
        if isinstance(item, Conversation):
            file.ids.add(item.id)
        elif isinstance(item, Span):
            file.trace_ids.add(item.trace_id)
        elif isinstance(item, Feedback):
            file.has_feedback = True
        else:
            file.rejected.append(item)
        yield item


def _named(
    path: Path, settings: FilesSource, detour: Detour | None
) -> Iterator[Conversation | Span | Feedback | Rejected]:
    """Give a conversation with no id one made from its content.

    A name made from content survives a rewritten file, and differs between two files of one name.
    """
    occurrences: Counter[str] = Counter()
    for item in read_file(path, settings.mapping, detour, settings.date_order):
        if isinstance(item, Conversation) and not item.id:
            name = f"{stem_of(path)}-{stable_hash([item.messages, item.started_at, item.user_id])[:12]}"
            occurrences[name] += 1
            item.id = name if occurrences[name] == 1 else f"{name}-{occurrences[name]}"
        yield item


def size_of(path: Path) -> int:
    """0 for a pipe, or a file that has gone."""
    try:
        return 0 if path == STDIN else path.stat().st_size
    except OSError:
        return 0


def _key(path: Path) -> str:
    return path.absolute().as_uri()  # unlike the path itself, always valid UTF-8


def _fingerprint(path: Path, settings: FilesSource) -> str:
    """A file's version.

    Changes when reading the file could give something else. Empty for stdin and pipes.
    """
    if path == STDIN or not path.is_file():
        return ""
    stat = path.stat()
    return stable_hash(
        [stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, settings.mapping, settings.date_order, __version__]
    )
