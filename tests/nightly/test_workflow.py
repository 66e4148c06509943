"""The shell steps of the workflow that `init` writes, against a local remote and a stand-in for `gh`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

GH = """#!/bin/sh
case "$2" in
  list) cat "$OPEN" ;;
  create) echo 7 > "$OPEN" ;;
esac
"""


def sh(script, folder, **variables):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=os.environ | variables, stdout=subprocess.PIPE
    )
    assert done.returncode == 0
    return done.stdout.decode()


def written_workflow(cli):
    cli("init", "--schedule", "github")
    return yaml.safe_load(Path(".github/workflows/agentregress-nightly.yml").read_text())


@pytest.mark.parametrize(
    ("matched_key", "run_number", "afresh", "goes_on"),
    [
        ("agentregress-7-1", "8", "", True),
        ("", "1", "", True),
        ("", "8", "true", True),
        ("", "8", "false", False),
        ("", "8", "", False),
    ],
)
def test_a_night_whose_store_was_not_restored_stops_and_saves_nothing(
    cli, matched_key, run_number, afresh, goes_on
):
    """actions/cache/restore succeeds after a failed download too. Only its matched key tells."""
    workflow = written_workflow(cli)
    steps = workflow["jobs"]["nightly"]["steps"]
    place = {step.get("uses") or step["name"]: number for number, step in enumerate(steps)}
    [check] = steps[place["actions/cache/restore@v4"] + 1 : place["Run the night"]]
    context = {
        "${{ steps.store.outputs.cache-matched-key }}": matched_key,
        "${{ github.run_number }}": run_number,
        "${{ inputs.start_afresh }}": afresh,
    }
    variables = {name: context[value] for name, value in check["env"].items()}
    done = subprocess.run(["bash", "-ec", check["run"]], env=os.environ | variables, capture_output=True)
    assert (done.returncode == 0, b"start_afresh" not in done.stdout) == (goes_on, goes_on)
    assert "if" not in steps[place["Run the night"]]
    saves_if = steps[place["actions/cache/save@v4"]]["if"]
    assert saves_if == f"always() && steps.{check['id']}.outcome == 'success'"


def test_it_opens_a_pull_request_on_the_first_night_and_again_if_it_is_closed(cli, project, tmp_path_factory):
    project("a", "I guarantee it, Zorbatron.")
    workflow = written_workflow(cli)
    steps = [step for step in workflow["jobs"]["nightly"]["steps"] if "run" in step][1:]  # after the install
    hub = tmp_path_factory.mktemp("hub")
    (hub / "gh").write_text(GH)
    (hub / "gh").chmod(0o755)
    (hub / "open").touch()
    (hub / "cache").mkdir()
    sh(
        "git init -qb main && git add . && git -c user.name=t -c user.email=t@example.com commit -qm Start",
        ".",
    )
    sh(f"git clone -q --bare . {hub}/origin", ".")

    logs = []

    def night(name):
        sh(f"git clone -q origin {name} && ln -s ../cache {name}/.agentregress", hub)
        runner = workflow["env"] | {
            "PATH": f"{hub}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "RESTORED": "" if name == "first" else "agentregress-1-1",
            "RUN_NUMBER": "1" if name == "first" else "2",
            "OPEN": f"{hub}/open",
            "NUMBER": (hub / "open").read_text().strip(),
            "GITHUB_SHA": "origin/main",
            "GITHUB_OUTPUT": f"{hub}/output",
            "GITHUB_STEP_SUMMARY": f"{hub}/summary",
            "CI": "true",
            "RUNNER_TEMP": str(hub),
        }
        for step in steps:  # a secret that is not set arrives as an empty variable
            given = {key: "" if "${{" in value else value for key, value in step["env"].items()}
            logs.append(sh(step["run"], hub / name, **given | runner))
        proposed = sh(f"git diff --name-only main {runner['BRANCH']}", hub / "origin")
        return (hub / "open").read_text().split(), proposed.split()

    assert night("first") == night("second") == (["7"], ["generated_tests/no_promises_001.yaml"])
    summary = (hub / "summary").read_text()
    assert "no_promises_001.yaml`: 1 value that might be personal (line" in summary
    assert "Zorbatron" not in summary + "".join(logs)
    (hub / "open").write_text("")
    assert night("third") == (["7"], ["generated_tests/no_promises_001.yaml"])
