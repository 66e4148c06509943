"""Find personal data by its shape, or by the label in front of it. For names, see masking/names.py.

Every repeat in these patterns is bounded, or possessive behind a boundary, so a search takes linear time.
"""

import re
from collections.abc import Collection, Iterator
from functools import cache
from typing import Literal, NamedTuple, get_args

from agentregress.text.dates import DATE
from agentregress.text.screened import Screened
from agentregress.text.shapes import (
    CODE_LABELS,
    EMAIL,
    PHONE_DIGIT,
    POSTCODE,
    STREET_TYPES,
    WEAK_STREET_TYPES,
)

Kind = Literal[
    "secret", "email", "bank", "card", "ssn", "passport", "phone", "address", "birth_date", "postcode"
]
KINDS: tuple[Kind, ...] = get_args(Kind)  # where two overlap, the earlier one wins


class Finding(NamedTuple):
    kind: Kind
    start: int
    end: int


# What a value is called, in prose and in the names of fields.
LABELS: dict[Kind, str] = {
    "secret": r"pass(?:word|wd|code|phrase)|pwd|secret(?:.?(?:access.?)?key)?|(?:api|private|access).?key"
    r"|token|authorization",
    "email": r"e.?mail",
    "bank": r"iban|routing|sort.?code|(?:bank|checking|savings).?acc(?:oun)?t|acc(?:oun)?t.?"
    r"(?:number|num|no)",
    "card": r"card|visa|mastercard|amex",
    "ssn": r"ssn|social.?security|national.?(?:id|insurance)|tax.?id",
    "passport": r"passport|driv(?:er.?s?|ing).?licen[sc]e",
    "phone": r"(?:tele|cell)?phone|mobile|cell|tel|fax|whatsapp|msisdn|(?:call|text|reach) me|callback"
    r"|(?:my|contact).?number|tel[eé]fono?|téléphone",
    "birth_date": r"dob|d\.o\.b|birth(?:day|date)?|born|geburtsdatum|nacimiento|naissance",
    "postcode": r"zip(?:code)?|post(?:al)?.?code|plz",
}

_OPEN, _CLOSE = r"(?<![A-Za-z0-9_])(?<!\d[.,-])(?<![$€£])", r"(?![A-Za-z0-9_]|[.,-]\d)"
_WORD = r"(?:[A-ZÀ-Þ][\w'’-]{0,24}\.?|\d{1,3}(?:st|nd|rd|th))"
LEADING_STREET_TYPES = (
    "rue|avenue|boulevard|chemin|allée|calle|avenida|carrera|paseo|rua|via|viale|piazza|corso"
)
JOINED_STREET_TYPES = "straße|strasse|str|weg|platz|gasse|allee|straat|laan|gracht|gatan|vägen|vej"
UNITS = "suite|ste|apt|apartment|unit|flat|floor"
_FILLER = (
    r"(?:a|an|the|of|on|in|at|to|for|and|or|by|from|down|up|my|your|off|per|miles?|minutes?|hours?|days?)\b"
)
_PARTICLES = r"(?:(?:de|du|des|del|della|di|da|do|dos|la|le|las|los) ){0,2}(?:[dl]['’])?"
_HOUSE = rf"(?=\d){_OPEN}(?<!\d[:/])\d{{1,6}}[A-Za-z]?"
_STREET = (
    rf"{_HOUSE},? (?:(?!(?i:{_FILLER})){_WORD} ){{1,4}}(?=[A-Z])(?i:{STREET_TYPES}|{WEAK_STREET_TYPES})\b"
    r"(?<!Hard Drive)(?<!Flash Drive)(?<!One Way)(?!\. [A-Z][a-z]+ [A-Z][a-z]+ (?:is|will|on|at)\b)"
    rf"|{_HOUSE} (?i:(?:(?!{_FILLER})[a-z0-9]{{1,20}} ){{1,2}}(?:{STREET_TYPES}|st)|"
    rf"(?:[nsew]\.? )?broadway)\b"
    rf"|{_HOUSE},? (?!via)(?i:{LEADING_STREET_TYPES}) {_PARTICLES}{_WORD}(?: {_WORD}){{0,2}}(?<!\.)"
    rf"|\b(?=[A-Z])(?i:{LEADING_STREET_TYPES}) {_PARTICLES}(?:[A-ZÀ-Þ][a-zß-ÿ]{{1,20}},? ){{1,3}}\d{{1,4}}\b"
    rf"|\b[A-ZÀ-Þ][\w-]{{2,30}}(?:{JOINED_STREET_TYPES}| Stra(?:ß|ss)e)\.? \d{{1,4}}[a-z]?\b"
    r"|\b(?i:p\.? ?o\.? box) \d{1,6}\b"
)
_TOKEN_PREFIX = (
    r"sk-(?:ant-|proj-|lf-)?|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_"
    r"|lsv2_|AKIA|ASIA|AIza|ya29\.|SG\.|eyJ"
)
TOKEN_PREFIX = re.compile(_TOKEN_PREFIX)
_NOT_A_PASSWORD = (
    r"(?i:wrong|incorrect|invalid|correct|valid|required|missing|weak|strong|secure|safe|reset|lost|gone|fine"
    r"|right|broken|none|null|true|false|bearer|basic|the|not|too"
    r"|case.sensitive|private|confidential|temporary|unique|yours|\w{1,20}(?:ed|ing))\b(?![^\s.,;!?\"'])"
)
_PASSWORD = r"[^\s\"'`*,;&<>{}\[\]][^\s\"'`,;<>]{2,200}(?<![.!?)}\]*])"

# Shapes that need no label. The group `v`, where there is one, is the value.
_SHAPES: dict[Kind, list[str]] = {
    "secret": [
        rf"(?<![\w-])(?:{_TOKEN_PREFIX})(?=[\w.-]{{0,60}}[\dA-Z])[A-Za-z0-9_-]{{16,}}+"
        rf"(?:\.[\w-]{{8,}}+){{0,4}}",
        r"PRIVATE KEY-----\s{0,4}(?P<v>[A-Za-z0-9+/=\s]{16,}+)",
        r"\b(?:Bearer|Basic) (?=[\w.~+/-]{0,60}\d)(?P<v>[\w.~+/-]{12,}+)",
        r"://[^\s:/@]{0,64}:(?P<v>[^\s/@]{3,128})@",
        rf"(?<![A-Za-z])(?i:{CODE_LABELS})(?i: code| number)?(?i:[\s\"'*:=)]|is|was){{1,8}}"
        rf"(?P<v>\d{{3,8}}){_CLOSE}",
        rf"(?<![A-Za-z])(?i:{LABELS['secret']})(?:[\"'*]{{0,2}} ?[:=]|(?i: is| was| to"
        rf"| is now):? )[ \"'`*]{{0,4}}"
        rf"(?=[^\s\"']{{0,60}}(?:\d|[@#$%^_!]\w|[a-z][A-Z]))(?P<v>{_PASSWORD})",
        rf"(?i:(?:my|your|new|temporary) password is:? |password[\"']? ?[:=] ?)[\"']?(?!{_NOT_A_PASSWORD})"
        rf"(?P<v>{_PASSWORD})(?=[\"'.,!]|\n|$)",
    ],
    "email": [EMAIL],
    "bank": [rf"{_OPEN}[A-Z]{{2}}\d\d(?: ?[A-Z0-9]{{4}}){{2,7}}(?: ?[A-Z0-9]{{1,3}})?{_CLOSE}"],
    "card": [
        rf"{_OPEN}(?:[2-6]\d{{3}}(?:[ -]?\d{{4}}){{3}}(?:\d{{3}})?"
        rf"|3[0467]\d\d[ -]?\d{{6}}[ -]?\d{{4,5}}){_CLOSE}"
    ],
    "ssn": [rf"{_OPEN}(?<!\w-)\d{{3}}-\d\d-\d{{4}}{_CLOSE}"],
    "phone": [
        rf"{_OPEN}\+[1-9]{PHONE_DIGIT}{{7,14}}(?<!\.\d\d)(?!\.?\d)",
        rf"{_OPEN}\+[1-9]\d{{0,2}}[ .]\d(?:\.\d\d){{4}}(?!\d)",
        rf"{_OPEN}(?<![A-Z]-)(?<!#)(?:1[ .-]?)?(?:\(\d{{3}}\) ?\d{{3}}[ .-]?|\d{{3}}(?:[.-]\d{{3}}[.-]"
        rf"| \d{{3}}[ -]))"
        rf"\d{{4}}{_CLOSE}",
        rf"{_OPEN}(?<!\d )(?:0[1-9](?:[ .]\d\d){{4}}|\(?0[1-9]\d{{0,2}}\)? \d{{3,4}} \d{{3,4}}"
        rf"|07\d{{3}} \d{{6}})"
        rf"(?! \d){_CLOSE}",
    ],
    "address": [rf"(?=[\dA-ZÀ-Þp])(?:{_STREET})(?:\.?,? (?:(?i:{UNITS})\.? #?|#)\d{{1,5}}[A-Za-z]?\b)?"],
    "postcode": [
        rf"[a-z], (?:[A-Z]{{2}}|USA),? (?:USA,? )?(?P<v>{POSTCODE}){_CLOSE}",
        rf"(?=[\dA-ZÀ-Þp])(?:{_STREET})[^\n$]{{0,60}}?[a-zA-Z,] (?P<v>{POSTCODE}){_CLOSE}",
    ],
}

# Shapes that count behind their label, or in answer to a question that has it.
_LOOSE_SHAPES: dict[Kind, str] = {
    "bank": r"\d(?:[ -]?\d){7,19}|\d\d-\d\d-\d\d",
    "card": r"\d{4}(?:[ -]?\d){10,15}",
    "ssn": r"\d{3}[ -]?\d\d[ -]?\d{4}|[A-Z]{2} ?\d\d ?\d\d ?\d\d ?[A-D]",
    "passport": r"[A-Z]{0,3}\d{6,12}",
    "phone": rf"(?!\d{{4}}-\d\d-\d\d|\d\d?[.-]\d\d?[.-]\d{{4}})\(?\d{PHONE_DIGIT}{{6,13}}",
    "birth_date": DATE,
    "postcode": rf"{POSTCODE}|\d{{4}} ?[A-Z]{{2}}|\d{{3}}-\d{{4}}|\d{{6}}|(?!19|20)\d{{4}}",
}
# Between a label and its value: a few words, none of which names some other number.
_GAP = (
    r"(?:(?!(?i:order|ticket|item|product|tracking|claim|policy|member|\bid\b|imei"
    r"|serial))[^\d\n.?!,;]){0,32}?"
)

_LABELLED = {kind: rf"(?i:{label})[^\d\n]*(?:\d[ .()-]{{0,2}}){{6}}" for kind, label in LABELS.items()}
# A text in which a kind's pattern (Rust syntax) is not found holds no value of that kind, unless asked for.
PREFILTERS: dict[Kind, str] = {
    "secret": rf"{_TOKEN_PREFIX}|PRIVATE KEY|(?:Bearer|Basic) \S*\d|://\S*@"
    rf"|(?i:(?:{LABELS['secret']})(?:[\"'* ]*[:=]| is| was| to))"
    rf"|(?:^|[^A-Za-z])(?i:(?:{CODE_LABELS})(?: code| number|[\s\"'*:=)]|is|was)+)\d",
    "email": r"@\S+\.",
    "bank": rf"[A-Z]{{2}}\d\d ?[A-Z0-9]{{4}} ?[A-Z0-9]{{4}}|{_LABELLED['bank']}",
    "card": r"(?:\d[ -]?){14}",
    "ssn": rf"\d{{3}}-\d\d-\d{{4}}|{_LABELLED['ssn']}",
    "passport": _LABELLED["passport"],
    "phone": r"\+(?:\d[ .()-]{0,2}){8}|\d{3}\) ?\d{3}|\d{3}[ .-]\d{3}[ .-]\d{4}|0\d(?:[ .]\d\d){4}"
    rf"|0\d{{1,4}}\)? \d{{3,4}} ?\d{{3}}|{_LABELLED['phone']}",
    "address": rf"(?i:\d.{{0,120}} (?:{STREET_TYPES}|{WEAK_STREET_TYPES}|{LEADING_STREET_TYPES}|broadway)"
    rf"|(?:{LEADING_STREET_TYPES}|{JOINED_STREET_TYPES}|box)\.? .{{0,90}}\d)",
    "birth_date": rf"(?i:{LABELS['birth_date']})",
    "postcode": r"\d{4}|\d ?[A-Z]{2}|[A-Z]\d[A-Z]",
}

_BUSINESS = re.compile(
    r"(?i:support|help|helpdesk|info|sales|billing|contact|service|customer.?(?:service|care"
    r"|support)|care|hello"
    r"|no.?reply|privacy|legal|security|claims|returns|orders|team|feedback|press|careers)@"
    r"|\+?1?\W{0,2}8(?:00|33|44|55|66|77|88)\W{0,2}\d{3}\W?\d{4}$"
)


def find_personal_data(
    text: str, kinds: Collection[Kind] = KINDS, *, asked: Collection[Kind] = (), business: bool = False
) -> list[Finding]:
    """The personal data in `text`, in order and without overlaps.

    Kinds that were `asked` for need no label. Toll-free numbers and mailboxes such as support@ are nobody's
    own, and count only with `business`.
    """
    findings = []
    claimed = bytearray(len(text))
    for kind, start, end in _candidates(text, [kind for kind in KINDS if kind in kinds], asked):
        if claimed.find(1, start, end) < 0:
            claimed[start:end] = b"\1" * (end - start)
            if business or kind not in ("email", "phone") or not is_business(text[start:end]):
                findings.append(Finding(kind, start, end))
    return sorted(findings, key=lambda finding: finding.start)


def is_business(value: str) -> bool:
    return bool(_BUSINESS.match(value))


def kinds_named(text: str) -> list[Kind]:
    """The kinds whose labels stand in `text`: what a question asks for."""
    return [kind for kind in _LOOSE_SHAPES if _label(kind).search(text)]


def _candidates(text: str, kinds: list[Kind], asked: Collection[Kind]) -> Iterator[Finding]:
    """The surest first: by shape, then by label, then by what was asked for."""
    likely = [kind for kind in kinds if _any_shape(kind).may_match(text)]
    for kind in likely:
        for shape in _SHAPES.get(kind, ()):
            for match in _screened(shape).finditer(text):
                start, end = match.span("v" if "v" in match.re.groupindex else 0)
                if length := _checked_length(kind, text[start:end]):
                    yield Finding(kind, start, start + length)
    for kind in likely:
        if kind in _LOOSE_SHAPES:
            yield from (Finding(kind, *match.span("v")) for match in _loose(kind, True).finditer(text))
    for kind in kinds:
        if kind in asked and kind in _LOOSE_SHAPES:
            # Four digits in an answer are more often the end of a card than a postcode.
            answers = _loose(kind, False).finditer(text)
            yield from (Finding(kind, *match.span("v")) for match in answers if len(match["v"]) > 4)


@cache
def _loose(kind: Kind, is_labelled: bool) -> Screened:
    lead = _label(kind).pattern + _GAP if is_labelled else ""
    close = "" if kind == "birth_date" else _CLOSE
    return Screened(rf"{lead}{_OPEN}(?<![A-Za-z]-)(?P<v>{_LOOSE_SHAPES[kind]}){close}")


@cache
def _any_shape(kind: Kind) -> Screened:
    labelled = [_loose(kind, True)] if kind in _LOOSE_SHAPES else []
    return Screened.any_of([*map(_screened, _SHAPES.get(kind, ())), *labelled])


def _checked_length(kind: Kind, value: str) -> int:
    """How much of `value` has the right check digits, if its kind has any."""
    if kind == "card":
        from stdnum import luhn

        return len(value) * luhn.is_valid(re.sub(r"\D", "", value))
    if kind == "bank":
        from stdnum import iban

        # The shape may have swallowed a word in capitals that follows the number.
        for candidate in (value, value.rpartition(" ")[0]):
            if iban.is_valid(candidate, check_country=False):
                return len(candidate)
        return 0
    return len(value)


@cache
def _label(kind: Kind) -> Screened:
    return Screened(rf"(?<![A-Za-z])(?i:{LABELS[kind]})(?![a-z])(?i: no)?\.?")


@cache
def _screened(pattern: str) -> Screened:
    return Screened(pattern)
