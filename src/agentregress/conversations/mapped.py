"""Apply a mapping: rewrite a user's own record with the names that are read by default."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from agentregress.conversations.listed_calls import CALL_KEYS
from agentregress.conversations.mapping import CallMapping, FieldMapping, ResultMapping
from agentregress.conversations.messages import CONTENT_KEYS, is_message
from agentregress.conversations.parts import has_failed, is_parts, read_call, read_result, unwrap_parts
from agentregress.conversations.payloads import completion_messages, prompt_messages
from agentregress.conversations.plain import REPLY_KEYS, calls_beside
from agentregress.conversations.printed import printed_turns
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.roles import ROLES
from agentregress.conversations.unknown import UnknownFieldError, words_in
from agentregress.conversations.unread import refuse_marked
from agentregress.conversations.values import Record, label, pick, unwrap
from agentregress.errors import InputError, suggest
from agentregress.words import clip


def inner_records(mapping: FieldMapping, document: Record) -> list[Any] | None:
    """The records that `records` selects, or None if `document` has none and may itself be one."""
    found = unwrap(_find(mapping, document, mapping.records))
    return found if isinstance(found, list) else [found] if isinstance(found, dict) else None


def apply_mapping(mapping: FieldMapping, record: Record) -> list[Record] | None:
    """`record` as one conversation or exchange, or as some messages. None if it lacks the mapped text."""
    text = _find(mapping, record, mapping.messages or mapping.input or mapping.content)
    is_row = not (mapping.messages or mapping.input)
    if text is None and not (is_row and mapping.content and _is_textless_row(mapping, record)):
        return None
    id = _find(mapping, record, mapping.id)
    if mapping.id and id is None:
        raise InputError(
            f"has no '{mapping.id}', which the mapping gives as its id. {suggest(mapping.id, record)}"
        )
    about = {
        "timestamp": _find(mapping, record, mapping.time),
        "user_id": _find(mapping, record, mapping.user_id),
    }
    about["tags"] = with_replay_tag([], record)
    if is_row:
        return [{**row, **about, "conversation_id": id} for row in _messages(mapping, record)]
    if not mapping.messages:
        asked, reply = _exchange(mapping, record)
        listed = None if mapping.tool_calls else calls_beside(record)
        return [{**about, "request": asked, "response": reply or {}, "session_id": id, "tool_calls": listed}]
    items = unwrap(text)
    items = printed_turns(items, mapping.roles) or items if isinstance(items, str) else items
    if not isinstance(items, list):
        raise InputError(f"'{mapping.messages}' is not a list of messages. Correct sources.files.mapping.")
    messages = [message for item in items for message in _listed(mapping, item)]
    if mapping.messages == "messages":  # as without a mapping, the reply may stand beside them
        about |= {key: record[key] for key in (*REPLY_KEYS, "system", *CALL_KEYS) if key in record}
        about = {key: value for key, value in about.items() if key not in mapping.skip}
    return [{**about, "id": id or record.get("id"), "messages": messages, "metadata": record.get("metadata")}]


def _find(mapping: FieldMapping, value: Any, path: str | None) -> Any:
    try:
        return mapping.find(value, path)
    except ValueError as error:
        raise InputError(f"the mapping's '{path}' does not fit this record: {clip(str(error))}") from None


def _is_textless_row(mapping: FieldMapping, record: Record) -> bool:
    """A row with a role but no text may be a call, or one to skip."""
    says_more = mapping.tool_calls or mapping.tool_results or mapping.skip or mapping.role
    return bool(says_more) and _find(mapping, record, mapping.role or "role") is not None


def _listed(mapping: FieldMapping, item: Any) -> list[Any]:
    if not mapping.input:
        return _messages(mapping, item) if isinstance(item, dict) else [item]
    item = {str(place): side for place, side in enumerate(item)} if isinstance(item, list) else item
    if not isinstance(item, dict):
        return [item]
    asked, reply = _exchange(mapping, item)
    sides = prompt_messages(asked), completion_messages(reply)
    if not any(sides) and (path := next(words_in(item), None)):
        raise InputError(
            f"an exchange has neither '{mapping.input}' nor '{mapping.output}', but has text under '{path}'. "
            "Correct sources.files.mapping."
        )
    refuse_marked([asked, reply], sides[0] + sides[1])
    return list(msgspec.to_builtins(sides[0] + sides[1]))


def _exchange(mapping: FieldMapping, record: Record) -> tuple[Any, Any]:
    """The input and the output, with any tool calls and results before the reply."""
    asked, reply = (
        _with_parts(mapping, _find(mapping, record, path)) for path in (mapping.input, mapping.output)
    )
    calls, results = _calls(mapping, record), list(_results(mapping, record))
    if not (calls or results):
        return asked, reply
    made = [{"role": "assistant", "tool_calls": calls}] if calls else []
    return asked, [*made, *results, *msgspec.to_builtins(completion_messages(reply))]


def _messages(mapping: FieldMapping, item: Record) -> list[Record]:
    found = _find(mapping, item, mapping.role or "role")
    written = str(found)
    if written in mapping.skip:
        return []
    calls, results = mapping.tool_calls, mapping.tool_results
    role = _role(mapping, written)
    if role is None and (mapping.role or mapping.roles) and not (found is None and is_message(item)):
        # Taking it for the user would hide the agent's words from every policy.
        missing = f"a message has no role under '{mapping.role or 'role'}'."
        raise UnknownFieldError(missing if found is None else f"the role '{clip(written, 40)}' is unknown.")
    message = {key: value for key, value in _unwrapped(item).items() if key not in _consumed(mapping)}
    if mapping.content:
        message["content"] = _find(mapping, item, mapping.content)
    if mapping.skip or mapping.parts or calls or results:
        message |= {key: _with_parts(mapping, message[key]) for key in ("content", "parts") if key in message}
    if role:
        message["role"] = role
    if calls and calls.type == written:
        made = [_call(mapping, calls, item)]
    else:
        has_arguments = _find(mapping, item, calls.arguments if calls else None) is not None
        made = _calls(mapping, item, may_be_one=role != "tool" or has_arguments)
    if results and role == "tool" and not (results.at or made) and results.type in (None, written):
        return [_result(mapping, results, item, message.get("content"))]
    if made and role == "tool":  # a call and its result in one row
        made[0]["result"] = pick(made[0], "result") or message.get("content")
        return [{"role": "assistant", "tool_calls": made}]
    if made:
        content = message.get("content")
        message |= {"role": "assistant", "tool_calls": made}
        message["content"] = content if isinstance(content, str) or is_parts(content) else None
    returned = list(_results(mapping, item))
    is_empty = not (made or pick(message, *CONTENT_KEYS, *CALL_KEYS))
    return returned if returned and is_empty else [message, *returned]


def _role(mapping: FieldMapping, written: str) -> str | None:
    for role, section in (("assistant", mapping.tool_calls), ("tool", mapping.tool_results)):
        if section and section.type == written:
            return role
    folded = (role for name, role in mapping.roles.items() if name.lower() == written.lower())
    return mapping.roles.get(written) or next(folded, None) or ROLES.get(written.lower())


def _unwrapped(item: Record) -> Record:
    inner = item.get("message")
    return {**item, "message": None, **inner} if isinstance(inner, dict) else item


def _consumed(mapping: FieldMapping) -> set[str]:
    """The keys of a message that the mapping has read or skips. Nothing reads or reports them again."""
    paths = [section.at for section in (mapping.tool_calls, mapping.tool_results) if section and section.at]
    if (calls := mapping.tool_calls) and not calls.at:
        paths += [calls.name, calls.arguments or "", calls.result or ""]
    keys = {key for path in paths for key in (path, *re.findall(r"[\w-]+", path))}
    return {*keys.difference(("role", "content", "parts")), *mapping.skip}


def _with_parts(mapping: FieldMapping, value: Any) -> Any:
    """`value` with each part of a type that the mapping names left out, or rewritten as a known one."""
    value = unwrap_parts(value)
    if isinstance(value, dict):
        return {
            key: _with_parts(mapping, one) if isinstance(one, dict | list) else one
            for key, one in value.items()
        }
    if not isinstance(value, list):
        return value
    parts = []
    for part in value:
        kind = label(part, "type", "part_kind") if isinstance(part, dict) else None
        if kind is None:
            parts.append(_with_parts(mapping, part))
        elif kind in mapping.parts:
            parts.append({"type": "text", "text": _find(mapping, part, mapping.parts[kind])})
        elif mapping.tool_calls and kind == mapping.tool_calls.type:
            parts.append({"type": "dynamic_tool", **_call(mapping, mapping.tool_calls, part)})
        elif mapping.tool_results and kind == mapping.tool_results.type:
            parts.append({"type": "tool_result", **_result(mapping, mapping.tool_results, part)})
        elif kind not in mapping.skip:
            parts.append(_with_parts(mapping, part) if kind == "message" else part)
    return parts


def _calls(mapping: FieldMapping, item: Record, may_be_one: bool = True) -> list[Record]:
    calls = mapping.tool_calls
    if calls is None or (calls.type and not calls.at):
        return []
    listed = unwrap(_find(mapping, item, calls.at) if calls.at else pick(item, *CALL_KEYS))
    if listed is None and not calls.at and may_be_one and _find(mapping, item, calls.name):
        listed = item
    return [_call(mapping, calls, entry) for entry in _entries(listed)]


def _entries(listed: Any) -> list[Record]:
    """A list of bare texts, such as the names of tools, has each under `name`."""
    entries = listed if isinstance(listed, list) else [listed] if listed else []
    return [entry if isinstance(entry, dict) else {"name": entry, "content": entry} for entry in entries]


def _call(mapping: FieldMapping, calls: CallMapping, entry: Record) -> Record:
    if not isinstance(name := _find(mapping, entry, calls.name), str):
        keys = clip(", ".join(entry), 80)
        raise UnknownFieldError(f"a tool call has no name under '{calls.name}'. It has: {keys}.")
    usual = read_call(entry)
    return {
        "name": name,
        "arguments": _find(mapping, entry, calls.arguments) if calls.arguments else usual.function.arguments,
        "id": _find(mapping, entry, calls.id) if calls.id else usual.id,
        "result": _find(mapping, entry, calls.result) if calls.result else pick(entry, "result", "output"),
        "is_error": _is_set(_find(mapping, entry, calls.error)) if calls.error else has_failed(entry),
    }


def _results(mapping: FieldMapping, item: Record) -> Iterator[Record]:
    if (results := mapping.tool_results) and results.at:
        for entry in _entries(unwrap(_find(mapping, item, results.at))):
            yield _result(mapping, results, entry)


def _result(mapping: FieldMapping, results: ResultMapping, entry: Record, content: Any = None) -> Record:
    usual = read_result(entry)
    if results.content:
        content = _find(mapping, entry, results.content)
    return {
        "role": "tool",
        "content": usual.content if content is None else content,
        "name": _find(mapping, entry, results.name) if results.name else usual.name,
        "tool_call_id": _find(mapping, entry, results.id)
        or label(entry, "tool_call_id", "toolCallId", "call_id"),
        "is_error": _is_set(_find(mapping, entry, results.error)) if results.error else usual.is_error,
    }


def _is_set(flag: Any) -> bool:
    """A table writes false as text."""
    return bool(flag) and str(flag).lower() not in ("false", "0", "no")
