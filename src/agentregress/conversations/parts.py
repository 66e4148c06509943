"""The parts of a message: text, tool calls and tool results, as any vendor writes them."""

import re
from collections.abc import Iterator
from typing import Any

from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.conversations.tool_results import ATTACHMENT, gemini_value
from agentregress.conversations.unknown import (
    ARGUMENT_KEYS,
    NAME_KEYS,
    OF_A_TOOL,
    UNKNOWN_TOOL,
    call_in,
    marked_part,
    words_in,
)
from agentregress.conversations.values import Record, as_record, label, nest, pick, unwrap

Part = str | ToolCall | Message  # the message is a tool result

_TEXT = {"text", "input_text", "output_text", "refusal", "user_prompt", "system_prompt"}
_UNSAID = {
    *("thinking", "redacted_thinking", "reasoning", "reasoning_text", "summary_text", "reasoning_content"),
    *("step_start", "item_reference", "compaction", "remove", "source", "source_url", "source_document"),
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
    "fileData": "file",
    "file_data": "file",
    "cachePoint": "reasoning",
}
_CALL_IDS = ("tool_call_id", "call_id", "toolCallId", "tool_use_id", "toolUseId", "callId", "toolId", "id")
RESULT_KEYS = (
    "output",
    "result",
    "response",
    "tool_output",
    "tool_result",
    "observation",
    "errorText",
    "error",
)
# A type in camel case, or the name of one of the Claude Agent SDK's classes.
_CAMEL_TYPE = re.compile(r"((?:[sS]erver)?(?:[tT]ool|[fF]unction|Text|Thinking))([A-Z][a-z]+)??(?:Block)?")
HIDDEN = "__REDACTED__"  # what OpenInference records when told to hide content


def kind_of(block: Record) -> tuple[str | None, Record]:
    """Whether `block` is text, call, result, exchange (both), unsaid or media; and where its fields are."""
    if "message_content.type" in block or "message_content.text" in block:
        block = as_record(nest(block))
    if content := as_record(block.get("message_content")):
        block = block | content
    written = label(block, "type", "part_kind") or _type_by_keys(block)
    kind = written.replace("-", "_")
    if not kind.islower() and (camel := _CAMEL_TYPE.fullmatch(kind)):
        kind = "_".join(filter(None, camel.groups())).lower()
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
    if written.startswith("tool-") and kind not in ("tool_call", "tool_use"):  # Vercel AI's UI part
        return "exchange", {"name": written.removeprefix("tool-"), **block}
    if kind.endswith(_CALL_ENDINGS) or "tool.name" in block or (kind == "function" and "id" in block):
        return "call", block
    if kind in _TEXT or (not kind and isinstance(block.get("text"), str)):
        return "text", block
    if kind == "container_upload" or (kind == "search_result" and block.keys() >= {"source", "content"}):
        return "media", block
    if any(f"_{word}" in f"_{kind}" or (not kind and block.get(word)) for word in _MEDIA):
        return "media", block
    return None, block


def _type_by_keys(block: Record) -> str:
    """AutoGen, the Claude Agent SDK's classes and the traces of Vercel AI give parts no type."""
    keys = block.keys()
    if keys >= {"toolCallId", "toolName"}:
        return "dynamic_tool"
    if keys in ({"id", "name", "arguments"}, {"id", "name", "input"}):
        return "tool_call"
    if keys == {"thinking", "signature"}:
        return "thinking"
    is_result = keys >= {"call_id", "content", "is_error"} or keys >= {"tool_use_id", "content"}
    return "tool_result" if is_result else ""


def is_parts(value: Any) -> bool:
    """Whether `value` is a list of parts rather than somebody's data."""
    return isinstance(value, list) and any(isinstance(item, dict) and kind_of(item)[0] for item in value)


def read_parts(content: Any) -> Iterator[Part]:
    """Reasoning is left out: nobody was told it. Images and files in a row leave one placeholder."""
    blocks = [block for block in (content if isinstance(content, list) else [content]) if block is not None]
    after_media = -1
    for place, block in enumerate(blocks):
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
            if place != after_media:
                yield ATTACHMENT
            after_media = place + 1
        elif kind is None and isinstance(content, list) and is_unknown_part(block, content):
            yield marked_part(block)
        elif kind is None and not (isinstance(content, list) and "type" in block and is_parts(content)):
            yield as_text(block)
        elif kind is None and isinstance(block.get("text"), str):  # a part of the application's own kind
            yield block["text"]


def is_unknown_part(block: Record, content: list[Any]) -> bool:
    """Whether `block` is of an unknown type, and reading it as text would lose its words or its call."""
    if not (written := label(block, "type", "part_kind")) or kind_of(block)[0]:
        return False
    has_words = any(words_in(block))
    if call_in(block) or (has_words and OF_A_TOOL.search(written)):
        return True
    return has_words and not isinstance(block.get("text"), str) and is_parts(content)


def _texts(value: Any) -> Iterator[Part]:
    if isinstance(value, dict | list):
        yield from read_parts(value.get("value", value) if isinstance(value, dict) else value)
    elif value != HIDDEN:
        yield as_text("" if value is None else value)


def read_exchange(block: Record) -> Iterator[Part]:
    """A call, and its result if that was logged with it."""
    yield (call := read_call(block))
    value = pick(block, *RESULT_KEYS)
    failed = has_failed(block) or has_failed_inside(value)
    if value is not None or failed:
        yield Message("tool", result_text(value), [], call.id, call.name, failed)


def read_call(block: Record) -> ToolCall:
    if any("." in key for key in block):
        block = as_record(nest(block))
    block = as_record(block.get("tool_call")) or block
    function = as_record(pick(block, "function", "custom", "tool")) or block
    name = label(function, *NAME_KEYS) or label(block, *NAME_KEYS) or _built_in_tool(block)
    arguments = pick(function, *ARGUMENT_KEYS, "action")
    if arguments is None and function is not block:
        arguments = pick(block, *ARGUMENT_KEYS)
    if arguments is None:  # the Responses API's own tools
        arguments = {key: block[key] for key in ("code", "queries", "operation") if block.get(key)} or None
    return ToolCall.of(name, arguments, label(block, *_CALL_IDS))


def _built_in_tool(block: Record) -> str:
    """The Responses API names its own tools only in the type, as in `web_search_call`."""
    tool, _, ending = (label(block, "type") or "").rpartition("_")
    return tool if ending == "call" and tool not in ("", "tool", "function") else UNKNOWN_TOOL


def read_result(block: Record) -> Message:
    value = pick(block, "content", *RESULT_KEYS)
    if "response" in block and "type" not in block:
        value = gemini_value(value)
    failed = has_failed(block) or has_failed_inside(value)
    return Message("tool", result_text(value), [], label(block, *_CALL_IDS), label(block, *NAME_KEYS), failed)


def has_failed(block: Record) -> bool:
    flagged = pick(block, "is_error", "isError", "tool_call_error", "error", "errorText")
    state = label(block, "status", "state", "outcome"), label(block, "type", "part_kind")
    return bool(flagged) or pick(block, "success", "successful") is False or not _FAILURES.isdisjoint(state)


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
    if isinstance(value, list) and any(map(_is_media_block, value)):
        return " ".join(ATTACHMENT if _is_media_block(one) else result_text([one]) for one in value)
    return "" if value is None else as_text(value)


def _is_media_block(block: Any) -> bool:
    """An image or document in the form of Anthropic or MCP, which holds its bytes."""
    if not (isinstance(block, dict) and block.get("type") in ("image", "audio", "document")):
        return False
    return as_record(block.get("source")).get("type") == "base64" or block.keys() >= {"data", "mimeType"}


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
