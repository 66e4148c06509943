"""Splitting a file of any size into records, in bounded memory: JSON, JSON Lines, CSV and Parquet."""

import codecs
import csv
import gzip
import io
import json
import re
import threading
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from agentregress.errors import InputError
from agentregress.files.csv_header import LINES_SEARCHED, KnownHeadings, find_header, is_filler
from agentregress.files.disk import MAX_DOCUMENT_BYTES, WORKBOOK, WORKBOOK_STARTS

MAX_RECORD_BYTES = MAX_DOCUMENT_BYTES
MAX_INFLATION = 500  # logs shrink some 5 to 50 times; gzip cannot do better than about 1,030

_CSV_LIMIT = threading.Lock()
_CHUNK = 1 << 20
_LOOK_AHEAD = 16 << 20
_REMARK_STARTS = (b"#", b"//", b"```")  # comments, and the fence around text that was copied from a chat
_REMARKS = re.compile(rb"(?:\s*+(?:%b)[^\n]*+\n)*+\s*+" % b"|".join(_REMARK_STARTS))
_SPACE = re.compile(r"(?:[\s,]++|```\w*+)*+")
_NEXT_BRACKET = re.compile(r'(?:[^"\[\]{}]++|"(?:[^"\\\n]++|\\.)*+"?)*+(?:([\[{])|([\]}])|\Z)')
_HOPELESS_DEPTH = 100_000  # a record that is less deep is refused alone, and those after it are read
# Only finds where a value ends, so it keeps no object.
_decoder = json.JSONDecoder(strict=False, parse_int=len, object_pairs_hook=len)


class Piece(NamedTuple):
    line: int  # for Parquet, the row
    position: int | None  # its place in a list or among lines; None if it is the whole file
    data: bytes | dict[str, Any] | InputError  # JSON text, a row of a table, or why it cannot be had


def pieces(file: IO[bytes], path: Path, known: KnownHeadings = lambda cells: 0) -> Iterator[Piece]:
    """The records of `file`. If the rest of it cannot be read, the last piece says so."""
    line = 0
    try:
        for piece in _pieces(file, path, known):
            line = piece.line
            yield piece
    except (EOFError, zlib.error, gzip.BadGzipFile):
        problem = "the gzip data is cut short or damaged from here on. Export or copy the file again."
    except UnicodeError:
        problem = "not UTF-8 text. Save the file as UTF-8."
    except InputError as error:
        problem = str(error)
    else:
        return
    yield Piece(line + 1, None, InputError(problem))


def _pieces(file: IO[bytes], path: Path, known: KnownHeadings) -> Iterator[Piece]:
    head, chunks = _peek(iter(lambda: file.read(_CHUNK), b""))
    if is_packed := head.startswith(b"\x1f\x8b"):
        head, chunks = _peek(_inflate(chunks))
    if head.startswith(b"PAR1"):
        return _parquet(path if path.is_file() and not is_packed else _whole(chunks))
    if head.startswith(WORKBOOK_STARTS):
        raise InputError(WORKBOOK)
    if (encoding := json.detect_encoding(head)) != "utf-8":
        head, chunks = _peek(text.encode() for text in codecs.iterdecode(chunks, encoding))
    is_named_json = any("json" in suffix.lower() for suffix in path.suffixes[-2:])
    if not (is_named_json or starts_as_json(head)):
        return _csv(_Stream.of(chunks), known)
    rest = _REMARKS.sub(
        lambda found: b"\n" * found[0].count(b"\n"), head, count=1
    )  # lines keep their numbers
    chunks = chain([rest], islice(chunks, 1, None))
    stream = _Stream.of(chunks)
    start = list(islice(filter(bytes.strip, _recorded(stream, seen := list[bytes]())), 3))
    again = chain(seen, iter(lambda: stream.read1(_CHUNK), b""))
    return _lines(_Stream.of(again)) if _are_lines(start) else _Document(again).pieces()


def starts_as_json(head: bytes) -> bool:
    return _REMARKS.sub(b"", head, count=1)[:1] in b"[{"


class _Stream(io.RawIOBase):
    """Chunks as a file."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    @classmethod
    def of(cls, chunks: Iterable[bytes]) -> io.BufferedReader:
        return io.BufferedReader(cls(chunks), _CHUNK)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(rest))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def _peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = next(chunks, b"")
    return head, chain([head], chunks)


def _recorded(stream: IO[bytes], seen: list[bytes]) -> Iterator[bytes]:
    """The first lines of `stream`, which are also put in `seen`. A very long one ends them."""
    room = _LOOK_AHEAD
    while room and len(seen) < 1000 and (line := stream.readline(room)):
        seen.append(line)
        room -= len(line)
        yield line


def _inflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    packed = unpacked = 0

    def counted() -> Iterator[bytes]:
        nonlocal packed
        for chunk in chunks:
            packed += len(chunk)
            yield chunk

    with gzip.GzipFile(fileobj=_Stream.of(counted())) as file:
        while chunk := file.read1(_CHUNK):
            unpacked += len(chunk)
            if unpacked > max(MAX_RECORD_BYTES, packed * MAX_INFLATION):
                raise InputError(
                    f"unpacks to over {MAX_INFLATION} times its size. If that is right, gunzip it."
                )
            yield chunk


def _too_large() -> InputError:
    return InputError(f"a record is larger than the limit of {MAX_RECORD_BYTES >> 20} MB. Split it.")


def _are_lines(start: list[bytes]) -> bool:
    """JSON Lines, also where the first line is broken, as against one document over several lines."""

    def is_whole(line: bytes) -> bool:
        text = line.decode(errors="replace").strip()
        try:
            return text[0] in "[{" and _decoder.raw_decode(text)[1] == len(text)
        except (ValueError, RecursionError, IndexError):
            return False

    return len(start) > 1 and (is_whole(start[0]) or all(map(is_whole, start[1:])))


def _lines(stream: IO[bytes]) -> Iterator[Piece]:
    index = 0
    for number, line in enumerate(iter(lambda: stream.readline(MAX_RECORD_BYTES + 1), b""), 1):
        if len(line) > MAX_RECORD_BYTES:
            while line and not line.endswith(b"\n"):
                line = stream.readline(_CHUNK)
            yield Piece(number, index, _too_large())
        elif line.isspace() or line.startswith(_REMARK_STARTS):
            continue
        else:
            yield Piece(number, index, line)
        index += 1


class _Document:
    """JSON values one after another. An array among them is given item by item, so it may be of any size."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        # Latin-1 keeps a character per byte. What is cut out is decoded properly, and only fails alone.
        self._chunks = (chunk.decode("latin-1") for chunk in chunks)
        self._text, self._at, self._line = "", 0, 1

    def pieces(self) -> Iterator[Piece]:
        index = 0
        while first := self._next_character():
            if first != "[":
                line, data = self._line, self._value()
                yield Piece(line, index if index or self._next_character() else None, data)
                index += 1
                continue
            self._advance(self._at + 1)
            while (first := self._next_character()) != "]":
                if not first:
                    raise InputError("the file ends before its list does. Export or copy it again.")
                yield Piece(self._line, index, self._value())
                index += 1
            self._advance(self._at + 1)

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """At least quadruples what is held, so that a large value is scanned only a few times."""
        held = [self._text[self._at :]]
        if len(held[0]) > MAX_RECORD_BYTES:
            raise _too_large()
        added = 0
        for chunk in self._chunks:
            held.append(chunk)
            added += len(chunk)
            if added > min(3 * len(held[0]), MAX_RECORD_BYTES - len(held[0])):
                break
        self._text, self._at = "".join(held), 0
        return added > 0

    def _next_character(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            self._advance(space.end() if space else self._at)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _value(self) -> bytes:
        while (end := self._end_of_value()) is None:
            if not self._read_more():
                end = len(self._text)
                break
        if end - self._at > MAX_RECORD_BYTES:
            raise _too_large()
        data = self._text[self._at : end].encode("latin-1")
        self._advance(end)
        return data

    def _end_of_value(self) -> int | None:
        """None if it may go on beyond what is held. A malformed value ends where its brackets balance."""
        text = self._text
        try:
            return _decoder.raw_decode(text, self._at)[1]
        except json.JSONDecodeError as error:
            if error.pos > len(text) - 16 or error.msg.startswith("Unterminated"):
                return None
        except RecursionError:
            pass
        if text[self._at] not in "[{":
            return None  # not JSON at all, so the rest is one mistake rather than many
        depth = 0
        for bracket in _NEXT_BRACKET.finditer(text, self._at):
            depth += bool(bracket[1]) - bool(bracket[2])
            if depth == 0:
                return bracket.end()
            if depth > _HOPELESS_DEPTH:
                raise InputError(f"nested more than {_HOPELESS_DEPTH:,} levels deep. Export the file again.")
        return None


def _long_rows(reader: Iterator[list[str]]) -> Iterator[list[str]]:
    """The limit on a cell's size holds for the whole process, so it is raised only while a row is read."""
    while True:
        with _CSV_LIMIT:
            usual = csv.field_size_limit(MAX_RECORD_BYTES)
            try:
                row = next(reader, None)
            finally:
                csv.field_size_limit(usual)
        if row is None:
            return
        yield row


def _first_lines(lines: Iterator[str]) -> list[str]:
    start, room = list[str](), _CHUNK
    while room > 0 and len(start) < LINES_SEARCHED and (line := next(lines, "")):
        start.append(line)
        room -= len(line)
    return start


def _csv(stream: IO[bytes], known: KnownHeadings) -> Iterator[Piece]:
    text = io.TextIOWrapper(stream, "utf-8", newline="")
    lines = iter(lambda: text.readline(MAX_RECORD_BYTES), "")
    start = _first_lines(lines)
    if not (header := find_header(start, known)):
        raise InputError("not JSON, JSON Lines, CSV or Parquet. Export the traces in one of these.")
    table = chain(start[header.line :], lines)
    reader = csv.reader(table, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    rows = _long_rows(reader)
    try:
        names, line = [name.strip() for name in next(rows)], header.line + reader.line_num + 1
        # A spreadsheet's "Conversation Id" is also given as `conversation_id`.
        aliases = {name: name.lower().replace(" ", "_") for name in names if name[:1].isupper()}
        for index, cells in enumerate(rows):
            is_blank = is_filler(cells, names)
            if not is_blank and (any(cells[len(names) :]) or len(cells) < len(names)):
                mismatch = f"has {len(cells)} cells under {len(names)} headings. Check its quotes."
                yield Piece(line, index, InputError(mismatch))
            elif not is_blank:
                row = {name: cell or None for name, cell in zip(names, cells, strict=False)}
                yield Piece(line, index, {alias: row[name] for name, alias in aliases.items()} | row)
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"not valid CSV from here on ({error}). Check its quotes.") from None


def _whole(chunks: Iterator[bytes]) -> io.BytesIO:
    """Buffer a piped or compressed Parquet file, since Parquet is read from its end."""
    held = io.BytesIO()
    for chunk in chunks:
        if held.write(chunk) and held.tell() > MAX_RECORD_BYTES:
            raise InputError(
                f"Parquet over {MAX_RECORD_BYTES >> 20} MB must be a plain file. Save it as one."
            )
    held.seek(0)
    return held


def _parquet(source: Path | io.BytesIO) -> Iterator[Piece]:
    from agentregress.frames import pl

    try:
        table = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        rows = (
            row for batch in table.collect_batches(chunk_size=2000) for row in batch.iter_rows(named=True)
        )
        for index, row in enumerate(rows):
            yield Piece(index + 1, index, row)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(
            f"not readable as Parquet ({str(error).splitlines()[0]}). Export it again."
        ) from None
