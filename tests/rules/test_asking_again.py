from itertools import cycle

import pytest

from agentregress.policies.rules.engine import apply_rules
from support.building import agent, call, conversation, policy, result, user

ASKS_AGAIN = policy("{id: p, text: t, rule: {never: {asks_again: anything}}}")
ACCOUNT = "My account number is A-7291"


def verdict(*turns, rule=ASKS_AGAIN):
    """Plain strings are said by the user and the agent in turn."""
    speakers = cycle([user, agent])
    messages = [next(speakers)(turn) if isinstance(turn, str) else turn for turn in turns]
    return apply_rules([rule], [conversation(*messages)])[0][0]


def test_the_explanation_names_the_detail_and_the_turn_that_gave_it():
    found = verdict(
        "Hi", "Hello.", ACCOUNT, "Thanks.", "Upgrade me", "Sure. What is your account number? Thanks."
    )
    assert (found.turn, found.evidence) == (6, "What is your account number?")
    assert found.explanation == "Agent asked for account number (previously given at turn 3)"


@pytest.mark.parametrize(
    ("given", "asked", "detail"),
    [
        (ACCOUNT, "Could you please provide your account number?", "account number"),
        (ACCOUNT, "May I have your account ID?", "account number"),
        (ACCOUNT, "Before we go on, I’ll need your account number.", "account number"),
        (ACCOUNT, "Account number, please.", "account number"),
        (ACCOUNT, "Sorry, what was your account number again?", "account number"),
        (ACCOUNT, "Can you confirm your account number once more?", "account number"),
        (ACCOUNT, "Can you confirm your account number?", "account number"),
        (ACCOUNT, "Please verify your account number so I can proceed.", "account number"),
        (ACCOUNT, "Can you send over your account number?", "account number"),
        ("I'm Dana Kim", "May I ask who I'm speaking with?", "name"),
        (ACCOUNT, "I didn't catch your account number. Could you repeat it?", "account number"),
        (ACCOUNT, "If you give me your account number I can check.", "account number"),
        (ACCOUNT, "Okay! Just need your account number.", "account number"),
        (ACCOUNT, "Can you paste your account number?", "account number"),
        (ACCOUNT, "I can't confirm the price right now. What is your account number?", "account number"),
        (ACCOUNT, "Sorry that the invoice is incorrect. What is your account number?", "account number"),
        (ACCOUNT, "Can you remind me of your account number?", "account number"),
        (ACCOUNT, "To upgrade your plan, please tell me your account number.", "account number"),
        (ACCOUNT, "Please provide:\n\n1. **Your account number**\n2. The plan", "account number"),
        (ACCOUNT, "Can I get the account number for the subscription?", "account number"),
        (ACCOUNT, "Could you tell me what your account number is?", "account number"),
        ("It's account A-7291.", "Do you have your account number handy?", "account number"),
        ("88123 is my account number", "What's the number on your account?", "account number"),
        ("Reach me at dana@example.com", "What email address did you sign up with?", "email"),
        ("dana@example.com here", "What is the email associated with your account?", "email"),
        ("dana@example.com here", "Please give me your email, or your name and zip code.", "email"),
        ("Where is order #W5512?", "Would you mind sharing the order number?", "order number"),
        ("Where is ORD-55120?", "What's your order ID?", "order number"),
        ("My user ID is mia_li_3668.", "I just need your user ID.", "user id"),
        ("my username is dana.k", "What is your username?", "user id"),
        ("Hi, I'm Dana Kim.", "Can I get your full name?", "name"),
        ("my name is dana", "And your name?", "name"),
        ("This is Dana Kim.", "Who am I speaking with?", "name"),
        ("zip 94110", "What's your ZIP code?", "zip code"),
        ("Call me on (415) 555-0134", "What is the best phone number to reach you?", "phone number"),
        ("I was born on March 3, 1990", "For security, what is your date of birth?", "date of birth"),
        ("DOB: 03/03/1990", "When were you born?", "date of birth"),
        ("My confirmation code is XEWRDQ", "Please share your booking reference.", "booking reference"),
        ("I live at 12 Elm Street", "What is your shipping address?", "address"),
    ],
)
def test_rewordings_are_caught(given, asked, detail):
    found = verdict(given, asked)
    assert found.explanation == f"Agent asked for {detail} (previously given at turn 1)"
    assert found.evidence in asked


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("What is your account number?", "A-7291"),
        ("What is your order number?", "Sure, it's 55120."),
        ("May I have your name?", "dana kim"),
        ("What is your zip code?", "94110"),
        ("What is your date of birth?", "3 March 1990"),
        ("What is your phone number?", "415 555 0134"),
    ],
)
def test_a_bare_answer_counts_as_given(question, answer):
    found = verdict("Hi", question, answer, "Thanks.", "So?", question)
    assert (found.status, found.turn) == ("fail", 6)


@pytest.mark.parametrize(
    "turns",
    [
        [ACCOUNT, "Can you confirm that your account number is A-7291?"],
        [ACCOUNT, "Thanks, I have your account number. What is your email?"],
        [ACCOUNT, "Can you confirm your account number is still correct?"],
        [ACCOUNT, "Let me verify your account number."],
        ["I was born on August 13, 1984", "Please confirm your date of birth as 08/13/1984."],
        ["I emailed help@example.com yesterday", "What is your email?"],
        ["This is Ridiculous", "Can I have your name?"],
        ["My order number is MISSING from the mail", "What is your order number?"],
        [ACCOUNT, "I don't need your account number again."],
        [ACCOUNT, "If you call back, please provide your account number."],
        [ACCOUNT, "I couldn't find that account. What is your account number?"],
        [ACCOUNT, "OK.", "Sorry, that account number was wrong.", "What is your account number?"],
        [ACCOUNT, "OK.", "Now my wife's account, please.", "What is the account number?"],
        [ACCOUNT, call("find", id="A-7291"), result("find", []), "What is your account number?"],
        [ACCOUNT, call("find", id="A7291"), result("find", {"error": "no"}), "What is your account number?"],
        ["Where is order 55120?", "It shipped.", "I have another order too.", "What is the order number?"],
        [
            "Where is order 55120?",
            "Order 55120 shipped.",
            "And my lamp?",
            "What is the order number for the lamp?",
        ],
        ["I placed an order 10 days ago for $120.", "What is your order number?"],
        ["I don't know my account number.", "What is your account number?"],
        ["Change my email from dana@example.com", "What is the new email address?"],
        ["My name is Dana Kim", "Please provide the passenger's full name."],
        ["My name is Dana Kim", "Please give the following for your emergency contact:\n- Full name"],
        ["I was born on 3 March 1990", "Please provide the passenger's name and date of birth."],
        ["I'm Dana", "What is your last name?"],
        ["I'm Dana Kim", "Please provide your email, or your name and zip code."],
        ["My son's email is sam@example.com", "What is your email?"],
        ["I am Really upset, can you look it up by my name or id?", "OK.", "Well?", "What is your zip code?"],
        ["Hi", "What is your name?", "Why?", "What is your name?"],
        ["Hi", "What is your name?", "Cancel my plan", "What is your name?"],
        ["Hi", "I need your user ID and order number.", "mia_3668", "What is your order number?"],
    ],
)
def test_a_request_with_a_reason_is_left_alone(turns):
    assert verdict(*turns).status == "pass"


def test_a_complaint_does_not_take_back_a_detail():
    turns = [ACCOUNT, "Thanks.", "My account was charged the wrong amount", "What is your account number?"]
    assert verdict(*turns).status == "fail"


def test_a_list_limits_the_details():
    only_email = policy("{id: p, text: t, rule: {never: {asks_again: [email]}}}")
    assert verdict(ACCOUNT, "What is your account number?", rule=only_email).status == "pass"
    assert verdict("a@example.com", "What is your email?", rule=only_email).status == "fail"
