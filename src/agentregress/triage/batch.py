"""A batch of conversations as the signals read it. What several of them need is worked out once."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.policies.rules.events import Event, Events, Hits
from agentregress.policies.rules.quoting import quotes_matching
from agentregress.policies.rules.writing import changing_tools
from agentregress.text.patterns import regex
from agentregress.text.tool_names import hands_over, is_scratchpad
from agentregress.text.topics import word_set

T = TypeVar("T")
Rows = dict[int, list[int]]  # by conversation, in order; one that has none is left out

_GREETING = word_set("hi hello hey good morning afternoon evening")


class Finding(NamedTuple):
    """An event that shows a signal. With no `quote`, its first sentence is quoted, or a call's tool."""

    row: int
    explanation: str
    strength: float = 1.0  # a factor on the signal's weight
    quote: str | None = None


@dataclass
class Releases:
    """What the agent did before its newest release. It grows as batches are read, oldest first."""

    newest: str | None = None
    earlier_conversations: int = 0
    earlier_steps: set[tuple[str, str]] = field(default_factory=set)  # from tool to tool; "" is the start


class Batch:
    def __init__(self, conversations: Sequence[Conversation], kinds: ToolKinds, releases: Releases) -> None:
        self.conversations, self.releases, self.kinds = conversations, releases, kinds
        self.events = Events(conversations)

    def __getitem__(self, row: int) -> Event:
        return self.events.all[row]

    @cached_property
    def calls(self) -> Rows:
        """The tool calls, less those that only help the model to think."""
        uses = self.events.uses("tool_call").items()
        return self.events.by_conversation(
            row for tool, rows in uses if not is_scratchpad(tool) for row in rows
        )

    @cached_property
    def paths(self) -> dict[int, dict[str, int]]:
        """By conversation, its tools in the order of their first calls, each with that call's row."""
        paths: dict[int, dict[str, int]] = {}
        for number, rows in self.calls.items():
            path = paths[number] = {}
            for row in rows:
                path.setdefault(self[row].tool, row)
        return paths

    @cached_property
    def failed(self) -> set[int]:
        """The calls that failed."""
        return set(filter(self.events.has_failed, self.events.rows["tool_call"]))

    @cached_property
    def hand_overs(self) -> set[int]:
        return {
            row for tool, rows in self.events.uses("tool_call").items() if hands_over(tool) for row in rows
        }

    @cached_property
    def writes(self) -> set[int]:
        """The calls that would change something."""
        uses = self.events.uses("tool_call")
        return {row for tool in changing_tools(self.events, self.kinds) for row in uses.get(tool, ())}

    @cached_property
    def changes(self) -> Rows:
        """The writes that did not fail."""
        return self.events.by_conversation(self.writes - self.failed)

    @cached_property
    def user_turns(self) -> Rows:
        return self.events.by_conversation(self.events.rows["user"])

    @cached_property
    def user_words(self) -> dict[int, set[bytes]]:
        """By row."""
        return {row: word_set(self[row].text) for row in self.events.rows["user"]}

    def last_reply(self, conversation: int) -> int | None:
        """The agent's last message that has text."""
        rows = reversed(self.events.rows_in(conversation, "assistant"))
        return next((row for row in rows if self[row].text.strip()), None)

    @cached_property
    def openings(self) -> set[int]:
        """Each user's first turn, and the second if the first only greets."""
        turns = self.user_turns.values()
        return {row for rows in turns for row in rows[: 2 if self.user_words[rows[0]] <= _GREETING else 1]}

    def user_replies(self, patterns: list[str], explanation: str, unless: str = "") -> Iterator[Finding]:
        """The first turn of each user that matches, other than the opening."""
        expression, rows = regex(patterns), self.events.rows["user"]
        # One search for each is several times quicker than one for all.
        matching = {row for one in patterns for row in self.events.search(regex(one), "user", rows)}
        found = sorted(matching - self.openings)
        innocent = self.events.search(regex(unless), "user", found) if unless and found else ()
        groups = self.events.by_conversation(set(found).difference(innocent)).values()
        quotes = quotes_matching(expression, [self[rows[0]].text for rows in groups])
        for rows, quote in zip(groups, quotes, strict=True):
            yield Finding(rows[0], explanation + times(len(rows)), quote=quote)

    def detected(
        self, find: Callable[[Events, T, Sequence[int]], Hits], value: T, rows: Sequence[int]
    ) -> Iterator[Finding]:
        """What one of the rule engine's detectors finds, less what a gap in the record could explain."""
        for row, hit in sorted(find(self.events, value, rows).items()) if rows else ():
            if not (hit.doubt or (hit.absence and self.conversations[self[row].conversation].incomplete)):
                yield Finding(row, hit.finding or "", quote=hit.quote)


def times(number: int) -> str:
    return f" ({number} times)" if number > 1 else ""
