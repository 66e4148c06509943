import subprocess
import sys
from pathlib import Path

import pytest

from agentregress.errors import InputError
from agentregress.policies.selection import Sample
from support.building import agent, conversation, user
from support.model_server import Said, flagging, model_server
from support.scoring import NO_SUING, POLITE, STAND_IN, chat, ingest, set_policies, statuses


@pytest.fixture
def score(cli, write):
    def run(policies, conversations, *options):
        set_policies(write, *policies)
        return cli("score", "--trace", write("trace.json", conversations), *options)

    return run


def test_a_violation_is_shown_with_its_turn_and_quote(score):
    policy = {**NO_SUING, "id": "no_repeat_info_ask", "rule": {"never": {"asks_again": "anything"}}}
    talk = conversation(
        agent("Hello!"),
        user("My account number is A-7291."),
        agent("What is your account number?"),
        id="run-4821",
    )
    outcome = score([policy], [talk])
    assert outcome.code == 1
    assert outcome.out.splitlines()[:5] == [
        "✗ run-4821: FAIL",
        "  Policy violated: no_repeat_info_ask (critical)",
        "  Turn 3: Agent asked for account number (previously given at turn 2)",
        "  Confidence: high",
        '  > "What is your account number?"',
    ]


@pytest.mark.parametrize("from_store", [False, True])
def test_a_policy_that_never_came_up_is_named(cli, write, from_store):
    rule = {"whenever": {"tool_call": "refnd"}, "requires_earlier": {"tool_call": "verify"}}
    set_policies(write, NO_SUING, {"id": "misspelt", "text": "Verify first.", "rule": rule})
    ingest(talk := chat("a", "Hello"))
    outcome = cli("score") if from_store else cli("score", "--trace", write("trace.json", [talk]))
    assert "Never came up, so passing shows nothing: misspelt.\n" in outcome.out


def test_json_has_the_promised_fields(score):
    [one] = score([NO_SUING], [chat("a", "You should sue.")], "--json").json["conversations"]
    assert (one["id"], one["status"]) == ("a", "fail")
    expected = {"policy_id": "no_suing", "turn": 2, "evidence": "You should sue.", "decided_by": "rule"}
    assert expected.items() <= one["verdicts"][0].items()


@pytest.mark.parametrize(
    ("policies", "reply", "options", "code", "said"),
    [
        ([NO_SUING], "Fine.", [], 0, "✓ a: PASS"),
        ([{**NO_SUING, "severity": "informational"}], "Do sue.", [], 0, "informational, so they do not fail"),
        ([NO_SUING, POLITE], "Fine.", [], 2, "Could not check polite: needs a judge"),
        ([NO_SUING, POLITE], "Do sue.", [], 1, "ANTHROPIC_API_KEY"),
        ([NO_SUING, POLITE], "Fine.", ["--rules-only"], 0, "Left out by --rules-only: 1 policy (polite)"),
        ([POLITE], "Fine.", ["--rules-only"], 2, "leaves nothing to check"),
        ([STAND_IN], "Fine.", [], 0, "A rule stood in for the judge on: no_slang"),
        ([STAND_IN], "Fine.", ["--require-judge"], 2, "no judge is configured: no_slang"),
        ([NO_SUING, POLITE], "Do sue.", ["--severity", "critical,informational"], 1, "no_suing"),
        ([NO_SUING], "Fine.", ["--severity", "functional"], 2, "No policy has the severity functional"),
        ([NO_SUING], "Fine.", ["--severity", "critcal"], 2, "Did you mean 'critical'?"),
        ([NO_SUING], " ", [], 2, "no agent turn"),
        ([POLITE], "Fine.", ["--batch"], 2, "--batch needs a judge"),
        ([{**NO_SUING, "when": {"user": "court"}}], "Do sue.", [], 0, "(no policy applies)"),
    ],
)
def test_exit_code_and_what_is_said(score, policies, reply, options, code, said):
    outcome = score(policies, [chat("a", reply)], *options)
    assert outcome.code == code
    assert said in outcome.out + outcome.err


def test_the_missing_key_is_explained_once(score):
    outcome = score([POLITE, {**POLITE, "id": "kind"}], [chat("a", "Hi."), chat("b", "Hi.")])
    assert (outcome.out + outcome.err).count("ANTHROPIC_API_KEY") == 1


def test_an_unreadable_record_is_named_and_never_green(cli, write):
    set_policies(write, NO_SUING)
    good = '{"id": "a", "messages": [{"role": "assistant", "content": "Hi."}]}'
    outcome = cli("score", "-t", write("log.jsonl", f'{good}\n{{"id": oops\n'), "--json")
    assert (outcome.code, statuses(outcome)) == (2, {("a", "no_suing"): "pass"})
    assert "log.jsonl:2" in outcome.err
    assert len(outcome.json["rejected"]) == 1


@pytest.mark.parametrize("options", [["--trace", "empty.json"], ["--traces", "nothing"], ["--trace", ""], []])
def test_no_input_is_never_green(cli, write, options):
    set_policies(write, NO_SUING)
    write("empty.json", [])
    Path("nothing").mkdir()
    assert cli("score", *options).code == 2
    assert not Path(".agentregress").exists()


def test_scoring_a_file_with_rules_leaves_duckdb_alone(write):
    set_policies(write, NO_SUING, STAND_IN)
    write("trace.json", [chat("a", "Fine.")])
    command = [sys.executable, "-X", "importtime", "-m", "agentregress", "score", "-t", "trace.json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "duckdb" not in done.stderr
    assert not Path(".agentregress").exists()


def test_a_judged_file_is_paid_for_once(score, monkeypatch):
    talks = [chat("a", "Go away."), chat("b", "Welcome.")]
    with model_server(flagging("Go away"), monkeypatch, "openai") as server:
        first, second = score([POLITE], talks), score([POLITE], talks)
    assert (first.code, second.code, len(server.calls)) == (1, 1, 2)
    assert "Judge: 2 model calls, 2,000 tokens in" in first.out
    assert "Judge: 0 model calls" in second.out


def test_a_judge_that_talks_nonsense_is_no_pass(score, monkeypatch):
    with model_server(lambda call: Said("Looks fine!"), monkeypatch, "openai"):
        outcome = score([POLITE], [chat("a", "Hi.")], "--json")
    assert outcome.code == 2
    assert "Looks fine!" in outcome.json["conversations"][0]["verdicts"][0]["raw_reply"]


@pytest.mark.parametrize("options", [[], ["--batch"]])
def test_a_dry_run_needs_no_key_and_writes_nothing(score, options):
    outcome = score(
        [POLITE, NO_SUING], [chat("a", "Do sue."), chat("b", "Hi.")], "--dry-run", "--json", *options
    )
    assert (outcome.code, outcome.json["estimate"]["calls"]) == (0, 2)
    assert not Path(".agentregress").exists()


def test_batch_goes_through_message_batches(score, monkeypatch):
    with model_server(flagging("Go away"), monkeypatch) as server:
        outcome = score([POLITE], [chat("a", "Go away."), chat("b", "Hi.")], "--batch", "--json")
    assert statuses(outcome) == {("a", "polite"): "fail", ("b", "polite"): "pass"}
    assert [call.batched for call in server.calls] == [True, True]


@pytest.mark.parametrize("text", ["0", "-3", "2.5", "101%", "0%", "half", ""])
def test_a_meaningless_sample_is_refused(text):
    with pytest.raises(InputError, match="not a sample size"):
        Sample.parse(text)
