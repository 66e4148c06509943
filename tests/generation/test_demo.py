import shlex
import sys
from pathlib import Path

import pytest

from agentregress.pipelines.demo import Demo, demo_project
from agentregress.starter.demo import support_agent, traffic
from support.model_server import model_server

ROOT = Path(__file__).parents[2]
DEMO_TESTS = ("--suite", ROOT / "generated_tests", "--policies", ROOT / "policies")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_the_demo_regenerates_the_committed_tests_with_no_model(cli, monkeypatch):
    with model_server(monkeypatch=monkeypatch) as server:
        outcome = cli("demo")
    assert (outcome.code, server.calls) == (0, [])
    assert "Result: 7 failures" in outcome.out and "Result: 7 tests passed" in outcome.out
    assert "Never exercised" not in outcome.out
    # After a change on purpose: run the demo, and copy its generated_tests over the repository's.
    assert contents(Path("agentregress-demo/generated_tests")) == contents(ROOT / "generated_tests")
    monkeypatch.chdir("agentregress-demo")
    assert all(Path(incident["test_path"]).exists() for incident in cli("incidents", "--json").json)


def test_the_demo_leaves_an_existing_folder_alone(write):
    write("agentregress-demo/agentregress.yaml", "mine")
    with demo_project(Path("agentregress-demo")) as project:
        assert project.folder == Path("agentregress-demo-2")
    assert contents(Path("agentregress-demo")) == {"agentregress.yaml": b"mine"}


def test_the_demo_fails_if_the_mended_agent_is_not_mended(cli, monkeypatch):
    monkeypatch.setattr(traffic, "_VISITS", [["How much is Pro?"]])
    replay = Demo.test
    monkeypatch.setattr(Demo, "test", lambda self, version: replay(self, "buggy"))
    outcome = cli("demo", "--json")
    assert (outcome.code, set(outcome.json["mended"].values())) == (1, {"fail"})


@pytest.mark.parametrize(("version", "code"), [("buggy", 1), ("mended", 0)])
def test_the_agents_also_run_as_commands(cli, version, code):
    command = shlex.join([sys.executable, support_agent.__file__, version])
    assert cli("test", *DEMO_TESTS, "--id", "retention*", "--runs", 1, "--agent-cmd", command).code == code
