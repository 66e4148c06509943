"""Tell apart different conversations, or different traces, that have the same id.

The first keeps the id. Each other gets a suffix made from its content, so reading it again finds it again.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate

from msgspec.structs import replace

from agentregress.conversations.model import Conversation, Message, stable_hash
from agentregress.conversations.spans import Span
from agentregress.conversations.transcript import canonical, squash
from agentregress.times import as_utc

SUFFIX_DIGITS = 12
# Of a conversation that is stitched from spans, where a record has its id. Fixed, as its content changes.
TRACES_SUFFIX = "#traces"
SUFFIX = f"#([0-9a-f]{{{SUFFIX_DIGITS}}}|{TRACES_SUFFIX[1:]})$"
_SAME_MOMENT = timedelta(seconds=1)  # exports round times differently

_Turn = tuple[str, str]  # a role, and a text or a call


def _turns(messages: Iterable[Message]) -> list[_Turn]:
    """What was said and done, without what differs between two logs of it: prompts, call ids and spacing."""
    turns: list[_Turn] = []
    for message in messages:
        if message.role != "system" and (text := squash(message.content or "")):
            turns.append((message.role, text))
        turns += [("call", call.name + canonical(call.function.arguments)) for call in message.tool_calls]
    return turns


def _suffixed(id: str, content: object) -> str:
    return f"{id}#{stable_hash(content)[:SUFFIX_DIGITS]}"


def own_id(id: str) -> str:
    """The id that the record has, without any suffix."""
    return re.sub(SUFFIX, "", id)


def _differ(one: object, other: object) -> bool:
    """Whether two values conflict. One that is missing on either side does not."""
    return bool(one and other and one != other)


def continues(later: Conversation, earlier: Conversation) -> bool:
    """Whether `later` has all the turns of `earlier`, and perhaps more after them."""
    start = _turns(earlier.messages)
    return _turns(later.messages)[: len(start)] == start and not _differ(later.user_id, earlier.user_id)


@dataclass(eq=False)
class _Version:
    conversation: Conversation
    is_stitched: bool = False
    is_earlier_reading: bool = False  # by an earlier release

    def __post_init__(self) -> None:
        self.turns = _turns(self.conversation.messages)
        self.words = tuple(text for _, text in self.turns)
        # A hash of each beginning, from the empty one to the whole.
        self.beginnings = list(accumulate(self.turns, lambda before, turn: hash((before, turn)), initial=0))

    def misread_end_of(self, new: "_Version") -> bool:
        """Whether all that it has after the turns of `new` may be bookkeeping, taken for the user's words."""
        is_same_file = self.is_earlier_reading and self.conversation.origin == new.conversation.origin
        return is_same_file and all(role == "user" for role, _ in self.turns[len(new.turns) :])

    @property
    def likenesses(self) -> list[object]:
        """The keys that a corrected record keeps: its file and start time, or its file and words."""
        origin, started_at = self.conversation.origin, self.conversation.started_at
        words = (origin, hash(self.words))
        return [words, (origin, as_utc(started_at))] if started_at else [words]


class SharedId:
    """The conversations whose records have one id. Indexed, as a whole log may have the same."""

    def __init__(self, id: str) -> None:
        self._id = id
        self._versions: dict[str, _Version] = {}
        self._by_beginning: dict[int, list[_Version]] = defaultdict(list)
        self._by_whole: dict[int, list[_Version]] = defaultdict(list)
        self._correctable: dict[object, list[_Version]] = defaultdict(list)
        self._met: set[str] = set()

    def add_stored(
        self, conversation: Conversation, *, is_stitched: bool, was_met: bool, is_earlier_reading: bool
    ) -> None:
        """No record replaces one stitched from spans, or corrects one that was met in this run."""
        self._add(
            version := _Version(
                conversation, is_stitched, is_earlier_reading and not (is_stitched or was_met)
            )
        )
        if not (is_stitched or was_met):
            for likeness in version.likenesses:
                self._correctable[likeness].append(version)

    def place(self, conversation: Conversation) -> tuple[str, bool]:
        """The id that it belongs under, and whether to save it: not if what is there already has it all."""
        new = _Version(conversation)
        id, is_saved = self._find(new)
        self._met.add(id)
        if is_saved:
            new.conversation = replace(conversation, id=id)
            self._add(new)
        return id, is_saved

    def _find(self, new: _Version) -> tuple[str, bool]:
        for same in self._current(self._by_whole.get(new.beginnings[-1], ()), new):
            return same.conversation.id, not same.is_stitched
        for longer in self._current(self._by_beginning.get(new.beginnings[-1], ()), new):
            return longer.conversation.id, longer.misread_end_of(new)
        for beginning in reversed(new.beginnings):
            for shorter in self._current(self._by_whole.get(beginning, ()), new):
                if not shorter.is_stitched:
                    return shorter.conversation.id, True
        for likeness in new.likenesses:
            for old in self._current(self._correctable.get(likeness, ()), new):
                if old.conversation.id not in self._met and not set(new.words).isdisjoint(old.words):
                    return old.conversation.id, True
        id = self._id
        while id in self._versions:
            id = _suffixed(self._id, [id, new.turns, new.conversation.user_id])
        return id, True

    def _add(self, version: _Version) -> None:
        self._versions[version.conversation.id] = version
        self._by_whole[version.beginnings[-1]].append(version)
        for beginning in version.beginnings:
            self._by_beginning[beginning].append(version)

    def _current(self, versions: Iterable[_Version], new: _Version) -> Iterator[_Version]:
        """Those that have not been replaced since, and are not another user's."""
        for version in versions:
            known = version.conversation
            if self._versions[known.id] is version and not _differ(known.user_id, new.conversation.user_id):
                yield version


def with_distinct_ids(
    spans: Iterable[tuple[Span, str | None]], stored: Iterable[Span] = ()
) -> Iterator[tuple[Span, str | None]]:
    """The spans, each with its origin. Where a span has the ids of a different one, it and the rest of its
    trace in that origin get another trace id. The usual case is a log that counts from 1 each day."""
    known = {(span.trace_id, span.span_id): span for span in stored}
    renamed: dict[tuple[str, str | None], str] = {}
    for span, origin in spans:
        own = span.trace_id
        id = renamed.get((own, origin), own)
        if (first := known.get((id, span.span_id))) and _is_another(span, first):
            bearer = known.get((own, span.span_id))
            is_bearer = bearer is not None and not _is_another(span, bearer)
            id = own if is_bearer else _suffixed(own, [span.session_id, span.started_at, _content(span)])
            renamed[own, origin] = id
        known.setdefault((id, span.span_id), span)
        yield span if id == own else replace(span, trace_id=id), origin


def _is_another(span: Span, known: Span) -> bool:
    """A copy that started at the same time, or had not ended, may differ in session or content, not both."""
    if span.started_at and known.started_at:
        is_copy = abs(span.started_at - known.started_at) < _SAME_MOMENT
    else:
        is_copy = (span.ended_at is None) != (known.ended_at is None)
    has_moved = _differ(span.session_id, known.session_id)
    has_changed = any(map(_differ, _content(span), _content(known)))
    return (has_moved and has_changed) if is_copy else (has_moved or has_changed)


def _content(span: Span) -> tuple[object, ...]:
    return _turns(span.input), _turns(span.output), span.input_text, span.output_text
