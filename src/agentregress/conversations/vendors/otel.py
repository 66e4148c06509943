"""OpenTelemetry: OTLP, SDK dumps, Jaeger, log records, and the span tables of Phoenix and Arize."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from agentregress.conversations.dates import moment
from agentregress.conversations.messages import parse_messages
from agentregress.conversations.model import Feedback, stable_hash
from agentregress.conversations.spans import Span
from agentregress.conversations.values import (
    Record,
    as_record,
    flatten,
    label,
    nest,
    pick,
    records_in,
    unwrap,
)
from agentregress.conversations.vendors import conventions
from agentregress.conversations.vendors.ratings import read_rating

_RESOURCES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_SPAN_IDS = ("span_id", "spanId", "spanID", "context.span_id")
_TRACE_IDS = ("trace_id", "traceId", "traceID", "context.trace_id")
_PARENT_IDS = ("parent_span_id", "parentSpanId", "parent_id", "parentId")
_STARTS = ("start_time", "startTimeUnixNano", "start_time_unix_nano", "startTime", "start_timestamp")
_ENDS = ("end_time", "endTimeUnixNano", "end_time_unix_nano", "endTime", "end_timestamp")
_TIMES = ("timeUnixNano", "time_unix_nano", "observedTimeUnixNano", "timestamp")
_OPEN_INFERENCE_KINDS = (
    *("LLM", "TOOL", "AGENT", "CHAIN", "RETRIEVER"),
    *("RERANKER", "EMBEDDING", "GUARDRAIL", "EVALUATOR"),
)
_BASE64_ID = re.compile(r"[\w+/]{11}=|[\w+/]{22}==", re.ASCII)
_RATING_COLUMN = re.compile(
    r"(?:eval|annotation|trace_eval|session_eval)\.([^.]+)\.(label|score|explanation)"
)
_NOTHING = ("None", "nan", "NaN", "<NA>", "NaT")  # what pandas leaves in an empty cell of text


def is_export(record: Record) -> bool:
    is_jaeger = isinstance(record.get("processes"), dict) and isinstance(record.get("spans"), list)
    return is_jaeger or isinstance(pick(record, *_RESOURCES), list)


def is_span(record: Record) -> bool:
    if any(key in record for key in _SPAN_IDS) or "span_id" in as_record(record.get("context")):
        return True
    if "attributes" in record and any(key in record for key in ("name", "span_kind", *_TRACE_IDS)):
        return True
    return any(key.startswith(("attributes.", "llm.input_messages")) for key in record)


def has_attributes(record: Record) -> bool:
    return any(key.startswith(("attributes", "span_attributes", "llm.", "gen_ai.")) for key in record)


def spans_in(export: Record) -> Iterator[Record]:
    """The span and log records of an OTLP document or a Jaeger trace, each with its resource."""
    processes = as_record(export.get("processes"))
    for span in records_in(export.get("spans")):
        yield {"process": processes.get(label(span, "processID") or ""), **span}
    for batch in records_in(pick(export, *_RESOURCES)):
        for scope in records_in(pick(batch, *_SCOPES)):
            for record in records_in(pick(scope, "spans", "logRecords", "log_records")):
                yield {"resource": batch.get("resource"), **record}


def read_span(record: Record) -> Iterator[Span | Feedback]:
    is_table = "context.span_id" in record or "context.trace_id" in record
    if is_table:
        record = {key: value for key, value in record.items() if value not in _NOTHING}
    ids = record | as_record(pick(record, "context", "spanContext"))
    own = _id(pick(ids, *_SPAN_IDS, "id"), 16) or stable_hash(record)[:16]
    trace_id = _id(pick(ids, *_TRACE_IDS), 32) or own
    attributes = _attributes_of(record)
    if "body" in record and not pick(record, *_STARTS):
        yield from _read_log(record, attributes, trace_id, own)
        return
    status = as_record(record.get("status"))
    code = label(status, "code", "status_code") or label(record, "status_code", "statusCode", "status") or ""
    is_arize = any(key in record for key in ("annotations", "evaluations", "trace_annotations"))
    span = Span(
        trace_id,
        own,
        "plumbing",
        label(record, "name", "operationName") or "",
        _parent(record),
        started_at=moment(pick(record, *_STARTS)),
        ended_at=moment(pick(record, *_ENDS)),
        failed=code == "2" or code.upper().endswith("ERROR"),
        source="arize" if is_arize else "phoenix" if is_table or "span_kind" in record else "otel",
    )
    conventions.describe(span, attributes)
    events = [
        (label(event, "name", "event_name") or "", _attributes(event.get("attributes")))
        for event in records_in(pick(record, "events", "span_events"))
    ]
    error = label(status, "message", "description") or label(record, "status_message")
    raised = next((fields for name, fields in events if name == "exception"), {})
    error = error or label(raised, "exception.message")
    yield conventions.fill(span, attributes, events, error)
    yield from _ratings(record, span)


def _attributes_of(record: Record) -> Record:
    resource = as_record(record.get("resource"))
    attributes = _attributes(resource.get("attributes", resource))
    attributes |= _attributes(
        record.get("resource_attributes") or as_record(record.get("process")).get("tags")
    )
    attributes |= _attributes(pick(record, "attributes", "span_attributes", "tags"))
    columns = {key.removeprefix("attributes."): value for key, value in record.items() if "." in key}
    attributes |= _attributes({key: _cell(key, value) for key, value in columns.items()})
    kind = (label(record, "span_kind", "spanKind", "kind") or "").upper()
    if kind in _OPEN_INFERENCE_KINDS:
        attributes.setdefault("openinference.span.kind", kind)
    return attributes


def _cell(key: str, value: Any) -> Any:
    """A column such as `attributes.gen_ai` holds a whole namespace, which CSV has turned into text."""
    return value if "." in key or key in conventions.CONTENT_KEYS else as_record(value) or value


def _attributes(value: Any) -> Record:
    """Attributes under dotted keys, from OTLP's list, a flat object or a nested one."""
    value = unwrap(value)
    if isinstance(value, list):
        value = {str(pair.get("key")): _any_value(pair.get("value")) for pair in records_in(value)}
    flat: Record = {}
    for key, item in as_record(value).items():
        if isinstance(item, dict):
            flat |= _namespace(key, item)
        elif item is not None:
            flat[key] = item
    return flat


def _namespace(key: str, fields: Record) -> Record:
    """`fields` under dotted keys, except that content which is itself an object stays whole."""
    if key in conventions.CONTENT_KEYS and not fields.keys() & {"value", "mime_type", "messages", "0"}:
        return {key: fields}
    if key.count(".") > 1 or key.endswith(".value"):
        return flatten(fields, key + ".") | {key: fields}
    return _attributes({f"{key}.{name}": item for name, item in fields.items()})


def _any_value(value: Any) -> Any:
    if not isinstance(value, dict) or not all(key.endswith(("Value", "_value")) for key in value):
        return value
    kind, inner = next(((key, item) for key, item in value.items() if item is not None), ("", None))
    if kind.startswith("array"):
        return [_any_value(item) for item in records_in(as_record(inner).get("values"))]
    if kind.startswith("kvlist"):
        pairs = records_in(as_record(inner).get("values"))
        return {str(pair.get("key")): _any_value(pair.get("value")) for pair in pairs}
    return inner


def _id(value: Any, digits: int) -> str | None:
    """Ids are hexadecimal, but SDK objects hold them as numbers and protobuf's JSON as base64."""
    if isinstance(value, int):
        return f"{value:0{digits}x}" if value else None
    text = label({"id": value}, "id") or ""
    if _BASE64_ID.fullmatch(text) and "_" not in text:
        text = base64.b64decode(text).hex()
    return None if text in ("", "0" * digits) else text.removeprefix("0x")


def _parent(record: Record) -> str | None:
    links = [as_record(pick(record, "parent", "parentSpanContext")), *records_in(record.get("references"))]
    return _id(
        pick(record, *_PARENT_IDS) or next(filter(None, (pick(link, *_SPAN_IDS) for link in links)), None), 16
    )


def _read_log(record: Record, attributes: Record, trace_id: str, parent_id: str) -> Iterator[Span]:
    name = label(record, "eventName", "event_name") or label(attributes, "event.name") or ""
    body, time = as_record(_any_value(record["body"])), pick(record, *_TIMES)
    span = Span(
        trace_id, f"{parent_id}:{time}:{stable_hash([name, body])[:8]}", "log", "", parent_id, source="otel"
    )
    span.started_at = span.ended_at = moment(time)
    span.session_id = label(attributes, "session.id", "gen_ai.conversation.id")
    conventions.note_metadata(span, attributes)
    if name == "gen_ai.choice":
        span.output = parse_messages(conventions.event_message(name, body))
    elif name.startswith("gen_ai.") and name.endswith(".message"):
        span.input = parse_messages(conventions.event_message(name, body))
    elif name.startswith("gen_ai."):
        conventions.fill(span, attributes | _attributes(body), [])
    else:
        span.input = conventions.logged_messages(body.get("input"), "user")
        span.output = conventions.logged_messages(body.get("output"), "assistant")
    if span.input or span.output:
        yield span


def _ratings(record: Record, span: Span) -> Iterator[Feedback]:
    """Arize gives them with the span: as lists over REST, and as columns in a table."""
    found = [
        one
        for key in ("annotations", "trace_annotations", "evaluations")
        for one in records_in(record.get(key))
    ]
    columns = {
        f"{match[1]}.{match[2]}": value
        for key, value in record.items()
        if (match := _RATING_COLUMN.fullmatch(key))
    }
    found += [{"name": name, **fields} for name, fields in as_record(nest(columns)).items()]
    for rating in found:
        id = f"{span.span_id}:{label(rating, 'name')}"
        yield read_rating({**rating, "id": id}, trace_id=span.trace_id, span_id=span.span_id)
