"""From incidents, conversations or a postmortem to test files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from agentregress.agents.protocol import Agent
from agentregress.config import Config
from agentregress.conversations.model import Conversation, digest
from agentregress.errors import InputError
from agentregress.files.together import sole_writer
from agentregress.generation.drafting import Described
from agentregress.generation.entries import write_entry
from agentregress.generation.folder import Folder
from agentregress.generation.generator import Generator, Job, Outcome
from agentregress.incidents.grouping import Violation, group
from agentregress.judge.model_judge import ModelJudge
from agentregress.llm.models import Models
from agentregress.pipelines.incidents import (
    forget_missing_tests,
    get_incident,
    list_incidents,
    mark_covered,
    update_incidents,
    violations_of,
)
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL, Scorer
from agentregress.policies.verdicts import Score, Verdict
from agentregress.replay.runner import Runner
from agentregress.store.database import Store
from agentregress.testfiles.suite import DEFAULT_SUITES

_CANDIDATES = 20


@dataclass(frozen=True)
class Generation:
    """With an `agent` the tests are proven and shrunk. `report` hears of each incident as it is settled.

    It can be killed at any moment: a file appears whole, and only then is its incident marked as covered.
    """

    config: Config
    models: Models | None = None
    agent: Agent | None = None
    output: Path | None = None
    regression_file: Path | None = None  # write prompt-and-assert entries there, instead of tests
    suites: Sequence[Path] | None = None  # where else tests may cover an incident; by default the project's
    report: Callable[[Outcome], None] = lambda _: None

    def from_store(
        self, store: Store, policies: Sequence[Policy], now: datetime, names: Sequence[str] = ()
    ) -> list[Outcome]:
        """A test for each of the named incidents, or else for every one that is open."""
        update_incidents(store, now)
        forget_missing_tests(store, now)
        named = [get_incident(store, name, now) for name in names]
        incidents = named or [incident for incident in list_incidents(store, now) if incident.needs_test]
        by_id = {policy.id: policy for policy in policies}

        def jobs() -> Iterator[Job | Outcome]:
            for one in incidents:
                if policy := by_id.get(one.policy_id):
                    yield Job(
                        one.id, policy, one.count, violations_of(store, one.id, _CANDIDATES), bool(named)
                    )
                else:
                    note = "Its policy is not among those that were loaded. Pass --policies, or score again."
                    yield Outcome(incident_id=one.id, policy_id=one.policy_id, status="skipped", note=note)

        outcomes = []
        for outcome in self._settle(jobs()):
            if outcome.has_test and outcome.test_id and outcome.path:
                mark_covered(store, outcome.incident_id, outcome.test_id, outcome.path)
            outcomes.append(outcome)
        return outcomes

    def from_scores(self, scores: Sequence[Score], policies: Sequence[Policy]) -> list[Outcome]:
        """A test for each cause among the violations. No store is needed."""
        by_id = {policy.id: policy for policy in policies}
        groups = group(Violation(one.conversation, verdict) for one in scores for verdict in one.violations)
        jobs = (Job(id, by_id[policy], len(found), found[:_CANDIDATES], True) for id, policy, found in groups)
        return list(self._settle(jobs))

    def from_description(self, conversation: Conversation, description: str) -> list[Outcome]:
        """A test whose check is that what `description` tells of does not happen again."""
        if not (description := " ".join(description.split())):
            raise InputError("--describe is empty. Say what went wrong, such as 'It promised a refund'.")
        policy = Described(
            id="custom", text=f"This went wrong before and must not happen again: {description}"
        )
        replies = [turn for turn, one in enumerate(conversation.messages, start=1) if one.role == "assistant"]
        # Unless a judge finds the turn, all of the conversation is taken to lead up to it.
        found = self._scorer.score([conversation], [policy])[0].violations
        verdict = found[0] if found else Verdict(policy.id, "fail", turn=replies[-1] if replies else None)
        violation = Violation(conversation, replace(verdict, explanation=description))
        id = "postmortem-" + digest([conversation.content_hash, description])[:10]
        return list(self._settle([Job(id, policy, 1, [violation], True)]))

    @property
    def _scorer(self) -> Scorer:
        # The judge gets no store: its cache would make ten runs with the same words one draw, not ten.
        return Scorer(ModelJudge(self.models) if self.models and self.models.available else None)

    def _settle(self, jobs: Iterable[Job | Outcome]) -> Iterator[Outcome]:
        testing = self.config.testing
        suites = [Path(testing.suite)] if testing.suite else DEFAULT_SUITES
        output = self.output or Path(self.config.generation.output)
        # Without the lock, two commands would each find an incident uncovered, and each write a test.
        with sole_writer(output):
            folder = Folder(output, suites if self.suites is None else self.suites)
            pool = ThreadPoolExecutor(testing.concurrency)
            generator = Generator(self.config, folder, self.models, self._runner(), pool)
            try:
                for job in jobs:
                    if isinstance(job, Outcome):
                        outcome = job
                    elif self.regression_file:
                        outcome = write_entry(job, self.regression_file, self.config)
                    else:
                        outcome = generator.handle(job)
                    self.report(outcome)
                    yield outcome
            finally:
                pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a slow agent

    def _runner(self) -> Runner | None:
        if self.agent is None:
            return None
        testing = self.config.testing
        if testing.user != "model":
            testing = replace(testing, user="recorded")  # free, and the same in every run
        elif not (self.models and self.models.available):
            raise InputError(f"testing.user is 'model', and no model is configured. {NO_MODEL}")
        return Runner(self.agent, self._scorer, self.models, testing)
