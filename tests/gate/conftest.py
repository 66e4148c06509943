import pytest

from support.gating import scripted
from support.server import serve


@pytest.fixture
def agent():
    with serve(scripted()) as server:
        yield server


@pytest.fixture
def run(cli, agent):
    return lambda *options: cli("test", "--agent-url", agent.url, *options)
