"""Deciding who said what in an episode.

The role `user` is also used for the application's prompts, and a model's output may never reach the user.
What the application itself was given and gave back, where that was recorded, settles both.
"""

import re
from collections.abc import Sequence

from agentregress.conversations.episodes import Episode, in_time
from agentregress.conversations.model import Message, as_text
from agentregress.conversations.payloads import answer_in, question_in
from agentregress.conversations.spans import Span
from agentregress.conversations.transcript import Entry, Transcript, entries_of, squash
from agentregress.conversations.values import unwrap

# Agents that call tools in prose send the result back with the role `user`.
_OBSERVATION = re.compile(r"\s*(Observation:|Call id:|<tool_response>|Tool (result|output|response)\b)", re.I)
_FEWEST_WORDS = 4  # an application's output that is shorter, and that no model wrote, is a status


class Dialogue:
    """The conversation of one session, built from its episodes in order of time."""

    def __init__(self) -> None:
        self.transcript = Transcript()
        self.gaps: set[str] = set()
        self._meant: dict[str, str | None] = {}  # a prompt with the role `user` -> the user's words in it

    def add(self, episode: Episode) -> None:
        reply, state = _ending(episode)
        request = _request(episode)
        calls = _spoken_calls(episode, reply, state)
        self._open(request, calls, state)
        start = self.transcript.turn_start
        previous = None
        for span in sorted(calls + episode.nested, key=in_time):
            if any(span is nested for nested in episode.nested):
                self._delegate(span)
            else:
                self._follow(span, previous, episode.tools)
                previous = span
        if state:
            rest, _ = self.transcript.align(self._view(state), fill_gaps=True)
            self.transcript.add(entry for entry in rest if entry.role != "user" and not self._is_said(entry))
        self.transcript.run_tools(episode.tools, min(start, len(self.transcript.entries)))
        self._close(reply, episode)
        self._note_gaps(episode, start, bool(reply or state))

    def _open(self, request: list[Message], calls: Sequence[Span], state: list[Message]) -> None:
        """Add the history that the episode starts from, and the user's new turn."""
        asked = _trailing_texts(request)
        views = [call.input for call in _fresh(calls) if not asked or _mentions(call.input, asked[-1])]
        if not request and not views and any(message.role == "user" for message in state):
            views = [state[: _last_user(state) + 1]]
        fullest = max(views if asked else views[:1], key=_history_length, default=[])
        for message in next((call.input for call in calls if call.input), []) + fullest + request:
            if message.role == "system":
                self.transcript.instruct(message.content)
        if asked:
            self._separate(fullest, asked)
        history = self._view(fullest if _history_length(fullest) >= _history_length(request) else request)
        history = history or self._view(request)
        cut = len(history)
        while cut and history[cut - 1].role == "user":
            cut -= 1
        rest, reached = self.transcript.align(history[:cut], fill_gaps=True)
        self.transcript.add(entry for entry in rest if entry is not rest[0] or not self._is_said(entry))
        if not self._is_retry(history[cut:], None if rest else reached):
            self.transcript.add(history[cut:])

    def _separate(self, prompt: list[Message], asked: list[str]) -> None:
        """Tell the user's words from what the application put around them."""
        if not _mentions(prompt, asked[-1]):
            return
        texts = _trailing_texts(prompt[: _last_user(prompt, asked[-1]) + 1]) + _trailing_texts(prompt)
        earlier = {entry.key[1] for entry in self.transcript.entries if entry.role == "user"}
        for text in texts:
            if squash(text) in earlier or any(squash(text) == squash(words) for words in asked):
                continue
            is_wrapping = _holds(text, asked[-1]) and not any(
                squash(one) == squash(asked[-1]) for one in texts
            )
            self._meant[text] = asked[-1] if is_wrapping else None
            self.transcript.instruct("[…]".join(text.rsplit(asked[-1], 1)) if is_wrapping else text)

    def _view(self, messages: Sequence[Message]) -> list[Entry]:
        if self._meant:
            messages = [
                Message("user", self._meant[one.content])
                if one.role == "user" and one.content in self._meant
                else one
                for one in messages
            ]
        return entries_of(messages)

    def _is_retry(self, turns: list[Entry], reached: Entry | None) -> bool:
        """Whether the same words were sent at the same point before, and got no reply or one that was redone."""
        known = [entry for entry in self.transcript.entries if entry.aligned]
        after = known[known.index(reached) + 1 :] if reached else known[-len(turns) :]
        return [entry.key for entry in after[: len(turns)]] == [entry.key for entry in turns]

    def _is_said(self, entry: Entry) -> bool:
        """Whether `entry` is the latest reply again, as the application trimmed or extended it."""
        last = self.transcript.last
        return bool(entry.is_reply and last and last.is_reply and _overlap(last.key[1], entry.key[1]))

    def _follow(self, call: Span, previous: Span | None, tools: Sequence[Span]) -> None:
        """Add what is new in the input of a model call, and its output."""
        transcript = self.transcript
        rest, reached = transcript.align(self._view(call.input), fill_gaps=False)
        for message in call.input:
            if message.role == "system":
                transcript.instruct(message.content)
        continues = reached is not None or bool(previous and _opening(previous) == _opening(call))
        for entry in rest:
            last = transcript.last
            if entry.role != "user":
                if not (entry is rest[0] and self._is_said(entry)) and (continues or not entry.is_reply):
                    transcript.add([entry], call.started_at)
            elif last is None or (
                continues and last.is_reply and not _is_fed_back(entry, call, previous, tools)
            ):
                transcript.add([entry], call.started_at)
            elif entry.message.content is not None:
                self._meant[entry.message.content] = None
                transcript.instruct(entry.message.content)
        output = entries_of(call.output)
        if any(entry.role == "user" for entry in output):  # the whole history, given back
            output, _ = transcript.align(self._view(call.output), fill_gaps=False)
        transcript.add(output, call.started_at)

    def _delegate(self, call: Span) -> None:
        """Of a sub-agent only the tool calls count. Its prompt is an argument and its answer a result."""
        for message in call.input:
            if message.role == "tool" and message.tool_call_id:
                self.transcript.answer(message)
        made = [entry for entry in entries_of(call.output) if entry.call]
        for entry in made:
            entry.aligned = False
        self.transcript.add(made, call.started_at)

    def _close(self, reply: str | None, episode: Episode) -> None:
        """Add the application's own reply, unless it only passes on what is here already."""
        if not reply:
            return
        turn = self.transcript.entries[self.transcript.turn_start :]
        said = [entry.message.content or "" for entry in turn if entry.is_reply]
        last = self.transcript.last
        if last and last.is_reply:
            is_data = not isinstance(unwrap(reply), str) or len(reply.split()) < _FEWEST_WORDS
            if (
                is_data
                or any(_holds(text, reply) for text in said)
                or _holds(reply, said[-1] if said else "")
            ):
                return
        elif said and (_holds(said[-1], reply) or any(reply == tool.output_text for tool in episode.tools)):
            return
        self.transcript.add(entries_of([Message("assistant", reply)]))

    def _note_gaps(self, episode: Episode, start: int, has_ending: bool) -> None:
        calls, turn = episode.calls, self.transcript.entries[start:]
        if not (calls or episode.tools or any(entry.call for entry in turn)):
            self.gaps.add("no model or tool spans")
        blind = [index for index, call in enumerate(calls) if not (call.output or call.failed)]
        if blind:
            is_repeated = any(
                one.role == "assistant" for call in calls[blind[-1] + 1 :] for one in call.input
            )
            if not (is_repeated or (has_ending and (episode.tools or len(calls) == 1))):
                self.gaps.add("a model call has no output")
        latest = calls[-1].started_at if calls else None
        if latest and any(
            one.call and not (one.result or one.span) and one.at and one.at < latest for one in turn
        ):
            self.gaps.add("a tool result is missing")


def _request(episode: Episode) -> list[Message]:
    """What the application was asked. A guess at a field counts only if a model was shown its text."""
    prompts = [call.input for call in _fresh(episode.calls) if _last_user(call.input) >= 0]
    for span in episode.entrances:
        question = None if span.input else question_in(unwrap(span.input_text))
        request = span.input or ([Message("user", question)] if question else [])
        asked = _trailing_texts(request)
        if request and (not prompts or (asked and any(_mentions(prompt, asked[-1]) for prompt in prompts))):
            return request
    # With nothing else to go by, the barest form of the first prompt is nearest to what the user wrote.
    latest = [texts[-1] for prompt in prompts if (texts := _trailing_texts(prompt))]
    barer = [text for text in latest[1:] if len(text) < len(latest[0]) and _holds(latest[0], text)]
    return [Message("user", barer[0])] if barer else []


def _ending(episode: Episode) -> tuple[str | None, list[Message]]:
    """What the application gave back: a text, or else messages."""
    fallback = None
    for span in episode.exits:
        if any(message.role == "assistant" for message in span.output):
            return None, span.output
        if span.output_text and not fallback:
            data = unwrap(span.output_text)
            fallback = answer_in(data) or (as_text(data) if data else None)
            if episode.calls and fallback:
                break
    return fallback, []


def _spoken_calls(episode: Episode, reply: str | None, state: list[Message]) -> list[Span]:
    """The model calls without those of routers, classifiers and the like: they have a prompt of their own,
    call no tool, and write something that is neither the reply nor part of any later history."""
    calls = episode.calls
    reply = reply or next((one.content for one in reversed(state) if one.role == "assistant"), None)
    if len(calls) < 2 or not reply:
        return calls
    answering = next(
        (call for call in reversed(calls) if _text(call) and _passes_on(_text(call), reply)), None
    )
    if answering is None or not answering.input:
        return calls
    others = [call for call in calls if call.input and _opening(call) != _opening(answering)]
    histories = [state, *(call.input for call in calls)] if others else []
    heard = {squash(one.content or "") for history in histories for one in history if one.role == "assistant"}
    aside = {
        call.span_id
        for call in others
        if not any(message.tool_calls for message in call.output)
        and not any(message.role == "tool" for message in call.input[-1:])
        and squash(_text(call)) not in heard
        and not _passes_on(_text(call), reply)
    }
    return [call for call in calls if call.span_id not in aside]


def _fresh(calls: Sequence[Span]) -> list[Span]:
    """The calls before the first whose input repeats the output of another."""
    written: set[tuple[str, str]] = set()
    for index, call in enumerate(calls):
        if written and not written.isdisjoint(entry.key for entry in entries_of(call.input)):
            return list(calls[:index])
        written.update(entry.key for entry in entries_of(call.output))
    return list(calls)


def _is_fed_back(turn: Entry, call: Span, previous: Span | None, tools: Sequence[Span]) -> bool:
    """Whether a message with the role `user` is the result of a tool that the agent called in prose."""
    text = turn.message.content or ""
    if _OBSERVATION.match(text):
        return True
    between = [tool for tool in tools if previous and in_time(previous) < in_time(tool) < in_time(call)]
    return any(tool.output_text and _holds(text, tool.output_text) for tool in between)


def _trailing_texts(messages: Sequence[Message]) -> list[str]:
    """The texts with the role `user` that nothing has answered yet."""
    texts: list[str] = []
    for message in reversed(messages):
        if message.role in ("assistant", "tool"):
            break
        if message.role == "user" and message.content:
            texts.insert(0, message.content)
    return texts


def _last_user(messages: Sequence[Message], holding: str = "") -> int:
    for index in range(len(messages) - 1, -1, -1):
        if messages[index].role == "user" and _holds(messages[index].content or "", holding):
            return index
    return -1


def _mentions(prompt: Sequence[Message], words: str) -> bool:
    """Whether the latest user turn of `prompt`, or a prompt that stands with it, holds `words`."""
    return any(_holds(text, words) for text in _trailing_texts(prompt[: _last_user(prompt) + 1]))


def _history_length(messages: Sequence[Message]) -> int:
    return sum(message.role == "assistant" for message in messages)


def _opening(call: Span) -> str | None:
    """What tells the calls of one agent from those of another: the start of its system prompt."""
    first = call.input[0] if call.input else None
    return first and (first.content or "")[:200]


def _text(call: Span) -> str:
    return " ".join(message.content for message in call.output if message.content)


def _holds(text: str, words: str) -> bool:
    """Also where `words` stand in `text` as a JSON string."""
    return squash(words) in squash(text) or squash(as_text([words])[2:-2]) in squash(text)


def _overlap(first: str, second: str) -> bool:
    return first in second or second in first


def _passes_on(written: str, reply: str) -> bool:
    """A label such as "refund" stands in many a reply that it is not the source of."""
    return _holds(written, reply) or (len(written.split()) >= _FEWEST_WORDS and _holds(reply, written))
