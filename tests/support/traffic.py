"""Traces in no vendor's format, for the fake services to serve in theirs."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import count
from uuid import NAMESPACE_URL, uuid5


@dataclass
class Step:
    """One span."""

    trace: str
    id: str
    parent: str | None
    kind: str  # chain, llm or tool
    name: str
    start: datetime
    end: datetime | None
    input: object
    output: object
    session: str | None
    user: str | None
    environment: str = "production"
    tags: list = field(default_factory=list)


@dataclass
class Session:
    """A chat in which each exchange is one trace. `history` is the conversation that should come out."""

    id: str
    user: str | None = "customer-1"
    history: list = field(default_factory=list)

    def exchange(self, at, question, answer, tool=None):
        """The steps of one exchange, root first. `tool` is the name of a tool that the agent calls."""
        trace = str(uuid5(NAMESPACE_URL, f"{self.id}/{len(self.history)}"))
        steps, numbers = [], count(1)

        def step(kind, name, input, output):
            start = at + timedelta(seconds=(number := next(numbers)))
            id = str(uuid5(NAMESPACE_URL, f"{trace}/{number}"))
            end = start + timedelta(seconds=0.5)
            steps.append(Step(trace, id, trace, kind, name, start, end, input, output, self.id, self.user))

        def reply(message):
            step("llm", "chat", list(self.history), message)
            self.history.append(message)

        self.history.append({"role": "user", "content": question})
        if tool:
            id, function = f"call_{len(self.history)}", {"name": tool, "arguments": '{"order":7}'}
            calls = [{"id": id, "type": "function", "function": function}]
            reply({"role": "assistant", "content": None, "tool_calls": calls})
            step("tool", tool, {"order": 7}, "shipped")
            self.history.append({"role": "tool", "content": "shipped", "tool_call_id": id})
        reply({"role": "assistant", "content": answer})
        end = at + timedelta(seconds=5)
        return [
            Step(trace, trace, None, "chain", "support", at, end, question, answer, self.id, self.user),
            *steps,
        ]

    @property
    def outline(self):
        return [(message["role"], message["content"]) for message in self.history]
