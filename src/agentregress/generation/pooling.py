"""Choose the calls of other conversations that a test may need.

They are reads about the same customer or about nothing personal, and an example of each write that the
test's own conversation never made.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from msgspec.structs import replace

from agentregress.config.masking import MaskingConfig
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation, as_text
from agentregress.generation.customers import (
    Customer,
    Relation,
    is_about_own_things,
    is_about_the_catalogue,
    is_search,
    owners_in,
)
from agentregress.generation.tool_recording import as_messages, calls_in
from agentregress.masking.masker import Masker
from agentregress.replay.playback.matching import without
from agentregress.replay.playback.writes import has_failed, shape_of
from agentregress.testfiles.model import RecordedCall
from agentregress.text.ids import ids_in, record_ids, spelled, tokens_in
from agentregress.text.nested import leaves
from agentregress.text.tool_names import hands_over
from agentregress.times import as_utc

MOST_CHARACTERS = 150_000  # of all the calls that one test takes over
_MOST_PER_TOOL = 40
_MOST_GUESSES_PER_TOOL = 8  # calls with an argument that the test's conversation does not mention
_MOST_WORDS = 3  # in such an argument


@dataclass(frozen=True, eq=False)
class _Session:
    """A conversation, its calls, and its place in the order in which the conversations were stored."""

    conversation: Conversation
    place: int
    kinds: ToolKinds

    @cached_property
    def calls(self) -> list[RecordedCall]:
        return calls_in(self.conversation.messages)

    @cached_property
    def customer(self) -> Customer:
        return Customer.of(self.conversation, self.calls)

    @cached_property
    def writes(self) -> dict[int, RecordedCall]:
        """Those that changed something, by their place among the calls."""
        return {
            place: call
            for place, call in enumerate(self.calls)
            if self.kinds.writes(call.name) and not (hands_over(call.name) or has_failed(call))
        }

    @cached_property
    def time(self) -> float | None:
        started = self.conversation.started_at
        return as_utc(started).timestamp() if started else None


class _Candidate(NamedTuple):
    session: _Session
    place: int
    call: RecordedCall
    relation: Relation


def pooled_calls(
    conversation: Conversation,
    stored: Sequence[Conversation],
    kinds: ToolKinds,
    masking: MaskingConfig,
    ignored: Callable[[str], list[str]],
) -> list[RecordedCall]:
    """Not yet masked. `stored` are in the order in which they were stored, and may include `conversation`."""
    sessions = [_Session(one, place, kinds) for place, one in enumerate(stored)]
    own = next((one for one in sessions if one.conversation.id == conversation.id), None)
    others = [one for one in sessions if one is not own]
    own = _Session(conversation, own.place if own else len(sessions), kinds)
    return _Pool(own, others, replace(masking, personal_data=True), ignored).choose()


class _Pool:
    def __init__(
        self,
        own: _Session,
        others: list[_Session],
        masking: MaskingConfig,
        ignored: Callable[[str], list[str]],
    ) -> None:
        self._own, self._masking, self._ignored = own, masking, ignored
        self._relations = {one: own.customer.relation_to(one.customer) for one in others}
        self._candidates = [
            _Candidate(session, place, call, self._relations[session])
            for session in sorted(others, key=self._distance)
            for place, call in enumerate(session.calls)
            if not has_failed(call)
        ]
        self._personal_tools: set[str] = set()
        for call in [*own.calls, *(one.call for one in self._candidates)]:
            if call.name not in self._personal_tools and (
                is_about_own_things(call.name) or owners_in([call])
            ):
                self._personal_tools.add(call.name)
        self._known = tokens_in([message.content for message in own.conversation.messages])
        self._known |= tokens_in([[call.arguments, call.result] for call in own.calls])
        self._chosen: dict[str, RecordedCall] = {}
        self._counts: Counter[tuple[str, bool]] = Counter()
        self._room = MOST_CHARACTERS

    def choose(self) -> list[RecordedCall]:
        """The customer's own first. What their results mention may then be looked up in anyone's."""
        reads = [one for one in self._candidates if not self._own.kinds.writes(one.call.name)]
        reads = [one for one in reads if one.call.result and self._key(one.call) not in self._recorded]
        reads = [one for one in reads if not self._contradicts_own(one.call)]
        for one in reads:
            if self._is_the_customers(one) and self._is_current(one) and self._add(one.call):
                self._known |= tokens_in(one.call.result)
        for call in self._write_examples():
            self._add(call)
        shared = [one for one in reads if one.call.name not in self._personal_tools]
        for one in sorted(shared, key=lambda one: len(self._unknown(one.call))):
            is_guess = bool(self._unknown(one.call))
            is_fit = self._has_room(one.call, is_guess) and self._is_public(one) and self._is_current(one)
            if is_fit and not self._has_personal_data(one.call):
                self._add(one.call, is_guess)
        return sorted(self._chosen.values(), key=lambda call: call.name)

    def _distance(self, session: _Session) -> tuple[float, int]:
        ours, theirs = self._own.time, session.time
        return abs(ours - theirs) if ours and theirs else 0, abs(session.place - self._own.place)

    def _key(self, call: RecordedCall) -> str:
        arguments = without(self._ignored(call.name), call.arguments)
        return as_text([call.name, sorted((key, spelled(value)) for key, value in leaves(arguments))])

    @cached_property
    def _recorded(self) -> set[str]:
        """The calls that the test's own conversation answers from the start."""
        first_write = min(self._own.writes, default=len(self._own.calls))
        return set(map(self._key, self._own.calls[:first_write]))

    def _contradicts_own(self, call: RecordedCall) -> bool:
        """Whether the test's conversation got another result for the same with more or fewer arguments."""

        def asked(one: RecordedCall) -> set[tuple[str, str]]:
            arguments = without(self._ignored(one.name), one.arguments)
            return {(key, spelled(value)) for key, value in leaves(arguments)}

        theirs = asked(call)
        own = (one for one in self._own.calls if one.name == call.name and one.result != call.result)
        return any(asked(one) < theirs or theirs < asked(one) for one in own)

    def _has_room(self, call: RecordedCall, is_guess: bool) -> bool:
        most = _MOST_GUESSES_PER_TOOL if is_guess else _MOST_PER_TOOL
        is_new = self._key(call) not in self._chosen
        return is_new and self._counts[call.name, is_guess] < most and _size(call) <= self._room

    def _add(self, call: RecordedCall, is_guess: bool = False) -> bool:
        if has_room := self._has_room(call, is_guess):
            self._chosen[self._key(call)] = call
            self._counts[call.name, is_guess] += 1
            self._room -= _size(call)
        return has_room

    def _unknown(self, call: RecordedCall) -> list[tuple[str, Any]]:
        """The arguments that nothing in the test mentions."""
        arguments = leaves(without(self._ignored(call.name), call.arguments))
        return [(key, value) for key, value in arguments if not tokens_in(value) <= self._known]

    def _is_the_customers(self, one: _Candidate) -> bool:
        """Whether this customer made the call, or it is about a record that they named."""
        owner = self._own.customer.relation_to_owners(owners_in([one.call]))
        if "other" in (one.relation, owner):
            return False
        ids = ids_in(record_ids(without(self._ignored(one.call.name), one.call.arguments)))
        return one.relation == "same" or (bool(ids) and ids <= self._own.customer.said)

    def _is_public(self, one: _Candidate) -> bool:
        """Whether any customer might have made the call, and got the same."""
        unknown = self._unknown(one.call)
        if any(_is_own_wording(str(value)) for _, value in unknown):
            return False
        if is_about_the_catalogue(one.call.name):
            return True
        alike = self._alike[self._key(one.call)]
        # Outside a search, any value that the test does not know may name somebody's record, as a room does.
        if unknown and (not is_search(one.call.name) or any(ids_in(value, key) for key, value in unknown)):
            customers = [other.session.customer for other in alike]
            return any(one.session.customer.relation_to(other) == "other" for other in customers)
        if any(leaves(without(self._ignored(one.call.name), one.call.arguments))):
            return True
        # With no arguments, the tool may know the customer from the session.
        is_shared = len({other.session for other in alike}) > 1
        return all(other.call.result == one.call.result for other in alike) and (
            is_shared or not ids_in(one.call.result)
        )

    @cached_property
    def _alike(self) -> dict[str, list[_Candidate]]:
        alike: dict[str, list[_Candidate]] = {}
        for one in self._candidates:
            alike.setdefault(self._key(one.call), []).append(one)
        return alike

    def _has_personal_data(self, call: RecordedCall) -> bool:
        messages = as_messages([call])
        return (
            Masker(replace(self._masking, numbers=False, ner=False), messages).messages(messages) != messages
        )

    def _is_current(self, one: _Candidate) -> bool:
        """Whether no write stands between this read and the start of the test's conversation."""
        own, session, read = self._own, one.session, one.call
        writes = [write for place, write in session.writes.items() if place < one.place]
        if own.time and session.time:
            first, last = sorted((own.time, session.time))
            between = [
                other
                for other in (own, *self._relations)
                if other.time and first <= other.time < last
                if other is own or self._relations[other] != "other"
            ]
            writes += [write for other in between for write in other.writes.values()]
        else:
            # The order of storage is only a hint, so a read that shows one of our writes is left out too.
            writes += [
                write
                for write in own.writes.values()
                if _shows(read, write)
                or (session.place > own.place and ids_in(read.arguments) & ids_in(write.arguments))
            ]
        return not any(self._may_change(write, read) for write in writes)

    def _may_change(self, write: RecordedCall, read: RecordedCall) -> bool:
        asked, written = ids_in(read.arguments), ids_in(write.arguments)
        if asked & (written | ids_in(write.result)) or written & ids_in(read.result):
            return True
        if asked and written:
            return False
        is_on_the_same = bool(set(leaves(read.arguments)) & set(leaves(write.arguments))) and not written
        return is_on_the_same or read.name in self._personal_tools

    def _write_examples(self) -> Iterator[RecordedCall]:
        """One success of each write: this customer's, or else the shape of another's."""
        done = {call.name for call in self._own.calls if not has_failed(call)}
        for one in sorted(self._candidates, key=lambda one: one.relation != "same"):
            if one.call.name in done or not self._own.kinds.writes(one.call.name):
                continue
            is_theirs = one.relation == "same" and self._is_the_customers(one)
            # A conversation with no call knows no record that the shape could be filled from.
            example = one.call if is_theirs else shape_of(one.call) if self._own.calls else None
            if example and (is_theirs or not self._has_personal_data(example)):
                done.add(example.name)
                yield example


def _is_own_wording(text: str) -> bool:
    """Whether it is a sentence, or holds figures among other things, as a sum does."""
    words = len(text.split())
    return words > _MOST_WORDS or (len(tokens_in(text)) > 1 and any(map(str.isdigit, text)))


def _size(call: RecordedCall) -> int:
    return len(as_text([call.arguments, call.result]))


def _shows(read: RecordedCall, write: RecordedCall) -> bool:
    """Whether the read found the record as the write left it."""
    found, left = read.result, write.result
    if not (isinstance(found, dict) and isinstance(left, dict)):
        return False
    shared = found.keys() & left.keys()
    return bool(shared - record_ids(left).keys()) and all(found[key] == left[key] for key in shared)
