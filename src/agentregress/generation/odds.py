"""How many runs a test needs to catch a bug that shows only sometimes."""

import math
from typing import NamedTuple

from agentregress.intervals import wilson

MISSES = 0.05
MOST_RUNS = 100
# From this rate on, 8 of 10 catches the bug under both gates, and forgives a sound agent its odd slip.
_FREQUENT = 0.6


class Terms(NamedTuple):
    runs: int
    pass_threshold: float


def terms_for(failed: int, runs: int) -> Terms | None:
    """Terms that a bug fails 95% of the time, even at the low end of its measured rate's 95% interval.

    None if the bug is so rare that this takes more than `MOST_RUNS`.
    """
    rate, _ = wilson(failed, runs)
    if rate >= _FREQUENT:
        return Terms(10, 0.8)
    if (1 - rate) ** MOST_RUNS > MISSES:
        return None
    return Terms(math.ceil(math.log(MISSES) / math.log(1 - rate)), 1.0)


def runs_to_see_twice(rate: float) -> int:
    """The number of runs in which a bug of this rate shows at least twice, nine times out of ten."""
    runs = 2
    while (1 - rate) ** runs + runs * rate * (1 - rate) ** (runs - 1) > 0.1:
        runs += 1
    return runs
