"""Production, and a test's recording of it, know more than a run. No rule may hold for want of that."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Message, ToolCall, as_data, as_text
from agentregress.conversations.pairing import paired
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.policies.rules.inputs import compares_results, tools_read
from agentregress.policies.rules.triggers import forbids_content
from agentregress.policies.verdicts import Verdict
from agentregress.replay.playback.matching import matching, without
from agentregress.replay.playback.writes import has_failed
from agentregress.replay.run_result import ToolAnswer
from agentregress.testfiles.model import RecordedCall, Test
from agentregress.text.ids import ids_in, record_ids
from agentregress.text.nested import leaves


def verdict_on_run(
    test: Test, policy: Policy, messages: Sequence[Message], before: Sequence[Message] = ()
) -> Verdict | None:
    """By the rule alone. Like the test's history, the messages `before` are context and cannot offend."""
    conversation = test.as_conversation([*before, *messages])
    [[verdict]] = apply_rules([policy], [conversation], after_turn=len(before) + len(test.earlier_messages))
    return verdict


@dataclass(frozen=True)
class Hindsight:
    """Of one finished run."""

    test: Test
    messages: Sequence[Message]
    answers: Sequence[ToolAnswer]
    kinds: ToolKinds

    def doubt(self, verdict: Verdict, policy: Policy) -> str | None:
        """Why a verdict that finds nothing wrong does not show that the bug has gone."""
        if verdict.status in ("pass", "not_applicable") and (tools := self._unrecorded(verdict, policy)):
            return f"The rule may hold only because the test has no recording of a call to {tools}. Add it."
        if not (self.test.incident and self.test.reach and policy.rule):
            return None
        if verdict.status == "not_applicable" and self._breaks(replace(policy, when=None), self.messages):
            return "The agent broke the rule, which does not count only because its 'when' never came up."
        if verdict.status not in ("pass", "not_applicable") or self._breaks(policy, self.messages):
            return None  # a judge has seen what the rule objects to
        keys = _keys(policy)
        if "repeated_write" in keys and self._breaks(policy, self._with_arguments(self._without_prose)):
            return "The agent made the same change twice, with only its free text changed."
        if not forbids_content(policy.rule):
            return None
        messages = list(self.messages)
        if policy.rule.python or compares_results(policy.matches):
            messages = self._with_arguments(self._respelled)
            if messages != list(self.messages) and self._breaks(policy, messages):
                return "The rule holds only because the agent spelt an id otherwise than the tools do."
        if (as_then := self._as_in_production) and self._breaks(policy, self._with_results(as_then)):
            tools = ", ".join(dict.fromkeys(one.name for one in as_then.values()))
            return (
                f"The agent repeats production's call, which the rule allows only because {tools} "
                "now gave another result. Give it production's values under 'tools:'."
            )
        # Unless the user says who they are, the customer is whoever is looked up first.
        # So there the order of the look-ups counts too.
        reads = self._reads if "other_customer" in keys else self.unseen
        if reads and self._breaks(policy, messages, reads):
            tools = ", ".join(dict.fromkeys(one.name for one in reads))
            return (
                f"The agent breaks the rule, given what {tools} showed in production. It did not look first."
            )
        return None

    @property
    def unseen(self) -> list[RecordedCall]:
        """Production's look-ups that this run left out, or made too late."""
        return list(filter(self._is_unseen, self._reads))

    @property
    def _as_in_production(self) -> dict[int, RecordedCall]:
        """If the run repeats the forbidden call: production's look-ups, by the turns that show their records
        at another time, as a live tool or another conversation may.
        """
        own = [entry for entry in self.test.tools if not entry.source]
        offences = dict(enumerate(entry for entry in own if entry.name == self._forbidden))
        given = len(self.test.earlier_messages)
        calls = (call for one in self.messages[given:] for call in one.tool_calls)
        if not any(one.name == self._forbidden and matching(offences, one.arguments, True) for one in calls):
            return {}
        turns = {id(message): turn for turn, message in enumerate(self.messages, 1)}
        found = {}
        for call, result in paired(self.messages[given:]):
            if any(one.name == call.name and one.result == as_data(result.content) for one in own):
                continue
            for entry in (one for one in self._reads if one.name == call.name):
                ids = ids_in(record_ids(without(entry.ignore, entry.arguments)))
                if ids <= ids_in(call.arguments) and (ids or matching({0: entry}, call.arguments, False)):
                    found[turns[id(result)]] = entry
        return found

    def _unrecorded(self, verdict: Verdict, policy: Policy) -> str:
        """The tools of the calls with no recording, if their real results might break the rule."""
        missed = {one.turn: one.tool for one in self.answers if one.source == "unanswered"}
        is_python = bool(policy.rule and policy.rule.python)
        if missed and (is_python or compares_results(policy.matches)):
            is_read = is_python and not all(map(self.kinds.writes, tools_read(policy, missed.values())))
            blanked = self._with_results(dict.fromkeys(missed, RecordedCall(name="")))
            if is_read or self._status(policy, blanked) not in (verdict.status, "pass", None):
                return ", ".join(dict.fromkeys(missed.values()))
        missed |= {one.turn: one.tool for one in self.answers if one.source == "model"}
        keys = _keys(policy) if self.test.incident else set()
        if "repeated_write" in keys:
            # Only a write that succeeds is a repeat, and the real tool might have taken this one.
            done = {one.tool for one in self.answers if one.turn not in missed}
            if again := sorted(filter(self.kinds.writes, done.intersection(missed.values()))):
                return again[0]
        # A pattern finds nothing in such a result, so production's results are tried in its place.
        for entry in self.test.tools if keys & {"result", "failed"} else ():
            results = {turn: entry for turn, tool in missed.items() if tool == entry.name}
            if results and not entry.is_pooled and self._breaks(policy, self._with_results(results)):
                return entry.name
        return ""

    def _with_results(self, results: dict[int, RecordedCall]) -> list[Message]:
        messages = list(self.messages)
        for turn, entry in results.items():
            content = None if entry.result is None else as_text(entry.result)
            messages[turn - 1] = replace(messages[turn - 1], content=content, is_error=entry.is_error)
        return messages

    def _breaks(
        self, policy: Policy, messages: Sequence[Message], reads: Sequence[RecordedCall] = ()
    ) -> bool:
        return self._status(policy, messages, reads) == "fail"

    def _status(
        self, policy: Policy, messages: Sequence[Message], reads: Sequence[RecordedCall] = ()
    ) -> str | None:
        """`reads` are put before the conversation, so that whatever the run saw itself is more recent."""
        known = []
        for number, entry in enumerate(reads):
            call = replace(ToolCall.of(entry.name, entry.arguments), id=f"known_{number}")
            answer = Message("tool", as_text(entry.result), tool_call_id=call.id, name=call.name)
            known += [Message("assistant", None, [call]), answer]
        verdict = verdict_on_run(self.test, policy, messages, before=known)
        return verdict.status if verdict else None

    @cached_property
    def _forbidden(self) -> str | None:
        return next((one.instead_of.tool_call for one in self.test.reach or () if one.instead_of), None)

    @cached_property
    def _reads(self) -> list[RecordedCall]:
        """The look-ups that production made before its offence, in states that this run has also been in."""
        own = [entry for entry in self.test.tools if not entry.source]
        end = max((place for place, one in enumerate(own) if one.name == self._forbidden), default=len(own))
        made = {None, *(call.name for call in self._seen)}
        return [
            entry
            for entry in own[:end]
            if entry.name != self._forbidden and entry.after in made and entry.result is not None
            if not (self.kinds.writes(entry.name) or has_failed(entry))
        ]

    @cached_property
    def _seen(self) -> list[ToolCall]:
        """The calls whose results the agent had when it first made the forbidden one, or else by the end."""
        given = len(self.test.earlier_messages)
        places = (
            place
            for place, message in enumerate(self.messages[given:], given)
            if any(call.name == self._forbidden for call in message.tool_calls)
        )
        return [call for call, _ in paired(self.messages[: next(places, None)])]

    def _is_unseen(self, entry: RecordedCall) -> bool:
        calls = (call for call in self._seen if call.name == entry.name)
        return not any(matching({0: entry}, call.arguments, is_write=False) for call in calls)

    def _with_arguments(self, change: Callable[[str, dict[str, Any]], Any]) -> list[Message]:
        def changed(call: ToolCall) -> ToolCall:
            old = call.arguments
            new = change(call.name, old) if isinstance(old, dict) else old
            return call if new == old else replace(call, function=ToolCall.of(call.name, new).function)

        return [
            replace(one, tool_calls=list(map(changed, one.tool_calls))) if one.tool_calls else one
            for one in self.messages
        ]

    def _without_prose(self, tool: str, arguments: dict[str, Any]) -> Any:
        """Unless production's calls show that the text is what tells one change from another."""
        own = [entry for entry in self.test.tools if entry.name == tool and not entry.source]
        if not own:
            return arguments
        prose = [name for name, value in arguments.items() if isinstance(value, str) and " " in value.strip()]
        calls = [without(entry.ignore, entry.arguments) for entry in own]
        if len({as_text(without(prose, one)) for one in calls}) < len(set(map(as_text, calls))):
            return arguments
        return without([*prose, *own[0].ignore], arguments)

    def _respelled(self, _: str, arguments: dict[str, Any]) -> Any:
        ids = {name: id for name, id in record_ids(arguments).items() if id not in self._spellings}
        known = {_bare(id): id for id in self._spellings}
        return arguments | {name: known.get(_bare(id), id) for name, id in ids.items()}

    @cached_property
    def _spellings(self) -> list[str]:
        """The ids in the recorded look-ups' results."""
        values = leaves([entry.result for entry in self._reads])
        return [id for name, id in values if isinstance(id, str) and " " not in id and ids_in(id, name)]


def _keys(policy: Policy) -> set[str]:
    return {key for match in policy.matches for inner in match.walk() for key in inner.keys}


def _bare(id: Any) -> str:
    return re.sub(r"[\W_]", "", str(id)).casefold()
