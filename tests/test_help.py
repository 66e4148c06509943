"""`--help` groups the commands by task, and leaves out the spellings that are kept for old scripts."""

import re

import pytest


def sections(text):
    found = re.findall(r"(?m)^(\w[\w ]+):\n((?:  .*\n)+)", text)
    return {heading: re.findall(r"(?m)^  ([a-z][\w-]*)", rows) for heading, rows in found}


def test_commands_are_grouped_by_task(cli):
    text = cli("--help").out
    groups = sections(text)
    assert groups["Get started"] == ["demo", "init", "agent"]
    assert groups["Make and run tests"][:2] == ["generate", "test"]
    assert groups["Run unattended"] == ["nightly", "watch", "status", "prune"]
    assert "Commands" not in groups
    assert "...\n" not in text.partition("\n")[2]  # no summary is cut short


@pytest.mark.parametrize("old", [["pull"], ["run", "regression"], ["handbook", "regression", "run"]])
def test_an_old_spelling_is_hidden_and_still_there(cli, old):
    assert old[0] not in {name for names in sections(cli("--help").out).values() for name in names}
    done = cli(*old, "--help")
    assert (done.code, done.out.startswith(f"Usage: agentregress {' '.join(old)} ")) == (0, True)
