"""Find personal values by the name of their field, in JSON or written out."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from agentregress.conversations.model import Role
from agentregress.masking import cues
from agentregress.masking.finders import addresses, health, numbers, secrets
from agentregress.masking.finders.words import unknown_words
from agentregress.masking.names import PARTICLES, is_full_name, name_words
from agentregress.masking.values import Value, ValueKind
from agentregress.masking.vocabulary import is_first_name, is_ordinary, may_be_name
from agentregress.text.dates import DATE
from agentregress.text.folding import folded
from agentregress.text.personal import LABELS, UNITS
from agentregress.text.screened import Screened
from agentregress.text.shapes import CODE_LABELS

_PERSON = (
    r"(?:customer|client|user|passenger|travell?er|guest|patient|member|person|contact|recipient|sender|owner"
    r"|caller|tenant|student|applicant|claimant|borrower|candidate"
    r"|holder|cardholder|policyholder|insured|beneficiary|employee|driver|buyer|payer|payee|subscriber|spouse"
    r"|dependent|author|profile|billing|shipping|(?:bill|ship) to)s?"
)
_DIGITS = r"\W{0,2}(?:\d\W{0,3})"
_NOT_EMPTY = r"(?!(?i:null|none|no|yes|true|false|unknown|n/a|none known)$)"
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
    ("national_id", f"{cues.NATIONAL_ID}|{cues.SHORT_NATIONAL_ID}", r"(?=(?:\D*\d){2})[A-Za-z\d ./-]{6,24}"),
    ("bank", f"{cues.BANK}|(?:from|to|source|destination) account", rf"{_DIGITS}{{6,26}}"),
    ("phone", cues.PHONE, rf"(?!{DATE}){_DIGITS}{{7,15}}"),
    ("birth_date", cues.BIRTH, rf"(?P<v>{DATE}).*"),
    ("written_birth_date", cues.BIRTH, numbers.WRITTEN_DATE),
    ("postcode", cues.POSTCODE, r"(?=.*\d)[A-Za-z\d -]{3,10}"),
    (
        "secret",
        f"{cues.PASSWORD}|{cues.PASSPHRASE}",
        r"(?!(?i:null|none|true|false|required)$).{4,}",
    ),
    ("secret", rf"{cues.SECRET_QUESTION}", r"[^?]{3,60}"),
    (
        "secret",
        r"(?:recovery|backup|door|gate|entry|access|alarm|lock ?box) code|combination",
        r"(?=.*\d).{3,40}",
    ),
    ("secret", r"(?:t?otp|mfa|2fa) (?:seed|key)|(?:signing|encryption|session|license) key", r"\S{12,}"),
    ("ip", r"ip(?: ?v[46])?(?: addr(?:ess)?)?", numbers.IP),
    ("coordinate", r"lat|latitude|lng|lon|longitude", r"-?\d{1,3}\.\d{4,}"),
    ("medicine", health.MEDICINE_FIELD, rf"{_NOT_EMPTY}(?P<v>[^\W\d_][^\d,;(]{{2,60}}?)(?: ?[\d,;(].*)?"),
    ("condition", health.CONDITION_FIELD, rf"{_NOT_EMPTY}(?=.*[^\W\d_]).{{3,80}}"),
]
_PERSONAL_FIELDS = {"birth_date", "ssn", "passport", "last_name"}
_NAME_SHAPE = re.compile(r"[^\W\d_][^\d_@/:\n]{1,60}|[A-Z' -]{2,30}/[A-Z' -]{2,30}")  # or as on a ticket
# Fields in text that is not JSON: "First name: Mia", {'zip': '78750'}, <dob>1990-04-05</dob>, ?phone=...
_WRITTEN_FIELD = re.compile(
    r"(?<![\w ])[ ]{0,8}(?P<key>[A-Za-z][\w ]{1,30}+)[\"'*]{0,2} ?[:=>][ *]{0,4}"
    r"(?=(?P<quote>[\"'])(?P<quoted>[^\n]{1,200}?)(?P=quote)|(?P<bare>[^\n,;&<|(){}\[\]*]{1,120}))"
)
_SENTENCE_END = re.compile(r"(?<=[a-z]{5})\. ")
_ABOUT_HEALTH = Screened(rf"\b(?:{health.MEDICINE_FIELD}|{health.CONDITION_FIELD})$")
_MAY_BE_HEALTH = Screened(rf"\b(?:{health.MEDICINE_FIELD}|{health.CONDITION_FIELD}|{health.OPEN_FIELD})$")
_ADDRESS = Screened(rf"(?<!mail )(?<!ip )(?<!mac )(?<!web )(?<!wallet )\b(?:{cues.ADDRESS})$")
_MAY_HOLD_PERSON = Screened(rf"^name$|\b(?:{_PERSON}|{cues.PERSON_FIELD}|by|attn)$")
_NAMES_A_PERSON = Screened(rf"\b(?:{cues.PERSON_FIELD}|\w+ed by|driver|guest|passenger|patient)$")
_LABELS = [Screened(rf"\b(?:{label})(?: ?(?:number|num|no))?s?$") for _, label, _ in _FIELDS]
_TELLING = Screened.any_of([*_LABELS, _MAY_BE_HEALTH, _ADDRESS, _MAY_HOLD_PERSON, Screened("cookie|name$")])
# An error or an empty answer, in the place of a value. Masked, it would change what the agent is told.
_SAYS_THERE_IS_NONE = Screened(
    r"(?i:^(?:error|exception|failed|no|none|not|invalid|unknown)[: ] ?[a-z]"
    r"| (?:not|cannot|unable|unavailable|missing|failed)\b)"
)
_MOST_FIELDS = 50  # of a text, that tell whether its "name" is a person's


def entries(record: dict[Any, Any], parent: str) -> Iterator[tuple[Any, str]]:
    """The values with their labels. A bare `name` gets a fuller label where it is a person's."""
    for key, value in record.items():
        label = label_of(str(key))
        if label in ("name", "description") and _ABOUT_HEALTH.search(parent):
            label = parent
        elif label in ("name", "display name", "nombre", "nom") and isinstance(value, str):
            label = "full name" if _is_person(record, parent, value) else label
        elif parent.endswith("name") and label in ("first", "middle", "last", "given", "family", "full"):
            label += " name"
        elif label.endswith(("number", "value")):  # {"doc_type": "passport", "doc_number": ...}
            types = (str(one) for name, one in record.items() if label_of(str(name)).endswith("type"))
            sort = label_of(next(types, ""))
            label = sort if _field_shapes(sort) and not may_tell(label) else label
            label = parent if label in ("number", "value") else label
        elif parent.endswith("patient") and label in ("condition", "conditions"):
            label = "diagnosis"
        elif label in ("line1", "line 1") and re.search(rf"address|\b{_PERSON}$", parent):
            label = "address line 1"
        yield value, label


def _is_person(record: dict[Any, Any], parent: str, name: str) -> bool:
    if re.search(rf"\b(?:{_PERSON}|next of kin)(?: (?:details|info|data|address|by \w+))?$", parent):
        return True
    beside = {kind for key in record for kind, _ in _field_shapes(label_of(str(key)))}
    if beside & {*_PERSONAL_FIELDS, "email"}:
        return True
    if not (beside & {"phone", "address", "postcode", "handle"} or parent.endswith("account")):
        return False
    return any(map(is_first_name, name_words(name)[:1])) or _is_shaped_like_name(name)


def _is_shaped_like_name(text: str) -> bool:
    """No list holds every name, but several capitalised words that mean nothing else are likely one."""
    words = name_words(text)
    is_capitalised = all(word[0].isupper() or word in PARTICLES for word in text.split())
    return 2 <= len(words) <= 4 and is_capitalised and not any(map(is_ordinary, words))


def field_values(key: str, text: str) -> Iterator[Value]:
    text = text.strip()
    is_value = not (" " in text and _SAYS_THERE_IS_NONE.search(text))
    for kind, shape in _field_shapes(key) if is_value else ():
        if match := shape.fullmatch(text):
            if kind not in ("name", "last_name") or text.lower() not in ("n/a", "none", "null", "unknown"):
                yield Value(kind, match.groupdict().get("v") or text)
            return
    if is_value and _ADDRESS.search(key) and addresses.may_be_address(text):
        yield from addresses.stated(text)
    if _MAY_BE_HEALTH.search(key):
        yield from health.terms_in(text)
    if "cookie" in key:
        yield from secrets.cookie_values(text)
    if (
        _NAME_SHAPE.fullmatch(text)
        and _NAMES_A_PERSON.search(key)
        and (key.endswith(" by") or text.istitle())
    ):
        yield from unknown_words(text)
    if _NAME_SHAPE.fullmatch(text) and not text[0].islower() and _MAY_HOLD_PERSON.search(key):
        words = name_words(text)
        is_name = 0 < len(words) <= 4 and is_first_name(words[0]) and text.istitle()
        is_name = (is_name and not all(map(is_ordinary, words))) or _is_shaped_like_name(text)
        is_initialled = re.match(r"\w\. ", text) and all(map(may_be_name, words))
        if is_full_name(text) or ((is_name or is_initialled) and key != "name"):
            yield Value("name", text)


@lru_cache(maxsize=4096)
def may_tell(key: str) -> bool:
    """False for the many labels by which `field_values` finds nothing."""
    return _TELLING.may_match(key)


def written_values(text: str, role: Role) -> Iterator[Value]:
    fields = list(_WRITTEN_FIELD.finditer(text)) if any(map(may_tell, _written_labels(text))) else []
    others = dict.fromkeys(field["key"] for field in fields[:_MOST_FIELDS])
    for field in fields:
        key = label_of(field["key"])
        written = field["quoted"] or _SENTENCE_END.split(field["bare"])[0].rstrip(". ")
        if key == "name" and (role == "user" or (written[:1].isupper() and _is_person(others, "", written))):
            key = "full name"
        for value in field_values(key, written):
            # Without quotes, what follows a colon may be a sentence: "Last name: as on your passport".
            if field["quoted"] or _is_plain_value(value):
                yield value


def _written_labels(text: str) -> Iterator[str]:
    """The words before each sign that may end a label, which are far quicker to find than the fields."""
    for piece in text.replace("=", ":").replace(">", ":").split(":")[:-1]:
        yield label_of(piece[-36:])


def _is_plain_value(value: Value) -> bool:
    if value.kind in ("name", "last_name"):
        words = name_words(value.text)
        titled = value.text.istitle() or value.text.isupper()
        return 0 < len(words) <= 4 and (
            not any(map(is_ordinary, words)) or (titled and is_first_name(words[0]))
        )
    if value.kind in ("condition", "medicine"):
        return len(value.text.split()) <= 4
    return value.kind != "secret" and any(map(str.isdecimal, value.text)) and len(value.text.split()) <= 5


@lru_cache(maxsize=4096)
def label_of(key: str) -> str:
    """`firstName` and `FIRST_NAME` as `first name`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", folded(key)[-80:]))).lower()


@lru_cache(maxsize=4096)
def _field_shapes(key: str) -> list[tuple[ValueKind, re.Pattern[str]]]:
    fields = zip(_FIELDS, _LABELS, strict=True) if may_tell(key) else ()
    return [(kind, re.compile(shape, re.DOTALL)) for (kind, _, shape), label in fields if label.search(key)]
