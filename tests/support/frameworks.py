"""Drive the shop agents of tests/frameworks/shops."""

import json
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path

import pytest

from agentregress.agents.protocol import Run
from agentregress.conversations.model import Message
from agentregress.replay.playback.tools import RecordedTools
from agentregress.testfiles.model import RecordedCall

SHOPS = Path(__file__).parent.parent / "frameworks" / "shops"
MODULES = {
    "langgraph": "langgraph",
    "openai_agents": "agents",
    "pydantic_ai": "pydantic_ai",
    "google_adk": "google.adk",
}
NOW = datetime(2026, 3, 14, 10, tzinfo=UTC)
ORDER = ["get_order", {"order_id": "A1"}]
STOCK = ["get_stock", {"item": "lamp"}]
REFUND = ["refund", {"order_id": "A1", "amount": 20}]
RECORDING = [
    RecordedCall(name="get_order", result={"status": "recorded order"}),
    RecordedCall(name="get_stock", result="recorded stock"),
    RecordedCall(name="refund", result="recorded refund"),
    RecordedCall(name="broken", result="recorded outage", is_error=True),
]


def needs(framework):
    try:
        found = find_spec(MODULES[framework])
    except ModuleNotFoundError:
        found = None
    return pytest.mark.skipif(not found, reason="needs the 'frameworks' extra: pip install '.[frameworks]'")


def plan(*steps):
    return json.dumps(steps)


def really_ran():
    log = Path("really_ran.txt")
    return log.read_text().split() if log.exists() else []


class Chat:
    """One run. `messages` is its transcript."""

    def __init__(self, agent, recording=RECORDING, history=(), unrecorded="tool_error", **world):
        self.agent, self.run = agent, Run(RecordedTools(recording, unrecorded), **world)
        self._history, self.messages = list(history), []

    def say(self, text):
        self._history.append(Message("user", text))
        reply = self.agent.reply(self._history, self.run)
        assert not reply.pending and not reply.self_run
        self._history.append(reply.messages[-1])
        self.messages += reply.messages
        return reply.messages[-1].content

    def seen_after(self, text):
        """What the model had seen by the end of this turn."""
        return json.loads(self.say(text))

    @property
    def calls(self):
        return calls_in(self.messages)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.agent.finish(self.run)


def calls_in(messages):
    """The names of the calls, a list for each message."""
    return [[call.name for call in message.tool_calls] for message in messages if message.tool_calls]
