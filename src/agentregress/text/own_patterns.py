"""The project's `masking.patterns`. They run on the engine that runs policy rules, in linear time."""

import re
from collections.abc import Iterator

from agentregress.frames import pl

# Polars reports no groups of a repeated match, so each match is rewritten between these marks.
_MARK = "\x1e"
_MARKED = re.compile(f"{_MARK}([^{_MARK}]*){_MARK}([^{_MARK}]*){_MARK}")


def check_pattern(pattern: str) -> None:
    try:
        matches_nothing = pl.Series([""]).str.contains(pattern).item()
    except pl.exceptions.ComputeError as error:
        reason = next(iter(re.findall(r"(?m)^error: (.*)", str(error))), "it is too large")
        raise ValueError(f"masking pattern '{pattern}' cannot be used: {reason}. Rewrite it.") from None
    if matches_nothing:
        raise ValueError(f"masking pattern '{pattern}' matches empty text. Use + in place of *.")


def own_matches(patterns: list[str], texts: list[str]) -> Iterator[str]:
    """What each pattern matches, ignoring case: its group named `value` if it has one, else all of it."""
    clean = [text.replace(_MARK, " ").encode(errors="replace").decode() for text in texts]
    column = pl.Series(clean, dtype=pl.String)
    for pattern in patterns:
        for marked in column.str.replace_all(f"(?i){pattern}", f"{_MARK}${{0}}{_MARK}${{value}}{_MARK}"):
            for whole, value in _MARKED.findall(marked):
                yield value or whole
