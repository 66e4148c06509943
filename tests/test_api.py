import json

import pytest

import agentregress
from support.sales import add_test, sales_project

MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Go away"}]
HELLO = json.dumps({"id": "a", "messages": MESSAGES}).encode() + b"\n"


def test_the_exported_names_exist():
    assert all(getattr(agentregress, name).__name__ == name for name in agentregress.__all__)


def test_load_and_score(write):
    sales_project(write)
    result = agentregress.score(agentregress.load(write("chats.jsonl", HELLO)))
    [violation] = result.scores[0].violations
    assert (result.exit_code, bool(result), violation.policy_id, violation.turn) == (1, False, "polite", 2)


def test_an_unreadable_record_is_not_dropped_unasked(write):
    path = write("chats.jsonl", HELLO + b"{broken\n")
    with pytest.raises(agentregress.AgentRegressError, match=r"chats\.jsonl:2"):
        agentregress.load(path)
    assert [one.id for one in agentregress.load(path, skip_unreadable=True)] == ["a"]


@pytest.mark.parametrize("conversations", [[], "chats.jsonl"])
def test_scoring_no_conversations_is_an_error(write, conversations):
    sales_project(write)
    with pytest.raises(agentregress.AgentRegressError):
        agentregress.score(conversations)


@pytest.mark.parametrize(("reply", "code"), [("Gladly", 0), ("Go away", 1), (None, 2)])
def test_run_takes_a_function(write, reply, code):
    sales_project(write)
    add_test(write, "greeting")
    result = agentregress.run("tests", lambda messages: reply, runs=2)
    assert (result.exit_code, bool(result), result.tests[0].runs_total) == (code, code == 0, 2)


def test_a_digest_is_true_only_at_exit_code_0(write):
    sales_project(write)
    write("agentregress.yaml", "sources: {files: {path: chats.jsonl}}")
    write("chats.jsonl", HELLO)
    digests = [agentregress.nightly(fail_on_new=True) for _ in range(2)]  # the incident is new only once
    assert [(digest.exit_code, bool(digest)) for digest in digests] == [(1, False), (0, True)]


def test_one_id_may_be_given_as_text(write):
    sales_project(write)
    for id in ("greeting", "other"):
        add_test(write, id)
    result = agentregress.run("tests", lambda messages: "Gladly", ids="greeting", runs=1)
    assert [test.test_id for test in result.tests] == ["greeting"]


def test_an_empty_path_does_not_stand_for_the_default(write):
    sales_project(write)
    with pytest.raises(agentregress.AgentRegressError, match="path is empty"):
        agentregress.score(agentregress.load(write("chats.jsonl", HELLO)), "")


def test_informational_rules_do_not_stand_in_for_policies_that_were_left_out(write):
    minor = {"id": "minor", "text": "x", "severity": "informational", "rule": {"never": {"user": "gonna"}}}
    write("policies/p.yaml", {"policies": [minor, {"id": "polite", "text": "Be polite."}]})
    result = agentregress.score(agentregress.load(write("chats.jsonl", HELLO)), rules_only=True)
    assert (result.exit_code, bool(result)) == (2, False)


def test_a_rule_that_cannot_fire_is_logged(write, caplog):
    write(
        "policies/p.yaml", {"policies": [{"id": "t", "text": "x", "rule": {"never": {"tool_call": "refnd"}}}]}
    )
    call = agentregress.Message("assistant", None, tool_calls=[agentregress.ToolCall.of("refund", {})])
    agentregress.score([agentregress.Conversation("a", [call])])
    assert "refnd" in caplog.text and "refund" in caplog.text
