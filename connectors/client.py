"""Requests to a tracing service: pacing, retries, paging, and failures as messages that hold no key."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from time import monotonic, sleep
from typing import Any, TypeVar

import msgspec

from agentregress.errors import SourceError
from agentregress.retrying import TryAgain, is_transient, retry_after, with_retries
from agentregress.words import clip

T = TypeVar("T")
log = logging.getLogger(__name__)
TIMEOUT = 60
LONGEST_WAIT = 900
NO_ROUTE = (404, 405, 501)  # how an older server answers a newer call


class Refused(SourceError):
    """The service answered with an error status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class Overloaded(Refused):
    """The service gave up on a query. It may answer later, or for a shorter period."""


class Unreachable(Exception):
    """The service did not answer."""


class Pace:
    """Keeps to `calls` requests in any `seconds`."""

    def __init__(self, calls: int, seconds: float) -> None:
        self.seconds = seconds
        self.recent: deque[float] = deque(maxlen=calls)

    def wait(self) -> None:
        if len(self.recent) == self.recent.maxlen:
            sleep(max(0, self.recent[0] + self.seconds - monotonic()))
        self.recent.append(monotonic())


class ServiceClient:
    def __init__(self, label: str, key_names: str, secrets: Sequence[str | None], retries: int) -> None:
        self.label, self.key_names, self.retries = label, key_names, retries
        self.is_overloaded: Callable[[Any], bool] = lambda response: False
        self.secrets = [secret for secret in secrets if secret]
        if not all(secret.isascii() and secret.isprintable() for secret in self.secrets):
            raise SourceError(f"{key_names}: holds a character that no key has. Copy it again.")

    def call(self, send: Callable[[], Any], pace: Pace | None = None) -> Any:
        """The JSON of the response that `send` returns. Transient failures are retried."""
        return with_retries(
            lambda tried: self._attempt(send, pace, tried),
            self.retries,
            lambda again: log.warning("%s Trying again in %.1f s.", again.failure, again.wait),
        )

    def _attempt(self, send: Callable[[], Any], pace: Pace | None, tried: int) -> Any:
        if pace:
            pace.wait()
        wait = min(0.5 * 2**tried, 60)
        try:
            response = send()
        except Unreachable as error:
            why = self._safe(str(error)).rstrip(".")
            raise TryAgain(
                SourceError(f"{self.label} cannot be reached: {why}. Check the host."), wait
            ) from None
        status = response.status_code
        if status < 300:
            return self._json(response)
        remedy = f" Check {self.key_names}, and the host's region." if status in (401, 403) else ""
        kind = Overloaded if self.is_overloaded(response) else Refused
        failure = kind(f"{self.label} answered {status}: {self._safe(response.text)}.{remedy}", status)
        if not (is_transient(status) or kind is Overloaded):
            raise failure
        # Limits are counted by the minute, so a 429 that names no time needs longer waits.
        wait = retry_after(response.headers, wait * 10 if status == 429 else wait)
        if wait > LONGEST_WAIT:
            raise SourceError(
                f"{failure} It asks for a pause of {wait / 60:.0f} minutes. Run again after that."
            )
        raise TryAgain(failure, wait)

    def pages(
        self, ask: Callable[[Any], Any], rows: str, *next: str, cursor: Any = None
    ) -> Iterator[list[Any]]:
        """The `rows` of each page. Only a missing cursor (at the path `next`) ends it: pages can be empty."""
        seen = set()
        while True:
            page = ask(cursor)
            if not isinstance(page, dict) or not isinstance(page.get(rows), list):
                raise SourceError(f"{self.label} sent a page with no '{rows}' list. Check the host.")
            yield page[rows]
            cursor = page
            for key in next:
                cursor = (cursor or {}).get(key)
            if not cursor:
                return
            if cursor in seen:
                raise SourceError(f"{self.label} sent the same cursor twice, so its pages would never end.")
            seen.add(cursor)

    def expect(self, reply: Any, shape: type[T]) -> T:
        """Validate `reply` as a `shape`."""
        try:
            return msgspec.convert(reply, shape)
        except msgspec.ValidationError as error:
            raise SourceError(f"{self.label} sent an unexpected reply ({error}). Check the host.") from None

    def _json(self, response: Any) -> Any:
        try:
            return response.json() if response.content else None
        except ValueError:
            raise SourceError(f"{self.label} did not answer with JSON. Check the host.") from None

    def _safe(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[key]")
        return clip(text, 200)
