"""How many runs a test needs, and how many may fail, to catch a bug and yet forgive a sound agent's slip."""

import math
from typing import NamedTuple

from agentregress.intervals import wilson
from agentregress.replay.gate import FALSE_ALARMS, MISSES, USUAL_RUNS, broken_rate_for, required_passes
from agentregress.replay.statistics import chance_of_passing, rate_that_passes

MOST_RUNS = 100
SLIPS = 0.01  # the share of runs that a fixed agent is taken to fail anyway
_LOWEST_THRESHOLD = 0.8


class Terms(NamedTuple):
    runs: int
    pass_threshold: float

    @property
    def required(self) -> int:
        return required_passes(self.pass_threshold, self.runs)

    def catches(self, failure_rate: float) -> bool:
        """Whether an agent that fails this often fails the test 95% of the time, under either gate."""
        if chance_of_passing(self.required, self.runs, 1 - failure_rate) > MISSES:
            return False
        return self.pass_threshold == 1 or 1 - failure_rate <= broken_rate_for(*self)

    def forgives(self, failure_rate: float) -> bool:
        """Whether an agent that fails this often passes the test 95% of the time, under either gate."""
        if chance_of_passing(self.required, self.runs, 1 - failure_rate) < 1 - FALSE_ALARMS:
            return False
        return self.pass_threshold == 1 or 1 - failure_rate >= self.pass_threshold

    def tells_apart(self) -> str:
        """For a reader of the test."""
        caught = next((percent for percent in range(1, 100) if self.catches(percent / 100)), 100)
        slips = 1 - rate_that_passes(self.required, self.runs, 1 - FALSE_ALARMS)
        if self.pass_threshold < 1:
            slips = min(slips, 1 - self.pass_threshold)
        forgiven = f"{math.floor(slips * 100)}%" if slips >= 0.01 else f"{math.floor(slips * 10_000) / 100}%"
        return f"An agent that fails {caught}% of runs from one that fails {forgiven}, but no closer rates."


def terms_for(failed: int, runs: int) -> Terms | None:
    """The fewest runs that catch the bug at the low end of its rate's 95% interval, and forgive `SLIPS`.

    If `MOST_RUNS` cannot do both, catching the bug comes first. None if they cannot do even that.
    """
    rate, _ = wilson(failed, runs)
    best: Terms | None = None
    allowed = 0  # failures; the next number to try
    for count in range(USUAL_RUNS, MOST_RUNS + 1):
        while (terms := _allowing(allowed, count)).pass_threshold >= _LOWEST_THRESHOLD and terms.catches(
            rate
        ):
            best, allowed = terms, allowed + 1
        if best and best.runs == count and best.forgives(SLIPS):
            break
    return best


def _allowing(failures: int, runs: int) -> Terms:
    return Terms(runs, (runs - failures) * 100 // runs / 100)


def runs_to_see_twice(rate: float) -> int:
    """The number of runs in which a bug of this rate shows at least twice, nine times out of ten."""
    runs = 2
    while chance_of_passing(2, runs, rate) < 0.9:
        runs += 1
    return runs
