"""Past each stated limit, at its real size, the command refuses by name and within a cap on its memory."""

import gzip
import os
import resource
import subprocess
import sys
from contextlib import suppress
from itertools import chain, repeat

import pytest

MB = 1 << 20
CAP = 1024 * MB
TEST = "test: {id: t, runs: 1, script: [{user: Hi}], checks: [{policy: p}]}"


def refusal(*arguments, stdin=()):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    few_threads = os.environ | {"POLARS_MAX_THREADS": "2"}  # their stacks count against the cap
    command = [sys.executable, "-m", "agentregress", *arguments]
    with subprocess.Popen(command, preexec_fn=cap, env=few_threads, bufsize=0, **pipes) as process:
        with suppress(BrokenPipeError):
            process.stdin.writelines(stdin)
        said = process.communicate()[0].decode()
    assert (process.returncode, "Traceback" in said) == (2, False), said
    return said


@pytest.mark.parametrize(
    ("start", "filling", "reason"),
    [
        (b'{"a": 1}\n{"a": 2}\n{"messages": "', b"x" * MB, "limit of 256 MB"),
        (b'[{"messages": "', b"x" * MB, "limit of 256 MB"),
        (b'{"data": [', (b'{"role": "user", "content": "%s"},' % (b"x" * 300)) * 3200, "limit of 256 MB"),
        (b"[", b"[" * MB, "nested more than"),
        (gzip.compress(b"["), gzip.compress(b" " * 16 * MB), "500 times its size"),
    ],
    ids=["a line", "an item", "an object of many values", "nesting", "gzip"],
)
def test_a_trace_that_is_larger_than_the_cap(start, filling, reason):
    assert reason in refusal("show", "--trace", "-", stdin=chain([start], repeat(filling, 1100)))


def test_yaml_aliases_that_would_fill_any_memory(write):
    levels = [f"x-{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    write("p.yaml", "\n".join(["x-0: &a0 [x]", *levels, "policies: *a12"]))
    assert "aliases expand" in refusal("policies", "list", "--policies", "p.yaml")


def test_yaml_of_too_many_values(cli, write, monkeypatch):
    monkeypatch.setattr("agentregress.files.yaml_nodes.MAX_NODES", 1000)  # the real limit takes seconds
    write("p.yaml", f"policies: [{'x,' * 1000}]")
    assert "more than 1,000 values" in cli("policies", "list", "--policies", "p.yaml").err


def test_an_agent_that_never_stops_talking(write):
    write("policies/p.yaml", "policies: [{id: p, text: No., rule: {never: {assistant: x}}}]")
    write("tests/t.yaml", TEST)
    assert "limit of 16 MB" in refusal("test", "--agent-cmd", "yes")


def test_counts_of_runs_that_could_never_be_played(cli, write):
    write("old.json", [{"test_id": "t", "runs_total": 10**40, "runs_passed": 0}])
    write("tests/t.yaml", TEST.replace("runs: 1", f"runs: {10**12}"))
    assert "is not a test result" in cli("diff", "--baseline", "old.json", "--current", "old.json").err
    assert "at most 1,000,000" in cli("test", "--agent-cmd", "yes").err
