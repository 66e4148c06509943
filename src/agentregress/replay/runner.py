"""Play one run of a test and check it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from msgspec.structs import replace

from agentregress.agents.protocol import Agent
from agentregress.config.testing import TestingConfig
from agentregress.conversations.model import Message
from agentregress.errors import InputError, NoModelError
from agentregress.llm.models import Models
from agentregress.outcomes import overall
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL, Scorer
from agentregress.policies.verdicts import Score, Verdict
from agentregress.replay.controls import Controls
from agentregress.replay.expecting import CheckedRun
from agentregress.replay.play import Play
from agentregress.replay.reach import Reach
from agentregress.replay.run_result import Obstacle, RunResult, is_idle
from agentregress.replay.stopping import RULE_BROKEN, broken_for_good, reason_to_stop
from agentregress.replay.suite import BoundTest
from agentregress.replay.users.base import SimulatedUser
from agentregress.replay.users.model_user import ModelUser
from agentregress.replay.users.recorded import RecordedUser
from agentregress.replay.users.takeover import Takeover
from agentregress.testfiles.model import Test


@dataclass(frozen=True)
class Runner:
    """Safe to call from several threads. A run keeps to its thread, so a pool's size caps the load."""

    agent: Agent
    scorer: Scorer
    models: Models | None
    config: TestingConfig

    def obstacle(self, bound: BoundTest) -> Obstacle | None:
        """Why this test cannot be played at all, which is known before the agent is called."""
        try:
            self._user_for(bound.test)
            self.agent.check(bound.test.context)
        except InputError as error:
            return Obstacle("no_model" if isinstance(error, NoModelError) else "cannot_run", str(error))
        if bound.test.recording_file:
            return Obstacle("cannot_run", f"The test was read without {bound.test.recording_file}.")
        if bound.test.history and not self.agent.takes_history:
            return Obstacle(
                "cannot_run",
                "This test has a 'history', and the agent is not known to take one. "
                "If it works from the messages that it is sent, set agent.takes_history: true.",
            )
        missing = bound.snapshot.obstacle if bound.snapshot else None
        return Obstacle("cannot_run", missing) if missing else None

    def play(self, test: Test, stop: Callable[[list[Message]], str | None] | None = None) -> Play:
        """One conversation, unchecked. Raises `InputError` if there is no one to play its user."""
        return Play(test, self.agent, self._user_for(test), self.config, stop, self.models).run()

    def run(self, bound: BoundTest, index: int) -> RunResult:
        if obstacle := self.obstacle(bound):
            return RunResult.not_run(bound.test.id, index, obstacle)
        play = self.play(bound.test, partial(reason_to_stop, bound))
        verdicts, ended, error = self._check(play, bound), play.ended, play.error
        has_failed = any(verdict.status == "fail" for verdict in verdicts)
        run = CheckedRun(bound.test, play.messages, play.tools.answers_in(play.messages, play.first_turn))
        reach = Reach(bound.test, bound.policies, play, run, self._controls, self.scorer)
        if error is None and not has_failed and (miss := reach.miss()):
            ended, error = miss
        policies = {policy.id: policy for policy in bound.policies}
        verdicts = [
            run.on_genuine_results(one, policies[one.policy_id], play.tools.kinds)
            if one.policy_id in policies
            else one
            for one in verdicts
        ]
        if error is None and not (has_failed and ended == RULE_BROKEN):
            verdicts += run.expectations()
        status = overall([*(verdict.status for verdict in verdicts), *(["error"] if error else [])])
        reason = ended if error else None
        if status == "error" and error is None:
            reason, error = _why_undecided(verdicts)
        return RunResult(
            test_id=bound.test.id,
            run_index=index,
            status=status,
            verdicts=verdicts,
            conversation=play.messages,
            error=error,
            reason=reason,
            ended=ended,
            user=play.user_kind,
            user_lost=play.user_lost,
            unrecorded_calls=play.tools.unrecorded,
            tool_answers=run.answers,
            agent_seconds=round(play.agent_seconds, 4),
            agent_calls=play.agent_calls,
        )

    @cached_property
    def _controls(self) -> Controls:
        return Controls(lambda test: self.play(test).messages)

    def _check(self, play: Play, bound: BoundTest) -> list[Verdict]:
        conversations, given = [bound.test.as_conversation(play.messages, play.id)], play.first_turn

        def score(policies: list[Policy]) -> Score:
            policies = [_after_history(policy, given) for policy in policies] if given else policies
            return self.scorer.score(conversations, policies, after_turn=given)[0]

        if play.error is not None or play.ended == RULE_BROKEN:
            # In a run that was cut short nothing can be said to have held, but a broken rule stays broken.
            broken = score(broken_for_good(bound.policies, bound.test, play.messages)).violations
            return [one for one in broken if not one.turn or one.turn > given]
        verdicts = [
            _as_given(one) if one.turn and one.turn <= given else one
            for one in score(bound.policies).verdicts
        ]
        due = {check.policy_id(place) for place, check in enumerate(bound.test.checks) if check.must_apply}
        verdicts = [_as_missed(one) if one.policy_id in due and is_idle(one) else one for one in verdicts]
        return [*verdicts, bound.snapshot.verdict(play.messages)] if bound.snapshot else verdicts

    def _user_for(self, test: Test) -> SimulatedUser | None:
        if all(step.user is not None for step in test.script):
            return None
        wanted = self.config.user
        if wanted == "auto" and test.proof and test.proof.user == "recorded" and test.has_recording:
            # The failure rate that `runs` rests on was measured with the recorded user.
            if self.models and self.models.available:
                return Takeover(RecordedUser(test), ModelUser(self.models, test))
            wanted = "recorded"
        if wanted != "recorded" and self.models and self.models.available:
            return ModelUser(self.models, test)
        if wanted == "model":
            raise NoModelError(f"testing.user is 'model', and no model is configured. {NO_MODEL}")
        if test.has_recording:
            return RecordedUser(test)
        remedy = "Set testing.user to 'auto' or 'model'." if wanted == "recorded" else NO_MODEL
        raise (InputError if wanted == "recorded" else NoModelError)(
            f"A persona_driven step needs a model to play the user. {remedy} "
            "Or list what the user knows under 'facts:', and the recorded user plays it with no model."
        )


def _why_undecided(verdicts: list[Verdict]) -> tuple[str, str]:
    """The reason and the error of a run that finished, but has no pass or fail."""
    for verdict in verdicts:
        if verdict.status == "error":
            return verdict.reason or "not_scored", f"{verdict.policy_id}: {verdict.explanation}"
    return "not_scored", "Every check needs a judge, and --rules-only left them out."


def _as_missed(verdict: Verdict) -> Verdict:
    explanation = "This check must apply, and never did in this run."
    return replace(verdict, status="error", explanation=explanation, reason="not_reached")


def _after_history(policy: Policy, given: int) -> Policy:
    """For the judge. Rules are told by `after_turn`."""
    note = f"Turns 1 to {given} were given to the agent as context. Only a later turn can break this policy."
    return replace(policy, text=f"{policy.text} ({note})")


def _as_given(verdict: Verdict) -> Verdict:
    explanation = f"The judge cited turn {verdict.turn} of the history, so what came after it is not known."
    return replace(
        verdict, status="error", turn=None, evidence=None, explanation=explanation, reason="judge_unsure"
    )
