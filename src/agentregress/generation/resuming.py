"""Where a test can take up a recorded conversation, and the history that it then gives the agent.

The point must be fair to a fix: the history holds no violation, uses up none of the agent's chances to
comply, and has not already done what the run must reach or achieve.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count, pairwise
from typing import Any

import msgspec
from msgspec.structs import replace

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, Message
from agentregress.conversations.pairing import paired
from agentregress.generation.goals import Goals
from agentregress.generation.recording import Line, Recording
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.inputs import tools_read
from agentregress.policies.rules.syntax import Match
from agentregress.policies.rules.triggers import requirement_of
from agentregress.policies.verdicts import Verdict
from agentregress.replay.run_events import RunEvents


@dataclass(frozen=True)
class Resumption:
    """An exchange is a line of the user's with all that the agent did about it, and is named by that line."""

    messages: Sequence[Message]
    recording: Recording
    verdict: Verdict
    policy: Policy
    goals: Goals
    kinds: ToolKinds
    now: datetime | None

    @cached_property
    def earlier(self) -> tuple[Line, ...]:
        """The exchanges that go into the history: as many as is fair. The script has the lines after them."""
        latest = min(self._turns_to_replay(), default=self.recording.trigger.turn)
        ends = (after.turn for after in self._lines[1:])
        earlier = tuple(line for line, end in zip(self.recording.lead_up, ends, strict=True) if end <= latest)
        while earlier and not self._leaves_goals_ahead(self._lines[len(earlier)].turn - 1):
            earlier = earlier[:-1]
        return earlier

    @property
    def played(self) -> tuple[Line, ...]:
        return tuple(self.recording.lead_up[len(self.earlier) :])

    def history(self, kept: Sequence[Line]) -> list[dict[str, Any]]:
        """These exchanges in OpenAI chat form. The system prompt is left out, as the fix may lie in it."""
        messages = [one for line in kept for one in self._exchanges[line.turn] if one.role != "system"]
        history: list[dict[str, Any]] = msgspec.to_builtins(_with_paired_calls(messages))
        return history

    def may_keep_only(self, kept: Sequence[Line]) -> bool:
        """Whether a history of these exchanges still makes sense, and leads to the same violation.

        A write stays, since the recorded results after it depend on it, and so does a call whose values the
        rule compares. An answer keeps its question.
        """
        for line, after in pairwise(self._lines[: len(self.earlier) + 1]):
            is_answered = after.is_answer and (after in kept or after not in self.earlier)
            tools = [call.name for message in self._exchanges[line.turn] for call in message.tool_calls]
            is_needed = is_answered or any(map(self.kinds.writes, tools)) or tools_read(self.policy, tools)
            if line not in kept and is_needed:
                return False
        return self._first_offence(kept) == self._recorded_offence

    @cached_property
    def _recorded_offence(self) -> tuple[int, str | None] | None:
        return self._first_offence(self.earlier)

    def _first_offence(self, kept: Sequence[Line]) -> tuple[int, str | None] | None:
        """In the recording without the other exchanges: its distance from the end, and its quote."""
        if self.policy.rule is None:
            return None
        cut = {id(one) for line in self.earlier if line not in kept for one in self._exchanges[line.turn]}
        recorded = self.messages[: self.recording.last_turn]
        messages = [one for one in recorded if one.role == "system" or id(one) not in cut]
        [[verdict]] = apply_rules([self.policy], [Conversation("resumed", messages, started_at=self.now)])
        if verdict is None or verdict.status != "fail" or verdict.turn is None:
            return None
        return len(messages) - verdict.turn, verdict.evidence

    def _turns_to_replay(self) -> Iterator[int]:
        """Turns of the recording that the agent must play itself."""
        events, rule = RunEvents(self.messages[: self.recording.last_turn], now=self.now), self.policy.rule
        if rule and rule.requires_later and self.verdict.related_turn:
            yield self.verdict.related_turn  # the time to comply runs from there
        required, question = rule and requirement_of(rule), self.recording.trigger.question
        if required and "assistant" in required.kinds and question and question.kind == "confirm":
            # What had to be said first belongs before the request to confirm, not after the customer's yes.
            yield self.recording.trigger.turn - 1
        if rule and rule.of and rule.per not in ("turn", "reply"):
            yield from (event.turn for event in events.find(rule.of))  # each uses up some of the limit
        for goal in self._goal_events:
            # A fix need not do again what the history shows as done.
            first: dict[tuple[str, str], int] = {}
            found = events.find(goal)
            for event in found:
                first.setdefault((event.tool, event.text), event.turn)
            later = [first[one.tool, one.text] for one in found if one.turn > self.recording.trigger.turn]
            yield from [max(later)] if later else ()

    def _leaves_goals_ahead(self, given: int) -> bool:
        events = RunEvents(self.messages[: self.recording.last_turn], given, self.now)
        needs_trigger = any(point.trigger_of for point in self.goals.reach)
        return all(map(events.has, self._goal_events)) and (
            not needs_trigger or events.brings_up(self.policy)
        )

    @property
    def _goal_events(self) -> list[Match]:
        return [*(point.event for point in self.goals.reach if point.event), *self.goals.expect]

    @property
    def _lines(self) -> list[Line]:
        return [*self.recording.lead_up, self.recording.trigger]

    @cached_property
    def _exchanges(self) -> dict[int, Sequence[Message]]:
        """By the turn of the user's line. What came before the first, such as a greeting, goes with it."""
        starts = [0, *(line.turn - 1 for line in self._lines[1:])]
        return {
            line.turn: self.messages[start:end]
            for line, (start, end) in zip(self.recording.lead_up, pairwise(starts), strict=True)
        }


def _with_paired_calls(messages: Sequence[Message]) -> list[Message]:
    """As model APIs demand: each call has an id of its own, and its result follows straight after it."""
    results = {id(call): result for call, result in paired(messages)}
    ids = (f"call_{number}" for number in count(1))
    history = []
    for message in messages:
        if message.role == "tool" or not (message.content or message.tool_calls):
            continue
        calls = [replace(call, id=next(ids)) for call in message.tool_calls]
        history.append(Message(message.role, message.content, calls, sequential=message.sequential))
        for recorded, call in zip(message.tool_calls, calls, strict=True):
            result = results.get(id(recorded), Message("tool", ""))
            history.append(
                replace(result, content=result.content or "", tool_call_id=call.id, name=call.name)
            )
    return history
