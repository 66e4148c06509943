"""Rewrite parts of a text, and find the way back from the result."""

import html
import re
from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterable
from typing import NamedTuple
from urllib.parse import unquote

_ESCAPE = re.compile(
    r"(?<!\\)\\++(?:u(?P<code>[0-9a-fA-F]{4})|(?P<mark>[\"'/])|(?=(?P<word>[a-z]{1,30}))[nrt])"
    r"|(?P<percent>%[2-7][0-9A-F]|%[CD][0-9A-F]%[89AB][0-9A-F]|%E[0-9A-F](?:%[89AB][0-9A-F]){2}|%0A)"
    r"|&(?:#\d{1,6}|#x[0-9a-fA-F]{1,5}|[A-Za-z]{2,8});"
)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Rewritten:
    """A text after edits that do not overlap."""

    def __init__(self, source: str, edits: Iterable[Edit]) -> None:
        self._edits = sorted(edits)
        self._starts: list[int] = []  # of each edit, in the new text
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
        return start, end

    def _beyond(self, index: int, position: int) -> int:
        return position - self._starts[index] - len(self._edits[index].text)


def unescape(text: str, words: Container[str] = ()) -> Rewritten:
    r"""`text` with its JSON (at any depth), URL and HTML escapes read.

    A backslash before one of `words` starts no escape: `C:\Users\tom` holds no tab.
    """

    def read(match: re.Match[str]) -> str:
        if match["code"]:
            return chr(int(match["code"], 16))
        if match["percent"]:
            return unquote(match[0])
        if match["word"]:
            return "\t" if match["word"][0] == "t" else "\n"
        return match["mark"] or html.unescape(match[0])

    escapes = (match for match in _ESCAPE.finditer(text) if (match["word"] or " ") not in words)
    return Rewritten(text, (Edit(*match.span(), read(match)) for match in escapes))
