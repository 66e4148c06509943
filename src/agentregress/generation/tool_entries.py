"""The `tools` of a generated test: its conversation's calls, and those that it takes from others."""

import re
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from agentregress.config import Config
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.conversations.related import Search
from agentregress.generation.customers import owners_in
from agentregress.generation.pooling import pooled_calls
from agentregress.generation.tool_recording import as_messages, calls_in, recorded_calls
from agentregress.generation.varying_arguments import varying_arguments
from agentregress.masking.masker import Masker
from agentregress.policies.model import Policy
from agentregress.policies.rules.inputs import tools_looked_up
from agentregress.policies.rules.syntax import Match
from agentregress.policies.rules.triggers import requirement_of
from agentregress.replay.run_events import RunEvents
from agentregress.testfiles.model import RecordedCall, Test
from agentregress.text.ids import ids_in

_MOST_IDS = 30


class Pool(NamedTuple):
    """The `calls` that a test takes from other conversations, not yet masked."""

    calls: list[RecordedCall]
    kinds: ToolKinds
    ignored: Callable[[str], list[str]]

    @classmethod
    def of(cls, conversation: Conversation, config: Config, search: Search | None) -> "Pool":
        kinds = ToolKinds.of(config.testing)
        stored = search(conversation, _customers_ids(conversation)) if search else []
        others = (one for one in stored if one.id != conversation.id)
        ignored = varying_arguments([conversation, *others], kinds)
        return cls(pooled_calls(conversation, stored, kinds, config.masking, ignored), kinds, ignored)

    def masked_with(
        self, conversation: Conversation, masker: Masker
    ) -> tuple[Conversation, list[RecordedCall]]:
        """The conversation and the entries for its test, masked alike."""
        # These go first, as they may show that a word in the conversation is the customer's name.
        pooled = calls_in(masker.messages(as_messages(self.calls)))
        masked = masker.conversation(conversation)
        entries = [
            replace(call, ignore=self.ignored(call.name), source="other_conversation") for call in pooled
        ]
        return masked, [*recorded_calls(masked.messages, self.kinds, self.ignored), *entries]


def _customers_ids(conversation: Conversation) -> list[str]:
    owners = set().union(*owners_in(calls_in(conversation.messages)).values())
    said = ids_in([message.content for message in conversation.messages if message.role == "user"])
    return [id for id in (*sorted(owners), *sorted(said - owners)) if len(id) > 2][:_MOST_IDS]


def missing_tool_note(test: Test, policy: Policy) -> str | None:
    """Says so if the rule requires a tool of which the test has no recording."""
    rule = policy.rule
    required = rule and (rule.requires_later or requirement_of(rule))
    ways = (required.any_of or [required]) if required else []
    ways = ways or [Match(tool_result=tool) for tool in tools_looked_up(policy)]
    names = [way.tool_call or way.tool_result for way in ways]
    events = RunEvents(as_messages(test.tools))
    recorded = (
        name is None or events.has(Match(tool_call=name, result=way.result))
        for name, way in zip(names, ways, strict=True)
    )
    if not names or any(recorded):
        return None
    plain = [one for name in names for one in str(name).split("|")]
    is_plain = all(re.fullmatch(r"[\w-]+", one) for one in plain)
    tool = " or ".join(plain) if is_plain else f"a tool that {policy.id} requires"
    return (
        f"A fix will call {tool}, and no recording of it was found for this test. "
        "Add one under 'tools:', or run 'agentregress test --record' with the tool in agent.live_tools."
    )
