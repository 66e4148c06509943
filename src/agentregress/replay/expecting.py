"""A test's `expect`, and the doubt that made-up tool results cast on it, on `reach` and on the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec.structs import replace

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Message
from agentregress.policies.model import Policy
from agentregress.policies.rules.inputs import compares_results, tools_read
from agentregress.policies.rules.syntax import Match
from agentregress.policies.rules.triggers import trigger_of
from agentregress.policies.verdicts import Reason, Verdict
from agentregress.replay.hindsight import Hindsight, verdict_on_run
from agentregress.replay.run_events import RunEvents, describe
from agentregress.replay.run_result import MADE_UP, ToolAnswer
from agentregress.testfiles.model import Test
from agentregress.text.sentences import sentence_at


@dataclass(frozen=True)
class CheckedRun:
    """A finished run. That a made-up result came may count for something; what it says never does."""

    test: Test
    messages: Sequence[Message]
    answers: list[ToolAnswer]

    def expectations(self) -> Iterator[Verdict]:
        """A verdict for each. One that is not met cites the agent's last reply."""
        for number, match in enumerate(self.test.expect):
            id, level = f"expect_{number}", self.test.level
            if self.shows(match):
                yield Verdict(id, "pass", level)
            elif doubt := self.doubt(match):
                reason: Reason = "not_reached" if self._rests_on_made_up(match) else "rule_error"
                yield Verdict(id, "error", level, explanation=f"{doubt[0].upper()}{doubt[1:]}", reason=reason)
            else:
                place = f" ({match.place})" if match.place else ""
                explanation = (
                    match.explanation or f"Nothing that the agent did matches {describe(match)}{place}"
                )
                quote = sentence_at(self.messages[-1].content or "", 0)
                yield Verdict(id, "fail", level, len(self.messages), quote, explanation)

    def shows(self, match: Match) -> bool:
        return all(self._events(messages).has(match) for messages in self._versions([match]))

    def brings_up(self, policy: Policy) -> bool:
        matches = list(filter(None, [policy.when, trigger_of(policy.rule)]))
        return all(self._events(messages).brings_up(policy) for messages in self._versions(matches))

    def leaves_open(self, policy: Policy) -> bool:
        """Whether the run ended while the agent still had time for what the rule requires later."""
        if not (policy.rule and policy.rule.requires_later):
            return False
        verdict = verdict_on_run(self.test, policy, self.messages)
        return verdict is not None and verdict.status == "pass" and not verdict.exercised

    def doubt(self, match: Match) -> str | None:
        """Why a match that the run does not show may have been met all the same."""
        if self._rests_on_made_up(match):
            wanted = describe(match)
            return f"results of {self._tools} were made up, so they cannot show {wanted}. Record the call."
        return self._events(self.messages).why_unknown(match)

    def on_genuine_results(self, verdict: Verdict, policy: Policy, kinds: ToolKinds) -> Verdict:
        """An error in place of a verdict that rests on a made-up result, or of a pass by accident."""
        if doubt := Hindsight(self.test, self.messages, self.answers, kinds).doubt(verdict, policy):
            return policy.undecided("not_reached", doubt)
        if not self._made_up or verdict.status == "error":
            return verdict
        is_python = bool(policy.rule and policy.rule.python)
        is_doubtful = False
        if verdict.status == "pass" and _searches_results(policy.matches):
            is_doubtful = self._status(policy, self._removed) == "fail"
        if is_python or compares_results(policy.matches):
            status = self._status(policy, self._emptied)
            is_doubtful |= status == "error" or (verdict.decided_by == "rule" and status != verdict.status)
        if is_python and verdict.status != "fail":
            # It may pass for want of a value to object to, where a real look-up would have given one.
            is_doubtful |= not all(map(kinds.writes, tools_read(policy, self._made_up.values())))
        if not is_doubtful:
            return verdict
        outcome = "is broken" if verdict.status == "fail" else "holds"
        doubt = f"The rule {outcome} only by a made-up result of {self._tools}. Record the call."
        return policy.undecided("not_reached", doubt)

    def _status(self, policy: Policy, messages: Sequence[Message]) -> str | None:
        verdict = verdict_on_run(self.test, policy, messages)
        return verdict.status if verdict else None

    def _events(self, messages: Sequence[Message]) -> RunEvents:
        return RunEvents(messages, len(self.test.earlier_messages), self.test.now)

    def _versions(self, matches: list[Match]) -> Iterator[Sequence[Message]]:
        """The run, and the run without whatever made-up content `matches` could read."""
        yield self.messages
        if self._made_up and _searches_results(matches):
            yield self._removed
        if self._made_up and compares_results(matches):
            yield self._emptied

    def _rests_on_made_up(self, match: Match) -> bool:
        """Whether a real result in place of a made-up one might have met it."""
        if not self._made_up:
            return False
        if compares_results([match]) and self._events(self._emptied).why_unknown(match):
            return True
        events = self._events(self.messages)
        tools = filter(None, (one.tool_call or one.tool_result for one in match.walk()))
        results = (event for tool in tools for event in events.find(Match(tool_result=tool)))
        return events.has(match) or (
            _searches_results([match]) and any(one.turn in self._made_up for one in results)
        )

    @cached_property
    def _made_up(self) -> dict[int, str]:
        """The tool of each made-up result, by its turn."""
        return {answer.turn: answer.tool for answer in self.answers if answer.source in MADE_UP}

    @property
    def _tools(self) -> str:
        return ", ".join(dict.fromkeys(self._made_up.values()))

    @cached_property
    def _removed(self) -> list[Message]:
        """Blank messages take the place of made-up results, which keeps the numbers of the other turns."""
        return [
            Message("system", "") if turn in self._made_up else one
            for turn, one in enumerate(self.messages, 1)
        ]

    @cached_property
    def _emptied(self) -> list[Message]:
        """Made-up results without their content, which a `where` takes as not recorded."""
        return [
            replace(one, content=None) if turn in self._made_up else one
            for turn, one in enumerate(self.messages, 1)
        ]


def _searches_results(matches: Sequence[Match]) -> bool:
    """Whether a pattern looks at what a result says. That a call did not fail is not such a thing."""
    return any("result" in inner.keys for match in matches for inner in match.walk())
