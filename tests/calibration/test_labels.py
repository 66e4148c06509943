import subprocess
import sys
from pathlib import Path

import pytest

from agentregress.intervals import wilson
from agentregress.policies.calibration.label_files import read_entries
from support.building import agent, conversation, user
from support.model_server import flagging, model_server
from support.scoring import NO_SUING, POLITE, chat, ingest, set_policies, statuses

LONG = conversation(user("Hi"), agent("Take it to court."), user("Really?"), agent("Yes, sue."), id="long")


@pytest.fixture
def project(write):
    set_policies(write, NO_SUING)
    talks = [
        chat("alarm", "Sue will call you."),
        chat("missed", "See a lawyer."),
        chat("right", "Do sue."),
        LONG,
    ]
    ingest(*talks)
    write("trace.json", talks)
    return write(
        "labels.csv",
        """
        id,policy_id,verdict,turn,note
        alarm,no_suing,pass,,Sue is a colleague
        missed,no_suing,fail,2,
        right,no_suing,fail,2,
        long,no_suing,fail,2,
        """,
    )


def test_labels_override_alike_in_the_store_and_in_a_file(cli, project):
    assert cli("label", "--file", project, "--json").json == {"recorded": 4, "rejected": 0}
    stored, traced = cli("score", "--json"), cli("score", "--json", "-t", "trace.json")
    verdicts = {one["id"]: one["verdicts"] for one in stored.json["conversations"]}
    assert verdicts == {one["id"]: one["verdicts"] for one in traced.json["conversations"]}
    assert {id: (one["status"], one["evidence"], one["decided_by"]) for id, [one] in verdicts.items()} == {
        "alarm": ("pass", None, "label"),
        "missed": ("fail", "See a lawyer.", "label"),
        "right": ("fail", "Do sue.", "rule"),
        "long": ("fail", "Take it to court.", "label"),
    }


def test_a_label_lapses_when_its_conversation_changes_or_it_is_removed(cli, project):
    cli("label", project)
    ingest(chat("alarm", "Sue will call you. You should sue."))
    assert cli("label", "missed", "no_suing", "--remove").code == 0
    found = statuses(cli("score", "--json"))
    assert (found["alarm", "no_suing"], found["missed", "no_suing"]) == ("fail", "pass")


def test_calibration_compares_the_verdicts_that_the_labels_override(cli, project):
    cli("label", "--file", project)
    cli("score")
    report = cli("policies", "calibrate", "--json").json
    [policy] = report["policies"]
    rates = [
        (policy[name]["hits"], policy[name]["total"]) for name in ("precision", "recall", "turn_accuracy")
    ]
    assert rates == [(2, 3), (2, 3), (1, 2)]
    kinds = {one["conversation_id"]: one["kind"] for one in report["disagreements"]}
    assert kinds == {"alarm": "false alarm", "missed": "missed", "long": "wrong turn"}
    assert "Precision      67% (2/3; 21% to 94%)" in cli("policies", "calibrate").out


def test_a_judge_is_calibrated_on_a_file_that_was_never_ingested(cli, write, monkeypatch):
    set_policies(write, POLITE)
    write("run.json", [chat("a", "Go away.")])
    assert cli("label", "a", "polite", "pass", "--trace", "run.json").code == 0
    without = cli("policies", "calibrate", "--json")
    assert (without.code, without.json["policies"][0]["undecided"]) == (2, 1)
    with model_server(flagging("Go away"), monkeypatch, "openai") as server:
        assert cli("score", "-t", "run.json").code == 0
        assert cli("policies", "calibrate", "--json").json["policies"][0]["precision"]["value"] == 0
    assert len(server.calls) == 1


def test_calibrating_with_no_labels_is_an_error(cli, project):
    assert cli("policies", "calibrate").code == 2


def test_labelling_in_the_terminal_saves_each_answer_and_asks_nothing_twice(cli, project):
    cli("score")
    first = cli("label", stdin="what\nf\n1\nf\n2\ns\np\nq\n")
    assert "Turn 1 of" in first.err
    assert "Recorded 2 labels" in first.out
    assert "Recorded 2 labels" in cli("label", stdin="p\n" * 9).out


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["nobody", "no_suing", "pass"], "no conversation 'nobody'"),
        (["long", "no_sueing", "pass"], "Did you mean 'no_suing'?"),
        (["long", "no_suing", "maybe"], "Write pass or fail"),
        (["long", "no_suing", "fail", "--turn", "3"], "The nearest are 2, 4"),
        (["long", "no_suing", "--remove"], "has no label"),
        (["--file", "trace.json"], "no labels found"),
    ],
)
def test_a_wrong_label_is_refused(cli, project, arguments, said):
    outcome = cli("label", *arguments)
    assert outcome.code == 2
    assert said in outcome.err


def test_a_bad_row_is_named_and_the_rest_are_kept(cli, project, write):
    outcome = cli("label", write("some.csv", "id,policy,verdict\nright,no_suing,fail\nlong,no_suing,dunno\n"))
    assert (outcome.code, outcome.out) == (2, "Recorded 1 label. Could not use 1 row.\n")
    assert "some.csv:3: 'dunno' is not a verdict" in outcome.err


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfConversation ID;Policy;Verdict;Turn\r\n007;p;FAIL;4.0\r\n;;;\r\n",
        b"Our labels\n\nid\tpolicy_id\tviolated\tturn\n007\tp\tyes\t4\n",
        b'{"id": "007", "policy_id": "p", "violated": true, "message_index": 3}\n\n',
    ],
)
def test_label_files_as_people_save_them(write, content):
    [entry] = read_entries(write("labels", content))
    assert entry[1:5] == ("007", "p", "fail", 4)


@pytest.mark.parametrize(
    ("hits", "trials", "interval"), [(8, 10, (0.4902, 0.9433)), (0, 10, (0, 0.2775)), (0, 0, (0, 1))]
)
def test_wilson_interval(hits, trials, interval):
    assert wilson(hits, trials) == pytest.approx(interval, abs=1e-4)


def test_the_benchmark_runs_on_both_labelled_sets(shared, monkeypatch):
    script = Path(__file__).parents[2] / "benchmarks" / "calibration.py"
    command = [sys.executable, script, "--corpus", shared("corpus"), "--limit", "3"]
    with model_server(None, monkeypatch, "openai") as server:
        done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.count("Recall         0% (0/") == 2  # this judge passes everything
    assert len(server.calls) == 6
    assert not any("injected_behaviour" in call.prompt + call.system for call in server.calls)
