"""Tool calls that a message lists beside its content, or writes inside its text."""

import re

from agentregress.conversations.model import Message, ToolCall
from agentregress.conversations.parts import Part, read_call, read_exchange
from agentregress.conversations.values import Record, as_list, as_record, label, pick, records_in, unwrap

CALL_KEYS = ("tool_calls", "toolCalls", "tool_call", "toolCall", "toolInvocations", "invalid_tool_calls")
_ANY_CALL_KEY = frozenset((*CALL_KEYS, "function_call", "functionCall", "function_call_name"))
_TAGGED_CALL = re.compile(r"<tool_call>([^<]*)</tool_call>")


def listed_calls(fields: Record) -> list[Part]:
    parts: list[Part] = []
    if _ANY_CALL_KEY.isdisjoint(fields):
        return parts
    for key in filter(fields.get, CALL_KEYS):
        listed = unwrap(fields[key])
        for entry in [listed] if isinstance(listed, dict) else as_list(listed):
            if call := as_record(entry):
                parts += read_exchange(call)
    if not parts and (legacy := as_record(pick(fields, "function_call", "functionCall"))).get("name"):
        parts.append(read_call(legacy))
    if not parts and (name := label(fields, "function_call_name")):
        parts.append(ToolCall.of(name, fields.get("function_call_arguments_json")))
    return parts


def calls_in_text(text: str, whole: bool) -> list[Part]:
    """ShareGPT writes calls as JSON: as the whole of a `function_call` turn, or between tags."""
    found = [unwrap(piece.strip()) for piece in ([text] if whole else _TAGGED_CALL.findall(text))]
    blocks = [block for value in found for block in records_in(value if isinstance(value, list) else [value])]
    rest = "" if whole else _TAGGED_CALL.sub("", text).strip()
    return [*([rest] if rest else []), *map(read_call, blocks)] if blocks else []


def with_listed(parts: list[Part], listed: list[Part], may_precede: bool) -> list[Part]:
    """LangChain and Vercel AI list a call both among the parts and beside them. Of a streamed call, only
    the listed one has the arguments."""
    for place, part in enumerate(parts):
        if twin := next((one for one in listed if _are_twins(one, part)), None):
            listed.remove(twin)
            parts[place] = twin
    # Calls that are logged with their results ran before the reply that lists them.
    has_run = may_precede and any(isinstance(part, Message) for part in listed)
    return listed + parts if has_run else parts + listed


def _are_twins(first: Part, second: Part) -> bool:
    if isinstance(first, ToolCall) and isinstance(second, ToolCall):
        return first.id == second.id if first.id and second.id else first.name == second.name
    return isinstance(first, Message) and first == second
