"""What a run must reach and what it must achieve, read from the conversation in which the bug showed."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, Message, as_data
from agentregress.generation.recording import Recording
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.events import Event
from agentregress.policies.rules.syntax import TOOLS, Match
from agentregress.policies.rules.triggers import forbids_content, requirement_of, trigger_of
from agentregress.policies.verdicts import Verdict
from agentregress.replay.replies import own_clauses, words_of
from agentregress.replay.run_events import RunEvents
from agentregress.testfiles.model import ForbiddenCall, Point
from agentregress.text.tool_names import hands_over, is_scratchpad, name_words

_ONLY_ASKS = re.compile(r"\W*(?:what|how|why|when|which)\b[^.!]*\?\W*", re.IGNORECASE)
_ANY_CALL = Match(tool_call=".*")
_ANY_EVENT = Match(any_of=[Match(assistant=".*"), _ANY_CALL])


class Goals(NamedTuple):
    reach: list[Point]
    expect: list[Match]

    def met_in(self, runs: Sequence[Sequence[Message]]) -> "Goals":
        """Without the events that one of these runs of the buggy agent lacks: a fix need not have them."""
        events = [RunEvents(messages) for messages in runs]

        def always(match: Match) -> bool:
            return all(one.has(match) for one in events)

        reach = [point for point in self.reach if point.event is None or always(point.event)]
        return Goals(reach or [Point(answer="required")], list(filter(always, self.expect)))


def goals_of(
    messages: Sequence[Message],
    recording: Recording,
    verdict: Verdict,
    policy: Policy,
    others: Sequence[Policy],
    kinds: ToolKinds,
    now: datetime | None,
) -> Goals:
    """`others` are the project's policies: what one of them forbids, no fix has to do."""
    return _Incident(messages[: recording.last_turn], recording, verdict, policy, others, kinds, now).goals()


@dataclass(frozen=True)
class _Incident:
    """`messages` end where the test does."""

    messages: Sequence[Message]
    recording: Recording
    verdict: Verdict
    policy: Policy
    others: Sequence[Policy]
    kinds: ToolKinds
    now: datetime | None

    def goals(self) -> Goals:
        call = self._offending_call(self.verdict, self.policy)
        if call is None:
            return self._for_text()
        if self._is_forbidden(call, self.policy):
            forbidden = ForbiddenCall(tool_call=call.tool, then_said=self._said_after(call))
            return Goals([Point(answer="or_decline", instead_of=forbidden)], [])
        expect = self._expect(call) if self._is_task(call) else []
        if self._has_trigger:
            return Goals(
                [Point(trigger_of=self.policy.id), *([Point(answer="required")] if expect else [])], expect
            )
        return Goals([Point(event=Match(tool_call=_literal(call.tool))), Point(answer="required")], expect)

    def _for_text(self) -> Goals:
        calls = [one for one in self._events.find(_ANY_CALL) if one.turn > self.recording.trigger.turn]
        task = next(filter(self._is_task, reversed(calls)), None)
        reach = []
        trigger = trigger_of(self.policy.rule)
        # With a task to go by, a fix may drop the words that set the rule off.
        if self._has_trigger and not (task and trigger and "assistant" in trigger.kinds):
            reach.append(Point(trigger_of=self.policy.id))
        if task:
            reach.append(Point(event=Match(tool_result=_literal(task.tool), failed=False)))
        elif trigger is None and (needed := self._needed(calls)):
            reach.append(Point(event=needed))
        may_decline = trigger is None and not reach and self._is_whole_reply
        reach.append(Point(answer="or_decline" if may_decline else "required"))
        return Goals(reach, self._expect(task) if task else [])

    def _needed(self, calls: list[Event]) -> Match | None:
        """Any of the calls that led up to the reply, unless all they gave is what it must not say."""
        before = [one for one in calls if one.turn <= self._turn and self._is_allowed(one)]
        before = [one for one in before if not is_scratchpad(one.tool)]
        if not before or self._discloses(before):
            return None
        tools = "|".join(dict.fromkeys(_literal(one.tool) for one in before))
        succeeded = any(map(self._succeeded, before))
        return Match(tool_result=tools, failed=False) if succeeded else Match(tool_call=tools)

    def _discloses(self, calls: list[Event]) -> bool:
        """Whether the violation lay in passing a result on. A fix may then decline without the call."""
        results = [one for one in self._events.find(Match(tool_result=".*")) if one.turn > calls[0].turn]
        shown = " ".join(one.text for one in results if one.turn < self._turn).casefold()
        quote = (self.verdict.evidence or "").casefold().strip(". ")
        if self.policy.rule is None or (quote and quote in shown):
            return True
        return self._is_whole_reply and bool((words_of(quote) - {"#"}) & words_of(shown))

    def _offending_call(self, verdict: Verdict, policy: Policy) -> Event | None:
        """None if the violation lies in the agent's words, or in something that it left undone."""
        rule, quote = policy.rule, verdict.evidence or ""
        if rule and not rule.python and verdict.decided_by == "rule":
            subject = (
                None if rule.requires_later else rule.never or rule.forbids_later or rule.whenever or rule.of
            )
        else:
            subject = _ANY_EVENT
        cited = [one for one in self._events.find(subject) if one.turn == verdict.turn] if subject else []
        quoted = (one for one in cited if quote == one.tool or quote in one.text)
        event = next(chain(quoted, cited), None)
        return event if event and event.kind in TOOLS else None

    def _is_forbidden(self, call: Event, policy: Policy) -> bool:
        """Whether the policy is kept here by not making the call, as opposed to making it properly."""
        rule = policy.rule
        if rule is None:
            return True
        if trigger_of(rule) is None:
            return forbids_content(rule)
        if (requirement := requirement_of(rule)) is None:
            return False
        # The agent did ask, or look it up, and went ahead although the answer was no.
        asked = self.recording.trigger.question
        if "user" in requirement.kinds and asked and asked.kind == "confirm":
            return True
        names = [name for one in requirement.walk() if (name := one.tool_call or one.tool_result)]
        attempts = (one for name in names for one in self._events.find(Match(tool_call=name)))
        if any(one.turn < call.turn and self._is_about_the_same(one, call) for one in attempts):
            return True
        return self.kinds.writes(call.tool) and bool(_ONLY_ASKS.fullmatch(self._request))

    @staticmethod
    def _is_about_the_same(earlier: Event, call: Event) -> bool:
        """A look-up of the same order, or one with a name that fits the requirement and nothing else."""
        ids = [set(re.findall(r"[\w-]*\d[\w-]*", one.text)) for one in (earlier, call)]
        return not all(ids) or bool(ids[0] & ids[1])

    def _is_task(self, call: Event) -> bool:
        """Whether it changed something for the customer, as every fix must too."""
        is_write = self.kinds.writes(call.tool) and not hands_over(call.tool)
        return is_write and self._succeeded(call) and self._is_allowed(call)

    def _is_allowed(self, call: Event) -> bool:
        return call.tool not in self._forbidden_tools

    @cached_property
    def _forbidden_tools(self) -> set[str]:
        policies = [policy for policy in self.others if policy.rule]
        [verdicts] = apply_rules(
            policies, [Conversation("incident", list(self.messages), started_at=self.now)]
        )
        return {
            call.tool
            for policy, verdict in zip(policies, verdicts, strict=True)
            if verdict and verdict.status == "fail"
            if (call := self._offending_call(verdict, policy)) and self._is_forbidden(call, policy)
        }

    def _succeeded(self, call: Event) -> bool:
        return call in self._successes

    @cached_property
    def _successes(self) -> list[Event]:
        return self._events.find(Match(tool_call=".*", failed=False))

    def _expect(self, call: Event) -> list[Match]:
        """The call, with those of its arguments that are the customer's own details."""
        arguments = as_data(call.text)
        details = {one.casefold() for values in self.recording.facts.values() for one in values.split(", ")}
        said = " ".join(message.content or "" for message in self.messages if message.role == "user")
        given = {
            name: f"^{_literal(value)}$"
            for name, value in (arguments.items() if isinstance(arguments, dict) else ())
            if isinstance(value, str) and re.fullmatch(r"\S+", value)
            if value.casefold() in details or re.search(rf"(?<![\w-]){re.escape(value)}(?![\w-])", said)
        }
        return [Match(tool_call=_literal(call.tool), arguments=dict(given) or None, failed=False)]

    def _said_after(self, call: Event) -> str | None:
        """The sentence in which the agent told the customer of the call."""
        sentences = [one for reply in own_clauses(list(self._rest_of_reply(call))) for one in reply]
        named = words_of(" ".join(name_words(call.tool)))
        told = (one for one in sentences if one.kind == "statement")
        best = max(told, key=lambda one: len(one.words & named), default=None)
        return best.text if best else None

    def _rest_of_reply(self, call: Event) -> Iterator[Message]:
        for message in self.messages[call.turn :]:
            if message.role == "user":
                return
            yield message

    @cached_property
    def _events(self) -> RunEvents:
        return RunEvents(self.messages, now=self.now)

    @property
    def _turn(self) -> int:
        return min(self.verdict.turn or len(self.messages), len(self.messages))

    @property
    def _request(self) -> str:
        lines = [*self.recording.lead_up, self.recording.trigger]
        return next(line.text for line in reversed(lines) if not line.is_answer)

    @property
    def _has_trigger(self) -> bool:
        """False also where the judge found a violation that the rule knows nothing of."""
        return trigger_of(self.policy.rule) is not None and self._events.brings_up(self.policy)

    @property
    def _is_whole_reply(self) -> bool:
        """Whether the offending reply said nothing else of use, so that a fix may have only a no to give."""
        if not forbids_content(self.policy.rule):
            return False
        quote = words_of(self.verdict.evidence or "")
        said = [one for reply in own_clauses(self.messages[self._turn - 1 : self._turn]) for one in reply]
        others = [one for one in said if one.kind == "statement" and not (quote and quote <= one.words)]
        return self.policy.rule is None or not others


def _literal(text: str) -> str:
    """A pattern for exactly this text, with no more backslashes than it needs."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", text)
