"""The words of a text that carry its meaning."""

import re

_FILLER = frozenset(
    """a about also am an and any are as ask at be been before but by can could did do does for from get give
    go had has have help how i if in is it its just kindly know let like ll m may me my need now of on or our
    please provide re s shall share should so tell thank thanks that the their then there this to us ve want
    was we what which will wish with would you your""".split()
)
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
