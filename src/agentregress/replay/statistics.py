"""What a count of passed runs says about an agent."""

from math import comb


def pass_k(passed: int, runs: int, k: int) -> float:
    """pass^k: the chance that `k` of these runs, drawn at random, all passed."""
    return comb(passed, k) / comb(runs, k)


def chance_of_difference(first: tuple[int, int], second: tuple[int, int]) -> float:
    """Fisher's exact test, two-sided, on two counts of (passed, runs)."""
    (passed, runs), (other_passed, other_runs) = first, second
    total = passed + other_passed
    ways = [comb(runs, k) * comb(other_runs, total - k) for k in range(total + 1)]
    return sum(way for way in ways if way <= ways[passed]) / sum(ways)
