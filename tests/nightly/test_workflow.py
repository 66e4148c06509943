"""The shell steps of the workflow that `init` writes, against a local remote and a stand-in for `gh`."""

import os
import subprocess
import sys
from pathlib import Path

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


def test_it_opens_a_pull_request_on_the_first_night_and_again_if_it_is_closed(cli, project, tmp_path_factory):
    project("a", "I guarantee it.")
    cli("init", "--schedule", "github")
    workflow = yaml.safe_load(Path(".github/workflows/agentregress-nightly.yml").read_text())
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

    def night(name):
        sh(f"git clone -q origin {name} && ln -s ../cache {name}/.agentregress", hub)
        runner = workflow["env"] | {
            "PATH": f"{hub}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "OPEN": f"{hub}/open",
            "NUMBER": (hub / "open").read_text().strip(),
            "GITHUB_SHA": "origin/main",
            "GITHUB_OUTPUT": f"{hub}/output",
            "GITHUB_STEP_SUMMARY": f"{hub}/summary",
            "RUNNER_TEMP": str(hub),
        }
        for step in steps:  # a secret that is not set arrives as an empty variable
            given = {key: "" if "${{" in value else value for key, value in step["env"].items()}
            sh(step["run"], hub / name, **given | runner)
        proposed = sh(f"git diff --name-only main {runner['BRANCH']}", hub / "origin")
        return (hub / "open").read_text().split(), proposed.split()

    assert night("first") == night("second") == (["7"], ["generated_tests/no_promises_001.yaml"])
    (hub / "open").write_text("")
    assert night("third") == (["7"], ["generated_tests/no_promises_001.yaml"])
