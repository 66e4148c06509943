"""The quote of a violation. It is part of the key of a cached opinion, so it must not change."""

import re

_QUOTE_WIDTH = 160
_SENTENCE_END = re.compile(r"[.!?](?=\s)|\n")


def sentence_at(text: str, position: int) -> str:
    """The sentence around `position`, word for word, and cut down to a line if it is long."""
    while position < len(text) - 1 and text[position].isspace():
        position += 1
    start = floor = max(0, position - _QUOTE_WIDTH // 2)
    for mark in _SENTENCE_END.finditer(text, floor, position + 1):
        start = mark.end() if mark.end() <= position else start
    if start == floor > 0:
        start = text.find(" ", start, position) + 1 or start
    end = start + _QUOTE_WIDTH
    if stop := _SENTENCE_END.search(text, position, end):
        end = stop.end()
    elif end < len(text) and (space := text.rfind(" ", position + 1, end)) > 0:
        end = space
    return text[start:end].strip()
