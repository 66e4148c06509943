"""Split a streamed answer into its events, and tell whether it came to its end."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import httpx2

from agentregress.conversations.values import decode_json

_JSON_LINES = re.compile(r"ndjson|jsonl|json-?lines|stream\+json")
_SERVER_SENT = re.compile(r"\s*(data|event|id|retry|):")
_MARKER = re.compile(r"\[[A-Z_]+\]")
# Stream formats that say when they are over: an event that only they send, and those that may end them.
_ENDINGS = {
    "message_start": {"message_stop", "message_end"},  # Anthropic
    "response.created": {"response.completed", "response.incomplete"},  # OpenAI Responses
    "text-start": {"finish"},  # Vercel AI SDK
    "RUN_STARTED": {"RUN_FINISHED"},  # AG-UI
    "agent_message": {"message_end"},  # Dify
    "workflow_started": {"workflow_finished", "message_end"},  # Dify
}


class Marker(str):
    """An event such as [DONE], which is no part of the reply."""


class Broken(str):
    """An event that starts as JSON and does not parse."""


class Unfinished(Broken):
    """The line in which a stream stopped."""


def events_in(body: str, content_type: str, may_be_lines: bool) -> list[Any] | None:
    """The events of a stream, or None for an answer that is none.

    Servers often mislabel streams, so the body counts too. An event that is not JSON is its text.
    """
    is_labelled = "event-stream" in content_type
    if _SERVER_SENT.match(body) or (is_labelled and not body.lstrip().startswith("{")):
        return list(_server_sent(body))
    may_be_lines |= is_labelled
    lines = [line for line in body.split("\n") if line.strip()]
    if _JSON_LINES.search(content_type) or (may_be_lines and lines[1:] and isinstance(_data(lines[0]), dict)):
        return [_data(line) for line in lines]
    return None


def _server_sent(body: str) -> Iterator[Any]:
    # The blank line makes the parser hand over a last event that lacks one, which it would drop unseen.
    response = httpx2.Response(
        200,
        headers={"content-type": "text/event-stream"},
        text=body + "\n\n",
        request=httpx2.Request("GET", ""),
    )
    for event in httpx2.EventSource(response, max_event_size=None):
        data = _data(event.data) if event.data else {}
        if event.event == "error" and not isinstance(data, dict):
            data = {"error": data}
        if isinstance(data, dict) and event.event != "message":
            data = {"event": event.event} | data
        yield data
    last_line = body.replace("\r", "\n").rpartition("\n")[2]
    if last_line and not isinstance(_data(last_line.removeprefix("data:")), dict | Marker):
        yield Unfinished(last_line)


def _data(text: str) -> Any:
    bare = text.strip()
    if _MARKER.fullmatch(bare):
        return Marker(bare)
    if not bare.startswith(("{", "[", '"')):
        return text
    try:
        return decode_json(bare)
    except (ValueError, RecursionError):
        return Broken(text)


def kinds_of(event: Any) -> set[str]:
    kinds = (event.get("type"), event.get("event")) if isinstance(event, dict) else ()
    return {kind for kind in kinds if isinstance(kind, str)}


def missing_end(events: Sequence[Any]) -> str | None:
    """What a stream of a known format should have ended with, if it did not."""
    if "[DONE]" in events:
        return None
    kinds = {kind for event in events for kind in kinds_of(event)}
    for sign, endings in _ENDINGS.items():
        if sign in kinds and not kinds & endings:
            return " or ".join(sorted(endings))
    objects = [event for event in events if isinstance(event, dict)]
    if [event["done"] for event in objects if "done" in event][-1:] == [False]:
        return '"done": true'
    choices = [choice for event in objects if (choice := first_choice(event))]
    return "a finish_reason" if choices and not any(one.get("finish_reason") for one in choices) else None


def first_choice(event: Any) -> dict[str, Any] | None:
    """The choice in a chunk of OpenAI's."""
    match event:
        case {"choices": [{"delta": dict()} | {"finish_reason": _} as choice, *_]} if not choice.get("index"):
            return dict(choice)
    return None
