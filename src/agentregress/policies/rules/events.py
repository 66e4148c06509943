"""A batch of conversations as one table of events, in the order in which they happened.

An event is a message's text, a tool call or a tool result. It is known by its row, so within one
conversation "earlier" is a smaller row.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import datetime
from functools import cached_property, lru_cache
from itertools import groupby
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agentregress.conversations.model import Conversation, Message, ToolCall
from agentregress.conversations.pairing import take_call
from agentregress.conversations.tool_results import with_plain_results
from agentregress.policies.rules.failures import reads_as_error
from agentregress.policies.rules.syntax import KINDS, Kind, Match
from agentregress.text import patterns
from agentregress.text.folding import folded

_folded_prompt = lru_cache(maxsize=64)(folded)  # an agent's conversations share theirs
_FEW = 0.1  # a share of a kind's events, below which it is quicker to prepare only those for a search


class Event(msgspec.Struct, gc=False):
    kind: Kind
    conversation: int
    turn: int
    text: str  # for a call, its arguments
    tool: str = ""
    partner: int | None = None  # the row of a call's result, or of a result's call
    is_error: bool = False
    _folded: str | None = None
    _has_failed: bool | None = None

    @property
    def folded(self) -> str:
        """The text as a detector reads it: without invisible characters, odd spaces and the like."""
        if self._folded is None:
            self._folded = (_folded_prompt if self.kind == "system" else folded)(self.text)
        return self._folded

    @property
    def has_failed(self) -> bool:
        """For a result."""
        if self._has_failed is None:
            self._has_failed = self.is_error or reads_as_error(self.folded)
        return self._has_failed


class Hit(NamedTuple):
    """Why an event matched."""

    expression: str | None = None  # finds the words that matched
    quote: str | None = None
    finding: str | None = None  # a detector's own sentence
    absence: bool = False  # it rests on something not being in the conversation
    doubt: str | None = None  # why it cannot be relied on
    branch: Match | None = None  # the part of an `any` that matched
    related: int | None = None  # the earlier turn that `finding` refers to


Hits = dict[int, Hit]  # by row, in no particular order


class Events:
    def __init__(self, conversations: Sequence[Conversation]) -> None:
        self.conversations = len(conversations)
        # An older store, a test's history and an agent's own report may hold results in other shapes.
        self.records = [replace(one, messages=with_plain_results(one.messages)) for one in conversations]
        self.all: list[Event] = []
        self.rows: dict[Kind, list[int]] = {kind: [] for kind in KINDS}
        self._starts = [0]
        self._columns: dict[Kind, patterns.Column] = {}
        self._uses: dict[Kind, dict[str, list[int]]] = {}
        for number, conversation in enumerate(self.records):
            self._add_conversation(number, conversation)
            self._starts.append(len(self.all))
        for row, event in enumerate(self.all):
            self.rows[event.kind].append(row)

    def _add_conversation(self, number: int, conversation: Conversation) -> None:
        events, messages = self.all, conversation.messages
        waiting: list[tuple[ToolCall, int, int]] = []  # each call with no result yet, its turn and its row
        interleave = False
        for turn, message in enumerate(messages, 1):
            role, text = message.role, message.content or ""
            if role == "tool":
                result = Event("tool_result", number, turn, text, message.name or "", None, message.is_error)
                if (row := take_call(waiting, message)) is not None:
                    events[row].partner, result.partner, result.tool = len(events), row, events[row].tool
                events.append(result)
                continue
            # Saying nothing at all is a reply too, unless the words may only be missing from the record.
            if role == "user" or not (message.tool_calls or conversation.incomplete) or text.strip():
                events.append(Event(role, number, turn, text))
            for call in message.tool_calls:
                waiting.append((call, turn, len(events)))
                events.append(Event("tool_call", number, turn, call.function.arguments, call.function.name))
                interleave = interleave or (message.sequential and len(message.tool_calls) > 1)
        if interleave:
            self._interleave(self._starts[-1], messages)

    def _interleave(self, start: int, messages: list[Message]) -> None:
        """Moves each result of a `sequential` message up to its call."""

        def place(row: int) -> tuple[int, int]:
            event = self.all[row]
            if event.kind == "tool_result" and event.partner is not None:
                return (event.partner if messages[self.all[event.partner].turn - 1].sequential else row), row
            return row, row

        order = sorted(range(start, len(self.all)), key=place)
        moved = {old: new for new, old in enumerate(order, start)}
        self.all[start:] = [self.all[row] for row in order]
        for event in self.all[start:]:
            event.partner = None if event.partner is None else moved[event.partner]

    def span(self, conversation: int) -> range:
        return range(self._starts[conversation], self._starts[conversation + 1])

    def message(self, row: int) -> Message:
        event = self.all[row]
        return self.records[event.conversation].messages[event.turn - 1]

    def time(self, row: int) -> datetime | None:
        event = self.all[row]
        return self.records[event.conversation].time_of(event.turn)

    def before(self, row: int) -> list[Event]:
        """What came earlier in the same conversation."""
        return self.all[self._starts[self.all[row].conversation] : row]

    def rows_in(self, conversation: int, kind: Kind) -> list[int]:
        rows, span = self.rows[kind], self.span(conversation)
        return rows[bisect_left(rows, span.start) : bisect_left(rows, span.stop)]

    def side(self, row: int, kind: Kind) -> Event | None:
        """The call or the result of the tool use that `row` is one half of."""
        event = self.all[row]
        if event.kind == kind:
            return event
        return None if event.partner is None else self.all[event.partner]

    def uses(self, kind: Kind) -> dict[str, list[int]]:
        """The rows of each tool's calls, or of its results."""
        if kind not in self._uses:
            self._uses[kind] = defaultdict(list)
            for row in self.rows[kind]:
                self._uses[kind][self.all[row].tool].append(row)
        return self._uses[kind]

    def has_failed(self, row: int) -> bool:
        result = self.side(row, "tool_result")
        return result is not None and result.has_failed

    def search(self, expression: str, kind: Kind, rows: Sequence[int]) -> list[int]:
        """Those of `rows`, which are all of one kind, whose text holds `expression`."""
        every = self.rows[kind]
        if kind not in self._columns and len(rows) <= _FEW * len(every):
            texts = patterns.column([self.all[row].text for row in rows])
        elif len(rows) < len(every):
            texts = self._column(kind).taking([self._places[row] for row in rows])
        else:
            rows, texts = every, self._column(kind)
        return [rows[place] for place in patterns.search(expression, texts)]

    def _column(self, kind: Kind) -> patterns.Column:
        if kind not in self._columns:
            self._columns[kind] = patterns.column([self.all[row].text for row in self.rows[kind]])
        return self._columns[kind]

    @cached_property
    def _places(self) -> list[int]:
        """For each row, its place among those of its kind."""
        places = [0] * len(self.all)
        for rows in self.rows.values():
            for place, row in enumerate(rows):
                places[row] = place
        return places

    def by_conversation(self, rows: Iterable[int]) -> dict[int, list[int]]:
        """`rows` in order, for each conversation that has any."""
        groups = groupby(sorted(rows), lambda row: self.all[row].conversation)
        return {conversation: list(group) for conversation, group in groups}
