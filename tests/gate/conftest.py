import shutil
from pathlib import Path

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


@pytest.fixture(params=[("buggy", 1), ("mended", 0)], ids=["buggy", "mended"])
def demo(request, write):
    """A project with the demo's tests and one of its agents. Gives the exit code that the gate must have."""
    name, code = request.param
    for folder in ("generated_tests", "policies"):
        shutil.copytree(Path(__file__).parents[2] / folder, folder)
    agent = {"python": f"agentregress.starter.demo.support_agent:{name}"}
    write("agentregress.yaml", {"agent": agent, "testing": {"gate": "sequential", "concurrency": 1}})
    return code
