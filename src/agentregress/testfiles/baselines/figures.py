"""Find the amounts, dates and codes in a text, which a snapshot compares apart from its wording."""

import re
from typing import Literal, NamedTuple

_CURRENCIES = "USD|EUR|GBP|JPY|CHF|CAD|AUD|CNY|INR"
_UNIT = rf"(?:[$\u00a2-\u00a5\u20a0-\u20c0\u0e3f元円%]|(?<![A-Za-z])(?:{_CURRENCIES})(?![A-Za-z]))"
_DASHES = r"\-\u2010-\u2013\u2212\uff0d"
_SPACE = r"[ \u00a0\u202f]"
_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?"
    r"|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
# Not `\w`, as Chinese and Japanese leave no space around a number.
_START, _END = r"(?<![A-Za-z\d_])", r"(?![A-Za-z\d_])"
_FIGURE = re.compile(
    rf"""
    {_START}(?:
        {_DAY}\.?\ (?:of\ )?{_MONTH} | {_MONTH}\.?\ (?:{_DAY}|\d{{4}})
        | (?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day | \d\d?(?::\d\d)?\ ?(?i:[ap]\.?m)
    ){_END}
    | {_START}\d{{1,4}}[年月日]
    | (?P<open>\()? (?P<minus>{_START}[{_DASHES}](?={_UNIT}|[\d.]))?
      (?:(?P<before>(?:{_START}[A-Z]{{1,2}}(?=\$))?{_UNIT}){_SPACE}?(?P<inner_minus>[{_DASHES}])?)?
      (?P<body>(?:(?<![\w.])\.|\#|{_START}[A-Za-z_]{{1,40}}-?)?\d[A-Za-z\d_]*(?:[{_DASHES}/.:,]\d[A-Za-z\d_]*)*)
      (?(before)|(?:{_SPACE}?(?P<after>{_UNIT}))?) (?(open)\))
    """,
    re.VERBOSE,
)
_AMOUNT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3}){1,9}|[1-9]\d{0,29}|0)(?:\.\d{1,30})?|\.\d{1,30}")
_YEAR = re.compile(r"(?:19|20)\d\d(?:[01]\d[0-3]\d)?")  # alone, or with month and day as in 20260304
_DATE = re.compile(rf"\d+(?:[{_DASHES}/.:]\d+)+(?:T[\d:.-]+)?Z?")


class Figure(NamedTuple):
    """Only an `amount` has a value that may be near another. A `code` is anything else that holds a digit."""

    kind: Literal["amount", "date", "code"]
    value: int | float | str
    unit: str = ""  # a currency or %


def figures_in(text: str) -> list[Figure]:
    return [_figure(match) for match in _FIGURE.finditer(text)]


def wording_of(text: str) -> str:
    """`text` with a # for each figure."""
    return " ".join(_FIGURE.sub("#", text).split())


def _figure(match: re.Match[str]) -> Figure:
    body, unit = match["body"], match["before"] or match["after"] or ""
    # Accountants write a negative sum of money in brackets.
    sign = "-" if match["minus"] or match["inner_minus"] or (match["open"] and unit not in ("", "%")) else ""
    if not body or (not (unit or sign) and _YEAR.fullmatch(body)):
        return Figure("date", body or match[0])
    if _AMOUNT.fullmatch(body):
        digits = sign + body.replace(",", "")
        return Figure("amount", float(digits) if "." in digits else int(digits), unit)
    return Figure("date" if not unit and _DATE.fullmatch(body) else "code", sign + body, unit)
