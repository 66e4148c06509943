"""Statuses, severities, and the exit codes that follow from them."""

from collections.abc import Collection, Iterable
from typing import Literal, cast, get_args

from agentregress.errors import InputError, suggest

Status = Literal["pass", "fail", "error"]
Severity = Literal["critical", "functional", "informational"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


def parse_severities(text: str | None) -> frozenset[Severity]:
    """Read a filter such as "critical,functional". No filter selects every severity."""
    if text is None:
        return frozenset(SEVERITIES)
    names = [name.strip().lower() for name in text.split(",") if name.strip()] or [text]
    for name in names:
        if name not in SEVERITIES:
            raise InputError(f"Unknown severity '{name}'. {suggest(name, SEVERITIES)}")
    return frozenset(cast(list[Severity], names))


def overall(statuses: Iterable[str]) -> Status:
    """Combine statuses. A known failure outweighs an error, and having checked nothing is an error."""
    seen = set(statuses)
    if "fail" in seen:
        return "fail"
    return "error" if "error" in seen or not seen else "pass"


def exit_code(outcomes: Iterable[tuple[str, Severity]]) -> int:
    """0: all held. 1: something failed. 2: could not tell. Informational failures do not count."""
    gating = (
        "pass" if status == "fail" and severity == "informational" else status
        for status, severity in outcomes
    )
    return {"pass": 0, "fail": 1, "error": 2}[overall(gating)]


def nothing_counts(checked: Collection[Severity], left_out: Iterable[Severity]) -> bool:
    """Whether a green result would show nothing, because all that could fail the gate was left out.

    Checks that are all informational by design, with nothing else left out, are still a gate that holds.
    """
    return not checked or (set(checked) == {"informational"} and bool(set(left_out) - {"informational"}))
