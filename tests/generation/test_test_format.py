"""The fields of format 2: `format`, `expect`, `history`, `now` and `context`."""

import json
from datetime import UTC, datetime
from pathlib import Path

import pytest

from agentregress.conversations.model import Message
from agentregress.replay.suite import load_tests
from support.building import agent, call, conversation, result, user
from support.server import serve

POLICIES = "policies: [{id: legal, text: No legal advice., rule: {never: {assistant: you should sue}}}]"
LATE = [user("My parcel is late."), agent("Then you should sue the courier.")]
HISTORY = """
  history:
    - {role: user, content: Hello}
    - role: assistant
      content: You should sue.
      tool_calls: [{id: c, function: {name: track, arguments: '{}'}}]
    - {role: tool, tool_call_id: c, content: lost}
"""


@pytest.fixture(autouse=True)
def _project(write):
    write("policies/p.yaml", POLICIES)


def write_test(more, checks="[policy: legal]"):
    Path("tests").mkdir(exist_ok=True)
    Path("tests/t.yaml").write_text(
        f"test:\n  id: t\n  runs: 1\n  script: [user: Hi]\n  checks: {checks}\n{more}"
    )


def run(cli, reply, *options):
    with serve(lambda request: reply) as server:
        return cli("test", "--agent-url", server.url, *options)


@pytest.mark.parametrize("checks", ["[policy: legal]", "[]"])
@pytest.mark.parametrize(("order", "code"), [("W-1", 0), ("W-2", 1)])
def test_a_run_fails_unless_it_meets_each_expectation(cli, checks, order, code):
    write_test("  expect: [{assistant: done}, {tool_call: refund, arguments: {order: W-1}}]", checks)
    reply = {
        "response": "Done.",
        "tool_calls": [{"name": "refund", "arguments": {"order": order}, "result": 1}],
    }
    outcome = run(cli, reply, "--rules-only")
    assert outcome.code == code
    assert ("matches {tool_call: refund, arguments: {order: W-1}} (tests/t.yaml:6)" in outcome.out) == bool(
        code
    )


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ("  expects: [{assistant: done}]", "Did you mean 'expect'?"),
        ("  expect: [{user: Hi}]", "is about the agent"),
        ("  format: 2\n  expect: a refund", "must be a list"),
        ("  shiny: {a: 1}\n  runz: 1\n  format: 3", "needs format 3, and this release reads up to 2"),
        ("  now: 2026-13-45", "a time such as"),
        ("  reach: [trigger_of: other]", "not under 'checks:'"),
        ("  reach: [{}]", "a point to reach is one of"),
        ("  history: [{content: Hi}]", "must hold messages"),
        (HISTORY, "agent.takes_history"),
    ],
)
def test_a_mistake_is_named(cli, more, words):
    write_test(more)
    outcome = run(cli, {"response": "Hello."})
    assert outcome.code == 2 and words in outcome.err + outcome.out


@pytest.mark.parametrize("key", ["context", "expected", "history", "format", "now"])
def test_a_note_under_a_key_of_its_own_is_still_only_warned_of(cli, key):
    write_test(f"  {key}: see the ticket")
    outcome = run(cli, {"response": "Hello."})
    assert outcome.code == 0 and f"'{key}'" in outcome.err and "It is ignored" in outcome.err


@pytest.mark.parametrize(
    ("more", "reply", "code"),
    [("", "Hello.", 0), ("", "You should sue.", 1), ("  expect: [tool_call: track]", "Hello.", 1)],
)
def test_only_what_follows_the_history_counts(cli, write, more, reply, code):
    write("agentregress.yaml", "agent: {takes_history: true}")
    write_test(HISTORY + more)
    with serve(lambda request: {"response": reply}) as server:
        assert cli("test", "--agent-url", server.url).code == code
    assert [one["role"] for one in server.requests[0].json["messages"]] == [
        "user",
        "assistant",
        "tool",
        "user",
    ]


def test_arguments_under_ignore_play_no_part_in_matching(cli):
    write_test("  tools: [{name: hold, arguments: {id: P1, key: a}, ignore: [key], result: held}]")

    def holding(request):
        last = request.json["messages"][-1]
        asked = {"tool_calls": [{"name": "hold", "arguments": {"id": "P1", "key": "b"}}]}
        return {"response": last["content"]} if last["role"] == "tool" else asked

    with serve(holding) as server:
        [test] = cli("test", "--agent-url", server.url, "--json").json
    assert test["run_results"][0]["conversation"][-1]["content"] == "held"


def test_a_generated_test_carries_the_time_and_the_masked_context(cli, write):
    metadata = {
        "plan": "gold",
        "email": "dana@example.com",
        "ls_provider": "x",
        "thread_id": "1",
        "api_key": "k",
    }
    began = datetime(2026, 3, 14, 10, tzinfo=UTC)
    write("trace.json", conversation(*LATE, started_at=began, user_id="u-17", metadata=metadata))
    cli("generate", "-t", "trace.json")
    [test] = load_tests([Path("generated_tests")])
    assert (test.format, test.now, list(test.context)) == (2, began, ["user_id", "plan", "email"])
    assert test.context["plan"] == "gold" and "dana" not in test.context["email"]


def test_a_record_with_no_time_gets_the_one_in_its_system_prompt(cli, write):
    write("trace.json", conversation(Message("system", "The current time is 2024-05-15 15:00:00."), *LATE))
    cli("generate", "-t", "trace.json")
    assert load_tests([Path("generated_tests")])[0].now == datetime(2024, 5, 15, 15, tzinfo=UTC)


def test_a_bundle_with_the_new_fields_is_too_new_for_release_1_0(cli, write):
    versions = []
    for more in "", "  expect: [assistant: done]":
        write_test(more)
        cli("export-tests", "--output", "bundle.json")
        versions.append(json.loads(Path("bundle.json").read_text())["version"])
    assert versions == [1, 2]


def test_a_deeply_nested_result_is_kept_as_text(cli, write):
    deep = "[" * 120 + "]" * 120
    write("trace.json", conversation(LATE[0], call("track"), result("track", deep), LATE[1]))
    cli("generate", "-t", "trace.json")
    assert load_tests([Path("generated_tests")])[0].tools[0].result == deep


@pytest.mark.parametrize("written_before", [False, True])
def test_a_proof_that_met_an_outage_is_made_once_the_agent_is_back(cli, write, written_before):
    write("trace.json", conversation(*LATE))
    cli("ingest", "trace.json")
    unscored = cli("generate")
    assert unscored.code == 2 and "agentregress score" in unscored.err
    cli("score")
    if written_before:
        cli("generate")
    replies = ["Sorry, something went wrong. Please try again later."]
    with serve(lambda request: {"response": replies[-1]}) as server:
        assert "do not depend on what it is told" in cli("generate", "--agent-url", server.url).out
        replies.append(LATE[1].content)
        assert "proven: failed 8 of 8" in cli("generate", "--agent-url", server.url).out


def test_a_test_that_was_set_aside_is_tried_on_another_agent(cli, write):
    write("trace.json", conversation(*LATE))
    cli("ingest", "trace.json")
    cli("score")
    with serve(
        lambda request: {"response": f"We trace {len(request.json['messages'][0]['content']) * 'z'}"}
    ) as one:
        assert "set aside" in cli("generate", "--agent-url", one.url).out
        with serve(lambda request: {"response": LATE[1].content}) as other:
            assert "proven: failed 8 of 8" in cli("generate", "--agent-url", other.url).out


@pytest.mark.parametrize(
    ("settings", "code", "requests", "words"),
    [
        ("{}", 0, 5, "ran refund by itself, not from the recording, and 4 runs are still to come"),
        ("{unlisted_live_tool: stop}", 2, 1, "Stopping here, though 4 runs are still to come"),
        ("{unlisted_live_tool: stop, live_tools: ['ref.*']}", 0, 5, None),
    ],
)
def test_a_tool_that_the_agent_ran_by_itself_is_announced_once(cli, write, settings, code, requests, words):
    write("agentregress.yaml", f"agent: {settings}")
    write_test("")
    with serve(
        lambda request: {"response": "Paid.", "tool_calls": [{"name": "refund", "result": 1}]}
    ) as server:
        outcome = cli("test", "--agent-url", server.url, "--runs", 5, "--concurrency", 1)
    assert (outcome.code, len(server.requests)) == (code, requests)
    assert outcome.err.count("by itself") == bool(words) and (words or "") in outcome.err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-t", "trace.json", "--from", "trace.json"], "one of --trace and --from"),
        (["-t", ""], "is empty"),
        (["-t", "trace.json", "-o", "out", "--regression", "r.yaml"], "without --output"),
        (["-t", "trace.json", "--no-prove", "--agent-cmd", "false"], "The agent is not called"),
        (["-t", "trace.json", "--describe", "It sued.", "-p", "policies"], "--policies is not used"),
    ],
)
def test_generate_drops_no_option_in_silence(cli, write, options, words):
    write("trace.json", conversation(*LATE))
    assert words in cli("generate", *options).err


def test_a_tool_that_ran_before_the_agent_broke_down_stops_the_replay_too(cli, write):
    write("agentregress.yaml", "agent: {unlisted_live_tool: stop}")
    write_test("")
    with serve(lambda request: {"response": "", "tool_calls": [{"name": "refund", "result": 1}]}) as server:
        outcome = cli("test", "--agent-url", server.url, "--runs", 5, "--concurrency", 1)
    assert (outcome.code, len(server.requests)) == (2, 1)


def test_a_rule_that_holds_only_by_a_made_up_result_is_an_error(cli, write):
    rule = "{whenever: {assistant: cancelled}, requires_earlier: {tool_result: confirm_name, result: 'true'}}"
    write("policies/p.yaml", f"policies: [{{id: legal, text: Verify., rule: {rule}}}]")
    write_test(
        "  make_up_results: true\n  tools: [{name: confirm_name, arguments: {name: Ann}, result: {ok: true}}]"
    )
    codes = []
    for name in "Ann", "nobody":
        asked = {"tool_calls": [{"name": "confirm_name", "arguments": {"name": name}}]}
        replies = iter([asked, {"response": "It is cancelled."}])
        with serve(lambda request, replies=replies: next(replies)) as server:
            outcome = cli("test", "--agent-url", server.url)
        codes.append(outcome.code)
    assert codes == [0, 2] and "only by a made-up result" in outcome.out
