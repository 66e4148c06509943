"""Answer the calls that a Python agent makes in mid-turn, and write the turn's transcript as it goes."""

from bisect import insort
from collections.abc import Sequence
from itertools import groupby
from typing import Any, Literal

from msgspec.structs import replace

from agentregress.agents.inside.session import Event, Kind
from agentregress.agents.protocol import Tools
from agentregress.agents.served_calls import is_same_call
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.errors import AgentError

MAX_TOOL_ROUNDS = 50
Treatment = Literal["played", "live", "refused"]


def treatment(name: str, kind: Kind, config: AgentConfig) -> Treatment:
    if kind == "steers" or config.is_live(name):
        return "live"
    return "played" if kind == "ordinary" else "refused"


def refusal(name: str, kind: Kind) -> str:
    if kind == "suspected":
        return (
            f"The tool '{name}' may be a hand-off, or steer the agent in another way, which does not happen "
            "if it is played. If it is safe to run, add it to agent.live_tools. If it also acts, as by "
            "paying, first mark the function that acts with @agentregress.tool. If it is a LangGraph tool "
            "that only returns a result, annotate its return type."
        )
    return (
        f"The tool '{name}' cannot be intercepted, so a replay would really run it. "
        "If that is safe, add it to agent.live_tools. Otherwise test the agent without it."
    )


def _says_something(message: Message) -> bool:
    return bool(message.role == "tool" or message.content or message.tool_calls)


class Turn:
    """`messages` hold what has happened so far. `problem` is set once the run must end."""

    def __init__(self, tools: Tools, config: AgentConfig, number: int) -> None:
        self._tools, self._config, self._number = tools, config, number
        self._messages: list[Message] = []
        self._asked: dict[str, tuple[Message, int]] = {}  # by call id: its message, and its place there
        self._places: dict[str | None, int] = {}
        self._calls: list[tuple[ToolCall, Message]] = []
        self._rounds = 0
        self._self_run: list[str] = []
        self.problem: str | None = None

    @property
    def messages(self) -> list[Message]:
        """A call that a guard stopped, or that waits for approval, has not been made and is left out."""
        messages = list(filter(_says_something, self._messages.copy()))
        # The results of parallel calls come in any order, and are put into that of the calls.
        places = {call.id: n for n, call in enumerate(call for one in messages for call in one.tool_calls)}
        stretches = (group for _, group in groupby(messages, lambda one: one.role))
        return [
            one
            for group in stretches
            for one in sorted(group, key=lambda one: places.get(one.tool_call_id, 0))
        ]

    def followed_by(
        self, reported: Sequence[Message], self_run: Sequence[str]
    ) -> tuple[list[Message], list[str]]:
        """The whole turn, and the tools that the agent ran by itself. A call seen twice counts once."""
        seen, unseen = [call for call, _ in self._calls], list(self_run)
        repeats = []
        for call in (call for message in reported for call in message.tool_calls):
            if call.name in unseen and (same := next((one for one in seen if is_same_call(call, one)), None)):
                seen.remove(same)
                unseen.remove(call.name)
                repeats.append(call.id)
        rest = (
            replace(one, tool_calls=[call for call in one.tool_calls if call.id not in repeats])
            for one in reported
            if one.tool_call_id not in repeats
        )
        return [*self.messages, *filter(_says_something, rest)], [*self._self_run, *unseen]

    def answer(self, event: Event) -> Event:
        try:
            if self.problem is None:
                return self._answer(event)
        except AgentError as error:
            self.problem = str(error)
        return {"stop": self.problem}

    def _answer(self, event: Event) -> Event:
        match event:
            case {"event": "call", "name": name, "arguments": arguments, "id": id, "kind": kind}:
                return self._call(name, arguments, id, kind)
            case {"event": "met", "name": name, "kind": kind}:
                self._is_live(name, kind)
            case {"event": "self_run", "name": name}:
                self._self_run.append(name)
            case {"event": "asked", "ids": ids, "text": text}:
                self._rounds += 1
                if self._rounds > MAX_TOOL_ROUNDS:
                    raise AgentError(
                        f"The agent asked for tools {MAX_TOOL_ROUNDS} times in a row without answering."
                    )
                self._messages.append(message := Message("assistant", text or None, []))
                self._asked |= {id: (message, place) for place, id in enumerate(ids)}
            case {"event": "result", "number": number, "value": value, "is_error": is_error}:
                call, text = self._calls[number][0], "" if value is None else as_text(value)
                self._messages.append(Message("tool", text, [], call.id, call.name, is_error))
            case {"event": "withdrawn", "number": number}:
                call, message = self._calls[number]
                message.tool_calls.remove(call)
        return {}

    def _is_live(self, name: str, kind: Kind) -> bool:
        how = treatment(name, kind, self._config)
        if how == "refused":
            raise AgentError(refusal(name, kind))
        return how == "live"

    def _call(self, name: str, arguments: Any, id: str | None, kind: Kind) -> Event:
        is_live, number = self._is_live(name, kind), len(self._calls)
        call = ToolCall.of(name, arguments, f"tool_{self._number}_{number + 1}")
        message, self._places[call.id] = self._asked.pop(id or "", (None, 0))
        if message is None:
            self._messages.append(message := Message("assistant", None, []))
        insort(message.tool_calls, call, key=lambda one: self._places[one.id])
        self._calls.append((call, message))
        if is_live:
            return {"number": number, "live": True}
        self._messages.append(result := self._tools.answer(call))
        return {"number": number, "live": False, "text": result.content or "", "is_error": result.is_error}
