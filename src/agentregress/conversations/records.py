"""Reading the records of one file, some of which only make sense together."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any

from agentregress.conversations import plain, tables
from agentregress.conversations.doubts import grouping_column, unread_fields
from agentregress.conversations.formats import (
    Item,
    explained,
    message_row,
    read_messages,
    read_record,
    read_unexplained,
)
from agentregress.conversations.headings import columns_of, phone_call_of, with_usual_keys
from agentregress.conversations.mapped import apply_mapping, inner_records
from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.mapping_draft import MOST_ITEMS, advice, best_sample, is_flat
from agentregress.conversations.messages import is_message, name_results
from agentregress.conversations.model import Conversation, Message, Rejected
from agentregress.conversations.row_order import runs_backwards
from agentregress.conversations.spans import Span
from agentregress.conversations.time_column import current_column
from agentregress.conversations.transcript import entries_of
from agentregress.conversations.unknown import UnknownFieldError
from agentregress.conversations.values import Record, label
from agentregress.conversations.vendors import claude, langfuse, langsmith, voice
from agentregress.conversations.vendors.bookkeeping import is_bookkeeping
from agentregress.errors import InputError

Numbered = tuple[int | None, Item]  # with the index of its record, unless it was the whole file


class RecordReader:
    """Joins messages that are a record each, a run and its later update, the webhooks of a call, and the
    consecutive calls of a log.

    Give it every record in order, and then call `finish`. `look_ahead` gives the file's records from its
    start, to draft a mapping from.
    """

    def __init__(
        self, mapping: FieldMapping | None = None, look_ahead: Callable[[], Iterable[Any]] = tuple
    ) -> None:
        self._look_ahead = look_ahead
        self.has_bookkeeping = False  # records of a known format that hold no turns
        self.warnings: dict[str, str] = {}  # by the key that each is about
        self._mapping = mapping
        self._messages: dict[str | None, list[Record]] = {}
        self._last_session: str | None = None
        self._unsure: set[str | None] = {None}  # and each session that a row with no id follows
        self._headings: set[str] = set()  # of those rows, before the usual keys were added
        self._advice_for: dict[tuple[str, ...], str] = {}  # by the headings of a row
        self._has_others = False
        self._has_agent = False
        self._user_turns = 0  # before the agent's first
        self._runs: dict[str, Record] = {}
        self._call: tuple[int | None, Conversation] | None = None
        self._sessions = claude.Sessions()
        self._webhooks: dict[str, Conversation] = {}

    def read(self, record: Any, index: int | None) -> list[Numbered]:
        """`record` is JSON data, or a conversation that was decoded directly. Raises `InputError`."""
        mapping = self._mapping
        if not (mapping and isinstance(record, dict)) or (inner := inner_records(mapping, record)) is None:
            return self._read_explaining(record, index)
        self.has_bookkeeping |= not inner
        items: list[Numbered] = []
        for place, one in enumerate(inner):
            try:
                items += self._read_explaining(one, index if len(inner) == 1 or index is not None else place)
            except InputError as error:
                items.append((index, Rejected(f"{mapping.records}[{place}]", str(error))))
        return items

    @property
    def held_rows(self) -> Iterator[Record]:
        return (row for rows in self._messages.values() for row in rows)

    def finish(self) -> Iterator[Numbered]:
        yield from self._release()
        for run in self._runs.values():
            yield from ((None, item) for item in read_record(run))
        yield from ((None, one) for one in (*self._sessions.finish(), *self._webhooks.values()))
        if None in self._messages:
            self._messages |= tables.split_by_id(self._messages.pop(None))
        current_column().is_newest_first = any(map(runs_backwards, self._messages.values()))
        for id, rows in self._messages.items():
            try:
                if id in self._unsure and None in self._messages and len(self._messages) > 1:
                    raise InputError(
                        "some rows name their conversation and others do not, as after merged cells. "
                        "Put the id on every row."
                    )
                conversation = tables.conversation_of_rows(rows)
            except InputError as error:
                reason = explained(error, self._as_written(rows), self._mapping)
                yield None, Rejected(f"conversation {id or 'with no id'}", str(reason))
                continue
            self._note_unread(rows, conversation.messages)
            self._count_turns(conversation)
            if id is None and (key := grouping_column(rows)):
                self.warnings[key] = (
                    f"all rows were read as one conversation, but '{key}' seems to name several. If so, "
                    "call it 'conversation_id', or give it as 'id' under sources.files.mapping."
                )
            yield None, conversation
        if self._user_turns > 1 and not self._has_agent:
            self.warnings["role"] = (
                f"all {self._user_turns} turns were read as the user's, so there is nothing to check. If "
                "some are the agent's, give 'role' and 'roles', or 'input' and 'output', under "
                "sources.files.mapping in agentregress.yaml."
            )

    def _count_turns(self, item: Item) -> None:
        if isinstance(item, Conversation) and not self._has_agent:
            self._user_turns += sum(message.role == "user" for message in item.messages)
            self._has_agent = any(message.role == "assistant" for message in item.messages)
        self._has_agent |= isinstance(item, Span)

    def _read_explaining(self, record: Any, index: int | None) -> list[Numbered]:
        try:
            if isinstance(record, list) and is_message(record):  # a role and a text
                record = {"role": record[0], "content": record[1]}
            if not isinstance(record, dict):
                return self._read_whole(record, index)
            if self._mapping and (mapped := apply_mapping(self._mapping, record)) is not None:
                self.has_bookkeeping |= not mapped
                return [item for one in mapped for item in self._read_mapped(one, index)]
            return self._read_object(record, index)
        except UnknownFieldError as error:
            raise InputError(f"{error} {self._advice(record)}") from None

    def _advice(self, record: Any) -> str:
        if not is_flat(record):
            return advice(record, self._mapping)
        if (keys := tuple(record)) not in self._advice_for:
            sample = best_sample(record, self._first_rows)
            if sample is record:
                return advice(record, self._mapping)
            self._advice_for[keys] = advice(sample, self._mapping)
        return self._advice_for[keys]

    @cached_property
    def _first_rows(self) -> list[Record]:
        return [one for one in islice(self._look_ahead(), MOST_ITEMS) if is_flat(one)]

    def _read_mapped(self, record: Record, index: int | None) -> list[Numbered]:
        if "messages" in record or "request" in record:
            return self._joined(list(read_messages(record, None, index or 0)), record, index)
        self._hold(message_row(record) or record, record)
        return []

    def _read_object(self, record: Record, index: int | None) -> list[Numbered]:
        if langfuse.is_observation(record):  # the commonest span, which none of the rest applies to
            return self._read_whole(record, index)
        if self._sessions.takes(record):
            self.has_bookkeeping = True
            self._sessions.add(record)
        elif is_bookkeeping(record):
            self.has_bookkeeping = True
        elif call := voice.call_of_webhook(record):
            self._keep_fullest(voice.read_call(call))
        elif row := self._row(record):
            self._hold(row, record)
        elif langsmith.is_run(record) or langsmith.is_batch(record):
            runs = [record] if langsmith.is_run(record) else langsmith.runs_in(record, self._runs)
            return [
                item
                for run in filter(None, map(self._whole_run, runs))
                for item in self._read_whole(run, index)
            ]
        else:
            try:
                return self._read_whole(record, index)
            except UnknownFieldError:
                if not (row := _unclear_row(record)):
                    raise
                self._hold(row, record)
        return []

    def _read_whole(self, record: Any, index: int | None) -> list[Numbered]:
        if isinstance(record, Conversation):
            return self._joined([record], record, index)
        return self._joined(list(read_unexplained(record, self._mapping, index or 0)), record, index)

    def _joined(self, items: list[Item], record: Any, index: int | None) -> list[Numbered]:
        self._has_others = True
        for item in () if self._has_agent else items:
            self._count_turns(item)
        only = items[0] if len(items) == 1 else None
        if isinstance(only, Conversation):
            if only is not record:
                self._note_unread(record, only.messages)
            return self._join_calls(index, only, record)
        if isinstance(only, Span) and only.source == "file":  # an exchange of a session
            self._note_unread(record, only.input + only.output)
        return [*self._release(), *((index, item) for item in items)]

    def _as_written(self, rows: list[Record]) -> list[Record]:
        return [{key: value for key, value in row.items() if key in self._headings} for row in rows]

    def _hold(self, row: Record, written: Record) -> None:
        self._headings.update(written)
        session = tables.session_of_row(row)
        if session is None and (call := phone_call_of(row)) in self._messages:
            session = call
        if session is None:
            self._unsure.add(self._last_session)
        self._last_session = session
        self._messages.setdefault(session, []).append(row)

    def _keep_fullest(self, call: Conversation) -> None:
        """The webhooks of one call each repeat what has been said so far."""
        self.has_bookkeeping = True
        known = self._webhooks.get(key := call.id or f"#{len(self._webhooks)}")
        if (call.messages or call.incomplete) and not (known and len(known.messages) > len(call.messages)):
            self._webhooks[key] = call

    def _note_unread(self, record: Any, messages: list[Message]) -> None:
        """A mapping that names the text has said that the other fields are not turns."""
        mapping = self._mapping
        if (mapping and (mapping.content or mapping.input)) or (
            isinstance(record, dict) and voice.is_call(record)
        ):
            return
        for key in unread_fields(record, messages) if isinstance(record, dict | list) else ():
            if key not in self.warnings and not (mapping and key in mapping.skip):
                record = self._as_written(record) if isinstance(record, list) and self._headings else record
                self.warnings[key] = (
                    f"'{key}' has words or tool calls that were not read as turns. If it holds turns, "
                    f"map it; if not, list it under 'skip'. {advice(record, mapping, skip=key)}"
                )

    def _row(self, record: Record) -> Record | None:
        """Among whole conversations, a record with a role is a model's response rather than a row."""
        row = message_row(record)
        if self._has_others and not self._messages:
            return row if tables.session_of_row(row) else None
        lacks_role = None in self._messages and "content" in record and "messages" not in record
        return row or (record if lacks_role else None)

    def _whole_run(self, run: Record) -> Record | None:
        """The run with its other half, or None while that may be still to come."""
        id = langsmith.own_id(run)
        if id and id in self._runs:
            return langsmith.merge_update(self._runs.pop(id), run)
        is_half = not run.get("run_type") or not (run.get("end_time") or run.get("outputs"))
        if id and is_half and ("operation" in run or "dotted_order" in run):
            self._runs[id] = run
            return None
        return run

    def _join_calls(self, index: int | None, call: Conversation, record: Any) -> list[Numbered]:
        """A log has a request and then its response, or calls that each repeat the one before."""
        is_logged = call.model or (isinstance(record, dict) and not plain.CALL_MARKS.isdisjoint(record))
        if self._call and is_logged and call.messages:
            held = self._call[1]
            if (
                all(one.role == "assistant" for one in call.messages)
                and held.messages[-1].role != "assistant"
            ):
                held.messages = name_results(held.messages + call.messages)
                return []
            if not call.id and held.user_id == call.user_id and _extends(call.messages, held.messages):
                held.messages = call.messages
                return []
        released = self._release()
        if is_logged and not call.id and any(one.role == "user" for one in call.messages):
            self._call = index, call
            return released
        return [*released, (index, call)]

    def _release(self) -> list[Numbered]:
        held, self._call = self._call, None
        return [held] if held else []


def _unclear_row(record: Record) -> Record | None:
    """A message of a session whose speaker is not known. Its conversation is refused whole, rather than
    read without it, and the mapping for it is drafted from all its rows."""
    row, columns = with_usual_keys(record), columns_of(tuple(record))
    has_text = label(record, *columns.text, *columns.tool)
    return row if has_text and is_flat(record) and tables.session_of_row(row) else None


def _extends(later: list[Message], earlier: list[Message]) -> bool:
    first, second = ([entry.key for entry in entries_of(messages)] for messages in (earlier, later))
    return earlier[-1].role == "assistant" and len(second) > len(first) and second[: len(first)] == first
