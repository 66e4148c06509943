"""From incidents, conversations or a postmortem to test files."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from agentregress.agents.protocol import Agent
from agentregress.config import Config
from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation
from agentregress.conversations.related import search_in, search_in_both
from agentregress.crashes import contained
from agentregress.errors import InputError, NoModelError
from agentregress.files.together import sole_writer
from agentregress.generation.calls import CallCount
from agentregress.generation.drafting import Described, fingerprint
from agentregress.generation.entries import write_entry
from agentregress.generation.folder import Folder
from agentregress.generation.generator import GenerationResult, Generator, Job, outcome_of
from agentregress.incidents.grouping import Violation, group
from agentregress.incidents.model import Incident
from agentregress.llm.models import Models
from agentregress.pipelines.incidents import (
    forget_missing_tests,
    get_incident,
    list_incidents,
    mark_covered,
    update_incidents,
    violations_of,
)
from agentregress.pipelines.load import load
from agentregress.pipelines.score import score_conversations
from agentregress.policies.labels import NO_POLICY, Label
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL, Scorer
from agentregress.policies.verdicts import Score, Verdict
from agentregress.project import Project
from agentregress.replay.live_tools import WatchedAgent
from agentregress.replay.runner import Runner
from agentregress.replay.suite import project_suites
from agentregress.store.database import Store
from agentregress.store.labels import marked_bad
from agentregress.store.related import search_in_store
from agentregress.store.verdicts import count_backlog
from agentregress.testfiles.leaks import Checked, check_files
from agentregress.words import count

_CANDIDATES = 20


def unscored_in(store: Store) -> dict[str, str]:
    """The conversations in which an incident may yet hide, in the form that `from_source` gives them."""
    with store.read() as db:
        unscored = count_backlog(db).unscored
    return {count(unscored, "stored conversation"): "Run 'agentregress score' first."} if unscored else {}


def check_new_tests(outcomes: Iterable[GenerationResult], masking: MaskingConfig) -> list[Checked]:
    """What might be personal in the files of tests that were written, proven or set aside."""
    paths = [Path(one.path) for one in outcomes if one.path and one.status != "covered"]
    return check_files(paths, masking).files if paths else []


def _marks(store: Store) -> list[tuple[Label, Conversation]]:
    if not store.exists():
        return []
    with store.read() as db:
        return marked_bad(db)


def _described_policy(description: str) -> Described:
    return Described(id="custom", text=f"This went wrong before and must not happen again: {description}")


def _lacks_note(label: Label) -> GenerationResult:
    command = shlex.join(["agentregress", "label", label.conversation_id, NO_POLICY, "fail", "--note", "..."])
    note = f"It is marked bad with no note. Say what went wrong: {command}"
    return GenerationResult(
        incident_id=label.conversation_id, policy_id="custom", status="skipped", note=note
    )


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
    report: Callable[[GenerationResult], None] = lambda _: None
    # Given about how many agent calls are to come, yields a function that hears of those that were made.
    progress: Callable[[int], AbstractContextManager[Callable[[int], None]]] | None = None
    # Its judge must not cache: ten runs with the same words would be one draw, not ten.
    scorer: Scorer = Scorer()  # noqa: RUF009 (frozen)

    @classmethod
    def of(cls, project: Project, agent: Agent | None, **options: Any) -> "Generation":
        """With the project's config and, unless it is `rules_only`, its models and judge."""
        if project.rules_only:
            return cls(project.config, agent=agent, **options)
        return cls(project.config, project.models, agent, scorer=project.uncached_scorer(), **options)

    def from_project(
        self, project: Project, now: datetime, names: Sequence[str] = ()
    ) -> list[GenerationResult]:
        """As `from_store`; unless incidents are named, also for the conversations that are marked bad."""
        if names:
            return self.from_store(project.store, project.policies, now, names)
        marks = _marks(project.store)
        policies = project.policies_if_any if marks else project.policies
        outcomes = self.from_store(project.store, policies, now) if policies else []
        return outcomes + self._from_marks(marks, asked_for=False)

    def from_store(
        self, store: Store, policies: Sequence[Policy], now: datetime, names: Sequence[str] = ()
    ) -> list[GenerationResult]:
        """A test for each of the named incidents; or else for every open one, and the proofs that are due."""
        update_incidents(store, now)
        forget_missing_tests(store)
        incidents = [get_incident(store, name, now) for name in names] or list_incidents(store, now)
        by_id = {policy.id: policy for policy in policies}
        outcomes = []
        with self._generator(policies) as generator:
            unproven = {
                test.id
                for _, test in generator.folder.tests
                if test.enabled and (test.proof is None or test.proof.off_course)
            }
            awaited = {policy.id for policy in policies if generator.can_prove(policy)}
            due = [
                one
                for one in incidents
                if names
                or one.needs_test
                or (
                    one.test_id in unproven
                    and one.state in ("covered", "returned")
                    and one.policy_id in awaited
                )
            ]

            def job_for(one: Incident, candidates: int) -> Job:
                violations = violations_of(store, one.id, candidates)
                return Job(
                    one.id, by_id[one.policy_id], one.count, violations, bool(names), search_in_store(store)
                )

            with self._counting(generator, (job_for(one, 1) for one in due if one.policy_id in awaited)):
                for one in due:
                    if one.policy_id in by_id:
                        outcome = self._settle(generator, job_for(one, _CANDIDATES))
                    else:
                        note = (
                            "Its policy is not among those that were loaded. Pass --policies, or score again."
                        )
                        outcome = GenerationResult(
                            incident_id=one.id, policy_id=one.policy_id, status="skipped", note=note
                        )
                        self.report(outcome)
                    if outcome.has_test and outcome.test_id and outcome.path:
                        mark_covered(store, one.id, outcome.test_id, outcome.path)
                    outcomes.append(outcome)
        return outcomes

    def from_source(self, source: str, project: Project) -> tuple[list[GenerationResult], dict[str, str]]:
        """Also gives each record that could not be read and policy that could not be checked, with why."""
        loaded, marks = load([source], self.config), _marks(project.store)
        contents = {one.content_hash for one in loaded.conversations} if marks else set()
        marks = [(label, one) for label, one in marks if label.content_hash in contents]
        policies = project.policies_if_any if marks else project.policies
        scores = score_conversations(loaded.conversations, policies, project.scorer, project.store)
        undecided = (one for score in scores for one in score.verdicts if one.status == "error")
        unchecked = {one.place: one.reason for one in loaded.rejected}
        unchecked |= {one.policy_id: one.explanation for one in undecided}
        outcomes = self.from_scores(scores, policies, project.store)
        return outcomes + self._from_marks(marks, asked_for=True), unchecked

    def from_scores(
        self, scores: Sequence[Score], policies: Sequence[Policy], store: Store | None = None
    ) -> list[GenerationResult]:
        """A test for each cause among the violations. A `store` is only searched for more tool results."""
        by_id = {policy.id: policy for policy in policies}
        groups = group(Violation(one.conversation, verdict) for one in scores for verdict in one.violations)
        search = search_in([one.conversation for one in scores])
        search = search_in_both(search_in_store(store), search) if store and store.exists() else search
        jobs = [
            Job(id, by_id[policy], len(found), found[:_CANDIDATES], True, search)
            for id, policy, found in groups
        ]
        with self._generator(policies) as generator, self._counting(generator, jobs):
            return [self._settle(generator, job) for job in jobs]

    def from_description(self, source: str, description: str) -> list[GenerationResult]:
        """A test whose check is that what `description` tells of does not happen again."""
        if not (description := " ".join(description.split())):
            raise InputError("--describe is empty. Say what went wrong, such as 'It promised a refund'.")
        loaded = load([source], self.config)
        if (found := len(loaded.conversations) + len(loaded.rejected)) > 1:
            raise InputError(
                f"{source} holds {count(found, 'conversation')}, and --describe is about one. "
                "Pass a file or URI of that one."
            )
        job = self._described(loaded.conversations[0], description)
        with self._generator() as generator, self._counting(generator, [job]):
            return [self._settle(generator, job)]

    def _from_marks(
        self, marks: list[tuple[Label, Conversation]], *, asked_for: bool
    ) -> list[GenerationResult]:
        """A test for each conversation that is marked bad, with the label's note as its description.

        Unless they are `asked_for`, those whose test needs nothing more are passed over.
        """
        if not marks:
            return []
        outcomes = [_lacks_note(label) for label, _ in marks if not label.note.strip()]
        for outcome in outcomes:
            self.report(outcome)
        with self._generator() as generator:
            can_prove = generator.can_prove(_described_policy(""))
            settled = {
                test.incident.id
                for _, test in generator.folder.tests
                if test.incident and (test.proof or not can_prove)
            }
            jobs = [
                self._described(one, note, label)
                for label, one in marks
                if (note := " ".join(label.note.split()))
                and (asked_for or self._postmortem_id(one, note) not in settled)
            ]
            with self._counting(generator, jobs):
                return [*outcomes, *(self._settle(generator, job) for job in jobs)]

    def _postmortem_id(self, conversation: Conversation, description: str) -> str:
        return "postmortem-" + fingerprint(conversation, self.config.masking, description)

    def _described(self, conversation: Conversation, description: str, label: Label | None = None) -> Job:
        policy = _described_policy(description)
        replies = [turn for turn, one in enumerate(conversation.messages, start=1) if one.role == "assistant"]
        # Unless a reviewer or a judge finds the turn, all of the conversation is taken to lead up to it.
        verdict = Verdict(policy.id, "fail", turn=replies[-1] if replies else None)
        if label and label.turn_given:
            verdict = replace(verdict, turn=label.turn, evidence=label.evidence)
        elif judged := self.scorer.score([conversation], [policy])[0].violations:
            verdict = judged[0]
        violation = Violation(conversation, replace(verdict, explanation=description))
        return Job(self._postmortem_id(conversation, description), policy, 1, [violation], True)

    def _settle(self, generator: Generator, job: Job) -> GenerationResult:
        file = self.regression_file
        outcomes: list[GenerationResult] = []
        with contained(lambda why: outcomes.append(outcome_of(job, "error", note=why))):
            outcomes.append(
                write_entry(job, file, self.config, self.models) if file else generator.handle(job)
            )
        self.report(outcomes[0])
        return outcomes[0]

    @contextmanager
    def _counting(self, generator: Generator, jobs: Iterable[Job]) -> Iterator[None]:
        calls = generator.calls
        for job in jobs:
            with contained(lambda why: None):  # `_settle` meets the same trouble, and reports it
                calls.expected += generator.expected_calls(job)
        shown = (
            self.progress(calls.expected) if self.progress and calls.expected else nullcontext(calls.advance)
        )
        with shown as calls.advance:
            yield

    @contextmanager
    def _generator(self, policies: Sequence[Policy] = ()) -> Iterator[Generator]:
        output = self.output or Path(self.config.generation.output)
        # Without the lock, two commands would each find an incident uncovered, and each write a test.
        with sole_writer(output):
            folder = Folder(output, project_suites(self.config) if self.suites is None else self.suites)
            calls = CallCount()
            pool = ThreadPoolExecutor(self.config.testing.concurrency)
            try:
                yield Generator(self.config, folder, self.models, self._runner(calls), pool, policies, calls)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for a slow agent

    def _runner(self, calls: CallCount) -> Runner | None:
        if self.agent is None:
            return None
        testing = self.config.testing
        if testing.user != "model":
            testing = replace(testing, user="recorded")  # free, and the same in every run
        elif not (self.models and self.models.available):
            raise NoModelError(f"testing.user is 'model', and no model is configured. {NO_MODEL}")
        agent = WatchedAgent(self.agent, self.config.agent, calls.to_come)
        return Runner(agent, self.scorer, self.models, testing)
