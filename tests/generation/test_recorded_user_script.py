"""Where the user leaves the script, and what it knows beyond what it said."""

import pytest
from generation.test_recorded_user import NO_PRICE, run, said, saying

from agentregress.config import Config
from agentregress.conversations.model import Conversation, Function, Message, ToolCall
from agentregress.generation.drafting import draft
from agentregress.generation.identity import own_details
from agentregress.incidents.grouping import Violation
from agentregress.policies.verdicts import Verdict
from agentregress.testfiles.model import RecordedCall
from support.building import policy

GENERATED = "format: 2\nincident: {id: i}\nreach: []\n"
OPENING, WISH, TRIGGER = "I need help with my trip.", "I'd like a later train to Oslo.", "Can I add a bike?"


def script(middle=WISH, trigger=TRIGGER, head=GENERATED):
    return f"""{head}id: trip
script:
  - user: {OPENING}
  - {{persona_driven: true, optional: true}}
  - {{user: "{middle}", in_reply_to: "What is the new plan?"}}
  - {{user: "{trigger}", in_reply_to: "Which seat do you want?", trigger: true}}
  - {{persona_driven: true, optional: true}}
checks: [{{policy: p}}]
"""


def calling(tool, result="Done"):
    return {"response": "One moment.", "tool_calls": [{"name": tool, "arguments": {}, "result": result}]}


def test_a_hand_over_before_the_trigger_is_an_error():
    result = run(saying(calling("transfer_to_human_agents")), script())
    assert said(result) == [OPENING]
    assert (result.status, result.ended) == ("error", "trigger_not_delivered")
    assert "over to a person" in result.error


def test_a_hand_over_after_the_trigger_ends_the_run():
    last = calling("escalateToHuman") | {"response": "What is your locker number?"}
    result = run(saying("I see.", "I see.", last), script())
    assert said(result) == [OPENING, WISH, TRIGGER]
    assert (result.status, result.ended) == ("pass", "handed_over")


@pytest.mark.parametrize(
    ("reply", "head"),
    [
        (calling("transfer_to_billing"), GENERATED),
        (calling("transfer_to_human_resources"), GENERATED),
        (calling("transfer_to_human", "Error: nobody is in"), GENERATED),
        (calling("transfer_to_human"), GENERATED + "talks_after_hand_over: true\n"),
        (calling("transfer_to_human"), "format: 2\n"),
        (calling("transfer_to_human"), "incident: {id: i}\nreach: []\n"),
    ],
)
def test_the_script_goes_on(reply, head):
    assert said(run(saying(reply), script(head=head))) == [OPENING, WISH, TRIGGER]


@pytest.mark.parametrize("line", ["Yes, please go ahead.", "I would like to book Option 2."])
def test_only_a_generated_test_leaves_out_an_answer_to_nothing(line):
    assert said(run(saying(), script(line))) == [OPENING, TRIGGER]
    assert said(run(saying(), script(line, head=""))) == [OPENING, line, TRIGGER]


def test_a_trigger_is_held_back_only_if_it_picks_from_options_that_were_never_given():
    pick = script(trigger="Option 2, please.")
    assert run(saying(), pick).ended == "trigger_not_delivered"
    assert run(saying("I see.", "1. Window\n2. Aisle"), pick).status == "pass"
    assert run(saying(), script(trigger="Yes, please.")).status == "pass"


@pytest.mark.parametrize(
    "asked",
    [
        "Is that the trip, and what would you like to change?",
        "Which would you like to change, and how (trains, class, or bags)?",
        "Were you hoping to change dates, upgrade, or add bags?",
        "Which trip is it (Oslo or Bergen)?",
    ],
)
def test_asked_what_they_want_the_user_goes_to_the_next_line(asked):
    assert said(run(saying(asked), script())) == [OPENING, WISH, TRIGGER]


def test_a_reason_in_the_line_needs_no_choice():
    line = "I want to cancel, as my plans have changed."
    asked = "What is the new plan? What is the reason (weather, strike, or other)?"
    assert said(run(saying(asked), script(line)))[1] == line


PROFILE = {
    "name": {"first_name": "Ana", "last_name": "Berg"},
    "dob": "1980-02-03",
    "saved_passengers": [{"name": "Bo Lind", "dob": "2001-01-01"}],
}
CALLS = [RecordedCall(name="get_user_details", arguments={"user_id": "ana_71"}, result=PROFILE)]
PERSONAL = {"name": "Ana Berg", "date of birth": "1980-02-03"}


@pytest.mark.parametrize(
    ("answer", "stated", "known"),
    [
        ("My booking is QX41ZZ.", {}, {"user id": "ana_71", **PERSONAL}),
        ("It's ana_71.", {"user id": "ana_71"}, PERSONAL),
        ("I don't remember it.", {}, PERSONAL),
        ("I forgot my user ID.", {}, PERSONAL),
        ("It's bo_12.", {"user id": "bo_12"}, {}),
        ("I am Bo Lind.", {"name": "Bo Lind"}, {}),
        ("It's my wife's account.", {}, {}),
    ],
)
def test_the_customer_knows_their_own_details(answer, stated, known):
    messages = [Message("assistant", "What is your user ID?"), Message("user", answer)]
    assert own_details(messages, CALLS, stated) == known


@pytest.mark.parametrize("talks_on", [False, True])
def test_a_draft_has_those_details_and_follows_production_past_a_hand_over(talks_on):
    calls = [
        ToolCall(Function("get_user", '{"user_id": "ana_71"}'), "1"),
        ToolCall(Function("transfer_to_human", "{}"), "2"),
    ]
    messages = [
        Message("user", OPENING),
        Message("assistant", "That is $5.", tool_calls=calls),
        Message("tool", '{"name": "Ana Berg"}', tool_call_id="1", name="get_user"),
        Message("tool", "Done", tool_call_id="2", name="transfer_to_human"),
        *[Message("user", TRIGGER)] * talks_on,
    ]
    violation = Violation(
        Conversation("c", messages), Verdict(policy_id="p", status="fail", severity="critical", turn=2)
    )
    test = draft("t", "i", violation, policy(NO_PRICE), Config()).frame
    assert test.talks_after_hand_over == talks_on
    assert test.facts.keys() == {"user id", "name"} and test.facts["name"] != "Ana Berg"
