"""Which run, if any, the calling code belongs to. Hooks leave alone the code that belongs to none."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from functools import cache, partial
from typing import Any, TypeVar

from agentregress.agents.inside.session import Session

T = TypeVar("T")
_session: ContextVar[Session | None] = ContextVar("agentregress_session", default=None)
_whole_process: list[Session] = []


def current_session() -> Session | None:
    """The run of a framework's agent. What a plain function does with a framework is its own affair."""
    session = _session.get()
    if _whole_process and not (session and session.failure):  # what a failed run left running stays with it
        session = _whole_process[0]
    return session if session and session.is_framework else None


def claim_process(session: Session) -> None:
    """In a worker, all code belongs to the latest run, even a thread that was started on import."""
    _whole_process[:] = [session]


@contextmanager
def belonging_to(session: Session) -> Iterator[None]:
    token = _session.set(session)
    try:
        yield
    finally:
        _session.reset(token)


def _carried(work: Callable[..., T]) -> Callable[..., T]:
    """`work`, to be run in a context that holds only our own variables, with their present values."""
    context = Context()
    for variable, value in copy_context().items():
        if variable.name.startswith("agentregress_"):
            context.run(variable.set, value)
    return partial(context.run, work)


@cache
def follow_threads() -> None:
    """Makes a thread, and a job in a pool, belong to the run that started it. Python itself does not."""
    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_in_run(thread: threading.Thread) -> None:
        if _session.get():
            vars(thread)["run"] = _carried(thread.run)
        start(thread)

    def submit_in_run(pool: ThreadPoolExecutor, work: Any, /, *args: Any, **kwargs: Any) -> Any:
        if _session.get():  # the pool's threads outlive the job, so they themselves must belong to no run
            return Context().run(submit, pool, _carried(work), *args, **kwargs)
        return submit(pool, work, *args, **kwargs)

    threading.Thread.start = start_in_run  # type: ignore[method-assign,assignment]
    ThreadPoolExecutor.submit = submit_in_run  # type: ignore[method-assign,assignment]
