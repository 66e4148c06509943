"""Gather the personal values that messages and data hold."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from agentregress.conversations.model import Role, as_data
from agentregress.masking.escapes import unescape
from agentregress.masking.names import is_full_name, name_words, names_in
from agentregress.masking.tables import records_in
from agentregress.masking.vocabulary import is_first_name, is_ordinary
from agentregress.text.answers import values_asked_for
from agentregress.text.dates import DATE
from agentregress.text.folding import every_reading, folded
from agentregress.text.personal import LABELS, UNITS, Kind, find_personal_data, kinds_named
from agentregress.text.shapes import CODE_LABELS

# A handle is a login or user id; a tail is the last digits of a longer number.
ValueKind = Kind | Literal["name", "last_name", "handle", "tail", "own"]


class Value(NamedTuple):
    kind: ValueKind
    text: str


_PERSON = (
    r"(?:customer|client|user|passenger|travell?er|guest|patient|member|person|contact|recipient|sender|owner"
    r"|caller|tenant|student|applicant|claimant|borrower|candidate"
    r"|holder|cardholder|policyholder|insured|beneficiary|employee|driver|buyer|payer|payee|subscriber|spouse"
    r"|dependent|author|profile|billing|shipping|(?:bill|ship) to)s?"
)
_DIGITS = r"\W{0,2}(?:\d\W{0,3})"
# By the end of a field's name: its kind, and what its value must look like.
_FIELDS: list[tuple[ValueKind, str, str]] = [
    ("tail", r"last ?(?:4|four)(?: digits)?", r"\d{4}"),
    ("last_name", r"(?:last|family|sur|maiden|l) ?name|apellidos?|nachname|cognome", r"[^\d@]{1,60}"),
    (
        "name",
        r"(?:first|middle|given|full|nick|legal|preferred|fore|f) ?names?|vorname|pr[eé]nom"
        r"|name on card",
        r"[^\d@]{1,80}",
    ),
    ("handle", r"user ?(?:name|id)|login|handle|customer id", r"\S{3,80}"),
    ("name", rf"{_PERSON} ?names?", r"[^\d@]{1,80}"),
    ("email", rf"{LABELS['email']}(?: address)?", r"[^\s@]+@[^\s@]+\.\w+"),
    ("secret", CODE_LABELS, r"\d{3,8}"),
    (
        "secret",
        r"pass(?:word|wd|phrase)|pwd|security answer",
        r"(?!(?i:null|none|true|false|required)$).{4,}",
    ),
    (
        "secret",
        rf"(?<!page )(?<!next )(?:{LABELS['secret']})",
        r"(?=.*\d)(?!\d{1,7}$)\S{6,}|[A-Za-z+/=]{16,}",
    ),
    ("bank", LABELS["bank"], rf"(?:[A-Z]{{2}}\d\d[A-Z\d ]{{10,40}}|{_DIGITS}{{6,20}})"),
    ("card", r"card|cc|pan", rf"{_DIGITS}{{13,19}}"),
    ("ssn", LABELS["ssn"], r"(?=.*\d{2})[A-Z\d -]{8,16}"),
    ("passport", LABELS["passport"], r"(?=.*\d)[A-Z\d -]{6,20}"),
    ("phone", LABELS["phone"], rf"{_DIGITS}{{7,15}}"),
    ("birth_date", rf"{LABELS['birth_date']}|birth date", rf"(?P<v>{DATE}).*"),
    ("postcode", LABELS["postcode"], r"(?=.*\d)[A-Za-z\d -]{3,10}"),
    (
        "address",
        r"street(?: name)?|(?:address|addr|street|address line) ?[123]"
        r"|street address",
        r"(?=.*\w\w).{3,120}",
    ),
    ("address", r"(?<!ip )(?<!mac )address|line ?[12]", r"(?P<v>\d{1,6}\w? [^\W\d][^,\n]{2,40})(?:,.*)?"),
    (
        "address",
        r"(?:billing|shipping|delivery|home|mailing|postal) address",
        rf"(?P<v>(?:(?i:{UNITS})\.? \w+, )?[^,\n]{{3,60}}),.+",
    ),
]
_PERSONAL_FIELDS = {"birth_date", "ssn", "passport", "last_name"}
_NAME_SHAPE = re.compile(r"[^\W\d_][^\d_@/:\n]{1,60}")
# Fields in text that is not JSON: "First name: Mia", {'zip': '78750'}, <dob>1990-04-05</dob>, ?phone=...
_WRITTEN_FIELD = re.compile(
    r"(?<![\w ])[ ]{0,8}(?P<key>[A-Za-z][\w ]{1,30}+)[\"'*]{0,2} ?[:=>][ *]{0,4}"
    r"(?=(?P<quote>[\"'])(?P<quoted>[^\n]{1,200}?)(?P=quote)|(?P<bare>[^\n,;&<|(){}\[\]*]{1,120}))"
)
_MOST_FIELDS = 50  # of a text, that tell whether its "name" is a person's
_SMALL_IBAN = re.compile(r"\b[a-z]{2}\d\d(?: ?[a-z\d]{4}){2,7}(?: ?\d{1,3})?\b")
_FOUR_DIGITS = re.compile(r"(?<![\w/$.-])(?!19|20)\d{4}\b(?![/-]| [A-Z])")
_TAIL = re.compile(
    r"(?i)\b(?:ssn|social security|end(?:ing|s)(?: in| with|(?= \d))(?! 19| 20)|last (?:four|4))"
    r"[^\d\n.?!$]{0,40}(?<!\w)(\d{4})(?![\w/-])"
)


class Learner:
    """Reads texts and data in order. `chosen` finds further values in each."""

    def __init__(self, chosen: Callable[[Any], Iterable[Value]] = lambda _: ()) -> None:
        self._chosen = chosen
        self._values: dict[Value, None] = {}
        self._texts: dict[str, None] = {}

    def take(self) -> tuple[list[str], list[Value]]:
        """Since the last call: the texts, with JSON taken apart, and the values found, as first met."""
        texts, values = list(self._texts), list(self._values)
        self._texts, self._values = {}, {}
        return texts, values

    def read(self, content: Any, role: Role = "tool", label: str = "", question: str = "") -> None:
        """`label` is the name of the field or tool that `content` comes from."""
        self._values.update(dict.fromkeys(self._chosen(content)))
        pending, question = [(content, _words(label))], folded(question)
        while pending:
            item, key = pending.pop()
            if isinstance(item, str) and item.lstrip()[:1] in ("{", "[", '"'):
                item = as_data(item.encode(errors="replace").decode())
            pending += [
                (record, key)
                for record in reversed(records_in(folded(item) if isinstance(item, str) else item))
            ]
            if isinstance(item, dict):
                pending += reversed(list(_entries(item, key)))
            elif isinstance(item, list | tuple):
                pending += [(element, key) for element in reversed(item)]
            elif isinstance(item, str | int) and not isinstance(item, bool):
                text = unescape(str(item)).text
                forms = [reading.text for reading in every_reading(text)]
                for form in forms:
                    self._values.update(dict.fromkeys(_field_values(key, form)))
                if text in self._texts and role != "user":
                    continue
                self._texts.update(dict.fromkeys(forms))
                found = _prompt_values(*forms) if role == "system" else _text_values(forms, role, question)
                self._values.update(dict.fromkeys(found))


def _entries(record: dict[Any, Any], parent: str) -> Iterator[tuple[Any, str]]:
    """Keys and values with their labels. A bare `name` gets a fuller label where it is a person's."""
    for key, value in record.items():
        label = _words(str(key))
        if label in ("name", "display name", "nombre", "nom") and isinstance(value, str):
            label = "full name" if _is_person(record, parent, value) else label
        elif parent.endswith("name") and label in ("first", "middle", "last", "given", "family", "full"):
            label += " name"
        elif label in ("number", "value"):
            label = parent
        elif label in ("line1", "line 1") and re.search(rf"address|\b{_PERSON}$", parent):
            label = "address line 1"
        yield str(key), ""
        yield value, label


def _is_person(record: dict[Any, Any], parent: str, name: str) -> bool:
    if re.search(rf"\b{_PERSON}(?: (?:details|info|data|address|by \w+))?$", parent):
        return True
    beside = {kind for key in record for kind, _ in _field_shapes(_words(str(key)))}
    if beside & {*_PERSONAL_FIELDS, "email"}:
        return True
    if not (beside & {"phone", "address", "postcode", "handle"} or parent.endswith("account")):
        return False
    return any(map(is_first_name, name_words(name)[:1])) or _is_shaped_like_name(name)


def _is_shaped_like_name(text: str) -> bool:
    """No list holds every name, but several capitalised words that mean nothing else are likely one."""
    words = name_words(text)
    return 2 <= len(words) <= 4 and (text.istitle() or text.isupper()) and not any(map(is_ordinary, words))


def _field_values(key: str, text: str) -> Iterator[Value]:
    text = text.strip()
    for kind, shape in _field_shapes(key):
        if match := shape.fullmatch(text):
            if kind not in ("name", "last_name") or text.lower() not in ("n/a", "none", "null", "unknown"):
                yield Value(kind, match.groupdict().get("v") or text)
            return
    if _NAME_SHAPE.fullmatch(text) and text[0].isupper() and _may_hold_person(key):
        words = name_words(text)
        is_name = 0 < len(words) <= 4 and is_first_name(words[0]) and text.istitle()
        is_name = (is_name and not all(map(is_ordinary, words))) or _is_shaped_like_name(text)
        if is_full_name(text) or (is_name and key != "name"):
            yield Value("name", text)


@lru_cache(maxsize=16)
def _prompt_values(*forms: str) -> list[Value]:
    """One long system prompt opens most of an agent's conversations."""
    return list(_text_values(forms, "system", ""))


def _text_values(forms: Sequence[str], role: Role, question: str) -> Iterator[Value]:
    """`forms` are the readings of one text."""
    for text in forms:
        if len(text) < 2 or (role != "user" and text.isalpha() and text.isascii() and len(text) < 16):
            continue
        yield from _prose_values(text, role, question)
        if text.count("\n") == forms[0].count("\n"):  # with lines joined, a field would run on into the next
            yield from _written_values(text, role)


def _prose_values(text: str, role: Role, question: str) -> Iterator[Value]:
    yield from (Value("name", name) for name in names_in(text, role, question) if name)
    asked = kinds_named(question) if role == "user" else []
    for kind, start, end in find_personal_data(text, asked=asked, business=role == "user"):
        yield Value(kind, text[start:end])
    for written in map(str.upper, _SMALL_IBAN.findall(text)):
        yield from (
            Value(kind, written[start:end]) for kind, start, end in find_personal_data(written, ["bank"])
        )
    if role == "user":
        yield from (Value(*found) for found in values_asked_for(question, text))
    yield from (Value("tail", digits) for digits in _TAIL.findall(text))
    if "ssn" in asked:
        yield from (Value("tail", digits) for digits in _FOUR_DIGITS.findall(text))


def _written_values(text: str, role: Role) -> Iterator[Value]:
    fields = list(_WRITTEN_FIELD.finditer(text))
    others = dict.fromkeys(field["key"] for field in fields[:_MOST_FIELDS])
    for field in fields:
        key, written = _words(field["key"]), field["quoted"] or field["bare"].rstrip(". ")
        if key == "name" and (role == "user" or (written[:1].isupper() and _is_person(others, "", written))):
            key = "full name"
        for value in _field_values(key, written):
            # Without quotes, what follows a colon may be a sentence: "Last name: as on your passport".
            if field["quoted"] or _is_plain_value(value):
                yield value


def _is_plain_value(value: Value) -> bool:
    if value.kind in ("name", "last_name"):
        words = name_words(value.text)
        titled = value.text.istitle() or value.text.isupper()
        return 0 < len(words) <= 4 and (
            not any(map(is_ordinary, words)) or (titled and is_first_name(words[0]))
        )
    return value.kind != "secret" and any(map(str.isdecimal, value.text)) and len(value.text.split()) <= 5


@lru_cache(maxsize=4096)
def _words(key: str) -> str:
    """`firstName` and `FIRST_NAME` as `first name`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folded(key)[-80:]))).lower()


@lru_cache(maxsize=4096)
def _field_shapes(key: str) -> list[tuple[ValueKind, re.Pattern[str]]]:
    return [
        (kind, re.compile(shape, re.DOTALL))
        for kind, label, shape in _FIELDS
        if re.search(rf"\b(?:{label})(?: ?(?:number|num|no))?s?$", key)
    ]


@lru_cache(maxsize=4096)
def _may_hold_person(key: str) -> bool:
    return bool(re.search(rf"^name$|\b(?:{_PERSON}|by|attn)$", key))
