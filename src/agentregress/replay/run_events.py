"""Look for the rule language's matches in one conversation."""

from collections.abc import Sequence
from datetime import datetime

import msgspec
import yaml

from agentregress.conversations.model import Conversation, Message
from agentregress.policies.model import Policy
from agentregress.policies.rules.events import Event, Events
from agentregress.policies.rules.matching import Matcher
from agentregress.policies.rules.syntax import Match
from agentregress.policies.rules.triggers import trigger_of


def describe(match: Match) -> str:
    """As it would be written on one line of YAML."""
    return yaml.safe_dump(
        msgspec.to_builtins(match), default_flow_style=True, sort_keys=False, allow_unicode=True, width=10_000
    ).strip()


class RunEvents:
    """The first `given` messages are context: they can be referred to, and are never found themselves."""

    def __init__(self, messages: Sequence[Message], given: int = 0, now: datetime | None = None) -> None:
        self._matcher = Matcher(Events([Conversation("run", list(messages), started_at=now)]))
        self._given = given

    def find(self, match: Match) -> list[Event]:
        events = (self._matcher.events.all[row] for row in sorted(self._matcher.find(match)))
        return [event for event in events if event.turn > self._given]

    def has(self, match: Match) -> bool:
        return bool(self.find(match))

    def why_unknown(self, match: Match) -> str | None:
        """Why a `where` in it cannot be evaluated, if it might otherwise be met."""
        self._matcher.unevaluated.clear()
        possible = self._matcher.opposite.find(match)
        if not any(self._matcher.events.all[row].turn > self._given for row in possible):
            return None
        return next(
            (self._matcher.why_unevaluated(*one)[1] for one in reversed(self._matcher.unevaluated)), None
        )

    def brings_up(self, policy: Policy) -> bool:
        """Whether the policy's `when` holds, and its rule's trigger happens."""
        if policy.when and not self._matcher.holds(policy.when, {0}):
            return False
        trigger = trigger_of(policy.rule)
        if trigger is None:
            return True
        return self.has(trigger) or ("user" in trigger.kinds and bool(self._matcher.find(trigger)))
