"""Split text into sentences."""

import re

# A digit and a full stop number an item, unless a word leads up to them: "on May 5. Shall I book it?"
_SENTENCE_END = re.compile(
    r"(?:(?<!\b\d\.)|(?<=[a-z] \d\.))(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?。！？])\s+|\s*\n\s*"
)
_BOUNDED = re.compile(r"(?:[^.?!]|[.?!](?![\s*]|$)|(?<=e\.g)\.){1,600}[.?!]?")
_QUOTE_END = re.compile(r"[.!?](?=\s)|\n")
_QUOTE_WIDTH = 160


def plain(text: str) -> str:
    """`text` with straight apostrophes and without Markdown's asterisks."""
    return text.replace("’", "'").replace("*", "")


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text.replace("**", "")) if (sentence := part.strip())]


def sentences_as_written(line: str, start: int = 0) -> list[str]:
    """The sentences of one line from `start` on, with their markup, and each of at most 600 characters."""
    return _BOUNDED.findall(line, start)


def sentence_at(text: str, position: int) -> str:
    """The sentence around `position`, word for word, and cut down to a line if it is long.

    It is the quote of a violation, and so part of the key of a cached opinion: its output must not change.
    """
    while position < len(text) - 1 and text[position].isspace():
        position += 1
    start = floor = max(0, position - _QUOTE_WIDTH // 2)
    for mark in _QUOTE_END.finditer(text, floor, position + 1):
        start = mark.end() if mark.end() <= position else start
    if start == floor > 0:
        start = text.find(" ", start, position) + 1 or start
    end = start + _QUOTE_WIDTH
    if stop := _QUOTE_END.search(text, position, end):
        end = stop.end()
    elif end < len(text) and (space := text.rfind(" ", position + 1, end)) > 0:
        end = space
    return text[start:end].strip()
