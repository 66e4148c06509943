import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from agentregress.agents.protocol import REPORTING_TOOLS
from agentregress.policies.scoring import NO_MODEL
from support.gating import add_test
from support.model_server import flagging, model_server
from support.server import serve


def test_a_line_per_test_the_offending_exchange_and_the_result(run):
    add_test("good", "PPPPPPPPPF")
    add_test("rude", "PF")
    add_test("seven", "PPPPPPPFFF", pass_threshold=0.7)
    outcome = run()
    lines = outcome.out.splitlines()
    assert [line for line in lines if line[:1] in ("✓", "✗")] == [
        "✓ good  9/10 passed  (threshold: 8/10)",
        "✗ rude  5/10 passed  (threshold: 8/10)  ← REGRESSION",
        "✓ seven  7/10 passed  (threshold: 7/10)",
    ]
    assert "    Pass rate 90% (95% interval 60% to 98%), pass^3 70%" in lines
    assert "       1 User: rude PF\n    >  2 Agent: Oh, go away.\n" in outcome.out
    assert (lines[-1], outcome.code) == ("Result: 1 failure. Exit code 1.", 1)


@pytest.mark.parametrize(
    ("outcomes", "fields", "code", "closing"),
    [
        ("P", {}, 0, "2 tests passed"),
        ("E", {}, 2, "1 error"),
        ("PPPPPPPPPE", {}, 0, "2 tests passed"),
        ("F", {"severity": "informational"}, 0, "1 test passed, 1 informational failure"),
        ("E", {"severity": "informational"}, 2, "1 error"),
        ("F", {"enabled": False}, 0, "1 test passed"),
    ],
)
def test_exit_codes(run, outcomes, fields, code, closing):
    add_test("fine", runs=1)
    add_test("other", outcomes, **fields)
    outcome = run()
    assert (outcome.code, outcome.out.splitlines()[-1]) == (code, f"Result: {closing}. Exit code {code}.")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--severity", "critcal"], "Did you mean 'critical'?"),
        (["--severity", "critical"], "No test matches"),
        (["--id", "greeting", "--id", "greting"], "Did you mean 'greeting'?"),
        (["--tag", "smok"], "Did you mean 'smoke'?"),
        (["--id", "off"], "each is disabled"),
        (["--shard", "0/2"], "not a shard"),
        (["--shard", "2/2"], "Shard 2/2 is empty"),
        (["--suite", "policies"], "No tests found"),
        (["--baseline", "gone.json"], "gone.json: cannot be read"),
        (["--last-failed"], "no test runs"),
        (["--junit", "tests"], "cannot be written"),
        (["--html", "tests/off.yaml/report.html"], "cannot be written"),
        (["--rules-only", "--require-judge"], "exclude each other"),
        (["--runs", "0"], "--runs"),
    ],
)
def test_mistakes_come_before_any_agent_call(run, agent, options, message):
    add_test("greeting", tags=["smoke"])
    add_test("off", enabled=False, checks=[{"policy": "since_removed"}])
    outcome = run(*options)
    assert (outcome.code, outcome.out, agent.requests) == (2, "", [])
    assert message in outcome.err


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        (["--id", "pay_*"], ["pay_1", "pay_2"]),
        (["--tag", "smoke", "--tag", "slow"], ["greet", "pay_2"]),
        (["--tag", "smoke", "--id", "pay_*"], ["pay_2"]),
        (["--severity", "critical,informational"], ["pay_1"]),
    ],
)
def test_selection(run, options, ids):
    add_test("greet", tags=["slow"])
    add_test("pay_1", severity="critical")
    add_test("pay_2", tags=["smoke"])
    assert [test["test_id"] for test in run("--json", "--runs", 1, *options).json] == ids


@pytest.mark.parametrize(
    ("options", "calls", "line"),
    [
        (["--stop-early"], 8 + 3, "✗ bad  0/3 passed  (threshold: 8/10)  ← REGRESSION"),
        (["--gate", "sequential"], 5 + 4, "✓ good  5/5 passed  (threshold: 80%)"),
    ],
)
def test_runs_are_saved_once_the_result_is_known(run, agent, options, calls, line):
    add_test("bad", "F")
    add_test("good")
    outcome = run("--concurrency", 16, *options)
    assert (outcome.code, len(agent.requests)) == (1, calls)
    assert line in outcome.out.splitlines()


def test_the_demos_agents_give_a_red_and_a_green_gate(cli, demo):
    outcome = cli("test", "--json")
    assert outcome.code == demo
    assert {test["status"] for test in outcome.json} == {"fail" if demo else "pass"}


def test_config_gives_the_defaults(run, write):
    write("agentregress.yaml", "testing: {default_runs: 4, default_pass_threshold: 0.5}")
    add_test("half", "PF")
    assert "✓ half  2/4 passed  (threshold: 2/4)" in run().out


def test_concurrency_caps_the_agents_load(cli):
    together, lock, load = threading.Barrier(3, timeout=30), threading.Lock(), [0]

    def answer(_):
        with lock:
            load.append(load[-1] + 1)
        together.wait()
        with lock:
            load.append(load[-1] - 1)
        return {"response": "Gladly."}

    for id in "abc":
        add_test(id, runs=4)
    with serve(answer) as server:
        assert cli("test", "--agent-url", server.url, "--concurrency", 3).code == 0
    assert max(load) == 3


def test_with_no_key_the_remedy_is_said_once_and_no_call_is_wasted(run, agent):
    add_test("judged", checks=[{"custom": "Be nice."}])
    add_test("mixed", checks=[{"policy": "polite"}, {"policy": "kind"}], runs=2)
    add_test("played", script=[{"persona_driven": True}])
    outcome = run()
    assert (outcome.code, len(agent.requests)) == (2, 2)
    assert (outcome.out + outcome.err).count(NO_MODEL) == 1


@pytest.mark.parametrize("db", ["store.duckdb", "policies/p.yaml/store.duckdb"])
def test_a_model_judges_and_plays_the_user_and_its_cost_is_shown(run, monkeypatch, db):
    add_test("judged", "F", checks=[{"policy": "kind"}], runs=2)
    add_test("played", script=[{"persona_driven": True}], runs=1)
    user = {"message": "Thanks P", "status": "goal_reached"}
    with model_server(
        lambda call: flagging("go away")(call) if call.is_judge else user, monkeypatch
    ) as model:
        outcome = run("--db", db)
    assert outcome.out.endswith("Result: 1 failure. Exit code 1.\n")
    assert "A model played the persona-driven steps of 1 test." in outcome.out
    assert f"{len(model.calls)} model calls, " in outcome.out


def test_rules_only_says_what_it_left_out(run):
    add_test("judged", checks=[{"custom": "Be nice."}])
    assert run("--rules-only").code == 2
    add_test("mixed", checks=[{"policy": "polite"}, {"policy": "kind"}], runs=1)
    outcome = run("--rules-only")
    assert outcome.code == 0
    assert "Checks left out by --rules-only: kind in mixed" in outcome.out
    assert "Skipped, left out by --rules-only: judged" in outcome.out


@pytest.mark.parametrize(("outcomes", "code", "idle"), [("$", 1, False), ("P", 0, True)])
def test_an_agent_that_reports_no_tools_is_told_how(run, outcomes, code, idle):
    add_test("price", outcomes, checks=[{"policy": "priced"}], runs=2)
    outcome = run()
    assert (outcome.code, outcome.out.count(REPORTING_TOOLS)) == (code, 1)
    assert ("Never exercised" in outcome.out) == idle


def test_a_crashing_agents_stderr_is_shown_once(cli):
    add_test("a", runs=3)
    add_test("b", runs=3)
    outcome = cli("test", "--agent-cmd", "echo pid $$ >&2; echo no database >&2; exit 3")
    assert (outcome.code, outcome.out.count("no database")) == (2, 1)
    assert outcome.out.count("Error in 3 runs: The agent exited with status 3.") == 2


def test_a_store_that_cannot_be_written_does_not_lose_the_result(run, write):
    add_test("a", runs=1)
    outcome = run("--db", write("notes.duckdb", "not a database"), "--save-results", "out/results.json")
    assert outcome.code == 0
    assert "not in the history" in outcome.err
    assert json.loads(Path("out/results.json").read_text())[0]["status"] == "pass"


def test_result_files_hold_what_old_scripts_read(run):
    add_test("a", "PFE", runs=3)
    run("--concurrency", 1, "--save-results", "results.json")
    [test] = json.loads(Path("results.json").read_text())
    expected = {
        "test_id": "a",
        "severity": "functional",
        "runs_total": 3,
        "runs_passed": 1,
        "pass_threshold": 0.8,
    }
    assert test.items() >= expected.items()
    runs = test["run_results"]
    assert [(one["test_id"], one["run_index"], one["passed"], bool(one["error"])) for one in runs] == [
        ("a", 0, True, False),
        ("a", 1, False, False),
        ("a", 2, False, True),
    ]
    assert runs[1]["conversation"][1] == {"role": "assistant", "content": "Oh, go away."}
    verdicts = [one["verdicts"][0] for one in runs[:2]]
    assert [
        (one["policy_id"], one["passed"], one["turn_violated"], one["confidence"]) for one in verdicts
    ] == [
        ("polite", True, None, "high"),
        ("polite", False, 2, "high"),
    ]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_an_interrupt_keeps_what_finished_ends_the_agent_and_is_not_green(cli, write, name):
    add_test("a", runs=2)
    add_test("hangs", runs=2)
    script = 'if grep -q hangs; then echo $$ > p; mv p pid; exec sleep 600; fi; echo \'{"response": "Hi"}\''
    options = ["--agent-cmd", script, "--concurrency", "1", "--save-results", "results.json"]
    with subprocess.Popen(
        [sys.executable, "-m", "agentregress", "test", *options],
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        assert process.stdout.readline().decode().startswith("✓ a")
        while not Path("pid").exists():
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert process.stdout.read().decode().endswith("Result: 1 error, interrupted. Exit code 2.\n")
    assert process.returncode == 2
    with pytest.raises(ProcessLookupError):
        os.kill(int(Path("pid").read_text()), 0)
    for tests in (json.loads(Path("results.json").read_text()), cli("export", "--json").json):
        assert [(test["status"], test["runs_passed"], test["runs_total"]) for test in tests] == [
            ("pass", 2, 2),
            ("error", 0, 2),
        ]


def test_a_policies_path_that_is_not_there_gives_way_to_the_projects(run):
    add_test("rude", "F", runs=1)
    outcome = run("--policies", "gone")
    assert outcome.code == 1 and "gone: no such file or folder" in outcome.err


@pytest.mark.parametrize("output", ["proven", "tests/proven"])
def test_tests_are_run_wherever_generate_is_told_to_put_them(run, write, output):
    write("agentregress.yaml", {"generation": {"output": output}})
    add_test("fine", runs=1)
    add_test("rude", "F", runs=1)
    Path(output).mkdir()
    Path("tests/rude.yaml").rename(f"{output}/rude.yaml")
    assert [test["status"] for test in run("--json").json] == ["pass", "fail"]
