"""Choose the agent from options and settings."""

from msgspec.structs import replace

from agentregress.agents.protocol import Agent
from agentregress.config.agent import AgentConfig
from agentregress.errors import InputError


def with_options(
    config: AgentConfig, url: str | None, command: str | None, python: str | None
) -> AgentConfig:
    """An agent named by an option replaces the configured one, whichever kind each is."""
    given = [option for option in (url, command, python) if option]
    if not given and "" in (url, command, python):  # an unset variable in CI must not test another agent
        raise InputError("The option that names the agent is empty. Give it a value, or leave it out.")
    if len(given) > 1:
        raise InputError("Pass only one of --agent-url, --agent-cmd and --agent-python.")
    return replace(config, url=url, command=command, python=python) if given else config


def is_configured(config: AgentConfig) -> bool:
    return bool(config.url or config.command or config.python)


def connect(config: AgentConfig) -> Agent:
    """The configured agent, which has not been called yet. Use it with `contextlib.closing`."""
    if config.url:
        from agentregress.agents.http import HttpAgent

        return HttpAgent(config.url, config)
    if config.command:
        from agentregress.agents.command import CommandAgent

        return CommandAgent(config.command, config)
    if config.python:
        from agentregress.agents.python import WorkerAgent

        return WorkerAgent(config.python, config)
    raise InputError(
        "No agent to test. Pass --agent-url, --agent-cmd or --agent-python, or set agent: in the config."
    )
