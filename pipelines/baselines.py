"""Capture, compare and accept baselines.

A run that differs from the baseline is never saved unseen: it is set aside beside the store, and `accept`
promotes exactly the run whose drift was shown.
"""

from pathlib import Path

import msgspec

from agentregress import times
from agentregress.agents.protocol import Agent
from agentregress.conversations.model import as_text
from agentregress.errors import AgentError, InputError, suggest
from agentregress.files.disk import file_name
from agentregress.masking.chosen import texts_in
from agentregress.masking.leftovers import final_marks, marks_of
from agentregress.masking.vocabulary import tokens
from agentregress.project import Project
from agentregress.replay.live_tools import WatchedAgent
from agentregress.replay.runner import Runner
from agentregress.replay.suite import load_tests, suite_paths
from agentregress.store import DEFAULT_PATH
from agentregress.testfiles.baselines.capture import capture
from agentregress.testfiles.baselines.check import SnapshotCheck, snapshot_check
from agentregress.testfiles.baselines.drift import Drift, find_drift
from agentregress.testfiles.baselines.folder import (
    FORMAT_VERSION,
    Baseline,
    BaselineFolder,
    read_baseline,
    write_baseline,
)
from agentregress.testfiles.model import Test

_PENDING = DEFAULT_PATH.parent / "pending-baselines"


class Listed(msgspec.Struct):
    test_id: str
    number: int
    current: bool
    mode: str
    captured_at: str
    path: str


class Comparison(msgspec.Struct):
    test_id: str
    drift: list[Drift]
    setup_changed: bool = False  # the script or the check's settings, so the old baseline no longer counts
    saved_to: str | None = None

    @property
    def differs(self) -> bool:
        return bool(self.drift) or self.setup_changed


class Baselines:
    """The baselines of a suite's tests."""

    def __init__(self, project: Project, suite: Path | None = None) -> None:
        self._project, self.config = project, project.config
        self._tests = {test.id: test for test in load_tests(suite_paths(suite, self.config))}

    def listed(self, test_id: str | None = None) -> list[Listed]:
        rows = []
        for id in self._tests if test_id is None else [test_id]:
            folder = self._folder(id)
            for number in (numbers := folder.numbers()):
                one = read_baseline(path := folder.path(number))
                rows.append(Listed(id, number, number == numbers[-1], one.mode, one.captured_at, str(path)))
        return rows

    def diff(self, test_id: str, agent: Agent) -> Comparison:
        check = self._check(test_id)
        if check.baseline is None:
            raise InputError(f"Test '{test_id}': {check.obstacle}")
        candidate = self._play(check, agent)
        comparison = _compare(check, candidate)
        self._pending(test_id).unlink(missing_ok=True)
        if comparison.differs and not self._refusal(check):
            write_baseline(self._pending(test_id), candidate)
        return comparison

    def capture(self, test_id: str, agent: Agent) -> Comparison:
        """Saves the run, unless it differs from the current baseline: then it waits for `accept`."""
        check = self._storable(test_id)
        candidate = self._play(check, agent)
        write_baseline(self._pending(test_id), candidate)
        comparison = _compare(check, candidate)
        return comparison if comparison.differs else self.accept(test_id)

    def pending(self, test_id: str) -> Comparison:
        """What `accept` would change."""
        check = self._storable(test_id)
        return _compare(check, self._candidate(check))

    def accept(self, test_id: str) -> Comparison:
        check, folder = self._storable(test_id), self._folder(test_id)
        candidate = self._candidate(check)
        comparison = _compare(check, candidate)
        comparison.saved_to = str(folder.path(folder.add(candidate)))
        self._pending(test_id).unlink()
        return comparison

    def delete(self, test_id: str, numbers: list[int]) -> list[int]:
        folder = self._folder(test_id)
        if unknown := sorted(set(numbers) - set(folder.numbers())):
            raise InputError(f"Test '{test_id}' has no baseline {unknown[0]}. 'baseline list' shows them.")
        folder.delete(deleted := sorted(set(numbers)))
        return deleted

    def keep_only_current(self, test_id: str) -> list[int]:
        return self.delete(test_id, self._folder(test_id).numbers()[:-1])

    def _test(self, test_id: str) -> Test:
        if test_id not in self._tests:
            raise InputError(f"No test has the id '{test_id}'. {suggest(test_id, self._tests)}")
        return self._tests[test_id]

    def _folder(self, test_id: str) -> BaselineFolder:
        return BaselineFolder(Path(self.config.baselines), self._test(test_id).id)

    def _check(self, test_id: str) -> SnapshotCheck:
        test = self._test(test_id)
        if (check := snapshot_check(test, self.config)) is None:
            raise InputError(f"{test.place}: test '{test_id}' has no snapshot check. Add '- snapshot: full'.")
        return check

    def _refusal(self, check: SnapshotCheck) -> str | None:
        setting, mode = self.config.masking.export_setting, check.settings.mode
        if not setting or mode not in ("full", "top_n"):
            return None
        return (
            f"{check.test.place}: a {mode} baseline would store replies as they are, and {setting} is on. "
            "Use 'snapshot: hash' or 'snapshot: aggregate'."
        )

    def _storable(self, test_id: str) -> SnapshotCheck:
        if refusal := self._refusal(check := self._check(test_id)):
            raise InputError(refusal)
        return check

    def _pending(self, test_id: str) -> Path:
        return _PENDING / f"{file_name(test_id)}.yaml"

    def _candidate(self, check: SnapshotCheck) -> Baseline:
        path = self._pending(check.test.id)
        if not path.exists() or (candidate := read_baseline(path)).setup != check.setup:
            raise InputError(
                f"Test '{check.test.id}' has no drift to accept. Run 'baseline diff' on it first."
            )
        if not any(part for kept in candidate.exchanges for part in kept.values()):
            raise InputError(
                f"{check.test.place}: this snapshot keeps nothing of the run, so it could hardly fail. "
                "Ignore less, or choose another mode."
            )
        return candidate

    def _play(self, check: SnapshotCheck, agent: Agent) -> Baseline:
        project, watched = self._project, WatchedAgent(agent, self.config.agent, lambda: "no other run is")
        play = Runner(watched, project.scorer_with(None), project.models, self.config.testing).play(
            check.test
        )
        if play.error:
            raise AgentError(f"Test '{check.test.id}' could not be played. {play.error}")
        exchanges = [exchange.kept for exchange in capture(play.messages, check.settings)]
        return Baseline(
            version=FORMAT_VERSION,
            test=check.test.id,
            mode=check.settings.mode,
            captured_at=f"{times.now():%Y-%m-%dT%H:%M:%SZ}",
            setup=check.setup,
            exchanges=exchanges,
            stand_ins=final_marks(exchanges, _marks_of(check.test), self.config.masking),
        )


def _marks_of(test: Test) -> str:
    """If the test does not list its stand-ins, whatever it holds is no news in its baseline."""
    if test.stand_ins is None:
        return marks_of(word for _, text in texts_in(as_text(test)) for word in tokens(text))
    return " ".join([test.stand_ins, *(call.stand_ins or "" for call in test.tools)])


def _compare(check: SnapshotCheck, candidate: Baseline) -> Comparison:
    if check.baseline is None:
        return Comparison(check.test.id, [])
    drift = find_drift(check.baseline.exchanges, candidate.exchanges, check.settings)
    return Comparison(check.test.id, drift, check.baseline.setup != candidate.setup)
