"""What changed between two results, and whether chance could explain it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product, zip_longest
from typing import Literal, NamedTuple

from agentregress.conversations.model import Message
from agentregress.outcomes import nothing_counts
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.statistics import chance_of_difference

SIGNIFICANCE = 0.05
_RUNS_COMPARED = 20

Kind = Literal["regression", "fix", "unchanged", "error"]


class FirstDifference(NamedTuple):
    """The first turn at which two conversations differ. A side is None if it had ended by then."""

    turn: int
    baseline: Message | None
    current: Message | None


@dataclass(frozen=True)
class Change:
    baseline: TestResult
    current: TestResult

    @property
    def kind(self) -> Kind:
        statuses = (self.baseline.status, self.current.status)
        if "error" in statuses:
            return "error"
        if statuses == ("pass", "fail"):
            return "regression"
        return "fix" if statuses == ("fail", "pass") else "unchanged"

    @property
    def p_value(self) -> float:
        """Of the runs that finished: an error says nothing about how the agent behaves."""
        return chance_of_difference(_finished(self.baseline), _finished(self.current))

    @property
    def significant(self) -> bool:
        return self.p_value < SIGNIFICANCE

    @property
    def fell(self) -> bool:
        return _fell(_finished(self.baseline), _finished(self.current))

    @property
    def is_known_failure(self) -> bool:
        """It failed before as well, and is no worse. An old failure must not hide a newly broken policy."""
        # A result file may come without its runs, and then says nothing of single policies.
        newly_broken = self.baseline.violated and any(map(self._is_newly_broken, self.current.violated))
        is_worse = newly_broken or (self.fell and self.significant)
        return self.baseline.status == self.current.status == "fail" and not is_worse

    def _is_newly_broken(self, policy: str) -> bool:
        """It alone fails the test now, and before it was broken never, or really less often."""
        before, now = (_held(side, policy) for side in (self.baseline, self.current))
        is_worse = _fell(before, now) and chance_of_difference(before, now) < SIGNIFICANCE
        fails_alone = now[0] / now[1] < self.current.pass_threshold
        return fails_alone and (is_worse or policy not in self.baseline.violated)

    @property
    def test_edited(self) -> bool:
        return len({self.baseline.fingerprint, self.current.fingerprint} - {None}) > 1

    @property
    def first_difference(self) -> FirstDifference | None:
        """Between a passed run of the better side and a failed run of the worse.

        Wording varies from run to run, so the pair that stays together longest says most about the cause.
        """
        before = self.baseline.runs_with("pass" if self.fell else "fail")[:_RUNS_COMPARED]
        after = self.current.runs_with("fail" if self.fell else "pass")[:_RUNS_COMPARED]
        differences = (
            _first_difference(old.conversation, new.conversation) for old, new in product(before, after)
        )
        return max(filter(None, differences), key=lambda one: one.turn, default=None)


def _finished(test: TestResult) -> tuple[int, int]:
    return test.runs_passed, test.runs_total - test.runs_errored


def _held(test: TestResult, policy: str) -> tuple[int, int]:
    """Like `_finished`, as if `policy` were the only check."""
    broken = sum(any(one.policy_id == policy for one in run.violations) for run in test.runs_with("fail"))
    _, runs = _finished(test)
    return max(runs - broken, 0), runs


def _fell(before: tuple[int, int], after: tuple[int, int]) -> bool:
    return after[0] * before[1] < before[0] * after[1]


def _first_difference(baseline: Sequence[Message], current: Sequence[Message]) -> FirstDifference | None:
    def gist(message: Message | None) -> object:
        """Without the ids of calls, which are new in every run."""
        return message and (
            message.role,
            message.content or "",
            [(call.name, call.arguments) for call in message.tool_calls],
        )

    pairs = enumerate(zip_longest(baseline, current), start=1)
    return next(
        (FirstDifference(turn, old, new) for turn, (old, new) in pairs if gist(old) != gist(new)), None
    )


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    added: list[TestResult]
    removed: list[TestResult]
    doubts: list[str]  # why the comparison cannot be green

    def of_kind(self, kind: Kind) -> list[Change]:
        return [change for change in self.changes if change.kind == kind]

    @property
    def regressions(self) -> list[Change]:
        """Those that count: not informational, and not in quarantine."""
        return [
            change
            for change in self.of_kind("regression")
            if change.current.severity != "informational" and change.current.quarantined is None
        ]

    @property
    def exit_code(self) -> int:
        return 1 if self.regressions else 2 if self.doubts else 0


def compare(baseline: SuiteResult, current: SuiteResult) -> Comparison:
    before = {test.test_id: test for test in baseline.tests}
    after = {test.test_id: test for test in current.tests}
    changes = [Change(before[id], test) for id, test in after.items() if id in before]
    counted = {id for id, test in after.items() if test.quarantined is None}

    doubts = []
    compared = [after[id].severity for id in counted & before.keys()]
    if nothing_counts(compared, (test.severity for test in (before | after).values())):
        doubts.append("The two sides have no test in common that could fail the gate, outside quarantine.")
    if current.shard and current.shard != baseline.shard:
        doubts.append(f"The current side is only shard {current.shard}. Pass the folder of all shards.")
    if baseline.shard and baseline.shard != current.shard:
        doubts.append(f"The baseline is only shard {baseline.shard}. Pass the folder of all shards.")
    for name, side in (("baseline", baseline), ("current", current)):
        if side.interrupted:
            doubts.append(f"The {name} run was interrupted.")
        if errored := [one.test_id for one in side.tests if one.status == "error" and one.test_id in counted]:
            doubts.append(f"Errors left these open in the {name} run: {', '.join(errored)}.")
    return Comparison(
        changes,
        added=[test for id, test in after.items() if id not in before],
        removed=[test for id, test in before.items() if id not in after],
        doubts=doubts,
    )
