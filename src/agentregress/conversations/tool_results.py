"""Give every tool result one shape: the value that the model saw, as JSON if it is data and else as text.

A wrapper is known by having all of its marks and no field of any other kind, so a tool's own record that has
a `content` or a `result` stays whole. A result that needs no change keeps its exact text.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from agentregress.conversations.model import Message, as_data, as_text, is_deeper
from agentregress.conversations.python_repr import CLASS_KEY, read_repr


class Result(NamedTuple):
    value: Any
    failed: bool = False  # a wrapper said so


class _Wrapper:
    """`field` holds the value. `marks` are the keys that it must have, some as `key=value|value`."""

    def __init__(self, field: str, marks: str, other_keys: str = "") -> None:
        self.field = field
        self._marks = {key: values for key, _, values in (mark.partition("=") for mark in marks.split())}
        self.keys = {field, CLASS_KEY, *self._marks, *other_keys.split()}

    def fits(self, data: dict[str, Any]) -> bool:
        if self.field not in data or not self._marks.keys() <= data.keys() <= self.keys:
            return False
        return all(data[key] in values.split("|") for key, values in self._marks.items() if values)


_WRAPPERS = (
    # LangChain's ToolMessage, and OpenAI's tool message
    _Wrapper(
        "content", "tool_call_id", "role type name id status artifact additional_kwargs response_metadata"
    ),
    # Pydantic AI
    _Wrapper("return_value", "kind=tool-return", "content metadata tools"),
    _Wrapper("return_value", f"{CLASS_KEY}=ToolReturn", "content metadata tools kind"),
    _Wrapper("content", "tool_name tool_call_id", "part_kind tool_kind metadata timestamp outcome"),
    # OpenAI Agents and the Responses API
    _Wrapper("output", "type=function_call_output", "call_id id status name namespace caller created_by"),
    # Anthropic, Bedrock and Strands
    _Wrapper("content", "type=tool_result", "tool_use_id is_error cache_control"),
    _Wrapper("content", "toolUseId", "status isError structuredContent metadata"),
    # Vercel AI, Microsoft Agent Framework, AutoGen and LlamaIndex
    _Wrapper("value", "type=json|error-json|error-text"),
    _Wrapper("result", "type=function_result", "call_id exception additional_properties"),
    _Wrapper("content", "call_id is_error", "name"),
    _Wrapper("content", "tool_name raw_input raw_output", "is_error"),
)
_MCP_KEYS = frozenset(
    "content structuredContent structured_content isError is_error _meta meta resultType result_type".split()
) | {CLASS_KEY}
_BLOCK_KEYS = frozenset({"type", "text", "annotations", "_meta", "meta", "id", "cache_control", CLASS_KEY})
_GEMINI_KEYS = frozenset("id name response will_continue scheduling parts".split()) | {CLASS_KEY}
_PART_KEYS = frozenset({"function_response", "functionResponse"})
_BOXES = frozenset({"result", "output"})
_MEDIA = ("image", "audio", "file", "resource_link", "input_image", "input_file")
_MEDIA_MARKS = frozenset({"mimeType", "mime_type", CLASS_KEY})
ATTACHMENT = "[attachment]"

# How a printed value starts, unlike prose. A printed exception stays text, which reads as an error.
_PRINTED = re.compile(
    r"[\[{]|(?:True|False|None)\Z|\w+=\S.* \w+=|(?:\w+=\[?)?[A-Z]\w*+(?<!Error)(?<!Exception)\(\s*\w+="
)
_FIRST_KEY = re.compile(r'[\[\s]{0,40}\{\s*"([^"]*)"(\s*:\s*null)?')
# A wrapper starts with one of `_FIRST_KEYS` or a null, and has a key that ends like one of `_VALUE_KEYS`.
_VALUE_KEYS = ('content"', 'text"', 'value"', 'output"', 'result"', 'response"')
_FIRST_KEYS = _MCP_KEYS.union(
    *(one.keys for one in _WRAPPERS),
    _BLOCK_KEYS,
    _GEMINI_KEYS,
    _PART_KEYS,
    "lc data graph update messages toolResult".split(),
)
_MOST_DEPTH = 90


def with_plain_results(messages: Sequence[Message]) -> list[Message]:
    return [plain_result(one) if one.role == "tool" else one for one in messages]


def plain_result(message: Message) -> Message:
    text = message.content
    if not text or _is_plain_json(text):
        return message
    value, failed = plain_value(text, message.name)
    if value is text:
        return message
    return replace(message, content=_written(value), is_error=message.is_error or failed)


def _is_plain_json(text: str) -> bool:
    """Tells most results from a wrapper without decoding them."""
    if (first := _FIRST_KEY.match(text)) is None:
        return False
    return not ((first[2] or first[1] in _FIRST_KEYS) and any(map(text.__contains__, _VALUE_KEYS)))


def plain_value(value: Any, tool: str | None = None) -> Result:
    """What the model saw of a result that is given as text or as data. `value` itself if that is all."""
    failed = False
    for _ in range(_MOST_DEPTH):
        data = _decoded(value) if isinstance(value, str) else value
        if (inner := _opened(data, tool)) is None:
            break
        value, failed = inner.value, failed or inner.failed
    return Result(value, failed)


def gemini_value(response: Any) -> Any:
    """Gemini takes only objects, so ADK and its other clients put a result under one key of their own.

    Only for what is known to be a Gemini function response: elsewhere, such a key is the tool's.
    """
    is_json = isinstance(response, str) and (first := _FIRST_KEY.match(response)) and first[1] in _BOXES
    data = as_data(response) if is_json else response
    if isinstance(data, dict) and len(data) == 1 and data.keys() <= _BOXES:
        return next(iter(data.values()))
    return response


class _Printed(NamedTuple):
    """Data that was printed by Python, or encoded twice."""

    data: Any


def _decoded(text: str) -> Any:
    if (data := as_data(text)) is not text:
        is_encoded_twice = isinstance(data, str) and not isinstance(_decoded(data), str | int | float | None)
        return _Printed(data) if is_encoded_twice else data
    if not _PRINTED.match(bare := text.strip()):
        return text
    try:
        data = read_repr(bare)
    except ValueError:
        return text
    is_formula = bare[0] not in "[{" and isinstance(data, dict) and "'" not in bare and "(" not in bare
    if is_formula and not any(isinstance(one, bool | list | None) for one in data.values()):  # x=1 y=2
        return text
    return text if is_deeper(data, _MOST_DEPTH) else _Printed(data)


def _opened(data: Any, tool: str | None) -> Result | None:
    """What is inside one wrapper, or None if `data` is none."""
    if isinstance(data, _Printed):
        return Result("null" if data.data is None else data.data)
    if isinstance(data, list):
        return _of_blocks(data) or (_of_part(data[0]) if len(data) == 1 else None)
    if not (isinstance(data, dict) and data):
        return None
    if (first := next(iter(data))) not in _FIRST_KEYS:
        return _of_part(data) if data[first] is None else None
    failed = _is_marked_failed(data)
    if wrapper := next((one for one in _WRAPPERS if one.fits(data)), None):
        value = data[wrapper.field]
        return Result((_of_blocks(value, are_known=True) or Result(value)).value, failed)
    if data.keys() <= _MCP_KEYS and (result := _of_mcp(data)):
        return Result(result.value, failed)
    if data.keys() == {"status", "content"} and data["status"] in ("success", "error"):  # Strands
        return (result := _of_blocks(data["content"], are_known=True)) and Result(result.value, failed)
    if (
        data.keys() <= _GEMINI_KEYS
        and tool
        and data.get("name") == tool
        and isinstance(data.get("response"), dict)
    ):
        return Result(gemini_value(data["response"]))
    return _of_blocks([data]) or _of_part(data) or _around_wrapper(data, tool)


def _of_part(part: Any) -> Result | None:
    """Gemini's Part, or a Content with one. Their other fields differ by release, and are all null."""
    if not isinstance(part, dict):
        return None
    filled = {key: value for key, value in part.items() if value is not None and key != CLASS_KEY}
    match filled:
        case {"parts": [inner]} if filled.keys() <= {"parts", "role"}:
            return _of_part(inner)
        case {"function_response": inner} | {"functionResponse": inner} if len(filled) == 1:
            if isinstance(inner, dict) and inner.keys() >= {"name", "response"}:
                return Result(gemini_value(inner["response"]))
    return None


def _around_wrapper(data: dict[str, Any], tool: str | None) -> Result | None:
    """These envelopes could be a tool's own record, and count only if they hold a wrapper."""
    match data:
        case {"lc": 1, "kwargs": inner} | {"type": "tool", "data": inner}:
            pass
        case {"update": {"messages": [inner]}}:  # LangGraph's Command. The model never sees the state.
            pass
        case {"messages": [{"tool_call_id": _} as inner]} if len(data) == 1:  # LangGraph's ToolNode
            pass
        case {"result": inner} | {"output": inner} | {"toolResult": inner} if len(data) == 1:
            pass
        case _:
            return None
    return _opened(inner, tool) if isinstance(inner, dict) else None


def _is_marked_failed(wrapper: dict[str, Any]) -> bool:
    flagged = wrapper.get("is_error") or wrapper.get("isError") or wrapper.get("exception")
    states = (wrapper.get(key) for key in ("status", "outcome", "type"))
    return bool(flagged) or any(
        one in ("error", "failed", "denied", "error-json", "error-text") for one in states
    )


def _of_mcp(result: dict[str, Any]) -> Result | None:
    """A server sends a list as a block for each item. Only the structured copy shows that it was one."""
    blocks = result.get("content")
    structured = result.get("structuredContent", result.get("structured_content"))
    if blocks == [] and len(result) > 1:
        return Result("" if structured is None else gemini_value(structured))
    if (shown := _of_blocks(blocks)) and isinstance(listed := gemini_value(structured), list):
        return Result(listed)
    return shown


def _of_blocks(blocks: Any, *, are_known: bool = False) -> Result | None:
    """`are_known` says that a wrapper holds them, so that blocks with no type are no tool's own rows."""
    if not (isinstance(blocks, list) and blocks):
        return None
    values = []
    for block in blocks:
        match block:
            case {"type": "text" | "input_text" | "output_text", "text": str()} if (
                block.keys() <= _BLOCK_KEYS
            ):
                values.append(block["text"])
            case {"type": "resource", "resource": {"uri": _, "text": str() as text}}:
                values.append(text)
            case {"text": value} | {"json": value} if are_known and len(block) == 1:
                values.append(value)
            case {"type": kind} if kind in _MEDIA and (are_known or block.keys() & _MEDIA_MARKS):
                values.append(None)
            case _:
                return None
    return _joined(values) if any(value is not None for value in values) else None


def _joined(values: Sequence[Any]) -> Result:
    if len(values) == 1:
        return Result(values[0])
    records = [as_data(value) if isinstance(value, str) else value for value in values]
    if all(isinstance(record, dict) for record in records):
        return Result(records)
    return Result(" ".join(ATTACHMENT if value is None else as_text(value) for value in values))


def _written(value: Any) -> str:
    """With Python's spacing, so that a pattern written for the printed form differs only in its quotes."""
    if value is None or isinstance(value, str):
        return value or ""
    return msgspec.json.format(as_text(value), indent=0)
