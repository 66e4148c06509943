"""Span attributes: OpenInference, every generation of `gen_ai.*`, and those of some frameworks."""

import re
from typing import Any

from agentregress.conversations.messages import parse_messages
from agentregress.conversations.model import Message, as_data, as_text
from agentregress.conversations.parts import HIDDEN, unwrap_parts
from agentregress.conversations.payloads import (
    completion_messages,
    prompt_messages,
    request_messages,
    system_messages,
)
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.spans import KINDS, Kind, Span
from agentregress.conversations.tool_results import gemini_value
from agentregress.conversations.values import (
    SESSION_KEYS,
    Record,
    as_list,
    as_record,
    label,
    labels_in,
    nest,
    pick,
    records_in,
    unwrap,
)
from agentregress.conversations.vendors.metadata import add_metadata

Event = tuple[str, Record]

# Each in order of trust. A span that has several says the same in each, so only the first is read.
_INPUT_MESSAGES = ("llm.input_messages", "gen_ai.input.messages", "gen_ai.prompt", "llm.prompts")
_OUTPUT_MESSAGES = ("llm.output_messages", "gen_ai.output.messages", "gen_ai.completion", "llm.completions")
_INPUTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "gen_ai.tool.arguments", "gen_ai.tool.input"),
    *("tool_arguments", "ai.toolCall.args", "ai.toolCall.input", "gcp.vertex.agent.tool_call_args"),
    *("input.value", "ai.prompt.messages", "ai.prompt", "gcp.vertex.agent.llm_request"),
    *("langfuse.observation.input", "langfuse.trace.input", "traceloop.entity.input", "mlflow.spanInputs"),
    *("request_data", "gen_ai.request.messages", "gen_ai.input", "input"),
)
_OUTPUTS = (
    *("gen_ai.tool.call.result", "gen_ai.tool.result", "gen_ai.tool.output", "tool_response"),
    *("ai.toolCall.result", "ai.toolCall.output", "gcp.vertex.agent.tool_response", "output.value"),
    *("gcp.vertex.agent.llm_response", "langfuse.observation.output", "langfuse.trace.output"),
    *("traceloop.entity.output", "mlflow.spanOutputs", "response_data", "gen_ai.output"),
    *("pydantic_ai.all_messages", "all_messages_events", "final_result", "output"),
)
_KINDS = (
    *("openinference.span.kind", "langfuse.observation.type", "gen_ai.operation.name", "traceloop.span.kind"),
    *("langsmith.span.kind", "mlflow.spanType", "llm.request.type"),
)
# Each holds an object, or is the prefix of an attribute for each entry.
_METADATA = (
    *("metadata", "langsmith.metadata", "traceloop.association.properties", "ai.telemetry.metadata"),
    *("langfuse.trace.metadata", "langfuse.observation.metadata"),
)
_SESSIONS = (
    *("session.id", "langfuse.session.id", "gen_ai.conversation.id", "gen_ai.session.id"),
    "gcp.vertex.agent.session_id",
    *(f"{prefix}.{key}" for prefix in _METADATA if not prefix.startswith("langfuse") for key in SESSION_KEYS),
)
_TOOL_NAMES = ("tool.name", "gen_ai.tool.name", "ai.toolCall.name")
_CALL_IDS = ("gen_ai.tool.call.id", "ai.toolCall.id", "tool.id", "tool_call.id")
_MODELS = ("llm.model_name", "gen_ai.response.model", "gen_ai.request.model", "ai.model.id")
_IS_ERROR = re.compile(r'"is_error": ?true')
CONTENT_KEYS = frozenset((*_INPUTS, *_OUTPUTS, *_INPUT_MESSAGES, *_OUTPUT_MESSAGES))
_INSIDE_CONTENT = tuple(f"{key}." for key in CONTENT_KEYS)


def describe(span: Span, attributes: Record) -> None:
    """Add what the attributes say about `span`, content apart, to what is known already."""
    if span.kind in ("step", "plumbing"):
        span.kind = _kind(attributes) or span.kind
    if span.kind == "tool":
        span.name = label(attributes, *_TOOL_NAMES, "traceloop.entity.name") or span.name
        span.call_id = span.call_id or label(attributes, *_CALL_IDS)
        status = label(attributes, "gen_ai.tool.status", "otel.status_code") or ""
        span.failed |= status.lower() == "error" or bool(attributes.get("error.type"))
    metadata = as_record(attributes.get("metadata"))
    span.session_id = span.session_id or label(attributes, *_SESSIONS) or label(metadata, *SESSION_KEYS)
    span.user_id = span.user_id or label(attributes, "user.id", "langfuse.user.id", "enduser.id")
    span.tags = span.tags or labels_in(pick(attributes, "tag.tags", "langfuse.trace.tags"))
    span.environment = span.environment or label(
        attributes, "langfuse.environment", "deployment.environment.name", "deployment.environment"
    )
    span.release = span.release or label(attributes, "langfuse.release", "service.version")
    span.model = span.model or label(attributes, *_MODELS)
    note_metadata(span, attributes)


def note_metadata(span: Span, attributes: Record) -> None:
    """Add the application's metadata, and any replay mark. What users and tools wrote is never a mark."""
    about = {key: value for key, value in attributes.items() if not key.startswith(_INSIDE_CONTENT)}
    span.tags = with_replay_tag(span.tags, about)
    if keys := [key for key in about if key.startswith(_METADATA)]:
        for name in _METADATA:
            entries = {key[len(name) + 1 :]: about[key] for key in keys if key.startswith(f"{name}.")}
            if name.startswith("langfuse"):  # its SDK writes each value as JSON
                entries = {key: as_data(as_text(value)) for key, value in entries.items()}
            add_metadata(span, as_record(about.get(name)) | as_record(nest(entries)))


def _kind(attributes: Record) -> Kind | None:
    if attributes.get("gen_ai.operation.name") == "create_agent":
        return None
    for key in _KINDS:
        if (written := (label(attributes, key) or "unknown").strip('"').lower()) != "unknown":
            return KINDS.get(written, "step")
    if operation := label(attributes, "ai.operationId"):
        return "tool" if operation == "ai.toolCall" else "aside" if "embed" in operation.lower() else "model"
    if label(attributes, *_TOOL_NAMES):
        return "tool"
    if label(attributes, *_MODELS) or any(
        key.startswith(_INPUT_MESSAGES + _OUTPUT_MESSAGES) for key in attributes
    ):
        return "model"
    return None if CONTENT_KEYS.isdisjoint(attributes) else "step"


def content_of(attributes: Record, events: list[Event], kind: Kind) -> tuple[Any, Any]:
    """The raw input and output of a span."""
    logged = [(label(event, "event.name") or "", event) for event in records_in(attributes.get("events"))]
    said: list[Record] = []
    chosen: list[Record] = []
    for name, fields in events + logged:
        if name == "gen_ai.choice":
            chosen.append(event_message(name, fields))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            said.append(event_message(name, fields))
        elif name.startswith("gen_ai."):
            attributes = {**fields, **attributes}
    if kind == "tool":  # there, the message event is the arguments and the choice is the result
        arguments = _value(attributes, _INPUTS + _INPUT_MESSAGES, said)
        result = _value(attributes, _OUTPUTS + _OUTPUT_MESSAGES, chosen)
        return arguments, gemini_value(result) if "gcp.vertex.agent.tool_response" in attributes else result
    given = _messages(attributes, _INPUT_MESSAGES, "user") or said or _raw(attributes, _INPUTS)
    returned = _messages(attributes, _OUTPUT_MESSAGES, "assistant") or chosen or _raw(attributes, _OUTPUTS)
    if reply := pick(attributes, "ai.response.text", "ai.response.object", "ai.result.text"):
        returned = {"role": "assistant", "content": reply}
    if calls := pick(attributes, "ai.response.toolCalls", "ai.result.toolCalls"):
        returned = {"role": "assistant", "content": reply, "tool_calls": calls}
    return given, returned


def fill(span: Span, attributes: Record, events: list[Event], error: str | None = None) -> Span:
    if span.kind == "plumbing" and any(name.startswith("gen_ai.") for name, _ in events):
        span.kind = "step" if "event_loop.cycle_id" in attributes else "model"
    span.fill(*content_of(attributes, events, span.kind), error)
    if span.kind == "step":  # there, OpenInference lists only the first of the messages in the input
        span.input = request_messages(_raw(attributes, _INPUTS)) or span.input
    if span.kind == "model":
        # A table may have cut short or garbled the messages, and still hold the request and response.
        span.input = span.input or prompt_messages(_raw(attributes, _INPUTS))
        if not any(message.content or message.tool_calls for message in span.output):
            span.output = completion_messages(_raw(attributes, _OUTPUTS)) or span.output
        span.input, span.output = _as_turns(span.input), _as_turns(span.output)
        _mark_failures(span.input, _raw(attributes, _INPUTS))
    if span.input and span.input[0].role != "system":
        span.input = _instructions(attributes, events) + span.input
    return span


def _as_turns(messages: list[Message]) -> list[Message]:
    """Each call of one reply of the Responses API is recorded as a message of its own."""
    turns: list[Message] = []
    for message in messages:
        if message.tool_calls and not message.content and turns and turns[-1].role == message.role:
            turns[-1].tool_calls = turns[-1].tool_calls + message.tool_calls
        else:
            turns.append(message)
    return turns


def _mark_failures(messages: list[Message], request: Any) -> None:
    """OpenInference's messages have no place for the `is_error` of the request that it also records."""
    if isinstance(request, str) and _IS_ERROR.search(request):
        failed = {one.tool_call_id for one in request_messages(request) if one.is_error} - {None}
        for message in messages:
            message.is_error |= message.tool_call_id in failed


def _instructions(attributes: Record, events: list[Event]) -> list[Message]:
    places = (attributes, *(fields for _, fields in events))
    found = next(filter(None, (place.get("gen_ai.system_instructions") for place in places)), None)
    return system_messages({"system": found}) if found else []


def event_message(name: str, fields: Record) -> Record:
    """The message of a `gen_ai.ROLE.message` or `gen_ai.choice` event."""
    fields = as_record(fields.get("gen_ai.event.content")) or as_record(nest(fields))
    role = "assistant" if name == "gen_ai.choice" else name.split(".")[1]
    inner = pick(fields, "message", "content")
    if "role" in (whole := as_record(inner)) or (whole and isinstance(fields.get("message"), dict)):
        fields, inner = whole, whole.get("content")
    call_id = label(fields, "id", "tool_call_id") if role == "tool" else None
    return {"role": role, **fields, "message": None, "content": unwrap_parts(inner), "tool_call_id": call_id}


def _raw(attributes: Record, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = attributes.get(key)
        # Google's ADK writes `{}` under the keys that do not apply to a span.
        if value not in (None, "", HIDDEN) and not (value == "{}" and ".llm_" in key):
            return value
    return None


def _value(attributes: Record, keys: tuple[str, ...], events: list[Record]) -> Any:
    value = _raw(attributes, keys)
    return events[-1]["content"] if value is None and events else value


def _messages(attributes: Record, keys: tuple[str, ...], role: str) -> Any:
    for key in keys:
        start = key + "."
        spread = {name[len(start) :]: value for name, value in attributes.items() if name.startswith(start)}
        whole = attributes.get(key)
        value = nest(spread) if spread and not whole else unwrap(whole)
        if isinstance(value, dict) and "roles" in value:  # Arize's parallel arrays
            pairs = zip(as_list(value["roles"]), as_list(value.get("contents")), strict=False)
            return [{"role": role, "content": content} for role, content in pairs]
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            return [_message(item, role) for item in value] if spread or key[:4] == "llm." else value
        if value and not (isinstance(value, str) and key.endswith("messages")):
            return whole or value
    return None


def _message(item: Record, role: str) -> Record:
    if any("." in key for key in item):
        item = as_record(nest(item))
    item = as_record(pick(item, "message", "prompt", "completion")) or item
    content = None if item.get("content") == HIDDEN else unwrap_parts(item.get("content"))
    return {**item, "role": item.get("role") or role, "content": content}


def logged_messages(value: Any, role: str) -> list[Message]:
    """The messages of one side of an AWS log record, where each text is wrapped once more."""
    messages = []
    for item in records_in(as_record(value).get("messages")):
        content = item.get("content")
        inner = unwrap_parts(pick(content, "content", "message") if isinstance(content, dict) else content)
        nested = (prompt_messages if role == "user" else completion_messages)(inner)
        is_nested = (
            isinstance(inner, str) and isinstance(unwrap(inner), dict | list) and item.get("role") != "tool"
        )
        messages += (is_nested and nested) or parse_messages(
            {"role": item.get("role") or role, "content": inner}
        )
    return messages
