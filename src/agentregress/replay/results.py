"""What a test and a suite came to."""

from collections import Counter
from datetime import datetime
from typing import Annotated

import msgspec

from agentregress.config.testing import MAX_RUNS, Gate
from agentregress.intervals import wilson
from agentregress.llm.usage import Usage
from agentregress.outcomes import Severity, Status, exit_code, nothing_counts
from agentregress.replay.run_result import RunResult
from agentregress.replay.statistics import pass_k

Count = Annotated[int, msgspec.Meta(ge=0, le=MAX_RUNS)]
NOTHING_COUNTS = (
    "Every test that could fail the gate is in quarantine or skipped, so nothing that counts is checked. "
    "Enable one, or run 'agentregress history release ID'."
)


class TestResult(msgspec.Struct, kw_only=True):
    __test__ = False  # not for pytest to collect

    test_id: str
    status: Status
    severity: Severity = "functional"
    runs_total: Count
    runs_passed: Count
    runs_errored: Count = 0
    pass_threshold: float
    required: tuple[int, int] | None = None  # (8, 10) under a fixed rule; None under the sequential test
    quarantined: str | None = None  # the reason
    known_failure: bool = False  # it failed in the baseline too, and is no worse now
    file: str | None = None
    line: int | None = None
    origin: str | None = None
    fingerprint: str | None = None  # changes with the test or its policies
    tool_checks: list[str] = []  # checks that need the agent to report its tool calls
    checks_left_out: list[str] = []  # by --rules-only
    run_results: list[RunResult] = []

    @property
    def ratio(self) -> str:
        return f"{self.runs_passed}/{self.runs_total}"

    @property
    def pass_rate(self) -> float:
        return self.runs_passed / self.runs_total if self.runs_total else 0.0

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.runs_passed, self.runs_total)

    @property
    def pass_k(self) -> dict[int, float]:
        return {k: pass_k(self.runs_passed, self.runs_total, k) for k in (3, 5, 10) if k <= self.runs_total}

    @property
    def agent_seconds(self) -> float:
        return sum(run.agent_seconds for run in self.run_results)

    @property
    def excuse(self) -> str | None:
        """Why this test does not hold up the gate although it did not pass."""
        if self.status == "pass":
            return None
        if self.quarantined is not None:
            return "quarantined"
        if self.status == "fail" and self.severity == "informational":
            return "informational"
        return "known failure" if self.known_failure else None

    @property
    def blocks(self) -> bool:
        return self.status != "pass" and self.excuse is None

    @property
    def violated(self) -> Counter[str]:
        """For each policy, the number of runs that violate it."""
        return Counter(verdict.policy_id for run in self.run_results for verdict in run.violations)

    def runs_with(self, status: Status) -> list[RunResult]:
        return [run for run in self.run_results if run.status == status]


class Skipped(msgspec.Struct):
    test_id: str
    reason: str
    severity: Severity | None = None  # not recorded by 1.0.0


class Shard(msgspec.Struct, frozen=True):
    index: int  # from 1
    count: int

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"


class SuiteResult(msgspec.Struct, kw_only=True):
    """One replay of a suite. A result file of agentregress 0.1 fills in only `tests`."""

    id: str = ""
    started_at: datetime | None = None
    seconds: float = 0.0
    commit: str | None = None
    gate: Gate = "fixed"
    shard: Shard | None = None
    selection: str | None = None  # the same for shards that split the same tests
    interrupted: bool = False
    usage: Usage = msgspec.field(default_factory=Usage)  # of the judge and the user, not of the agent
    skipped: list[Skipped] = []
    tests: list[TestResult] = []

    @property
    def exit_code(self) -> int:
        """0: all held. 1: a test failed. 2: could not tell."""
        code = exit_code(
            ("pass" if test.known_failure else test.status, test.severity)
            for test in self.tests
            if test.quarantined is None
        )
        return code or (2 if self.interrupted or self.nothing_counts else 0)

    @property
    def nothing_counts(self) -> bool:
        """Whether every test that could fail the gate was quarantined or skipped."""
        counted = [test.severity for test in self.tests if test.quarantined is None]
        if self.shard:  # other shards may have such tests: `choose` refuses a suite in which none has
            return not counted
        quarantined = [test.severity for test in self.tests if test.quarantined is not None]
        return nothing_counts(counted, quarantined + [one.severity for one in self.skipped if one.severity])

    def __bool__(self) -> bool:
        """True only if all held, so that `assert result` cannot pass falsely."""
        return self.exit_code == 0

    @property
    def status(self) -> Status:
        statuses: tuple[Status, ...] = ("pass", "fail", "error")
        return statuses[self.exit_code]

    @property
    def runs(self) -> list[RunResult]:
        return [run for test in self.tests for run in test.run_results]
