"""What every client of an HTTP service needs in order to try again."""

from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from agentregress import times


def is_transient(status: int) -> bool:
    return status in (408, 429) or (status >= 500 and status != 501)


def retry_after(headers: Mapping[str, str], default: float) -> float:
    """The seconds that a response asks us to wait."""
    text = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0, float(text))
    with suppress(ValueError):
        return max(0, (times.as_utc(parsedate_to_datetime(text)) - times.now()).total_seconds())
    return default
