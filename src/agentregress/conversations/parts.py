"""The parts of a message: text, tool calls and tool results, as any vendor writes them."""

from collections.abc import Iterator
from typing import Any

from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.conversations.values import Record, as_record, label, nest, pick, unwrap

Part = str | ToolCall | Message  # the message is a tool result

_TEXT = {"text", "input_text", "output_text", "refusal", "user_prompt", "system_prompt"}
_THOUGHTS = {"thinking", "redacted_thinking", "reasoning", "step_start", "item_reference", "mcp_list_tools"}
_MEDIA = ("image", "audio", "video", "document", "file", "blob", "uri", "inline_data", "inlineData")
_CALL_ENDINGS = ("_call", "tool_use")
_RESULT_ENDINGS = ("tool_result", "_call_output", "_call_response", "function_result", "tool_return")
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
    "reasoningContent": "reasoning",
    "cachePoint": "reasoning",
}
_CALL_IDS = ("tool_call_id", "call_id", "toolCallId", "tool_use_id", "toolUseId", "callId", "id")
_NAMES = ("name", "toolName", "tool_name", "tool")


def kind_of(block: Record) -> tuple[str | None, Record]:
    """Whether `block` is text, call, result, exchange (both), thought or media; and where its fields are."""
    if "message_content.type" in block or "message_content.text" in block:
        block = as_record(nest(block))
    block = as_record(block.get("message_content")) or block
    written = label(block, "type", "part_kind") or ""
    kind = written.replace("-", "_")
    for key in block:
        if key in _KEYED and isinstance(block[key], dict):
            kind, block = _KEYED[key], block[key]
            break
    if kind in _THOUGHTS or block.get("thought") is True:
        return "thought", block
    if kind.endswith(_RESULT_ENDINGS) or (kind == "retry_prompt" and block.get("tool_name")):
        return "result", block
    if kind in ("mcp_call", "dynamic_tool") or (written.startswith("tool-") and kind != "tool_call"):
        return "exchange", {"name": written.removeprefix("tool-"), **block} if written[
            :5
        ] == "tool-" else block
    if kind.endswith(_CALL_ENDINGS) or "tool.name" in block or (kind == "function" and "id" in block):
        return "call", block
    if kind in _TEXT or (not kind and isinstance(block.get("text"), str)):
        return "text", block
    if any(word in kind or (not kind and block.get(word)) for word in _MEDIA):
        return "media", block
    return None, block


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
            text = pick(fields, "text", "content", "refusal", "value")
            yield as_text(text.get("value", text) if isinstance(text, dict) else text or "")
        elif kind == "call":
            yield read_call(fields)
        elif kind == "result":
            yield read_result(fields)
        elif kind == "exchange":
            yield read_call(fields)
            if pick(fields, "output", "result", "error", "errorText") is not None:
                yield read_result(fields)
        elif kind == "media":
            media += 1
        elif kind is None and not (isinstance(content, list) and "type" in block and is_parts(content)):
            yield as_text(block)
    if media and media == len(blocks):
        yield "[attachment]"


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
    failed = has_failed(block) or has_failed_inside(value) or block.get("part_kind") == "retry-prompt"
    return Message("tool", result_text(value), [], label(block, *_CALL_IDS), label(block, *_NAMES), failed)


def has_failed(block: Record) -> bool:
    flagged = pick(block, "is_error", "isError", "tool_call_error", "error", "errorText")
    return bool(flagged) or block.get("status") in ("error", "failed")


def has_failed_inside(value: Any) -> bool:
    """MCP and the Vercel AI SDK mark a failure in the result's wrapping."""
    return isinstance(value, dict) and (
        value.get("isError") is True or value.get("type") in ("error-text", "error-json")
    )


def result_text(value: Any) -> str:
    """What a tool returned, without the wrapping of the protocol that carried it."""
    if isinstance(value, str) and value.startswith('{"type": "function_result"'):
        value = unwrap(value)
    if isinstance(value, dict):
        if value.keys() == {"type", "value"}:
            return result_text(value["value"])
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
