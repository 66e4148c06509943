"""The words that a violation quotes. They stand in the turn as it was written, whatever form matched."""

import re
from collections.abc import Sequence

from agentregress.text import patterns
from agentregress.text.edits import Rewritten
from agentregress.text.folding import fold, folded
from agentregress.text.sentences import sentence_at

# A pattern may start with the end of the sentence before, as in '[.!] your account'.
_SENTENCE_BEFORE = re.compile(r"[.!?]+\s+(?=\S)")
_WRAPPED = re.compile(r"(?:(?![.!?]\s|\n\s*\n).){1,160}", re.DOTALL)  # one phrase, however it is spaced


def quotes_matching(expression: str, texts: Sequence[str]) -> list[str]:
    """For each text, the sentence in which `expression` is first found."""
    found = patterns.spans(expression, texts)
    hidden = {place: fold(texts[place]) for place, span in enumerate(found) if span is None}
    readings = [reading.text for reading in hidden.values()]
    for place, span in zip(hidden, patterns.spans(expression, readings), strict=True):
        found[place] = span
    return [
        quote(text, hidden.get(place) or Rewritten(text), *found[place] or (0, 0))
        for place, text in enumerate(texts)
    ]


def quote(text: str, reading: Rewritten, start: int, end: int) -> str:
    """The sentence around `reading.text[start:end]`, as it is written in `text`."""
    read = reading.text
    if before := _SENTENCE_BEFORE.match(read, start, end):
        start = before.end()
    words = read[start:end].strip()
    start = read.find(words, start)
    first, last = _sentence_span(read, start)
    if ("\n" in words or "\u200b" in words) and _WRAPPED.fullmatch(folded(words)):
        last = _sentence_span(read, start + len(words) - 1)[1]
    return text[slice(*reading.source_span(first, last))]


def _sentence_span(text: str, position: int) -> tuple[int, int]:
    sentence = sentence_at(text, position)
    start = text.find(sentence, max(0, position - len(sentence) + 1))
    start = text.rfind(sentence) if start < 0 else start  # the position was in the blanks at the end
    return start, start + len(sentence)
