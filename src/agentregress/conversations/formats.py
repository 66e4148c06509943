"""Recognising a record by its content."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from agentregress.conversations import plain, tables
from agentregress.conversations.assembly import assemble
from agentregress.conversations.headings import as_exchange, as_message, columns_of, with_usual_keys
from agentregress.conversations.mapped import apply_mapping, inner_records
from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.mapping_draft import advice
from agentregress.conversations.messages import is_message
from agentregress.conversations.model import Conversation, Feedback, Rejected, as_text
from agentregress.conversations.spans import Span
from agentregress.conversations.speakers import read_transcript
from agentregress.conversations.unknown import UnknownFieldError
from agentregress.conversations.values import SESSION_KEYS, Record, as_list, label, pick, unwrap
from agentregress.conversations.vendors import braintrust, claude, langfuse, langsmith, mlflow, otel, voice
from agentregress.conversations.vendors.bookkeeping import is_bookkeeping
from agentregress.conversations.vendors.ratings import is_rating, read_rating
from agentregress.errors import InputError
from agentregress.words import clip

Item = Conversation | Span | Feedback | Rejected

_PAGES = ("data", "items", "runs", "spans", "traces", "threads", "sessions", "conversations")
_LISTS = (*_PAGES, "results", "records", "rows", "simulations", "logs", "scores", "feedback")
_WHAT_IS_READ = (
    "AgentRegress reads chat messages, the exports of tracing services and voice platforms, "
    "and the logs of Claude Code."
)


def read_record(record: Any, mapping: FieldMapping | None = None, order: int = 0) -> Iterable[Item]:
    """What a decoded record, API row or page holds. `order` is its place in its file.

    Raises `InputError` if it is of no known shape. A bad row among good ones is a `Rejected`, whose place is
    the path to it within `record`.
    """
    try:
        return read_unexplained(record, mapping, order)
    except UnknownFieldError as error:
        raise explained(error, unwrap(record), mapping) from None


def explained(error: InputError, record: Any, mapping: FieldMapping | None) -> InputError:
    """`error`, with a mapping to start from if one could help."""
    return InputError(f"{error} {advice(record, mapping)}") if isinstance(error, UnknownFieldError) else error


def read_unexplained(record: Any, mapping: FieldMapping | None, order: int) -> Iterable[Item]:
    """Like `read_record`, but an `UnknownFieldError` is left for the caller to explain."""
    record = unwrap(record)
    if isinstance(record, list):
        if any(map(claude.is_line, record[:3])):
            return claude.read_lines(record)
        if _are_messages(record):
            return [plain.conversation_of({}, read_transcript(record))]
        if record and all(
            isinstance(text, str) and not isinstance(unwrap(text), dict | list) for text in record
        ):
            raise InputError(
                "a list of texts does not say who speaks. Put the lists under a key of an object, and give "
                "'messages', 'input' and 'output' under sources.files.mapping in agentregress.yaml."
            )
        return _read_rows(record, "", mapping)
    if not isinstance(record, dict):
        raise InputError(f"found {clip(as_text(record), 40)!r} where an object should be. {_WHAT_IS_READ}")
    if mapping and (inner := inner_records(mapping, record)) is not None:
        return _read_rows(
            inner, mapping.records or "", replace(mapping, records=None) if mapping.has_text else None
        )
    if mapping and (mapped := apply_mapping(mapping, record)) is not None:
        return [item for one in mapped for item in read_messages(one, None, order)]
    if (traced := _read_traced(record)) is not None:
        return _named(list(traced))
    return read_messages(record, mapping, order)


def read_messages(record: Record, mapping: FieldMapping | None, order: int) -> Iterable[Item]:
    """A record that is no vendor's: a message, a conversation, an exchange, or a page of records."""
    if message := message_row(record):
        return [plain.conversation_of(record, read_transcript(message))]
    key = _list_key(record)
    rows = record[key] if key else []
    if tabled := _read_message_table(record, record.get("messages") or rows):
        return tabled
    # These two keys may also hold the messages of one conversation.
    is_page = key in ("data", "conversations") and "messages" not in record and not _are_messages(rows)
    if not is_page and (exchange := plain.exchange_in(record := _with_exchange(record))):
        return [plain.read_exchange(record, *exchange, order)]
    if key and _are_messages(rows):
        return [plain.conversation_of(record, read_transcript(rows))]
    if key := key or _page_of_known(record):
        rows = record[key]
        return _in_thread(record, _read_rows(rows, key, mapping))
    if len(record) == 1 and isinstance(inner := next(iter(record.values())), dict | list) and inner:
        return read_unexplained(inner, mapping, order)
    if _is_keyed_by_id(record):
        return _read_rows([_with_id(key, one) for key, one in record.items() if one], "", mapping)
    columns = columns_of(tuple(record))
    if (
        (who := columns.role or columns.speaker)
        and columns.text
        and pick(record, *who, *columns.text) is None
    ):
        raise InputError(f"has nothing under '{who[0]}' or '{columns.text[0]}'. Fill it in or remove it.")
    keys = clip(", ".join(record), 120) or "no keys"
    text = mapping and (mapping.messages or mapping.input or mapping.content or mapping.records)
    unmapped = f"It has no '{text}' either. " if text else ""
    raise UnknownFieldError(f"unknown kind of record, an object with: {keys}. {unmapped}{_WHAT_IS_READ}")


def _page_of_known(record: Record) -> str | None:
    """The key of a list, under any name, of conversations or calls."""
    for key, rows in record.items():
        first = rows[0] if isinstance(rows, list) and rows else None
        if isinstance(first, dict) and (as_list(first.get("messages")) or voice.is_call(first)):
            return key
    return None


def _is_keyed_by_id(record: Record) -> bool:
    """Whether each field is a conversation. Ids have digits, unlike the names of a record's own fields."""
    lists = [one.get("messages") if isinstance(one, dict) else one for one in record.values()]
    are_chats = all(isinstance(one, list) and (not one or _are_messages(one)) for one in lists)
    return are_chats and any(lists) and any(map(str.isdigit, "".join(record)))


def _with_id(id: str, conversation: Record | list[Any]) -> Record:
    return {"id": id} | (conversation if isinstance(conversation, dict) else {"messages": conversation})


def _with_exchange(record: Record) -> Record:
    """`record` with the usual keys, if it is a question and its answer under other headings."""
    if "messages" in record:
        reply = label(record, *columns_of(tuple(record)).answer)
        return (
            {"response": reply} | record if reply and record.keys().isdisjoint(plain.REPLY_KEYS) else record
        )
    if plain.is_exchange(record):
        return with_usual_keys(record)
    return record if plain.exchange_in(record) else as_exchange(record) or record


def _list_key(record: Record) -> str | None:
    """Where a page has its rows. An empty list among the fields of some other record makes no page of it."""
    keys = [key for key in _LISTS if isinstance(record.get(key), list)]
    empty_page = next((key for key in keys if key in _PAGES or len(record) == 1), None)
    return next((key for key in keys if record[key]), empty_page)


def _read_message_table(page: Record, rows: Any) -> list[Conversation]:
    """Messages that each name their session, on a page that is no one conversation's. Else nothing."""
    if label(page, "id") or tables.session_of_row(page) or not isinstance(rows, list):
        return []
    sessions: dict[str | None, list[Record]] = {}
    for row in map(message_row, rows):
        if row is None or not (session := tables.session_of_row(row)):
            return []
        sessions.setdefault(session, []).append(row)
    if len(sessions) == 1 and "messages" in page:
        return []
    return [tables.conversation_of_rows(own) for own in sessions.values()]


def message_row(record: Any) -> Record | None:
    """`record` with the usual keys, if it is one message of a conversation whose others are records too."""
    if not isinstance(record, dict) or _is_traced(record):
        return None
    return as_message(record) or (with_usual_keys(record) if is_message(record) else None)


def _are_messages(rows: list[Any]) -> bool:
    return bool(rows) and is_message(rows[0]) and not _is_traced(rows[0])


def _is_traced(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    is_span = (langfuse.is_observation, langsmith.is_run, otel.is_span, voice.is_call, mlflow.is_trace)
    return "messages" in record or ("role" not in record and any(test(record) for test in is_span))


def _read_traced(record: Record) -> Iterable[Item] | None:
    has_messages = isinstance(record.get("messages"), list)
    if not has_messages and langfuse.is_observation(record):
        return langfuse.read_observation(record)
    if call := record if voice.is_call(record) else voice.call_of_webhook(record):
        return [voice.read_call(call)]
    if has_messages and any(map(claude.is_line, record["messages"][:3])):
        own_id = label(record, "id", *SESSION_KEYS)
        return [replace(one, id=own_id or one.id) for one in claude.read_lines(record["messages"])]
    if has_messages and "run_type" not in record:
        return None
    if is_bookkeeping(record):
        return []
    if mlflow.is_trace(record):
        return mlflow.read_trace(record)
    if mlflow.is_span(record):
        return mlflow.read_span(record)
    if braintrust.is_span(record):
        return braintrust.read_span(record)
    if braintrust.is_page(record):
        return _read_rows(record["events"], "events", None)
    if langsmith.is_run(record):
        return langsmith.read_run(record)
    if langsmith.is_batch(record):
        return (item for run in langsmith.runs_in(record) for item in langsmith.read_run(run))
    if otel.is_export(record):
        return (item for span in otel.spans_in(record) for item in otel.read_span(span))
    if is_rating(record):
        return [read_rating(record)]
    if langfuse.is_trace(record):
        return langfuse.read_trace(record)
    # An application's own log of a call may name the span that it was made in.
    is_span = otel.is_span(record) and (otel.has_attributes(record) or not plain.is_exchange(record))
    return otel.read_span(record) if is_span else None


def _named(items: list[Item]) -> list[Item]:
    """A trace with no id cannot be joined to anything, so it is a conversation already."""
    spans = [item for item in items if isinstance(item, Span) and not item.trace_id]
    if not spans:
        return items
    ratings = [item for item in items if isinstance(item, Feedback)]
    others = [item for item in items if not isinstance(item, Span | Feedback) or item.trace_id]
    return [*assemble(spans, ratings), *others]


def _read_rows(rows: list[Any], path: str, mapping: FieldMapping | None) -> Iterator[Item]:
    for index, row in enumerate(rows):
        try:
            for item in list(read_record(row, mapping, index)):
                yield (
                    replace(item, place=f"{path}[{index}].{item.place}")
                    if isinstance(item, Rejected)
                    else item
                )
        except InputError as error:
            yield Rejected(f"{path}[{index}]", str(error))


def _in_thread(page: Record, items: Iterable[Item]) -> Iterator[Item]:
    """The export of a thread may name it once, above its runs."""
    thread = label(page, "thread_id", "session_id", "sessionId")
    for item in items:
        if isinstance(item, Span):
            item.session_id = item.session_id or thread
        yield item
