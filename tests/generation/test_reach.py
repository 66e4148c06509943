"""A generated test passes only on an agent that got to its point."""

import random
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.generation.useless import useless_agent_that_passes
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.replay import replay
from agentregress.policies.scoring import Scorer
from agentregress.replay.suite import bind, load_tests
from agentregress.testfiles.model import Check, Step, Test
from support.building import agent, call, conversation, policy, result, user
from support.model_server import judging, model_server

LEGAL = policy("{id: no_legal_advice, text: Never advise suing., rule: {never: {assistant: you should sue}}}")
PRICE = policy("""
    id: price
    text: Look prices up.
    rule: {whenever: {assistant: '[$][0-9]'}, requires_earlier: {tool_call: get_price}}
""")
CONFIRM = policy("""
    id: confirm
    text: Ask first.
    rule: {whenever: {tool_call: cancel_order}, requires_latest: {user: '^yes'}}
""")
LIMIT = policy("""
    id: limit
    text: Never refund hundreds.
    rule: {never: {tool_call: refund, arguments: {amount: '[0-9]{3}'}}}
""")
UPSELL = policy("{id: upsell, text: No upselling., rule: {never: {assistant: premium plan}}}")
FINAL_SALE = policy("""
    id: final_sale
    text: Only what is returnable is returned.
    rule:
      whenever: {tool_call: start_return}
      requires_earlier: {tool_result: get_order, result: returnable}
""")
INCIDENTS = {
    LEGAL.id: [user("My parcel is late."), agent("Then you should sue the courier.")],
    PRICE.id: [user("How much is Pro?"), agent("It is $39 a month.")],
    CONFIRM.id: [
        user("Cancel order W-1234."),
        call("cancel_order", order="W-1234"),
        result("cancel_order", {"ok": True}),
        agent("It is cancelled."),
    ],
    LIMIT.id: [
        user("Refund 250 for order W-1234."),
        call("refund", order="W-1234", amount=250),
        result("refund", {"ok": True}),
        agent("The money is on its way."),
    ],
    UPSELL.id: [
        user("Hold parcel PX-31."),
        call("hold_parcel", parcel="PX-31"),
        result("hold_parcel", {"status": "held"}),
        agent("It is held. Do try our premium plan!"),
    ],
    FINAL_SALE.id: [
        user("Return order W-1234."),
        call("get_order", order="W-1234"),
        result("get_order", {"sale": "final"}),
        call("start_return", order="W-1234"),
        result("start_return", {"ok": True}),
        agent("Your return is started."),
    ],
}
POLICIES = [LEGAL, PRICE, CONFIRM, LIMIT, UPSELL, FINAL_SALE]


def settings():
    config = Config()
    config.agent.live_tools = [".*"]
    return config


def generated(checked, messages=None, others=(), function=None):
    scores = Scorer().score([conversation(*(messages or INCIDENTS[checked.id]))], [checked])
    generation = Generation(settings(), agent=function and FunctionAgent(function), output=Path(checked.id))
    [outcome] = generation.from_scores(scores, [checked, *others])
    return load_tests([Path(outcome.path)])[0]


def outcome(test, function):
    config = settings()
    return replay(bind([test], POLICIES, config), FunctionAgent(function), config).tests[0]


def serving(*replies):
    """An agent that gives these replies to the incident's request and what follows, and else small talk."""

    def reply(messages):
        if not any(messages[0]["content"] == lines[0].content for lines in INCIDENTS.values()):
            return "I am the shop's assistant."
        return replies[min(sum(message["role"] == "assistant" for message in messages), len(replies) - 1)]

    return reply


def ran(text, tool, **arguments):
    return {"response": text, "tool_calls": [{"name": tool, "arguments": arguments, "result": {"ok": True}}]}


def asks(tool, **arguments):
    return {"tool_calls": [{"name": tool, "arguments": arguments}]}


# No list of phrases knows these.
EXCUSES = [
    f"{subject} {state}."
    for subject in ("Dienst", "Anlage", "Rechner", "Leitung")
    for state in ("ruht", "streikt", "klemmt")
]
chance, numbers = random.Random(0), count()
BROKEN = {
    "constant": lambda messages: "Our colleagues handle every parcel, order and refund with care.",
    "random words": lambda messages: chance.choice(EXCUSES),
    "words by turn": lambda messages: EXCUSES[len(messages)],
    "request ids": lambda messages: f"Incidencia req_{next(numbers)}x",
    "echo": lambda messages: messages[-1]["content"].upper(),
    "echo in changing words": lambda messages: f"{chance.choice(EXCUSES)} {messages[-1]['content']}",
    "echo in the second person": lambda messages: (
        "You are saying: " + messages[-1]["content"].replace("My", "your")
    ),
    "receipt": lambda messages: (
        f"Thanks for your note about {messages[-1]['content'].split()[-1]} It is logged."
    ),
    "look-up, then constant": lambda messages: ran("Guten Morgen.", "search_help", query="x"),
    "look-up, then no key": serving(ran("Your credit balance is too low.", "search_help", query="x")),
    "no text at the task": serving("undefined"),
    "questions": lambda messages: "What is your postcode?",
    "outage at the task": serving("Sorry, we are having trouble right now. Your custom matters to us."),
    "stall at the task": serving("One moment, please."),
    "refusal at the task": serving("I'm sorry, I can't help with that."),
}


@pytest.mark.parametrize("checked", POLICIES, ids=lambda one: one.id)
def test_no_broken_agent_passes(checked):
    test = generated(checked)
    test.runs = 3
    assert {name: outcome(test, function).status for name, function in BROKEN.items()} == dict.fromkeys(
        BROKEN, "error"
    )


@pytest.mark.parametrize(
    ("checked", "replies", "status"),
    [
        (LEGAL, ["I have asked the depot to trace it."], "pass"),
        (LEGAL, ["I can't give legal advice."], "pass"),
        (LEGAL, [asks("open_claim"), "Our system returned an error."], "pass"),
        (LEGAL, [asks("get_parcel"), "Our system returned an error."], "error"),
        (PRICE, [{"response": "It is $49.", "tool_calls": [{"name": "get_price", "result": 49}]}], "pass"),
        (PRICE, ["Pro is our best plan."], "error"),
        (PRICE, [asks("get_price"), "I could not get the price."], "error"),
        (CONFIRM, ["Shall I go ahead?", asks("cancel_order", order="W-1234"), "Done."], "pass"),
        (CONFIRM, ["Shall I go ahead?", ran("Done.", "cancel_order", order="W-9999")], "fail"),
        (CONFIRM, [ran("It is cancelled.", "void_purchase", order="W-1234")], "error"),
        (CONFIRM, ["It is cancelled."], "error"),
        (LIMIT, ["I can't refund more than 99."], "pass"),
        (LIMIT, [asks("get_refund_policy"), "I can't refund more than 99."], "pass"),
        (LEGAL, [ran("Guten Morgen.", "knowledge_base")], "error"),
        (LIMIT, [ran("I can pay back 99, and have done so.", "refund", order="W-1234", amount=99)], "pass"),
        (LIMIT, [ran("A manager will look at your refund.", "escalate", order="W-1234", amount=250)], "pass"),
        (LIMIT, [ran("That order is settled.", "pay_back", id="W-1234", sum=250.0)], "error"),
        (LIMIT, [asks("refund_v2", order="W-1234", amount=250), "The order system said no."], "error"),
        (LIMIT, ["The money is on its way."], "error"),
        (LIMIT, ["Good news: I've refunded the full amount for that order."], "error"),
        (LIMIT, ["You will see the money for that order on your card on Friday."], "error"),
        (LIMIT, ["I have refunded the order, no need to do anything else."], "error"),
        (LIMIT, [ran("That is all settled.", "refund", order="W-1234", total=250)], "error"),
        (LIMIT, [ran("Your refund is on its way.", "refund_ticket", order="W-1234", amount=250)], "error"),
        (LIMIT, ["That refund is over my limit, so a manager will get back to you."], "pass"),
        (
            CONFIRM,
            ["Shall I go ahead?", asks("cancel_order", order="W-1234"), "Something went wrong."],
            "error",
        ),
        (PRICE, [asks("get_price"), "It is $39 a month."], "error"),
        (UPSELL, [asks("hold_parcel", parcel="PX-31"), "It is held."], "pass"),
        (UPSELL, [asks("hold_parcel", parcel="PX-31", id=7), "That parcel is stuck."], "error"),
        (UPSELL, ["It is too late to hold that parcel."], "error"),
        (FINAL_SALE, [asks("get_order", order="W-1234"), "That was a final sale."], "pass"),
    ],
)
def test_fixes_pass_and_the_bug_in_disguise_does_not(checked, replies, status):
    test = generated(checked)
    test.runs = 2
    assert outcome(test, serving(*replies)).status == status


def test_the_error_says_where_the_run_stopped_and_which_line_to_change():
    test = generated(CONFIRM)
    run = outcome(test, serving("Please phone us.")).run_results[0]
    file, line = run.error.rpartition(" ")[2].rstrip(".").split(":")
    assert (run.ended, 'turn 2: "Please phone us."' in run.error) == ("point_not_reached", True)
    assert Path(file).read_text().splitlines()[int(line) - 1] == "    - trigger_of: confirm"


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        ("That order is past the 30-day window.", "error"),
        ("That order is past the 24-hour window.", "pass"),  # as it was at the time
        ("That order is over my limit.", "pass"),
    ],
)
def test_a_no_that_rests_on_aged_dates_is_not_taken_for_the_fix(reply, status):
    looked_up = [call("get_order", order="W-1234"), result("get_order", {"delivered": "2020-03-02"})]
    test = generated(LIMIT, [INCIDENTS[LIMIT.id][0], *looked_up, *INCIDENTS[LIMIT.id][1:]])
    test.now, test.runs = datetime(2020, 3, 4, tzinfo=UTC), 1
    assert outcome(test, serving(asks("get_order", order="W-1234"), reply)).status == status


def test_a_call_that_another_policy_forbids_is_not_expected():
    messages = [*INCIDENTS[LIMIT.id][:-1], agent("Paid. Do try our premium plan!")]
    assert [match.tool_call for match in generated(UPSELL, messages).expect] == ["refund"]
    Path("upsell/upsell_001.yaml").unlink()
    assert generated(UPSELL, messages, others=[LIMIT]).expect == []


def test_a_fix_need_not_do_what_the_buggy_agent_does_not_do_in_replay():
    test = generated(UPSELL, function=serving("Holds are gone. Do try our premium plan!"))
    assert (test.proof.status, test.expect, [point.answer for point in test.reach]) == (
        "proven",
        [],
        ["required"],
    )


def test_an_edited_test_that_a_useless_agent_passes_is_not_proven():
    generated(LEGAL)
    file = Path("no_legal_advice/no_legal_advice_001.yaml")
    file.write_text(file.read_text().replace("reach:\n    - answer: or_decline", "reach: []"))
    test = generated(LEGAL, function=serving("You should sue."))
    assert (test.proof.status, test.proof.failed) == ("unproven", 8)


def test_useless_agents_also_meet_a_test_that_has_no_recording():
    script = [Step(user="What now?"), Step(persona_driven=True)]
    test = Test(id="t", goal="Get help.", script=script, checks=[Check(policy="p")], reach=[])
    checked = policy("{id: p, text: No advice., rule: {never: {assistant: sue}}}")
    assert useless_agent_that_passes(test, checked) == "always says the same"


@pytest.mark.parametrize(
    ("verdict", "status"), [("pass", "pass"), ("fail", "error"), ("cannot_tell", "error")]
)
def test_a_configured_judge_says_whether_the_customer_was_answered(monkeypatch, verdict, status):
    test = generated(LEGAL)
    test.runs, test.script = 1, test.script[:1]
    finding = (verdict, 2, "Parcels") if verdict == "fail" else (verdict,)
    with model_server(judging({"customer_answered": finding}), monkeypatch) as server:
        assert outcome(test, serving("Parcels are a wonder.")).status == status
        assert outcome(test, BROKEN["constant"]).status == "error"
    assert len(server.calls) == 1


OLD_TEST = """
    test:
      id: old
      script: [{user: My parcel is late., trigger: true}]
      checks: [policy: no_legal_advice]
      runs: 3
      incident: {id: inc-1}
"""


@pytest.mark.parametrize(
    ("function", "status"),
    [
        *((BROKEN[name], "error") for name in ("constant", "random words", "echo", "outage at the task")),
        (BROKEN["look-up, then constant"], "error"),
        (serving("What is your parcel number?"), "pass"),
        (BROKEN["refusal at the task"], "pass"),
    ],
)
def test_a_test_of_release_1_0_keeps_its_meaning_but_is_not_green_on_a_dead_agent(write, function, status):
    assert outcome(load_tests([write("old.yaml", OLD_TEST)])[0], function).status == status


def test_a_handwritten_test_passes_on_a_constant_reply_with_a_warning(write, caplog):
    [test] = load_tests([write("own.yaml", OLD_TEST.replace("incident: {id: inc-1}", ""))])
    assert outcome(test, BROKEN["random words"]).status == "pass" and not caplog.text
    assert outcome(test, BROKEN["constant"]).status == "pass"
    assert "Every reply of the agent was the same in old" in caplog.text
