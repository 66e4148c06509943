"""The one model for conversations. Messages are laid out as OpenAI chat lays them out, so the commonest
input, the store and `show --json` need no conversion."""

import re
from datetime import datetime
from hashlib import sha256
from typing import Any, Literal

import msgspec

from agentregress.conversations.pairing import take_call
from agentregress.times import as_utc

Role = Literal["system", "user", "assistant", "tool"]
_DATA_DEPTH = 90  # JSON in a message that is nested deeper stays text, which any step or file can hold
_MEASURES_A_FAULT = re.compile(
    r"toxic|hallucinat|harm(?!less)|bias|malicious|profan|injection|jailbreak|pii|error|frustrat|refus|risk"
    r"|latency|cost|distance",
    re.IGNORECASE,
)


class Function(msgspec.Struct, gc=False):
    name: str
    arguments: str = "{}"  # JSON text, or whatever the model wrote in its place


class ToolCall(msgspec.Struct, gc=False):
    function: Function
    id: str | None = None
    type: Literal["function"] = "function"

    @classmethod
    def of(cls, name: str, arguments: Any = None, id: str | None = None) -> "ToolCall":
        return cls(Function(name, "{}" if arguments in (None, "") else as_text(arguments)), id)

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def arguments(self) -> Any:
        """The arguments as data, or as text if they are not JSON."""
        return as_data(self.function.arguments)


class Message(msgspec.Struct, omit_defaults=True, gc=False):
    """One turn. A tool result has the role `tool`, and the tool's `name` where it is known."""

    role: Role
    content: str | None
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None
    name: str | None = None
    is_error: bool = False  # the source marked this tool result as failed
    sequential: bool = False  # each of these calls got its result before the next was made


class CallRecord(msgspec.Struct):
    """A call with its result, both parsed. `result` is None if none was recorded."""

    turn: int
    name: str
    arguments: Any
    result: Any = None
    failed: bool = False
    # When the call was made and answered: the turn, and the place among that message's calls.
    called_at: tuple[int, int] = (0, 0)
    answered_at: tuple[int, int] | None = None


class Feedback(msgspec.Struct, omit_defaults=True):
    """A rating from an end user or a reviewer. The ids say what it is attached to."""

    name: str
    value: float | str | None = None
    comment: str | None = None
    id: str | None = None
    trace_id: str | None = None
    span_id: str | None = None
    session_id: str | None = None

    @property
    def is_negative(self) -> bool:
        """Scales differ between apps, so only what is bad on the usual ones counts: under 0.5, or a word.

        A score that is named after a fault, such as `toxicity`, may run either way, and never counts.
        """
        if _MEASURES_A_FAULT.search(self.name):
            return False
        if isinstance(self.value, str):
            word = self.value.lower().replace("-", "_").replace(" ", "_")
            return word in {"bad", "negative", "thumbs_down", "down", "dislike", "unhelpful", "false", "👎"}
        return self.value is not None and self.value < 0.5


class Conversation(msgspec.Struct, omit_defaults=True):
    """What gets scored: the messages of one session. Turn N is `messages[N - 1]`."""

    id: str
    messages: list[Message]
    source: str | None = None  # langfuse, langsmith, arize, phoenix, otel or file
    origin: str | None = None  # the file or URI that it was read from
    url: str | None = None  # its page in the vendor's UI
    session_id: str | None = None
    trace_ids: list[str] = []
    started_at: datetime | None = None
    ended_at: datetime | None = None
    user_id: str | None = None
    tags: list[str] = []
    environment: str | None = None
    release: str | None = None
    model: str | None = None
    feedback: list[Feedback] = []
    incomplete: list[str] = []  # what is known to be missing, a short phrase each
    metadata: dict[str, Any] = {}  # the record's own; never shown to a model
    turn_times: dict[int, datetime] = {}  # of the turns by which the clock had moved on a minute or more

    @property
    def content_hash(self) -> str:
        """A hash of all in the conversation that can change a verdict."""
        return stable_hash([self.messages, self.incomplete])

    def time_of(self, turn: int) -> datetime | None:
        """When the turn happened, to the minute; or else when the conversation began."""
        known = max((one for one in self.turn_times if one <= turn), default=None)
        moment = self.started_at if known is None else self.turn_times[known]
        return moment and as_utc(moment)

    def calls(self, tool: str | None = None) -> list[CallRecord]:
        """The calls to the tool of this name, or to any, in order."""
        uses: list[CallRecord] = []
        waiting: list[tuple[ToolCall, int, CallRecord]] = []
        for turn, message in enumerate(self.messages, 1):
            if message.role == "tool" and (use := take_call(waiting, message)) and tool in (None, use.name):
                use.result, use.failed = as_data(message.content), message.is_error
                use.answered_at = use.called_at if self.messages[use.turn - 1].sequential else (turn, 0)
            for place, call in enumerate(message.tool_calls):
                uses.append(CallRecord(turn, call.name, call.arguments, called_at=(turn, place)))
                waiting.append((call, turn, uses[-1]))
        return [use for use in uses if tool in (None, use.name)]

    def results(self, tool: str, before: CallRecord | int | None = None) -> list[Any]:
        """The tool's successful results; with `before`, those that the agent had by that call or turn."""
        end = before.called_at if isinstance(before, CallRecord) else (before or len(self.messages) + 1, 0)
        return [
            use.result
            for use in self.calls(tool)
            if use.answered_at and use.answered_at < end and not use.failed
        ]

    @property
    def has_agent_turn(self) -> bool:
        return any(
            message.role == "assistant" and (message.tool_calls or (message.content or "").strip())
            for message in self.messages
        )

    @property
    def is_blank(self) -> bool:
        """Whether its text, arguments and results are all missing. A mere list of calls lacks nothing."""
        should_have_text = bool(self.incomplete) or any(message.role == "user" for message in self.messages)
        return should_have_text and not any(
            (message.content or "").strip()
            or any(call.function.arguments != "{}" for call in message.tool_calls)
            for message in self.messages
        )


class Rejected(msgspec.Struct):
    """A record that could not be read."""

    place: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: {self.reason}"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value, enc_hook=str).decode()


def as_data(text: str | None) -> Any:
    """`text` as the JSON value that it holds, or else itself."""
    if not text:
        return text
    try:
        data = msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return text
    may_be_deep = len(text) > 2 * _DATA_DEPTH and text.count("[") + text.count("{") > _DATA_DEPTH
    return text if may_be_deep and is_deeper(data, _DATA_DEPTH) else data


def is_deeper(value: Any, levels: int) -> bool:
    """Whether lists and objects are nested more than `levels` deep in `value`."""
    level = [value]
    for _ in range(levels + 1):
        if not (nodes := [node for node in level if type(node) in (dict, list)]):
            return False
        level = [child for node in nodes for child in (node.values() if type(node) is dict else node)]
    return True


def stable_hash(value: Any) -> str:
    """A stable fingerprint of structs and JSON data."""
    return sha256(msgspec.json.encode(value)).hexdigest()[:32]
