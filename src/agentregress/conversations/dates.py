"""Read a time as programs, people and spreadsheets write it. One that is given is never ignored."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any

from agentregress.conversations.time_column import DAY_AND_MONTH, DAY_COUNTS, current_column
from agentregress.errors import InputError
from agentregress.times import as_utc
from agentregress.words import clip

_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(?:([ap])\.?m\.?)?", re.IGNORECASE)
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

# How a spreadsheet shows, and then saves, a long number and a time that has milliseconds.
_CUT_DOWN = re.compile(r"\d([.,]\d{1,5})?E\+\d\d|\d\d:\d\d[.,]\d|#{3,}")
_NO_TIME = re.compile(r"|-+|n/?a|na[nt]|none|null|\\n|0+|[\d.]+ ?(ms|s|secs?|seconds?|mins?)", re.IGNORECASE)
_NUMBER = re.compile(r"\d+([.,]\d+)?(e\+?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}([,. '])\d{3}(\1\d{3}){2,}")
_COMPACT = re.compile(r"((?:19|20)\d{6})(?:(\d{4})(?:(\d\d)(\d{3})?)?)?")
_DAY_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_DAY_COUNT, _DAY_FRACTION = re.compile(r"(\d{5})([.,]0+)?"), re.compile(r"0([.,]\d+)?")
_DATE_LIKE = re.compile(r"\d\d[ ,T]+\d\d?:\d\d|[a-z0-9],? \d{4}$")
_SINCE_1970 = re.compile(r"1\d{9}(\.\d+|(\d{3}){0,3})", re.ASCII)  # as tracers write it
_MIDNIGHT = re.compile(r"[ T]0?0:00(:00)?$")
_REWRITES = (
    (re.compile(r"\s*\([^()]*\)$"), ""),  # JavaScript and mail add the zone's name to its offset
    (re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)"), ""),  # dateutil would turn the sign round, as POSIX does
    (re.compile(r"(?<=[+-]\d{4}) [A-Z]{3,5}$"), ""),
    (re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)\.(\d\d)$"), r"\1:\2:\3"),
    (re.compile(r"(?<=\d[ T])(\d\d?)\.(\d\d)$"), r"\1:\2"),
)
_REGION = re.compile(r"[ \[]([A-Z][a-z]+(?:/[A-Za-z_-]+){1,2})\]?$")
# Where places share an abbreviation, such as CST or IST, it is that of the first.
_PLACES = """America/New_York America/Chicago America/Denver America/Los_Angeles America/Anchorage
    America/Halifax Pacific/Honolulu Europe/London Europe/Lisbon Europe/Paris Europe/Athens Europe/Moscow
    Africa/Lagos Africa/Nairobi Africa/Johannesburg Asia/Kolkata Asia/Karachi Asia/Jakarta Asia/Hong_Kong
    Asia/Tokyo Asia/Seoul Australia/Perth Australia/Adelaide Australia/Sydney Pacific/Auckland"""


class NotATime(InputError):
    """A value in which no date and time can be found at all."""

    def __init__(self, value: Any, problem: str = "cannot be read") -> None:
        super().__init__(
            f"the time '{clip(str(value), 60)}' {problem}. Write it like 2026-03-14 09:58:00+01:00, "
            "or rename the field if it holds no times."
        )


def moment(value: Any) -> datetime | None:
    """The time in a field that is meant for one, in UTC. None if it is empty. Raises `InputError`."""
    if isinstance(value, str):
        if value[4:5] == "-" and value[13:14] != ".":  # to Python, 09.58 is a fraction of a second
            try:
                return as_utc(datetime.fromisoformat(value))
            except (ValueError, OverflowError):
                pass
    elif value is None:
        return None
    if _SINCE_1970.fullmatch(str(value)):
        return machine_time(value)
    try:
        return _read(value)
    except (ValueError, OverflowError):
        raise NotATime(value) from None


def machine_time(value: Any) -> datetime | None:
    """An ISO time, or seconds, milli-, micro- or nanoseconds since 1970, told apart by their size. Else None.

    Ids are made from this, so it must not change.
    """
    try:
        if isinstance(value, str):
            value = float(value) if value.replace(".", "", 1).isdigit() else datetime.fromisoformat(value)
        if isinstance(value, list) and len(value) == 2:  # JavaScript's [seconds, nanoseconds]
            value = float(value[0]) + float(value[1]) / 1e9
        if isinstance(value, int | float) and 0 < value < 1e20:
            seconds = next(value / unit for unit in (1, 1e3, 1e6, 1e9) if value / unit < 1e11)
            return datetime.fromtimestamp(seconds, UTC)
        return as_utc(value) if isinstance(value, datetime) else None
    except (ValueError, TypeError, OverflowError):
        return None


def is_time(value: Any) -> bool:
    """For a field that may hold anything: whether it is a date and time, and nothing else."""
    if not isinstance(value, str) or len(value) > 80 or not _DATE_LIKE.search(value):
        return False
    try:
        return moment(value) is not None
    except InputError as error:
        return not isinstance(error, NotATime)


def refuse_cut_down(text: str, what: str) -> None:
    if _CUT_DOWN.fullmatch(text):
        raise InputError(
            f"the {what} '{text}' was cut down by a spreadsheet, and the rest of it is lost. "
            "Export the file again, and do not save it from a spreadsheet unless that column is text."
        )


def time_of_day(value: Any) -> timedelta | None:
    """The time since midnight, if `value` is a time without a date."""
    if not (clock := _CLOCK.fullmatch(text := _tidy(value))):
        return None
    refuse_cut_down(text, "time")
    hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
    return timedelta(hours=hours, minutes=int(clock[2]), seconds=float((clock[3] or "0").replace(",", ".")))


def on_day(day: Any, clock: Any) -> str | None:
    """A date and a time of day as one text. None if `clock` is not a time of day."""
    day, clock = _tidy(day), _tidy(clock)
    if count := _DAY_COUNT.fullmatch(day):
        day = (_DAY_ZERO + timedelta(days=int(count[1]))).date().isoformat()
        if _DAY_FRACTION.fullmatch(clock):
            return f"{count[1]}{clock[1:]}"
    return f"{_MIDNIGHT.sub('', day)} {clock}" if _CLOCK.match(clock) else None


def _tidy(value: Any) -> str:
    """Without odd spaces and digits, or the quotes of a JSON cell or a spreadsheet's `="..."`."""
    return " ".join(unicodedata.normalize("NFKC", str(value)).split()).strip("=\"' ")


def _read(value: Any) -> datetime | None:
    if isinstance(value, dict):  # MongoDB, Firestore and protobuf
        fields = {str(key).strip("$_"): one for key, one in value.items()}
        if "seconds" in fields:
            return moment([fields["seconds"], fields.get("nanoseconds") or fields.get("nanos") or 0])
        if inner := fields.get("date") or fields.get("numberLong"):
            return moment(inner)
    if isinstance(value, datetime | list) and (time := machine_time(value)):
        return time
    if value in (0, -1, [], {}, [0, 0]):
        return None
    text = value.isoformat() if isinstance(value, date) else _tidy(value)
    if isinstance(value, float) and value > 1e11 and float(f"{value:.5E}") == value:
        text = f"{value:G}"
    refuse_cut_down(text, "time")
    if _GROUPED.fullmatch(text):
        text = re.sub(r"\D", "", text)
    if _NO_TIME.fullmatch(text):
        return None
    return _from_number(text.replace(",", ".")) if _NUMBER.fullmatch(text) else _from_words(text)


def _from_number(text: str) -> datetime | None:
    if compact := _COMPACT.fullmatch(text.removesuffix(".0")):
        day, minute, second, fraction = compact.groups("00")
        with suppress(ValueError):
            return as_utc(datetime.fromisoformat(f"{day}T{minute:0<4}{second}.{fraction}"))
    if not (number := float(text)):
        return None
    if int(number) in DAY_COUNTS and not current_column().has_offsets:
        has_milliseconds = len(text.partition(".")[2]) >= 8
        return _DAY_ZERO + timedelta(seconds=round(number * 86400, 3 if has_milliseconds else 0))
    if not (time := machine_time(int(text) if text.isdigit() else number)):
        raise NotATime(text)
    return time


def _from_words(written: str) -> datetime:
    from dateutil import parser, tz

    if _CLOCK.fullmatch(written):
        raise NotATime(written, "has no date")
    text, zone = written, None
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    if (region := _REGION.search(text)) and (zone := tz.gettz(region[1])):
        text = text[: region.start()]
    if numbers := DAY_AND_MONTH.search(text):  # as ISO, since dateutil would guess the order date by date
        first, _, second, year = numbers.groups()
        day, month = (first, second) if current_column().order_of(numbers) == "day_first" else (second, first)
        text = text.replace(numbers[0], date(int(f"20{year}"[-4:]), int(month), int(day)).isoformat())

    def zone_named(name: str | None, offset: int | None) -> tzinfo | None:
        if offset is not None:
            return timezone(timedelta(seconds=offset))
        if name and name not in _abbreviations():
            raise NotATime(written, f"is in a zone, {name}, that is unknown")
        return _abbreviations()[name] if name else zone

    def parsed(default: datetime) -> datetime:
        return parser.parse(text, default=default.replace(tzinfo=None), tzinfos=zone_named)

    # What the text lacks is taken from the default, so a second default shows whether it lacks anything.
    time = parsed(EPOCH)
    may_lack = time.year == 1970 or time.month == 1 or time.day == 1
    if may_lack and time != parsed(EPOCH.replace(1972, 3, 2)):
        raise NotATime(written, "lacks its day, month or year")
    return as_utc(time)


@cache
def _abbreviations() -> dict[str | None, tzinfo]:
    from dateutil import tz

    zones = [tz.gettz(place) for place in reversed(_PLACES.split())]
    seasons = [datetime(2024, month, 1, tzinfo=zone) for zone in zones for month in (1, 7)]
    return {time.tzname(): timezone(time.utcoffset() or timedelta()) for time in seasons}
