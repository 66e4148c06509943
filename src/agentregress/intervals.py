"""Confidence intervals for rates."""

from math import sqrt

_Z = 1.959964  # two-sided, 95%


def wilson(successes: int, trials: int) -> tuple[float, float]:
    """The 95% Wilson score interval of a rate. With no trials it is 0 to 1."""
    if not trials:
        return 0.0, 1.0
    centre = successes + _Z**2 / 2
    margin = _Z * sqrt(successes * (trials - successes) / trials + _Z**2 / 4)
    scale = trials + _Z**2
    low = 0.0 if successes == 0 else (centre - margin) / scale
    high = 1.0 if successes == trials else (centre + margin) / scale
    return low, high
