"""Sort the words of a text by what dictionaries and lists know of them, and group those that stand out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from agentregress.masking import harmless
from agentregress.masking.names import PARTICLES, TITLES
from agentregress.masking.vocabulary import (
    DICTIONARIES,
    LETTER,
    UNSEEN,
    fold,
    foreign_months,
    frequency,
    is_first_name,
    is_last_name,
    is_ordinary,
    may_be_name,
)

# A common word and a brand are harmless. An everyday name (Will, Baker), a rare word and a slip are so too,
# unless their capitals or their neighbours say otherwise.
Sort = Literal["common", "brand", "everyday", "rare", "slip", "first_name", "unknown"]
SUSPECT = frozenset(("first_name", "unknown"))

_WORD = re.compile(
    rf"(?:https?://|www\.)\S+|(?<!\S)[^\s@]*+@\S+|(?P<word>{LETTER}++(?:(?:-|['’](?!s\b)){LETTER}++)*+)(?:['’]s)?(?![\d_])|\w+"
)
_ELIDED = re.compile(r"^(?:[cdjlmnst]|qu|dell|all|un)'")
_CONTRACTED = re.compile(r"(?:'(?:m|d|ll|ve|re)|n't)$")
_TRADE_CASE = re.compile(r"(?!Ma?c|D[aeiu]|L[ae]|Van)[A-Za-z]*[a-z][A-Z]|[A-Z]{2,5}s$")  # PayPal, eSIM, IDs
_OPENS_SENTENCE = re.compile(r"(?:^|[.!?:\n¿¡])\W*$")
RARE = 400  # uses in the dictionary's sources


class Word(NamedTuple):
    start: int
    end: int
    folded: str
    sort: Sort
    is_capitalised: bool


def runs_in(text: str, language: str) -> list[list[Word]]:
    """Capitalised words in a row, and words in small letters that are no words."""
    runs: list[list[Word]] = []
    for match in _words_of_interest(text, language):
        if not (written := match["word"]):
            continue
        folded, sort = _sorted(written, language)
        is_capitalised = written[0].isupper() and not written.isupper()
        if not (is_capitalised or sort in SUSPECT or sort == "slip") or folded in TITLES or len(folded) < 2:
            continue
        start = match.start()
        if sort == "common" and (language == "de" or opens_sentence(text, start)):
            continue
        last = runs[-1][-1] if runs else None
        gap = text[last.end : start] if last and last.is_capitalised == is_capitalised else ""
        if not (gap == " " or (gap[:1] == gap[-1:] == " " and PARTICLES.issuperset(gap[1:-1].split(" ")))):
            runs.append([])
        runs[-1].append(Word(start, match.end("word"), folded, sort, is_capitalised))
    return runs


def _words_of_interest(text: str, language: str) -> Iterator[re.Match[str]]:
    """Most of a text is common words in small letters, which one look-up passes over."""
    at = 0
    for chunk in text.split():
        at = text.index(chunk, at) + len(chunk)
        if not _is_plain(chunk, language):
            yield from _WORD.finditer(text, at - len(chunk), at)


@lru_cache(maxsize=32768)
def _is_plain(chunk: str, language: str) -> bool:
    words = (match["word"] for match in _WORD.finditer(chunk) if match["word"])
    return all(
        word == "I" or (word.islower() and _sorted(word, language)[1] not in (*SUSPECT, "slip"))
        for word in words
    )


@lru_cache(maxsize=32768)
def _sorted(written: str, language: str) -> tuple[str, Sort]:
    small, folded = written.lower().replace("’", "'"), fold(written).replace("’", "'")
    is_title = written[0].isupper() and not written.isupper()
    if harmless.is_brand_or_slang(folded) and not is_ordinary(folded):
        return folded, "brand"
    if _TRADE_CASE.match(written) and not any(
        map(is_first_name, re.findall("[a-z]+", re.sub("(?=[A-Z])", " ", written).lower()))
    ):
        return folded, "brand"
    if "-" in small:
        sorts = {_sorted(part, language)[1] for part in written.split("-")}
        is_name = sorts & SUSPECT and ("common" not in sorts or is_last_name(folded.rpartition("-")[2]))
        is_short = all(1 < len(part) < 5 and not is_ordinary(part) for part in folded.split("-"))  # Su-bin
        is_name = is_name or (
            is_short and is_title and not harmless.is_brand_or_slang(folded.replace("-", ""))
        )
        return folded, "unknown" if is_name else "common"
    is_listed = is_first_name(folded) or is_last_name(folded)
    is_short = len(folded) < (5 if written.isupper() else 3 if is_title or is_listed else 4)
    if is_short or _CONTRACTED.search(folded):
        return folded, "everyday" if is_title and is_listed and not is_ordinary(folded) else "common"
    if language not in DICTIONARIES:
        return folded, "common" if not is_title else "first_name" if is_first_name(folded) else "rare"
    if harmless.is_nationality(folded) and not is_first_name(folded) and frequency(small) > RARE:
        return folded, "common"
    own = frequency(_ELIDED.sub("", small), language) if language != "en" else 0
    if own or not may_be_name(written):
        if is_listed:
            return folded, "first_name" if own and is_title and _is_only_a_name(folded, own) else "everyday"
        is_rare = language == "en" and frequency(small) < RARE and not is_ordinary(folded)
        return folded, "rare" if is_rare and not harmless.is_nationality(folded) else "common"
    if is_first_name(folded) and not any(folded in months for months in foreign_months()):
        return folded, "first_name"
    if not is_title and (language != "en" or frequency(small) > is_listed * UNSEEN):
        # The other dictionaries lack too many inflected forms for a gap in them to mean anything.
        return folded, "common" if frequency(small) or len(folded) < 5 else "slip"
    if not is_listed and any(harmless.is_derived(small, one) for one in {language, "en"}):
        return folded, "rare" if is_title and language != "de" else "slip"
    return folded, "unknown"


def _is_only_a_name(folded: str, count: int) -> bool:
    """Other languages' dictionaries hold first names, as rare words."""
    return is_first_name(folded) and count < 20_000 and may_be_name(folded)


def opens_sentence(text: str, start: int) -> bool:
    return bool(_OPENS_SENTENCE.search(text[max(start - 6, 0) : start]))
