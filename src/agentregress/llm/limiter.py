"""Limit concurrent model calls, retry them, and stop calling a model that keeps failing."""

import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from agentregress.errors import ModelError
from agentregress.llm.calls import NotSignedIn, OverBudget, Refused, Unanswered, Unreachable
from agentregress.retrying import TryAgain, is_transient, retry_after, with_retries

T = TypeVar("T")
Probe = Callable[[], object]  # a call with no conversation in it, which fails only if all calls would
log = logging.getLogger(__name__)

FIRST_WAIT = 0.5
LONGEST_WAIT = 120
FAILURES_IN_A_ROW = 10
REST = 60  # seconds for which a failing model is left alone; `watch` outlives an outage
_BUSY = (429, 529)


class CallLimiter:
    """Limits concurrent calls.

    Shared by all threads. A 429 pauses them all and halves their number, which then grows back.
    """

    def __init__(self, concurrency: int, retries: int) -> None:
        self._most, self._retries = concurrency, retries
        self._changed = threading.Condition()
        self._allowed, self._in_flight = float(concurrency), 0
        self._paused_until = 0.0
        self._failures: Counter[str] = Counter()
        self._suspended: dict[str, tuple[float, str]] = {}

    def run(
        self, model: str, attempt: Callable[[], T], *, repeatable: bool = True, probe: Probe | None = None
    ) -> T:
        """Call `attempt` with retries. Unless `repeatable`, a call that may have arrived is not repeated."""

        def once(tried: int) -> T:
            with self._slot(model):
                try:
                    result = attempt()
                except OverBudget:
                    raise
                except ModelError as error:
                    wait = _wait_after(error, tried, repeatable)
                    # Noted while the slot is held, so that no waiting call starts on a model that has failed.
                    if wait is None or wait > LONGEST_WAIT or tried >= self._retries:
                        self._failed(model, error, probe)
                        raise
                    if isinstance(error, Refused) and error.status in _BUSY:
                        self._slow_down(error, wait)
                    raise TryAgain(error, wait) from None
                self._succeeded(model)
                return result

        return with_retries(once, self._retries)

    def check(self, model: str) -> None:
        """Raise the last failure of `model` while calls to it are suspended."""
        until, reason = self._suspended.get(model, (0.0, ""))
        if time.monotonic() < until:
            raise ModelError(reason)

    @contextmanager
    def _slot(self, model: str) -> Iterator[None]:
        with self._changed:
            while (pause := self._paused_until - time.monotonic()) > 0 or self._in_flight >= int(
                self._allowed
            ):
                self._changed.wait(pause if pause > 0 else None)
            self._in_flight += 1
        try:
            self.check(model)
            yield
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _slow_down(self, error: Refused, wait: float) -> None:
        with self._changed:
            if time.monotonic() >= self._paused_until:  # a burst of refusals counts once
                self._allowed = max(1.0, self._allowed / 2)
                log.warning("The model server is busy (%s). Waiting %.1f s.", error.status, wait)
            self._paused_until = max(self._paused_until, time.monotonic() + wait)

    def _succeeded(self, model: str) -> None:
        with self._changed:
            self._failures[model] = 0
            self._allowed = min(self._most, self._allowed + 1 / self._allowed)

    def _failed(self, model: str, error: ModelError, probe: Probe | None) -> None:
        if isinstance(error, Refused) and error.too_long:
            return  # says nothing about the next conversation
        with self._changed:
            self._failures[model] += 1
            is_suspect = self._failures[model] % FAILURES_IN_A_ROW == 0
        is_permanent = isinstance(error, NotSignedIn) or (isinstance(error, Refused) and error.is_permanent)
        # Conversations that always fail come first in every run, and must not keep the model from the rest.
        if is_permanent or (is_suspect and not (probe and _is_answered(probe))):
            self._suspended[model] = (time.monotonic() + REST, str(error))


def _is_answered(probe: Probe) -> bool:
    try:
        probe()
    except ModelError:
        return False
    return True


def _wait_after(error: ModelError, tried: int, repeatable: bool) -> float | None:
    if isinstance(error, Refused) and error.is_permanent:
        return None
    wait = min(FIRST_WAIT * 2.0**tried, 20) * random.uniform(0.75, 1)
    if isinstance(error, Refused) and (is_transient(error.status) if repeatable else error.status in _BUSY):
        # Limits are counted by the minute, so a 429 that names no time needs longer waits.
        return retry_after(error.headers, wait * 4 if error.status == 429 else wait)
    return wait if isinstance(error, Unreachable) or (repeatable and isinstance(error, Unanswered)) else None
