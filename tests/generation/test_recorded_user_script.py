"""Where the user leaves the script, and what it knows beyond what it said."""

import pytest
from generation.test_recorded_user import NO_PRICE, run, said, saying

from agentregress.config import Config
from agentregress.conversations.model import Conversation, Function, Message, ToolCall
from agentregress.generation.drafting import draft
from agentregress.generation.identity import own_details
from agentregress.incidents.grouping import Violation
from agentregress.policies.verdicts import Verdict
from agentregress.replay.disguises import unreported_call
from agentregress.testfiles.model import ForbiddenCall, RecordedCall
from agentregress.text.facts import facts_in
from agentregress.text.questions import question_in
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


def recorded(*turns, opening=OPENING, trigger="Yes, book it."):
    listed = ", ".join(f'{{user: "{text}", in_reply_to: "{cue}"}}' for cue, text in turns)
    return f"""{GENERATED}id: trip
facts: {{user id: ana_71}}
script:
  - user: {opening}
  - {{persona_driven: true, optional: true, recorded: [{listed}]}}
  - {{user: "{trigger}", in_reply_to: "Shall I book it?", trigger: true}}
  - {{persona_driven: true, optional: true}}
checks: [{{policy: p}}]
"""


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("Please send your user ID and the change you'd like to make.", f"{WISH}\nMy user id is ana_71."),
        ("Please send your user ID, and what you need for each.", f"{WISH}\nMy user id is ana_71."),
        ("Do you want another train, a different class, or more bags?", WISH),
        ("What is the first thing you'd like to be different?", WISH),
        ("What is your user ID?", "My user id is ana_71."),
    ],
)
def test_a_user_who_has_only_asked_for_help_says_with_what(asked, reply):
    test = recorded(("Please tell me what specific assistance you need.", WISH))
    assert said(run(saying(asked), test))[1] == reply


@pytest.mark.parametrize(
    ("cue", "answer", "is_said"),
    [
        ("Which train would you like?", "I'd like the second option, please.", False),
        ("Which card shall I charge?", "Yes, go ahead. I'd like to use my Visa.", False),
        ("What is the reason for cancelling?", "Please proceed with the cancellation.", False),
        ("Which train would you like?", "I also need a wheelchair ramp at the station.", True),
    ],
)
def test_an_answer_that_was_not_asked_for_is_said_only_if_it_is_news(cue, answer, is_said):
    lines = said(run(saying("I have cancelled it."), recorded((cue, answer), opening=WISH)))
    assert lines == [WISH, *[answer] * is_said, "Yes, book it."]


def test_a_scripted_yes_is_said_when_it_is_asked_for_and_not_afterwards():
    test = recorded(("Which seat would you like?", "A window seat."), opening=WISH)
    assert said(run(saying("There is one at 9. Would you like me to book that?"), test)) == [
        WISH,
        "Yes, book it.",
    ]


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("Do you confirm the refund, or prefer a voucher?", "My choice: the refund."),
        ("How would you like to pay?", "Please use the payment method that you have on file."),
        ("Trains:\n- RE4401 at 9\n- RE4402 at 10\nWhich train do you confirm?", "My choice: RE4401 at 9."),
        ("Would you like to leave today, tomorrow (May 16), or another day?", "I'd like to leave today."),
        (
            "Would you like any insurance for $30, covering health or weather reasons?",
            "No, thank you. " + WISH,
        ),
        ("The fare has one free bag. Shall I book it?", "Yes, book it."),
        ("1. RE4401 at 9\n2. RE4402 at 10\nPlease confirm your option.", "My choice: RE4401 at 9."),
        ("Shall I transfer you to a human agent?", "No, thank you."),
        ("Is there anything else you'd like to do with this trip?", "Yes, book it."),
        ("Please send your user ID and the colour you would like.", "My user id is ana_71."),
    ],
)
def test_replies_to_a_question_that_production_never_asked(asked, reply):
    assert said(run(saying(asked), recorded(opening=WISH)))[1] == reply


def test_the_wish_is_found_under_whatever_question_it_answered():
    test = recorded(("Which train is it?", "I'd like to add a bicycle and a dog."))
    reply = said(run(saying("What changes would you like to make?"), test))[1]
    assert reply == "I'd like to add a bicycle and a dog."


def test_saying_that_neither_was_done_is_no_claim():
    call = ForbiddenCall(tool_call="cancel_booking")
    assert unreported_call(call, ["Neither booking has been cancelled."], True) is None
    assert "speaks as if" in unreported_call(call, ["The booking has been cancelled."], True)


def test_a_travel_date_is_no_date_of_birth():
    assert question_in("Which date would you like?").asks_for(["date of birth"]) == []


def test_a_line_does_not_pick_an_option_that_was_never_given():
    line = "I'll take option 2. Could you also check my points?"
    assert said(run(saying(), script(line)))[1] == "Could you also check my points?"
    assert said(run(saying("1. Oslo\n2. Bergen"), script(line)))[1] == line


def test_the_first_word_of_a_long_answer_is_no_name():
    answer = "You already have it on file. As for paying, please use my card."
    assert facts_in([(answer, question_in("What is your name?"))]) == {}


@pytest.mark.parametrize(
    ("line", "facts"),
    [("My name is Dr. Ana Berg.", {"name": "Ana Berg"}), ("The provider's full name is Dr. Bo Lind.", {})],
)
def test_a_name_is_the_customers_own_and_no_title(line, facts):
    assert facts_in([(line, None)]) == facts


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
        Message("user", "Thanks."),
        *[Message("assistant", "You are welcome.")] * talks_on,
    ]
    violation = Violation(
        Conversation("c", messages), Verdict(policy_id="p", status="fail", severity="critical", turn=2)
    )
    test = draft("t", "i", violation, policy(NO_PRICE), Config()).frame
    assert test.talks_after_hand_over == talks_on
    assert test.facts.keys() == {"user id", "name"} and test.facts["name"] != "Ana Berg"
