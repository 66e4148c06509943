"""Claude Code's session logs, and the messages of the Claude Agent SDK.

Both have a record for each part of a message, among much bookkeeping, and give the role `user` to tool
results, to a sub-agent's prompt and to text that the application wrote.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agentregress.conversations.dates import moment
from agentregress.conversations.messages import parse_messages
from agentregress.conversations.model import Conversation, as_text
from agentregress.conversations.parts import kind_of
from agentregress.conversations.replays import with_replay_tag
from agentregress.conversations.unknown import call_in, gaps_in, words_in
from agentregress.conversations.values import Record, as_record, label, records_in
from agentregress.errors import InputError

_BOOKKEEPING = (
    *("system", "result", "progress", "attachment", "summary", "queue-operation", "last-prompt", "tag"),
    *("mode", "custom-title", "ai-title", "agent-name", "agent-setting", "permission-mode", "pr-link"),
    *("worktree-state", "stream_event", "rate_limit_event", "tool_progress", "tool_use_summary"),
    "auth_status",
)
_SAID = ("message", "content", "text")
_OWN_TEXT = re.compile(
    r"\s*(<(system-reminder|local-command-\w+|bash-\w+|task-notification|teammate-message|ide_\w+|"
    r"[\w-]+-hook)\b|\[Request interrupted by user)"
)
_REMINDER = re.compile(r"(<system-reminder>.*?</system-reminder>)", re.DOTALL)
_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)


def is_line(record: Any) -> bool:
    """Narrow, since users' own logs have types such as `result` too, and those have to be read."""
    if not isinstance(record, dict) or "role" in record:
        return False
    if "parentUuid" in record or "parent_tool_use_id" in record or "leafUuid" in record:
        return True
    kind, message = record.get("type"), record.get("message")
    if "subtype" in record:
        is_system = kind == "system" and "session_id" in record and record.keys().isdisjoint(_SAID)
        return is_system or "num_turns" in record or record.keys() - {"type"} == {"subtype", "data"}
    if kind in ("control_request", "control_response") or str(kind).startswith("file-history-"):
        return True
    if "sessionId" not in record and "session_id" not in record:
        return False
    if kind in ("user", "assistant") and isinstance(message, dict):
        return "role" in message and "tool_calls" not in message
    return kind in _BOOKKEEPING and (not kind.isalpha() or not any(words_in(record)))


@dataclass(eq=False)
class _Exchange:
    """A prompt that the user typed, and all that followed until the next."""

    before: "_Exchange | None"
    uuid: str = ""
    turns: list[Record] = field(default_factory=list)
    command: Record | None = None  # the prompt, if it is a slash command

    @property
    def has_reply(self) -> bool:
        return any(turn["role"] == "assistant" for turn in self.turns)

    def history(self) -> list[Record]:
        """A command that the agent did not answer, such as /model, was for the application."""
        chain = [exchange := self]
        while exchange.before:
            chain.append(exchange := exchange.before)
        return [
            turn for one in reversed(chain) for turn in one.turns if turn is not one.command or one.has_reply
        ]


class Sessions:
    """Give it the lines in order, and then call `finish`."""

    def __init__(self) -> None:
        self._sessions: dict[str, _Session] = {}
        self._latest = ""

    def takes(self, record: Record) -> bool:
        """Also a line of a type that is newer than this reader, in a session that it has seen."""
        if is_line(record):
            return True
        return (
            bool(self._sessions)
            and "type" in record
            and label(record, "sessionId", "session_id") in self._sessions
        )

    def add(self, line: Record) -> None:
        id = label(line, "sessionId", "session_id") or label(as_record(line.get("data")), "session_id")
        if id and id not in self._sessions and "" in self._sessions:
            self._sessions[id] = self._sessions.pop("")
        self._latest = id or self._latest
        self._sessions.setdefault(self._latest, _Session()).add(line)

    def finish(self) -> Iterator[Conversation]:
        for id, session in self._sessions.items():
            yield from session.conversations(id)


def read_lines(lines: list[Any]) -> list[Conversation]:
    """Lines that an application has put in a list of its own."""
    sessions = Sessions()
    for line in records_in(lines):
        sessions.add(line)
    return list(sessions.finish())


class _Session:
    def __init__(self) -> None:
        self._lines: list[Record] = []
        self._root = self._current = _Exchange(None)
        self._exchanges = [self._root]
        self._exchange_of: dict[str, _Exchange] = {}  # by the uuid of a line
        self._seen: set[str] = set()
        self._queued_counts: dict[str, Counter[str]] = {}  # by text, and then by place

    def add(self, line: Record) -> None:
        if _role(line) is None and line.get("type") not in _BOOKKEEPING and "subtype" not in line:
            said: Record = {key: line[key] for key in _SAID if key in line}
            if any(words_in(said)) or call_in(line):
                raise InputError(
                    f"a line of the unknown type '{line.get('type')}' has words or a tool call. Remove it, "
                    "or select the others with 'records' under sources.files.mapping in agentregress.yaml."
                )
        if line.get("type") != "stream_event":
            self._lines.append({key: value for key, value in line.items() if key != "toolUseResult"})

    def conversations(self, id: str) -> Iterator[Conversation]:
        """The session as it ended, and each branch that the user left by rewinding."""
        spoken = [line for line in self._lines if _role(line)]
        is_subagent = bool(spoken) and all(line.get("isSidechain") for line in spoken)  # a file of its own
        is_chained = any(line.get("parentUuid") for line in spoken)
        for line in self._lines:
            self._place(line, is_subagent, is_chained)
        inner: set[_Exchange | None] = set()  # those that a later exchange follows
        for one in reversed(self._exchanges):
            if one.has_reply or one in inner or one is self._current:
                inner.add(one.before)
        left = [
            one for one in self._exchanges if one.has_reply and one not in inner and one is not self._current
        ]
        times = [time for line in spoken if (time := moment(line.get("timestamp")))]
        models = [label(as_record(line.get("message")) or line, "model") for line in spoken]
        for end in (self._current, *left):
            messages = parse_messages(end.history())
            if any(message.role != "system" for message in messages):
                yield Conversation(
                    id if end is self._current else f"{id}@{end.uuid[:8]}",
                    messages,
                    source="file",
                    session_id=id or None,
                    started_at=min(times, default=None),
                    ended_at=max(times, default=None),
                    tags=with_replay_tag([], *spoken[:1]),
                    model=next((one for one in reversed(models) if one and one != "<synthetic>"), None),
                    incomplete=sorted(set(gaps_in(messages))),
                    metadata={"agent_id": label(spoken[0], "agentId")} if is_subagent else {},
                )

    def _place(self, line: Record, is_subagent: bool, is_chained: bool) -> None:
        uuid, parent = label(line, "uuid") or "", label(line, "parentUuid")
        is_delegated = bool(line.get("parent_tool_use_id") or (line.get("isSidechain") and not is_subagent))
        # A line with no parent starts the session again, unless it marks a compaction.
        is_start = is_chained and not (parent or is_delegated or line.get("subtype") == "compact_boundary")
        before = (
            self._root
            if is_start and "parentUuid" in line
            else self._exchange_of.get(parent or "", self._current)
        )
        turns = [] if self._is_repeat(line) else list(self._turns(line, is_delegated, is_subagent))
        prompt = next((turn for turn in turns if turn["role"] == "user"), None)
        if prompt and _role(line):
            self._current = _Exchange(
                before, uuid, command=prompt if prompt.pop("is_command", None) else None
            )
            self._exchanges.append(self._current)
        if turns and not prompt and all(turn["role"] == "system" for turn in turns):
            before.turns += turns
        else:
            self._append(turns, label(as_record(line.get("message")), "id") or label(line, "message_id"))
            before = self._current if _role(line) else before
        if uuid:
            self._exchange_of.setdefault(uuid, before)

    def _is_repeat(self, line: Record) -> bool:
        """Resuming and compacting write lines again, under the same uuid or at the same time."""
        keys = {label(line, "uuid") or ""} - {""}
        if _role(line) and line.get("timestamp"):
            keys.add(as_text([line["timestamp"], _content(line)]))
        is_repeat = not self._seen.isdisjoint(keys)
        self._seen |= keys
        return is_repeat

    def _append(self, turns: list[Record], message_id: str | None) -> None:
        """The parts of one message of the agent's come on a line each."""
        for turn in turns:
            last = self._current.turns[-1] if self._current.turns else {}
            if turn["role"] == "assistant" and message_id and last.get("id") == message_id:
                last["content"] += turn["content"]
            else:
                self._current.turns.append(turn if turn["role"] != "assistant" else turn | {"id": message_id})

    def _turns(self, line: Record, is_delegated: bool, is_subagent: bool) -> Iterator[Record]:
        role, attached = _role(line), as_record(line.get("attachment"))
        if line.get("type") == "progress":  # may hold a line of a sub-agent
            inner = as_record(as_record(line.get("data")).get("message"))
            yield from self._turns(inner, True, False) if _role(inner) else ()
        elif attached.get("type") == "queued_command" and not is_delegated:  # typed while the agent worked
            yield from self._queued(attached.get("prompt"), "attachment", is_subagent)
        elif line.get("operation") == "remove":  # the same, as it leaves the queue
            yield from self._queued(line.get("content"), "queue", is_subagent)
        elif role is None:
            yield from self._final_reply(line)
        elif not (
            line.get("isApiErrorMessage") or as_record(line.get("message")).get("model") == "<synthetic>"
        ):
            parts = [part for part in _parts(_content(line)) if kind_of(part)[0] != "unsaid"]
            tools = [part for part in parts if kind_of(part)[0] in ("call", "result") and self._is_new(part)]
            said = (
                [] if is_delegated else [part for part in parts if kind_of(part)[0] not in ("call", "result")]
            )
            if role == "assistant" and (kept := [part for part in parts if part in tools or part in said]):
                yield {"role": role, "content": kept}
            elif role == "user":
                yield from ({"role": "tool", "content": [part]} for part in tools)
                is_own = any(line.get(key) for key in ("isMeta", "isSynthetic", "isCompactSummary"))
                yield from _user_turns(said, is_own=is_own or is_subagent)

    def _queued(self, prompt: Any, place: str, is_subagent: bool) -> Iterator[Record]:
        """Some versions log such a prompt in both places, and some in only one."""
        parts = _parts(prompt)
        counts = self._queued_counts.setdefault("".join(label(one, "text") or "" for one in parts), Counter())
        counts[place] += 1
        if 2 * counts[place] > counts.total():
            yield from _user_turns(parts, is_own=is_subagent)

    def _is_new(self, part: Record) -> bool:
        """A sub-agent's call may be logged both as progress and as a line of its own."""
        id = label(part, "tool_use_id", "id")
        key = f"{kind_of(part)[0]} {id}"
        is_new = id is None or key not in self._seen
        self._seen.add(key)
        return is_new

    def _final_reply(self, line: Record) -> Iterator[Record]:
        """The result repeats the last reply, and with `--output-format json` it is all there is."""
        reply = line.get("result") if "num_turns" in line and not line.get("is_error") else None
        said = (
            part for turn in self._current.turns if turn["role"] == "assistant" for part in turn["content"]
        )
        if isinstance(reply, str) and "".join(reply.split()) not in "".join(
            "".join(label(part, "text") or "" for part in said).split()
        ):
            yield {"role": "assistant", "content": _parts(reply)}


def _role(line: Record) -> str | None:
    """The SDK's own classes, written out as objects, have no type; only the agent's name a model."""
    kind = (label(line, "type") or "").lower().removesuffix("message")
    if kind in ("user", "assistant"):
        return kind
    return ("assistant" if "model" in line else "user") if not kind and "content" in line else None


def _content(line: Record) -> Any:
    message = line.get("message")
    return message.get("content") if isinstance(message, dict) else message or line.get("content")


def _parts(content: Any) -> list[Record]:
    parts = content if isinstance(content, list) else [content] if content else []
    return [part if isinstance(part, dict) else {"type": "text", "text": as_text(part)} for part in parts]


def _user_turns(parts: list[Record], *, is_own: bool) -> Iterator[Record]:
    """What the user wrote, after what the application put beside it. `is_own` says that all of it is such."""
    own: list[Record] = []
    typed: list[Record] = []
    is_command = False
    for part in parts:
        text = label(part, "text")
        for piece in filter(str.strip, _REMINDER.split(text)) if text else ():
            if not is_own and piece.lstrip().startswith("<command-"):
                piece, is_command = " ".join(found for _, found in _COMMAND.findall(piece)), True
            (own if is_own or _OWN_TEXT.match(piece) else typed).extend(_parts(piece.strip()))
        if "text" not in part:
            (own if is_own else typed).append(part)
    if own:
        yield {"role": "system", "content": own}
    if typed:
        yield {"role": "user", "content": typed} | ({"is_command": True} if is_command else {})
