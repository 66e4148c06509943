"""What the signals read: a batch of conversations as events, with what several of them need worked out once."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.policies.rules.events import Events
from agentregress.policies.rules.quoting import quotes_matching
from agentregress.text.patterns import Pattern, regex
from agentregress.text.tool_names import hands_over


class Finding(NamedTuple):
    """An event that shows a signal. Without a `quote`, the start of the event is quoted."""

    row: int
    explanation: str
    strength: float = 1.0  # a factor on the signal's weight
    quote: str | None = None


class Batch:
    def __init__(self, conversations: Sequence[Conversation], kinds: ToolKinds) -> None:
        self.conversations, self.kinds = conversations, kinds
        self.events = Events(conversations)

    @cached_property
    def calls(self) -> dict[int, list[int]]:
        """The rows of the tool calls, by conversation."""
        return self.events.by_conversation(self.events.rows["tool_call"])

    @cached_property
    def failed(self) -> set[int]:
        """The rows of the calls that failed."""
        return set(filter(self.events.has_failed, self.events.rows["tool_call"]))

    @cached_property
    def writes(self) -> set[int]:
        """The rows of the calls that change something. A hand-over does not."""
        uses = self.events.uses("tool_call").items()
        return {
            row for tool, rows in uses if self.kinds.writes(tool) and not hands_over(tool) for row in rows
        }

    @cached_property
    def user_turns(self) -> dict[int, list[int]]:
        return self.events.by_conversation(self.events.rows["user"])

    def user_replies(self, pattern: Pattern) -> Iterator[tuple[int, str, int]]:
        """For each conversation in which a user's turn after the first matches: its row, the sentence that
        matches, and how many such turns there are."""
        expression, openings = regex(pattern), {rows[0] for rows in self.user_turns.values()}
        found = self.events.search(expression, "user", self.events.rows["user"])
        groups = self.events.by_conversation(set(found) - openings).values()
        quotes = quotes_matching(expression, [self.events.all[rows[0]].text for rows in groups])
        return ((rows[0], quote, len(rows)) for rows, quote in zip(groups, quotes, strict=True))
