import pytest

from agentregress import retrying
from agentregress.connectors import client
from agentregress.store.conversations import conversation_ids, get_conversations
from agentregress.store.database import Store
from support.pulling import FAKES
from support.services import running


@pytest.fixture
def stored():
    """Returns the conversations in the store, by id."""

    def read(path=None):
        with Store(path).read() as db:
            return {one.id: one for one in get_conversations(db, conversation_ids(db))}

    return read


@pytest.fixture
def outlines(stored):
    """Returns the role and text of every stored turn, by conversation id."""
    return lambda: {id: [(m.role, m.content) for m in one.messages] for id, one in stored().items()}


@pytest.fixture
def waits(monkeypatch):
    """The seconds that would have been slept."""
    slept = []
    for module in client, retrying:
        monkeypatch.setattr(module, "sleep", slept.append)
    return slept


@pytest.fixture
def service(request, monkeypatch, write, waits):
    with running(FAKES[request.param](), monkeypatch) as fake:
        write("agentregress.yaml", {"sources": {fake.name: fake.settings | {"since": "1d"}}})
        yield fake
