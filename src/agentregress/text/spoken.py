"""Numbers that a user says in words, as they do to a voice agent. English only."""

import re
from collections.abc import Iterator

_UNITS = "zero one two three four five six seven eight nine".split()
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen".split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_VALUES = dict(zip([*_UNITS, *_TEENS, *_TENS], [*range(20), *range(20, 100, 10)], strict=True))
_SCALES = {"hundred": 100, "thousand": 1000, "grand": 1000, "k": 1000, "million": 1_000_000}
_MOST_COUNTED = 12
_CURRENCY = re.compile(r" (?:dollar|buck|euro|pound|quid)")
_DIGIT = re.compile(rf"\b({'|'.join(_UNITS)}|oh)\b[ ,-]*")
_WORD = "|".join([*_VALUES, *_SCALES])
_NUMBER = re.compile(
    rf"\b(?:\d{{1,9}}(?:\.\d+)? ?(?:{'|'.join(_SCALES)})|{_WORD})\b(?:(?:[ -]| and )(?:{_WORD})\b)*"
)


def with_digits(text: str) -> str:
    """ "four oh seven" as "407". `text` is in lower case."""
    return _DIGIT.sub(lambda word: str(_VALUES.get(word[1], 0)), text)


def amounts_in(text: str) -> Iterator[float]:
    """Such as "two hundred", "1.5k" and "two dollars", but not "two seats". `text` is in lower case."""
    for number in _NUMBER.finditer(text):
        total = part = 0.0
        for word in re.findall(r"[\d.]+|[a-z]+", number[0].replace(" and ", " ")):
            if word == "hundred":
                part = (part or 1) * 100
            elif word in _SCALES:
                total, part = total + (part or 1) * _SCALES[word], 0
            else:
                part += _VALUES[word] if word in _VALUES else float(word)
        if total + part > _MOST_COUNTED or _CURRENCY.match(text, number.end()):
            yield total + part
