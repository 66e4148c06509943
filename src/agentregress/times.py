"""Parse times and durations. Every time is timezone-aware, in UTC."""

import re
from datetime import UTC, datetime, timedelta

from agentregress.errors import InputError

_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw]?)")


def now() -> datetime:
    return datetime.now(UTC)


def as_utc(moment: datetime) -> datetime:
    """A time without a zone is taken to be UTC, as tracing services write them."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_duration(text: str) -> timedelta:
    if not (match := _DURATION.fullmatch(text.strip().lower())):
        raise InputError(f"'{text}' is not a duration. Write it like 90s, 30m, 24h, 7d or 2w.")
    return timedelta(seconds=min(float(match[1]) * _SECONDS[match[2]], 100 * 365 * 86400))


def parse_moment(text: str, present: datetime) -> datetime:
    """An ISO date or time, or a duration that is counted back from `present`."""
    try:
        return as_utc(datetime.fromisoformat(text.strip()))
    except ValueError:
        if _DURATION.fullmatch(text.strip().lower()):
            return present - parse_duration(text)
    raise InputError(f"'{text}' is not a time. Write it like 24h, 7d, 2026-03-01 or 2026-03-01T09:00Z.")
