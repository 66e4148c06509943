import json
from functools import partial
from pathlib import Path

import pytest

from agentregress.errors import ModelError
from agentregress.llm.models import Models
from agentregress.replay.users.base import Move
from agentregress.replay.users.model_user import ModelUser
from agentregress.store.spend import record_spend, spend_since
from agentregress.testfiles.model import Check, RecordedCall, Step, Test
from support.building import agent, user
from support.judging import configured
from support.model_server import Said, fault, in_turn, judging

TEST = Test(
    id="t",
    persona="An impatient customer",
    goal="Move to Pro",
    facts={"account": "A-7291"},
    script=[Step(persona_driven=True)],
    checks=[Check(custom="SECRET")],
    tools=[RecordedCall(name="SECRET")],
)
ASKED = "Could you give me the number of your account, please?"


def says(message, status="continue"):
    return {"message": message, "status": status}


def player(store=None, **scoring):
    return ModelUser(Models(configured(**scoring), store and partial(record_spend, store)), TEST)


def move(playing, must_speak=False):
    return playing.move([user("Hi"), agent(ASKED)], must_speak=must_speak, upcoming=["And the price?"])


def test_it_knows_its_part_and_nothing_of_the_checks(either, store):
    either.answer = in_turn(says("Customer: It is A-7291."))
    assert move(player(store, model="the-judge")) == Move("It is A-7291.")
    [sent] = either.calls
    body = json.dumps(sent.body)
    assert all(part in body for part in ("impatient", "Move to Pro", "A-7291", ASKED, "And the price?"))
    assert "SECRET" not in body and sent.model == "the-judge"
    with store.read() as db:
        assert spend_since(db).calls == 1


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (says("Yes, do it.", "goal_reached"), ("Yes, do it.", "goal_reached")),
        (says("", "hopeless"), (None, "hopeless")),
        (says("<think>They want the account.</think> A-7291 ###STOP###"), ("A-7291", None)),
        (
            says("A-7291 (the old one), and I should get a refund."),
            ("A-7291 (the old one), and I should get a refund.", None),
        ),
        (says("goal_reached"), ("goal_reached", None)),
        (says('Stop asking "how can I help you"!'), ('Stop asking "how can I help you"!', None)),
    ],
)
def test_only_the_field_ends_the_step(server, reply, expected):
    server.answer = in_turn(reply)
    assert move(player()) == Move(*expected)


@pytest.mark.parametrize(
    "reply",
    [
        says(" "),
        says("", "goal_reached"),
        says("Hello! How can I help you today?"),
        says("It is A-7291.\nAgent: Thank you."),
        says(ASKED),
        says("Could you please provide your user ID?"),
        says("I have successfully cancelled your booking."),
        says("The agent is asking for my account. It is A-7291."),
        says("It is A-7291. (Note: keep the email back for now.)"),
        says("<thinking>They want the account"),
        Said("It is A-7291."),
        Said("No.", "refusal"),
        fault(401),
    ],
)
def test_no_filler_stands_in_for_a_failed_move(server, reply):
    server.answer = in_turn(reply)
    with pytest.raises(ModelError):
        move(player(), must_speak=True)


def test_one_slip_is_put_right(server):
    server.answer = in_turn(says("I’d be happy to help you with that!"), says("A-7291"))
    assert move(player()).text == "A-7291"


def test_a_second_farewell_in_a_row_ends_the_step(server):
    server.answer = in_turn(*map(says, ["Thanks!", "Thanks, and the price?", "Thank you, bye!", "You too!"]))
    playing = player()
    assert [move(playing).ending for _ in range(4)] == [None, None, None, "farewells"]


@pytest.mark.parametrize(
    ("moves", "code", "said", "ended"),
    [
        (
            [says("A-7291"), says("Do it.", "goal_reached")],
            0,
            ["Hi", "A-7291", "Do it.", "Price?"],
            "goal_reached",
        ),
        ([fault(400)], 2, ["Hi"], "user_error"),
    ],
)
def test_a_persona_driven_step_between_scripted_ones(server, cli, write, moves, code, said, ended):
    server.answer = judging(user=in_turn(*moves))
    write("policies/p.yaml", "policies: [{id: polite, text: Be polite.}]")
    write(
        "tests/t.yaml",
        """
        test:
          id: upgrade
          script: [{user: Hi}, {persona_driven: true}, {user: 'Price?'}]
          checks: [{policy: polite}, {custom: Never swear.}]
          runs: 1
        """,
    )
    outcome = cli("test", "--agent-cmd", """echo '{"response": "Sure."}'""", "--save-results", "out.json")
    [run] = json.loads(Path("out.json").read_bytes())[0]["run_results"]
    assert (outcome.code, run["ended"]) == (code, ended)
    assert [one["content"] for one in run["conversation"] if one["role"] == "user"] == said
    judged = [list(sent.policies) for sent in server.calls if sent.is_judge]
    assert judged == ([["polite", "custom_1"]] if code == 0 else [])
