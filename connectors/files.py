"""Trace files, folders of them, and standard input."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import msgspec

from agentregress.conversations.formats import Item
from agentregress.conversations.headings import known_headings, time_values
from agentregress.conversations.mapped import inner_records
from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.model import Conversation, Rejected
from agentregress.conversations.plain import MAX_DEPTH, decode_chat
from agentregress.conversations.records import Numbered, RecordReader
from agentregress.conversations.time_column import DateOrder, TimeColumn
from agentregress.conversations.values import decode_json, unwrap
from agentregress.conversations.vendors.bookkeeping import may_be_empty
from agentregress.crashes import contained
from agentregress.errors import InputError
from agentregress.files.streams import Piece, pieces

STDIN = Path("-")
SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".parquet")

# Given the pieces of an open file, reads some in another way, and yields the rest.
Detour = Callable[[Iterator[Piece], IO[bytes]], Iterator[Piece]]

log = logging.getLogger(__name__)
_JSON_FAULTS = {
    **dict.fromkeys("“”", "curly quotes, as a word processor types them"),
    **dict.fromkeys("/#", "a comment inside a record"),
    "'": "single quotes, as Python prints them",
    "\xa0": "a no-break space",
}
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep. Flatten it or leave that field out."


def find_files(paths: Iterable[str | Path]) -> list[Path]:
    """Each file once. A folder gives the trace files anywhere below it, sorted, without hidden ones."""
    found: list[Path] = []
    for path in map(Path, paths):
        if path != STDIN and path.is_dir():
            found += _files_below(path, set())
        elif path == STDIN or path.exists():
            found.append(path)
        else:
            raise InputError(f"{path}: no such file or folder. Check the path.")
    return list({file.absolute(): file for file in found}.values())


def trace_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if _has_trace_name(file) and not file.is_dir())


def _files_below(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Walk a folder.

    Not `glob`, which passes over linked and unreadable folders in silence: they would never be checked.
    """
    if (real := folder.resolve()) in seen:
        return
    seen.add(real)
    try:
        entries = [(path, path.is_dir()) for path in sorted(folder.iterdir()) if not _is_hidden(path)]
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}. Check its permissions.") from None
    for path, is_folder in entries:
        if is_folder:
            yield from _files_below(path, seen)
        elif _has_trace_name(path):
            yield path


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".")


def _has_trace_name(path: Path) -> bool:
    return not _is_hidden(path) and path.name.lower().removesuffix(".gz").endswith(SUFFIXES)


def stem_of(path: Path) -> str:
    return "stdin" if path == STDIN else Path(path.name.removesuffix(".gz")).stem


def read_file(
    path: Path,
    mapping: FieldMapping | None = None,
    detour: Detour | None = None,
    date_order: DateOrder | None = None,
) -> Iterator[Item]:
    """Streams what the file holds. Whatever cannot be read, an empty file too, comes as a `Rejected`.

    A conversation whose record has no id has an empty one, for the caller to name.
    """
    return (item for _, item in read_numbered(path, mapping, detour, date_order))


def read_numbered(
    path: Path,
    mapping: FieldMapping | None = None,
    detour: Detour | None = None,
    date_order: DateOrder | None = None,
) -> Iterator[Numbered]:
    """Like `read_file`, with the index of the record that each item came from."""
    name = "stdin" if path == STDIN else str(path)
    reader, is_empty = RecordReader(mapping, partial(_records_again, path, mapping)), True
    column = TimeColumn(partial(_times_in, path, reader, mapping), date_order)
    for index, item in column.applied_to(_read(path, name, reader, detour, mapping)):
        is_empty = False
        if isinstance(item, Conversation):
            item.origin = name
        yield index, item
    for warning in (*reader.warnings.values(), *column.warnings.values()):
        log.warning("%s: %s", name, warning)
    if is_empty and not (reader.has_bookkeeping or may_be_empty(path)):
        yield None, Rejected(name, "holds no records. Export it again, or remove it.")


def read_alone(some: Iterable[Piece], name: str, mapping: FieldMapping | None) -> list[Item] | None:
    """What these pieces hold, unless one is a conversation, or needs other records to be understood."""
    reader, items = RecordReader(mapping), list[Item]()
    column = TimeColumn()
    by_piece = (_read_guarded(piece, name, reader, is_mapped=mapping is not None) for piece in some)
    for numbered in column.applied_to(by_piece):
        read = [item for _, item in numbered]
        if not read or column.was_searched or any(isinstance(item, Conversation) for item in read):
            return None
        items += read
    with suppress(InputError, RecursionError):
        return None if any(reader.finish()) or reader.warnings else items
    return None


def _times_in(path: Path, reader: RecordReader, mapping: FieldMapping | None) -> Iterator[tuple[str, Any]]:
    """The file's times, as written. A pipe cannot be read again, so it gives those of the rows held."""
    if path == STDIN or not path.is_file():
        yield from (found for row in reader.held_rows for found in time_values(row))
        return
    for record in _records_again(path, mapping):
        with suppress(InputError, ValueError, RecursionError):
            if not (mapping and mapping.time and isinstance(record, dict)):
                yield from time_values(record)
                continue
            for one in inner_records(mapping, record) or [record]:
                yield mapping.time, mapping.find(one, mapping.time)


def _records_again(path: Path, mapping: FieldMapping | None) -> Iterator[Any]:
    """Nothing for a pipe. The reading itself reports what is wrong with the file."""
    if path == STDIN or not path.is_file():
        return
    with suppress(OSError), path.open("rb") as file:
        for piece in pieces(file, path, partial(_known_headings, mapping)):
            with suppress(InputError, ValueError, RecursionError):
                yield _decode(piece.data, is_mapped=True)


def _known_headings(mapping: FieldMapping | None, cells: list[str]) -> int:
    mapped = msgspec.structs.astuple(mapping) if mapping else ()
    return max(known_headings(cells), sum(cell.strip() in mapped for cell in cells))


def _read(
    path: Path, name: str, reader: RecordReader, detour: Detour | None, mapping: FieldMapping | None
) -> Iterator[Numbered]:
    try:
        with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as file:
            found = pieces(file, path, partial(_known_headings, mapping))
            for piece in detour(found, file) if detour else found:
                yield from _read_guarded(piece, name, reader, is_mapped=mapping is not None)
    except OSError as error:
        yield None, Rejected(name, f"cannot be read: {error.strerror}. Check the path and its permissions.")
    try:
        for index, item in reader.finish():
            if isinstance(item, Rejected):
                item.place = f"{name}: {item.place}"
            yield index, item
    except (InputError, RecursionError) as error:
        yield None, Rejected(name, str(error) if isinstance(error, InputError) else _TOO_DEEP)


def _read_guarded(piece: Piece, name: str, reader: RecordReader, *, is_mapped: bool) -> list[Numbered]:
    try:
        return _read_piece(piece, name, reader, is_mapped=is_mapped)
    except Exception:
        crashes: list[str] = []
        with contained(crashes.append):
            raise
        return [(piece.position, Rejected(f"{name}:{piece.line}", crashes[0]))]


def _read_piece(piece: Piece, name: str, reader: RecordReader, *, is_mapped: bool) -> list[Numbered]:
    line = piece.line
    try:
        items = reader.read(_decode(piece.data, is_mapped), piece.position)
    except json.JSONDecodeError as error:
        line += error.doc.count("\n", 0, min(error.pos, len(error.doc.rstrip())))
        reason = f"not valid JSON: {_json_fault(error)}. Mend the record or remove it."
    except UnicodeError:
        reason = "not UTF-8 text. Save the file as UTF-8."
    except RecursionError:
        reason = _TOO_DEEP
    except InputError as error:
        reason = str(error)
    else:
        for _, item in items:
            if isinstance(item, Rejected):
                item.place = f"{name}:{line}: {item.place}"
        return items
    return [(piece.position, Rejected(f"{name}:{line}", reason))]


def _json_fault(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if found in ("}", "]") and error.doc[: error.pos].rstrip().endswith(","):
        return f"a comma before '{found}'"
    return _JSON_FAULTS.get(found) or error.msg.removesuffix(" at").lower()


def _decode(data: bytes | dict[str, Any] | InputError, is_mapped: bool) -> Any:
    if isinstance(data, InputError):
        raise data
    if isinstance(data, bytes):
        return (None if is_mapped else decode_chat(data)) or decode_json(data)
    if isinstance(id := data.get("id"), str) and id.startswith('"'):  # Langfuse's CSV has JSON in every cell
        return {name: None if cell in ("null", '""') else unwrap(cell) for name, cell in data.items()}
    return data
