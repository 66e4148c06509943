"""Build the turns of a conversation from its episodes.

The role `user` is also used for the application's prompts, and a model's output may never reach the user.
What the application itself was given and gave back, where that was recorded, settles both.
"""

import dataclasses
import re
from collections.abc import Sequence

from msgspec.structs import replace

from agentregress.conversations.episodes import Episode, in_time
from agentregress.conversations.model import Message, as_text
from agentregress.conversations.payloads import answer_in, prompt_messages, question_in
from agentregress.conversations.side_calls import (
    FEWEST_WORDS,
    beside_reply,
    labelling,
    may_be_reply,
    opening,
    text_of,
)
from agentregress.conversations.spans import Span
from agentregress.conversations.transcript import Entry, Transcript, entries_of, holds, squash
from agentregress.conversations.values import unwrap

# Agents that call tools in prose send the result back with the role `user`.
_OBSERVATION = re.compile(r"\s*(Observation:|Call id:|<tool_response>|Tool (result|output|response)\b)", re.I)
_ECHO = re.compile(r"Calling tools:")  # and repeat the call as if they had said it
# Messages that stand where a model's text should, as their JSON ends too soon to be read.
_CUT_SHORT = re.compile(r'\[?\s*\{\s*"role"\s*:')


class Dialogue:
    """The conversation of one session, built from its episodes in order of time."""

    def __init__(self, episodes: Sequence[Episode]) -> None:
        self.transcript = Transcript()
        self.gaps: set[str] = set()
        self._meant: dict[str, str | None] = {}  # a prompt with the role `user` -> the user's words in it
        labels = labelling([call for episode in episodes for call in episode.calls])
        if labels:
            episodes = [kept for episode in episodes if (kept := _without_labelling(episode, labels))]
        for episode in episodes:
            self._add(episode)
        if not any(entry.role == "user" for entry in self.transcript.entries):
            self.gaps.add("no user message was recorded")

    def _add(self, episode: Episode) -> None:
        reply, state = _ending(episode)
        fresh = _fresh(episode.calls)
        request = _request(episode, fresh)
        left_out = beside_reply(episode.calls, request, reply or _last_reply(state), state)
        if any(map(may_be_reply, left_out)):
            self.gaps.add("a model's text was left out")
        aside = {call.span_id for call in left_out}
        calls = [call for call in episode.calls if call.span_id not in aside]
        self._open(request, [call for call in fresh if call.span_id not in aside] or calls[:1], state)
        start = self.transcript.turn_start
        for previous, call in zip([None, *calls], calls, strict=False):
            self._follow(call, previous, episode.tools, is_asked=bool(request))
        if state:
            rest, _ = self.transcript.align(self._view(state), fill_gaps=True)
            self.transcript.add([one for one in rest if one.role != "user" and not self._merge(one)])
        self.transcript.run_tools(episode.tools, start)
        self._delegate(episode.nested, start)
        self._close(reply, episode)
        self._note_gaps(episode, start, bool(reply or state))
        # Before the user's first turn, a call with no input is the agent's greeting.
        if start and calls and not (request or any(call.input for call in calls) or _last_user(state) >= 0):
            self.gaps.add("a user message is missing")

    def _open(self, request: list[Message], calls: Sequence[Span], state: list[Message]) -> None:
        """Add the history that the episode starts from, and the user's new turn."""
        asked = _trailing_texts(request)
        views = [
            call.input for call in calls if call.input and (not asked or _mentions(call.input, asked[-1]))
        ]
        if not calls and _last_user(state) >= 0 and (not asked or _mentions(state, asked[-1])):
            views = [state[: _last_user(state) + 1]]
        fullest = max(views if asked else views[:1], key=_history_length, default=[])
        for message in fullest + request:
            if message.role == "system":
                self.transcript.instruct(message.content)
        for text in asked or _trailing_texts(fullest)[-1:]:  # the user may say what the application once did
            self._meant.pop(text, None)
        if asked:
            self._separate(fullest, asked)
        history = self._view(fullest if _history_length(fullest) >= _history_length(request) else request)
        history = history or self._view(request)
        cut = len(history)
        while cut and history[cut - 1].role == "user":
            cut -= 1
        rest, reached = self.transcript.align(history[:cut], fill_gaps=True)
        rest = rest[1:] if rest and self._merge(rest[0]) else rest
        self.transcript.add(rest)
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
            is_wrapping = holds(text, asked[-1]) and not any(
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
        """Whether the same words were sent at this point before, and their reply failed or was redone."""
        known = [entry for entry in self.transcript.entries if entry.aligned]
        after = known[known.index(reached) + 1 :] if reached else known[-len(turns) :]
        return [entry.key for entry in after[: len(turns)]] == [entry.key for entry in turns]

    def _is_said(self, entry: Entry) -> bool:
        """Whether `entry` repeats a reply to the latest user turn, perhaps trimmed or extended."""
        turn = self.transcript.turn
        return entry.is_reply and any(one.is_reply and _overlap(one.key[1], entry.key[1]) for one in turn)

    def _merge(self, entry: Entry) -> bool:
        """Whether what the application reports is in this turn already. What it added to a reply is kept."""
        turn = self.transcript.turn
        if call := entry.call:  # it may list all the calls again after its reply
            return any(
                one.call and call.id and (one.call.id, one.key) == (call.id, entry.key) for one in turn
            )
        is_repeat = entry.is_reply and any(one.is_reply and entry.key[1] in one.key[1] for one in turn)
        return is_repeat or (entry.is_reply and self._extend(entry.message.content or ""))

    def _extend(self, reply: str) -> bool:
        """If `reply` holds the model's last words, it takes their place: the user read all of it."""
        last, said = self.transcript.last, self._said()
        if not (last and last.is_reply and said and holds(reply, said[-1])):
            return False
        # The key stays, as histories repeat the model.
        last.message = replace(last.message, content=_without(reply, said[:-1], said[-1]))
        return True

    def _said(self) -> list[str]:
        return [entry.message.content or "" for entry in self.transcript.turn if entry.is_reply]

    def _follow(self, call: Span, previous: Span | None, tools: Sequence[Span], *, is_asked: bool) -> None:
        """Add what is new in the input of a model call, and its output.

        A new message with the role `user` is the user's if it answers a reply: one that stands before it in
        the history or, where nothing else tells what was asked, one that the same agent gave.
        """
        transcript = self.transcript
        rest, before = transcript.align(self._view(call.input), fill_gaps=False)
        for message in call.input:
            if message.role == "system":
                transcript.instruct(message.content)
        is_ours = before is not None or previous is None or _system(previous) == _system(call)
        for entry in rest:
            text, last = entry.message.content or "", transcript.last
            if entry.role != "user":
                if not entry.is_reply or (is_ours and not self._is_said(entry) and not _ECHO.match(text)):
                    transcript.add([entry], call.started_at)
                before = entry
            elif last is None or (
                last.is_reply
                and is_ours
                and (before.is_reply if before else not is_asked)
                and not _is_fed_back(text, call, previous, tools)
            ):
                transcript.add([entry], call.started_at)
            else:
                self._meant[text] = None
                transcript.instruct(text)
        output = entries_of(call.output)
        if any(entry.role == "user" for entry in output):  # the whole history, given back
            output, _ = transcript.align(self._view(call.output), fill_gaps=False)
        transcript.add(output, call.started_at)

    def _delegate(self, spans: Sequence[Span], start: int) -> None:
        """Add a sub-agent: only its tool calls, with its prompt as an argument and its answer as a result."""
        for span in spans:
            for message in span.input:
                if message.role == "tool" and message.tool_call_id:
                    self.transcript.answer(message)
            made = [entry for entry in entries_of(span.output) if entry.call]
            self.transcript.insert(made, span.started_at, start)
        self.transcript.run_tools([span for span in spans if span.kind == "tool"], start)

    def _close(self, reply: str | None, episode: Episode) -> None:
        """Add the application's own reply, unless it only passes on what is here already."""
        if not reply:
            return
        said, last, is_data = self._said(), self.transcript.last, not isinstance(unwrap(reply), str)
        if last and last.is_reply and said:
            is_known = is_data or _is_status(reply) or any(holds(text, reply) for text in said)
            is_known = is_known or self._extend(reply)
        else:
            results = [unwrap(tool.output_text) for tool in episode.tools if is_data and episode.calls]
            is_known = unwrap(reply) in results or squash(reply) in map(squash, said)
        if not is_known:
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
        if any(_is_cut(one.content) for call in calls for one in call.input[-1:] + call.output):
            self.gaps.add("a message was cut short")
        if any(one.span and one.result is None for one in turn):
            self.gaps.add("a tool result is missing")
        latest = calls[-1].started_at if calls else None
        if latest and any(
            one.call and not (one.result or one.span) and one.at and one.at < latest for one in turn
        ):
            self.gaps.add("a tool result is missing")


def _without_labelling(episode: Episode, labels: set[tuple[str, str]]) -> Episode | None:
    """None for a request that only labels, such as one for the title of a chat."""
    calls = [call for call in episode.calls if (call.trace_id, call.span_id) not in labels]
    if calls or episode.tools or not episode.calls:
        return dataclasses.replace(episode, calls=calls)
    reply, state = _ending(episode)
    reply = reply or _last_reply(state)
    return episode if reply and not any(holds(text_of(call), reply) for call in episode.calls) else None


def _last_reply(messages: Sequence[Message]) -> str | None:
    return next((one.content for one in reversed(messages) if one.role == "assistant"), None)


def _is_cut(text: str | None) -> bool:
    return bool(text and _CUT_SHORT.match(text)) and isinstance(unwrap(text), str)


def _request(episode: Episode, fresh: Sequence[Span]) -> list[Message]:
    """What the application was asked. A guess at a field counts only if a model was shown its text."""
    prompts = [call.input for call in fresh if _last_user(call.input) >= 0]
    for span in episode.entrances:
        question = None if span.input else question_in(unwrap(span.input_text))
        request = span.input or (prompt_messages(span.input_text) if question else [])
        asked = _trailing_texts(request)
        if request and (not prompts or (asked and any(_mentions(prompt, asked[-1]) for prompt in prompts))):
            return request
    # With nothing else to go by, the barest form of the first prompt is nearest to what the user wrote.
    latest = [texts[-1] for prompt in prompts if (texts := _trailing_texts(prompt))]
    barer = [text for text in latest[1:] if len(text) < len(latest[0]) and holds(latest[0], text)]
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


def _fresh(calls: Sequence[Span]) -> list[Span]:
    """The calls before the first whose input repeats the output of another."""
    written: set[tuple[str, str]] = set()
    for index, call in enumerate(calls):
        if written and not written.isdisjoint(entry.key for entry in entries_of(call.input)):
            return list(calls[:index])
        if call is not calls[-1]:
            written.update(entry.key for entry in entries_of(call.output))
    return list(calls)


def _is_fed_back(text: str, call: Span, previous: Span | None, tools: Sequence[Span]) -> bool:
    """Whether a message with the role `user` is the result of a tool that the agent called in prose."""
    if _OBSERVATION.match(text):
        return True
    between = [tool for tool in tools if previous and in_time(previous) < in_time(tool) < in_time(call)]
    is_prose = previous is not None and not any(message.tool_calls for message in previous.output)
    return is_prose and any(tool.output_text and holds(text, tool.output_text) for tool in between)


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
        if messages[index].role == "user" and holds(messages[index].content or "", holding):
            return index
    return -1


def _mentions(prompt: Sequence[Message], words: str) -> bool:
    """Whether the latest user turn of `prompt`, or a prompt that stands with it, holds `words`."""
    return any(holds(text, words) for text in _trailing_texts(prompt[: _last_user(prompt) + 1]))


def _history_length(messages: Sequence[Message]) -> int:
    return sum(message.role == "assistant" for message in messages)


def _system(call: Span) -> str | None:
    return opening(call) if call.input and call.input[0].role == "system" else None


def _is_status(reply: str) -> bool:
    count = len(reply.split())
    return count < 2 or (count < FEWEST_WORDS and not reply.rstrip().endswith((".", "!", "?")))


def _without(reply: str, earlier: Sequence[str], last: str) -> str:
    """An application that streams gives back all that was said since the user's turn, as one text."""
    for text in earlier:
        if holds(shorter := reply.replace(text, "", 1), last):
            reply = shorter
    return reply.strip()


def _overlap(first: str, second: str) -> bool:
    return first in second or second in first
