import os
import subprocess
import sys
from pathlib import Path

from support.gating import add_test


def pytest_run(*options):
    # Named rather than found by its entry point, so that this also works where we are not installed.
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "agentregress.pytest_plugin", "-v", *map(str, options)],
        env=os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
    )
    return done.returncode, (done.stdout + done.stderr).decode()


def test_unless_asked_it_collects_and_imports_nothing(write):
    add_test("rude", "F")
    write(
        "tests/test_light.py",
        """
        import sys

        def test_light():
            assert not {"duckdb", "polars", "msgspec", "typer", "yaml"} & set(sys.modules)
        """,
    )
    code, out = pytest_run()
    assert (code, "1 passed" in out) == (0, True)


def test_each_outcome_has_its_pytest_counterpart_and_the_session_is_stored(agent, cli, write):
    write("deploy/chart.yaml", "name: {{ .Values.name }}: [")
    add_test("broken", "E", runs=2)
    add_test("fine", runs=2)
    add_test("minor", "F", runs=2, severity="informational")
    add_test("off", enabled=False)
    add_test("rude", "F", runs=2)
    code, out = pytest_run("--agentregress", f"--agentregress-agent-url={agent.url}")
    assert code == 1
    for line in ("broken FAILED", "fine PASSED", "minor XFAIL", "off SKIPPED", "rude FAILED", "Oh, go away."):
        assert line in out
    [stored] = cli("history", "--json").json
    assert (stored["passed"], stored["failed"], stored["errored"]) == (1, 2, 1)


def test_the_demos_agents_give_a_red_and_a_green_session(demo):
    code, out = pytest_run("--agentregress", "generated_tests")
    assert (code, "FAILED" in out, "PASSED" in out) == (demo, demo == 1, demo == 0)


def test_nothing_to_check_is_not_green(agent, write):
    add_test("off", enabled=False)
    write("tests/test_other.py", "def test_other(): pass")
    code, out = pytest_run("--agentregress", f"--agentregress-agent-url={agent.url}")
    assert (code, "selected no test" in out) == (4, True)


def test_a_mistake_in_a_file_stops_the_session_before_any_agent_call(agent):
    add_test("fine")
    add_test("typo", checks=[{"policy": "polit"}])
    code, out = pytest_run("--agentregress", f"--agentregress-agent-url={agent.url}")
    assert (code, agent.requests) == (2, [])
    assert "Did you mean 'polite'?" in out


def test_neither_testpaths_nor_a_link_hides_a_test(agent, write):
    write("pytest.ini", "[pytest]\ntestpaths = tests")
    for id in ("fine", "generated", "linked"):
        add_test(id, runs=1)
    for id, folder in (("generated", "generated_tests"), ("linked", "company")):
        os.renames(f"tests/{id}.yaml", f"{folder}/{id}.yaml")
    Path("tests/linked.yaml").symlink_to("../company/linked.yaml")
    code, out = pytest_run("--agentregress", f"--agentregress-agent-url={agent.url}")
    assert (code, "3 passed" in out) == (0, True)


def test_norecursedirs_hides_no_yaml_test_and_still_hides_python_tests(agent, write):
    add_test("fine", runs=1)
    add_test("rude", "F", runs=1)
    os.renames("tests/rude.yaml", "tests/build/nested/rude.yaml")
    write("tests/build/test_leftover.py", "raise ImportError")
    options = ["--agentregress", f"--agentregress-agent-url={agent.url}"]
    code, out = pytest_run(*options)
    assert (code, "1 failed, 1 passed in" in out) == (1, True)
    assert pytest_run(*options, "--ignore=tests/build")[0] == 0


def test_informational_tests_do_not_stand_in_for_quarantined_ones(agent, cli):
    add_test("rude", "F")
    add_test("minor", severity="informational")
    cli("history", "quarantine", "rude")
    code, out = pytest_run("--agentregress", f"--agentregress-agent-url={agent.url}")
    assert (code, "selected no test" in out) == (4, True)


def test_no_option_is_dropped(write):
    write("tests/test_other.py", "def test_other(): pass")
    code, out = pytest_run("--agentregress-agent-cmd=true")
    assert (code, "does nothing without --agentregress" in out) == (4, True)
    code, out = pytest_run("--agentregress", "--agentregress-policies=a", "--agentregress-policies=b")
    assert (code, "--agentregress-policies is given more than once" in out) == (4, True)
    write("pytest.ini", "[pytest]\naddopts = --agentregress-agent-cmd=true")
    assert pytest_run()[0] == 0
