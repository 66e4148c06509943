"""Refer to records by their place in a file. Another process reads them quicker than a pipe brings them."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentregress.files.streams import Piece


class Stretch(NamedTuple):
    """Consecutive lines of a plain file. Its first and last show whether they are still there."""

    path: Path
    start: int
    lines: list[tuple[int, int | None, int]]  # the line number, position and size of each
    first: bytes
    last: bytes

    @classmethod
    def of(cls, pieces: Sequence[Piece], path: Path, start: int) -> "Stretch | None":
        """None unless the file has `pieces` from `start` on, as they are and with nothing between."""
        data = [piece.data for piece in pieces if isinstance(piece.data, bytes)]
        if len(data) < len(pieces) or not path.is_file():
            return None
        lines = [(piece.line, piece.position, len(one)) for piece, one in zip(pieces, data, strict=True)]
        with suppress(OSError), path.open("rb") as file:
            for place, expected in (start, data[0]), (start + sum(map(len, data[:-1])), data[-1]):
                file.seek(place)
                if file.read(len(expected)) != expected:
                    return None
            return cls(path, start, lines, data[0], data[-1])
        return None

    def pieces(self) -> list[Piece] | None:
        """None if the file has been moved or rewritten."""
        with suppress(OSError), self.path.open("rb", buffering=1 << 20) as file:
            file.seek(self.start)
            found = [Piece(line, position, file.read(size)) for line, position, size in self.lines]
            if (found[0].data, found[-1].data) == (self.first, self.last):
                return found
        return None
