"""Phone numbers, national ids, accounts, postcodes and dates of birth, in any country's form."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from types import ModuleType

from agentregress.masking import cues
from agentregress.masking.cues import cue
from agentregress.masking.finders.rule import ANSWER, ANYONE, Reader, after, before, rule
from agentregress.masking.values import Value, ValueKind
from agentregress.text.dates import DATE, MONTHS
from agentregress.text.screened import Screened

DIGIT_WORDS = "zero one two three four five six seven eight nine".split()
IP = r"(?:\d{1,3}\.){3}\d{1,3}|(?:[\da-fA-F]{0,4}:){3,7}[\da-fA-F]{1,4}"
_MONTH = "|".join(month[:3] for month in MONTHS)
WRITTEN_DATE = (
    r"(?:\d\d?(?:er|\.|º)? (?:de )?|\b(?:[a-z]+[ -])?[a-z]+(?:st|nd|rd|th) of )"
    r"[^\W\d_]{3,12},? (?:de |del )?\d{4}|\d{4} ?[年년] ?\d\d? ?[月월] ?\d\d?"
    rf"|(?i:\d\d?(?:st|nd|rd|th)?(?: of)?[ -]?(?:{_MONTH})[a-z]*[ -]?(?:19|20)?\d\d\b)"
)

# python-stdnum's modules for the numbers that countries give to people.
_NATIONAL_IDS = """be.nn bg.egn br.cpf ca.sin ch.ssn cl.rut cn.ric cz.rc de.idnr dk.cpr ee.ik es.dni es.nie
    fi.hetu fr.nir gb.nhs hr.oib ie.pps il.idnr in_.aadhaar in_.pan it.codicefiscale kr.rrn mx.curp nl.bsn
    no.fodselsnummer pl.pesel ro.cnp se.personnummer th.pin tr.tckimlik za.idnr au.tfn""".split()
# Where most conversations come from. Nearly any digits are a phone number somewhere.
_REGIONS = "US GB DE FR ES IT NL PL SE BR MX IN CN JP KR AU RU TR".split()

_OPEN = r"(?<![A-Za-z\d_#$€£¥/=])(?<![A-Za-z\d][.,:-])"
_CLOSE = r"(?![A-Za-z\d_@]|[.,:/-]\d|-[A-Za-z])"
_GROUP = r"[A-Za-z]{0,6}\d[A-Za-z\d]{0,20}+"
_CODE = rf"(?:[A-Z]{{1,3}}[ -])?{_GROUP}(?:[ ./-]{_GROUP}){{0,7}}(?:[ -](?!I\b)[A-Z]{{1,3}}\b)?"
_DIGITS = r"[+(]{0,2}\d(?:[ .()/-]{0,3}\d){6,18}"
_GAP = rf"(?: n[or]\.)?(?:(?!{cue(cues.REFERENCE)}(?<!(?i:id)))[^\d\n.?!;。]){{0,32}}?"
_POSTCODE = (
    r"(?i:[a-z]{1,2}\d[a-z\d]? ?\d[a-z]{2}|[a-z]\d[a-z] ?\d[a-z]\d|[a-z]\d[\dw] ?(?=[a-z]{0,3}\d)[a-z\d]{4})"
    r"|\d{2,5}-\d{3,4}|\d{4} ?[A-Z]{2}|\d{3} \d{2,3}|\d{5,6}|(?!19|20)\d{4}"
)
_ID_LABEL = (
    rf"(?:{cue(cues.NATIONAL_ID)}|\b(?:{cues.SHORT_NATIONAL_ID.upper()})\b"
    rf"|{cue(f'(?:{cues.MY}) (?:{cues.SHORT_NATIONAL_ID})')})"
)
_REFERENCE, _PHONE = Screened(cue(cues.REFERENCE)), Screened(cue(cues.PHONE, cues.CALL))
_MY_NUMBER = Screened(
    cue(rf"(?:{cues.MY}|new|best) (?:number|n[uú]m[eé]ro|numm?er|номер)", "번호", "(?<!sipariş )numaram")
)
_AMOUNT = Screened(rf"^ ?(?i:{cues.UNIT})(?![a-z])")
_NOT_AN_ID = Screened(
    rf"^(?:(?:{DATE})(?: \d\d?)?|\d+\.\d\d|\d{{1,3}}\.\d{{4,}}|\d{{1,3}}(?:\.000)+|\d+00000"
    rf"|[012]\d[03]0 ?- ?[012]\d[03]0"
    r"|(?:19|20)\d\d ?[-/] ?(?:19|20)\d\d)$"
)


def national_id_kinds(number: str) -> list[ModuleType]:
    """The kinds of national id whose check digits `number` has."""
    return [module for module in _modules() if is_valid(module, number)]


def is_valid(kind: ModuleType, number: str) -> bool:
    try:
        return bool(kind.is_valid(number))
    except KeyError:  # stdnum.cn.ric raises it for a county that it does not list
        return False


@cache
def _modules() -> list[ModuleType]:
    return [import_module(f"stdnum.{name}") for name in _NATIONAL_IDS]


def _is_id(match: re.Match[str]) -> bool:
    """Whether it is long enough, and neither a date nor an amount."""
    digits = sum(map(str.isdecimal, match["v"]))
    is_long = digits >= 6 or (digits >= 2 and re.fullmatch(r"[A-Z\d-]{7,}|[A-Z]{2}\d\d [A-Z]{3}", match["v"]))
    return bool(is_long) and not (_NOT_AN_ID.search(match["v"]) or _AMOUNT.search(after(match, "v")))


def _labelled(kind: ValueKind) -> Reader:
    return lambda match, _: [Value(kind, match["v"])] if _is_id(match) else []


def _answer(match: re.Match[str], _: str) -> Iterator[Value]:
    if _is_id(match) and not _REFERENCE.search(before(match, "v")):
        yield Value("national_id", match["v"], is_guess=True)


def _own_id(match: re.Match[str], _: str) -> Iterator[Value]:
    """ "My ID" may be a customer number, so its check digits decide."""
    if len(match["v"]) > 8 and national_id_kinds(match["v"]):
        yield Value("national_id", match["v"], is_guess=True)


def _long_number(match: re.Match[str], question: str) -> Iterator[Value]:
    """The nearest word that names a kind of number decides. With none, the digits themselves do."""
    number, lead = match["v"], before(match, "v")
    if not _is_id(match) or re.fullmatch(IP, number):
        return
    named = [
        (one.end(), cue is not _REFERENCE)
        for cue in (_REFERENCE, _PHONE, _MY_NUMBER)
        for one in cue.finditer(lead)
    ]
    digits = re.sub(r"\D", "", number)
    if named and not max(named)[1]:
        return
    is_in_fours = re.fullmatch(r"\d{4}(?:[ -]\d{4}){3}", number)  # people mistype a digit
    if len(digits) > 12 and digits[0] in "3456" and (is_in_fours or _passes_luhn(digits)):
        yield Value("card", number, is_guess=True)
    elif len(digits) > 15:
        return
    elif named or number[0] == "+" or (_PHONE.search(question) and not _REFERENCE.search(question)):
        yield Value("phone", number, is_guess=number.isdecimal())
    elif not (_REFERENCE.search(question) or _REFERENCE.search(after(match, "v", 24))) and _is_phone(number):
        yield Value("phone", number, is_guess=True)


def _passes_luhn(digits: str) -> bool:
    from stdnum import luhn

    return bool(luhn.is_valid(digits))


def _is_phone(number: str) -> bool:
    import phonenumbers

    if sum(map(str.isdecimal, number)) < 9:
        return False
    for region in _REGIONS:
        try:
            if phonenumbers.is_valid_number(phonenumbers.parse(number, region)):
                return True
        except phonenumbers.NumberParseException:
            continue
    return False


def _checked_id(match: re.Match[str], question: str) -> Iterator[Value]:
    """One in ten of any numbers has a right check digit, so it must have its kind's letters or layout too."""
    number = match["v"]
    if len(number) < 9 or (number.isdecimal() and len(number) < 18) or not _is_id(match):
        return
    if _REFERENCE.search(before(match, "v")) or _REFERENCE.search(question):
        return
    for module in national_id_kinds(number):
        if number.isalnum() or getattr(module, "format", module.compact)(number) == number:
            yield Value("national_id", number, is_guess=True)


def _birth_date(match: re.Match[str], _: str) -> Iterator[Value]:
    yield Value("birth_date" if re.fullmatch(DATE, match["v"]) else "written_birth_date", match["v"])


def _mistyped_iban(match: re.Match[str], _: str) -> Iterator[Value]:
    """It has its country's length and layout, whatever its check digits."""
    from stdnum import iban

    number = iban.compact(match["v"])
    if iban.is_valid(number[:2] + iban.calc_check_digits(number) + number[4:], check_country=False):
        yield Value("bank", match["v"])


def _position(match: re.Match[str], _: str) -> Iterator[Value]:
    return (Value("coordinate", degrees.lstrip("-"), is_guess=True) for degrees in match.groups())


_DEGREES = r"-?\d{1,3}\.\d{4,8}"
_DIGIT_WORD = f"(?:{'|'.join(DIGIT_WORDS)}|oh|double|triple|hundred)"
RULES = [
    rule(rf"{_ID_LABEL}{_GAP}(?<![A-Za-z\d])(?P<v>{_CODE})", _labelled("national_id"), ANYONE),
    rule(rf"{_OPEN}(?P<v>{_CODE})[ ,(]{{1,3}}(?:[\w'’]{{1,8}} ){{0,3}}{_ID_LABEL}", _answer),
    rule(rf"(?:^|\b(?i:{cues.MY}) )(?i:id)(?: number| no)?{_GAP}{_OPEN}(?P<v>{_CODE})", _own_id),
    rule(rf"{_OPEN}(?P<v>{_CODE})", _answer, asks=_ID_LABEL),
    rule(r"\b(?P<v>[A-Z]{2}\d\d ?[A-Z\d]{4}(?: ?\d{4}){2,6}(?: ?\d{1,3})?)\b", _mistyped_iban, ANYONE),
    rule(rf"{cue('debit|transfer')} (?:from|to|into) (?:\w+ )?account (?P<v>\d{{6,17}})\b", "bank", ANYONE),
    rule(rf"{ANSWER}(?P<v>\d{{4}})\W*$", "tail", asks=r"(?i:last (?:four|4))"),
    rule(rf"{cue(cues.BANK)}{_GAP}{_OPEN}(?P<v>\d(?:[ -]?\d){{5,25}}){_CLOSE}", _labelled("bank")),
    # The account that follows a bank's own code.
    rule(rf"{cue(cues.BANK)}[^\n]{{0,30}}?{cue('account|acc')}{_GAP}(?P<v>\d{{6,17}}){_CLOSE}", "bank"),
    rule(rf"{cue(cues.BIRTH)}[^\d\n.?!]{{0,20}}(?P<v>{DATE}|{WRITTEN_DATE})", _birth_date, ANYONE),
    rule(rf"(?P<v>{DATE}|{WRITTEN_DATE})[ ,(]{{1,3}}{cue(cues.BIRTH)}", _birth_date),
    rule(rf"{ANSWER}(?P<v>{DATE}|{WRITTEN_DATE})", _birth_date, asks=cue(cues.BIRTH)),
    rule(rf"{cue(cues.POSTCODE)}\W{{0,3}}(?:(?i:{cues.IS})\W{{0,3}})?(?P<v>{_POSTCODE}){_CLOSE}", "postcode"),
    # British and Canadian postcodes, whose letters are drawn from only part of the alphabet.
    rule(
        rf"{_OPEN}(?P<v>(?i:[a-pr-uwyz][a-hk-y]?\d[a-z\d]? \d(?!st|nd|rd|th|[gmt]b|hr)[abd-hjlnp-uw-z]{{2}}"
        rf"|[a-ceghj-npr-tvxy]\d[a-z] \d[a-z]\d)){_CLOSE}",
        "postcode",
    ),
    rule(rf"\b(?i:ip)\b[^\d\n.]{{0,20}}(?P<v>{IP})", "ip"),
    rule(rf"(?<![\d.])({_DEGREES}),? ?({_DEGREES})", _position, ANYONE),
    rule(rf"{_OPEN}(?P<v>{_DIGITS}){_CLOSE}", _long_number),
    rule(rf"{_OPEN}(?P<v>[A-Za-z]{{0,6}}\d[A-Za-z\d.-]{{5,20}}[A-Za-z\d]){_CLOSE}", _checked_id),
    rule(rf"\b(?P<v>(?i:{_DIGIT_WORD}(?:[ ,-]{{1,2}}{_DIGIT_WORD}){{6,18}}))\b", "spelled_number"),
]
