import pytest

from agentregress.store.conversations import conversation_ids, get_conversations
from agentregress.store.database import Store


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
