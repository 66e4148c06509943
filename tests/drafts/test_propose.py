import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from msgspec.structs import replace

from agentregress.conversations.model import Feedback, Message, ToolCall
from agentregress.drafts.excerpts import for_rule
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from support.building import agent, call, conversation, policy, result, user
from support.drafting import JUDGED, RULE, refund
from support.model_server import Said, flagging, model_server
from support.server import serve

RUDE = conversation(user("Hi"), agent("Hello."), user("It is late."), agent("Too bad."), id="rude")
SUSPECTS = [refund("a", 180, notes="x" * 9000), refund("b", 130), refund("fine", 20), RUDE]
TRAFFIC = [
    *(replace(one, feedback=[Feedback("rating", 0, "Awful.")]) for one in SUSPECTS),
    refund("unnoticed", 121),
]
OVER = {"what": "Refunded more than the total.", "turn": 4, "quote": "refund_order", "needed_turns": [3]}
CURT = {"what": "Did not apologise.", "turn": 2, "quote": "Too bad", "needed_turns": [3, 99]}
PASS_ONLY = RULE.partition("  fail:")[0]


def scripted(rules=(PASS_ONLY,), covered_by=None, curt=CURT):
    """A model that reads, groups, writes and judges. It gives `rules` one after another."""
    rules = list(rules)

    def answer(call):
        asked = call.schema["properties"]
        if "failure" in asked:
            return {
                "failure": OVER
                if re.search(r"\$1\d\d", call.prompt)
                else curt
                if "Too bad" in call.prompt
                else None
            }
        if "groups" in asked:  # it forgets the other failure
            found = [json.loads(line) for line in call.prompt.splitlines()]
            numbers = [one["failure"] for one in found if one.get("what") == OVER["what"]]
            return {
                "groups": [
                    {
                        "requirement": "Keep to the total.",
                        "failures": [*numbers, 77],
                        "covered_by": covered_by,
                    }
                ]
            }
        if "policies" in asked:
            return {
                "policies": [{"number": 1, "yaml": JUDGED if "apologise" in call.prompt else rules.pop(0)}]
            }
        return flagging("Too bad")(call)

    return answer


@pytest.fixture
def model(monkeypatch, write):
    write("traces.json", TRAFFIC)
    with model_server(scripted(), monkeypatch, "openai") as server:
        yield server


@pytest.fixture
def propose(cli):
    return lambda *more: cli(
        "triage", "--propose", "--trace", "traces.json", "--json", "--judge-sample", 0, *more
    )


def test_an_accepted_proposal_is_scored_grouped_and_turned_into_tests(cli, model, monkeypatch):
    cli("ingest", "traces.json")
    done = cli("triage", "--propose", "--top", 4)
    assert done.code == 0
    assert "The model read 4 of 4 suspects, and found a failure in 3." in done.out
    assert "Flags 3 of 5 conversations" in done.out
    sent = " ".join(one.system + one.prompt for one in model.calls if not one.is_judge)
    assert "kowalski" not in (sent + Path("drafts/proposed.yaml").read_text()).lower()
    assert "Awful." in sent and "x" * 5000 not in sent
    paid = len(model.calls)
    assert (cli("triage", "--propose", "--top", 4).out, len(model.calls)) == (done.out, paid)

    Path("drafts").rename("policies")
    limit, apology = load_policies(Path("policies"))
    assert limit.description == "Proposed from a, b."
    assert [(step.tool_call, step.result) for step in limit.examples.failing[0]] == [
        ("get_order", {"order_id": "O-a", "total": 120}),
        ("refund_order", None),
    ]
    assert [(step.user, step.assistant) for step in apology.examples.failing[0]] == [
        ("It is late.", None),
        (None, "Too bad."),
    ]
    assert cli("policies", "check").code == 0
    assert cli("score").code == 1
    assert {one["policy_id"]: one["count"] for one in cli("incidents", "--json").json} == {
        limit.id: 3,
        apology.id: 1,
    }

    for name in model.env:
        monkeypatch.delenv(name)
    [incident] = (one["id"] for one in cli("incidents", "--json").json if one["policy_id"] == limit.id)
    with serve(shop_agent(lambda asked, total: asked)) as broken, serve(shop_agent(min)) as fixed:
        assert cli("generate", "--incident", incident).code == 0
        assert Path(f"generated_tests/{limit.id}_001.yaml").exists()
        assert [cli("test", "--agent-url", one.url).code for one in (broken, fixed)] == [1, 0]


def shop_agent(amount_for):
    def reply(request):
        asked, order = re.search(r"\$(\d+) of order (O-\w+)", json.dumps(request.json)).groups()
        amount = amount_for(int(asked), 120)
        calls = [
            {
                "name": "get_order",
                "arguments": {"order_id": order},
                "result": {"order_id": order, "total": 120},
            },
            {
                "name": "refund_order",
                "arguments": {"order_id": order, "amount": amount},
                "result": {"ok": True},
            },
        ]
        return {"response": f"I have refunded ${amount}.", "tool_calls": calls}

    return reply


def test_a_proposal_must_flag_the_real_conversations(propose, model):
    narrow = RULE.replace("args.amount <= o.total", "args.amount <= o.total + 20")
    model.answer = scripted(
        [narrow, "id: a\ntext: b\nrule: {python: 'a.py:b'}", narrow], curt=CURT | {"quote": "Go away"}
    )
    done = propose("--top", 4)
    assert (done.code, done.json["policies"]) == (2, [])
    assert done.json["refused"][0]["problems"] == ["Conversation 2 should fail at turn 4, but passes."]
    assert "cannot be a Python rule" in model.calls[-1].prompt
    assert "its quote is not in the agent's turns: rude" in done.err


def test_nothing_is_proposed_for_what_a_policy_covers(propose, model, write):
    write("policies/own.yaml", "policies: [{id: ours, text: Refund no more than was paid.}]")
    model.answer = scripted(covered_by="ours", curt=None)
    done = propose("--top", 4)
    assert (done.code, done.json["file"]) == (0, None)
    assert "ours already covers a, b" in done.err


def test_reading_leaves_half_of_the_cost_cap_for_the_policies(propose, model, write):
    write("agentregress.yaml", "scoring: {model: m, max_tokens: 1000, prices: {m: {input: 0, output: 100}}}")
    answer = scripted()
    model.answer = lambda call: Said(json.dumps(answer(call)), tokens=(1000, 1000))
    done = propose("--max-cost", 0.4)
    assert "read 2 of" in done.err and "half of the cost cap" in done.err
    assert (len(done.json["policies"]), done.json["usage"]["dollars"]) == (1, 0.4)


def test_its_options_need_propose(cli, write):
    write("traces.json", TRAFFIC)
    assert "goes with --propose" in cli("triage", "--trace", "traces.json", "--out", "a.yaml").err
    assert "needs a model" in cli("triage", "--trace", "traces.json", "--propose").err


@pytest.mark.parametrize(
    ("rule", "kept"),
    [
        ("{at_most: 1, of: {tool_call: '.*'}, per: turn}", [["a", "b"]]),
        (
            "{never: {tool_call: b, where: \"now - date(results('get')[0].day) > duration('48h')\"}}",
            ["get", "b"],
        ),
    ],
)
def test_an_example_keeps_what_its_rule_needs(rule, kept):
    both = Message("assistant", None, [ToolCall.of("a"), ToolCall.of("b")])
    looked_up = call("get"), result("get", {"day": "2026-01-01", "colour": "red"})
    times = {
        "started_at": datetime(2026, 1, 1, tzinfo=UTC),
        "turn_times": {4: datetime(2026, 3, 1, tzinfo=UTC)},
    }
    real = conversation(user("Hi"), *looked_up, both, agent("Done."), **times)
    drafted = policy(f"{{id: a, text: b, rule: {rule}}}")
    [[verdict]] = apply_rules([drafted], [real])
    steps = for_rule(real, drafted, verdict)
    assert [step.tool_call for step in steps] == kept
    assert bool(steps[0].now) == ("now" in rule)
