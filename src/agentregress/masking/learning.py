"""Gather the personal values that messages and data hold."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from agentregress.conversations.model import Role, as_data
from agentregress.masking import cues
from agentregress.masking.escapes import unescape
from agentregress.masking.fields import entries, field_values, label_of, may_tell
from agentregress.masking.names import name_words
from agentregress.masking.prose import prose_values
from agentregress.masking.tables import records_in
from agentregress.masking.values import UNEXPLAINED, Value
from agentregress.masking.vocabulary import is_first_name, is_last_name, may_be_name, tokens
from agentregress.text.folding import every_reading, folded
from agentregress.text.screened import Screened

# Fields that name a record, a thing on offer or a town. No guess holds against them.
_IMPERSONAL = Screened(
    rf"\b(?:{cues.REFERENCE}|ids|brand|make|carrier|airline|hotel|store|merchant|plan|city|state|country|origin"
    r"|destination)(?: (?:number|no|code|name))?$"
)
_OWN_NAME = Screened(r"\b(?:I['’]m|I am|[Tt]his is|[Mm]y name is) ([A-Z][a-z]{2,20})\b")
_GIVEN_NAME = Screened(r"\b(?:You are|Your name is) ([A-Z][a-z]{2,20})\b")
_OFFERED = re.compile(
    r"\b(?:[Tt]he|[Oo]ur) ((?:[A-Z][\w-]{1,30} ?){1,4})(?! ?(?:family|booking|reservation))"
)
_AMOUNT = Screened(r"[$€£¥₹] ?\d[\d,.]*|\b\d[\d,.]{4,14} ?[€£]")
_SAYS_WHO = re.compile(
    r"(?i)(?:name|customer|user|caller|patient|guest)\W{0,2}(?::|=| is\b)|ing (?:to|with) (?-i:[A-Z])"
)
# Fields that repeat what the customer said, or may hold a person.
_ECHO = re.compile(
    r"(?:^| )(?:q|query|search|terms?|keywords?|text|input|value|names?|by|to|for|who|account|number|no"
    r"|notes?|comments?|message|summary|reason|subject|body|content|thought)$"
)
_MOST_WORDS = 6  # in such a field; more are prose, which may hold anything


class Learner:
    """Reads texts and data in order. `chosen` finds further values in each."""

    def __init__(self, chosen: Callable[[Any], Iterable[Value]] = lambda _: ()) -> None:
        self._chosen = chosen
        self._values: dict[Value, None] = {}
        self._texts: dict[str, None] = {}
        self._leaves: set[tuple[str, str]] = set()  # of tools, with their labels
        self._fields: set[str] = set()
        self._agents_names: set[str] = set()
        self._instructions: set[str] = set()

    def take(self) -> tuple[list[str], list[Value]]:
        """Since the last call: the texts, with JSON taken apart, and the values found, as first met."""
        texts, values = list(self._texts), list(self._values)
        self._texts, self._values = {}, {}
        return texts, self.without_wrong_guesses(values)

    def without_wrong_guesses(self, values: list[Value]) -> list[Value]:
        if not any(value.is_guess for value in values):
            return values
        known = [text for key, text in self._leaves if _is_impersonal(key, text)]
        spelled = _spelled([*known, *self._agents_names])
        values = [one for one in values if not (one.is_guess and _spelled([one.text]) in spelled)]
        if not any(value.is_guess and value.kind in (*UNEXPLAINED, "condition") for value in values):
            return values
        terms = [text for key, text in self._leaves if _is_term(key, text)]
        of_tools = _spelled([*terms, *{key for key, _ in self._leaves}, *self._fields])
        # A clinic's instructions are full of ailments, while a tool's field or option has to keep its name.
        spelled_by_kind = dict[str, str].fromkeys(UNEXPLAINED, of_tools + _spelled([*self._instructions]))
        spelled_by_kind["condition"] = of_tools
        return [
            one
            for one in values
            if not (one.is_guess and _spelled([one.text]) in spelled_by_kind.get(one.kind, ""))
        ]

    def read(self, content: Any, role: Role = "tool", label: str = "", question: str = "") -> None:
        """`label` is the name of the field or tool that `content` comes from."""
        self._values.update(dict.fromkeys(self._chosen(content)))
        pending, question = [(content, label_of(label))], folded(question) if role == "user" else ""
        while pending:
            item, key = pending.pop()
            if isinstance(item, str):
                if role == "tool" and (key, item) in self._leaves:
                    continue
                if item.lstrip()[:1] in ("{", "[", '"'):
                    item = as_data(item.encode(errors="replace").decode())
            if isinstance(item, dict | list) or (isinstance(item, str) and "\n" in item):
                records = records_in(folded(item) if isinstance(item, str) else item)
                pending += [(record, key) for record in reversed(records)]
            if isinstance(item, dict):
                self._fields.update(map(str, item))
                pending += reversed(list(entries(item, key)))
                pending += [(str(name), "") for name in reversed(item) if ("", name) not in self._leaves]
            elif isinstance(item, list | tuple):
                pending += [(element, key) for element in reversed(item)]
            elif isinstance(item, str | int) and not isinstance(item, bool):
                self._read_text(str(item), key, role, question)
            elif isinstance(item, float) and not may_tell(key):
                self._leaves.add((key, str(item)))
            elif isinstance(item, float):
                found = field_values(key, str(item))
                self._values.update((value, None) for value in found if value.kind == "coordinate")

    def _read_text(self, text: str, key: str, role: Role, question: str) -> None:
        if role == "tool":
            self._leaves.add((key, text))
        elif role != "user":
            found = (_OWN_NAME if role == "assistant" else _GIVEN_NAME).finditer(text)
            self._agents_names.update(match[1] for match in found)
            self._instructions.update(
                [*_OFFERED.findall(text), *_amounts(text)] if role == "assistant" else _without_people(text)
            )
        # Names of fields, their short values and the system prompt come up in one conversation after another.
        is_common = role == "system" or (role == "tool" and len(text) < 80)
        forms, values = (_remembered if is_common else _found_in)(text, key, role, question)
        for form in forms:
            self._texts[form] = None
        for value in values:
            self._values[value] = None


def _found_in(text: str, key: str, role: Role, question: str) -> tuple[list[str], list[Value]]:
    """The readings of a text, and its values."""
    forms = [reading.text for reading in every_reading(unescape(text).text)]
    return forms, list(_values_in(forms, key, role, question))


_remembered = lru_cache(maxsize=4096)(_found_in)


def _values_in(forms: list[str], key: str, role: Role, question: str) -> Iterator[Value]:
    for form in forms if may_tell(key) else ():
        yield from field_values(key, form)
    yield from prose_values(forms, role, question, key)


def _amounts(text: str) -> Iterator[str]:
    """Without separators or cents, as a customer types them."""
    return (re.sub(r"[.,]\d\d?\b|\D", "", amount[0]) for amount in _AMOUNT.finditer(text))


@lru_cache(maxsize=16)
def _without_people(instructions: str) -> list[str]:
    """The lines that do not say who the customer is."""
    return [line for line in instructions.splitlines() if not _SAYS_WHO.search(line)]


def _spelled(texts: list[str]) -> str:
    """Their words, so that one phrase can be looked for in many."""
    return f" {' '.join(tokens(' x '.join(texts)))} "


def _is_term(key: str, text: str) -> bool:
    """Whether a tool has it as a short value of its own, such as an option or a code."""
    return bool(key) and text.count(" ") < _MOST_WORDS and not (may_tell(key) or _ECHO.search(key))


def _is_impersonal(key: str, text: str) -> bool:
    """A bare `name` may be anyone's, unless it has an everyday word in it, as "Billy Bookcase" does."""
    if len(text.split()) > (_MOST_WORDS if key == "name" or not re.search(r"\d", text) else 2):
        return False
    if key == "name":
        return not all(
            may_be_name(word) or is_first_name(word) or is_last_name(word) for word in name_words(text)
        )
    return _names_a_thing(key)


@lru_cache(maxsize=4096)
def _names_a_thing(key: str) -> bool:
    return bool(_IMPERSONAL.search(key)) and not re.search(
        r"^(?:get|find|look)|(?:user|customer|member)\b", key
    )
