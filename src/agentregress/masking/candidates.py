"""Values that might be personal, by their shape alone: capitalised words, long numbers and ids."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from typing import Literal

from agentregress.masking.vocabulary import fold, is_first_name, is_last_name, is_ordinary
from agentregress.text.dates import DATE, MONTHS

Shape = Literal["word", "number", "id"]

_PART = re.compile(
    rf"(?P<moment>(?:{DATE})(?:T[\d:.+Z-]++)?|\d\d?:\d\d(?::\d\d)?)"
    r"|(?P<amount>[$€£¥] ?\d[\d,.]*+|(?:\d{1,3}(?:,\d{3})++(?:\.\d++)?|\d++\.\d{1,2})(?![.-]?\w))"
    r"|(?P<number>\+?\d++(?:[ ./-]\d{2,}+)*+(?![.-]?\w))"
    r"|(?P<token>\w++(?:[-.@'’]\w++)*+)"
)
_MEASURE = re.compile(r"(?i)v?[\d.]{1,6}-?[a-z]{0,7}")  # 256GB, 30-day, v7.2.0
_WITHIN = re.compile(r"[\w,] $")  # what comes before a word that does not open a sentence
_SHORTEST = 5  # digits of a long number, and characters of an id
_LONGEST_ABBREVIATION = 3
_CALENDAR = {*MONTHS, *(f"{day}day" for day in "mon tues wednes thurs fri satur sun".split())}


def candidates_in(text: str, is_known: Callable[[str], bool]) -> Iterator[tuple[Shape, str]]:
    """Capitalised words in a row are one value. Parts that are `is_known` are passed over."""
    rows: list[list[tuple[int, int]]] = []
    for part in _PART.finditer(text):
        value, digits = part[0], sum(map(str.isdecimal, part[0]))
        if part.lastgroup in ("moment", "amount") or not (digits or value[0].isupper()) or is_known(value):
            continue
        if part.lastgroup == "number":
            if digits >= _SHORTEST:
                yield "number", value
        elif digits:
            if len(value) >= _SHORTEST and not _MEASURE.fullmatch(value):
                yield "id", value
        elif not is_known(word := re.split("['’]s?$", value)[0]):
            if not (rows and text[rows[-1][-1][1] : part.start()] == " " and not value.isupper()):
                rows.append([])
            rows[-1].append((part.start(), part.start() + len(word)))
    for row in rows:
        names = [_may_be_name(text[start:end], text[max(start - 2, 0) : start]) for start, end in row]
        if any(names):
            start, end = row[0][0], row[-1][1]
            opens_sentence = not (names[0] or _WITHIN.search(text[max(start - 2, 0) : start]))
            yield "word", text[row[1][0] if opens_sentence and end - start < len(text) else start : end]


def _may_be_name(word: str, before: str) -> bool:
    folded = fold(word).replace("’", "'")
    if folded.partition("'")[0] == "i" or folded in _CALENDAR or is_ordinary(folded) or len(word) < 2:
        return False
    if word.isupper() and len(word) <= _LONGEST_ABBREVIATION:
        return False
    if is_first_name(folded) or is_last_name(folded):
        return True
    # At the start of a sentence or a field, and in capitals, the case says nothing.
    is_within_sentence = _WITHIN.search(before) and not word.isupper()
    return bool(is_within_sentence) or not all(one in _english() for one in re.split("[-_]", folded))


@cache
def _english() -> frozenset[str]:
    from spellchecker import SpellChecker

    return frozenset(SpellChecker("en"))
