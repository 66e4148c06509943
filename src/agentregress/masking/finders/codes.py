"""The long numbers and codes of a customer's text that nothing shows to be harmless.

Amounts, dates, measures, versions and references to orders and the like stay.
"""

import re
from collections.abc import Iterator

from agentregress.masking import cues
from agentregress.masking.cues import cue, either
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import is_word, tokens
from agentregress.text.dates import DATE
from agentregress.text.screened import UNSPACED, Screened

_PIECE = rf"[^\W{UNSPACED}]"
_CODE = re.compile(
    rf"(?:https?://|www\.|(?<!\S)/)\S+|(?<!\S)[^\s@]*+@\S+|(?P<date>{DATE})(?:T[\d:.+Z-]++)?|\d\d?:\d\d(?::\d\d)?"
    r"|(?P<number>(?<![\w.,-])(?:\d{2,6}+(?: \d{2,7}+){1,5}|[A-Z]{1,2}\d\d [A-Z]{3})(?![\w%]|[.,:/-]\d))"
    rf"|(?P<code>{_PIECE}++(?:[-.,/#!$%&*+]{_PIECE}++)*+)"
)
_MAY_HOLD_ONE = Screened(r"\d\d|[A-Za-z]\d|\d[A-Za-z]|[A-Za-z]_[A-Za-z]")
_HARMLESS = re.compile(
    r"(?i)\d{1,3}(?:[,. ]\d{3})*[.,]\d\d?|\d+[.,]\d\d?|\d{1,3}(?:[,.]\d{3})+"  # amounts
    r"|\d{1,3}(?: \d{3})* 000|\d{1,4}000+"  # round numbers
    r"|v?\d{1,3}(?:\.\d{1,5}){1,3}(?:[a-z]|[-+][a-z][\w.]*)?"  # versions
    r"|0x[\da-f]+|(?-i:[A-Z]+(?:_[A-Z\d]+)+)"  # errors
    r"|(?:[\d.,]{1,6}+-?[a-z]{1,7}+[-/]?){1,2}|\d{1,4}(?:[-/x]\d{1,4}){1,2}(?<!\d{3}-\d{4})"  # measures
    r"|[012]\d[03]0-[012]\d[03]0|(?:19|20)\d\d[-/ ](?:19|20)\d\d|\d\d (?:19|20)\d\d"  # spans of time
    r"|[a-z]+_[a-z]+_\d+"  # an id, in which a name is masked as one
)
# Flights, models and references look so, and so do some plates and staff numbers.
_LIKELY_OPEN = re.compile(r"(?i:[a-z]{2,3}|[a-z]\d)-?\d{1,4}[A-Za-z]?|[A-Z]{2,5}(?:-\d+){1,3}")
_MONEY = either(r"""charged?, paid, pay, costs?, price, total, refund\w*, amount, balance, limit, owe[ds]?,
    worth, budget, salary, income, fee, bill\w*, spent, deposit, transfer, withdraw, loan, rent, much, many,
    only, about, around, than, mileage, done, odometer, reading, quantity, rs, inr, usd, eur, gbp""")
_ABOUT_MONEY = Screened(cue(_MONEY))
_OPEN = Screened(
    cue(cues.REFERENCE, "code|reservations|bookings|rma|po|awb|pnr|job|train|listing|row|line|pakket")
)
_OWN = Screened(
    cue(
        cues.NATIONAL_ID,
        cues.BANK,
        cues.PHONE,
        cues.PASSWORD,
        r"tax|student|employee|patient|puk|plate|reg|wifi|login|(?:old|new|savings|checking|current) account"
        r"|my (?!order|booking|ticket|user|customer|member|account)[a-z]+ id|emirates id|^id number",
    )
)
_UNIT = re.compile(rf" ?(?i:{cues.UNIT}|items|rows|steps|words|tokens|users|times|kwh|mah|sq|ft)(?![a-z])")
_BEFORE_MODEL = re.compile(r"(?i:\b(?:the|an?) )(?:[A-Z]\w+ ){0,2}$|[a-z] [A-Z][a-z]+ $|\b[Mm]y $")
_LONG_AGO = re.compile(r"\b(?:19[2-9]\d|200\d)\b")  # few such dates are of anything but a birth
_YEARS_AGO = re.compile(r"\b(?:19[2-9]\d|20[01]\d|202[0-3])\b")
_BIRTH = Screened(cue(cues.BIRTH, "birthday"))
_SHORT_CODE = re.compile(r"(?!19|20)\d{4}")
_LOCK = re.compile(r"(?i)\b(?:keypad|buzzer|intercom|padlock|unlocks?|opens? with|voicemail)\b")
_SHORTEST = 5  # digits of a number
_SHORTEST_CODE = 6
_LONGEST_AMOUNT = 9  # characters
_REACH = 40  # characters of context


def unknown_codes(text: str, question: str = "") -> Iterator[Value]:
    open_until, shapes = -1, set[str]()  # of the harmless ones: several references have their label only once
    for match in _CODE.finditer(text) if _MAY_HOLD_ONE.may_match(text) else ():
        written = match[0]
        is_past = match["date"] and _YEARS_AGO.search(written)
        if is_past and (_LONG_AGO.search(written) or _BIRTH.search(text)):
            yield Value("birth_date", match["date"], is_guess=True)
        if match.lastgroup in (None, "date") or written.isalpha() or _HARMLESS.fullmatch(written):
            continue
        if not (_is_long(written) or (_SHORT_CODE.fullmatch(written) and _LOCK.search(text))):
            continue
        start, end = match.span()
        lead = re.split(r"[.!?]\s", text[max(start - _REACH, 0) : start])[-1]
        shape = re.sub(r"\d", "0", written)
        if lead.rstrip()[-1:] in tuple("#$€£¥₹") or _UNIT.match(text, end):
            shapes.add(shape)
            continue
        is_model = _LIKELY_OPEN.fullmatch(written) or (written[0].isalpha() and _BEFORE_MODEL.search(lead))
        around = (lead, text[end : end + 20], question)
        said = next((one for one in around if _names_it(one, written)), "")
        if not _OWN.search(said) and (said or is_model or shape in shapes or start <= open_until):
            shapes.add(shape)
            open_until = end + len(", and ")
        else:
            yield Value("code", written, is_guess=True)


def _names_it(words: str, code: str) -> bool:
    is_amount = len(code) <= _LONGEST_AMOUNT and _ABOUT_MONEY.search(words)
    return bool(is_amount or _OPEN.search(words) or _OWN.search(words))


def _is_long(written: str) -> bool:
    parts = tokens(written)
    digits = sum(len(part) for part in parts if part.isdecimal())
    words = [part for part in parts if not part.isdecimal()]
    if not words:
        return digits >= _SHORTEST + (" " in written)
    if re.fullmatch(r"[A-Z]{3,}\d\d?", written) and is_word(words[0]):
        return False  # a voucher, such as WELCOME10
    if re.fullmatch(r"[^\W\d_]+(?:[-_][^\W\d_]+)*(?:[-_]\d+)?|\d+(?:-[^\W\d_]+)+", written):
        return "_" in written and not all(is_word(word) or len(word) < 4 for word in words)
    return digits > 0 and sum(map(len, parts)) >= _SHORTEST_CODE
