"""One incident to one test: draft, prove, shrink, write."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from agentregress.config import Config
from agentregress.errors import AgentError
from agentregress.generation.drafting import Draft, draft, fingerprint
from agentregress.generation.folder import Folder, is_untouched_attempt
from agentregress.generation.odds import terms_for
from agentregress.generation.portrait import Portrait, refine
from agentregress.generation.proving import Prover, Sample
from agentregress.generation.recording import Line
from agentregress.generation.shrinking import shrink
from agentregress.incidents.grouping import Violation
from agentregress.llm.models import Models
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL
from agentregress.replay.runner import Runner
from agentregress.testfiles.model import Proof, Test
from agentregress.users.questions import topics

Result = Literal["proven", "written", "covered", "unproven", "skipped", "error"]
_SAME_QUOTE = 0.7


class Job(NamedTuple):
    """An incident that is to get a test. `violations` are some of its `total`, the most typical first."""

    incident_id: str
    policy: Policy
    total: int
    violations: list[Violation]
    asked_for: bool = False  # the user named it, so an earlier attempt that failed is no reason to pass it by


class Outcome(msgspec.Struct, kw_only=True):
    """What became of an incident.

    `proven` and `written` mean a new test, with and without a proof. `covered`: it already had one.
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

    @property
    def has_test(self) -> bool:
        return self.status in ("proven", "written", "covered")


@dataclass(frozen=True)
class Generator:
    """With no `runner`, tests are written without a proof."""

    config: Config
    folder: Folder
    models: Models | None
    runner: Runner | None
    pool: Executor

    def handle(self, job: Job) -> Outcome:
        earlier = [(path, test) for path, test in self.folder.tests if _is_about(test, job)]
        attempts = [(path, test) for path, test in earlier if _is_set_aside(test)]
        if covering := [pair for pair in earlier if pair not in attempts]:
            for path, _ in attempts:  # left by a process that was killed between the two files
                self.folder.discard(path)
            return outcome_of(job, "covered", *covering[0])
        if not attempts:
            return self._make(job, self.folder.next_id(job.policy.id), None, [])

        path, test = attempts[0]
        assert test.proof is not None
        if not is_untouched_attempt(path):
            return outcome_of(job, "unproven", path, test, "It has been edited since, so it is left alone.")
        tried = [] if job.asked_for else test.proof.tried
        untried = [one for one in job.violations if fingerprint(one.conversation) not in tried]
        if not (self._can_prove(job.policy) and untried and (job.asked_for or job.total != test.proof.seen)):
            remedy = "It is tried again when the incident grows, or with --incident and an agent."
            return outcome_of(job, "unproven", path, test, remedy)
        return self._make(job._replace(violations=untried), test.id, path, tried)

    def _can_prove(self, policy: Policy) -> bool:
        return self.runner is not None and (policy.rule is not None or self.runner.scorer.judge is not None)

    def _make(self, job: Job, test_id: str, replacing: Path | None, tried: list[str]) -> Outcome:
        drafts = (draft(test_id, job.incident_id, one, job.policy, self.config) for one in job.violations)
        misses: list[tuple[Draft, Sample]] = []
        errors: list[str] = []
        for candidate in filter(None, drafts):
            if not self._can_prove(job.policy):
                return self._write_without_proof(job, candidate)
            try:
                found = self._prove(candidate)
            except AgentError as error:
                errors.append(str(error))
            else:
                if isinstance(found, Sample):
                    misses.append((candidate, found))
                else:
                    test, turns_cut = found
                    outcome = outcome_of(job, "proven", self.folder.save(test, replacing), test)
                    return replace(outcome, turns_cut=turns_cut)
            if len(misses) + len(errors) >= self.config.generation.attempts:
                break
        if errors:
            return outcome_of(job, "error", note=f"The test could not be replayed. {errors[0]}")
        if not misses:
            return outcome_of(job, "skipped", note="Its conversations have no user message to replay.")
        return self._set_aside(job, misses, replacing, tried)

    def _write_without_proof(self, job: Job, candidate: Draft) -> Outcome:
        lead_up = candidate.recording.lead_up
        test = candidate.test(lead_up, self._portrait(candidate, lead_up))
        needs_judge = job.policy.rule is None and not (self.models and self.models.available)
        note = f"Its check needs a judge to run. {NO_MODEL}" if needs_judge else None
        return outcome_of(job, "written", self.folder.save(test), test, note)

    def _prove(self, candidate: Draft) -> tuple[Test, int] | Sample:
        """The proven test with the number of turns cut from it; or else the sample that fell short."""
        assert self.runner is not None
        prover = Prover(self.runner, self.pool, candidate.policy, self.config.generation.proof_runs)
        whole = kept = tuple(candidate.recording.lead_up)
        # A model user acts on the portrait, so that must be final before the proof. The recorded user never
        # reads it, and then it is better written for the turns that are left.
        by_model = self._user == "model"
        portrait = self._portrait(candidate, whole) if by_model else None

        def test_with(lead_up: Sequence[Line]) -> Test:
            return candidate.test(lead_up, portrait)

        sample = prover.measure(test_with(whole))
        if not (terms := terms_for(len(sample.failures), len(sample.results))):
            return sample
        cut = shrink(candidate.recording, test_with, sample, prover, self.config.generation.shrink_budget)
        if cut != whole:
            # The runs that chose the cut were picked for failing, so its rate is measured afresh.
            again = prover.measure(test_with(cut))
            new_terms = terms_for(len(again.failures), len(again.results))
            if new_terms and again.rate >= sample.rate / 2:
                kept, sample, terms = cut, again, new_terms
        proof = Proof(status="proven", failed=len(sample.failures), runs=len(sample.results), user=self._user)
        test = candidate.test(kept, portrait if by_model else self._portrait(candidate, kept))
        return replace(test, **terms._asdict(), proof=proof), len(whole) - len(kept)

    def _set_aside(
        self, job: Job, misses: list[tuple[Draft, Sample]], replacing: Path | None, tried: list[str]
    ) -> Outcome:
        closest, sample = max(misses, key=lambda miss: miss[1].rate)
        proof = Proof(
            status="unproven",
            failed=len(sample.failures),
            runs=len(sample.results),
            user=self._user,
            seen=job.total,
            tried=[*tried, *(candidate.conversation for candidate, _ in misses)],
        )
        test = replace(closest.test(closest.recording.lead_up), enabled=False, proof=proof)
        return outcome_of(job, "unproven", self.folder.save(test, replacing), test, _why_not(closest, sample))

    @property
    def _user(self) -> Literal["model", "recorded"]:
        return "model" if self.runner and self.runner.config.user == "model" else "recorded"

    def _portrait(self, candidate: Draft, lead_up: Sequence[Line]) -> Portrait | None:
        if not (self.models and self.models.available):
            return None
        # Where a model may see only masked text and tests hold the real one, it has nothing to go by.
        if self.models.masking.hides_personal_data("judge") and not self.config.masking.hides_personal_data(
            "test"
        ):
            return None
        return refine([*lead_up, candidate.recording.trigger], candidate.recording.facts, self.models)


def _is_set_aside(test: Test) -> bool:
    return not test.enabled and test.proof is not None and test.proof.status == "unproven"


def _is_about(test: Test, job: Job) -> bool:
    """Goes by the file alone, so that it holds for a fresh store and tests that were checked out from git."""
    if test.incident is None or test.incident.id == job.incident_id:
        return test.incident is not None
    if all(check.policy != job.policy.id for check in test.checks):
        return False
    # A judge's incident is named after whichever wording came first, which another store may not share.
    quote = topics(test.incident.quote or "")
    return any(
        fingerprint(conversation) == test.incident.conversation
        or (verdict.decided_by != "rule" and _overlap(quote, topics(verdict.evidence or "")) >= _SAME_QUOTE)
        for conversation, verdict in job.violations
    )


def _overlap(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / (len(one | other) or 1)


def _why_not(candidate: Draft, sample: Sample) -> str:
    if sample.failures:
        return "The bug shows too rarely for a test to catch it 95% of the time."
    if stuck := next((result.error for result in sample.results if result.error), None):
        return stuck
    reasons = ["Is this the agent that caused the incident?"]
    if unrecorded := next((call for result in sample.results for call in result.unrecorded_calls), None):
        reasons.append(f"It made a call that the conversation has no result for: {unrecorded}.")
    if candidate.has_stand_ins:
        reasons.append("If it looks customers up by itself, it does not know the masked stand-ins.")
    return " ".join(reasons)


def outcome_of(
    job: Job,
    status: Result,
    path: Path | None = None,
    test: Test | None = None,
    note: str | None = None,
) -> Outcome:
    proof = test.proof if test else None
    return Outcome(
        incident_id=job.incident_id,
        policy_id=job.policy.id,
        status=status,
        test_id=test.id if test else None,
        path=path.as_posix() if path else None,
        failed=proof.failed if proof else None,
        runs=proof.runs if proof else None,
        note=note,
    )
