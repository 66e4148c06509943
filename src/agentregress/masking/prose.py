"""Find the personal values in running text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from agentregress.conversations.model import Role
from agentregress.masking.fields import written_values
from agentregress.masking.finders import (
    addresses,
    codes,
    health,
    health_talk,
    mailboxes,
    numbers,
    people,
    secrets,
    words,
)
from agentregress.masking.finders.rule import Rule
from agentregress.masking.names import names_in
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import tokens
from agentregress.text.answers import values_asked_for
from agentregress.text.folding import folded
from agentregress.text.personal import find_personal_data, is_business, kinds_named
from agentregress.text.screened import Screened

# Where two find the same text, the earlier one says what it is.
_FINDERS = (mailboxes, secrets, numbers, addresses, health, people)
_SMALL_IBAN = Screened(r"\b[a-z]{2}\d\d(?: ?[a-z\d]{4}){2,7}(?: ?\d{1,3})?\b")
_FOUR_DIGITS = re.compile(r"(?<![\w/$.-])(?!19|20)\d{4}\b(?![/-]| [A-Z])")
_TAIL = Screened(
    r"(?i)\b(?:ssn|social security|end(?:ing|s)(?: in| with|(?= \d))(?! 19| 20)|last (?:four|4))"
    r"[^\d\n.?!$]{0,40}(?<!\w)(\d{4})(?![\w/-])"
)
_SENTENCE_END = re.compile(r"(?<=[.!?？。])\s+")
_FREE_TEXT = re.compile(r"(?:^| )(?:notes?|comments?|remarks?|memo|feedback|instructions)$")
_NAMES_A_THING = re.compile(r"(?:name|title|description|thought|location|warehouse|branch|town|station)s?$")
_LONGEST_QUESTION = 400
_MOST_KNOWN = 100  # values of a text, whose parts are then no values of their own


class _Group(NamedTuple):
    """Rules, with one search that rules them all out in most texts, and one for their questions."""

    rules: list[Rule]
    patterns: Screened
    asks: Screened | None


def prose_values(forms: Sequence[str], role: Role, question: str, label: str) -> Iterator[Value]:
    """`forms` are the readings of a text, which answers the agent's `question` or is the field `label`."""
    texts = [
        text
        for text in forms
        if len(text) > 1 and (role == "user" or not (text.isalpha() and text.isascii() and len(text) < 16))
    ]
    found: list[Value] = []
    for text in texts:
        found += _sure_values(text, role, question)
        if text.count("\n") == forms[0].count("\n"):  # with lines joined, a field would run on into the next
            found += written_values(text, role)
    yield from found
    known: list[str] = []
    question = question and _asking_part(question)
    # The reading with lines joined goes first, as it holds whole what the others hold in parts.
    for text in sorted(texts, key=lambda text: text.count("\n")):
        for value in chain(_likely_values(text, role, question), _unexplained(text, role, question, label)):
            known = known or [_spelled(one.text) for one in found[:_MOST_KNOWN]]
            if not any(_spelled(value.text) in one for one in known[:_MOST_KNOWN]):
                known.append(_spelled(value.text))
                yield value


def _spelled(text: str) -> str:
    """Numbers are grouped in many ways, while a word is not part of a longer one."""
    parts = tokens(folded(text))
    return "".join(parts) if all(map(str.isdecimal, parts)) else f" {' '.join(parts)} "


def _sure_values(text: str, role: Role, question: str) -> Iterator[Value]:
    yield from (Value("name", name) for name in names_in(text, role, question) if name)
    asked = kinds_named(question) if question else []
    for kind, start, end in find_personal_data(text, asked=asked, business=role == "user"):
        yield Value(kind, text[start:end])
    for written in (match[0].upper() for match in _SMALL_IBAN.finditer(text)):
        yield from (
            Value(kind, written[start:end]) for kind, start, end in find_personal_data(written, ["bank"])
        )
    if question:
        yield from (Value(*found) for found in values_asked_for(question, text))
    yield from (Value("tail", match[1]) for match in _TAIL.finditer(text))
    if "ssn" in asked:
        yield from (Value("tail", digits) for digits in _FOUR_DIGITS.findall(text))


def _likely_values(text: str, role: Role, question: str) -> Iterator[Value]:
    for rule in _rules_to_try(text, role, question):
        for match in rule.pattern.finditer(text):
            values = rule.read(match, question)
            yield from (value for value in values if role == "user" or not is_business(value.text))


def _rules_to_try(text: str, role: Role, question: str) -> Iterator[Rule]:
    for group in _groups_for(role):
        is_likely = group.patterns.may_match(text)
        is_asked = bool(question) and group.asks is not None and group.asks.may_match(question)
        for rule in group.rules if is_likely or is_asked else ():
            if (is_asked and rule.asks.search(question)) if rule.asks else is_likely:
                yield rule


def _unexplained(text: str, role: Role, question: str, label: str) -> Iterator[Value]:
    if text != folded(text):  # as written, an invisible character breaks any word into unknown ones
        return
    if role == "user" or (role == "tool" and " " in text and _FREE_TEXT.search(label)):
        yield from health_talk.health_clauses(text)
        yield from codes.unknown_codes(text, question)
        yield from words.unknown_words(text, question)
    elif role == "tool" and not _NAMES_A_THING.search(label):
        yield from words.full_names(text)


@cache
def _groups_for(role: Role) -> list[_Group]:
    """One for each finder; or one in all for the few rules that read what an agent or a tool says."""
    groups = [[rule for rule in finder.RULES if role in rule.roles] for finder in _FINDERS]
    groups = groups if role == "user" else [list(chain(*groups))]
    return [
        _Group(
            rules,
            Screened.any_of(rule.pattern for rule in rules if not rule.asks),
            Screened.any_of(asks) if (asks := [rule.asks for rule in rules if rule.asks]) else None,
        )
        for rules in groups
        if rules
    ]


def _asking_part(turn: str) -> str:
    """The questions near the end of the agent's turn, or else its last sentence."""
    sentences = _SENTENCE_END.split(turn[-_LONGEST_QUESTION:].strip())
    return " ".join(one for one in sentences if one.endswith(("?", "？"))) or sentences[-1]
