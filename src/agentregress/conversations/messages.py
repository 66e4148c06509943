"""Parse messages in any vendor's shape."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import msgspec

from agentregress.conversations.listed_calls import CALL_KEYS, calls_in_text, listed_calls, with_listed
from agentregress.conversations.model import Function, Message, Role, ToolCall, as_text
from agentregress.conversations.pairing import paired
from agentregress.conversations.parts import (
    Part,
    has_failed,
    has_failed_inside,
    is_parts,
    kind_of,
    read_call,
    read_exchange,
    read_parts,
    result_text,
)
from agentregress.conversations.python_repr import CLASS_KEY
from agentregress.conversations.roles import CALL_ROLES, ROLES, role_named
from agentregress.conversations.tool_results import ATTACHMENT
from agentregress.conversations.unknown import (
    ARGUMENT_KEYS,
    NAME_KEYS,
    UNKNOWN_ROLE,
    UnknownFieldError,
    is_prose,
)
from agentregress.conversations.values import (
    Record,
    as_list,
    as_record,
    label,
    nest,
    pick,
    records_in,
    unwrap,
)
from agentregress.errors import InputError
from agentregress.words import clip

_TYPES = {"system", "user", "human", "assistant", "ai", "tool"}  # the others name things besides messages
_CLASS = re.compile(r"(\w+?)Message(?:Chunk)?|gen_ai\.(\w+)(?:\.message)?")
CONTENT_KEYS = ("content", "parts", "contents", "blocks", "value", "text", "message")
# In logs of users' own making.
OWN_CONTENT_KEYS = ("response", "answer", "reply", "completion", "output", "result", "body", "utterance")
_SPEAKER_KEY = re.compile(r".*(type|role)|actor|who|source", re.IGNORECASE)
_NAMING_KEYS = ("type", "event.name", "kind", "role", CLASS_KEY)
_FILES = ("attachments", "experimental_attachments", "images", "files")


class _ChatCall(msgspec.Struct, gc=False):
    function: Function
    id: str | None = None


class ChatMessage(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """The commonest message, which msgspec checks at C speed. Anything else takes the general path."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str | None = None
    tool_calls: list[_ChatCall] | None = None
    tool_call_id: str | None = None
    name: str | None = None
    is_error: bool = False
    sequential: bool = False
    annotations: Any = None
    audio: None = None
    function_call: None = None
    refusal: None = None


_chat = msgspec.json.Decoder(list[ChatMessage])
CHAT_KEYS = frozenset(ChatMessage.__struct_fields__)


def from_chat(chat: Sequence[ChatMessage]) -> list[Message]:
    messages = [
        Message(
            one.role,
            one.content,
            _chat_calls(one.tool_calls) if one.tool_calls else [],
            one.tool_call_id or None,
            one.name or None,
            one.is_error,
            one.sequential,
        )
        for one in chat
    ]
    return name_results(messages)


def _chat_calls(calls: list[_ChatCall]) -> list[ToolCall]:
    return [
        ToolCall(call.function if call.function.arguments else Function(call.function.name), call.id or None)
        for call in calls
    ]


def chat_messages(value: Any) -> list[Message]:
    """The fast path: a message or a list of them in OpenAI chat form, also as JSON. Else nothing."""
    try:
        if isinstance(value, str):
            return from_chat(_chat.decode(value if value.startswith("[") else f"[{value}]"))
        return from_chat(msgspec.convert(value if isinstance(value, list) else [value], list[ChatMessage]))
    except ValueError:
        return []


def parse_messages(value: Any, role: Role = "user") -> list[Message]:
    """A message or a list of them. `role` is for those that name none. Raises `InputError` for a non-message.

    A message that is in OpenAI chat form gives exactly one, even if it is empty, so turn numbers hold.
    """
    value = unwrap(value)
    return chat_messages(value) or name_results(
        read_items(value if isinstance(value, list) else [value], role)
    )


def is_message(value: Any) -> bool:
    if isinstance(value, list):
        return _is_pair(value)
    if not isinstance(value, dict):
        return False
    fields, role = open_message(value)
    if role is not None:
        return "role" in fields or any(key in fields for key in (*CONTENT_KEYS, *CALL_KEYS))
    return isinstance(fields.get("parts"), list) or ("type" in fields and _is_item(fields))


def name_results(messages: list[Message]) -> list[Message]:
    """Give each tool result that has no name that of its call."""
    if any(message.role == "tool" and not message.name for message in messages):
        for call, result in paired(messages):
            result.name = result.name or call.name
        names = {call.id: call.name for message in messages for call in message.tool_calls if call.id}
        for message in messages:  # a second result for one call
            if message.role == "tool" and not message.name:
                message.name = names.get(message.tool_call_id or "", message.name)
    return messages


def read_items(items: Sequence[Any], role: Role) -> list[Message]:
    """The general path of `parse_messages`."""
    messages: list[Message] = []
    for number, item in enumerate(items, 1):
        if isinstance(item, list):  # a (role, text) pair, or one prompt of a LangChain batch
            messages += read_items([{"role": item[0], "content": item[1]}] if _is_pair(item) else item, role)
            continue
        if not isinstance(item, dict):
            raise InputError(
                f"message {number} is {clip(as_text(item), 40)!r}, not an object. "
                'Write it like {"role": "user", "content": "..."}.'
            )
        fields, written = open_message(item)
        if written is not None or not _is_item(fields):
            messages += _read_item(fields, written, role, messages)
            continue
        # The Responses API lists the calls of one turn as items of their own.
        for message in _join(list(read_parts(fields)), "assistant"):
            if message.tool_calls and messages and messages[-1].role == "assistant":
                messages[-1].tool_calls = messages[-1].tool_calls + message.tool_calls
            else:
                messages.append(message)
    return messages


def _read_item(fields: Record, written: str | None, default: Role, earlier: list[Message]) -> list[Message]:
    known = written if written and written in ROLES else role_by_shape(fields, written, earlier)
    messages = list(_read_message(fields, known or default))
    for message in messages:
        if message.role == "user" and written and not known:
            message.name = UNKNOWN_ROLE + written
    if known and ROLES[known] == "tool" and messages and _is_call(fields):  # logged with its result
        call = read_call(fields)
        made = next((message.tool_calls for message in reversed(earlier) if message.role != "tool"), [])
        if not any(
            one.name == call.name and (one.id == call.id or one.arguments == call.arguments) for one in made
        ):
            messages[0].tool_call_id = call.id
            messages.insert(0, Message("assistant", None, [call]))
    return messages


def _is_call(fields: Record) -> bool:
    return pick(fields, *ARGUMENT_KEYS) is not None and label(fields, *NAME_KEYS) is not None


def role_by_shape(fields: Record, written: str | None, earlier: list[Message]) -> Role | None:
    """For a message with no known role under the usual keys. Taken for the user's, it would go unchecked."""
    if fields.get("tool_calls"):
        return "assistant"
    # LangChain's JavaScript tracers put the name of a tool or an agent where the role should be.
    calls = next((message.tool_calls for message in reversed(earlier) if message.role != "tool"), [])
    is_result = fields.get("tool_call_id") and not _is_call(fields)
    if is_result or any(call.name.lower() == written for call in calls):
        return "tool"
    if written:
        return role_named(written)
    words = (str(value).lower() for key, value in fields.items() if _SPEAKER_KEY.fullmatch(key))
    return next((ROLES[word] for word in words if word in ROLES), None) or role_named(
        speaker_of(fields) or ""
    )


def speaker_of(fields: Record) -> str | None:
    return label(fields, "from", "speaker", "sender", "author", "who", "actor")


def _is_pair(item: list[Any]) -> bool:
    return len(item) == 2 and isinstance(item[0], str) and item[0] in ROLES


def _is_item(fields: Record) -> bool:
    kind, inner = kind_of(fields)
    return kind in ("call", "result", "exchange", "unsaid") and (inner is fields or "content" not in fields)


def open_message(item: Record) -> tuple[Record, str | None]:
    """The fields of a message, out of any wrapping, and its role as it was written."""
    if inner := as_record(item.get("gen_ai.event.content")):  # Semantic Kernel
        item = {"role": item.get("role"), **inner}
    if isinstance(item.get("role"), str) and not isinstance(item.get("message"), dict):
        return item, item["role"].strip().lower()
    if any(key.startswith("message.") for key in item):
        item = as_record(nest(item))
    path = item.get("id")
    named = path[-1] if isinstance(path, list) and path else pick(item, *_NAMING_KEYS)
    match = _CLASS.fullmatch(named) if isinstance(named, str) else None
    kind = (match[1] or match[2]).lower() if match else named
    known = kind in ROLES if match else isinstance(kind, str) and kind in _TYPES
    if kind in ("request", "response") and "parts" in item:
        known = True
    for key in ("kwargs", "lc_kwargs", "data", "message"):
        if isinstance(item.get(key), dict) and (known or match or key == "message"):
            fields, role = open_message(item[key])
            return fields, role or (kind if known else None)
    if isinstance(content := item.get("content"), dict) and content.keys() >= {"role", "parts"}:  # ADK
        return open_message(content)
    author = pick(item, "from", "speaker", "sender", "author")
    author = pick(author, "role", "type") if isinstance(author, dict) else author
    if isinstance(author, str) and author.lower() in ROLES:
        return item, author.lower()
    is_autogen = isinstance(named, str) and named.endswith(("Message", "Event")) and "content" in item
    if is_autogen and not known and isinstance(item.get("source"), str):
        return item, "user" if item["source"] == "user" else "assistant"
    return item, kind if known else None


def _read_message(fields: Record, written: str) -> Iterator[Message]:
    role = ROLES[written]
    content = _content(fields, role)
    extra = as_record(fields.get("additional_kwargs"))
    call_id = label(fields, "tool_call_id", "toolCallId", "tool_use_id", "call_id") or label(
        extra, "tool_call_id"
    )
    name = label(fields, "name", "tool_name", "toolName", "tool")
    if role == "tool" and not call_id and (_is_definition(content) or _is_approval(content)):
        return
    parts = list(read_parts(content))
    if role == "tool" and not any(isinstance(part, Message) for part in parts):
        text = None if content is None else result_text(content)
        yield Message(role, text, [], call_id, name, has_failed(fields) or has_failed_inside(content))
        return
    if role == "assistant":
        parts = _agent_parts(fields, written, content) or parts
    parts = with_listed(parts, listed_calls(fields) or listed_calls(extra), "toolInvocations" not in fields)
    if role == "assistant" and not parts and fields.keys().isdisjoint(CONTENT_KEYS):
        refuse_unread_text(fields)
    if ATTACHMENT not in parts and not fields.keys().isdisjoint(_FILES) and as_list(pick(fields, *_FILES)):
        parts.append(ATTACHMENT)

    if role == "user" and isinstance(content, list):  # pydantic-ai sends the system prompt as a part
        for block in records_in(content):
            if block.get("part_kind") == "system-prompt" and block.get("content") in parts:
                parts.remove(block["content"])
                yield Message("system", block["content"])
    for message in _join(parts, role) or [Message(role, None)]:
        if message.role != "tool":
            message.name, message.tool_call_id = name, call_id
            message.is_error = fields.get("is_error") is True
            message.sequential = fields.get("sequential") is True
        yield message


def _content(fields: Record, role: Role) -> Any:
    if isinstance(fields.get("parts"), list) and fields["parts"]:  # beside them, `content` is only a summary
        return fields["parts"]
    if (content := pick(fields, *CONTENT_KEYS)) is not None:
        return content["parts"] if isinstance(content, dict) and is_parts(content.get("parts")) else content
    own = pick(fields, *OWN_CONTENT_KEYS)
    if own is not None and (isinstance(own, str) or role == "tool" or fields.keys().isdisjoint(CONTENT_KEYS)):
        return own
    return "" if any(fields.get(key) == "" for key in CONTENT_KEYS) else None


def _agent_parts(fields: Record, written: str, content: Any) -> list[Part]:
    """The parts of an agent's message that is not simply its content. Else nothing."""
    if written in CALL_ROLES and (label(fields, *NAME_KEYS) or "arguments" in fields):
        return list(read_exchange(fields))
    if isinstance(content, str) and content and ("from" in fields or written != "assistant"):
        return calls_in_text(content, whole=written in CALL_ROLES)
    spoken = [fields.get("refusal"), as_record(fields.get("audio")).get("transcript")]
    texts = [text for text in spoken if text and isinstance(text, str)]
    return [*read_parts(content), *texts] if texts else []


def refuse_unread_text(fields: Record) -> None:
    """Raise if a message that gave no text has some. As an empty turn, it would pass every policy."""
    for key, value in fields.items():
        if is_prose(key, value) and not role_named(value):
            raise UnknownFieldError(f"a message has no 'content', but has text under '{key}'.")


def _is_definition(content: Any) -> bool:
    """Whether this is a tool definition.

    Langfuse's LangChain handler appends the tools on offer as if they were results.
    """
    return isinstance(content, dict) and (
        (content.get("type") == "function" and ("function" in content or "parameters" in content))
        or (
            "name" in content
            and ("input_schema" in content or {"description", "parameters"} <= content.keys())
        )
    )


def _is_approval(content: Any) -> bool:
    """Whether this is the approval of a tool call.

    Vercel AI sends the user's leave to run a tool with the role of a result.
    """
    kinds = [block.get("type") for block in records_in(content)] if isinstance(content, list) else []
    return bool(kinds) and all(kind == "tool-approval-response" for kind in kinds)


def _join(parts: list[Part], role: Role) -> list[Message]:
    """Parts as messages. A result ends the agent's message, and goes before the words of a user."""
    if role != "assistant":
        parts = sorted(parts, key=lambda part: not isinstance(part, Message))
    messages: list[Message] = []
    current: Message | None = None
    for part in parts:
        if isinstance(part, Message):
            messages.append(part)
            current = None
            continue
        if current is None:
            messages.append(current := Message("assistant" if role == "tool" else role, None))
        if isinstance(part, ToolCall):
            current.tool_calls.append(part)
        else:
            current.content = " ".join(filter(None, (current.content, part)))
    return messages
