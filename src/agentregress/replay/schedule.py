"""Keep a fixed number of runs going until every test is decided."""

import threading
from collections.abc import Callable, Sequence
from queue import PriorityQueue, SimpleQueue

from agentregress.replay.gate import Boundary, RunCounts
from agentregress.replay.run_result import Obstacle, RunResult
from agentregress.replay.suite import BoundTest

_STOP = (-1, -1)  # sorts before every job


class Trial:
    """The runs of one test. They count in the order of their indexes, whatever order they finish in.

    Counting them as they finish would favour whichever outcome is quicker.
    """

    def __init__(self, bound: BoundTest, boundary: Boundary) -> None:
        self.bound = bound
        self.tally = RunCounts(boundary)
        self.runs: dict[int, RunResult] = {}
        self._started = 0

    def due(self) -> range:
        """The indexes that have become necessary since the last call. No run is started on a guess."""
        first = max(self._started, self.tally.runs)
        self._started = max(first, self.tally.runs_needed)
        return range(first, self._started)

    def add(self, run: RunResult) -> None:
        self.runs[run.run_index] = run
        while self.tally.runs in self.runs:
            self.tally = self.tally.after(self.runs[self.tally.runs].status)

    def give_up(self, obstacle: Obstacle) -> None:
        """Record the runs that are still needed as errors. What did finish may yet decide the test."""
        while self.tally.status is None:
            self.add(RunResult.not_run(self.bound.test.id, self.tally.runs, obstacle))


def run_trials(
    trials: Sequence[Trial],
    play: Callable[[BoundTest, int], RunResult],
    concurrency: int,
    on_run: Callable[[], None],
) -> None:
    """Returns when every trial is decided. An exception leaves at once, without waiting for open runs."""
    jobs: PriorityQueue[tuple[int, int]] = PriorityQueue()  # earlier tests first, so that lines come early
    finished: SimpleQueue[tuple[int, RunResult | BaseException]] = SimpleQueue()
    workers: list[threading.Thread] = []
    open_runs = 0

    def work() -> None:
        while (job := jobs.get()) != _STOP:
            place, index = job
            try:
                finished.put((place, play(trials[place].bound, index)))
            except BaseException as error:
                finished.put((place, error))

    def start_due(place: int) -> None:
        nonlocal open_runs
        for index in trials[place].due():
            jobs.put((place, index))
            open_runs += 1
            if len(workers) < min(concurrency, open_runs):
                # Daemons, unlike an executor's threads, do not hold up the exit after Ctrl-C.
                workers.append(threading.Thread(target=work, daemon=True))
                workers[-1].start()

    try:
        for place in range(len(trials)):
            start_due(place)
        while open_runs:
            place, outcome = finished.get()
            if isinstance(outcome, BaseException):
                raise outcome
            open_runs -= 1
            trials[place].add(outcome)
            start_due(place)
            on_run()
    finally:
        for _ in workers:
            jobs.put(_STOP)
