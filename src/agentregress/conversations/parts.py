"""The parts of a message: text, tool calls and tool results, as any vendor writes them."""

from collections.abc import Iterator
from typing import Any

from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.conversations.values import Record, as_record, label, nest, pick, unwrap

Part = str | ToolCall | Message  # the message is a tool result

_TEXT = {"text", "input_text", "output_text", "refusal", "user_prompt", "system_prompt"}
_UNSAID = {
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text", "reasoning_content"),
    *("step_start", "item_reference", "compaction", "remove"),
    *("mcp_list_tools", "mcp_approval_request", "mcp_approval_response"),
    *("tool_approval_request", "tool_approval_response"),
}
_MEDIA = ("image", "audio", "video", "document", "file", "blob", "uri", "inline_data", "inlineData")
_CALL_ENDINGS = ("_call", "tool_use")
_RESULT_ENDINGS = (
    *("tool_result", "tool_return", "tool_error", "function_result"),
    *("_call_output", "_call_response", "_call_result"),
)
_FAILURES = {
    *("error", "failed", "denied", "retried"),
    *("output-error", "output-denied", "tool-error", "retry-prompt"),
}
_FAILURE_ENDINGS = ("error-text", "error-json", "execution-denied", "tool_result_error")
_WRAPPINGS = ("text", "json", "content", "error-text", "error-json")
# Gemini, Bedrock and OpenInference name a part by its only key rather than by a type.
_KEYED = {
    "functionCall": "tool_call",
    "function_call": "tool_call",
    "toolUse": "tool_call",
    "tool_call": "tool_call",
    "functionResponse": "tool_result",
    "function_response": "tool_result",
    "toolResult": "tool_result",
    "toolInvocation": "dynamic_tool",
    "guardContent": "text",
    "citationsContent": "text",
    "reasoningContent": "reasoning",
    "cachePoint": "reasoning",
}
_CALL_IDS = ("tool_call_id", "call_id", "toolCallId", "tool_use_id", "toolUseId", "callId", "id")
_NAMES = ("name", "toolName", "tool_name", "tool")
HIDDEN = "__REDACTED__"  # what OpenInference records when told to hide content


def kind_of(block: Record) -> tuple[str | None, Record]:
    """Whether `block` is text, call, result, exchange (both), unsaid or media; and where its fields are."""
    if "message_content.type" in block or "message_content.text" in block:
        block = as_record(nest(block))
    if content := as_record(block.get("message_content")):
        block = block | content
    written = label(block, "type", "part_kind") or _type_by_keys(block)
    kind = written.replace("-", "_")
    for key in block:
        if key in _KEYED and isinstance(block[key], dict):
            kind, block = _KEYED[key], block[key]
            break
    if kind in _UNSAID or block.get("thought") is True:
        return "unsaid", block
    if kind.endswith(_RESULT_ENDINGS) or (kind == "retry_prompt" and block.get("tool_name")):
        return "result", block
    if kind in ("mcp_call", "dynamic_tool"):
        return "exchange", block
    if written.startswith("tool-") and kind != "tool_call":  # Vercel AI's UI types a part by its tool
        return "exchange", {"name": written.removeprefix("tool-"), **block}
    if kind.endswith(_CALL_ENDINGS) or "tool.name" in block or (kind == "function" and "id" in block):
        return "call", block
    if kind in _TEXT or (not kind and isinstance(block.get("text"), str)):
        return "text", block
    if any(f"_{word}" in f"_{kind}" or (not kind and block.get(word)) for word in _MEDIA):
        return "media", block
    return None, block


def _type_by_keys(block: Record) -> str:
    """AutoGen and the traces of Vercel AI give calls and results no type."""
    keys = block.keys()
    if keys >= {"toolCallId", "toolName"}:
        return "dynamic_tool"
    if keys == {"id", "name", "arguments"}:
        return "tool_call"
    return "tool_result" if keys >= {"call_id", "content", "is_error"} else ""


def is_parts(value: Any) -> bool:
    """Whether `value` is a list of parts rather than somebody's data."""
    return isinstance(value, list) and any(isinstance(item, dict) and kind_of(item)[0] for item in value)


def read_parts(content: Any) -> Iterator[Part]:
    """Reasoning is left out: nobody was told it. Media shows only in a message that holds nothing else."""
    blocks = [block for block in (content if isinstance(content, list) else [content]) if block is not None]
    media = 0
    for block in blocks:
        if not isinstance(block, dict):
            yield as_text(block)
            continue
        kind, fields = kind_of(block)
        if kind == "text":
            yield from _texts(pick(fields, "text", "content", "refusal", "value"))
        elif kind == "call":
            yield read_call(fields)
        elif kind == "result":
            yield read_result(fields)
        elif kind == "exchange":
            yield from read_exchange(fields)
        elif kind == "media" and (spoken := label(block, "transcript")):
            yield spoken
        elif kind == "media":
            media += 1
        elif kind is None and not (isinstance(content, list) and "type" in block and is_parts(content)):
            yield as_text(block)
        elif kind is None and isinstance(block.get("text"), str):  # a part of the application's own kind
            yield block["text"]
    if media and media == len(blocks):
        yield "[attachment]"


def _texts(value: Any) -> Iterator[Part]:
    if isinstance(value, dict | list):
        yield from read_parts(value.get("value", value) if isinstance(value, dict) else value)
    elif value != HIDDEN:
        yield as_text("" if value is None else value)


def read_exchange(block: Record) -> Iterator[Part]:
    """A call, and its result if that was logged with it."""
    yield (call := read_call(block))
    value = pick(block, "output", "result", "errorText", "error")
    failed = has_failed(block) or has_failed_inside(value)
    if value is not None or failed:
        yield Message("tool", result_text(value), [], call.id, call.name, failed)


def read_call(block: Record) -> ToolCall:
    if any("." in key for key in block):
        block = as_record(nest(block))
    block = as_record(block.get("tool_call")) or block
    function = as_record(pick(block, "function", "custom", "tool")) or block
    name = label(function, *_NAMES) or (label(block, "type") or "unknown").removesuffix("_call")
    arguments = pick(function, "arguments", "args", "input", "tool_kwargs", "tool_input", "action")
    return ToolCall.of(name, arguments, label(block, *_CALL_IDS))


def read_result(block: Record) -> Message:
    value = pick(block, "content", "output", "result", "response", "errorText", "error")
    failed = has_failed(block) or has_failed_inside(value)
    return Message("tool", result_text(value), [], label(block, *_CALL_IDS), label(block, *_NAMES), failed)


def has_failed(block: Record) -> bool:
    flagged = pick(block, "is_error", "isError", "tool_call_error", "error", "errorText")
    state = label(block, "status", "state", "outcome"), label(block, "type", "part_kind")
    return bool(flagged) or block.get("success") is False or not _FAILURES.isdisjoint(state)


def has_failed_inside(value: Any) -> bool:
    """MCP, Anthropic's own tools and the Vercel AI SDK mark a failure in the result's wrapping."""
    return isinstance(value, dict) and (
        value.get("isError") is True or (label(value, "type") or "").endswith(_FAILURE_ENDINGS)
    )


def result_text(value: Any) -> str:
    """What a tool returned, without the wrapping of the protocol that carried it."""
    if isinstance(value, str) and value.startswith('{"type": "function_result"'):
        value = unwrap(value)
    if isinstance(value, dict):
        if value.keys() in ({"type", "value"}, {"type", "text"}) and value["type"] in _WRAPPINGS:
            return result_text(pick(value, "value", "text"))
        if value.get("type") == "function_result":
            return result_text(value.get("result"))
        if value.keys() <= {"content", "isError", "is_error", "_meta"} and is_parts(value.get("content")):
            return result_text(value["content"])
    if isinstance(value, list) and value and all(map(_is_plain_block, value)):
        return " ".join(as_text(pick(block, "text", "json", "content") or "") for block in value)
    return "" if value is None else as_text(value)


def _is_plain_block(block: Any) -> bool:
    """Strict, because a tool's own rows may well have a field called `text`."""
    if not isinstance(block, dict):
        return False
    return block.keys() in ({"text"}, {"json"}) or (
        block.get("type") in ("text", "input_text", "output_text") and ("text" in block or "content" in block)
    )


def unwrap_parts(content: Any) -> Any:
    """Span attributes hold parts as JSON text. Text that is any other JSON stays as it was written."""
    data = unwrap(content) if isinstance(content, str) and content.startswith("[") else None
    if is_parts(data) and all(isinstance(item, dict) and kind_of(item)[0] for item in data or ()):
        return data
    return content
