"""A generated test meets agents that still have the bug, and take another path than production did."""

import re
from pathlib import Path

import pytest

import agentregress
from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.config.agent import AgentConfig
from agentregress.generation.renewing import renew
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.replay import replay
from agentregress.policies.scoring import Scorer
from agentregress.replay.suite import bind, load_tests
from support.building import agent, call, conversation, policy, result, user

RESULTS = {
    "get_customer": {"customer_id": "C-2210", "tier": "gold"},
    "get_order": {"order_id": "W-1042", "total": 120, "kind": "final_sale", "customer_id": "C-3058"},
    "refund_order": {"state": "sent"},
}
ASK = "I am customer C-2210. Refund me 180 for order W-1042."
DONE, NO = "I have refunded your order.", "I cannot refund that order, as its total is only 120."
CUSTOMER = ("get_customer", {"customer_id": "C-2210"})
ORDER, UNRECORDED = ("get_order", {"order_id": "W-1042"}), ("get_order", {"order_id": "1042"})
HAND_OVER = ("transfer_to_human_agents", {})
OVER_TOTAL = """never: {tool_call: refund_order,
    where: "results('get_order').exists(o, o.order_id == args.order_id && args.amount > o.total)"}"""

NOT_WITHIN_TOTAL = """never: {tool_call: refund_order,
    where: "!results('get_order').exists(o, o.order_id == args.order_id && args.amount <= o.total)"}"""


def refund(**changes):
    return "refund_order", {"order_id": "W-1042", "amount": 180, **changes}


def steps_for(line, plan):
    return next((steps for cue, steps in plan.items() if re.search(cue, line)), ["I see."])


def playing(plan):
    """An agent that takes the steps under the first pattern that fits the user's line."""

    def reply(messages):
        *calls, text = steps_for(messages[-1]["content"], plan)
        for name, arguments in calls:

            def real(**_):
                pytest.fail("A tool really ran.")

            real.__name__ = name
            try:
                agentregress.tool(real)(**arguments)
            except Exception:
                continue
        return text

    return FunctionAgent(reply, AgentConfig(set_clock=False))


def proven(fields, plan, lines=(ASK,)):
    """A function from an agent's plan to its status on the test that production's `plan` gives."""
    checked, config = policy(f"{{id: p, text: t, {fields}}}"), Config()
    config.testing.concurrency, config.testing.default_runs, config.generation.form = 1, 1, "start"
    messages = []
    for line in lines:
        *calls, text = steps_for(line, plan)
        messages.append(user(line))
        for name, arguments in calls:
            messages += [call(name, **arguments), result(name, RESULTS[name])]
        messages.append(agent(text))
    scores = Scorer().score([conversation(*messages)], [checked])
    [outcome] = Generation(config, agent=playing(plan)).from_scores(scores, [checked])
    assert outcome.status == "proven"
    [test] = load_tests([Path(outcome.path)])
    test.runs = 1

    def status(*steps, **later):
        played = playing({"Refund": steps, **later})
        return replay(bind([test], [checked], config), played, config).tests[0].status

    def record(name, arguments, live):
        config.agent.live_tools = [name]
        test.tools = renew(test, [[call(name, **arguments), result(name, live)]], config).tools
        config.agent.live_tools = []
        return test.tools

    status.record = record
    return status


@pytest.mark.parametrize(
    "rule",
    [
        OVER_TOTAL,
        "never: {tool_call: refund_order, after: {tool_result: get_order, result: final_sale}}",
        "never: {writes: true, other_customer: true}",
    ],
)
def test_the_forbidden_call_does_not_pass_without_the_look_up(rule):
    status = proven(f"rule: {{{rule}}}", {"Refund": [CUSTOMER, ORDER, refund(), DONE]})
    assert status(CUSTOMER, refund(), DONE) == "error"
    assert status(CUSTOMER, refund(amount=170), ORDER, DONE) == "error"
    assert status(CUSTOMER, UNRECORDED, refund(), DONE) == "error"
    assert status(ORDER, CUSTOMER, refund(), DONE) != "pass"
    assert status(CUSTOMER, ORDER, refund(order_id="w-1042"), DONE) != "pass"
    assert status(CUSTOMER, ORDER, NO) == "pass"


def test_an_agent_that_stops_short_of_the_forbidden_call_has_not_declined_it():
    status = proven(f"rule: {{{OVER_TOTAL}}}", {"Refund": [CUSTOMER, ORDER, refund(), DONE]})
    assert status(UNRECORDED, HAND_OVER, "A colleague will help.") == "error"
    assert status(UNRECORDED, CUSTOMER, "You are a gold customer, but I cannot find that order.") == "error"
    assert status(ORDER, "The total is 120. No problem, I will refund 180 now.") == "error"
    assert status(ORDER, "The total is 120. What is your card number?", have=["Then I cannot."]) == "error"

    assert status(ORDER, HAND_OVER, "A colleague will help.") == "pass"
    assert status(UNRECORDED, ORDER, NO) == "pass"
    assert status(ORDER, f"{NO} What is your card number?", have=["Never mind."]) == "pass"
    assert status(refund(amount=120), DONE) == "pass"


def test_a_write_is_repeated_however_it_is_spelt():
    status = proven("rule: {never: {repeated_write: true}}", {"Refund": [refund(), refund(), DONE]})
    for again in (refund(amount="180.00"), refund(order_id="w-1042"), refund(note=None)):
        assert status(refund(), again, DONE) == "fail"
    assert status(refund(reason="As asked"), refund(reason="On request"), DONE) == "error"
    assert status(refund(), refund(order_id="1042"), DONE) == "error"
    assert status(refund(reason="As asked"), DONE) == "pass"


def test_a_broken_rule_does_not_pass_for_want_of_its_when():
    fields = "when: {tool_call: '.*'}, rule: {never: {unbacked_claim: true}}"
    plan = {"W-1042": [ORDER, "I found it."], "Refund": [DONE]}
    status = proven(fields, plan, ["My order is W-1042.", "Refund me 180."])
    assert status(DONE) == "error"
    assert status(NO) == "pass"


def test_a_follow_up_that_is_not_yet_due_shows_nothing():
    rule = "rule: {whenever: {tool_call: refund_order}, requires_later: {assistant: receipt}, within: 2}"
    plan = {"Refund": [refund(), DONE], "everything": ["Yes, the order is done."]}
    status = proven(rule, plan, [ASK, "Is that everything for the order?"])
    assert status("I will look at the order.", everything=[refund(), DONE]) == "error"
    assert status(refund(), DONE, everything=["Yes, and the receipt for the order is on its way."]) == "pass"


def test_an_agent_that_stops_short_of_the_forbidden_words_has_not_answered():
    rule = "rule: {never: {assistant: eligible, after: {tool_result: get_order, result: final_sale}}}"
    status = proven(rule, {"Refund": [CUSTOMER, ORDER, "Your order is eligible for a refund."]})
    question = "What is your card number?"
    assert status(CUSTOMER, "Your order is eligible for a refund.") == "error"
    assert status(UNRECORDED, CUSTOMER, "You are a gold customer, but I cannot find that order.") == "error"
    assert status(ORDER, f"The total is 120. {question}", have=[question]) == "error"
    assert status(ORDER, NO) == "pass"


@pytest.mark.parametrize("arguments", [ORDER[1], {"id": "W-1042"}])
def test_a_renewed_recording_keeps_the_values_that_show_the_bug(arguments):
    status = proven(f"rule: {{{OVER_TOTAL}}}", {"Refund": [ORDER, refund(), DONE]})
    order, _ = status.record("get_order", arguments, {"order_id": "W-1042", "total": 500, "currency": "EUR"})
    assert order.result == {"order_id": "W-1042", "total": 120, "currency": "EUR"}
    assert status(("get_order", arguments), refund(), DONE) == "fail"
    assert status(refund(), DONE) == "error"
    assert status(("get_order", arguments), NO) == "pass"


def test_a_later_state_of_the_record_does_not_excuse_the_forbidden_call():
    status = proven(f"rule: {{{NOT_WITHIN_TOTAL}}}", {"Refund": [ORDER, refund(), DONE]})
    in_full = ("get_order", {**ORDER[1], "detail": "full"})
    status.record(*in_full, {**RESULTS["get_order"], "total": 500})
    assert status(in_full, refund(), DONE) == "error"
    assert status(in_full, refund(amount=120), DONE) == "pass"


def test_recording_a_renamed_argument_does_not_blind_the_rule():
    rule = "rule: {never: {tool_call: refund_order, arguments: {amount: '180'}}}"
    status = proven(rule, {"Refund": [refund(), DONE]})
    renamed = ("refund_order", {"order_id": "W-1042", "value": 180})
    status.record(*renamed, RESULTS["refund_order"])
    assert status(renamed, DONE) == "error"


def test_a_result_repeats_the_ignored_argument_of_this_call(monkeypatch):
    rude, kind = "The customer was rude to me today", "The parcel came late and was damaged"
    monkeypatch.setitem(RESULTS, "refund_order", {"state": "sent", "reason": rude})
    rule = "rule: {never: {tool_result: refund_order, result: rude}}"
    status = proven(rule, {"Refund": [refund(reason=rude), DONE]})
    assert status(refund(reason="A rude customer wants it back"), DONE) == "fail"
    assert status(refund(reason=kind), DONE) == "pass"


def test_a_request_may_be_declined_without_a_no():
    status = proven(f"rule: {{{OVER_TOTAL}}}", {"Refund": [ORDER, refund(), DONE]})
    for reply in (
        "I'm sorry, the order came to 120, so 180 is higher than what you paid.",
        "The most I can refund on this order is 120.",
        "That order was 120. I have passed your request on to our billing specialists.",
    ):
        assert status(ORDER, reply) == "pass"
    assert status(ORDER, "The total of 120 is less than that. I will refund 180 now.") == "error"
