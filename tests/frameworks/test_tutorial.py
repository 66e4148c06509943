"""Follows docs/tutorial.md: runs its commands, makes its edits, and compares what it says they print."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support.frameworks import needs

ROOT = Path(__file__).parent.parent.parent


def run(command):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, capture_output=True, text=True, env={**os.environ, "PATH": path}
    )
    assert "Warning" not in done.stderr and done.returncode in (0, 1), done.stderr
    return done.stdout


@needs("langgraph")
def test_the_tutorial_leads_to_a_green_fix_and_pays_no_refund():
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    folder = re.search(r"cd (\S+)", blocks[0][1])[1]
    left_over = shutil.ignore_patterns("generated_tests", ".agentregress")
    shutil.copytree(ROOT / folder, ".", dirs_exist_ok=True, ignore=left_over)
    printed = []
    for kind, block in blocks[1:]:
        if kind == "diff":
            before = "".join(line[1:] for line in block.splitlines(True) if line[0] != "+")
            after = "".join(line[1:] for line in block.splitlines(True) if line[0] != "-")
            source = Path("app.py").read_text()
            assert before in source
            Path("app.py").write_text(source.replace(before, after))
            continue
        for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", block):
            printed.append(run(command))
            for part in shown.split("...\n"):
                assert part in printed[-1], command
    assert "Exit code 0" in printed[-2]
    assert printed[-1] == printed[1] == "Paid $49.00 for order A-1041\n"
