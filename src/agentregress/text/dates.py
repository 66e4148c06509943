"""Dates as people and programs write them."""

import re
from typing import NamedTuple

MONTHS = "january february march april may june july august september october november december".split()

_MONTH = "(?:" + "|".join(f"{month[:3]}(?:{month[3:]})?" for month in MONTHS) + r"|sept)\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    r"(?=[\dADFJMNOSadfjmnos])(?<!\d)(?i:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d)"
    rf"|\b{_MONTH} {_DAY},? \d{{4}}|{_DAY}[ -](?:of )?{_MONTH},?[ -]\d{{4}})(?!\d)"
)
_PART = re.compile(r"(\d+)(?:st|nd|rd|th)?|[a-z]{3,}", re.IGNORECASE)


class Part(NamedTuple):
    """The month or the day of a written date."""

    number: int
    start: int
    end: int


def split_date(text: str) -> tuple[int, list[Part]]:
    """The last two digits of the year, and the other two parts. Which is the day cannot always be told."""
    parts = [
        Part(int(match[1]) if match[1] else _month_number(match[0]), *match.span())
        for match in _PART.finditer(text)
    ]
    year = parts.pop(0 if text[:4].isdecimal() else -1)
    return year.number % 100, parts


def write_like(written: str, number: int) -> str:
    """`number` in the style of a written month or day: April, Apr, 04, 4 or 4th."""
    if written.isalpha():
        month = MONTHS[number - 1]
        return month if written.casefold() in MONTHS else month[:3]
    if written.isdecimal():
        return str(number).zfill(len(written))
    return f"{number}{'th' if 10 < number < 14 else {1: 'st', 2: 'nd', 3: 'rd'}.get(number % 10, 'th')}"


def _month_number(name: str) -> int:
    return next(n for n, month in enumerate(MONTHS, 1) if re.match(month[:3], name, re.IGNORECASE))
