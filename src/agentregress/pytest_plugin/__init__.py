"""The pytest plugin. pytest loads this in every project that has us installed, so it only adds options."""

import pytest

_OPTIONS = {
    "agent-url": "The agent's HTTP endpoint.",
    "agent-cmd": "Shell command that answers one turn.",
    "agent-python": "A function or a framework's agent, as module:name or file.py:name.",
    "policies": "Policy file or folder.",
    "config": "Settings file. Default: agentregress.yaml",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("agentregress")
    group.addoption("--agentregress", action="store_true", help="Collect AgentRegress's YAML tests.")
    for name, help in _OPTIONS.items():
        group.addoption(f"--agentregress-{name}", help=help)
    group.addoption("--agentregress-rules-only", action="store_true", help="Leave out what needs a judge.")


def pytest_configure(config: pytest.Config) -> None:
    # Only the command line is held to this. What `addopts` holds are defaults, which it may override.
    typed = [str(argument).partition("=")[0] for argument in config.invocation_params.args]
    for option in (f"--agentregress-{name}" for name in [*_OPTIONS, "rules-only"]):
        if option in typed and not config.getoption("agentregress"):
            raise pytest.UsageError(f"{option} does nothing without --agentregress. Add that.")
    for option in (f"--agentregress-{name}" for name in _OPTIONS):
        if typed.count(option) > 1:
            raise pytest.UsageError(f"{option} is given more than once, and takes one value. Keep one.")
    if config.getoption("agentregress"):
        from agentregress.pytest_plugin.collecting import Plugin

        config.pluginmanager.register(Plugin(config), "agentregress-collecting")
