"""Answer an agent's tool calls from a test's recording, so that a replay touches no real system."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from agentregress.config.testing import TestingConfig
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Message, ToolCall, as_data, as_text
from agentregress.conversations.pairing import paired
from agentregress.conversations.tool_results import plain_value
from agentregress.errors import AgentError
from agentregress.llm.models import Models
from agentregress.replay.playback.matching import matching
from agentregress.replay.playback.model_results import ModelResults
from agentregress.replay.playback.writes import failed_in_production, has_failed, success_of
from agentregress.replay.run_result import AnswerSource, ToolAnswer
from agentregress.testfiles.model import RecordedCall, Test
from agentregress.text.ids import ids_in, record_ids
from agentregress.words import clip

MAX_CALLS = 1000  # in one run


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
        self._recording = [_plain(entry) for entry in recording]
        self._when_unrecorded = when_unrecorded
        self.kinds = kinds or ToolKinds()
        self._used: set[int] = set()
        self._done: list[RecordedCall] = []  # the calls that succeeded
        self._sources: dict[tuple[str | None, ...], AnswerSource] = {}
        self._calls = 0
        self._model: ModelResults | None = None
        self._lock = threading.Lock()
        self.unrecorded: list[str] = []  # the calls that went unanswered
        self.unrecorded_tools: set[str] = set()

    @classmethod
    def of(cls, test: Test, config: TestingConfig, models: Models | None = None) -> "RecordedTools":
        """The calls in the test's `history` count as made."""
        when_unrecorded = config.unrecorded_tool or ("make_up" if test.make_up_results else "tool_error")
        tools = cls(test.tools, when_unrecorded, ToolKinds.of(config))
        if models and models.available and models.may_see_tests:
            tools._model = ModelResults(models, test, Path(config.made_up_cache))
        for call, result in paired(test.earlier_messages):
            tools._recorded(call)
            tools._note(call, result)
        return tools

    def __getstate__(self) -> dict[str, Any]:
        """A copy on a Ray host asks no model, since the cost cap is kept in this process."""
        return vars(self) | {"_model": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @property
    def examples(self) -> list[ToolCall]:
        return [ToolCall.of(entry.name, entry.arguments) for entry in self._recording]

    @property
    def unused_tools(self) -> set[str]:
        """The tools of those calls of the test's own conversation that have not been made."""
        return {
            one.name for place, one in enumerate(self._recording) if not (one.source or place in self._used)
        }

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
        return self._answer(call, self._model)

    def catch_up(self, call: ToolCall) -> None:
        self._answer(call, None)

    def _answer(self, call: ToolCall, model: ModelResults | None) -> Message:
        with self._lock:
            self._calls += 1
            if self._calls > MAX_CALLS:
                raise AgentError(f"The agent called tools {MAX_CALLS} times in one run.")
            source, text, is_error = (
                self._recorded(call) or self._made_up(call, model) or self._unanswered(call)
            )
            self._sources[call.id, call.name, text] = source
            result = Message("tool", text, tool_call_id=call.id, name=call.name, is_error=is_error)
            self._note(call, result)
        return result

    def _note(self, call: ToolCall, result: Message) -> None:
        ignore = next((entry.ignore for entry in self._recording if entry.name == call.name), [])
        made = RecordedCall(
            name=call.name, arguments=call.arguments, ignore=ignore, result=as_data(result.content)
        )
        if not (result.is_error or has_failed(made)):
            self._done.append(made)

    def _recorded(self, call: ToolCall) -> _Answer | None:
        is_write = self.kinds.writes(call.name)
        # A write of another conversation only shows what a success looks like.
        for is_pooled in (False,) if is_write else (False, True):
            entries = {
                place: entry
                for place, entry in enumerate(self._recording)
                if entry.name == call.name and entry.is_pooled == is_pooled and self._is_due(entry)
            }
            if fitting := matching(entries, call.arguments, is_write):
                entry = _echoing(self._take(fitting), call.arguments)
                return _Answer(
                    "other_conversation" if is_pooled else "recording", _text_of(entry), entry.is_error
                )
        return None

    def _is_due(self, entry: RecordedCall) -> bool:
        """Whether the run has made the write that this result reflects."""
        if entry.after is None:
            return True
        asked = ids_in(record_ids(entry.arguments))
        writes = (one for one in self._done if one.name == entry.after)
        return any(not asked or asked & ids_in([one.arguments, one.result]) for one in writes)

    def _take(self, fitting: list[int]) -> RecordedCall:
        latest = self._recording[fitting[-1]].after  # what was read before that write is out of date
        current = [place for place in fitting if self._recording[place].after == latest]
        chosen = next((place for place in current if place not in self._used), current[-1])
        self._used.update(place for place in fitting if place <= chosen)
        return self._recording[chosen]

    def _made_up(self, call: ToolCall, model: ModelResults | None) -> _Answer | None:
        if self._when_unrecorded != "make_up" or failed_in_production(
            call.name, call.arguments, self._recording
        ):
            return None
        if self.kinds.writes(call.name):
            text = success_of(call.name, call.arguments, self._recording)
            if text is not None:
                return _Answer("similar_write", text)
        made = model.make_up(call, self._done) if model else None
        return _Answer("model", made.result, made.is_error) if made else None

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


def _plain(entry: RecordedCall) -> RecordedCall:
    """An older test, or one written by hand, may hold a result as Python printed it or in a wrapper."""
    value, failed = plain_value(entry.result, entry.name)
    return entry if value is entry.result else replace(entry, result=value, is_error=entry.is_error or failed)


def _echoing(entry: RecordedCall, arguments: Any) -> RecordedCall:
    """Where the result repeats an ignored argument, it repeats this call's."""
    if not (entry.ignore and isinstance(entry.arguments, dict) and isinstance(arguments, dict)):
        return entry
    swaps = {
        old: arguments[name]
        for name in entry.ignore
        if name in arguments and (old := entry.arguments.get(name)) and isinstance(old, str)
    }

    def swapped(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: swapped(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(swapped, value))
        return swaps.get(value, value) if isinstance(value, str) else value

    return replace(entry, result=swapped(entry.result))


def _text_of(entry: RecordedCall) -> str:
    return "" if entry.result is None else as_text(entry.result)
