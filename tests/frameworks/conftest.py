from contextlib import ExitStack, closing
from importlib import import_module

import pytest

from agentregress.agents.connect import connect
from agentregress.agents.python import FunctionAgent
from agentregress.config.agent import AgentConfig
from support.frameworks import MODULES, SHOPS, needs

JOINED = [name for name in MODULES if (SHOPS / f"{name}_shop.py").exists()]


@pytest.fixture(params=[pytest.param(name, marks=needs(name)) for name in JOINED])
def framework(request):
    return request.param


@pytest.fixture
def shop(framework, monkeypatch):
    monkeypatch.syspath_prepend(SHOPS)
    return import_module(f"{framework}_shop")


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield lambda agent: stack.enter_context(closing(agent))


@pytest.fixture
def here(shop, cleanup):
    """Connects an agent of the shop, by its name or itself, in this process."""

    def connected(agent="agent", **settings):
        agent = getattr(shop, agent) if isinstance(agent, str) else agent
        return cleanup(FunctionAgent(agent, AgentConfig(**settings)))

    return connected


@pytest.fixture
def in_worker(framework, cleanup):
    return lambda name="agent", **settings: cleanup(
        connect(AgentConfig(python=f"{SHOPS / framework}_shop.py:{name}", **settings))
    )
