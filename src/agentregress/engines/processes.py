"""Jobs on every core of this machine."""

import gc
import logging
import multiprocessing
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from itertools import islice
from logging.handlers import QueueHandler
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from agentregress.errors import AgentRegressError, InputError

Job = TypeVar("Job")
Result = TypeVar("Result")

VARIABLE = "AGENTREGRESS_WORKERS"
_MOST = 6  # one process writes the store, and cannot keep up with more
_IDLE_SECONDS = 10
_runs: Counter[Executor] = Counter()  # under way
_lock = threading.RLock()


def workers(most: int = _MOST) -> int:
    """How many processes may work at once. A container's share of the cores counts."""
    if text := os.environ.get(VARIABLE):
        if not text.isdecimal() or int(text) < 1:
            raise InputError(f"{VARIABLE} must be a whole number, 1 or more.")
        return int(text)
    if multiprocessing.current_process().daemon:  # such a process may have no children
        return 1
    import loky  # type: ignore[import-untyped]

    return min(int(loky.cpu_count()), most)


def run(work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job], slots: int) -> Iterator[Result]:
    """As `Engine.run`. Unlike `multiprocessing`, loky does not run the caller's own script again."""
    import loky

    with _lock:
        pool = loky.get_reusable_executor(
            slots, timeout=_IDLE_SECONDS, initializer=_follow, initargs=(os.getpid(), Path.cwd())
        )
        _runs[pool] += 1
    # Jobs start only a little ahead of the caller, so that results do not pile up.
    starting = (pool.submit(_listed, work, job) for job in jobs)
    running: deque[Future[tuple[list[Result], list[logging.LogRecord]]]] = deque()
    try:
        running.extend(islice(starting, 2 * slots))
        while running:
            results, logged = running.popleft().result()
            for record in logged:
                logging.getLogger(record.name).handle(record)
            running.extend(islice(starting, 1))
            yield from results
    except BrokenExecutor:
        raise AgentRegressError(
            f"A worker process died, perhaps for lack of memory. Run the command again with {VARIABLE}=1."
        ) from None
    finally:
        for future in running:
            future.cancel()
        with _lock:
            _runs[pool] -= 1


def end_idle_workers() -> None:
    """They wait some seconds for more work, and hold about 100 MB each."""
    with _lock:
        for pool in [pool for pool, runs in _runs.items() if not runs]:
            pool.shutdown()
            del _runs[pool]


def _listed(
    work: Callable[[Job], Iterator[Result]], job: Job
) -> tuple[list[Result], list[logging.LogRecord]]:
    """In a worker: the results, and the warnings for the parent to show."""
    logged: SimpleQueue[logging.LogRecord] = SimpleQueue()
    logging.getLogger().handlers = [QueueHandler(logged)]
    return list(work(job)), [logged.get() for _ in range(logged.qsize())]


def _follow(parent: int, folder: Path) -> None:
    """In a worker: leave Ctrl-C to the parent, and end when that is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    os.chdir(folder)
    gc.set_threshold(50_000)  # the work makes many objects, and few cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
