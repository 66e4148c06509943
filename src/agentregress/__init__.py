"""Turn an AI agent's production failures into regression tests.

The names in `__all__` are the public API. They are imported on first use, so that the command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from agentregress.agents.decorator import tool
    from agentregress.api import ScoreResult, load, nightly, run, score
    from agentregress.conversations.model import Conversation, Message, ToolCall
    from agentregress.errors import AgentRegressError
    from agentregress.policies.rules.python.violation import Violation
    from agentregress.policies.verdicts import Score, Verdict
    from agentregress.replay.results import SuiteResult
    from agentregress.reports.nightly.model import Digest

__version__ = "1.2.0"
__all__ = [
    "AgentRegressError",
    "Conversation",
    "Digest",
    "Message",
    "Score",
    "ScoreResult",
    "SuiteResult",
    "ToolCall",
    "Verdict",
    "Violation",
    "load",
    "nightly",
    "run",
    "score",
    "tool",
]

_HOMES = {
    "agents.decorator": ("tool",),
    "api": ("ScoreResult", "load", "nightly", "run", "score"),
    "conversations.model": ("Conversation", "Message", "ToolCall"),
    "reports.nightly.model": ("Digest",),
    "errors": ("AgentRegressError",),
    "policies.rules.python.violation": ("Violation",),
    "policies.verdicts": ("Score", "Verdict"),
    "replay.results": ("SuiteResult",),
}

if not TYPE_CHECKING:  # a type checker would take it to mean that every name exists

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
