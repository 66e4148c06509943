"""What a count of passed runs says about an agent."""

from bisect import bisect_left
from math import comb, exp, lgamma, log, log1p


def pass_k(passed: int, runs: int, k: int) -> float:
    """pass^k: the chance that `k` of these runs, drawn at random, all passed."""
    return comb(passed, k) / comb(runs, k)


def chance_of_passing(required: int, runs: int, rate: float) -> float:
    """The chance that at least `required` of `runs` runs pass, if each does at this rate."""
    if not 0 < rate < 1:
        return rate
    ways = ((k, lgamma(runs + 1) - lgamma(k + 1) - lgamma(runs - k + 1)) for k in range(required, runs + 1))
    return sum(exp(way + k * log(rate) + (runs - k) * log1p(-rate)) for k, way in ways)


def rate_that_passes(required: int, runs: int, chance: float) -> float:
    """The inverse of `chance_of_passing`, to six digits."""
    steps = 10**6
    found = bisect_left(
        range(steps), chance, key=lambda step: chance_of_passing(required, runs, step / steps)
    )
    return found / steps


def chance_of_difference(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Fisher's exact test, two-sided, on two counts of (passed, runs)."""
    (passed, runs), (other_passed, other_runs) = first, second
    total = passed + other_passed
    ways = [comb(runs, k) * comb(other_runs, total - k) for k in range(total + 1)]
    return sum(way for way in ways if way <= ways[passed]) / sum(ways)
