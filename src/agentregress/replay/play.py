"""One run: the conversation between a test's user and the agent."""

import time
from uuid import uuid4

from agentregress.agents.protocol import Agent
from agentregress.config.testing import TestingConfig
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, ModelError
from agentregress.replay.tools import RecordedTools
from agentregress.testfiles.model import Test
from agentregress.users.base import SimulatedUser

MAX_TOOL_ROUNDS = 50


class Play:
    """After `run`, the attributes say what happened. `error` is set if the script could not be finished."""

    def __init__(self, test: Test, agent: Agent, user: SimulatedUser | None, config: TestingConfig) -> None:
        self._test, self._agent, self._user, self._config = test, agent, user, config
        # The agent is sent what was said, and the calls that we answered, but not those that it ran itself.
        self._history: list[Message] = []
        self.id = uuid4().hex
        self.messages: list[Message] = []
        self.tools = RecordedTools(test.tools, config.unrecorded_tool)
        self.agent_seconds = 0.0
        self.ended = "script_finished"
        self.error: str | None = None

    def run(self) -> "Play":
        script = self._test.script
        try:
            for place, step in enumerate(script):
                if step.user is not None:
                    self._say(step.user)
                else:
                    upcoming = [later.user for later in script[place + 1 :] if later.user is not None]
                    self.ended = self._improvise(step.max_turns or self._config.max_persona_turns, upcoming)
        except AgentError as error:
            self.ended, self.error = "agent_error", str(error)
        except ModelError as error:
            self.ended, self.error = "user_error", f"The simulated user failed, not the agent: {error}"
        return self

    def _improvise(self, turns: int, upcoming: list[str]) -> str:
        assert self._user is not None
        for turn in range(turns):
            visible = [
                Message(message.role, message.content)
                for message in self.messages
                if message.role in ("user", "assistant") and message.content
            ]
            move = self._user.move(visible, must_speak=turn == 0, upcoming=upcoming)
            if move.text:
                self._say(move.text)
            if move.ending or not move.text:
                return move.ending or "nothing_left"
        return "turn_cap"

    def _say(self, text: str) -> None:
        self._add([Message("user", text)])
        for _ in range(MAX_TOOL_ROUNDS):
            started = time.perf_counter()
            reply = self._agent.reply(self._history, self.id)
            self.agent_seconds += time.perf_counter() - started
            self.messages += reply.messages[:-1]
            self._add(reply.messages[-1:])
            if not reply.pending:
                return
            self._add([self.tools.answer(call) for call in reply.pending])
        raise AgentError(f"The agent asked for tools {MAX_TOOL_ROUNDS} times in a row without answering.")

    def _add(self, messages: list[Message]) -> None:
        self.messages += messages
        self._history += messages
