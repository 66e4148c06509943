"""Work on other threads."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T]) -> Future[T]:
    """Run `work` on a daemon thread, so that Ctrl-C does not wait for it."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


class BackgroundWorker:
    """Does one piece of work at a time while the caller prepares the next. An exit waits for it."""

    def __init__(self) -> None:
        self._running: Future[None] | None = None

    def start(self, work: Callable[[], None]) -> None:
        self.wait()
        pool = ThreadPoolExecutor(1)
        self._running = pool.submit(work)
        pool.shutdown(wait=False)

    def wait(self) -> None:
        """Wait for the work. If it failed, this and every later call raise its exception."""
        if self._running:
            self._running.result()


def ahead(items: Iterator[T]) -> Iterator[T]:
    """`items`, none of which is None. Each is fetched while the caller works on the one before."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(lambda: next(items, None))
        while (item := coming.result()) is not None:
            coming = pool.submit(lambda: next(items, None))
            yield item
