"""Vapi and Retell: calls and chats from their APIs, and the webhooks that carry one."""

from collections.abc import Iterator
from typing import Any

from agentregress.conversations.model import Conversation
from agentregress.conversations.payloads import HISTORY_KEYS
from agentregress.conversations.plain import conversation_of
from agentregress.conversations.printed import printed_turns
from agentregress.conversations.roles import role_named
from agentregress.conversations.speakers import read_transcript
from agentregress.conversations.values import Record, as_list, as_record, label, pick, records_in
from agentregress.errors import InputError

_VAPI_TRANSCRIPTS = ("messages", "messagesOpenAIFormatted", "messages_open_ai_formatted", "conversation")
_RETELL_TRANSCRIPTS = (
    "transcript_with_tool_calls",
    "message_with_tool_calls",
    "scrubbed_transcript_with_tool_calls",
)
_VAPI_EVENTS = ("end-of-call-report", "status-update", "speech-update", "conversation-update", "tool-calls")
_NO_CALLS = "only the words of the call were exported, so tool calls cannot be seen"


def is_call(record: Record) -> bool:
    return _is_retell(record) or _is_vapi(record)


def _is_retell(record: Record) -> bool:
    if not record.keys().isdisjoint((*_RETELL_TRANSCRIPTS, "transcript_object")):
        return True
    return (
        "agent_id" in record
        and ("call_status" in record or "chat_status" in record)
        and "messages" not in record
    )


def _is_vapi(record: Record) -> bool:
    if "orgId" in record or "org_id" in record or "endedReason" in record:
        return "artifact" in record or "endedReason" in record or str(record.get("type")).endswith("Call")
    return False


def call_of_webhook(record: Record) -> Record | None:
    """The call that a webhook is about, with all that the webhook says of it. None if it is no webhook."""
    if "call" in record or "chat" in record:
        call = as_record(pick(record, "call", "chat"))
        if _is_retell(call):
            return call
        has_marks = _is_vapi(call) or "artifact" in record or "endedReason" in record
        if record.get("type") in _VAPI_EVENTS or (isinstance(record.get("type"), str) and has_marks):
            return {**call, **record, "id": call.get("id"), "orgId": call.get("orgId")}
    elif record.get("type") == "end-of-call-report":
        return record
    inner = (record[key] for key in ("message", "body") if isinstance(record.get(key), dict))
    return next(filter(None, map(call_of_webhook, inner)), None)


def read_call(call: Record) -> Conversation:
    """A call that nobody answered has no turns."""
    places = (as_record(call.get("artifact")), call)
    whole = (
        as_list(place.get(key)) for place in places for key in (*_RETELL_TRANSCRIPTS, *_VAPI_TRANSCRIPTS)
    )
    items, gaps = next(filter(None, whole), []), []
    if not items:
        items = as_list(call.get("transcript_object")) or _spoken(call, places)
        gaps = [_NO_CALLS] if items else []
    if asked := _unlisted_calls(call, items):
        items = [*items, {"role": "assistant", "tool_calls": asked}]
    started = pick(call, "startedAt", "started_at", "start_timestamp")
    ended = pick(call, "endedAt", "ended_at", "end_timestamp")
    has_transcript = any(
        place.get(key) is not None
        for place in places
        for key in ("transcript", *_RETELL_TRANSCRIPTS, *_VAPI_TRANSCRIPTS)
    )
    if not has_transcript and started and ended and started != ended:
        gaps = ["the call's transcript was not exported"]
    messages = read_transcript(list(_turns(items)))
    printed = {role_named(turn["role"]) for turn in printed_turns(label(call, "transcript") or "")}
    if "user" in printed and not any(message.role == "user" for message in messages):
        gaps = ["a user message is missing"]
    variables = as_record(
        as_record(pick(call, "assistantOverrides", "assistant_overrides")).get("variableValues")
    )
    about = {
        "id": label(call, "id", "call_id", "chat_id"),
        "started_at": started or pick(call, "createdAt", "created_at", "timestamp"),
        "ended_at": ended,
        "user_id": label(call, "customerId", "customer_id"),
        "release": label(call, "agent_version"),
        "metadata": variables
        | as_record(call.get("retell_llm_dynamic_variables"))
        | as_record(call.get("metadata")),
        "incomplete": gaps,
    }
    about = call | {key: value for key, value in about.items() if value}
    return conversation_of(about, messages)


def _spoken(call: Record, places: tuple[Record, ...]) -> list[Any]:
    """The turns of a transcript without tool calls. An event of the type `transcript` has only a fragment."""
    text = next(filter(None, (pick(place, "transcript", *HISTORY_KEYS) for place in places)), None)
    if text is None or "role" in call:
        return []
    if not (turns := text if isinstance(text, list) else printed_turns(str(text))) and str(text).strip():
        raise InputError("the call's transcript does not say who speaks. Export the call with its messages.")
    return turns


def _unlisted_calls(event: Record, items: list[Any]) -> list[Record]:
    """The calls that a webhook asks for, if its transcript does not have them yet."""
    known = {label(call, "id") for item in records_in(items) for call in records_in(item.get("toolCalls"))}
    return [call for call in records_in(event.get("toolCallList")) if label(call, "id") not in known]


def _turns(items: list[Any]) -> Iterator[Any]:
    """Retell has roles for what is not a turn of the user or the agent."""
    keys: Record | None = None
    for item in items:
        role = item.get("role") if isinstance(item, dict) else None
        if role == "dtmf" and keys:
            keys["content"] += label(item, "digit") or ""
            continue
        keys = None
        if role == "dtmf":
            yield (keys := {"role": "user", "content": label(item, "digit") or ""})
        elif role == "tool_call_invocation":
            yield {"role": "assistant", "tool_calls": [item]}
        elif role == "sms":
            yield {"role": "user", "content": item.get("content"), "attachments": item.get("multimedia")}
        elif role == "injected":
            yield {"role": "system", "content": item.get("content")}
        elif role == "transfer_target":
            yield {
                "role": "system",
                "content": f"The person who took the transfer said: {item.get('content')}",
            }
        elif role not in ("node_transition", "state_transition"):
            yield item
