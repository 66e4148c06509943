"""When a test has had enough runs, and whether it passed."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, NamedTuple, Protocol

from agentregress.config.testing import Gate
from agentregress.outcomes import Status
from agentregress.replay.statistics import chance_of_passing, rate_that_passes

Answer = Literal["pass", "fail"] | None

FALSE_ALARMS = 0.05  # the most that a whole suite is red when every test is at its threshold
MISSES = 0.05  # the most that a test passes after a fall to `Sequential.broken_rate`
USUAL_RUNS = 10


class Boundary(Protocol):
    def answer(self, passed: int, runs: int) -> Answer:
        """The result after `runs` runs, or None if another is needed."""


def required_passes(threshold: float, runs: int) -> int:
    # Not ceil(threshold * runs): in floating point 0.07 * 100 is above 7, whereas 7 / 100 is 0.07.
    return next((passes for passes in range(1, runs) if passes / runs >= threshold), runs)


@dataclass(frozen=True)
class Fixed:
    """At least `required` of `runs` runs must pass."""

    runs: int
    required: int
    stop_early: bool = False

    def answer(self, passed: int, runs: int) -> Answer:
        if runs < self.runs and not self.stop_early:
            return None
        if passed >= self.required:
            return "pass"
        return "fail" if runs - passed > self.runs - self.required else None


@dataclass(frozen=True)
class Sequential:
    """Wald's probability ratio test of "passes at `threshold`" against "passes at `broken_rate`".

    By Ville's inequality the first is failed with a chance of at most `false_alarms`, and the second is
    passed with a chance of at most `MISSES`. A test that is still open after `most_runs` fails.
    """

    threshold: float
    broken_rate: float
    false_alarms: float

    def answer(self, passed: int, runs: int) -> Answer:
        return self._crossed(passed, runs) or ("fail" if runs >= self.most_runs else None)

    def _crossed(self, passed: int, runs: int) -> Answer:
        per_pass = math.log(self.broken_rate / self.threshold)
        per_failure = math.log((1 - self.broken_rate) / (1 - self.threshold))
        evidence = passed * per_pass + (runs - passed) * per_failure
        if evidence <= math.log(MISSES):
            return "pass"
        return "fail" if evidence >= -math.log(self.false_alarms) else None

    @cached_property
    def most_runs(self) -> int:
        """The first count at which failing whatever is still open keeps within `false_alarms`."""
        still_open, failed, runs = {0: 1.0}, 0.0, 0  # chances at the threshold, by number of passes
        while sum(still_open.values()) > max(0, min(self.false_alarms - failed, self.false_alarms / 20)):
            runs += 1
            reached: defaultdict[int, float] = defaultdict(float)
            for passed, chance in still_open.items():
                reached[passed + 1] += chance * self.threshold
                reached[passed] += chance * (1 - self.threshold)
            answers = {passed: self._crossed(passed, runs) for passed in reached}
            failed += sum(chance for passed, chance in reached.items() if answers[passed] == "fail")
            still_open = {passed: chance for passed, chance in reached.items() if answers[passed] is None}
        return runs


@cache
def boundary_for(gate: Gate, runs: int, threshold: float, suite_size: int, stop_early: bool) -> Boundary:
    """`suite_size` counts the tests that share the false alarms, in every shard."""
    if gate == "fixed" or threshold == 1:
        return Fixed(runs, required_passes(threshold, runs), stop_early or gate == "sequential")
    return Sequential(threshold, broken_rate_for(runs, threshold), FALSE_ALARMS / max(suite_size, 1))


def broken_rate_for(runs: int, threshold: float) -> float:
    """The pass rate that the sequential gate is sure to notice.

    The usual ten runs buy a test that notices a halving. More buy one that notices a smaller fall, and at
    least the fall that the fixed gate notices with them.
    """
    if runs <= USUAL_RUNS:
        return threshold / 2
    rate: float = threshold * 0.5 ** (USUAL_RUNS / runs)
    required = required_passes(threshold, runs)
    if chance_of_passing(required, runs, rate) >= MISSES:
        return rate
    fixed = rate_that_passes(required, runs, MISSES)
    return fixed if fixed < threshold else rate


class RunCounts(NamedTuple):
    """A test's runs so far, taken in the order in which they were started.

    A run that errored could have gone either way, so the boundary is asked twice: with errors as failures
    (`at_worst`) and as passes (`at_best`). The test is an error exactly when the two disagree.
    """

    boundary: Boundary
    runs: int = 0
    passed: int = 0
    errored: int = 0
    at_worst: Answer = None
    at_best: Answer = None

    def after(self, status: Status) -> "RunCounts":
        runs, passed = self.runs + 1, self.passed + (status == "pass")
        errored = self.errored + (status == "error")
        at_worst = self.at_worst or self.boundary.answer(passed, runs)
        at_best = self.at_best or self.boundary.answer(passed + errored, runs)
        return RunCounts(self.boundary, runs, passed, errored, at_worst, at_best)

    @property
    def status(self) -> Status | None:
        """None while another run is needed."""
        if self.at_worst is None or self.at_best is None:
            return None
        return self.at_worst if self.at_worst == self.at_best else "error"

    @property
    def runs_needed(self) -> int:
        """The total that will be needed however the coming runs turn out, so that many may start at once."""
        streaks: tuple[Status, ...] = ("pass", "fail", "error")  # the quickest way to each result
        futures = [self] * len(streaks)
        while not any(future.status for future in futures):
            futures = [future.after(status) for future, status in zip(futures, streaks, strict=True)]
        return futures[0].runs
