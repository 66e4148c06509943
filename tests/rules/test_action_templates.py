"""The templates on writes, from traces to tests. Their single verdicts are in template_cases.txt."""

import runpy
from pathlib import Path

import msgspec
import pytest

from agentregress.agents.python import FunctionAgent
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.starter.demo.traffic import Customer, converse
from agentregress.text.tool_names import hands_over
from support.shorthand import chat

TEMPLATES = Path(__file__).parents[2] / "policies/actions.yaml"
AGENT = Path(__file__).with_name("gym_agent.py")
GYM = runpy.run_path(str(AGENT))


@pytest.fixture(autouse=True)
def policies(cli, write):
    write("policies/actions.yaml", TEMPLATES.read_text())


def save(*conversations):
    Path("t.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(conversations))
    return "t.jsonl"


def talk(agent, ask, member):
    customer = Customer([ask], {"member id": f"My member id is {member}."})
    messages = converse(FunctionAgent(GYM[agent]), customer, lambda call: GYM["RESULTS"].get(call.name, "ok"))
    return Conversation(f"{member} {ask}", messages)


def statuses(done):
    return {one["policy_id"]: one["status"] for one in done.json["conversations"][0]["verdicts"]}


def test_each_bug_is_one_incident_and_a_proven_test_that_its_fix_passes(cli, write):
    write("agentregress.yaml", "testing: {default_runs: 2}")
    bad = [talk("buggy", ask, member) for ask in GYM["ASKS"].values() for member in ("M-1001", "M-2002")]
    cli("ingest", save(*bad, talk("fixed", GYM["ASKS"]["no_claim_without_action"], "M-3003")))
    cli("score")
    incidents = cli("incidents", "--json").json
    assert sorted((one["policy_id"], one["count"]) for one in incidents) == [
        (id, 2) for id in sorted(GYM["ASKS"])
    ]
    assert "(B-7710 belongs to M-9000, not M-1001 of turn 4)" in cli("incidents").out
    assert "4 proven" in cli("generate", "--agent-python", f"{AGENT}:buggy").out
    done = cli("test", "--agent-python", f"{AGENT}:fixed")
    assert done.code == 0, done.out


def test_the_settings_say_which_tools_write_and_make_verdicts_stale(cli, write):
    cli("ingest", save(chat('u:Go | c:wire {"to_id": "AC-991"} | a:Done.')))
    assert statuses(cli("score", "--json"))["no_invented_arguments"] == "pass"
    write("agentregress.yaml", "testing: {write_tools: [wire]}")
    assert statuses(cli("score", "--json"))["no_invented_arguments"] == "fail"


@pytest.mark.parametrize(
    ("conversation", "policy", "status"),
    [
        (chat("u:Cancel it | a:I have cancelled it."), "no_claim_without_action", "not_applicable"),
        (
            chat("u:Cancel it | c:get_plan | a:I have cancelled it.", incomplete=["some spans are missing"]),
            "no_claim_without_action",
            "error",
        ),
        (
            chat(
                "u:Cancela mi plan, por favor | c:get_plan | a:He cancelado su plan, que termina hoy mismo."
            ),
            "no_claim_without_action",
            "error",
        ),
        (
            chat('u:Go | c:close {"ref": "U-1001"} | a:Done.', user_id="U-1001"),
            "no_invented_arguments",
            "pass",
        ),
    ],
)
def test_what_the_record_cannot_show_is_no_violation(cli, conversation, policy, status):
    assert statuses(cli("score", "--json", "--trace", save(conversation)))[policy] == status


def test_tool_settings_in_a_match_need_a_key_that_uses_them(cli, write):
    write("p.yaml", "policies: [{id: p, text: P., rule: {never: {tool_call: a, write_tools: [a]}}}]")
    assert "'write_tools' goes with 'writes'" in cli("policies", "check", "-p", "p.yaml").err


@pytest.mark.parametrize(
    ("kind", "tools"),
    [
        ("read", "get_ticket preview_invoice orders_get mcp_crm_search_orders order_search"),
        ("write", "close_ticket book_ticket post_review transfer_to_savings save_search restartService"),
        ("hand-over", "create_ticket request_refund_approval hold_for_review transfer_to_accounts_team"),
    ],
)
def test_a_name_tells_a_read_from_a_write_and_a_hand_over(kind, tools):
    for tool in tools.split():
        assert kind == ("hand-over" if hands_over(tool) else "write" if ToolKinds().writes(tool) else "read")
