import subprocess
import sys
from pathlib import Path

import pytest

import agentregress
from agentregress.project import Project
from agentregress.store.spend import spend_since
from support.model_server import judging, model_server
from support.sales import answers, sales_project

JUDGED = {"id": "kind", "text": "Be kind.", "examples": {"pass": [[{"user": "Hi"}, {"assistant": "Hello."}]]}}
TEST = {"id": "t", "script": [{"persona_driven": True}], "checks": [{"policy": "kind"}]}
SNAPSHOT = TEST | {"id": "s", "checks": [{"snapshot": "full"}]}
CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello."}]


@pytest.fixture
def model(write, monkeypatch):
    sales_project(write)
    write("policies/manners.yaml", {"policies": [JUDGED]})
    write("tests/t.yaml", {"test": TEST})
    write("snapshots/s.yaml", {"test": SNAPSHOT})
    write("chat.json", CHAT)
    with model_server(judging(), monkeypatch, "openai") as server:
        yield server


def recorded_calls(db=None):
    with Project(db=db).store.read() as connection:
        return spend_since(connection).calls


SPENDERS = {
    "score": ["score", "--trace", "chat.json"],
    "test": ["test"],
    "baseline": ["baseline", "capture", "s", "--suite", "snapshots"],
    "policies check": ["policies", "check"],
}


@pytest.mark.parametrize("command", SPENDERS.values(), ids=SPENDERS)
def test_every_model_call_of_a_command_is_recorded_in_its_store(model, cli, command):
    with Project(db=Path("own.duckdb")).store.write():
        pass
    assert cli(*command, "--db", "own.duckdb").code == 0
    assert recorded_calls(Path("own.duckdb")) == len(model.calls) > 0
    assert not Project().store.exists()


def test_the_calls_of_a_judge_with_no_cache_are_recorded(model, cli):
    assert cli("generate", "--trace", "chat.json", "--describe", "It was curt.", "--no-prove").code == 0
    assert any(call.is_judge for call in model.calls) and recorded_calls() == len(model.calls)


def test_pytest_records_its_spend_and_shares_the_opinions_of_the_api(model, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-p", "agentregress.pytest_plugin", "--agentregress"]
    assert subprocess.run(command, capture_output=True).returncode == 0
    assert recorded_calls() == len(model.calls) == 2  # the user and the judge
    assert agentregress.run()
    assert recorded_calls() == 3 and sum(call.is_judge for call in model.calls) == 1


@pytest.mark.parametrize("name", ["test", "baseline", "policies check"])
def test_a_store_that_cannot_be_written_costs_only_a_warning(model, cli, write, name):
    write(".agentregress/store.duckdb/in-the-way", "")
    more = ["--trace", "chat.json"] if name == "policies check" else []
    outcome = cli(*SPENDERS[name], *more)
    assert (outcome.code, outcome.err.count("Warning:"), "store.duckdb" in outcome.err) == (0, 1, True)


def test_a_dry_run_calls_nothing_and_writes_nothing(model, cli):
    assert cli("score", "--trace", "chat.json", "--dry-run", "--json").json["estimate"]["calls"] == 1
    assert not model.calls and not Path(".agentregress").exists()


def test_models_can_be_switched_off_whatever_keys_are_set(model):
    assert Project().judge is not None
    assert (Project(use_models=False).models, Project(use_models=False).judge) == (None, None)


def test_capturing_a_baseline_warns_of_a_tool_that_the_agent_ran_itself(model, cli):
    answers("Refunded.", tool_calls=[{"name": "refund", "arguments": {}, "result": "done"}])
    assert "The agent ran refund by itself" in cli(*SPENDERS["baseline"]).err


def test_parts_are_imported_only_when_they_are_used(write):
    sales_project(write)
    code = """
import sys
from agentregress.project import Project
project = Project()
assert not {"msgspec", "yaml"} & set(sys.modules)
project.scorer_for(project.policies), project.store, project.models
assert not {"duckdb", "polars", "anthropic", "tenacity", "agentregress.llm.models"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
