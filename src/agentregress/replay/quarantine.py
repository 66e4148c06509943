"""Flaky tests: finding them in history, and the file that keeps them from holding up the gate."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path

import msgspec

from agentregress.files.disk import write_atomically
from agentregress.files.yaml_reader import Section, Text, read_yaml
from agentregress.files.yaml_writer import to_yaml
from agentregress.replay.comparison import Change
from agentregress.replay.results import TestResult

QUARANTINE_FILE = Path("agentregress-quarantine.yaml")
_HEADING = "# These tests still run and are reported, but do not hold up the gate.\n"


class _QuarantineFile(Section, kw_only=True):
    quarantine: dict[str, Text] = {}


def read_quarantine() -> dict[str, str]:
    """The reason for each test id."""
    return read_yaml(QUARANTINE_FILE, _QuarantineFile).quarantine if QUARANTINE_FILE.exists() else {}


def write_quarantine(reasons: Mapping[str, str]) -> None:
    write_atomically(QUARANTINE_FILE, _HEADING + to_yaml({"quarantine": dict(sorted(reasons.items()))}))


class Flaky(msgspec.Struct):
    test_id: str
    flips: int  # that chance can explain
    results: list[str]  # such as "8/10", oldest first
    quarantined: bool


def find_flaky(
    history: Iterable[tuple[str | None, TestResult]], quarantine: Mapping[str, str]
) -> list[Flaky]:
    """From (commit, result) pairs, oldest first. The flakiest come first.

    A test is flaky if chance can explain its going between pass and fail: twice, or once within one commit.
    A bug that came and was fixed moves the pass rate by more than that. An edit starts a test's history anew.
    """
    by_test: defaultdict[str, list[tuple[str | None, TestResult]]] = defaultdict(list)
    for commit, test in history:
        if test.status != "error":
            by_test[test.test_id].append((commit, test))
    found = []
    for test_id, entries in by_test.items():
        current = [entry for entry in entries if entry[1].fingerprint == entries[-1][1].fingerprint]
        within_commit = [
            commit is not None and commit == next_commit
            for (commit, test), (next_commit, next_test) in pairwise(current)
            if test.status != next_test.status and not Change(test, next_test).significant
        ]
        if len(within_commit) >= 2 or any(within_commit):
            ratios = [test.ratio for _, test in current]
            found.append(Flaky(test_id, len(within_commit), ratios, test_id in quarantine))
    return sorted(found, key=lambda flaky: (-flaky.flips, flaky.test_id))
