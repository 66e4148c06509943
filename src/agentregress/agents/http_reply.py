"""Find the reply in an HTTP answer, whole or streamed, by the paths of `agent.reply`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from agentregress.agents.error_objects import error_in
from agentregress.agents.event_streams import (
    Broken,
    Marker,
    Unfinished,
    events_in,
    first_choice,
    kinds_of,
    missing_end,
)
from agentregress.agents.protocol import Reply, TurnCutShort, decode_reply, decode_text, read_reply
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import as_data, as_text
from agentregress.conversations.values import as_record, decode_json
from agentregress.errors import AgentError, InputError
from agentregress.words import clip

_PATHS = ("text", "tool_calls", "session", "error", "done")


class ReplyForm:
    def __init__(self, config: AgentConfig) -> None:
        given = {key: path for key in _PATHS if (path := getattr(config.reply, key))}
        self._paths = {key: _compiled(path, config.where(f"reply.{key}")) for key, path in given.items()}

    def read(self, data: bytes, content_type: str, turn: int) -> tuple[Reply, Any]:
        """The reply, and the session's id where there is a path to one. Raises `AgentError`."""
        body = decode_text(data)
        events = events_in(body, content_type.lower(), may_be_lines=bool(self._paths))
        if events is not None:
            value = self._streamed(events, turn)
        else:
            try:
                events = [decode_json(body)]
            except (ValueError, RecursionError):
                if not (self._takes_plain_text and content_type.lower().startswith("text/plain")):
                    return decode_reply(data, turn), None  # which says what is wrong with it
                events = [body]
            value = self._whole(events[0])
        sessions = [found for event in events if (found := self._find("session", event)) is not None]
        return read_reply(value, turn), sessions[-1] if sessions else None

    @property
    def _takes_plain_text(self) -> bool:
        return "text" in self._paths and self._paths["text"].expression == "@"

    def _whole(self, answer: Any) -> Any:
        fields = answer if isinstance(answer, dict) else {}
        error = self._find("error", answer) or (answer if error_in(answer) else None)
        found: dict[str, Any] = {"error": _described(error)} if error else {}
        if "tool_calls" in self._paths:
            found["tool_calls"] = _collect(_entries(self._find("tool_calls", answer)))
        if "text" in self._paths:
            text = self._find("text", answer)
            found["response"] = ("\n\n".join(_words(text)) or None) if isinstance(text, list) else text
        value = fields | found
        if not (error or value.get("tool_calls")) and (
            value["response"] is None if "text" in self._paths else not value.keys() & {"response", "choices"}
        ):
            raise self._no_text([answer])
        if "done" in self._paths and not self._find("done", answer):
            value["error"] = found.get("error") or "agent.reply.done is not true of it"
        return value

    def _streamed(self, events: Sequence[Any], turn: int) -> Any:
        words: list[str] = []
        entries: list[Any] = []
        error, is_openai = None, False
        for event in events:
            if isinstance(event, Marker):
                error = error or (event if event == "[ERROR]" else None)
                continue
            choice = first_choice(event)
            is_openai = is_openai or bool(choice)
            fields = (choice.get("delta") or {}) if choice else event if isinstance(event, dict) else {}
            usual = (fields.get("content") or fields.get("refusal")) if choice else fields.get("response")
            said = list(_words(self._find("text", event, usual)))
            calls = _entries(self._find("tool_calls", event, fields.get("tool_calls")))
            words += said
            entries += calls
            # An error in an event about a tool call is the tool's, and the agent may go on from it.
            has_error = (said or not calls) and (error_in(event) or error_in(choice))
            failed = has_error or kinds_of(event) & {"error", "abort"}
            error = error or self._find("error", event) or (event if failed else None)
        text, calls = "".join(words), _collect(entries)
        message = {"content": text, "tool_calls": calls}
        asks = is_openai and "tool_calls" not in self._paths
        value = {"choices": [{"message": message}]} if asks else {"response": text, "tool_calls": calls}
        if error:
            return value | {"error": _described(error)}
        if problem := self._cut(events):
            try:
                done: Reply | TurnCutShort = read_reply(value, turn)
            except TurnCutShort as without_text:
                done = without_text
            raise TurnCutShort(f"The agent's stream was cut: {problem}", done.messages, done.self_run)
        if not (text or calls):
            raise self._no_text(events)
        return value

    def _cut(self, events: Sequence[Any]) -> str | None:
        flaw = Unfinished if self._takes_plain_text else Broken  # plain text may start as JSON does
        if broken := next((event for event in events if isinstance(event, flaw)), None):
            return f"this is not a whole event: {clip(broken)}"
        if "done" in self._paths:
            is_done = any(self._find("done", event) for event in events)
            return None if is_done else "it ended with no event that agent.reply.done is true of."
        ending = missing_end(events)
        return ending and f"it ended without {ending}. If it ends in another way, set agent.reply.done."

    def _find(self, key: str, event: Any, usual: Any = None) -> Any:
        """False counts as nothing, so that `type == 'token' && text` picks among events."""
        if key not in self._paths:
            return usual
        try:
            found = self._paths[key].search(str(event) if isinstance(event, str) else event)
        except (ValueError, TypeError) as error:
            raise AgentError(
                f"agent.reply.{key} fails on {clip(as_text(event))}: {clip(str(error))}"
            ) from None
        return None if found is False or found == "" else found

    def _no_text(self, events: Sequence[Any]) -> AgentError:
        texts: dict[str, str] = defaultdict(str)
        for path, text in (pair for event in events for pair in _texts_by_path(event, "")):
            texts[path] += text
        likely = sorted(texts, key=lambda path: (-texts[path].count(" "), -len(texts[path])))[:3]
        likely = [path for path in likely if " " in texts[path]] or likely
        lacks = f"no text at '{self._paths['text'].expression}'" if "text" in self._paths else 'no "response"'
        return AgentError(
            f"The agent's reply has {lacks}: {clip(' '.join(map(as_text, events)), 200) or 'it is empty.'}\n"
            "Set agent.reply.text to the path of its text."
            + "".join(f'\n  At {path} it has "{clip(texts[path], 60)}"' for path in likely)
        )


def _compiled(path: str, where: str) -> Any:
    import jmespath

    try:
        return jmespath.compile(path)
    except ValueError:
        raise InputError(
            f"{where}: '{path}' is not a JMESPath expression. Write it like data.choices[0].text, "
            "with no '$.' before it, and put a name that has a hyphen in double quotes."
        ) from None


def _described(error: Any) -> Any:
    return error if isinstance(error, dict) else as_text(error)


def _words(found: Any) -> Iterator[str]:
    """The texts in what a path found: a text, a number, or a list of those or of content blocks."""
    if isinstance(found, list):
        for item in found:
            yield from _words(item.get("text") if isinstance(item, dict) else item)
    elif isinstance(found, str | int | float):
        yield str(found)


def _entries(found: Any) -> list[Any]:
    """A path that builds an object gives one of nulls for an event about something else."""
    entries = found if isinstance(found, list) else [found]
    return [
        entry for entry in entries if (entry != dict.fromkeys(entry) if isinstance(entry, dict) else entry)
    ]


def _collect(entries: Sequence[Any]) -> list[Any]:
    """Whole calls, from entries that may each be a part of one: its name, some arguments, its result."""
    calls: list[Any] = []
    for entry in (one for bundle in entries for one in _unbundled(bundle)):
        if not isinstance(entry, dict):
            calls.append({"name": entry})
            continue
        fields = entry | entry["function"] if isinstance(entry.get("function"), dict) else entry
        part = {key: value for key, value in fields.items() if key != "function" and value is not None}
        key = "id" if part.get("id") else "index"
        call = next((call for call in reversed(calls) if key in part and call.get(key) == part[key]), None)
        if call is None or _differ(call, part):
            calls.append(part)
            continue
        so_far, more = call.get("arguments"), part.get("arguments")
        if isinstance(so_far, str) and isinstance(more, str) and not isinstance(as_data(so_far), dict):
            part["arguments"] = so_far + more
        call |= {key: value for key, value in part.items() if value != "" or key not in call}
    return [call for call in calls if call.keys() - {"id", "index"}]


def _unbundled(entry: Any) -> list[Any]:
    """Dify gives a step's calls as one, named "a;b", with arguments and results keyed by the tools' names."""
    if not (isinstance(entry, dict) and isinstance(entry.get("name"), str)):
        return [entry]
    arguments, results = as_record(entry.get("arguments")), as_record(entry.get("result"))
    names = entry["name"].split(";")
    if arguments.keys() != set(names) or not all(isinstance(one, dict) for one in arguments.values()):
        return [entry]
    return [
        entry
        | {"name": name, "arguments": arguments[name], "result": results.get(name, entry.get("result"))}
        | ({"id": f"{entry['id']}_{name}"} if entry.get("id") and names[1:] else {})
        for name in arguments
    ]


def _differ(call: dict[str, Any], part: dict[str, Any]) -> bool:
    """Some servers give every call the same id or index."""
    both = [one.get("arguments") for one in (call, part)]
    old, new = (as_data(one) if isinstance(one, str) else one for one in both)
    names = {one["name"] for one in (call, part) if isinstance(one.get("name"), str) and one["name"]}
    return len(names) > 1 or bool(
        isinstance(old, dict) and isinstance(new, dict) and old and new and old != new
    )


def _texts_by_path(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, str) and not isinstance(value, Marker):
        yield path or "@", value
    elif isinstance(value, dict):
        for key, item in value.items():
            step = key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else as_text([key])[1:-1]
            yield from _texts_by_path(item, f"{path}.{step}" if path else step)
    elif isinstance(value, list):
        for place, item in enumerate(value):
            yield from _texts_by_path(item, f"{path}[{-1 if 0 < place == len(value) - 1 else place}]")
