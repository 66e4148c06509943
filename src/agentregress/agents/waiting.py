"""A deadline for work that has none of its own."""

from collections.abc import Callable
from concurrent.futures import wait
from typing import TypeVar

from agentregress.errors import AgentError
from agentregress.threads import in_background

T = TypeVar("T")


def timed_out(seconds: float) -> str:
    return f"The agent timed out: no reply within {seconds:g} s. If it needs longer, raise agent.timeout."


def within(seconds: float, work: Callable[[], T]) -> T:
    """The result of `work`. A thread cannot be killed, so after a timeout it is the caller's to unblock."""
    outcome = in_background(work)
    if not wait([outcome], seconds).done:
        raise AgentError(timed_out(seconds))
    return outcome.result()
