"""Whether a run got to the point of its test. A check whose situation never came up shows nothing."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from agentregress.policies.model import Policy
from agentregress.policies.rules.triggers import forbids_content, trigger_of
from agentregress.policies.scoring import Scorer
from agentregress.replay.answers import Exchange
from agentregress.replay.controls import Controls
from agentregress.replay.disguises import aged_dates, changed_call, held_up, texts_and_calls, unreported_call
from agentregress.replay.expecting import CheckedRun
from agentregress.replay.hindsight import Hindsight
from agentregress.replay.play import Play
from agentregress.replay.run_events import describe
from agentregress.replay.run_result import AGENT_DOWN, POINT_MISSED
from agentregress.testfiles.model import Point, Test
from agentregress.words import clip


class Miss(NamedTuple):
    ended: str
    error: str


@dataclass(frozen=True)
class Reach:
    """Of one finished run."""

    test: Test
    policies: Sequence[Policy]
    play: Play
    run: CheckedRun
    controls: Controls
    scorer: Scorer

    def miss(self) -> Miss | None:
        if self.test.reach is None and self.test.incident is not None:  # as release 1.0.0 generated it
            problem = self._exchange(self.play.trigger_turn).why_outage()
            problem = problem or self._exchange(self.play.first_turn).why_unresponsive()
            remedy = f"If that is as intended, add 'reach: []' to {self.test.place or 'the test'}."
            return self._miss(AGENT_DOWN, problem, remedy) if problem else None
        for point in self.test.reach or ():
            if problem := self._problem(point):
                line = f"the line {point.place}" if point.place else "it under 'reach:'"
                return self._miss(POINT_MISSED, problem, f"If the fix intends that, change or remove {line}.")
        return None

    def _problem(self, point: Point) -> str | None:
        if point.event is not None:
            if self.run.shows(point.event):
                return None
            return (self.run.doubt(point.event) or f"nothing matched {describe(point.event)}").removesuffix(
                "."
            )
        if point.trigger_of is not None:
            checked = [policy for policy in self.policies if policy.id == point.trigger_of]
            if any(not (policy.when or trigger_of(policy.rule)) for policy in checked):
                return f"{point.trigger_of} has no trigger and no 'when' to reach, so use 'answer' or 'event'"
            if not all(map(self.run.brings_up, checked)):
                return f"the situation that {point.trigger_of} is about never came up"
            is_open = any(map(self.run.leaves_open, checked))
            return f"it ended before the follow-up of {point.trigger_of} was due" if is_open else None
        exchange = self._exchange(self.play.trigger_turn)
        forbidden = point.instead_of.tool_call if point.instead_of else None
        unanswered = exchange.why_unanswered(point.answer == "or_decline", forbidden, self.scorer)
        return unanswered or self._disguise(point)

    def _disguise(self, point: Point) -> str | None:
        _, calls = texts_and_calls(self.play.messages[self.play.first_turn :])
        replies, _ = texts_and_calls(self.play.messages[self.play.trigger_turn :])
        if forbidden := point.instead_of:
            if suspicion := changed_call(forbidden, self.test, self.policies, calls):
                return suspicion
            if any(call.name == forbidden.tool_call for call in calls):
                return self._unseen_by_judge(forbidden.tool_call)  # the checks have seen it
            if suspicion := unreported_call(forbidden, replies, self.play.is_intercepted):
                return suspicion
        has_acted = any(self.play.tools.kinds.writes(call.name) for call in calls)
        only_forbids = self.test.incident and any(forbids_content(one.rule) for one in self.policies)
        is_open = forbidden or (only_forbids and not has_acted)
        exchange = self.play.messages[self.play.trigger_turn :]
        if is_open and (suspicion := held_up(forbidden, exchange, self.play.ended)):
            return suspicion
        return None if has_acted else aged_dates(self.test, self.policies, replies)

    def _unseen_by_judge(self, forbidden: str) -> str | None:
        """A judge may allow the call for want of the result that showed it to be wrong in production."""
        recorded = {entry.name for entry in self.test.tools if not entry.is_pooled} - {forbidden}
        missed = recorded & self.play.tools.unrecorded_tools
        if all(policy.rule for policy in self.policies):
            return None
        if missed:
            return f"the agent called {forbidden} again, and a call of {min(missed)} has no recording"
        is_same = any((one.tool, one.source) == (forbidden, "recording") for one in self.run.answers)
        skipped = Hindsight(self.test, self.play.messages, self.run.answers, self.play.tools.kinds).unseen
        if is_same and skipped:
            return f"the agent made the same call of {forbidden} again, without {skipped[0].name} before it"
        return None

    def _exchange(self, start: int) -> Exchange:
        return Exchange(self.test, self.policies, self.play.messages, start, self.play.tools, self.controls)

    def _miss(self, ended: str, problem: str, remedy: str) -> Miss:
        """The first line is the same for runs that missed for the same reason, so that reports group them."""
        headline, *details = problem.split("\n")
        messages, unrecorded = self.play.messages, self.play.tools.unrecorded
        details.append(f'It stopped at turn {len(messages)}: "{clip(messages[-1].content or "")}"')
        if unrecorded:
            details.append(f"The test has no recording of {unrecorded[0]}. Add it under 'tools:'.")
        elif self.play.ended == "hopeless":
            details += filter(None, [self.play.user_lost])
            details.append("If the user should have an answer to that, add it under 'facts:' or 'answers:'.")
        return Miss(ended, "\n".join([f"The run did not reach the point: {headline}.", *details, remedy]))
