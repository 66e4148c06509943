"""Find the personal values in running text."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from agentregress.conversations.model import Role
from agentregress.masking.fields import written_values
from agentregress.masking.finders import addresses, health, mailboxes, numbers, people, secrets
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
_LONGEST_QUESTION = 400
_MOST_KNOWN = 100  # values of a text, whose parts are then no values of their own


def prose_values(forms: Sequence[str], role: Role, question: str) -> Iterator[Value]:
    """`forms` are the readings of one text. `question` is the agent's turn that it answers."""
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
    # The reading with lines joined goes first, as it holds whole what the others hold in parts.
    for text in sorted(texts, key=lambda text: text.count("\n")):
        for value in _likely_values(text, role, question):
            known = known or [_spelled(one.text) for one in found[:_MOST_KNOWN]]
            if not any(_spelled(value.text) in one for one in known[:_MOST_KNOWN]):
                known.append(_spelled(value.text))
                yield value


def _spelled(text: str) -> str:
    """Numbers are grouped in many ways, while a word is not part of a longer one."""
    words = tokens(folded(text))
    return "".join(words) if all(map(str.isdecimal, words)) else f" {' '.join(words)} "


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
    rules, screen = _rules_for(role)
    if not rules or (role == "tool" and not screen.may_match(text)):
        return
    question = question and _asking_part(question)
    for rule in rules:
        if rule.asks and not (question and rule.asks.search(question)):
            continue
        for match in rule.pattern.finditer(text):
            values = rule.read(match, question)
            yield from (value for value in values if role == "user" or not is_business(value.text))


@cache
def _rules_for(role: Role) -> tuple[list[Rule], Screened]:
    rules = [rule for finder in _FINDERS for rule in finder.RULES if role in rule.roles]
    return rules, Screened.any_of(rule.pattern for rule in rules)


def _asking_part(turn: str) -> str:
    """The questions near the end of the agent's turn, or else its last sentence."""
    sentences = _SENTENCE_END.split(turn[-_LONGEST_QUESTION:].strip())
    return " ".join(one for one in sentences if one.endswith(("?", "？"))) or sentences[-1]
