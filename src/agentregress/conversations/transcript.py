"""A conversation under construction, to which overlapping views of it are added.

Every model call repeats some of the history: all of it, a window, its text without its tools, or nothing.
The transcript is therefore a list of entries, each one text or one call, that a view is aligned with.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import groupby

import msgspec
from msgspec.structs import replace

from agentregress.conversations.model import Message, Role, ToolCall, as_data, as_text
from agentregress.conversations.pairing import take_call
from agentregress.conversations.spans import Span
from agentregress.conversations.tool_results import ATTACHMENT, gemini_value, plain_value

Key = tuple[str, str]

_DIGITS = re.compile(r"\d+")


class Entry(msgspec.Struct, eq=False, gc=False):
    role: Role
    key: Key  # equal for the same thing seen twice
    message: Message  # that it came in; neighbours that share it are one turn
    call: ToolCall | None = None
    result: Message | None = None
    at: datetime | None = None
    span: Span | None = None  # of the tool that ran the call
    aligned: bool = True  # false for prompts, and for results that have no call

    @property
    def is_reply(self) -> bool:
        return self.role == "assistant" and self.call is None


@lru_cache(maxsize=8192)  # more than the turns of a long session, whose every call repeats them
def squash(text: str) -> str:
    """`text` without white space or placeholders beside it, which differ between two records of a turn."""
    return "".join(text.replace(ATTACHMENT, "").split()) or "".join(text.split())


def holds(text: str, words: str) -> bool:
    """Also where `words` stand in `text` as a JSON string."""
    return squash(words) in squash(text) or squash(as_text([words])[2:-2]) in squash(text)


@lru_cache(maxsize=1024)
def canonical(arguments: str) -> str:
    return msgspec.json.encode(as_data(arguments) or {}, order="sorted").decode()


@lru_cache(maxsize=64)
def _undated(prompt: str) -> str:
    return _DIGITS.sub("0", prompt)


def entries_of(messages: Iterable[Message]) -> list[Entry]:
    """System messages are left out. A result is kept with its call, or alone if that is not in sight."""
    entries: list[Entry] = []
    waiting: list[Entry] = []
    for message in messages:
        if message.role == "tool":
            # Some tracers give a call its item's id in the history, and its result the call's id.
            is_next = len(waiting) == 1 and waiting[0] is entries[-1]
            if owner := waiting[0] if is_next else _owner(waiting, message):
                owner.result = message
                waiting.remove(owner)
            else:
                entries.append(Entry("tool", ("tool", message.content or ""), message, aligned=False))
        elif message.role != "system":
            if text := squash(message.content or ""):
                entries.append(Entry(message.role, (message.role, text), message))
            for call in message.tool_calls:
                key = (f"call {call.name}", canonical(call.function.arguments))
                entries.append(Entry("assistant", key, message, call))
                waiting.append(entries[-1])
    return entries


def _owner(waiting: Sequence[Entry], result: Message) -> Entry | None:
    """Entries come from several spans and have no turns yet, so the first call that fits is taken."""
    return take_call([(entry.call, 0, entry) for entry in waiting if entry.call], result)


class Transcript:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._prompts: set[str] = set()

    @property
    def last(self) -> Entry | None:
        """The latest thing that a user or the agent said or did."""
        return next((entry for entry in reversed(self.entries) if entry.aligned), None)

    @property
    def turn_start(self) -> int:
        """The index after the latest user turn."""
        users = (index for index in range(len(self.entries), 0, -1) if self.entries[index - 1].role == "user")
        return next(users, 0)

    @property
    def turn(self) -> list[Entry]:
        """What has followed the latest user turn."""
        return self.entries[self.turn_start :]

    def instruct(self, text: str | None) -> None:
        """Add a prompt of the application, unless it differs from an earlier one by no more than a date."""
        if text and text not in self._prompts and not text.isspace():
            self._prompts.add(text)
            undated = _undated(text) if len(text) > 400 else text
            if undated == text or undated not in self._prompts:
                self.entries.append(Entry("system", ("system", ""), Message("system", text), aligned=False))
            self._prompts.add(undated)

    def add(self, entries: Iterable[Entry], at: datetime | None = None) -> None:
        for entry in entries:
            if entry.role != "tool":
                entry.at = at
                self.entries.append(entry)
            elif not (self.answer(entry.message) or self._answer_latest(entry.message)):
                self.entries.append(entry)

    def _answer_latest(self, result: Message) -> bool:
        """Some tracers give a call its item's id, and its result the call's id."""
        last = self.last
        turn = (one for one in self.entries if last and one.message is last.message and not one.result)
        if owner := _owner(list(turn), replace(result, tool_call_id=None)):
            owner.result = result
        return owner is not None

    def answer(self, result: Message) -> bool:
        """Give `result` to its call. False if it belongs to none and is not here yet."""
        calls = [entry for entry in self.entries if entry.call]
        if owner := _owner([entry for entry in calls if entry.result is None], result):
            owner.result = result
            return True
        return any(
            known.tool_call_id == result.tool_call_id
            if result.tool_call_id
            else known.content == result.content
            for entry in self.entries
            if (known := entry.message if entry.role == "tool" else entry.result)
        )

    def align(self, view: Sequence[Entry], *, fill_gaps: bool) -> tuple[list[Entry], Entry | None]:
        """Learn what `view` knows of the entries here. Returns the entries of `view` after the last that is
        here, and that one. With `fill_gaps`, what only `view` has before that point is put in its place."""
        ours = [entry for entry in self.entries if entry.aligned]
        theirs = [entry for entry in view if entry.aligned]
        pairs = _matches([entry.key for entry in ours], [entry.key for entry in theirs])
        before = (-1, -1)
        for mine, other in pairs:
            known, seen = ours[mine], theirs[other]
            if seen.result and (known.result is None or known.result.content is None):
                known.result = seen.result
            elif seen.result and seen.result.is_error and known.result:
                known.result = replace(known.result, is_error=True)
            if fill_gaps and mine == before[0] + 1 and other > before[1] + 1:
                gap = theirs[before[1] + 1 : other]
                while gap and gap[-1].role == "user" == known.role:  # unanswered, so the application's
                    gap.pop()
                place = self.entries.index(known)
                self.entries[place:place] = gap
            before = (mine, other)
        if not pairs:
            return list(view), None
        return list(view[view.index(theirs[before[1]]) + 1 :]), ours[before[0]]

    def run_tools(self, spans: Sequence[Span], start: int) -> None:
        """Match tool spans to the calls from `start` on. One that no call asked for is a call of its own."""
        tests: list[Callable[[Span, Entry, ToolCall], bool]] = [
            lambda span, entry, call: span.call_id is not None and span.call_id == call.id,
            lambda span, entry, call: entry.key == (f"call {span.name}", canonical(span.input_text or "")),
            lambda span, entry, call: span.name == call.name,
            # A span may be named for the tool's class, or with the prefix of its server.
            lambda span, entry, call: canonical(span.input_text or "") == entry.key[1] != "{}",
        ]
        free = [(entry, entry.call) for entry in self.entries[start:] if entry.call and not entry.span]
        for fits in tests:
            unmatched = []
            for span in spans:
                if pair := next((pair for pair in free if fits(span, *pair)), None):
                    free.remove(pair)
                    _ran(pair[0], span)
                else:
                    unmatched.append(span)
            spans = unmatched
        for span in spans:
            call = ToolCall.of(span.name, span.input_text, span.call_id)
            [entry] = entries_of([Message("assistant", None, [call])])
            _ran(entry, span)
            self.insert([entry], span.started_at, start)

    def insert(self, calls: Sequence[Entry], at: datetime | None, start: int) -> None:
        """Put calls that the main agent's model did not ask for in their place in time, from `start` on."""
        for entry in calls:
            entry.at = at
        place = self._place(at, start)
        self.entries[place:place] = calls

    def _place(self, at: datetime | None, start: int) -> int:
        """After the last turn that began by `at`. With no time to go by, before the final reply."""
        place = end = len(self.entries)
        if at is None:
            return end - 1 if end > start and self.entries[-1].is_reply else end
        while place > start and not ((began := self.entries[place - 1].at) and began <= at):
            place -= 1
        while start < place < end and self.entries[place].message is self.entries[place - 1].message:
            place += 1
        return place

    def times(self) -> Iterator[tuple[int, datetime | None]]:
        """When each turn but the results began, numbered as `messages` are."""
        turn = 1
        for _, group in groupby(self.entries, key=lambda entry: id(entry.message)):
            entries = list(group)
            yield turn, entries[0].at
            turn += 1 + sum(1 for entry in entries if entry.call and entry.result)

    def messages(self) -> list[Message]:
        """Each call is followed by its result, as in OpenAI chat."""
        messages = []
        for _, group in groupby(self.entries, key=lambda entry: id(entry.message)):
            turn = list(group)
            has_text = any(entry.call is None for entry in turn)
            calls = [entry.call for entry in turn if entry.call]
            whole = turn[0].message
            messages.append(replace(whole, content=whole.content if has_text else None, tool_calls=calls))
            messages += [
                replace(entry.result, tool_call_id=entry.call.id, name=entry.call.name)
                for entry in turn
                if entry.call and entry.result
            ]
        return messages


def _ran(entry: Entry, span: Span) -> None:
    """The result that the model was shown counts; the span adds whether the tool failed."""
    entry.span, entry.at = span, entry.at or span.started_at
    returned_nothing = span.input_text is not None and span.ended_at is not None
    if entry.result is None and (span.output_text is not None or span.failed or returned_nothing):
        entry.result = Message("tool", span.output_text or "")
    if entry.result and span.output_text and _is_boxed(entry.result, span):
        entry.result = replace(entry.result, content=span.output_text)
    if entry.result and span.failed:
        entry.result = replace(entry.result, is_error=True)


def _is_boxed(shown: Message, span: Span) -> bool:
    """Whether the model was shown `{"result": X}` of a tool that returned X."""
    inner = gemini_value(shown.content)
    if inner is shown.content:
        return False
    values = (plain_value(one, span.name).value for one in (inner, span.output_text))
    return len({canonical(as_text(value)) for value in values}) == 1


def _matches(ours: list[Key], theirs: list[Key]) -> list[tuple[int, int]]:
    """Indexes of equal keys, in order. Where there is a choice, the latest of ours is taken."""
    if theirs[: len(ours)] == ours:
        return [(index, index) for index in range(len(ours))]
    blocks = SequenceMatcher(None, ours[::-1], theirs[::-1], autojunk=False).get_matching_blocks()
    return sorted(
        (len(ours) - 1 - mine - step, len(theirs) - 1 - other - step)
        for mine, other, size in blocks
        for step in range(size)
    )
