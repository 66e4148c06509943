"""Rewrite parts of a text, and find the way back from the result."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Rewritten:
    """A text after edits that do not overlap. One made from another leads back to the first source."""

    def __init__(self, source: "str | Rewritten", edits: Iterable[Edit] = ()) -> None:
        self._earlier = source if isinstance(source, Rewritten) else None
        source = source.text if isinstance(source, Rewritten) else source
        self._edits = sorted(edits)
        self._starts: list[int] = []  # of each edit, in the new text
        self.text: str = source
        if not self._edits:
            return
        pieces, done, shift = [], 0, 0
        for start, end, text in self._edits:
            pieces += [source[done:start], text]
            self._starts.append(start + shift)
            shift += len(text) - (end - start)
            done = end
        self.text = "".join([*pieces, source[done:]])

    def source_span(self, start: int, end: int) -> tuple[int, int]:
        """Where `text[start:end]` came from. An edit that it cuts into is taken whole."""
        if (index := bisect_right(self._starts, start) - 1) >= 0:
            edit, beyond = self._edits[index], self._beyond(index, start)
            start = edit.start if beyond < 0 else edit.end + beyond
        if (index := bisect_left(self._starts, end) - 1) >= 0:
            end = self._edits[index].end + max(self._beyond(index, end), 0)
        return self._earlier.source_span(start, end) if self._earlier else (start, end)

    def _beyond(self, index: int, position: int) -> int:
        return position - self._starts[index] - len(self._edits[index].text)
