"""Replay a test, and count how often the bug shows."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field

from msgspec.structs import replace

from agentregress.conversations.model import Message
from agentregress.errors import AgentError
from agentregress.generation.odds import Terms, terms_for
from agentregress.policies.model import Policy
from agentregress.replay.run_result import OFF_COURSE, RunResult
from agentregress.replay.runner import Runner
from agentregress.replay.suite import BoundTest
from agentregress.testfiles.model import Test

ENOUGH_FAILURES = 8  # narrows the rate to within a factor of two, however low it is
_GIVE_UP_AFTER = 20  # runs with no failure; a bug of 30% gets that far once in a thousand times
_TOO_MANY_ERRORS = 3


@dataclass
class Sample:
    """Runs of one test. The first `given` messages of each are its history."""

    given: int = 0
    results: list[RunResult] = field(default_factory=list)
    failures: list[RunResult] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return len(self.failures) / len(self.results)

    @property
    def terms(self) -> Terms | None:
        """None if the sample proves nothing."""
        return terms_for(len(self.failures), len(self.results))

    @property
    def transcripts(self) -> list[list[Message]]:
        """Of the runs in which the bug showed and the conversation went on to its end. No history."""
        return [run.conversation[self.given :] for run in self.failures if run.error is None]

    @property
    def agent_calls(self) -> int:
        return sum(result.agent_calls for result in self.results)

    @property
    def errors(self) -> list[str]:
        """Of the runs that broke down. One that the agent took somewhere else is no such run."""
        return [
            result.error or ""
            for result in self.results
            if result.status == "error" and result.ended not in OFF_COURSE
        ]

    @property
    def is_off_course(self) -> bool:
        return sum(result.ended in OFF_COURSE for result in self.results) > len(self.results) / 2


@dataclass(frozen=True)
class Prover:
    """Never starts a run whose result may not be needed, so the counts do not depend on concurrency."""

    runner: Runner
    pool: Executor
    policy: Policy
    most_runs: int
    on_calls: Callable[[int], None] = lambda _: None  # hears of agent calls as runs end

    def measure(self, test: Test) -> Sample:
        """Raises `AgentError` if the runs broke down, since that says nothing about the bug."""
        sample = Sample(len(test.earlier_messages))
        while len(sample.failures) < ENOUGH_FAILURES:
            limit = self.most_runs if sample.failures else min(self.most_runs, _GIVE_UP_AFTER)
            if len(sample.results) >= limit:
                break
            batch = min(ENOUGH_FAILURES - len(sample.failures), limit - len(sample.results))
            self._extend(sample, test, min(batch, self.runner.config.concurrency), lambda _: True)
            errors = sample.errors
            if len(errors) >= _TOO_MANY_ERRORS and len(errors) > len(sample.results) / 2:
                raise AgentError(errors[0])
        return sample

    def run_once(self, test: Test) -> RunResult:
        return self.runner.run(BoundTest(test, [self.policy], 1, 1.0), 0)

    def look_twice(self, test: Test, within: int, shows_bug: Callable[[RunResult], bool]) -> Sample:
        """Runs until the bug has shown twice, or cannot any more `within` that many runs."""
        sample, test = Sample(len(test.earlier_messages)), replace(test, reach=[])
        while 0 < (missing := 2 - len(sample.failures)) <= (left := within - len(sample.results)):
            self._extend(sample, test, min(missing, left - missing + 1), shows_bug)
        return sample

    def _extend(self, sample: Sample, test: Test, runs: int, counts: Callable[[RunResult], bool]) -> None:
        """Adds to `failures` those runs that break the policy, as opposed to `expect`, and that count."""
        bound, start = BoundTest(test, [self.policy], runs, 1.0), len(sample.results)
        for result in self.pool.map(lambda index: self.runner.run(bound, index), range(start, start + runs)):
            self.on_calls(result.agent_calls)
            sample.results.append(result)
            if any(one.policy_id == self.policy.id for one in result.violations) and counts(result):
                sample.failures.append(result)
