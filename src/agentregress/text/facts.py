"""The details that a customer gave, each under a label that an agent would ask for."""

import re
from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Any

from agentregress.text.customer import LACKS
from agentregress.text.details import DETAILS
from agentregress.text.nested import leaves
from agentregress.text.questions import Question, details_in
from agentregress.text.sentences import plain

_ANY_ID = DETAILS["reference number"]
# "Can you use my user id? It's A-7291."
_IT_IS = re.compile(rf"\bmy ([a-z ]{{1,30}})[?.,] it(?:'s| is) ({_ANY_ID.shape})", re.IGNORECASE)
_TITLE = re.compile(r"\b(?:Dr|Mrs?|Ms|Prof)\.? (?=[A-Z])")
_ANOTHERS_NAME = re.compile(r"\b(?:\w+'s|his|her|their) (?:\w+ )?name\b", re.IGNORECASE)
_SHORT_ANSWER = 30  # words; an id in a longer message may be that of anything
_BARE_NAME = 10  # words
_LONGEST_ID = 64
_IDENTIFIER = re.compile(rf"(?=\D*\d)\S{{4,{_LONGEST_ID}}}|[A-Z]{{5,8}}")
_START, _END = re.compile(r"(?<![\w-])"), re.compile(r"(?![\w-])")
_RUN = re.compile(r"\d+|[^\W\d_]+")


def facts_in(said: Sequence[tuple[str, Question | None]], arguments: Iterable[Any] = ()) -> dict[str, str]:
    """From the customer's messages, each with the question before it. Every value stands in one of them.

    `arguments` are those of the tool calls that succeeded. A tool's parameter is the surest label, then the
    customer's own word, then the question.
    """
    passed = {value: label for one in arguments for label, value in _identifiers(one)}
    places = {value: place for place, value in enumerate(passed)}
    found: dict[str, list[str]] = {}
    parts: dict[str, set[str]] = {}  # of the values in `found`: "7291" is known if "A-7291" is

    def is_known(value: str) -> bool:
        return any(value.strip("#") in known for known in parts.values())

    def note(label: str, value: str) -> None:
        if not is_known(value):
            # A customer has several orders, but a second email address corrects the first.
            if not DETAILS.get(label, _ANY_ID).thing:
                found[label], parts[label] = [], set()
            found.setdefault(label, []).append(value)
            parts.setdefault(label, set()).update([value.strip("#"), *_stretches(value, _RUN, _RUN)])

    def note_passed(text: str, labels: Container[str]) -> None:
        stretches = (one for word in text.split() for one in _stretches(word, _START, _END))
        for value in sorted(places.keys() & set(stretches), key=places.__getitem__):
            if passed[value] in labels:
                note(passed[value], _with_sign(value, text))

    for text, question in said:
        note_passed(text, DETAILS)
        own = _ANOTHERS_NAME.sub("", _TITLE.sub("", plain(text)))
        for detail in DETAILS.values():
            for match in detail.stated_in(own):
                note(detail.name, _with_sign(match[match.lastindex or 0], text))
        for match in _IT_IS.finditer(plain(text)):
            for label in details_in(match[1]) if len(details_in(match[1])) == 1 else ():
                note(label, match[2])
        asked = question.details - found.keys() if question else ()
        for label, value in _answered(
            _ANY_ID.value.sub(
                lambda one: "" if is_known(one[0]) or one[0] in passed else one[0], plain(text)
            ),
            asked,
        ):
            note(label, _with_sign(value, text))
    labels = set(passed.values())
    for text, _ in said:
        note_passed(text, labels)
    return {label: ", ".join(values) for label, values in found.items()}


def _stretches(text: str, start: re.Pattern[str], end: re.Pattern[str]) -> Iterator[str]:
    """Each part of `text` from a match of `start` to one of `end`, if it is short enough for an id."""
    for first in start.finditer(text):
        for last in end.finditer(text, first.start()):
            if last.end() > first.start() + _LONGEST_ID:
                break
            yield text[first.start() : last.end()]


def _answered(text: str, asked: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The values in `text` for the details that were asked for, unless one could be either of two."""
    shapes = {label: DETAILS.get(label, _ANY_ID) for label in sorted(asked)}
    ids = [label for label, detail in shapes.items() if detail.shape == _ANY_ID.shape]
    if len(ids) > 1:
        # "It's A-7291, but I don't have the order number."
        ids = [label for label in ids if label not in details_in(text)]
    ids = [label for label in ids if not (LACKS.search(text) and label in details_in(text))]
    distinct = [label for label, detail in shapes.items() if detail.shape != _ANY_ID.shape]
    for label in distinct + (ids if len(ids) == 1 and len(text.split()) <= _SHORT_ANSWER else []):
        if label == "name" and len(text.split()) > _BARE_NAME:
            continue  # any sentence begins with a capital
        if match := shapes[label].value.search(text):
            yield label, match[0]
            text = text.replace(match[0], "")


def _with_sign(value: str, text: str) -> str:
    return f"#{value}" if f"#{value}" in text else value


def _identifiers(data: Any) -> Iterator[tuple[str, str]]:
    for name, value in leaves(data):
        if name and isinstance(value, str | int) and _IDENTIFIER.fullmatch(str(value)):
            label = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
            # A parameter named `order` holds the order number.
            known = (details_in(label) or details_in(f"{label} number")) & DETAILS.keys()
            yield min(known, default=label), str(value)
