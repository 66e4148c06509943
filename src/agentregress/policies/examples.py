"""The short conversations that a policy carries to show what passes and what fails."""

from datetime import datetime
from typing import Any

from msgspec import field

from agentregress.conversations.model import Conversation, Message, ToolCall, as_text
from agentregress.files.yaml_reader import Section, Text


class Step(Section, kw_only=True):
    """One message. With `tool_call` it is the agent's, and `result` adds the tool's answer after it."""

    system: str | None = None
    user: str | None = None
    assistant: str | None = None
    tool_call: Text | list[Text] | None = None
    arguments: Any = None
    result: Any = None
    now: datetime | None = None  # for the whole example

    def __post_init__(self) -> None:
        speakers = [self.system, self.user, self.tool_call or self.assistant]
        if sum(speaker is not None for speaker in speakers) not in ((0, 1) if self.now else (1,)):
            raise ValueError(
                "a step has one of system, user, assistant and tool_call. Start each step with '- '."
            )
        if not self.tool_call and (self.arguments is not None or self.result is not None):
            raise ValueError("'arguments' and 'result' go with 'tool_call'. Name the tool in this step.")

    def messages(self) -> list[Message]:
        if self.system is not None:
            return [Message("system", self.system)]
        if self.user is not None:
            return [Message("user", self.user)]
        if self.assistant is None and not self.tool_call:
            return []
        names = [self.tool_call] if isinstance(self.tool_call, str) else self.tool_call or []
        said = Message("assistant", self.assistant, [ToolCall.of(name, self.arguments) for name in names])
        answered = names if self.result is not None else []
        return [said, *(Message("tool", as_text(self.result), name=name) for name in answered)]


class Examples(Section, kw_only=True):
    passing: list[list[Step]] = field(default_factory=list, name="pass")
    failing: list[list[Step]] = field(default_factory=list, name="fail")

    def __post_init__(self) -> None:
        for steps in (*self.passing, *self.failing):
            if not as_conversation(steps).has_agent_turn:
                raise ValueError("an example has no agent turn. Add an 'assistant' or a 'tool_call' step.")


def as_conversation(steps: list[Step]) -> Conversation:
    now = next((step.now for step in steps if step.now), None)
    return Conversation("example", [message for step in steps for message in step.messages()], started_at=now)
