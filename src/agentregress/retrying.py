"""Retry calls to HTTP services. Each client decides which failures to retry, and after how long."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from itertools import count
from time import sleep
from typing import Any, TypeVar

from agentregress import times

T = TypeVar("T")


class TryAgain(Exception):
    """Raised by an attempt whose `failure` may be over in `wait` seconds."""

    def __init__(self, failure: Exception, wait: float) -> None:
        super().__init__(failure, wait)
        self.failure, self.wait = failure, wait


def with_retries(
    attempt: Callable[[int], T], retries: int, on_retry: Callable[[TryAgain], None] = lambda _: None
) -> T:
    """Call `attempt` with the number of earlier tries, and again each time that it raises `TryAgain`.

    When `retries` are used up, the last failure is raised. Any other exception is raised at once.
    """
    import tenacity

    def raised(state: Any) -> Any:
        return state.outcome.exception()

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(TryAgain),
        stop=tenacity.stop_after_attempt(retries + 1),
        wait=lambda state: raised(state).wait,
        before_sleep=lambda state: on_retry(raised(state)),
        sleep=sleep,
        reraise=True,
    )
    tries = count()
    try:
        return retrying(lambda: attempt(next(tries)))
    except TryAgain as last:
        raise last.failure from None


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
