import json
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from support.sales import answers

ROOT = Path(__file__).parent.parent
WORKFLOW = ".github/workflows/agentregress-nightly.yml"


def test_the_starter_project_works_as_it_is(cli):
    assert cli("init").code == 0
    scored = cli("score", "--trace", "examples/conversation.json", "--rules-only")
    assert (scored.code, scored.err, "no_repeat_info_ask" in scored.out) == (1, "", True)
    for reply, code in (("Gladly.", 0), ("What is your account number?", 1)):
        answers(reply)
        tested = cli("test", "--agent-cmd", "cat reply.json", "--json")
        assert (tested.code, tested.json[0]["suite"]["gate"]) == (code, "sequential")


def test_the_starter_tests_expect_works_once_it_is_uncommented(cli):
    cli("init")
    test = Path("tests/remembers_the_account_number.yaml")
    test.write_text(test.read_text().replace("# expect", "expect").replace("#   -", "  -"))
    answers("Gladly.")
    tested = cli("test", "--agent-cmd", "cat reply.json")
    assert (tested.code, "get_price" in tested.out) == (1, True)


def test_init_overwrites_nothing(cli, write):
    write("agentregress.yml", "agent: {command: mine}")
    write("policies/support.yaml", "mine")
    assert cli("init", "--json").json["kept"] == ["agentregress.yaml", "policies/support.yaml"]
    assert (Path("policies/support.yaml").read_text(), Path("agentregress.yaml").exists()) == ("mine", False)


@pytest.mark.parametrize(
    ("kind", "files", "wrong"),
    [
        ("policy", "policies/*.yaml", {"policies": [{"id": "a", "text": "b", "severity": "high"}]}),
        (
            "policy",
            "examples/policies/*.yaml",
            {"policies": [{"id": "a", "text": "b", "rule": {"nevr": {}}}]},
        ),
        ("test", "generated_tests/*[0-9].yaml", {"test": {"id": "a", "runs": 0}}),
        ("test", "src/agentregress/starter/files/test.yaml", {"test": {"id": "a", "scrpt": []}}),
        ("config", "src/agentregress/starter/files/config.yaml", {"agent": {"timeout": "long"}}),
    ],
)
def test_schemas_accept_our_files_and_refuse_mistakes(cli, kind, files, wrong):
    schema = json.loads(cli("schema", kind).out)
    jsonschema.Draft7Validator.check_schema(schema)
    paths = list(ROOT.glob(files))
    assert paths
    for path in paths:
        jsonschema.validate(yaml.safe_load(path.read_text()), schema)
    assert not jsonschema.Draft7Validator(schema).is_valid(wrong)


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_workflow_passes_actionlint(cli):
    cli("init", "--schedule", "github")
    assert subprocess.run(["actionlint", WORKFLOW]).returncode == 0


def test_the_cron_line_runs_the_night(cli, write):
    project = "my shop's 100%"
    write(f"{project}/agentregress.yaml", "sources: {files: {path: chat.json}}")
    write(f"{project}/policies/p.yaml", "policies: [{id: a, text: b, rule: {never: {assistant: c}}}]")
    write(
        f"{project}/chat.json", [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    )
    written = cli("init", project, "--schedule", "cron", "--schedule", "systemd", "--json").json["written"]
    assert [Path(name).suffix for name in written] == [".cron", ".service", ".timer"]
    command = Path(project, written[0]).read_text().split(" ", 5)[5].replace(r"\%", "%")
    assert subprocess.run(["sh", "-c", command]).returncode == 0
    assert Path(project, ".agentregress/digest/digest.html").exists()
    assert "100%%\n" in Path(project, written[1]).read_text()


GRAPH = "import re\nfrom langgraph.graph import StateGraph\nWORD = re.compile('a')\n"


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"app.py": GRAPH + "support = StateGraph(dict).compile().with_config({})"}, ["app.py:support"]),
        ({"app.py": GRAPH + "inner = a.compile()\nb.add_node(inner)\nouter = b.compile()"}, ["app.py:outer"]),
        (
            {
                "shop/billing.py": "from agents import Agent\nbilling = Agent(name='b')",
                "shop/desk.py": "import agents\ndesk: agents.Agent = agents.Agent[int](handoffs=[billing])",
            },
            ["shop/desk.py:desk"],
        ),
        (
            {"my app.py": "from pydantic_ai import Agent as A\ndef build(x=1):\n b = A()\n return b"},
            ["my app.py:build"],
        ),
        (
            {"a.py": "from google.adk.agents import LlmAgent\nspare = LlmAgent()\nroot_agent = LlmAgent()"},
            ["a.py:root_agent"],
        ),
        ({"langgraph.json": '{"graphs": {"a": "./src/g.py:make"}}', "src/g.py": ""}, ["src/g.py:make"]),
        ({"a.py": "from agents import Agent\none = Agent()\ntwo = Agent()"}, ["a.py:one", "a.py:two"]),
        (
            {
                "a.py": GRAPH + "def build(model):\n  return graph.compile()",
                "b.py": "from langgraph import (",
                "env/pyvenv.cfg": "",
                "env/c.py": GRAPH + "graph = g.compile()",
                "langgraph.json": "[",
            },
            [],
        ),
    ],
)
def test_init_finds_the_agent_without_running_it(cli, write, files, found):
    for name, source in files.items():
        write(name, source + "\nopen('imported', 'w')" * name.endswith(".py"))
    assert cli("init", "--json").json["agents"] == found
    agent = yaml.safe_load(Path("agentregress.yaml").read_text())["agent"]
    assert (agent.get("python"), agent["unlisted_live_tool"]) == (
        found[0] if len(found) == 1 else None,
        "stop",
    )
    assert not Path("imported").exists()
