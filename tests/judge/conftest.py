import pytest

from agentregress.llm import limiter
from agentregress.store.database import Store
from support.model_server import model_server


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(limiter, "FIRST_WAIT", 0.001)


@pytest.fixture(params=["anthropic", "openai"])
def either(request, monkeypatch):
    with model_server(None, monkeypatch, request.param) as server:
        yield server


@pytest.fixture
def server(monkeypatch):
    with model_server(None, monkeypatch, "openai") as server:
        yield server


@pytest.fixture
def claude(monkeypatch):
    with model_server(None, monkeypatch, "anthropic") as server:
        yield server


@pytest.fixture
def store():
    return Store()
