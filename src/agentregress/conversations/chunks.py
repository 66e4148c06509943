"""A reply that was logged as it was streamed. No one chunk holds a whole phrase or call."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from agentregress.conversations.model import Message, ToolCall
from agentregress.conversations.parts import read_parts
from agentregress.conversations.values import Record, as_record, label, records_in


class _Fragment(NamedTuple):
    """Of a tool call. Only the first at a place has the id and the name."""

    place: str | None
    id: str | None = None
    name: str | None = None
    arguments: str | None = None


def server_events(value: Any) -> Any:
    """The chunks in a text of server-sent events. Else `value`."""
    if not (isinstance(value, str) and value.startswith(("data:", "event:"))):
        return value
    lines = (line.removeprefix("data:").strip() for line in value.split("\n") if line.startswith("data:"))
    return list(filter(None, map(as_record, lines))) or value


def streamed_reply(chunks: list[Any]) -> list[Message]:
    """The message that chunks of OpenAI, Anthropic, Bedrock or Gemini add up to. Empty if they are none."""
    texts: list[str] = []
    calls: list[ToolCall] = []
    latest: dict[str | None, ToolCall] = {}
    for piece in (piece for chunk in records_in(chunks) for piece in _pieces(chunk)):
        if isinstance(piece, str):
            texts.append(piece)
        elif isinstance(piece, ToolCall):
            calls.append(piece)
        elif (call := latest.get(piece.place)) and piece.id in (None, call.id):
            call.function.arguments += piece.arguments or ""
        elif piece.name:
            calls.append(call := ToolCall.of(piece.name, id=piece.id))
            call.function.arguments, latest[piece.place] = piece.arguments or "", call
    calls = [ToolCall.of(call.name, call.function.arguments, call.id) for call in calls]
    return [Message("assistant", "".join(texts) or None, calls)] if texts or calls else []


def _pieces(chunk: Record) -> Iterator[str | ToolCall | _Fragment]:
    if "choices" in chunk:
        return _openai(chunk)
    if "candidates" in chunk:
        return _gemini(chunk)
    if chunk.get("type") in ("content_block_start", "content_block_delta"):
        return _anthropic(chunk)
    return _bedrock(as_record(chunk.get("contentBlockStart") or chunk.get("contentBlockDelta")))


def _openai(chunk: Record) -> Iterator[str | _Fragment]:
    for choice in records_in(chunk["choices"])[:1]:
        delta = as_record(choice.get("delta"))
        if text := label(delta, "content", "refusal"):
            yield text
        for call in records_in(delta.get("tool_calls")) or [{"function": delta.get("function_call")}]:
            function = as_record(call.get("function"))
            yield _Fragment(
                label(call, "index"), label(call, "id"), label(function, "name"), label(function, "arguments")
            )


def _gemini(chunk: Record) -> Iterator[str | ToolCall]:
    for candidate in records_in(chunk["candidates"])[:1]:
        parts = read_parts(as_record(candidate.get("content")).get("parts"))
        yield from (part for part in parts if not isinstance(part, Message))


def _anthropic(event: Record) -> Iterator[str | _Fragment]:
    block = as_record(event.get("content_block") or event.get("delta"))
    yield label(block, "text") or _Fragment(
        label(event, "index"), label(block, "id"), label(block, "name"), label(block, "partial_json")
    )


def _bedrock(event: Record) -> Iterator[str | _Fragment]:
    block = as_record(event.get("start") or event.get("delta"))
    use = as_record(block.get("toolUse"))
    yield label(block, "text") or _Fragment(
        label(event, "contentBlockIndex"), label(use, "toolUseId"), label(use, "name"), label(use, "input")
    )
