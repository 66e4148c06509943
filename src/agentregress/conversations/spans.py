"""The one span type that every vendor's records are mapped to."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

from agentregress.conversations.messages import is_message, parse_messages
from agentregress.conversations.model import Message, as_text
from agentregress.conversations.parts import HIDDEN, has_failed_inside, is_parts, result_text
from agentregress.conversations.payloads import (
    completion_messages,
    prompt_messages,
    reply_messages,
    request_messages,
    system_messages,
)
from agentregress.conversations.values import as_record, unwrap

Kind = Literal[
    "model",  # a call of a language model
    "tool",
    "step",  # an agent, a chain, or any other part of the application
    "aside",  # retrieval, embedding, a guardrail or an evaluator: nothing in or below it is a turn
    "plumbing",  # HTTP, queues and the like, which only hold the tree together
    "trace",  # what a vendor keeps about the trace as a whole; the vendor has no span of this id
    "log",  # content of its parent that was exported as a log record
]
KINDS: dict[str, Kind] = {
    **dict.fromkeys(("generation", "llm", "chat", "chat_model", "completion", "text_completion"), "model"),
    **dict.fromkeys(
        ("generate_content", "call_llm", "chat.completions", "chat.streaming_completions"), "model"
    ),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval", "reranker", "rerank", "embedding", "embeddings"), "aside"),
    **dict.fromkeys(("guardrail", "evaluator", "prompt", "parser"), "aside"),
}
NEVER = datetime.max.replace(tzinfo=UTC)

# Recorded as tools by the OpenAI Agents SDK and by ADK, beside the calls that they stand for.
_NOT_TOOLS = ("handoff to ", "(merged")
_TOOL_PREFIX = re.compile(
    r"(?:execute_tool|running tool|tool[ _-]call|tool)(?:: ?|\.)|execute_tool |function: ?", re.I
)

# What tracers record in place of content that they hid, dropped or could not serialise.
_STAND_IN = re.compile(
    rf'"?({HIDDEN}|<truncated due to size exceeding limit>|<(async_)?generator>|<[^\n]{{1,200}} at 0x\w+>)"?'
)


class Span(msgspec.Struct, omit_defaults=True, gc=False):
    """One span. It says nothing of where it was read, so the same span from two files encodes the same."""

    trace_id: str
    span_id: str
    kind: Kind = "step"
    name: str = ""  # of a tool span, the tool's
    parent_id: str | None = None
    child_ids: list[str] = []  # where the vendor lists them
    started_at: datetime | None = None
    ended_at: datetime | None = None
    order: int = 0  # its place among spans that have no time
    input: list[Message] = []
    output: list[Message] = []
    input_text: str | None = None  # an input that is not messages, such as a tool's arguments
    output_text: str | None = None
    call_id: str | None = None
    failed: bool = False
    source: str | None = None
    url: str | None = None  # only a path, where the record does not name its host
    session_id: str | None = None
    user_id: str | None = None
    tags: list[str] = []
    environment: str | None = None
    release: str | None = None
    model: str | None = None
    metadata: dict[str, Any] = {}  # the application's own

    def fill(self, given: Any, returned: Any, error: str | None = None) -> "Span":
        """Set the content from the raw input and output, which are read according to `kind`."""
        if self.kind in ("step", "tool") and (prefix := _TOOL_PREFIX.match(self.name)):
            self.kind, self.name = "tool", self.name[prefix.end() :]
        if self.kind == "tool" and self.name.startswith(_NOT_TOOLS):
            self.kind = "plumbing"
        if self.kind == "model" and "embed" in (self.model or ""):
            self.kind = "aside"
        if self.kind != "tool":
            given, returned = _recorded(given), _recorded(returned)
        if self.kind == "model" and self.failed and (returned == error or "error" in as_record(returned)):
            returned = None  # the provider's words, not the model's
        if self.kind == "model":
            self.input, self.output = prompt_messages(given), completion_messages(returned)
            if self.input and self.input[0].role != "system":  # the Responses API echoes its instructions
                self.input = system_messages({"system": as_record(returned).get("instructions")}) + self.input
        elif self.kind == "tool":
            self._fill_tool(unwrap(given), returned)
        elif self.kind != "aside":
            given, returned = unwrap(given), unwrap(returned)
            self.input, self.output = request_messages(given), reply_messages(returned)
            self.input_text = None if self.input else _text(given)
            self.output_text = None if self.output or returned == "null" else _text(returned)
        if self.failed and self.kind == "tool":
            self.output_text = self.output_text or error
        return self

    def _fill_tool(self, given: Any, returned: Any) -> None:
        self.input_text = _text(tool_arguments(given))
        data = unwrap(returned)
        if isinstance(data, dict) and data.keys() == {"output"}:
            data = returned = data["output"]
        wrapped = is_message(data) or (is_parts(data) and is_message(data[0]))
        wrapped = wrapped or (isinstance(data, list) and len(data) == 1 and is_message(data[0]))
        messages = reply_messages(data) if wrapped else []
        if len(messages) == 1 and messages[0].role == "tool":
            self.output_text, self.call_id = messages[0].content, self.call_id or messages[0].tool_call_id
            self.failed |= messages[0].is_error
        elif data is not None:
            self.output_text = result_text(data)
            self.failed |= has_failed_inside(data)


def tool_arguments(given: Any) -> Any:
    """The arguments of a tool, out of the wrapping that tracers put around a function's."""
    if isinstance(given, list) and len(given) == 1 and is_message(given[0]):
        message = parse_messages(given)[:1]
        return next(
            (one.tool_calls[0].arguments if one.tool_calls else unwrap(one.content) for one in message), None
        )
    if not isinstance(given, dict):
        return given
    if given.get("type") in ("tool_call", "tool_use"):
        return given.get("args", given.get("input"))
    if given.keys() >= {"args", "kwargs"} and not given["args"]:
        return given["kwargs"]
    if "input_str" in given:
        return as_record(given.get("inputs")) or unwrap(given["input_str"])
    if given.keys() == {"input"} and isinstance(inner := unwrap(given["input"]), dict):
        return inner
    return given


def conversation_id(trace: Iterable[Span]) -> str:
    """The session that the earliest span of a trace names, or else the trace's id."""
    first = min(trace, key=lambda span: (not span.session_id, span.started_at or NEVER, span.span_id))
    return first.session_id or first.trace_id


def _recorded(value: Any) -> Any:
    return None if isinstance(value, str) and _STAND_IN.fullmatch(value) else value


def _text(value: Any) -> str | None:
    return None if value in (None, "") else as_text(value)
