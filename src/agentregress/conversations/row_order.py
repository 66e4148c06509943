"""Put the rows of one conversation in the order in which they were said, or refuse if that is unclear."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from agentregress.conversations.dates import EPOCH, is_time, machine_time, moment, time_of_day
from agentregress.conversations.headings import ROW_TIME, columns_of
from agentregress.conversations.roles import role_named
from agentregress.conversations.time_column import current_column
from agentregress.conversations.values import TIMES, Record, label, pick
from agentregress.errors import InputError

_HALF_A_DAY = timedelta(hours=12)
_FIRST_YEAR = 1971  # an earlier time is an offset from the start of a call, or a time of day


def runs_backwards(rows: Sequence[Record]) -> bool:
    """Whether the last row is older than the first."""
    try:
        first, last = _times([rows[0], rows[-1]])
    except InputError:
        return False
    return bool(first and last and last < first)


def oldest_first(listed: Any) -> Any:
    """The messages of one record, turned round if their times fall all the way, as some APIs list them."""
    if not (isinstance(listed, list) and listed and isinstance(listed[0], dict) and pick(listed[0], *TIMES)):
        return listed
    if not (all(isinstance(one, dict) for one in listed) and runs_backwards(listed)):
        return listed
    known = [time for time in _times(listed) if time]
    return in_order(listed)[0] if _ascends(known[::-1]) else listed


def in_order(rows: Sequence[Record]) -> tuple[list[Record], datetime | None]:
    """The rows, and the time of the first."""
    times = _times(rows)
    known = [time for time in times if time]
    numbers = _turn_numbers(rows)
    if len(known) == len(rows):
        places = _sorted(rows, list(zip(known, numbers or _ids(rows), strict=True)))
    elif numbers:
        places = _sorted(rows, numbers)
    elif _ascends(known):
        _check_other_columns(rows)
        places = list(range(len(rows)))
    else:
        raise InputError(
            f"its rows are not in order of time, and row {times.index(None) + 1} of them has no time. "
            "Fill that in, or put the rows in order."
        )
    start = min(known, default=None)
    return [rows[place] for place in places], start if start and start.year >= _FIRST_YEAR else None


def _ascends(values: Sequence[Any]) -> bool:
    return all(earlier <= later for earlier, later in pairwise(values))


def _times(rows: Sequence[Record]) -> list[datetime | None]:
    """From the first column whose values differ: another may repeat when the conversation started."""
    keys = [key for key in (ROW_TIME, *TIMES) if any(key in row for row in rows)]
    keys += columns_of(tuple(rows[0])).timestamp
    varying = (key for key in keys if len({str(row[key]) for row in rows if pick(row, key)}) > 1)
    key = next(varying, None)
    written = [row[key] if key and key in row else pick(row, ROW_TIME, *TIMES) for row in rows]
    if not any(isinstance(value, str) and ":" in value[:3] and time_of_day(value) for value in written):
        times = list(map(moment, written))
        if all(time.year < _FIRST_YEAR for time in times if time):  # offsets, of which 0 is the first
            return [
                EPOCH if one in (0, "0", "0.0") else time for one, time in zip(written, times, strict=True)
            ]
        return times
    clocks = [time_of_day(value) for value in written]
    known = [clock for clock in clocks if clock is not None]
    if len(known) < sum(map(bool, written)) or not (_ascends(known) or max(known) - min(known) < _HALF_A_DAY):
        return [moment(value) for value in written]  # which says that one has no date
    return [None if clock is None else EPOCH + clock for clock in clocks]


def _numbers(rows: Sequence[Record], key: str) -> list[float] | None:
    try:
        return [float(row[key]) for row in rows]
    except (KeyError, TypeError, ValueError, OverflowError):
        return None


def _turn_numbers(rows: Sequence[Record]) -> list[float] | None:
    """Not numbers that start again, as they do where two sessions have one id."""
    for key in columns_of(tuple(rows[0])).turn:
        if (numbers := _numbers(rows, key)) and len(set(numbers)) > 1:
            return numbers if len(set(zip(numbers, map(_speaker, rows), strict=True))) == len(rows) else None
    return None


def _ids(rows: Sequence[Record]) -> list[float]:
    """A database's own numbers for the rows. They only decide between rows of the same time."""
    found = (_numbers(rows, key) for key in columns_of(tuple(rows[0])).row_id)
    return next(filter(None, found), [0.0] * len(rows))


def _speaker(row: Record) -> str:
    written = label(row, "role", "speaker") or ""
    return role_named(written) or written


def _sorted(rows: Sequence[Record], keys: Sequence[Any]) -> list[int]:
    """Where keys are equal the file's order decides, but only if the file is in order."""
    if _ascends(keys) and (keys[0] != keys[-1] or not current_column().is_newest_first):
        return list(range(len(rows)))
    is_turn = [_speaker(row) != "system" for row in rows]
    places = sorted(range(len(rows)), key=lambda place: (keys[place], is_turn[place]))
    for a, b in pairwise(places):
        if keys[a] == keys[b] and is_turn[a] and rows[a] != rows[b]:
            raise InputError(
                f"its rows are not oldest first, and rows {a + 1} and {b + 1} of them have the same time or "
                "turn, so which came first is unknown. Export them oldest first, with finer times, or with "
                "a column 'turn' that numbers every row."
            )
    return places


def _check_other_columns(rows: Sequence[Record]) -> None:
    """With no times to go by, a column of them under some other heading must not say otherwise."""
    if any(pick(row, ROW_TIME, *TIMES) for row in rows):
        return
    for key, value in reversed(rows[0].items()):  # a table's own headings come after their aliases
        if key != "content" and _looks_like_a_time(value):
            written = [row.get(key) for row in rows]
            if all(map(_looks_like_a_time, written)) and not _ascends(list(map(moment, written))):
                raise InputError(
                    f"its rows are not in the order of the times under '{key}'. If those say when each "
                    "message was sent, name that column 'timestamp'; if not, add a column 'turn'."
                )


def _looks_like_a_time(value: Any) -> bool:
    if isinstance(value, datetime) or is_time(value):
        return True
    time = machine_time(value) if str(value)[:9].isdigit() else None
    return bool(time and 2015 < time.year < 2040)
