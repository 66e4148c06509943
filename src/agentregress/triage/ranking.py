"""Suspects in order. Their signals wait in a temporary file, so that a store of any size can be ranked."""

from collections.abc import Iterable, Iterator
from itertools import islice
from tempfile import SpooledTemporaryFile
from weakref import finalize

import msgspec

from agentregress.triage.model import Cause, Suspect

_IN_MEMORY = 8 << 20
_suspect = msgspec.json.Decoder(Suspect)


class Ranking:
    """Iterates from the most suspect to the least. Of two with one score, the newer comes first."""

    def __init__(self, suspects: Iterable[Suspect]) -> None:
        self._file = SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115 (closed with the ranking)
        finalize(self, self._file.close)
        self._places: list[tuple[float, int]] = []
        for suspect in suspects:
            self._places.append((suspect.score, self._file.tell()))
            self._file.write(msgspec.json.encode(suspect) + b"\n")
        self._places.sort(reverse=True)

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Suspect]:
        for _, offset in self._places:
            self._file.seek(offset)
            yield _suspect.decode(self._file.readline())

    def top(self, limit: int) -> list[Suspect]:
        """The most suspect of those that show a sign of trouble."""
        return list(islice((one for one in self if one.lead), limit))

    def varied(self, limit: int) -> list[Suspect]:
        """The most suspect of each cause, so that one tool's outage does not hide everything else."""
        firsts: dict[Cause, Suspect] = {}
        for suspect in self:
            if len(firsts) == limit:
                break
            if cause := suspect.cause:
                firsts.setdefault(cause, suspect)
        return list(firsts.values())
