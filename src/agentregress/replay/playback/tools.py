"""Answer an agent's tool calls from a test's recording, so that a replay touches no real system."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from agentregress.config.testing import TestingConfig
from agentregress.conversations.model import Message, ToolCall, as_data, as_text
from agentregress.conversations.pairing import paired
from agentregress.errors import AgentError
from agentregress.policies.rules.failures import reads_as_error
from agentregress.replay.playback.kinds import ToolKinds
from agentregress.replay.playback.matching import matching
from agentregress.replay.playback.values import ids_in, record_ids
from agentregress.replay.playback.writes import failed_in_production, success_of
from agentregress.replay.run_result import MADE_UP, AnswerSource, ToolAnswer
from agentregress.testfiles.model import RecordedCall, Test
from agentregress.words import clip

MAX_CALLS = 1000  # in one run
_lock = threading.Lock()  # not a field, since Ray pickles the tools of a run


class _Answer(NamedTuple):
    source: AnswerSource
    text: str
    is_error: bool = False


class RecordedTools:
    """Serves one run. Calls that look alike get their recordings in order, and then the last one again."""

    def __init__(
        self,
        recording: Sequence[RecordedCall],
        when_unrecorded: str = "tool_error",
        kinds: ToolKinds | None = None,
    ) -> None:
        self._recording = recording
        self._when_unrecorded = when_unrecorded
        self._kinds = kinds or ToolKinds()
        self._used: set[int] = set()
        self._done: list[tuple[str, set[str]]] = []  # the tool and the ids of each call that succeeded
        self._sources: dict[tuple[str | None, ...], AnswerSource] = {}
        self._calls = 0
        self.unrecorded: list[str] = []  # the calls that went unanswered
        self.unrecorded_tools: set[str] = set()
        self.made_up_tools: set[str] = set()

    @classmethod
    def of(cls, test: Test, config: TestingConfig) -> "RecordedTools":
        """The calls in the test's `history` count as made."""
        when_unrecorded = config.unrecorded_tool or ("make_up" if test.make_up_results else "tool_error")
        tools = cls(test.tools, when_unrecorded, ToolKinds.of(config))
        for call, result in paired(test.earlier_messages):
            tools._recorded(call)
            tools._note(call, result)
        return tools

    @property
    def examples(self) -> list[ToolCall]:
        return [ToolCall.of(entry.name, entry.arguments) for entry in self._recording]

    @property
    def are_used_up(self) -> bool:
        """Whether every call of the test's own conversation has been made."""
        return all(place in self._used for place, entry in enumerate(self._recording) if not entry.source)

    def source_of(self, result: Message) -> AnswerSource | None:
        """Where a result came from. None if it was not given here, as for a tool that really ran."""
        return self._sources.get((result.tool_call_id, result.name, result.content))

    def answers_in(self, messages: Sequence[Message], given: int) -> list[ToolAnswer]:
        """For each result after the first `given` messages."""
        return [
            ToolAnswer(turn, message.name or "", self.source_of(message) or "live")
            for turn, message in enumerate(messages[given:], given + 1)
            if message.role == "tool"
        ]

    def answer(self, call: ToolCall) -> Message:
        with _lock:
            self._calls += 1
            if self._calls > MAX_CALLS:
                raise AgentError(f"The agent called tools {MAX_CALLS} times in one run.")
            source, text, is_error = self._recorded(call) or self._made_up(call) or self._unanswered(call)
            self._sources[call.id, call.name, text] = source
            if source in MADE_UP:
                self.made_up_tools.add(call.name)
            result = Message("tool", text, tool_call_id=call.id, name=call.name, is_error=is_error)
            self._note(call, result)
        return result

    def _note(self, call: ToolCall, result: Message) -> None:
        if not (result.is_error or reads_as_error(result.content or "")):
            self._done.append((call.name, ids_in([call.arguments, as_data(result.content)])))

    def _recorded(self, call: ToolCall) -> _Answer | None:
        is_write = self._kinds.writes(call.name)
        # A write of another conversation only shows what a success looks like.
        for is_pooled in (False,) if is_write else (False, True):
            entries = {
                place: entry
                for place, entry in enumerate(self._recording)
                if entry.name == call.name and entry.is_pooled == is_pooled and self._is_due(entry)
            }
            if fitting := matching(entries, call.arguments, is_write):
                entry = self._take(fitting)
                return _Answer(
                    "other_conversation" if is_pooled else "recording", _text_of(entry), entry.is_error
                )
        return None

    def _is_due(self, entry: RecordedCall) -> bool:
        """Whether the run has made the write that this result reflects."""
        if entry.after is None:
            return True
        asked = ids_in(record_ids(entry.arguments))
        return any(tool == entry.after and (asked & ids or not asked) for tool, ids in self._done)

    def _take(self, fitting: list[int]) -> RecordedCall:
        latest = self._recording[fitting[-1]].after  # what was read before that write is out of date
        current = [place for place in fitting if self._recording[place].after == latest]
        chosen = next((place for place in current if place not in self._used), current[-1])
        self._used.update(place for place in fitting if place <= chosen)
        return self._recording[chosen]

    def _made_up(self, call: ToolCall) -> _Answer | None:
        if self._when_unrecorded != "make_up" or failed_in_production(
            call.name, call.arguments, self._recording
        ):
            return None
        if not self._kinds.writes(call.name):
            return None
        text = success_of(call.name, call.arguments, self._recording)
        return None if text is None else _Answer("similar_write", text)

    def _unanswered(self, call: ToolCall) -> _Answer:
        self.unrecorded.append(f"{call.name}({clip(call.function.arguments)})")
        self.unrecorded_tools.add(call.name)
        if self._when_unrecorded == "stop":
            raise AgentError(f"The test has no recording of {self.unrecorded[-1]}. Add it under 'tools:'.")
        same_tool = [
            place
            for place, entry in enumerate(self._recording)
            if entry.name == call.name and not entry.is_pooled
        ]
        if self._when_unrecorded == "same_tool" and same_tool:
            chosen = next((place for place in same_tool if place not in self._used), same_tool[-1])
            entry = self._take([chosen])
            return _Answer("same_tool", _text_of(entry), entry.is_error)
        return _Answer("unanswered", "Error: no result was recorded for this call.", is_error=True)


def _text_of(entry: RecordedCall) -> str:
    return "" if entry.result is None else as_text(entry.result)
