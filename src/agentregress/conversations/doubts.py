"""Warnings about a log that was read, but may hold more or may be cut up in another way than it seems."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import groupby, pairwise
from operator import itemgetter
from typing import Any

from agentregress.conversations.headings import STAMPS
from agentregress.conversations.messages import CHAT_KEYS, CONTENT_KEYS, is_message, open_message
from agentregress.conversations.model import Conversation, Message
from agentregress.conversations.payloads import HISTORY_KEYS
from agentregress.conversations.roles import ROLES
from agentregress.conversations.transcript import squash
from agentregress.conversations.unknown import ARGUMENT_KEYS, is_prose
from agentregress.conversations.unread import holds_call, is_called, unread_calls
from agentregress.conversations.values import Record, label, unwrap
from agentregress.words import count

# Fields that describe a turn or a task, or hold a second copy of it.
_ABOUT = re.compile(
    r"meta|kwargs|raw|usage|logprobs|annotation|citation|chunks|artifact|original|reason|thought|think|call|"
    r"expect|reference|gold|truth|ideal|criteria|available|definition|schema|description|tool|result|"
    r"instruction|system",
    re.IGNORECASE,
)
_OF_THE_AGENT = re.compile(
    r"(agent|assistant|bot|chatbot|ai)[_ A-Z].*|.+[_ ](reply|response)|(reply|response).+"
)
_TOOLS_USED = re.compile(
    r"(tool|function)s?_?(used|called|invoked|names?)|(used|called)_?tools|tool", re.IGNORECASE
)
_PLAIN = CHAT_KEYS | STAMPS
_SENTENCE = re.compile(r"(\S+\s+){3}\S|\w[.!?]$|[^\x00-\u2e7f]{6}")
_BARE_ANSWER = re.compile(r"\W*((yes|yeah|yep|no|ok|okay|sure|correct)\b|\S*\d\S*$)", re.IGNORECASE)
_PAUSE = timedelta(minutes=5)  # between two turns of one conversation


def unread_fields(record: Any, messages: Sequence[Message]) -> Iterator[str]:
    """The keys of a record, or of a list of rows, that may hold turns which are not among `messages`."""
    fields = record if isinstance(record, dict) else {"messages": record}
    lists = {key: one for key, one in fields.items() if isinstance(one, list) and one and is_message(one[0])}
    items = [
        item for one in lists.values() for item in one if isinstance(item, dict) and not item.keys() <= _PLAIN
    ]
    suspects = [
        (key, value)
        for own, role in map(open_message, items)
        if len(own) > 2 and ROLES.get(role or "") != "tool"
        for key, value in own.items()
        if key not in ("content", "role", "parts") and (isinstance(value, str) or key not in CONTENT_KEYS)
    ]
    if isinstance(record, dict):
        is_unanswered = not any(message.role == "assistant" for message in messages)
        for key, value in record.items():
            is_list = key in HISTORY_KEYS and key != "events" and isinstance(value, list)
            is_list = is_list and bool(value) and not (isinstance(value[0], str) or is_message(value[0]))
            is_text = isinstance(value, str) and (is_unanswered or _OF_THE_AGENT.fullmatch(key))
            if is_list or is_text or _TOOLS_USED.fullmatch(key):
                suspects.append((key, value))
        suspects += [(key, one) for key, one in lists.items() if key not in HISTORY_KEYS and len(lists) > 1]
        yield from _calls_beside(record, messages)
    said = None
    for key, value in suspects:
        if _TOOLS_USED.fullmatch(key):
            names = value if isinstance(value := unwrap(value), list) else [value]
            if any(name and isinstance(name, str) and not is_called(name, messages) for name in names):
                yield key
        for text in _sentences(key, value) if key not in ARGUMENT_KEYS else ():
            said = said or "".join("".join((message.content or "").split()) for message in messages)
            if "".join(text.split()) not in said:
                yield key


def _calls_beside(record: Record, messages: Sequence[Message]) -> Iterator[str]:
    """Where the turns have calls, one that is buried elsewhere is more likely expected than made."""
    beside = {key: value for key, value in record.items() if key not in HISTORY_KEYS}
    if any(message.tool_calls for message in messages):
        lists = {key: one for key, one in beside.items() if isinstance(one, list) and key != "tools"}
        return unread_calls(lists, messages)
    said = [message.content for message in messages]
    return (key for key, value in beside.items() if value not in said and holds_call(key, value))


def _sentences(key: str, value: Any, levels: int = 3) -> Iterator[str]:
    if _ABOUT.search(key):
        return
    if is_prose(key, value) and _SENTENCE.search(value) and value[0] not in "[{":
        yield value
    elif levels and isinstance(value, dict | list):
        for name, inner in value.items() if isinstance(value, dict) else ((key, one) for one in value[:5]):
            yield from _sentences(name, inner, levels - 1)


def grouping_column(rows: Sequence[Record]) -> str | None:
    """A column that seems to name conversations: each value has one run of rows, with two speakers."""
    for key in rows[0]:
        cells = ((label(row, key), label(row, "role", "speaker")) for row in rows)
        runs = [(value, set(own)) for value, own in groupby(cells, itemgetter(0))]
        is_grouped = 1 < len(runs) == len({value for value, _ in runs if value})
        if is_grouped and all(len(own) > 1 for _, own in runs):
            return key
    return None


def pieces_warning(conversations: Sequence[Conversation]) -> str | None:
    """For traces with no session that look like turns of longer conversations. Give them in order."""
    lone = [one for one in conversations if one.trace_ids and not one.session_id]
    pairs = [*_repeating(lone), *_following(lone)] if len(lone) > 1 else []
    if not pairs:
        return None
    return (
        f"{count(len({id for pair in pairs for id in pair}), 'trace')} have no session id and look like "
        f"pieces of longer conversations, such as '{pairs[0][0]}' and '{pairs[0][1]}'. Each is checked "
        "alone, so a rule that spans turns can be wrong. Record a session or thread id on every trace."
    )


def _repeating(traces: Sequence[Conversation]) -> Iterator[tuple[str, str]]:
    """Pairs in which the later trace has the whole of the earlier as its history."""
    wholes: dict[int, str] = {}
    for trace in traces:
        asked, reply = 0, ""
        for message in trace.messages:
            if message.role == "user":
                if asked and (earlier := wholes.get(hash((asked, reply)))):
                    yield earlier, trace.id
                asked = hash((asked, squash(message.content or "")))
            elif message.role == "assistant" and message.content:
                reply = squash(message.content)
        if reply:
            wholes[hash((asked, reply))] = trace.id


def _following(traces: Sequence[Conversation]) -> Iterator[tuple[str, str]]:
    """Pairs of single turns, one soon after the other, of one user or with a bare answer to a question."""
    by_user: dict[str | None, list[Conversation]] = defaultdict(list)
    for trace in traces:
        if trace.started_at and len(_texts(trace, "user")) == 1:
            by_user[trace.user_id].append(trace)
    for user, own in by_user.items():
        for first, second in pairwise(own):
            if first.started_at and second.started_at and second.started_at - first.started_at < _PAUSE:
                has_asked = any(text.rstrip().endswith("?") for text in _texts(first, "assistant")[-1:])
                if user or (has_asked and _BARE_ANSWER.match(_texts(second, "user")[0])):
                    yield first.id, second.id


def _texts(trace: Conversation, role: str) -> list[str]:
    return [message.content for message in trace.messages if message.role == role and message.content]
