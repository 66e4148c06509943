"""One incident to one test: draft, prove, shrink, write."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from agentregress.config import Config
from agentregress.conversations.model import stable_hash
from agentregress.conversations.related import Search
from agentregress.errors import AgentError, InputError
from agentregress.generation.calls import CallCount, expected_calls
from agentregress.generation.covering import tests_about
from agentregress.generation.drafting import Described, Draft, draft, fingerprint
from agentregress.generation.folder import Folder, can_take_proof, is_proven, is_untouched_attempt
from agentregress.generation.persona import PersonaAndGoal, refine
from agentregress.generation.pointing import NotChecked
from agentregress.generation.proof_search import ProofSearch, Proven, Unproven, User, proof_of
from agentregress.generation.proving import Prover, Sample
from agentregress.generation.recording import Line
from agentregress.generation.tool_entries import missing_tool_note
from agentregress.generation.trimming import trimmed
from agentregress.generation.useless import useless_agent_that_passes
from agentregress.incidents.grouping import Violation
from agentregress.llm.models import Models
from agentregress.masking.leftovers import final_marks
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL
from agentregress.replay.runner import Runner
from agentregress.replay.suite import BoundTest
from agentregress.testfiles.model import Test

Result = Literal["proven", "written", "covered", "unproven", "skipped", "error"]


class Job(NamedTuple):
    """An incident that is to get a test. `violations` are some of its `total`, the most typical first."""

    incident_id: str
    policy: Policy
    total: int
    violations: list[Violation]
    asked_for: bool = False  # the user named it, so an earlier attempt that failed is no reason to pass it by
    search: Search | None = None  # finds other conversations, whose tool calls the test may need


class GenerationResult(msgspec.Struct, kw_only=True):
    """What became of an incident.

    `proven`: its test has just been proven. `written`: a new test with no proof. `covered`: it had one.
    `unproven`: the bug did not show, and the test is set aside. `skipped`: no test can be made of it.
    `error`: the agent or a model broke down, so nothing was written, and the next call tries again.
    """

    incident_id: str
    policy_id: str
    status: Result
    test_id: str | None = None
    path: str | None = None
    failed: int | None = None
    runs: int | None = None
    turns_cut: int = 0
    note: str | None = None
    resumed: bool = False  # the test has a `history`

    @property
    def has_test(self) -> bool:
        return self.status in ("proven", "written", "covered")

    @property
    def is_news(self) -> bool:
        return self.status != "covered" or self.note is not None


@dataclass(frozen=True)
class Generator:
    """With no `runner`, tests are written without a proof."""

    config: Config
    folder: Folder
    models: Models | None
    runner: Runner | None
    pool: Executor
    policies: Sequence[Policy] = ()  # the project's
    calls: CallCount = field(default_factory=CallCount)

    def __post_init__(self) -> None:
        if self.config.generation.form == "resume" and self.runner and not self.runner.agent.takes_history:
            raise InputError(
                "generation.form is 'resume', and the agent is not known to take a history. If it works "
                "from the messages that it is sent, set agent.takes_history: true. Otherwise use 'auto'."
            )

    def handle(self, job: Job) -> GenerationResult:
        earlier = tests_about(job.incident_id, job.violations, self.folder.tests, self.config.masking)
        attempts = [(path, test) for path, test in earlier if _is_set_aside(test)]
        try:
            if covering := [pair for pair in earlier if pair not in attempts]:
                for path, _ in attempts:  # left by a process that was killed between the two files
                    self.folder.discard(path)
                return self._prove_if_due(job, *covering[0])
            if attempts:
                return self._try_again(job, *attempts[0])
            return self._make(job, self.folder.next_id(job.policy.id), None, [])
        except AgentError as error:
            return outcome_of(job, "error", note=f"The test could not be replayed. {error}")
        except NotChecked as error:
            return outcome_of(job, "error", note=str(error))

    def expected_calls(self, job: Job) -> int:
        """About how many agent calls `handle` will make. It looks at the first violation only."""
        if not (job.violations and self.can_prove(job.policy)):
            return 0
        earlier = tests_about(job.incident_id, job.violations[:1], self.folder.tests, self.config.masking)
        if not all(self._may_be_replayed(job, test) for _, test in earlier):
            return 0
        return expected_calls(job.violations[0], self._resumes, self.config.generation.shrink_budget)

    def _may_be_replayed(self, job: Job, test: Test) -> bool:
        if test.proof and _is_set_aside(test):
            return job.asked_for or (test.proof.agent, test.proof.seen) != (
                self._agent_fingerprint,
                job.total,
            )
        return test.enabled and not is_proven(test) and (test.proof is None or job.asked_for)

    def can_prove(self, policy: Policy) -> bool:
        return self.runner is not None and (policy.rule is not None or self.runner.scorer.judge is not None)

    def _try_again(self, job: Job, path: Path, test: Test) -> GenerationResult:
        """For a test that was set aside."""
        assert test.proof is not None
        if not is_untouched_attempt(path):
            return outcome_of(job, "unproven", path, test, "It has been edited since, so it is left alone.")
        is_due = job.asked_for or test.proof.agent != self._agent_fingerprint
        afresh = self.can_prove(job.policy) and (is_due or self._gets_further(test, job.policy))
        if afresh or (self.can_prove(job.policy) and job.total != test.proof.seen):
            tried, masking = [] if afresh else test.proof.tried, self.config.masking
            if untried := [
                one for one in job.violations if fingerprint(one.conversation, masking) not in tried
            ]:
                return self._make(job._replace(violations=untried), test.id, path, tried)
        remedy = "It is tried again when the incident grows, with another agent, or with --incident."
        return outcome_of(job, "unproven", path, test, remedy)

    def _gets_further(self, test: Test, policy: Policy) -> bool:
        """Whether an agent that did not get as far as the bug, as in an outage, does now. Takes one run."""
        was_off_course = test.proof is not None and test.proof.off_course
        return was_off_course and self._prover(policy).run_once(test).status != "error"

    @property
    def _agent_fingerprint(self) -> str:
        agent = self.config.agent
        return stable_hash([agent.url, agent.command, agent.python])[:8]

    def _prove_if_due(self, job: Job, path: Path, test: Test) -> GenerationResult:
        """For a test that is in a suite. It stays there whatever comes of this: it may be guarding a fix."""
        policy = _as_checked_by(test, job.policy)
        if not (test.enabled and not is_proven(test) and policy and self.can_prove(policy)):
            return outcome_of(job, "covered", path, test)
        if not (test.proof is None or job.asked_for or self._gets_further(test, policy)):
            return outcome_of(job, "covered", path, test)
        if is_untouched_attempt(path) and isinstance(found := self._search(job, test.id), Proven):
            return self._save_proven(job, found, path)
        return self._prove_as_it_stands(job, path, test, policy)

    def _prove_as_it_stands(self, job: Job, path: Path, test: Test, policy: Policy) -> GenerationResult:
        prover = self._prover(policy)
        if prover.runner.obstacle(BoundTest(test, [policy], 1, 1.0)) or not can_take_proof(path, test):
            return outcome_of(job, "covered", path, test)
        sample = prover.measure(test)
        useless = useless_agent_that_passes(test, policy) if sample.terms else None
        test = self.folder.add_proof(path, test, proof_of(sample, self._user, useless))
        if useless or not (terms := sample.terms):
            note = f"Kept, but unproven: it failed {len(sample.failures)} of {len(sample.results)} runs."
            return outcome_of(job, "covered", path, test, f"{note} {_why_not(sample, useless)}")
        note = "Only its proof was added."
        if terms != (test.runs, test.pass_threshold):
            note += f" 'runs: {terms.runs}' with 'pass_threshold: {terms.pass_threshold}' catches this bug."
        return outcome_of(job, "proven", path, test, note)

    def _make(self, job: Job, test_id: str, replacing: Path | None, tried: list[str]) -> GenerationResult:
        if not self.can_prove(job.policy):
            note = None
            for candidate in islice(self._drafts(job, test_id), self.config.generation.attempts):
                if not candidate.hides_violation:
                    return self._write_without_proof(job, candidate)
                note = candidate.note
            if note:  # with no proof to say otherwise, that test would pass on the agent that has the bug
                return outcome_of(job, "skipped", note=note)
        elif isinstance(found := self._search(job, test_id), Proven):
            return self._save_proven(job, found, replacing)
        elif found:
            return self._set_aside(job, found, replacing, tried)
        return outcome_of(job, "skipped", note="Its conversations have no user message to replay.")

    @property
    def _resumes(self) -> bool:
        if self.config.generation.form != "auto":
            return self.config.generation.form == "resume"
        return self.runner.agent.takes_history if self.runner else bool(self.config.agent.takes_history)

    def _drafts(self, job: Job, test_id: str) -> Iterator[Draft]:
        drafts = (
            draft(
                test_id,
                job.incident_id,
                one,
                job.policy,
                self.config,
                self.policies,
                resumes=self._resumes,
                search=job.search,
                models=self.models,
            )
            for one in job.violations
        )
        return filter(None, drafts)

    def _search(self, job: Job, test_id: str) -> Proven | list[Unproven]:
        """The first draft that can be proven. If there is none and one broke down, raises its error."""
        misses: list[Unproven] = []
        errors: list[AgentError] = []
        settings = self.config.generation
        for candidate in islice(self._drafts(job, test_id), settings.attempts):
            search = ProofSearch(self._prover(candidate.policy), settings, self._user, self._write_persona)
            try:
                if isinstance(found := search.prove(candidate), Proven):
                    return found
                misses.append(found)
            except AgentError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return misses

    def _save_proven(self, job: Job, found: Proven, replacing: Path | None) -> GenerationResult:
        outcome = outcome_of(job, "proven", self._save(found.test, replacing), found.test, found.note)
        return replace(outcome, turns_cut=found.turns_cut)

    def _write_without_proof(self, job: Job, candidate: Draft) -> GenerationResult:
        if job.policy.rule is None and candidate.left_out:
            candidate = candidate.leaving_out(frozenset())  # only a proof could show that a judge needs none
        test = candidate.test(candidate.cuttable, self._write_persona(candidate, candidate.recording.lead_up))
        test = trimmed(test, candidate, candidate.cuttable)
        needs_judge = job.policy.rule is None and not (self.models and self.models.available)
        notes = [
            candidate.note,
            candidate.warning,
            needs_judge and f"Its check needs a judge to run. {NO_MODEL}",
        ]
        if candidate.left_out:
            notes.append(
                f"The free text of tool results ({', '.join(sorted(candidate.left_out))}) is left out. "
                "If the bug depends on it, a proof puts it back."
            )
        note = " ".join(one for one in notes if one) or None
        return outcome_of(job, "written", self._save(test), test, note)

    def _set_aside(
        self, job: Job, misses: list[Unproven], replacing: Path | None, tried: list[str]
    ) -> GenerationResult:
        closest, sample, useless = max(misses, key=lambda miss: miss.sample.rate)
        tried = [*tried, *(miss.draft.conversation for miss in misses)]
        proof = replace(
            proof_of(sample, self._user, useless), seen=job.total, tried=tried, agent=self._agent_fingerprint
        )
        runs = [run.conversation for run in sample.results]
        test = trimmed(closest.test(closest.cuttable), closest, closest.cuttable, runs)
        test = replace(test, enabled=False, proof=proof)
        note = " ".join(
            filter(None, [_why_not(sample, useless, closest.has_stand_ins), closest.note, closest.warning])
        )
        return outcome_of(job, "unproven", self._save(test, replacing), test, note)

    def _save(self, test: Test, replacing: Path | None = None) -> Path:
        marks = final_marks(test, test.stand_ins or "", self.config.masking)
        return self.folder.save(replace(test, stand_ins=marks), replacing)

    def _prover(self, policy: Policy) -> Prover:
        assert self.runner is not None
        return Prover(self.runner, self.pool, policy, self.config.generation.proof_runs, self.calls.add)

    @property
    def _user(self) -> User:
        return "model" if self.runner and self.runner.config.user == "model" else "recorded"

    def _write_persona(self, candidate: Draft, lead_up: Sequence[Line]) -> PersonaAndGoal | None:
        if not (self.models and self.models.available and self.models.may_see_tests):
            return None
        return refine([*lead_up, candidate.recording.trigger], candidate.recording.facts, self.models)


def _is_set_aside(test: Test) -> bool:
    return not test.enabled and test.proof is not None and test.proof.status == "unproven"


def _as_checked_by(test: Test, policy: Policy) -> Policy | None:
    """An edit may have reworded the check or removed it, and a proof must be of what the test checks."""
    if isinstance(policy, Described):
        return next((replace(policy, text=check.custom) for check in test.checks if check.custom), None)
    return policy if any(check.policy == policy.id for check in test.checks) else None


def _why_not(sample: Sample, useless: str | None, has_stand_ins: bool = False) -> str:
    if useless:
        return f"It passes on an agent that {useless}. Say what a run must get to, under 'reach:'."
    if sample.failures:
        return "The bug shows too rarely for a test to catch it 95% of the time."
    if stuck := next((result.error for result in sample.results if result.error), None):
        return stuck
    reasons = ["Is this the agent that caused the incident?"]
    if unrecorded := next((call for result in sample.results for call in result.unrecorded_calls), None):
        reasons.append(f"It made a call that the conversation has no result for: {unrecorded}.")
    if has_stand_ins:
        reasons.append("If it looks customers up by itself, it does not know the masked stand-ins.")
    return " ".join(reasons)


def outcome_of(
    job: Job,
    status: Result,
    path: Path | None = None,
    test: Test | None = None,
    note: str | None = None,
) -> GenerationResult:
    proof = test.proof if test else None
    if test and status in ("proven", "written"):
        note = " ".join(filter(None, [note, missing_tool_note(test, job.policy)])) or None
    return GenerationResult(
        incident_id=job.incident_id,
        policy_id=job.policy.id,
        status=status,
        test_id=test.id if test else None,
        path=path.as_posix() if path else None,
        failed=proof.failed if proof else None,
        runs=proof.runs if proof else None,
        note=note,
        resumed=bool(test and test.history),
    )
