"""A comparison of two results, for people and for scripts."""

from typing import Any

from agentregress.replay.comparison import Change, Comparison, Kind
from agentregress.reports.findings import said
from agentregress.reports.terminal import COLOURS, say
from agentregress.words import count

_SECTIONS: dict[Kind, tuple[str, str]] = {
    "regression": ("Regressions", "red"),
    "error": ("Could not compare", "yellow"),
    "fix": ("Fixes", "green"),
}


def as_json(comparison: Comparison) -> dict[str, Any]:
    def items(kind: Kind) -> list[dict[str, Any]]:
        return [_item(change) for change in comparison.of_kind(kind)]

    return {
        "regressions": items("regression"),
        "fixes": items("fix"),
        "unchanged": items("unchanged"),
        "errors": items("error"),
        "added": [
            {"test_id": test.test_id, "pass_rate": test.pass_rate, "status": test.status}
            for test in comparison.added
        ],
        "removed": [{"test_id": test.test_id} for test in comparison.removed],
        "has_regressions": bool(comparison.regressions),
        "doubts": comparison.doubts,
        "exit_code": comparison.exit_code,
    }


def _item(change: Change) -> dict[str, Any]:
    baseline, current, difference = change.baseline, change.current, change.first_difference
    return {
        "test_id": current.test_id,
        "baseline_pass_rate": baseline.pass_rate,
        "current_pass_rate": current.pass_rate,
        "delta": round(current.pass_rate - baseline.pass_rate, 10),
        "baseline_ratio": baseline.ratio,
        "current_ratio": current.ratio,
        "baseline_status": baseline.status,
        "current_status": current.status,
        "p_value": change.p_value,
        "significant": change.significant,
        "parting": difference and difference._asdict(),
    }


def print_comparison(comparison: Comparison) -> None:
    for kind, (heading, colour) in _SECTIONS.items():
        _print_changes(heading, colour, comparison.of_kind(kind))
    unchanged = comparison.of_kind("unchanged")
    moved = [change for change in unchanged if change.significant]
    _print_changes("Same result, but the pass rate moved", "yellow", moved)
    for test in comparison.added:
        say(f"Added: {test.test_id}  {test.ratio} ({test.status})", COLOURS[test.status])
    for test in comparison.removed:
        say(f"Removed: {test.test_id}", "yellow")
    for doubt in comparison.doubts:
        say(doubt, "yellow")

    parts = [
        count(len(comparison.regressions), "regression"),
        count(len(comparison.of_kind("fix")), "fix", "fixes"),
    ]
    failing = sum(change.current.status == "fail" for change in unchanged)
    parts.append(f"{len(unchanged):,} unchanged" + (f" ({failing:,} still failing)" if failing else ""))
    code = comparison.exit_code
    verdict = "could not tell; " if code == 2 else ""
    say(
        f"Result: {verdict}{', '.join(parts)}. Exit code {code}.", ("green", "red", "yellow")[code], bold=True
    )


def _print_changes(heading: str, colour: str, changes: list[Change]) -> None:
    if not changes:
        return
    say(f"{heading}:", bold=True)
    for change in changes:
        baseline, current = change.baseline, change.current
        if change.kind == "error":
            remarks = [f"{baseline.status}, then {current.status}"]
        else:
            remarks = [
                f"{'real change' if change.significant else 'may be noise'} (p = {change.p_value:.2g})"
            ]
        if current.excuse:
            remarks.append(current.excuse)
        if change.test_edited:
            remarks.append("the test or its policies changed")
        say(f"  {current.test_id}  {baseline.ratio} → {current.ratio}  {'; '.join(remarks)}", colour)
        if difference := change.first_difference:
            say(f"    The runs first differ at turn {difference.turn}:")
            for side, message in (("baseline", difference.baseline), ("current ", difference.current)):
                say(f"      {side}  {said(message) if message else '(ended)'}")
    say()
