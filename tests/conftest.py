import io
import json
import logging
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import msgspec
import pytest

from agentregress.cli import main

ROOT = Path(__file__).parent.parent
FOREIGN = ("ANTHROPIC_", "OPENAI_", "LANGFUSE_", "LANGSMITH_", "LANGCHAIN_", "ARIZE_", "PHOENIX_", "GITHUB_")
FOREIGN += ("AWS_", "GOOGLE_", "CLOUD_ML_")
FOREIGN += ("CI", "TF_BUILD", "AGENTREGRESS_MASK_KEY")  # these change what is printed and masked
# The clouds' libraries must not ask a metadata server for credentials. Google's reads this on import.
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
os.environ.update(NO_METADATA)
CLOUD_FILES = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in an empty folder, and sees none of the developer's keys."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(FOREIGN) and name not in NO_METADATA]:
        monkeypatch.delenv(name)
    for name in CLOUD_FILES:
        monkeypatch.setenv(name, str(tmp_path / "absent"))


@pytest.fixture
def cli(monkeypatch):
    """Runs the real command: in this process, which is quick, or with `process=True` in its own."""

    def run(*args, stdin="", process=False):
        args = [str(arg) for arg in args]
        data = stdin.encode() if isinstance(stdin, str) else stdin
        if process:
            done = subprocess.run(
                [sys.executable, "-m", "agentregress", *args], input=data, capture_output=True
            )
            code, out, err = done.returncode, done.stdout, done.stderr
        else:
            streams = [io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2)]
            logger = logging.getLogger("agentregress")
            with monkeypatch.context() as patch, redirect_stdout(streams[0]), redirect_stderr(streams[1]):
                patch.setattr(sys, "argv", ["agentregress", *args])
                patch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(data)), "utf-8"))
                patch.setattr(logger, "handlers", [])
                patch.setattr(logger, "propagate", True)
                with pytest.raises(SystemExit) as stop:
                    main()
            code, (out, err) = stop.value.code or 0, (stream.buffer.getvalue() for stream in streams)
        outcome = Outcome(code, out.decode(), err.decode())
        assert "This is a bug in AgentRegress" not in outcome.err, outcome.err
        return outcome

    return run


@pytest.fixture
def write():
    """Writes a file under the working folder: text is dedented, bytes go as they are, the rest as JSON."""

    def write_file(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = dedent(content).lstrip("\n").encode()
        path.write_bytes(content if isinstance(content, bytes) else msgspec.json.encode(content))
        return path

    return write_file


@pytest.fixture(scope="session")
def shared():
    """`shared("corpus")` is that folder of third-party data. The test is skipped where it is absent."""

    def find(name):
        path = Path(os.environ.get("AGENTREGRESS_TEST_DATA", ROOT.parent / "shared")) / name
        if not path.exists():
            pytest.skip(f"{name} is third-party data that is not in the repository (see docs/development.md)")
        return path

    return find
