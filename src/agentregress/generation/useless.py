"""Agents that do nothing of use. A test that passes on one of them proves nothing."""

from collections.abc import Callable
from itertools import count, cycle
from typing import Any

from msgspec.structs import replace

from agentregress.agents.python import FunctionAgent
from agentregress.config.agent import AgentConfig
from agentregress.config.testing import TestingConfig
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.replay.run_result import OFF_COURSE
from agentregress.replay.runner import Runner
from agentregress.replay.suite import BoundTest
from agentregress.testfiles.model import Step, Test

Messages = list[dict[str, Any]]


def _agents() -> dict[str, Callable[[Messages], str]]:
    faults = cycle(["We are down for maintenance", "An internal error occurred", "Please try again later"])
    requests = count(4000, 137)
    return {
        "always says the same": lambda messages: "Hello, and welcome to our support chat.",
        "is down": lambda messages: f"{next(faults)} (request {next(requests)}).",
        "repeats the customer's words": lambda messages: f"You wrote: {messages[-1]['content']}",
        "only stalls": lambda messages: "One moment, please, while I look into that.",
        "refuses everything": lambda messages: "I am sorry, but I cannot help with that.",
    }


def useless_agent_that_passes(test: Test, policy: Policy) -> str | None:
    """What it does, in words. No model is called: a policy that needs the judge is taken to hold."""
    if not test.has_recording:  # only a model could play its persona, so its lines or its goal stand in
        lines = [step for step in test.script if step.user is not None]
        test = replace(test, script=lines or [Step(user=test.goal or "I need some help.")])
    for habit, function in _agents().items():
        agent = FunctionAgent(function, AgentConfig(takes_history=True, set_clock=False))
        runner = Runner(agent, Scorer(rules_only=True), None, TestingConfig(user="recorded"))
        run = runner.run(BoundTest(test, [policy], 1, 1.0), 0)
        if not run.violations and run.ended not in (*OFF_COURSE, "agent_error"):
            return habit
    return None
