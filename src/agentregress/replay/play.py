"""One run: the conversation between a test's user and the agent."""

import re
import time
from collections import deque
from collections.abc import Callable, Iterable

from agentregress.agents.protocol import Agent, Run, TurnCutShort
from agentregress.agents.turns import MAX_TOOL_ROUNDS
from agentregress.config.testing import TestingConfig
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, ModelError
from agentregress.llm.models import Models
from agentregress.replay.hand_over import after_hand_over
from agentregress.replay.playback.tools import RecordedTools
from agentregress.replay.run_result import TRIGGER_MISSED
from agentregress.replay.users.base import Move, SimulatedUser
from agentregress.testfiles.model import Step, Test
from agentregress.text.customer import BY_NUMBER, is_reply_only, without_replies
from agentregress.text.questions import ALIKE, Question, as_question, question_in
from agentregress.words import clip

# Any sign that the agent has given something to choose from.
_ALTERNATIVES = re.compile(
    r"\b(?:options?|or)\b|^\W*\d[.):]|^\s*[-*•|]|\b2[.)] ", re.IGNORECASE | re.MULTILINE
)
_NUMBERED = re.compile(r"\boptions?\b|^\W*\d[.):]|^\s*[-*•|]", re.IGNORECASE | re.MULTILINE)


class _Decided(Exception):
    """The run need not go on. The argument says how it ended."""


class Play:
    """After `run`, the attributes say what happened. `error` is set if the script could not be finished.

    `reason_to_stop` is asked between tool calls and before the last step's moves, if that step has
    `stop_when_decided`.
    """

    def __init__(
        self,
        test: Test,
        agent: Agent,
        user: SimulatedUser | None,
        config: TestingConfig,
        reason_to_stop: Callable[[list[Message]], str | None] | None = None,
        models: Models | None = None,
    ) -> None:
        self._reason_to_stop = reason_to_stop if any(step.stop_when_decided for step in test.script) else None
        self._test, self._agent, self._user, self._config = test, agent, user, config
        # The script of a hand-written test, or of one from release 1.0.0, is said whatever happens.
        self._adapts = test.incident is not None and (test.format or 1) >= 2
        # The agent is sent what was said, and the calls that we answered, but not those that it ran itself.
        self._history = list(test.earlier_messages)
        self.user_lost: str | None = None  # why the recorded user could not go on
        self.messages = list(self._history)
        # Indexes into `messages`: of the first after the test's history, and of the trigger line.
        self.first_turn = self.trigger_turn = self._user_turn = len(self.messages)
        self.tools = RecordedTools.of(test, config, models)
        self._run = Run(self.tools, test.now, test.context)
        self.id = self._run.id
        self.agent_seconds = 0.0
        self.agent_calls = 0
        self.is_intercepted = False
        self.ended = "script_finished"
        self.error: str | None = None

    @property
    def user_kind(self) -> str:
        return self._user.kind if self._user else "script"

    def run(self) -> "Play":
        try:
            self._follow_script()
        except _Decided as decided:
            self.ended = str(decided)
        except AgentError as error:
            self.messages += error.messages if isinstance(error, TurnCutShort) else []
            self.ended, self.error = "agent_error", str(error)
        except ModelError as error:
            self.ended, self.error = "user_error", f"The simulated user failed, not the agent: {error}"
        finally:
            self._agent.finish(self._run)
        return self

    def _follow_script(self) -> None:
        steps = deque(self._test.script)
        asked_at_trigger = None
        while steps and not self._is_handed_over():
            step = steps.popleft()
            if step.user is not None:
                if self._is_unasked(step):
                    if step.trigger:
                        self._miss_trigger_in([step], "The agent gave no options to choose from.")
                        return
                    continue
                asked_at_trigger = self._last_question() if step.trigger else asked_at_trigger
                if step.trigger:
                    # An agent that skipped the trigger's question has given its answer already.
                    is_moot = step.in_reply_to and not self._last_question()
                    self.trigger_turn = self._user_turn if is_moot else len(self.messages)
                self._say(self._fitted(step, step.user))
                continue
            last = self._improvise(step, [later.user for later in steps if later.user is not None])
            self.ended, self.user_lost = last.ending or "turn_cap", last.lost
            if last.includes_next_line:
                while (merged := steps.popleft()).user is None:
                    pass
                self.trigger_turn = self._user_turn if merged.trigger else self.trigger_turn
            if last.ending == "hopeless" and (trigger := self._missed_trigger(steps, asked_at_trigger)):
                self._miss(
                    trigger,
                    f'The agent stayed at "{clip(self._last_reply())}" '
                    "If the user should have an answer to that, add it under 'facts:' or 'answers:'.",
                )
                return
        if self._is_handed_over():
            self.ended = "handed_over"
            self._miss_trigger_in(steps, "The agent handed the customer over to a person before that.")

    def _is_handed_over(self) -> bool:
        if not self._adapts or self._test.talks_after_hand_over:
            return False
        return after_hand_over(self.messages[self.first_turn :]) is not None

    def _is_unasked(self, step: Step) -> bool:
        """Whether the line is a yes or a choice that answers nothing here.

        The agent may have skipped the trigger's question, or put it in words that are not understood. The
        trigger is therefore held back only if it picks from options that were never given.
        """
        if not (self._adapts and step.user and step.in_reply_to and is_reply_only(step.user)):
            return False
        if not step.trigger:
            return self._last_question() is None
        heard = "\n".join(one.content or "" for one in self.messages if one.role == "assistant")
        is_offered = _ALTERNATIVES.search(heard) or self._last_question()
        return bool(BY_NUMBER.search(step.user)) and not is_offered

    def _fitted(self, step: Step, line: str) -> str:
        """The line without its choice, if there is no such option here. A trigger is never changed."""
        is_choice = self._adapts and step.in_reply_to and not step.trigger and BY_NUMBER.search(line)
        if is_choice and not _NUMBERED.search(self._last_reply()):
            return without_replies(line) or line
        return line

    def _miss_trigger_in(self, steps: Iterable[Step], why: str) -> None:
        for step in steps:
            if step.trigger and step.user:
                self._miss(step.user, f"{why} If that is as intended, change the test's 'script:'.")

    def _miss(self, trigger: str, why: str) -> None:
        self.ended = TRIGGER_MISSED
        self.error = f'The conversation never got to "{clip(trigger, 80)}", which set off the incident. {why}'

    def _missed_trigger(self, steps_left: Iterable[Step], asked_at_trigger: Question | None) -> str | None:
        """Said to an agent that is stuck on something else, the trigger would test nothing and still pass."""
        trigger = next((step for step in self._test.script if step.trigger), None)
        if trigger is None or any(step is trigger for step in steps_left):
            return trigger.user if trigger else None
        cue = as_question(trigger.in_reply_to)
        is_unheard = asked_at_trigger is not None and asked_at_trigger == self._last_question()
        is_as_recorded = cue and asked_at_trigger and cue.likeness(asked_at_trigger) >= ALIKE
        return trigger.user if is_unheard and not is_as_recorded else None

    def _last_reply(self) -> str:
        return (self.messages[-1].content or "") if self.messages else ""

    def _last_question(self) -> Question | None:
        question = question_in(self._last_reply())
        return question if question and question.is_specific else None

    def _improvise(self, step: Step, upcoming: list[str]) -> Move:
        """Lets the simulated user play. Returns its last move, which has no ending if the cap stopped it."""
        assert self._user is not None
        for turn in range(step.max_turns or self._config.max_persona_turns + len(step.recorded)):
            if step.stop_when_decided and (turn > 0 or step.optional):
                self._stop_if_decided()
            visible = [
                Message(message.role, message.content)
                for message in self.messages
                if message.role in ("user", "assistant") and message.content
            ]
            move = self._user.move(visible, must_speak=turn == 0 and not step.optional, upcoming=upcoming)
            if move.text:
                self._say(move.text)
            if move.ending or not move.text or self._is_handed_over():
                return move._replace(ending=move.ending or "nothing_left")
        return Move(None)

    def _say(self, text: str) -> None:
        self._user_turn = len(self.messages)
        self._add([Message("user", text)])
        for _ in range(MAX_TOOL_ROUNDS):
            started = time.perf_counter()
            self.agent_calls += 1
            reply = self._agent.reply(self._history, self._run)
            self.agent_seconds += time.perf_counter() - started
            self.is_intercepted = reply.is_intercepted
            self.messages += reply.messages[:-1]
            self._add(reply.messages[-1:])
            if not reply.pending:
                return
            self._add([self.tools.answer(call) for call in reply.pending])
            self._stop_if_decided()
        raise AgentError(f"The agent asked for tools {MAX_TOOL_ROUNDS} times in a row without answering.")

    def _stop_if_decided(self) -> None:
        if self._reason_to_stop and (reason := self._reason_to_stop(self.messages)):
            raise _Decided(reason)

    def _add(self, messages: list[Message]) -> None:
        self.messages += messages
        self._history += messages
