"""Send the agent one message, and report what that shows of the connection."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec

from agentregress.agents.command import CommandAgent
from agentregress.agents.http import HttpAgent
from agentregress.agents.protocol import Agent, Run, TurnCutShort, to_wire, world_of
from agentregress.agents.python import PythonAgent
from agentregress.agents.request_template import map_texts
from agentregress.agents.turns import MAX_TOOL_ROUNDS
from agentregress.config import Config
from agentregress.config.agent import AgentConfig
from agentregress.config.environment import expand
from agentregress.conversations.model import Message
from agentregress.errors import AgentError, InputError, suggest
from agentregress.replay.playback.tools import RecordedTools
from agentregress.replay.suite import read_tests, suite_paths
from agentregress.testfiles.model import Test

GREETING = "Hello, what can you help me with?"  # asks for nothing that a real tool would act on
_HIDDEN = "(hidden)"
_SECRET_NAME = r"(?:key|token|secret|password|authorization)"
_SECRET_FIELD = re.compile(rf"{_SECRET_NAME}$", re.IGNORECASE)
_SECRET_IN_COMMAND = re.compile(
    rf"""({_SECRET_NAME}(?:=|:? +(?:bearer +)?))("[^"]*"|'[^']*'|[^\s"']+)""", re.IGNORECASE
)


class ToolStatus(msgspec.Struct):
    name: str
    treatment: Literal["played", "live", "unseen"]
    note: str


class AgentCheck(msgspec.Struct):
    """The result of `agent check`. `sent` is None if the check ended before the message was sent."""

    status: Literal["pass", "error"] = "pass"
    framework: str | None = None
    sent: dict[str, Any] | None = None
    received: list[Message] = []
    reply: str | None = None
    seconds: float | None = None
    tools: list[ToolStatus] = []
    takes_history: bool = False
    error: str | None = None


def check_agent(
    agent: Agent, config: Config, suite: Path | None, test_id: str | None, message: str | None
) -> AgentCheck:
    """Send one message: in the context of the test `test_id`, or else with all tests' recorded tools."""
    tests = _chosen([test for _, test in read_tests(suite_paths(suite, config))], test_id)
    world = next((test for test in tests if test.context or test_id), None)
    recorded = RecordedTools([call for test in tests for call in test.tools])
    run = Run(recorded, world.now, world.context) if world else Run(recorded)
    if message is None:
        lines = (step.user for step in tests[0].script if step.user) if test_id else iter(())
        message = next(lines, GREETING)

    result = AgentCheck()
    tools: dict[str, ToolStatus] = {}
    self_run: list[str] = []
    try:
        if isinstance(agent, PythonAgent):
            result.framework, found = agent.describe(run.context)
            tools = {tool.name: _declared(tool.name, tool.treatment, config.agent) for tool in found}
        agent.check(run.context)
        result.takes_history = agent.takes_history
        _converse(agent, Message("user", message), run, result, self_run)
    except (AgentError, InputError) as error:
        if isinstance(error, TurnCutShort):
            result.received += error.messages
            self_run += error.self_run
        result.error = str(error)
    finally:
        agent.finish(run)

    called = [call.name for one in result.received for call in one.tool_calls]
    tools = {name: _declared(name, "played", config.agent) for name in called} | tools
    tools |= {name: _self_run(name, config.agent) for name in self_run}
    has_recording = {call.name for call in recorded.examples}
    for tool in tools.values():
        if tool.treatment == "played" and tool.name not in has_recording:
            tool.note = "does not run; no test has a recording of it yet"
    for name in () if result.error else has_recording - tools.keys():
        tools[name] = ToolStatus(name, "unseen", "in a recording, but not met here")
    unlisted = [name for name in dict.fromkeys(self_run) if not config.agent.is_live(name)]
    if unlisted and config.agent.unlisted_live_tool == "stop":
        result.error = result.error or (
            f"The agent ran {', '.join(unlisted)} by itself, so a replay would stop here. Have it take its "
            "tools from the recording, or add those that are safe to run to agent.live_tools."
        )
    result.tools = sorted(tools.values(), key=lambda tool: (tool.treatment, tool.name))
    result.status = "error" if result.error else "pass"
    return _without_secrets(result, config.agent)


def _chosen(tests: Sequence[Test], test_id: str | None) -> Sequence[Test]:
    if test_id is None:
        return tests
    if chosen := [test for test in tests if test.id == test_id]:
        return chosen
    raise InputError(f"No test has the id '{test_id}'. {suggest(test_id, (test.id for test in tests))}")


def _converse(agent: Agent, message: Message, run: Run, result: AgentCheck, self_run: list[str]) -> None:
    history = [message]
    if isinstance(agent, HttpAgent | CommandAgent):
        result.sent = agent.first_request(history, run)
    else:
        result.sent = {"messages": to_wire(history)} | world_of(run)
    started = time.perf_counter()
    for _ in range(MAX_TOOL_ROUNDS):
        reply = agent.reply(history, run)
        answers = [run.tools.answer(call) for call in reply.pending]
        history += [reply.messages[-1], *answers]
        result.received += [*reply.messages, *answers]
        self_run += reply.self_run
        if not answers:
            result.reply, result.seconds = history[-1].content, round(time.perf_counter() - started, 3)
            return
    raise AgentError(f"The agent asked for tools {MAX_TOOL_ROUNDS} times in a row without answering.")


def _declared(name: str, treatment: str, config: AgentConfig) -> ToolStatus:
    if treatment == "refused":
        return ToolStatus(name, "unseen", "cannot be played")
    if config.is_live(name):
        return ToolStatus(name, "live", "agent.live_tools names it")
    if treatment == "live":
        return ToolStatus(name, "live", "it steers the agent, as a hand-off does")
    return ToolStatus(name, "played", "answered from the recording")


def _self_run(name: str, config: AgentConfig) -> ToolStatus:
    listed = "names it" if config.is_live(name) else "does not name it"
    return ToolStatus(name, "live", f"the agent ran it by itself, and agent.live_tools {listed}")


def _without_secrets(result: AgentCheck, config: AgentConfig) -> AgentCheck:
    """Hide credentials, also where a server repeats one in its answer."""
    secrets = sorted((secret for secret in _secrets(config) if len(secret) >= 8), key=len, reverse=True)

    def hide(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, _HIDDEN)
        return text

    result.sent = _with_hidden_fields(result.sent)
    if result.sent and "command" in result.sent:
        result.sent["command"] = _SECRET_IN_COMMAND.sub(rf"\1{_HIDDEN}", result.sent["command"])
    return msgspec.convert(map_texts(msgspec.to_builtins(result), hide), AgentCheck)


def _secrets(config: AgentConfig) -> Iterator[str]:
    """The credentials in headers, and the values of the variables that the settings name."""
    literal = [value for name, value in config.headers.items() if _SECRET_FIELD.search(name)]
    yield from (value.rpartition(" ")[2] for value in literal)
    for variable in re.findall(r"\$\{\w+\}", str([config.headers, config.request])):
        with suppress(InputError):
            yield expand(variable, "")


def _with_hidden_fields(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_hidden_fields(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        name: _HIDDEN if isinstance(item, str) and _SECRET_FIELD.search(name) else _with_hidden_fields(item)
        for name, item in value.items()
    }
