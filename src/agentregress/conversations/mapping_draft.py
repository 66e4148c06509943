"""Draft a `mapping` for a record that could not be read, for its error message."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from agentregress.conversations.headings import columns_of
from agentregress.conversations.listed_calls import CALL_KEYS
from agentregress.conversations.mapping import FieldMapping
from agentregress.conversations.messages import CONTENT_KEYS, is_message
from agentregress.conversations.parts import RESULT_KEYS, is_parts, read_call
from agentregress.conversations.payloads import HISTORY_KEYS
from agentregress.conversations.printed import printed_turns
from agentregress.conversations.roles import ROLES, role_named
from agentregress.conversations.speakers import speaker_keys
from agentregress.conversations.unknown import UNKNOWN_TOOL, call_in, words_in
from agentregress.conversations.unread import calls_of, objects_in, unknown_parts
from agentregress.conversations.values import Record, as_list, as_record, flatten, label, records_in, unwrap

MOST_ITEMS = 200
_RESULT = re.compile("result|response|output|observation|return", re.IGNORECASE)
_INBOUND = re.compile("in|inbound|incoming|received", re.IGNORECASE)


def advice(record: Any, given: FieldMapping | None = None, skip: str | None = None) -> str:
    """A sentence with a mapping for `record`, or for a list of rows, that adds to the one that was given."""
    draft = _draft(record)
    if given and given.syntax == "jmespath":
        return "Say what it is under sources.files.mapping in agentregress.yaml."
    if not draft:
        return "For a log of your own, name its fields under sources.files.mapping in agentregress.yaml."
    if given:
        if draft.pop("syntax", None):
            del draft["content"]
        own = msgspec.to_builtins(given)
        roles = {name: role for name, role in draft.get("roles", {}).items() if name not in given.skip}
        merged = {"roles": roles | given.roles, "parts": draft.get("parts", {}) | given.parts}
        draft = (draft if draft.keys() & own.keys() & {"messages", "content", "input"} else {}) | own | merged
    if skip and not any(skip == section.get("at", "").partition(".")[0] for section in _sections(draft)):
        draft["skip"] = [*draft.get("skip", []), skip]
    return "Start from this in agentregress.yaml, and check what it guesses: " + _one_line(
        {"sources": {"files": {"mapping": {key: value for key, value in draft.items() if value}}}}
    )


def best_sample(record: Record, others: Sequence[Record]) -> Record | list[Record]:
    """What to draft from. One row shows only one speaker, and perhaps only one side of an exchange."""
    rows = [row for row in others if 2 * len(row.keys() & record.keys()) > len(record)]
    if len(rows) < 2:
        return record
    speakers = (label(flatten(row), key) or "" for key in speaker_keys(rows)[:1] for row in rows)
    exchanges = () if any(map(role_named, speakers)) else (row for row in rows if "input" in _draft(row))
    return next(iter(exchanges), rows)


def is_flat(record: Any) -> bool:
    return isinstance(record, dict) and not any(isinstance(value, list) for value in record.values())


def _sections(draft: Record) -> list[Record]:
    return [draft[key] for key in ("tool_calls", "tool_results") if draft.get(key)]


def _one_line(value: Record) -> str:
    import yaml

    return yaml.safe_dump(
        value, default_flow_style=True, sort_keys=False, allow_unicode=True, width=1 << 20
    ).strip()[1:-1]


def _draft(record: Any) -> Record:
    if isinstance(record, list):
        return _about(next(iter(records_in(record)), {}), own_id=False) | _of_items(
            records_in(record)[:MOST_ITEMS], are_rows=True
        )
    if not isinstance(record, dict):
        return {}
    if "messages" not in record and (sides := _sides(record)):
        return _about(record, own_id=False) | sides | _of_tools(list(objects_in(record))[:MOST_ITEMS], None)
    for key in HISTORY_KEYS:
        if turns := printed_turns(label(record, key) or ""):
            return _about(record, own_id=True) | {"messages": key} | _of_roles(turns, "role", {})
        if (rows := as_list(record.get(key))) and all(len(as_list(row)) == 2 for row in rows):
            return _about(record, own_id=True) | {"messages": key, "input": "0", "output": "1"}
    lists = list(_lists(record, ()))
    if not lists:
        draft = _of_items([record], are_rows=True)
        return _about(record, own_id=False) | draft if draft else {}
    path, items = max(lists, key=lambda found: _likeness(*found))
    outer = max((place for place, step in enumerate(path) if isinstance(step, int)), default=None)
    if outer is None:
        return _about(record, own_id=True) | {"messages": _joined(path)} | _of_items(items)
    for step in path[: outer + 1]:
        record = unwrap(record[step])
    return (
        {"records": _joined(path[:outer])}
        | _about(record, own_id=True)
        | {"messages": _joined(path[outer + 1 :])}
        | _of_items(items)
    )


def _sides(record: Record) -> Record:
    columns = columns_of(tuple(record))
    return (
        {"input": columns.question[0], "output": columns.answer[0]}
        if columns.question and columns.answer
        else {}
    )


def _joined(path: tuple[str | int, ...]) -> str:
    return ".".join(map(str, path))


def _lists(
    record: Record, path: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], list[Record]]]:
    """The lists of objects with words, each with its path."""
    for key, value in record.items() if len(path) < 4 else ():
        value = unwrap(value)
        items = records_in(value)[:MOST_ITEMS]
        if isinstance(value, dict):
            yield from _lists(value, (*path, key))
        elif any(any(words_in(item, 6)) or is_message(item) for item in items) and key not in (
            "content",
            "parts",
            "choices",
        ):
            yield (*path, key), items
            if isinstance(value[0], dict):
                yield from _lists(value[0], (*path, key, 0))


def _likeness(path: tuple[str | int, ...], items: list[Record]) -> tuple[bool, bool, int, int]:
    return path[-1] in HISTORY_KEYS, bool(speaker_keys(items)), -len(path), len(items)


def _about(record: Record, *, own_id: bool) -> Record:
    """The id and time of a conversation. A row's own `id` would make each row a conversation."""
    columns = columns_of(tuple(record))
    ids = [*columns.session, *(key for key in record if own_id and re.fullmatch(r"(.*_)?id", key))]
    found = {"id": [key for key in ids if label(record, key)], "time": columns.timestamp}
    return {name: keys[0] for name, keys in found.items() if keys}


def _of_items(items: list[Record], are_rows: bool = False) -> Record:
    """The keys within a message or an exchange."""
    if items and not is_message(items[0]) and (sides := _sides(items[0])):
        return sides | _of_tools(items, None)
    role = next(iter(speaker_keys(items)), None)
    counts = Counter(path for item in items for path in _texts(item) if path != role)
    texts = sorted(counts, key=lambda path: (path not in CONTENT_KEYS, -counts[path]))
    if role and len(texts) > 1 and role.rpartition(".")[0] in texts:  # that of one side of an exchange
        role = None
    if (
        len(texts) > 1
        and texts[0] not in CONTENT_KEYS
        and (role is None or len(items) == 1)
        and not any(map(is_message, items))
    ):
        return {"input": texts[0], "output": texts[1]} | _of_tools(items, None)
    if not texts:
        return {}
    draft: Record = {"role": role} if role and role != "role" else {}
    if are_rows or texts[0] not in ("content", "parts"):
        draft["content"] = texts[0]
    others = dict.fromkeys(
        path for item in items if not item.get(texts[0]) for path in list(_texts(item))[:1]
    )
    if (others := {path: None for path in others if path not in (role, texts[0])}) and all(
        re.fullmatch(r"[a-zA-Z_][\w.]*", path, re.ASCII) for path in (texts[0], *others)
    ):
        draft |= {"syntax": "jmespath", "content": " || ".join((texts[0], *others))}
    tools = _of_tools(items, role)
    return draft | (_of_roles(items, role, tools) if role else {}) | tools


def _texts(item: Record, prefix: str = "") -> Iterator[str]:
    """The paths of the fields with words. Parts, and a whole message, count as one field."""
    for key, value in item.items():
        if is_parts(value) or (isinstance(value, dict) and "parts" in value):
            yield prefix + key
        elif isinstance(value, dict) and not prefix:
            yield from _texts(value, f"{key}.")
        elif isinstance(value, str) and any(words_in({key: value})):
            yield prefix + key


def _of_roles(items: list[Record], key: str, tools: Record) -> Record:
    speakers: dict[str, list[bool]] = {}  # whether each message of each has words
    for item in items:
        if (name := label(flatten(item), key)) is not None:
            speakers.setdefault(name, []).append(any(words_in(item, 6)))
    roles: dict[str, str] = {}
    skip = []
    has_user = any(role_named(name) == "user" for name in speakers)
    for name, said in speakers.items():
        if name.lower() in ROLES or name == tools.get("tool_calls", {}).get("type"):
            continue
        if (
            known := role_named(name)
            or role_named(name.partition("_")[0])
            or (_RESULT.search(name) and "tool")
        ):
            roles[name] = known
        elif not any(said):
            skip.append(name)
        else:
            is_user = not has_user and (
                _INBOUND.fullmatch(name) or not any(map(_INBOUND.fullmatch, speakers))
            )
            roles[name], has_user = (
                "user" if is_user and (len(speakers) > 1 or _INBOUND.fullmatch(name)) else "assistant",
                has_user or bool(is_user),
            )
    return {"roles": roles, "skip": skip}


def _of_tools(items: list[Record], role: str | None) -> Record:
    draft: Record = {}
    for item in reversed(items):
        for part in unknown_parts(item):
            kind = label(part, "type", "part_kind") or ""
            if paths := call_in(part):
                draft["tool_calls"] = {"type": kind, "name": paths[0], "arguments": paths[1]}
            elif _RESULT.search(kind):
                draft["tool_results"] = {"type": kind, "content": next(words_in(part), "content")}
            else:
                draft.setdefault("parts", {})[kind] = next(words_in(part), "text")
        for path, entry in _entries(item):
            if calls := _unread_call(path, entry, calls_of(item)):
                draft["tool_calls"] = calls
            elif _RESULT.search(path) and (
                content := next((key for key in entry if key == "content" or _RESULT.search(key)), None)
            ):
                draft["tool_results"] = {"at": path, "content": content}
        kind = label(flatten(item), role or "") or ""
        if (
            kind
            and ROLES.get(kind.lower()) not in ("tool", "user")
            and (paths := call_in(item))
            and "tool_calls" not in draft
        ):
            is_own_kind = all(call_in(one) for one in items if label(flatten(one), role or "") == kind)
            is_own_kind = is_own_kind and kind.lower() not in ("assistant", "agent", "bot")
            draft["tool_calls"] = ({"type": kind} if is_own_kind else {}) | {
                "name": paths[0],
                "arguments": paths[1],
            }
    return draft


def _entries(item: Record) -> Iterator[tuple[str, Any]]:
    """Each field of a message that is a call, and each list other than its parts with its first item."""
    for key, value in item.items():
        if key not in CONTENT_KEYS and call_in(value, 0):
            yield key, value
    for path, value in flatten(item).items():
        value = unwrap(value)
        if isinstance(value, list) and value and path.rpartition(".")[2] not in CONTENT_KEYS:
            yield path, as_record(value[0])


def _unread_call(path: str, entry: Record, calls: list[Record]) -> Record | None:
    if path not in CALL_KEYS:
        paths = call_in(entry)
        return {"at": path, "name": paths[0], "arguments": paths[1]} if paths else None
    usual = read_call(entry)
    name = next(
        (key for key, value in entry.items() if isinstance(value, str) and not re.search("id$|type", key)),
        "name",
    )
    result = next((key for key in entry if _RESULT.search(key) and key not in RESULT_KEYS), None)
    objects = (key for key, value in entry.items() if as_record(value) and key not in ("function", result))
    arguments = next(objects, None)
    if usual.name != UNKNOWN_TOOL and (usual.function.arguments != "{}" or not arguments) and not result:
        return None
    found = {"at": path, "name": name, "arguments": arguments, "result": result}
    return {key: value for key, value in found.items() if value}
