"""What an agent is sent, and what its reply means, whatever carries them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple, Protocol
from uuid import uuid4

import msgspec

from agentregress.agents.error_objects import error_in
from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.conversations.values import decode_json
from agentregress.errors import AgentError
from agentregress.replay_marks import CONVERSATION_PREFIX
from agentregress.words import clip

MAX_REPLY_BYTES = 16 * 1024 * 1024
TOO_LONG = f"The agent's reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MB."
REPORTING_TOOLS = (
    'To report tool calls, reply {"response": "...", "tool_calls": [{"name": "get_price", '
    '"arguments": {...}, "result": ...}]}.'
)


class Reply(NamedTuple):
    """`messages` go into the transcript. The calls in `pending` are for the runner to answer.

    `self_run` names the tools that the agent reports having run by itself, out of our reach.
    """

    messages: list[Message]
    pending: list[ToolCall]
    self_run: Sequence[str] = ()
    is_intercepted: bool = False  # we saw its tool calls ourselves, and do not depend on its report


class TurnCutShort(AgentError):
    """The agent broke down in mid-turn. `messages` hold what it had done by then, which is still checked."""

    def __init__(self, problem: str, messages: Sequence[Message] = (), self_run: Sequence[str] = ()) -> None:
        super().__init__(problem)
        self.messages, self.self_run = list(messages), self_run


class Tools(Protocol):
    """The recorded tools of one run. Safe to call from several threads."""

    @property
    def examples(self) -> Sequence[ToolCall]:
        """The recorded calls, which show what tools there are and what arguments they take."""

    def answer(self, call: ToolCall) -> Message:
        """The result of a call. Raises `AgentError` if the run must end, as for a tool called without end."""

    def catch_up(self, call: ToolCall) -> None:
        """Take note of a call that a copy in another process has answered. Raises as `answer` does."""


@dataclass(frozen=True)
class Run:
    """One conversation with the agent, and the world that it takes place in."""

    tools: Tools
    now: datetime | None = None
    context: Mapping[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: CONVERSATION_PREFIX + uuid4().hex)


class Agent(Protocol):
    """Safe to call from several threads. All turns of a run come from one thread."""

    @property
    def takes_history(self) -> bool:
        """Whether it works from the messages that it is sent, so that a run may start from a `history`."""

    def check(self, context: Mapping[str, Any]) -> None:
        """Raises `InputError` if a run with this context could not be played safely. Sends no message."""

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        """Answer `history`, which ends with a user message or with tool results. Raises `AgentError`.

        In a run's first turn, whatever precedes the user's message is the test's `history`.
        """

    def finish(self, run: Run) -> None:
        """Forget a run that has ended, however it ended."""

    def close(self) -> None:
        """End whatever is still running."""


def to_wire(history: Sequence[Message]) -> list[dict[str, Any]]:
    """Messages with only the fields that OpenAI chat knows."""
    fields = ("role", "content", "tool_calls", "tool_call_id", "name")
    return [
        {key: value for key, value in msgspec.to_builtins(message).items() if key in fields}
        for message in history
    ]


def world_of(run: Run) -> dict[str, Any]:
    """`now` and `context` as fields of a request. A test that has neither adds none."""
    fields = {"now": run.now, "context": dict(run.context)}
    return {name: msgspec.to_builtins(value) for name, value in fields.items() if value}


def decode_text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        near = error.object[max(error.start - 40, 0) : error.end + 20].decode(errors="backslashreplace")
        raise AgentError(
            f"The agent's reply is not UTF-8: {clip(near)}\n"
            "Have it write UTF-8. For a Python program, set PYTHONIOENCODING=utf-8."
        ) from None


def decode_reply(data: bytes, turn: int) -> Reply:
    text = decode_text(data)
    try:
        value = decode_json(text)
    except (ValueError, RecursionError):
        shown = clip(text[:2000], 200)
        raise AgentError(
            f"The agent's reply is {f'not one JSON value: {shown}' if shown else 'empty.'}\n"
            'It must be {"response": "..."}. A command prints only that to stdout, and its logs to stderr.'
        ) from None
    return read_reply(value, turn)


def read_reply(value: Any, turn: int) -> Reply:
    """A reply in our form or OpenAI's. `turn` makes the ids that we give to calls unique."""
    error = error_in(value)
    match value:
        case {"choices": [{"message": dict(message)} as choice, *_]} if "response" not in value:
            text, calls = (
                _text_of(message.get("content") or message.get("refusal")),
                message.get("tool_calls"),
            )
            asks, error = True, error or error_in(choice)
        case {"response": text}:
            calls = value.get("tool_calls")
            asks = text is None or text == ""
        case {"tool_calls": calls}:
            text, asks = value.get("content"), True
        case _ if error:
            text, calls, asks = None, None, False
        case _:
            raise AgentError(f'The agent\'s reply has no "response": {clip(as_text(value), 200)}')
    if as_reply := error_in(text):
        text, error = None, as_reply
    text = None if text is None else as_text(text)
    if not isinstance(calls or [], list):
        raise AgentError(f'"tool_calls" in the agent\'s reply is not a list. {REPORTING_TOOLS}')

    ran: list[ToolCall] = []
    results: list[Message] = []
    pending: list[ToolCall] = []
    for number, entry in enumerate(calls or [], start=1):
        call = _read_call(entry, f"call_{turn}_{number}")
        failed = bool(entry.get("is_error") or entry.get("error"))
        if failed or "result" in entry:
            outcome = as_text(entry.get("error") or entry.get("result"))
            results.append(Message("tool", outcome, tool_call_id=call.id, name=call.name, is_error=failed))
            ran.append(call)
        else:
            (pending if asks else ran).append(call)

    reported = [Message("assistant", None, ran, sequential=len(ran) > 1), *results] if ran else []
    messages = [*reported, Message("assistant", text or None, pending)]
    self_run = [call.name for call in ran]
    # An error or silence would pass every policy that forbids something.
    if error:
        problem = f"The agent answered with an error: {clip(error, 300)}"
        raise TurnCutShort(problem, messages if text or pending else reported, self_run)
    if not pending and not (text or "").strip():
        raise TurnCutShort(f"The agent's reply has no text: {clip(as_text(value), 200)}", reported, self_run)
    return Reply(messages, pending, self_run)


def _text_of(content: Any) -> Any:
    if isinstance(content, list):
        return "".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return content


def _read_call(entry: Any, fallback_id: str) -> ToolCall:
    match entry:
        case {"function": {"name": str(name)} as function} | ({"name": str(name)} as function) if name:
            arguments = next(
                (function[key] for key in ("arguments", "args", "input") if key in function), None
            )
            return ToolCall.of(name, arguments, str(entry.get("id") or fallback_id))
    raise AgentError(
        f"A tool call in the agent's reply has no name: {clip(as_text(entry))}. {REPORTING_TOOLS}"
    )
