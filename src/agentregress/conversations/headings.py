"""Read a row by its headings: which columns hold the speaker, the text, a question and its answer."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from agentregress.conversations.dates import on_day
from agentregress.conversations.parts import is_parts, kind_of
from agentregress.conversations.printed import printed_turns
from agentregress.conversations.roles import role_named
from agentregress.conversations.values import END_TIMES, SESSION_KEYS, TIMES, Record, label, pick
from agentregress.errors import InputError
from agentregress.text.folding import folded

_USER = "(user|end_user|customer|human|client|caller|visitor|guest|patient|student)(_s)?"
_AGENT = "(assistant|agent|bot|chat_?bot|ai|model|llm|gpt|chat_?gpt|support)(_s)?"
_TEXT = "(message|msg|text|content|body|utterance|transcript|says)"
_ASK = "(question|query|prompt|input|request|inquiry|instruction)"
_ANSWER = "(response|reply|answer|output|completion)"
_SPEAKER = "(sender|speaker|author|from|who|actor|participant|party|sent_by)"
_TOOL = "(tool|function)(_call)?"
_EVENT = "(message|msg|event|created|creation|sent|started|received|posted|logged|inserted)"
_ZONE = "(_(utc|gmt|local|iso|ms))?"
_NUMBER = "(number|num|no|index|idx|order|seq)"
ROW_TIME = "row_time"  # the key for a time that was found under some other heading
# Fields of a message that never change how it is read.
STAMPS = frozenset((ROW_TIME, *TIMES, *SESSION_KEYS, "ts", "id", "message_id", "user_id", "turn", "model"))

# Each pattern matches a whole heading in snake case. An earlier one is preferred to a later one.
_PATTERNS = {
    "session": (
        "(conversation|conv|convo|session|thread|chat|dialog|dialogue)_?(id|uuid|sid|key|number|no)",
        "(ticket|case|call|issue|interaction|transcript)_?(id|uuid|sid|key|number|no)",
        "conversation|session|thread|chat|dialog|dialogue|ticket",
    ),
    "role": (f"((message|msg|{_SPEAKER})_)?role", f"{_SPEAKER}_type"),
    "speaker": (f"(message_)?{_SPEAKER}", f"{_SPEAKER}_name"),
    "kind": ("((message|msg|event|user)_)?type|source|origin|user_role",),
    "by_agent": (f"(is|from|is_from)_{_AGENT}(_message)?",),
    "by_user": (f"(is|from|is_from)_{_USER}(_message)?",),
    "text": ("content", "text", "message", f"((chat|turn|{_TEXT})_)?{_TEXT}"),
    "question": (
        f"{_USER}_({_ASK}|{_TEXT})(_{_TEXT})?",
        f"(inputs?_)?({_USER}_)?(question|query|inquiry)(_{_TEXT})?",
        f"(inputs?_)?({_USER}_)?{_ASK}(_{_TEXT})?|inputs?_({_USER}_)?{_TEXT}s?",
    ),
    "answer": (
        f"({_AGENT}_){{1,2}}({_ANSWER}|{_TEXT})(_{_TEXT})?|(actual|generated|final|system)_{_ANSWER}",
        f"(outputs?_)?({_AGENT}_)?{_ANSWER}(_{_TEXT})?|outputs?_({_TEXT}s?|result)",
    ),
    # Under 'customer' and 'agent', a table has their names more often than their words.
    "user": ("user|human",),
    "agent": ("assistant|bot|chat_?bot|ai|gpt",),
    "tool": (f"{_TOOL}_name|tool|tool_(used|called)",),
    "arguments": (f"{_TOOL}_(arguments|args|inputs?|parameters|params)", "arguments|args"),
    "result": (f"{_TOOL}_(result|output|response)",),
    "timestamp": (
        f"({_EVENT}_)?(time_?stamp|date_?(and_)?time|ts){_ZONE}",
        f"{_EVENT}(_at|_on){_ZONE}|(created|sent|started){_ZONE}",
        f"({_EVENT}_)?time(_{_EVENT})?{_ZONE}",
    ),
    "date": (f"({_EVENT}_)?date(_{_EVENT})?{_ZONE}",),
    "turn": (f"(turn|message|msg|utterance|step)_?{_NUMBER}|turn(_id)?|seq(uence)?(_{_NUMBER})?|position",),
    "row_id": ("(message|msg|row)_?id|id",),
    "user_id": (f"{_USER}_id",),
}
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")


class Columns(NamedTuple):
    """For each meaning, the headings that have it, the likeliest first."""

    session: list[str]
    role: list[str]
    speaker: list[str]  # a role, or somebody's name
    kind: list[str]  # a role, or something else altogether
    by_agent: list[str]  # true or false
    by_user: list[str]
    text: list[str]
    question: list[str]
    answer: list[str]
    user: list[str]
    agent: list[str]
    tool: list[str]
    arguments: list[str]
    result: list[str]
    timestamp: list[str]
    date: list[str]  # perhaps with the time of day
    turn: list[str]
    row_id: list[str]
    user_id: list[str]


def snake_case(heading: str) -> str:
    """`Message Text`, `messageText` and `MESSAGE-TEXT` are all `message_text`."""
    return "_".join(re.findall(r"[^\W_]+", folded(_WORD_START.sub("_", heading)).lower()))


@lru_cache(maxsize=512)
def columns_of(headings: tuple[str, ...]) -> Columns:
    names = {snake_case(heading): heading for heading in headings}

    def matching(patterns: tuple[str, ...]) -> list[str]:
        found = (names[name] for pattern in patterns for name in names if re.fullmatch(pattern, name))
        return list(dict.fromkeys(found))

    return Columns(**{meaning: matching(patterns) for meaning, patterns in _PATTERNS.items()})


def as_message(row: Record) -> Record | None:
    """`row` with the usual keys of a message added, or None if its headings are not those of one."""
    columns = columns_of(tuple(row))
    if not columns.text or (columns.answer and not (columns.role or columns.speaker)):
        return None
    text = pick(row, *columns.text)
    is_data = isinstance(text, dict | list) and not is_parts(text)
    if is_data or _is_whole_transcript(row) or not (speaker := _speaker(row, columns)):
        return None
    message = {**row, **_about(row, columns), **speaker}
    if text is not None:
        message["content"] = text
    if speaker.get("role") == "tool":
        message["name"] = pick(row, "name", *columns.tool)
        message["content"] = pick(row, *columns.result, *columns.text)
    if pick(row, *columns.arguments) is not None or speaker.get("role") != "tool":
        message |= _call(row, columns, has_run=speaker.get("role") == "tool")
    return message


def as_exchange(row: Record) -> Record | None:
    """`row` with a `request` and a `response`, or None if its headings are not those of an exchange."""
    columns = columns_of(tuple(row))
    questions, answers = columns.question or columns.text or columns.user, columns.answer or columns.agent
    if not (questions and answers):
        return None
    question, answer = pick(row, *questions), pick(row, *answers)
    if question is None and answer is None:
        raise InputError(f"has nothing under '{questions[0]}' or '{answers[0]}'. Fill it in or remove it.")
    if question is None:  # the agent spoke first
        question, answer = [{"role": "assistant", "content": answer}], None
    exchange = {"request": question, "response": {} if answer is None else answer}
    return {**row, **_about(row, columns), **_call(row, columns), **exchange}


def with_usual_keys(row: Record) -> Record:
    """`row` with its session, time, user and any tool call under the usual keys too."""
    columns = columns_of(tuple(row))
    return row | _about(row, columns) | (_call(row, columns) if columns.answer else {})


def _about(row: Record, columns: Columns) -> Record:
    about = {ROW_TIME: _time(row, columns), "user_id": label(row, *columns.user_id)}
    if not label(row, *SESSION_KEYS):
        keys = [key for key in columns.session if not (_is_call_id(key) and _is_of_a_tool(row, columns))]
        session = label(row, *keys)
        about["conversation_id"] = session if session and len(session.split()) <= 3 else None
    return {key: value for key, value in about.items() if value is not None and key not in row}


def _is_call_id(heading: str) -> bool:
    return heading.lower().startswith("call")


def _is_of_a_tool(row: Record, columns: Columns) -> bool:
    """In such a row, a call's id may be that of the tool call rather than of a phone call."""
    roles = (role_named(label(row, key) or "") for key in (*columns.role, *columns.kind))
    is_item = kind_of(row)[0] in ("call", "result", "exchange")
    return "tool" in roles or pick(row, *columns.tool, *columns.arguments) is not None or is_item


def phone_call_of(row: Record) -> str | None:
    return label(row, *filter(_is_call_id, columns_of(tuple(row)).session))


def _time(row: Record, columns: Columns) -> Any:
    """The row's time, unless it is whole under a usual key. A spreadsheet often has the date apart."""
    usual = pick(row, *TIMES)
    time = pick(row, *columns.timestamp) if usual is None else usual
    if (day := pick(row, *columns.date)) is not None:
        return day if time is None else on_day(day, time) or (time if usual is None else None)
    return time if usual is None else None


def time_values(record: Any) -> Iterator[tuple[str, Any]]:
    """The times of a record, and of those in its lists, as they are written and with their keys."""
    lists = [record] if isinstance(record, list) else record.values() if isinstance(record, dict) else ()
    for row in (record, *(row for rows in lists if isinstance(rows, list) for row in rows)):
        if isinstance(row, dict):
            yield from ((key, row[key]) for key in (*TIMES, *END_TIMES) if key in row)
            yield ROW_TIME, _time(row, columns_of(tuple(row)))


def known_headings(headings: list[str]) -> int:
    return len({heading for found in columns_of(tuple(headings)) for heading in found})


def _is_whole_transcript(row: Record) -> bool:
    return len(printed_turns(label(row, "transcript") or "")) > 1


def _speaker(row: Record, columns: Columns) -> Record | None:
    """A `role`, or a `speaker` that may be a customer's own name. None if no column says who speaks."""
    if written := label(row, *columns.role):
        return {"role": "tool" if role_named(written) == "tool" else written}
    for keys, roles in ((columns.by_agent, ("assistant", "user")), (columns.by_user, ("user", "assistant"))):
        if (flag := (label(row, *keys) or "").lower()) in ("true", "1", "yes", "false", "0", "no"):
            return {"role": roles[flag in ("false", "0", "no")]}
    for key in (*columns.speaker, *columns.kind):
        if role := role_named(label(row, key) or ""):
            return {"role": role}
    return {"speaker": name} if (name := label(row, *columns.speaker)) else None


def _call(row: Record, columns: Columns, has_run: bool = False) -> Record:
    """The tool call that a row spreads over columns. `has_run` says that the row's text is its result."""
    if not (name := label(row, *columns.tool)) or row.get("tool_calls"):
        return {}
    call = {"name": name, "arguments": pick(row, *columns.arguments), "id": label(row, "tool_call_id")}
    call["result"] = pick(row, *columns.result, *(columns.text if has_run else ()))
    emptied = dict.fromkeys(("content", "name", *columns.text)) | {"role": "assistant"} if has_run else {}
    return {**emptied, "tool_calls": [call], "tool_call_id": None}
