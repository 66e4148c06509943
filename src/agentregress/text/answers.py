"""Find personal data by the question that it answers: "4821" is a PIN if a PIN was asked for."""

import re
from collections.abc import Iterator

from agentregress.text.grammar import ANSWER_START, GIVE, WHO_IS_SPEAKING
from agentregress.text.personal import UNITS, Kind
from agentregress.text.screened import Screened
from agentregress.text.shapes import CODE_LABELS

ASKS_NAME = re.compile(rf"\b(?:your|full|first|last|\w['’]s) (?:sur)?name\b|{WHO_IS_SPEAKING}", re.IGNORECASE)
_ASKS = rf"\b(?:what|which|{GIVE}|confirm|verify|need|i (?:have|get))\b[^.?!\n]{{0,40}}"
# What the question says, and what the value then looks like.
_ANSWERS: list[tuple[Kind, str, str]] = [
    ("secret", rf"\b(?:{CODE_LABELS}|digit code)\b", r"(?<![\w$€£#/:.-])(\d{3,8})(?![\w/:-]|[.,]\d)"),
    ("secret", rf"{_ASKS}\bpass(?:word|phrase)\b", rf"{ANSWER_START}(\S{{6,200}}?)\.?$"),
    ("secret", rf"{_ASKS}\bpass(?:word|phrase)\b", r"(?<!\S)(?=\S{0,60}\d)(\S{6,200})(?<![.,!?])"),
    ("phone", r"\b(?:call|text|reach|contact) you\b", r"(?<![\w#-])(\d{7,13})\b"),
    (
        "address",
        rf"{_ASKS}(?<!mail )(?<!ip )\baddress\b|\bwhere\b[^.?!\n]{{0,30}}\b(?:ship|deliver|live)",
        rf"{ANSWER_START}((?:(?:{UNITS})\.? \w{{1,5}},? )?"
        rf"\d{{1,6}}[a-z]?(?: [^\W\d]{{2,20}}){{1,3}})(?:[,.\n]|$)",
    ),
]
_QUESTIONS = [Screened(f"(?i:{asks})") for _, asks, _ in _ANSWERS]


def values_asked_for(question: str, answer: str) -> Iterator[tuple[Kind, str]]:
    for (kind, _, shape), asks in zip(_ANSWERS, _QUESTIONS, strict=True):
        if asks.search(question):
            yield from ((kind, value) for value in re.findall(shape, answer, re.I))
