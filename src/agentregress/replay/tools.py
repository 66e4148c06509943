"""Answer an agent's tool calls from a test's recording, so that a replay touches no real system."""

import threading
from collections.abc import Sequence
from typing import Any

from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.errors import AgentError
from agentregress.testfiles.model import RecordedCall
from agentregress.words import clip

_PROSE_WORDS = 8
MAX_CALLS = 1000  # in one run
_lock = threading.Lock()  # not a field, since Ray pickles the tools of a run


class RecordedTools:
    """Serves one run. Calls that look alike get their recordings in order, and then the last one again."""

    def __init__(self, recording: Sequence[RecordedCall], when_unrecorded: str = "tool_error") -> None:
        self._recording = recording
        self._when_unrecorded = when_unrecorded
        self._used: set[int] = set()
        self._calls = 0
        self.unrecorded: list[str] = []  # the calls
        self.unrecorded_tools: set[str] = set()

    @property
    def examples(self) -> list[ToolCall]:
        return [ToolCall.of(entry.name, entry.arguments) for entry in self._recording]

    @property
    def are_used_up(self) -> bool:
        """Whether every recorded call has been made."""
        return len(self._used) == len(self._recording)

    def answer(self, call: ToolCall) -> Message:
        with _lock:
            self._calls += 1
            if self._calls > MAX_CALLS:
                raise AgentError(f"The agent called tools {MAX_CALLS} times in one run.")
            return self._answer(call)

    def _answer(self, call: ToolCall) -> Message:
        same_tool = [place for place, entry in enumerate(self._recording) if entry.name == call.name]
        fitting = self._matching(same_tool, call.arguments)
        if not fitting:
            self.unrecorded.append(f"{call.name}({clip(call.function.arguments)})")
            self.unrecorded_tools.add(call.name)
            if self._when_unrecorded == "stop":
                raise AgentError(
                    f"The test has no recording of {self.unrecorded[-1]}. Add it under 'tools:'."
                )
            if self._when_unrecorded == "tool_error" or not same_tool:
                text = "Error: no result was recorded for this call."
                return Message("tool", text, tool_call_id=call.id, name=call.name, is_error=True)
            fitting = same_tool
        chosen = next((place for place in fitting if place not in self._used), fitting[-1])
        self._used.add(chosen)
        entry = self._recording[chosen]
        result = "" if entry.result is None else as_text(entry.result)
        return Message("tool", result, tool_call_id=call.id, name=call.name, is_error=entry.is_error)

    def _matching(self, places: list[int], arguments: Any) -> list[int]:
        entries = {place: self._recording[place] for place in places}
        pairs = {
            place: (_without(entry.ignore, entry.arguments), _without(entry.ignore, arguments))
            for place, entry in entries.items()
        }
        exact = [place for place, (recorded, given) in pairs.items() if recorded == given]
        return exact or [
            place
            for place, (recorded, given) in pairs.items()
            if recorded is None or _gist(recorded) == _gist(given)
        ]


def _without(names: Sequence[str], arguments: Any) -> Any:
    if not isinstance(arguments, dict):
        return arguments
    return {name: value for name, value in arguments.items() if name not in names}


def _gist(value: Any) -> Any:
    """Arguments without what a model varies from run to run: case, 5 or "5", nulls, and free prose."""
    if isinstance(value, dict):
        return {key: _gist(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_gist(item) for item in value]
    words = str(int(value) if isinstance(value, float) and value.is_integer() else value).casefold().split()
    return words if len(words) < _PROSE_WORDS else ...
