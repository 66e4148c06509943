"""Read a customer's message: what it states, what it wishes for, and whether it says yes or no."""

import re

from agentregress.text.sentences import plain, sentences
from agentregress.text.topics import topics

YES = re.compile(
    r"\W*(?:y(?:es|eah|ep|up)|sure|ok(?:ay)?|alright|correct|right|of course|absolutely|sounds|"
    r"(?:please )?(?:go ahead|proceed)|please do|i confirm|confirm(?:ed)?)\b",
    re.IGNORECASE,
)
NO = re.compile(r"\W*(?:no(?:pe)?|not|i(?:'d| would) rather)\b", re.IGNORECASE)
NEGATION = re.compile(r"\b(?:no|not|never|without)\b|n't\b", re.IGNORECASE)
LACKS = re.compile(r"(?:n't|\bnot)(?: \w+)? (?:have|know|remember|recall|sure|find)\b", re.IGNORECASE)
BY_NUMBER = re.compile(r"\boption #?\d\b|\b(?:first|second|third|last) option\b", re.IGNORECASE)
# What the program that simulates a customer reads, and no agent should: ###STOP###.
CONTROL_MARK = re.compile(r"\s*###[A-Z_-]+###")

_OPENING = re.compile(
    r"(?:(?:hi|hello|hey)(?: there)?\b[\s,.!:—-]*|"
    r"(?:good (?:morning|afternoon|evening)|ok(?:ay)?|well|oh|um|uh|"
    r"yes|yeah|no|sure|alright|actually|also|now|thanks|thank you|great|first|by the way|in that case)"
    r"\s*[,.!:—-]+\s*|(?:and|but|so) )*",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"thank|i (?:really )?(?:appreciate|understand|see)\b(?!.*\bbut\b)|(?:please )?let me know", re.I
)
# Ways to put a wish, the most telling first.
_WISHES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"\b(?:i|we)\b(?:'d|'m|'re| would| am| was| just| really| also| still)* "
        r"(?:like|want(?:ed)?|need|wish|prefer|trying|looking|hoping|wondering|decided)\b",
        r"^please\b|\b(?:can|could|would|may) (?:you|i|we)\b|\bis (?:it possible|there (?:a|any) way)\b",
        r"\?$",
    )
]
_EMPTY = topics(
    """hi hello hey yes no ok okay oh really sure right correct good great fine sounds confirm assist
    some something anything everything all much very make sense possible way still again one those these them
    assistance d t don out looks done"""
)
_ANY_REQUEST = topics(
    """make change modify adjust update upcoming couple few detail
    reservation booking order account trip flight"""
)


def substance(text: str) -> frozenset[str]:
    """The topics of `text` other than assent and small talk."""
    return topics(text) - _EMPTY


def statements(message: str) -> list[str]:
    """The sentences of `message` that say something, without a greeting, yes or no at their start."""
    found = []
    for sentence in sentences(plain(message[:2000])):
        opening = _OPENING.match(sentence)
        rest = sentence[opening.end() :] if opening else sentence
        if substance(rest) and not _COURTESY.match(rest):
            found.append(rest if rest == sentence else rest[0].upper() + rest[1:])
    return found


def wish_in(message: str) -> str | None:
    """The sentences of `message` that say what the customer wants, at most two."""
    said = [one for one in statements(message) if not YES.match(one)]
    for pattern in _WISHES:
        if wishes := [one for one in said if pattern.search(one)]:
            return " ".join(wishes[:2])
    return None


def is_vague(message: str) -> bool:
    """Whether `message` asks for help or a change, and does not say which."""
    return not substance(wish_in(message) or message) - _ANY_REQUEST


def is_reply_only(message: str) -> bool:
    """Whether `message` is a yes, or a choice by number, and brings up nothing of its own."""
    if "?" in message:
        return False
    return all(YES.match(one) or BY_NUMBER.search(one) for one in statements(message)) and bool(
        YES.match(message) or BY_NUMBER.search(message)
    )


def without_replies(message: str) -> str:
    """What `message` brings up besides a yes, a choice by number, or thanks."""
    return " ".join(one for one in statements(message) if not (YES.match(one) or BY_NUMBER.search(one)))


def codes_in(text: str) -> set[str]:
    """The ids, such as HAT052, and amounts of money."""
    found = re.findall(
        r"[$€£]\d[\d,]*\d|\b(?!\d+(?:st|nd|rd|th|[ap]m)\b)(?=\w*\d)(?=\w*[A-Za-z])\w{5,}", text
    )
    return {code.replace(",", "") for code in found}
