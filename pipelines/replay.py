"""Replay a suite against an agent, decide each test, and keep the result."""

import dataclasses
import logging
import os
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import NamedTuple
from uuid import uuid4

from agentregress import times
from agentregress.agents.protocol import Agent
from agentregress.config import Config
from agentregress.conversations.model import stable_hash
from agentregress.engines import ClusterError, WorkerLost
from agentregress.errors import AgentRegressError, StoreError
from agentregress.pipelines.history import keep
from agentregress.policies.rules.syntax import mentions_tools
from agentregress.policies.scoring import NEEDS_JUDGE, Scorer
from agentregress.project import Project
from agentregress.replay.comparison import Change
from agentregress.replay.gate import USUAL_RUNS, Fixed, boundary_for
from agentregress.replay.live_tools import WatchedAgent
from agentregress.replay.quarantine import read_quarantine
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.run_result import Obstacle, RunResult
from agentregress.replay.runner import Runner
from agentregress.replay.schedule import Trial, run_trials
from agentregress.replay.selection import SuiteFilter, choose
from agentregress.replay.suite import BoundTest
from agentregress.store.database import Store
from agentregress.words import clip, count

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class ReplayOptions:
    """Options for one replay. The gate and the concurrency are in `config.testing`."""

    selection: SuiteFilter = dataclasses.field(default_factory=SuiteFilter)
    runs: int | None = None  # in place of each test's own
    baseline: SuiteResult | None = None  # a test that failed there too, and is no worse, does not count
    suite_size: int | None = None  # set by a caller that replays a suite piece by piece, and stores the whole


class Progress(NamedTuple):
    runs_done: int
    runs_total: int | None  # None if that depends on how the runs turn out
    decided: list[TestResult]  # since the last call, in the suite's order


def replay(
    tests: Sequence[BoundTest],
    agent: Agent,
    project: Project | Config,
    options: ReplayOptions | None = None,
    *,
    progress: Callable[[Progress], None] = lambda _: None,
) -> SuiteResult:
    """Run `tests` and store the result. Any `InputError` is raised before the agent is called.

    Ctrl-C closes the agent, and gives a result that is `interrupted` and so never green.
    `progress` is called in the caller's thread. Given only a config, it stores nothing.
    """
    project = project if isinstance(project, Project) else Project(project, use_store=False)
    config, options = project.config, options or ReplayOptions()
    settings, quarantine = config.testing, read_quarantine()
    chosen = choose(tests, options.selection, quarantine, rules_only=project.rules_only)
    project.drop_store_if_unwritable()
    store = project.store if project.use_store and options.suite_size is None else None
    trials: list[Trial] = []

    def to_come() -> str:
        runs = max(
            0,
            sum(max(0, one.tally.runs_needed - len(one.runs)) for one in trials if not one.tally.status) - 1,
        )
        return f"{'' if is_known else 'at least '}{count(runs, 'run is', 'runs are')}"

    runner = Runner(WatchedAgent(agent, config.agent, to_come), project.scorer, project.models, settings)
    for bound in chosen.tests:
        runs, size = options.runs or bound.runs, options.suite_size or chosen.suite_size
        boundary = boundary_for(settings.gate, runs, bound.pass_threshold, size, settings.stop_early)
        trials.append(Trial(bound, boundary))
        if obstacle := _obstacle(bound, runner):
            trials[-1].give_up(obstacle)
    is_open_ended = any(not isinstance(trial.tally.boundary, Fixed) for trial in trials)
    if is_open_ended and options.runs and options.runs < USUAL_RUNS:
        log.warning("The sequential gate may take more runs than --runs. For that many, pass --gate fixed.")

    result = SuiteResult(
        id=uuid4().hex[:12],
        started_at=times.now(),
        commit=_commit(),
        gate=settings.gate,
        shard=options.selection.shard,
        selection=chosen.fingerprint,
        skipped=chosen.skipped,
    )
    baseline = {test.test_id: test for test in (() if options.baseline is None else options.baseline.tests)}
    is_known = settings.gate == "fixed" and not settings.stop_early
    runs_total = sum(trial.tally.runs_needed for trial in trials) if is_known else None

    def report() -> None:
        shown = len(result.tests)
        while len(result.tests) < len(trials) and (trial := trials[len(result.tests)]).tally.status:
            result.tests.append(_result_of(trial, runner.scorer, quarantine, baseline))
        progress(Progress(sum(len(trial.runs) for trial in trials), runs_total, result.tests[shown:]))

    if store:
        threading.Thread(target=_prepare, args=[store]).start()  # while we are waiting for the agent anyway
    started = time.monotonic()
    try:
        report()
        run_trials(trials, partial(_run, runner), settings.concurrency, report)
    except KeyboardInterrupt:
        agent.close()
        result.interrupted = True
        for trial in trials:
            trial.give_up(Obstacle("interrupted", "Interrupted before this run finished."))
        report()
    result.seconds = round(time.monotonic() - started, 3)
    result.usage = project.usage
    if unvaried := _with_one_reply(result, chosen.tests):
        log.warning(
            "Every reply of the agent was the same in %s, so a pass may show nothing. Is the agent working? "
            "'expect:' in a test says what it must do.",
            clip(", ".join(unvaried)),
        )
    if store:
        keep(result, store)
    return result


def _with_one_reply(result: SuiteResult, tests: Sequence[BoundTest]) -> list[str]:
    """The passed tests that require nothing of the agent, and in which it always gave the same reply."""
    given = {bound.test.id: bound.test for bound in tests}

    def texts(test: TestResult, role: str) -> list[str | None]:
        skipped = len(given[test.test_id].earlier_messages)
        messages = (message for run in test.run_results for message in run.conversation[skipped:])
        return [message.content for message in messages if message.role == role and message.content]

    replies = [text for test in result.tests for text in texts(test, "assistant")]
    everywhere = len(replies) > 1 and len(set(replies)) == 1
    return [
        one.test_id
        for one in result.tests
        if one.status == "pass" and not (given[one.test_id].reach or given[one.test_id].expect)
        if everywhere or len(set(texts(one, "user"))) > 1 == len(set(texts(one, "assistant")))
    ]


def _prepare(store: Store) -> None:
    import_module("agentregress.frames")
    import_module("duckdb")
    if not store.exists():
        with suppress(AgentRegressError), store.write():  # `keep` meets the same trouble, and reports it
            pass


def _run(runner: Runner, bound: BoundTest, index: int, restarts: int = 3) -> RunResult:
    try:
        return runner.run(bound, index)
    except (StoreError, ClusterError) as error:  # the other runs must not be lost with this one
        if restarts and isinstance(error, WorkerLost):
            # From the first turn: the agent's memory of the conversation went with the worker.
            return _run(runner, bound, index, restarts - 1)
        return RunResult(
            test_id=bound.test.id, run_index=index, status="error", error=str(error), reason="infrastructure"
        )


def _obstacle(bound: BoundTest, runner: Runner) -> Obstacle | None:
    """Why this test cannot be run or decided, if that is known before the agent is called."""
    can_decide = runner.scorer.judge or bound.has_rule or any(policy.when for policy in bound.policies)
    return (
        runner.obstacle(bound)
        if can_decide
        else Obstacle("no_judge", f"{bound.policies[0].id}: {NEEDS_JUDGE}")
    )


def _result_of(
    trial: Trial, scorer: Scorer, quarantine: Mapping[str, str], baseline: Mapping[str, TestResult]
) -> TestResult:
    bound, tally, test = trial.bound, trial.tally, trial.bound.test
    assert tally.status
    file, line = test.location or (None, None)
    checked = [policy for policy in bound.policies if scorer.covers(policy)]
    result = TestResult(
        test_id=test.id,
        status=tally.status,
        severity=test.level,
        runs_total=tally.runs,
        runs_passed=tally.passed,
        runs_errored=tally.errored,
        pass_threshold=bound.pass_threshold,
        required=(rule.required, rule.runs) if isinstance(rule := tally.boundary, Fixed) else None,
        quarantined=quarantine.get(test.id),
        file=file,
        line=line,
        origin=test.origin,
        fingerprint=stable_hash([test, [policy.fingerprint for policy in checked]])[:12],
        tool_checks=[policy.id for policy in checked if mentions_tools(policy.rule)],
        checks_left_out=[policy.id for policy in bound.policies if not scorer.covers(policy)],
        run_results=[trial.runs[index] for index in range(tally.runs)],
    )
    result.known_failure = test.id in baseline and Change(baseline[test.id], result).is_known_failure
    return result


def _commit() -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["git", "rev-parse", "HEAD"]
        return subprocess.run(command, capture_output=True, text=True, check=True, timeout=5).stdout.strip()
    return os.environ.get("GITHUB_SHA") or os.environ.get("CI_COMMIT_SHA")
