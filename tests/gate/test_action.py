"""The steps of action.yml, run as GitHub's runner runs them."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from agentregress.connectors.github import upsert_comment
from agentregress.errors import SourceError
from support.gating import add_test
from support.server import Response, serve

ROOT = Path(__file__).parents[2]
pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the Action's steps need bash")


@pytest.fixture
def github():
    comments = [{"id": number, "body": "Looks good."} for number in range(1, 121)]

    def answer(request):
        if request.headers["Authorization"] != "Bearer job-token":
            return Response({"message": "Resource not accessible by integration"}, 403)
        match request.method, request.path.removeprefix("/repos/team/shop/issues/").split("/"):
            case "GET", ["7", "comments"]:
                size, page = int(request.query["per_page"][0]), int(request.query["page"][0])
                return comments[(page - 1) * size : page * size]
            case "POST", ["7", "comments"]:
                comments.append({"id": len(comments) + 1, **request.json})
            case "PATCH", ["comments", id]:
                comments[int(id) - 1] |= request.json
        return {}

    with serve(answer) as server:
        server.comments = comments
        yield server


@pytest.fixture
def action(github, write, tmp_path):
    definition = yaml.safe_load((ROOT / "action.yml").read_text())
    (tmp_path / "runner").mkdir()
    write("bin/python", f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n').chmod(0o755)
    runner = {
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "RUNNER_TEMP": tmp_path / "runner",
        "GITHUB_ACTION_PATH": ROOT,
        "GITHUB_WORKSPACE": tmp_path,
        "GITHUB_OUTPUT": tmp_path / "output",
        "GITHUB_STEP_SUMMARY": tmp_path / "summary",
        "GITHUB_EVENT_PATH": write("event.json", {"pull_request": {"number": 7}}).absolute(),
        "GITHUB_API_URL": github.url,
        "GITHUB_REPOSITORY": "team/shop",
    }

    def run(inputs, matrix_place=0):
        context = {"github.token": "job-token", "github.workflow": "CI", "github.job": "gate"}
        context["strategy.job-index"] = str(matrix_place)

        def expand(text):
            return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: context[match[1]], text)

        for name, spec in definition["inputs"].items():
            context[f"inputs.{name}"] = str(
                ({"install": "false"} | inputs).get(name, expand(spec.get("default", "")))
            )
        log, summary = "", write("summary", "")
        for step in definition["runs"]["steps"]:
            assert "${{" not in step["run"]
            output = write("output", "")
            done = subprocess.run(
                ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
                cwd=expand(step.get("working-directory", ".")),
                env=os.environ | runner | {name: expand(value) for name, value in step["env"].items()},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            log += done.stdout.decode()
            for name, _, value in (line.partition("=") for line in output.read_text().splitlines()):
                context[f"steps.{step['id']}.outputs.{name}"] = value
            if done.returncode:
                break
        assert step["name"] == "Gate", log
        reports = Path(expand(definition["outputs"]["reports"]["value"]))
        return SimpleNamespace(code=done.returncode, log=log, summary=summary.read_text(), reports=reports)

    return run


def test_a_failure_is_annotated_summarised_and_kept_in_one_comment(action, github):
    add_test("rude", runs=2)
    inputs = {"agent-cmd": """echo '{"response": "Oh, go away."}'""", "comment": "true"}
    red = action(inputs)
    assert red.code == 1
    assert "\n::error file=tests/rude.yaml,line=2,title=rude%3A REGRESSION::0/2 passed" in red.log
    assert red.summary.startswith("## ✗ AgentRegress: 1 failure")
    assert {"results.json", "junit.xml", "report.html"} <= {file.name for file in red.reports.iterdir()}
    assert github.comments[120]["body"].endswith(red.summary)

    odd = 'it\'s "$(touch made)" here'
    unknown = action(inputs | {"severity": odd})
    assert (unknown.code, Path("made").exists()) == (2, False)
    assert f"Unknown severity '{odd}'" in unknown.summary
    assert len(github.comments) == 122  # another selection of tests gets its own
    assert "could not tell" in github.comments[121]["body"]

    assert action(inputs | {"agent-cmd": """echo '{"response": "Gladly."}'"""}).code == 0
    assert (len(github.comments), "## ✓ AgentRegress" in github.comments[120]["body"]) == (122, True)


def test_each_job_of_a_matrix_has_its_own_comment(action, github):
    for place in (0, 1):
        action({"comment": "true"}, matrix_place=place)
    assert len(github.comments) == 122


def test_the_demos_agents_give_a_red_and_a_green_job(action, demo, github):
    job = action({"suite": "generated_tests", "policies": "policies", "severity": "critical,functional"})
    assert job.code == demo
    assert job.summary.startswith("## ✗" if demo else "## ✓")
    assert ("::error file=generated_tests/" in job.log) == bool(demo)
    assert github.requests == []


def test_a_refused_comment_names_the_permission(github):
    with pytest.raises(SourceError, match="pull-requests: write"):
        upsert_comment(f"{github.url}/repos/team/shop", "fork-token", 7, "<!-- us -->", "text")


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint on PATH")
@pytest.mark.parametrize("workflow", sorted((ROOT / "examples/ci").glob("github*.yml")), ids=lambda p: p.name)
def test_example_workflows_pass_actionlint(workflow, write):
    # As a local action, its inputs and outputs are checked against action.yml too.
    write(".git/HEAD", "")
    write("action.yml", (ROOT / "action.yml").read_bytes())
    write(
        ".github/workflows/gate.yml", re.sub(r"uses: \S+/agentregress@\S+", "uses: ./", workflow.read_text())
    )
    done = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_no_input_is_dropped_in_silence(action, write):
    add_test("rude", runs=1)
    write("agent.py", "def reply(messages): return 'Oh, go away.'")
    job = action({"agent-python": "agent.py:reply", "comment": "yes"})
    assert (job.code, "::warning::The input comment is neither true nor false" in job.log) == (1, True)
    assert "No input names an agent" in action({"agent-url": ""}).log
