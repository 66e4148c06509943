"""Stop lists and stemmers: the words of a text that carry its meaning."""

import re
from collections.abc import Set

_STOP_WORDS = frozenset(
    """a am an and are as at be been but by can could did do does for from had has have how i if in
    is it its just ll m may me my of on or our please re s so thank thanks that the there this to us
    ve was we what which will with would you your""".split()
)
_FILLER = _STOP_WORDS | frozenset(
    """about also any ask before get give go help kindly know let like need now provide shall share
    should tell their then want wish""".split()
)
_CAUSE_FILLER = _STOP_WORDS | frozenset("d here t these those were".split())
_SEARCH_FILLER = _STOP_WORDS | frozenset(
    "agent all answer any check must not reply response should than then user were when who why".split()
)
_CAUSE_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")  # Chinese and Japanese have no spaces
_TO_SPACES = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_FILLER_BYTES = frozenset(word.encode() for word in _FILLER)
_SYNONYMS = {
    word: words[0]
    for words in map(
        str.split,
        [
            "reason why",
            "plan tier package subscription",
            "cancel cancellation cancelling canceling leaving leave terminate",
            "date when day",
            "confirm sure proceed ahead certain",
            "problem issue wrong trouble",
            "item product article",
            "bag bags baggage luggage suitcase suitcases",
        ],
    )
    for word in words
}


def topics(text: str) -> frozenset[str]:
    """The words that carry the meaning, with synonyms and endings levelled."""
    words = (_SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", text.casefold()))
    return frozenset(
        re.sub(r"(?<=\w{3})(?:ing|ed|es|s|e)$", "", word) for word in words if word not in _FILLER
    )


def word_set(text: str) -> set[bytes]:
    """The words that carry the meaning, as UTF-8 and unlevelled: many times quicker than `topics`."""
    words = text.lower().replace("’", " ").encode(errors="replace").translate(_TO_SPACES).split()
    return set(words) - _FILLER_BYTES


def cause_stems(text: str, leaving_out: Set[str]) -> set[str]:
    """The first five letters of each word. Incident ids are made of these, so the output must not change."""
    words = set(_CAUSE_WORD.findall(text.lower())) - leaving_out - _CAUSE_FILLER
    return {word[:5] for word in words if word.isalpha()}


def search_terms(text: str) -> list[str]:
    """The Snowball stem of each word, for a full-text search."""
    import snowballstemmer  # type: ignore[import-untyped]

    words = [word for word in re.findall(r"[^\W_]{3,}", text.lower()) if word not in _SEARCH_FILLER]
    return list(snowballstemmer.stemmer("english").stemWords(words))
