"""Reading the records of one file, some of which only make sense together."""

from collections.abc import Iterator
from typing import Any

from agentregress.conversations import plain, tables
from agentregress.conversations.formats import Item, message_row, read_record
from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.messages import name_results
from agentregress.conversations.model import Conversation, Message, Rejected
from agentregress.conversations.transcript import entries_of
from agentregress.conversations.values import Record, label
from agentregress.conversations.vendors import langsmith
from agentregress.errors import InputError

Numbered = tuple[int | None, Item]  # with the index of its record, unless it was the whole file


class RecordReader:
    """Joins messages that are a record each, a run and its later update, and the consecutive calls of a log.

    Give it every record in order, and then call `finish`.
    """

    def __init__(self, mapping: FieldMapping | None = None) -> None:
        self._mapping = mapping
        self._messages: dict[str | None, list[Record]] = {}
        self._has_others = False
        self._runs: dict[str | None, Record] = {}
        self._call: tuple[int | None, Conversation] | None = None

    def read(self, record: Any, index: int | None) -> list[Numbered]:
        """`record` is JSON data, or a conversation that was decoded directly. Raises `InputError`."""
        mapping = self._mapping
        if isinstance(record, dict):
            if mapping and (mapped := plain.apply_mapping(mapping, record)):
                record, mapping = mapped, None
            if row := self._row(record):
                self._messages.setdefault(tables.session_of_row(row), []).append(row)
                return []
            if langsmith.is_run(record) and (record := self._whole_run(record)) is None:
                return []
        items = (
            [record] if isinstance(record, Conversation) else list(read_record(record, mapping, index or 0))
        )
        self._has_others = True
        if len(items) == 1 and isinstance(call := items[0], Conversation):
            return self._join_calls(index, call, record)
        return [*self._release(), *((index, item) for item in items)]

    def finish(self) -> Iterator[Numbered]:
        yield from self._release()
        for run in self._runs.values():
            yield from ((None, item) for item in read_record(run))
        if None in self._messages:
            self._messages |= tables.split_by_id(self._messages.pop(None))
        for id, rows in self._messages.items():
            try:
                yield None, tables.conversation_of_rows(rows)
            except InputError as error:
                yield None, Rejected(f"conversation {id or 'with no id'}", str(error))

    def _row(self, record: Record) -> Record | None:
        """Among whole conversations, a record with a role is a model's response rather than a row."""
        row = message_row(record)
        if self._has_others and not self._messages:
            return row if tables.session_of_row(row) else None
        lacks_role = None in self._messages and "content" in record and "messages" not in record
        return row or (record if lacks_role else None)

    def _whole_run(self, run: Record) -> Record | None:
        """The run with its other half, or None while that may be still to come."""
        id = label(run, "id")
        if id in self._runs:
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


def _extends(later: list[Message], earlier: list[Message]) -> bool:
    first, second = ([entry.key for entry in entries_of(messages)] for messages in (earlier, later))
    return earlier[-1].role == "assistant" and len(second) > len(first) and second[: len(first)] == first
