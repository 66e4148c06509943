"""Records that hold messages rather than spans: transcripts, requests, responses, and users' own logs."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from agentregress.conversations.dates import NotATime, machine_time, moment, refuse_cut_down
from agentregress.conversations.headings import ROW_TIME
from agentregress.conversations.lost_cells import lost_cells
from agentregress.conversations.messages import ChatMessage, from_chat, name_results, parse_messages
from agentregress.conversations.model import Conversation, Feedback, Message, is_deeper, stable_hash
from agentregress.conversations.payloads import (
    HISTORY_KEYS,
    completion_messages,
    prompt_messages,
    reply_messages,
    request_messages,
    system_messages,
)
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.row_order import oldest_first
from agentregress.conversations.spans import Span
from agentregress.conversations.speakers import check_transcript, read_transcript, usual_transcript
from agentregress.conversations.time_column import current_column
from agentregress.conversations.tool_results import with_plain_results
from agentregress.conversations.turn_times import advances, user_rows
from agentregress.conversations.unread import holds_call, refuse_marked
from agentregress.conversations.values import (
    END_TIMES,
    SESSION_KEYS,
    TIMES,
    Record,
    as_list,
    as_record,
    label,
    labels_in,
    pick,
    unwrap,
)
from agentregress.errors import InputError

MAX_DEPTH = 200  # of metadata, which is kept as data and must stay clear of the recursion limit
_REQUEST = (
    *("request", "request_body", "requestBody", "input", "inputs", "prompt", "question", "query"),
    *("user_message", "user_input", "user_query"),
)
_RESPONSE = (
    *("response", "response_body", "responseBody", "output", "outputs"),
    *("completion", "answer", "reply", "final_answer", "final_output", "output_text"),
    *("assistant_message", "assistant_response", "agent_response", "ai_response", "bot_response"),
)
_ENVELOPES = ("body", "data", "payload", "values")
_RESPONSE_MARKS = ("choices", "candidates", "generations", "output", "message", "result")
REPLY_KEYS = (*_RESPONSE, *_RESPONSE_MARKS)
CALL_MARKS = frozenset(("model", "body", *_REQUEST, *REPLY_KEYS))  # of a logged model call


class _ChatRecord(msgspec.Struct, forbid_unknown_fields=True):
    messages: list[ChatMessage]
    id: Any = None
    metadata: Any = None
    model: Any = None
    session_id: Any = None
    started_at: Any = None
    tags: Any = None
    timestamp: Any = None
    tools: msgspec.Raw = msgspec.Raw()
    user_id: Any = None


_CALL_MADE = re.compile(rb'"(?:arguments|args|input|params|result|output)"')
_ROW_TIMES = frozenset((ROW_TIME, *TIMES))
_chat_record = msgspec.json.Decoder(_ChatRecord)


def decode_chat(data: bytes) -> Conversation | None:
    """The fast path, straight from JSON. None unless `data` is a conversation in OpenAI chat form."""
    try:
        record = _chat_record.decode(data)
    except ValueError:
        return None
    has_calls = any(one.tool_calls for one in record.messages)
    if not has_calls and (_CALL_MADE.search(record.tools) or holds_call("metadata", record.metadata)):
        return None  # the general path warns of calls in these fields
    return conversation_of(msgspec.structs.asdict(record) | {"messages": None}, from_chat(record.messages))


def is_exchange(record: Record) -> bool:
    return pick(record, *_REQUEST) is not None and pick(record, *_RESPONSE) is not None


def exchange_in(record: Record) -> tuple[list[Message], list[Message]] | None:
    """The messages that `record` holds and, where it keeps one apart from them, the reply."""
    request, response = pick(record, *_REQUEST), pick(record, *_RESPONSE)
    if request is None and response is None and record.keys().isdisjoint(("messages", *_RESPONSE_MARKS)):
        inner = (exchange_in(as_record(record[key])) for key in _ENVELOPES if key in record)
        if enclosed := next(filter(None, inner), None):
            return enclosed
    for body in ("inputBodyJson", "outputBodyJson"):  # Bedrock's invocation logs
        request, response = (as_record(side).get(body, side) for side in (request, response))
    asked = _asked(record, request, is_answered=response is not None)
    reply = _reply(record, response, asked)
    refuse_marked(record, asked + reply)
    if not (asked or reply or isinstance(unwrap(record.get("messages")), list)):
        return None
    if (calls := calls_beside(record)) and not any(message.tool_calls for message in asked + reply):
        # They are listed apart from the turns, and so are taken to have led to the last reply.
        made = parse_messages({"role": "assistant", "tool_calls": calls})
        side = asked if not reply and asked and asked[-1].role == "assistant" else reply
        refuse_marked({"tool_calls": calls}, made)
        side[-1:-1] = made if made[0].tool_calls else []
    return asked, reply


def _asked(record: Record, request: Any, *, is_answered: bool) -> list[Message]:
    if isinstance(listed := unwrap(record.get("messages")), list):
        asked = read_transcript(listed)
    elif turns := _own_transcript(record):
        return read_transcript(turns)
    elif not (asked := request_messages(record)):
        is_call = is_answered or "model" in record or "model" in as_record(request)
        if not (asked := prompt_messages(request) if is_call else []):
            return []
    if not isinstance(listed, list):
        holders = (record, as_record(request))
        lists = (holder[key] for holder in holders for key in HISTORY_KEYS if as_list(holder.get(key)))
        check_transcript(next(lists, request), asked)
    return asked if asked and asked[0].role == "system" else system_messages(record) + asked


def _own_transcript(record: Record) -> list[Any]:
    found = (usual_transcript(record[key]) for key in HISTORY_KEYS if key in record)
    return [] if is_exchange(record) else next(filter(None, found), [])


def _reply(record: Record, response: Any, asked: list[Message]) -> list[Message]:
    marked = {key: record[key] for key in _RESPONSE_MARKS if key in record}
    reply = reply_messages(marked) if marked else []
    if not reply and response is not None:
        # Beside a finished transcript, a field such as `answer` is a benchmark's key rather than a turn.
        is_open = bool(asked) and asked[-1].role != "assistant" and not _is_error(response)
        reply = reply_messages(response) or (completion_messages(response) if is_open else [])
    if asked and reply[: len(asked)] == asked:  # the whole state, given back
        return reply[len(asked) :]
    return [] if asked[-len(reply) :] == reply else reply


def calls_beside(record: Record) -> Any:
    steps = [step for step in as_list(record.get("intermediate_steps")) if len(as_list(step)) == 2]
    pairs = ((as_record(action), result) for action, result in map(as_list, steps))  # of a LangChain agent
    ran = [
        {**(as_record(action.get("kwargs")) or action), "result": result}
        for action, result in pairs
        if action
    ]
    return pick(record, "tool_calls", "toolCalls") or ran


def _is_error(response: Any) -> bool:
    fields = as_record(response)
    return bool(fields.get("error") or as_record(fields.get("body")).get("error"))


def read_exchange(
    record: Record, asked: list[Message], reply: list[Message], order: int
) -> Conversation | Span:
    """A logged call that names its session is a span, so that the session's calls are put together."""
    whole = conversation_of(record, name_results(asked + reply))
    request = as_record(pick(record, *_REQUEST))
    places = (record, whole.metadata, request, as_record(request.get("metadata")))
    session = next(filter(None, (label(place, *SESSION_KEYS) for place in places)), None)
    whole.model = whole.model or label(request, "model")
    whole.tags = with_replay_tag(whole.tags, request)
    if not session or not (reply or ("request" in record and "response" in record)):
        return whole
    started_at = moment(pick(record, ROW_TIME, *TIMES))  # it orders the session, so it must be readable
    in_id = machine_time(pick(record, *TIMES))
    id = label(record, "id", "request_id") or stable_hash(
        [session, whole.messages, in_id, 0 if in_id else order]
    )
    return Span(
        id if id != session else stable_hash([id, whole.messages]),
        "call",
        "model",
        started_at=started_at,
        ended_at=whole.ended_at or started_at,
        order=0 if in_id else order,
        input=asked,
        output=reply,
        source="file",
        session_id=session,
        user_id=whole.user_id,
        tags=whole.tags,
        environment=whole.environment,
        release=whole.release,
        model=whole.model,
        metadata=whole.metadata,
    )


def conversation_of(record: Record, messages: list[Message]) -> Conversation:
    """`messages` with what `record` says about them. The id is empty if it has none."""
    metadata = as_record(record.get("metadata"))
    if is_deeper(metadata, MAX_DEPTH):
        raise RecursionError
    session = label(record, *SESSION_KEYS)
    id = label(record, "id") or session or label(record, "trace_id", "traceId", "custom_id") or ""
    refuse_cut_down(session or id, "id")  # or different conversations would be joined
    started_at, turn_times = _clock(record, messages)
    is_said = "user" in record and any(message.content == record["user"] for message in messages)
    return Conversation(
        id,
        with_plain_results(messages),
        source="file",
        url=label(record, "url") if "trace_ids" in record else None,
        session_id=session,
        trace_ids=labels_in(record.get("trace_ids")),
        started_at=started_at,
        ended_at=_time(pick(record, *END_TIMES)),
        user_id=label(record, "user_id", "userId", *(() if is_said else ("user",)))
        or label(metadata, "user_id"),
        tags=with_replay_tag(labels_in(record.get("tags")), record),
        environment=label(record, "environment"),
        release=label(record, "release"),
        model=label(record, "model", "modelId"),
        feedback=_feedback(unwrap(record.get("feedback"))),
        incomplete=list(dict.fromkeys([*labels_in(record.get("incomplete")), *lost_cells(messages)])),
        metadata=metadata,
        turn_times=turn_times,
    )


def _clock(record: Record, messages: list[Message]) -> tuple[datetime | None, dict[int, datetime]]:
    """The start and the turns' times. None if a turn's is unreadable, or an earlier one would stand in."""
    started_at = _time(pick(record, ROW_TIME, *TIMES))
    try:
        return started_at, advances(_turn_times(record, messages), started_at)
    except InputError as error:
        current_column().warnings.setdefault("time", str(error))
        return None, {}


def _turn_times(record: Record, messages: list[Message]) -> Iterator[tuple[int, datetime | None]]:
    """As `show --json` wrote them, or as they stand on the messages. An offset into a call is no time."""
    shown = [
        (int(turn), time) for turn, time in as_record(record.get("turn_times")).items() if turn.isdecimal()
    ]
    listed = record.get("messages")
    are_timed = any(isinstance(row, dict) and not _ROW_TIMES.isdisjoint(row) for row in as_list(listed))
    rows = user_rows(messages, oldest_first(listed) if are_timed else None)
    for turn, value in shown or ((turn, pick(row, ROW_TIME, *TIMES)) for turn, row in rows):
        time = None if ":" in str(value)[:3] else moment(value)
        yield turn, time if time and time.year > 1970 else None


def _time(value: Any) -> datetime | None:
    """A whole conversation's turns are in order without it, so one that is no time at all only warns."""
    try:
        return moment(value)
    except NotATime as error:
        current_column().warnings.setdefault("time", str(error))
        return None


def _feedback(value: Any) -> list[Feedback]:
    if value is None:
        return []
    if isinstance(value, str | int | float):
        return [Feedback("feedback", value if isinstance(value, str) else float(value))]
    try:
        return msgspec.convert(value if isinstance(value, list) else [value], list[Feedback])
    except msgspec.ValidationError:
        return []
