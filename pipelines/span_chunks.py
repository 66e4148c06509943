"""Read one large export of spans on several workers.

What a record means can depend on those before it. So workers get a file's records only for as long as each
is a whole span by itself, and from the first that is not, the file's own reader goes on.
"""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from agentregress.connectors.files import read_alone
from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.model import Feedback, Rejected
from agentregress.conversations.spans import Span
from agentregress.files.streams import Piece
from agentregress.files.stretches import Stretch
from agentregress.pipelines.intake import Batch, EncodedBatch, Intake

CHUNK_BYTES = 8 << 20
CHUNK_RECORDS = 2000


class _Chunk(NamedTuple):
    pieces: list[Piece] | Stretch
    name: str
    mapping: FieldMapping | None


class _Read(NamedTuple):
    encoded: EncodedBatch
    rejected: list[Rejected]


def rest_after_spans(
    pieces: Iterator[Piece], intake: Intake, mapping: FieldMapping | None, rejected: list[Rejected]
) -> Iterator[Piece]:
    """Adds the spans at the start of `pieces` to `intake`, and yields the other pieces and the first."""
    name, first = intake.origin or "", next(pieces, None)
    if first is None:
        return
    yield first
    is_span = any(isinstance(one, Span) for one in read_alone([first], name, mapping) or ())
    sent: deque[list[Piece]] = deque()

    def chunks() -> Iterator[_Chunk]:
        start = _size(first)
        while chunk := _next_chunk(pieces):
            sent.append(chunk)
            yield _Chunk(Stretch.of(chunk, Path(name), start) or chunk, name, mapping)
            start += sum(map(_size, chunk))

    for read in intake.engine.run(_read, chunks()) if is_span else ():
        if read is None:
            break
        sent.popleft()
        intake.add_encoded(read.encoded)
        intake.rejected += read.rejected
        rejected += read.rejected
    yield from chain(*sent, pieces)


def _next_chunk(pieces: Iterator[Piece]) -> list[Piece]:
    chunk, size = [], 0
    for piece in pieces:
        chunk.append(piece)
        size += _size(piece)
        if size >= CHUNK_BYTES or len(chunk) >= CHUNK_RECORDS:
            break
    return chunk


def _size(piece: Piece) -> int:
    if isinstance(piece.data, dict):
        return sum(len(cell) for cell in piece.data.values() if isinstance(cell, str))
    return len(piece.data) if isinstance(piece.data, bytes) else 0


def _read(chunk: _Chunk) -> Iterator[_Read | None]:
    """On a worker. None if the chunk has anything but spans, their feedback and broken records."""
    pieces = chunk.pieces.pieces() if isinstance(chunk.pieces, Stretch) else chunk.pieces
    items = read_alone(pieces, chunk.name, chunk.mapping) if pieces else None
    if items is None:
        yield None
        return
    batch = Batch()
    for item in items:
        if isinstance(item, Span | Feedback):
            batch.add(item, chunk.name)
    yield _Read(batch.encode(), [item for item in items if isinstance(item, Rejected)])
