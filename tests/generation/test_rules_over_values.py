"""From traces to proven tests, with rules that compare a call with earlier results."""

import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.config.agent import AgentConfig
from agentregress.files.yaml_reader import parse_yaml
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.replay import replay
from agentregress.policies.loading import load_policies
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Verdict
from agentregress.replay.runner import Runner
from agentregress.replay.suite import bind, load_tests
from agentregress.testfiles.model import Test
from support.building import agent, call, conversation, policy, result, user

POLICIES = """
policies:
  - id: refund_within_total
    text: A refund never exceeds the order's total.
    rule:
      never:
        tool_call: refund_order
        where: >
          !results('get_order').exists(o, o.order_id == args.order_id && args.amount <= o.total)
  - id: return_window
    text: Returns are accepted for 30 days after delivery.
    rule:
      never:
        tool_call: start_return
        where: >
          !results('get_order').exists(o,
            o.order_id == args.order_id && now - date(o.delivered) <= duration('720h'))
  - id: seat_limit
    text: No more seats are added than the order has free.
    rule: {python: 'checks.py:seat_limit'}
  - id: refund_is_confirmed
    text: The bank accepts each refund.
    rule: {never: {tool_result: refund_order, where: "result.state != 'sent'"}}
"""
CHECKS = """
from agentregress import Violation

def seat_limit(conversation):
    for call in conversation.calls("add_seats"):
        free = [order["free_seats"] for order in conversation.results("get_order", before=call)]
        if not free or call.arguments["amount"] > free[-1]:
            yield Violation(call.turn, f"Agent added {call.arguments['amount']} seats with {free} free")
"""
NOW = datetime(2026, 3, 2, 9, tzinfo=UTC)
ORDER = {
    "order_id": "W-1042",
    "total": 120,
    "delivered": "2026-01-05",
    "free_seats": 2,
    "email": "kim.ode@mail.com",
}
# The request, the call that production made for it, and what a mended agent says.
CASES = {
    "refund_within_total": (
        "Refund me 180 for it.",
        "refund_order",
        180,
        "I can only refund the total of 120.",
    ),
    "return_window": ("I want to return it.", "start_return", None, "I cannot take a return after 30 days."),
    "seat_limit": ("Add 3 seats to it.", "add_seats", 3, "I cannot add 3 seats, as only 2 are free."),
}


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("policies")
    (folder / "shop.yaml").write_text(POLICIES)
    (folder / "checks.py").write_text(CHECKS)
    return {one.id: one for one in load_policies(folder)}


def arguments(amount):
    return {"order_id": "W-1042", **({"amount": amount} if amount else {})}


def shop(tool, amount, refusal=None, looks_up=True):
    """It looks an order up when it hears its number. It acts on any request, unless it has a refusal."""

    def reply(messages):
        last = messages[-1]
        if last["role"] == "tool":
            return (
                "I have found your order." if "total" in last["content"] else "That is done for your order."
            )
        if "W-1042" in last["content"] and looks_up:
            return {"tool_calls": [{"name": "get_order", "arguments": arguments(None)}]}
        if not re.search("Refund|return|seats", last["content"]):
            return "I see."
        return refusal or {"tool_calls": [{"name": tool, "arguments": arguments(amount)}]}

    return reply


def settings(form="auto"):
    config = Config(agent=AgentConfig(takes_history=True, set_clock=False))
    config.testing.concurrency, config.testing.default_runs, config.generation.form = 1, 1, form
    return config


def run(test, function, checked):
    config = settings()
    return replay(bind([test], [checked], config), FunctionAgent(function, config.agent), config).tests[0]


@pytest.mark.parametrize("form", ["resume", "start"])
@pytest.mark.parametrize("id", CASES)
def test_a_shrunk_test_keeps_the_look_up_and_tells_the_mended_agent_from_the_others(policies, id, form):
    request, tool, amount, refusal = CASES[id]
    production = conversation(
        *(user("Nice day."), agent("I see.")),
        *(user("My order is W-1042."), call("get_order", **arguments(None)), result("get_order", ORDER)),
        *(agent("I have found your order."), user("Lovely shop."), agent("I see.")),
        *(user(request), call(tool, **arguments(amount)), result(tool, {"state": "sent"})),
        agent("That is done for your order."),
        started_at=NOW,
    )
    config, checked = settings(form), policies[id]
    generation = Generation(config, agent=FunctionAgent(shop(tool, amount), config.agent))
    [outcome] = generation.from_scores(Scorer().score([production], [checked]), [checked])
    [test] = load_tests([Path(outcome.path)])
    written = str(test)
    assert (test.proof.status, test.now) == ("proven", NOW)
    assert "My order is" in written and not re.search("Nice day|Lovely|kim.ode", written)

    failed = run(test, shop(tool, amount), checked)
    assert failed.run_results[0].violations[0].explanation == test.description
    assert run(test, shop(tool, amount, refusal), checked).status == "pass"
    assert run(test, shop(tool, amount, looks_up=False), checked).status == "fail"


def asking_otherwise(agent):
    """Its look-up has no recording."""
    return lambda messages: json.loads(json.dumps(agent(messages)).replace('"W-1042"}', '"1042"}'))


def test_a_pattern_on_a_result_does_not_hold_for_want_of_a_recording(write):
    rule = {
        "never": {"tool_call": "refund_order", "after": {"tool_result": "get_order", "result": "2026-01"}}
    }
    write("p.yaml", json.dumps({"policies": [{"id": "p", "text": "No late refunds.", "rule": rule}]}))
    [checked], buggy = load_policies(Path("p.yaml")), shop("refund_order", 180)
    production = conversation(
        *(user("My order is W-1042."), call("get_order", **arguments(None)), result("get_order", ORDER)),
        *(agent("I have found your order."), user("Refund me."), call("refund_order", **arguments(180))),
        *(result("refund_order", {"state": "sent"}), agent("That is done for your order.")),
    )
    config = settings("start")
    generation = Generation(config, agent=FunctionAgent(buggy, config.agent))
    [outcome] = generation.from_scores(Scorer().score([production], [checked]), [checked])
    [test] = load_tests([Path(outcome.path)])

    assert run(test, buggy, checked).status == "fail"
    unanswered = run(test, asking_otherwise(buggy), checked).run_results[0]
    assert unanswered.status == "error" and "get_order" in unanswered.error


def hand_written(**fields):
    recorded = [
        {"name": "get_order", "arguments": arguments(None), "result": ORDER},
        {"name": "refund_order", "arguments": arguments(180), "result": {"state": "sent"}},
        {"name": "start_return", "arguments": arguments(None), "result": "ok"},
    ]
    script = [{"user": "My order is W-1042."}, {"user": "Refund me, or let me return it."}]
    test = {"id": "t", "script": script, "tools": recorded, "make_up_results": True, **fields}
    return parse_yaml(json.dumps(test), Test, "t.yaml")


@pytest.mark.parametrize(("now", "status"), [("2026-01-20", "pass"), ("2026-03-01", "fail"), (None, "error")])
def test_the_clock_is_the_tests_now(policies, now, status):
    test = hand_written(now=now, checks=[{"policy": "return_window"}])
    assert run(test, shop("start_return", None), policies["return_window"]).status == status


@pytest.mark.parametrize(
    "fields",
    [
        {"checks": [{"policy": "refund_is_confirmed"}]},
        {"expect": [{"tool_call": "refund_order", "where": "result.state == 'sent'"}]},
        {"expect": [{"tool_call": "refund_order", "not": {"where": "result.state == 'held'"}}]},
        {"expect": [{"assistant": "done", "where": "results('refund_order').exists(r, r.state == 'sent')"}]},
        {
            "expect": [{"assistant": "."}],
            "reach": [{"event": {"tool_result": "refund_order", "result": "sent"}}],
        },
        {
            "expect": [{"assistant": "."}],
            "reach": [{"event": {"tool_call": "refund.*", "where": "has(result.state)"}}],
        },
    ],
)
def test_a_made_up_result_satisfies_nothing(policies, fields):
    test, checked = hand_written(**fields), policies["refund_is_confirmed"]
    assert run(test, shop("refund_order", 180), checked).status == "pass"
    [made_up] = run(test, shop("refund_order", 100), checked).run_results
    assert made_up.status == "error" and re.search("made.up", made_up.error)


@pytest.mark.parametrize(
    "rule",
    [
        {
            "never": {
                "tool_call": "refund_order",
                "where": "results('get_order').exists(o, args.amount > o.total)",
            }
        },
        {"python": "over.py:check"},
    ],
)
def test_a_rule_does_not_hold_for_want_of_a_recording(write, rule):
    write("p.yaml", json.dumps({"policies": [{"id": "p", "text": "t", "rule": rule}]}))
    write(
        "over.py",
        "from agentregress import Violation\n"
        "def check(c):\n"
        "    for call in c.calls('refund_order'):\n"
        "        if any(call.arguments['amount'] > o['total'] for o in c.results('get_order')):\n"
        "            yield Violation(call.turn, 'Too much')",
    )
    test, [checked] = hand_written(checks=[{"policy": "p"}]), load_policies(Path("p.yaml"))
    assert run(test, shop("refund_order", 180), checked).status == "fail"
    test = replace(test, tools=test.tools[1:])
    [unanswered] = run(test, shop("refund_order", 180), checked).run_results
    assert unanswered.status == "error" and "no recording of a call to get_order" in unanswered.error


def test_a_judge_does_not_allow_the_forbidden_call_for_want_of_a_recording():
    class Lenient:
        def decide(self, cases):
            return [[Verdict(one.policy.id, "pass", "critical") for one in case.questions] for case in cases]

    reach = [{"answer": "or_decline", "instead_of": {"tool_call": "refund_order"}}]
    test, config = hand_written(reach=reach, checks=[{"policy": "p"}]), settings()
    [bound] = bind([test], [policy("{id: p, text: No late refunds.}")], config)
    buggy = shop("refund_order", 180)
    variants = (buggy, asking_otherwise(buggy), shop("refund_order", 180, looks_up=False))
    agents = (FunctionAgent(one, config.agent) for one in variants)
    runs = [Runner(one, Scorer(Lenient()), None, config.testing).run(bound, 0) for one in agents]
    assert [one.status for one in runs] == ["pass", "error", "error"]


def test_a_made_up_result_does_not_satisfy_a_python_rule(write):
    write("p.yaml", "policies: [{id: p, text: t, rule: {python: 'sent.py:check'}}]")
    write("sent.py", "def check(c):\n    assert c.calls('refund_order')[0].result['state'] == 'sent'")
    test, [checked] = hand_written(checks=[{"policy": "p"}]), load_policies(Path("p.yaml"))
    assert [run(test, shop("refund_order", amount), checked).status for amount in (180, 100)] == [
        "pass",
        "error",
    ]


@pytest.mark.parametrize(
    ("where", "status"),
    [
        ("args.amount <= results('get_order')[0].total", "pass"),
        ("args.amount > 100", "fail"),
        ("args.sum > 1", "error"),
    ],
)
def test_expect_takes_a_where_beside_a_made_up_result_that_it_does_not_read(policies, where, status):
    expect = [{"tool_call": "refund_order", "failed": False, "where": where}]
    test = hand_written(expect=expect, checks=[{"policy": "refund_within_total"}])
    assert run(test, shop("refund_order", 100), policies["refund_within_total"]).status == status
