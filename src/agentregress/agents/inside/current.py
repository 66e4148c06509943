"""Which run, if any, the calling code belongs to. Hooks leave alone the code that belongs to none."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

from agentregress.agents.inside.session import Session

T = TypeVar("T")
_session: ContextVar[Session | None] = ContextVar("agentregress_session", default=None)
_whole_process: list[Session] = []


def current_session() -> Session | None:
    return _whole_process[0] if _whole_process else _session.get()


def claim_process(session: Session) -> None:
    """In a worker, all code belongs to the latest run, even a thread that was started on import."""
    _whole_process[:] = [session]


@contextmanager
def belonging_to(session: Session | None) -> Iterator[None]:
    token = _session.set(session)
    try:
        yield
    finally:
        _session.reset(token)


def _call_in(session: Session | None, work: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
    with belonging_to(session):
        return work(*args, **kwargs)


@cache
def follow_threads() -> None:
    """Makes a thread, and a job in a pool, belong to the run that started it. Python itself does not."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_run(thread: threading.Thread) -> None:
        if session := _session.get():
            vars(thread)["run"] = partial(_call_in, session, thread.run)
        start(thread)

    def submit_in_run(pool: ThreadPoolExecutor, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if session := _session.get():
            # The pool's threads outlive the job, so they themselves must belong to no run.
            return _call_in(None, submit, pool, partial(_call_in, session, work), *args, **kwargs)
        return submit(pool, work, *args, **kwargs)

    threading.Thread.start = start_in_run  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign,assignment]
