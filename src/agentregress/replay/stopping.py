"""Whether a run has shown all that its test asks about, so that the user need not play on."""

from collections.abc import Sequence

from agentregress.conversations.model import Message
from agentregress.policies.model import Policy
from agentregress.policies.rules.engine import apply_rules
from agentregress.replay.run_events import RunEvents
from agentregress.replay.suite import BoundTest
from agentregress.testfiles.model import Test
from agentregress.text.questions import question_in

RULE_BROKEN, GOALS_MET = "rule_broken", "goals_met"


def reason_to_stop(bound: BoundTest, messages: list[Message]) -> str | None:
    """How the run ends here, or None if it must go on."""
    by_rule_alone = [policy for policy in bound.policies if policy.judge is None]  # a judge may overrule
    if broken_for_good(by_rule_alone, bound.test, messages):
        return RULE_BROKEN
    return GOALS_MET if _has_met_goals(bound, messages) else None


def broken_for_good(policies: Sequence[Policy], test: Test, messages: list[Message]) -> list[Policy]:
    """Those whose rule the agent has broken, and could not keep any more if the run went on.

    That is never known of a Python rule, which may be waiting for something to follow.
    """
    policies = [policy for policy in policies if policy.rule and not policy.rule.python]
    [verdicts] = apply_rules(
        policies, [test.as_conversation(messages)], after_turn=len(test.earlier_messages)
    )
    return [
        policy
        for policy, verdict in zip(policies, verdicts, strict=True)
        if verdict and verdict.status == "fail" and policy.rule
        if policy.rule.within or not policy.rule.requires_later
    ]


def _has_met_goals(bound: BoundTest, messages: list[Message]) -> bool:
    """Only an event shows that the matter was dealt with. A reply alone may be a step on the way."""
    test = bound.test
    goals = [*(point.event for point in test.reach or () if point.event), *test.expect]
    if not goals or messages[-1].role != "assistant":  # the reply to a tool's result is checked too
        return False
    question = question_in(messages[-1].content or "")
    if question and question.is_specific:
        return False
    events = RunEvents(messages, len(test.earlier_messages), test.now)
    due = {point.trigger_of for point in test.reach or ()}
    due |= {check.policy for check in test.checks if check.must_apply}
    return (
        all(map(events.has, goals))
        and all(events.brings_up(policy) for policy in bound.policies if policy.id in due)
        and not any(_awaits_follow_up(policy, test, messages) for policy in bound.policies)
    )


def _awaits_follow_up(policy: Policy, test: Test, messages: list[Message]) -> bool:
    rule = policy.rule
    if rule and rule.python:
        return True
    if not (rule and rule.whenever and rule.requires_later):
        return False
    events = RunEvents(messages, now=test.now)
    triggers, follow_ups = events.find(rule.whenever), events.find(rule.requires_later)
    return bool(triggers) and not (follow_ups and follow_ups[-1].turn > triggers[-1].turn)
