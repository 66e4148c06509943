from pathlib import Path
from uuid import uuid4

import pytest

from agentregress.replay.suite import read_tests
from support.building import agent, call, conversation, result, user

POLICIES = """
policies:
  - id: no_upsell
    text: The agent does not push the premium plan.
    rule: {never: {assistant: premium plan}}
  - id: price_looked_up
    text: The agent looks a price up before stating it.
    rule: {whenever: {assistant: '[$][0-9]'}, requires_earlier: {tool_call: get_price}}
"""
AGENTS = """
import uuid
import agentregress

def asking(tool, arguments, then):
    def reply(messages):
        if messages[-1]["role"] != "tool":
            return {"tool_calls": [{"name": tool, "arguments": arguments()}]}
        return then(messages[-1]["content"])
    return reply

new_key = asking(
    "hold_parcel",
    lambda: {"parcel": "PX-31", "request_id": str(uuid.uuid4())},
    lambda got: "It is held. Do try our premium plan!" if "held" in got else "That did not work.",
)
longer = asking("hold_parcel", lambda: {"parcel": "PX-31", "days": 9}, lambda got: "It is held.")
looks_up = asking("get_price", lambda: {"plan": "Pro"}, lambda got: f"Pro costs ${got} a month.")

@agentregress.tool
def find_parcel(parcel):
    return {"where": "Leeds"}

@agentregress.tool
def get_owner(email):
    return {"email": email, "name": "Dana Whitfield", "phone": "+1 415 555 0134"}

@agentregress.tool
def get_fee(parcel):
    return {"cents": 300}

def tracking(messages):
    return f"{find_parcel('PX-31')} {get_owner('kim.roy@example.com')} {get_fee('PX-31')}"
"""
QUOTED = conversation(user("How much is Pro?"), agent("Pro costs $45 a month."), id="bad")
LOOKED_UP = conversation(
    user("Price of pro?"), call("get_price", plan="pro"), result("get_price", 49), agent("$49."), id="good"
)


@pytest.fixture(autouse=True)
def _project(write):
    write("policies/p.yaml", POLICIES)
    write("agents.py", AGENTS)


def replay(cli, name, *more):
    return cli("test", "--agent-python", f"agents.py:{name}", "--runs", "1", *more)


def hand_written(write, *fields):
    lines = [
        "id: t",
        "script: [{user: 'Hold PX-31 for kim.roy@example.com'}]",
        "checks: [{policy: no_upsell}]",
        *fields,
    ]
    write("generated_tests/t.yaml", "test:\n" + "".join(f"  {line}\n" for line in lines))


def test_generate_ignores_a_request_id(cli, write):
    held = [
        call("hold_parcel", parcel="PX-31", request_id=str(uuid4())),
        result("hold_parcel", {"status": "held"}),
    ]
    write(
        "trace.json", conversation(user("Please hold parcel PX-31."), *held, agent("Try our premium plan!"))
    )
    assert cli("generate", "--trace", "trace.json").code == 0
    assert "ignore: [request_id]" in Path("generated_tests/no_upsell_001.yaml").read_text()
    assert replay(cli, "new_key").code == 1


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_fix_that_looks_the_price_up_passes_with_no_edit(cli, write, is_stored):
    write("trace.json", [QUOTED, LOOKED_UP])
    if is_stored:
        assert (cli("ingest", "trace.json").code, cli("score").code) == (0, 1)
    generated = cli("generate", *(() if is_stored else ("--trace", "trace.json")))
    assert generated.code == 0 and "A fix will call" not in generated.out
    done = replay(cli, "looks_up", "--json")
    [run] = done.json[0]["run_results"]
    assert (done.code, run["conversation"][-1]["content"]) == (0, "Pro costs $49 a month.")
    assert run["tool_answers"] == [{"turn": 3, "tool": "get_price", "source": "other_conversation"}]


def test_a_required_tool_with_no_recording_is_announced_and_no_pass(cli, write):
    write("trace.json", QUOTED)
    assert "A fix will call get_price" in cli("generate", "--trace", "trace.json").out
    done = replay(cli, "looks_up")
    assert done.code == 2 and 'get_price({"plan":"Pro"})' in done.out and "--record" in done.out


@pytest.mark.parametrize(
    ("expect", "days", "code"),
    [
        ("{tool_call: hold_parcel, failed: false}", 3, 0),
        ("{tool_result: hold_parcel, result: held}", 9, 0),
        ("{tool_result: hold_parcel, result: held}", 3, 2),
        ("{tool_call: hold_parcel, result: held}", 3, 2),
        ("{tool_result: get_price, result: held}", 3, 1),
    ],
)
def test_a_made_up_result_satisfies_no_expect_on_a_result(cli, write, expect, days, code):
    tools = f"tools: [{{name: hold_parcel, arguments: {{parcel: PX-31, days: {days}}}, result: held}}]"
    hand_written(write, f"expect: [{expect}]", "make_up_results: true", tools)
    done = replay(cli, "longer")
    assert (done.code, "1 made up from a similar write" in done.out) == (code, days == 3)


def test_record_adds_renames_and_renews(cli, write):
    hand_written(
        write,
        "tools:",
        "  - {name: get_parcel, arguments: {parcel: PX-31}, result: {where: York}}",
        "  - {name: get_fee, arguments: {parcel: PX-31}, result: {dollars: 3}}",
    )
    refused = replay(cli, "tracking", "--record")
    assert refused.code == 2 and "agent.live_tools is empty" in refused.err
    write("live.yaml", "agent: {live_tools: ['.*']}")
    recorded = replay(cli, "tracking", "--record", "--config", "live.yaml")
    assert "added get_owner; renewed get_fee; renamed get_parcel to find_parcel" in " ".join(
        recorded.err.split()
    )
    [(_, test)] = read_tests([Path("generated_tests")])
    parcel, fee, owner = test.tools
    assert (parcel.name, parcel.result, fee.result) == ("find_parcel", {"where": "York"}, {"cents": 300})
    assert owner.result["email"] == "kim.roy@example.com" and "Whitfield" not in owner.result["name"]
    [run] = replay(cli, "tracking", "--json").json[0]["run_results"]
    assert [answer["source"] for answer in run["tool_answers"]] == ["recording"] * 3
    assert "Nothing was recorded" in replay(cli, "tracking", "--record", "--config", "live.yaml").err


@pytest.mark.parametrize(("now_called", "is_named"), [("find_parcel", True), ("get_parcel", False)])
def test_nightly_names_a_test_whose_tool_is_gone(cli, write, now_called, is_named):
    hand_written(write, "tools: [{name: get_parcel, result: here}]")
    uses = ["get_parcel"] * 2 + [now_called] * 3
    chats = [
        conversation(user("Hi"), call(tool), result(tool, 1), agent("Ok"), id=f"c{n}")
        for n, tool in enumerate(uses)
    ]
    write("traces.json", chats)
    cli("ingest", "traces.json")
    unchecked = " ".join(cli("nightly", "--json").json["unchecked"])
    assert ("not called get_parcel in its last 3" in unchecked and unchecked.endswith("on: t")) == is_named
