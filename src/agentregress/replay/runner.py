"""Play one run of a test and check it."""

from dataclasses import dataclass

from agentregress.agents.protocol import Agent
from agentregress.config.testing import TestingConfig
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.llm.models import Models
from agentregress.outcomes import overall
from agentregress.policies.scoring import NO_MODEL, Scorer
from agentregress.replay.play import Play
from agentregress.replay.run_result import RunResult
from agentregress.testfiles.model import Test
from agentregress.testfiles.suite import BoundTest
from agentregress.users.base import SimulatedUser
from agentregress.users.model_user import ModelUser


@dataclass(frozen=True)
class Runner:
    """Safe to call from several threads. A run keeps to its thread, so a pool's size caps the agent's load."""

    agent: Agent
    scorer: Scorer
    models: Models
    config: TestingConfig

    def obstacle(self, bound: BoundTest) -> str | None:
        """Why this test cannot be played at all, which is known before the agent is called."""
        try:
            self._user_for(bound.test)
        except InputError as error:
            return str(error)
        return None

    def run(self, bound: BoundTest, index: int) -> RunResult:
        if obstacle := self.obstacle(bound):
            return RunResult(
                test_id=bound.test.id, run_index=index, status="error", error=obstacle, ended="not_run"
            )
        user = self._user_for(bound.test)
        play = Play(bound.test, self.agent, user, self.config).run()
        verdicts, error = [], play.error
        if error is None:
            [score] = self.scorer.score([Conversation(play.id, play.messages)], bound.policies)
            verdicts = score.verdicts
        status = overall(verdict.status for verdict in verdicts)
        if status == "error" and error is None:
            undecided = (f"{one.policy_id}: {one.explanation}" for one in verdicts if one.status == "error")
            error = next(undecided, "Every check needs a judge, and --rules-only left them out.")
        return RunResult(
            test_id=bound.test.id,
            run_index=index,
            status=status,
            verdicts=verdicts,
            conversation=play.messages,
            error=error,
            ended=play.ended,
            user=user.kind if user else "script",
            unrecorded_calls=play.tools.unrecorded,
            agent_seconds=round(play.agent_seconds, 4),
        )

    def _user_for(self, test: Test) -> SimulatedUser | None:
        if all(step.user is not None for step in test.script):
            return None
        if self.models.available:
            return ModelUser(self.models, test)
        raise InputError(f"A persona_driven step needs a model to play the user. {NO_MODEL}")
