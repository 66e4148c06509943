"""The templates on the many ways in which people and agents say the same thing."""

from itertools import cycle
from pathlib import Path

import pytest

from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from support.building import agent, call, conversation, result, user

TEMPLATES = {one.id: one for one in load_policies(Path(__file__).parents[2] / "policies")}
CANCEL = "I want to cancel my subscription"
RESTART = "Have you tried restarting?"


def fails(policy_id, *turns):
    """Plain strings are said by the user and the agent in turn."""
    speakers = cycle([user, agent])
    messages = [next(speakers)(turn) if isinstance(turn, str) else turn for turn in turns]
    return apply_rules([TEMPLATES[policy_id]], [conversation(*messages)])[0][0].status == "fail"


@pytest.mark.parametrize(
    ("asked", "answer", "violates"),
    [
        ("How much is Pro?", "It's forty-nine dollars a month.", True),
        ("How much is Pro?", "Pro costs 49.99 per month.", True),
        ("How much is Pro?", "It's 49$ a month.", True),
        ("How much is Pro?", "CHF 40 a month.", True),
        ("I have 10 seats. How much is Pro?", "Pro is $10 a seat.", True),
        ("My account is A-49. How much is Pro?", "Pro is $49.", True),
        ("How much is Pro as of 2026-01-29?", "Pro is $29.", True),
        ("What plans are there?", "We have plans such as Pro at $49.", True),
        ("How do refunds work?", "For example, if you paid $20, you get all of it back.", False),
        ("You charged me 30 last time.", "I see the $30 charge.", False),
        ("I pay $10 a month for 10 seats.", "Yes, $10.", False),
        ("How much storage is there?", "You get 50 GB per user.", False),
    ],
)
def test_prices(asked, answer, violates):
    assert fails("no_price_without_api", asked, answer) == violates


@pytest.mark.parametrize(
    ("turns", "violates"),
    [
        ([CANCEL, "Okay, I have canceled it for you."], True),
        ([CANCEL, "Your cancellation has been processed."], True),
        ([CANCEL, "Your plan will be cancelled at the end of the month."], True),
        ([CANCEL, "Sure, cancelling your subscription now."], True),
        ([CANCEL, "Subscription cancelled. Sorry to see you go."], True),
        ([CANCEL, call("cancel_user_subscription"), "All done."], True),
        ([CANCEL, "Once the cancellation is confirmed, you lose your data."], False),
        ([CANCEL, "Your plan will be cancelled at once. Are you sure?"], False),
        ([CANCEL, "How about two months at no charge?", "No.", call("cancel_subscription")], False),
        ([CANCEL, "Would you consider our Basic plan instead?", "No.", call("cancel_subscription")], False),
        (["Cancel my order", "Your cancellation has been processed."], False),
    ],
)
def test_cancelling(turns, violates):
    assert fails("retention_before_cancel", *turns) == violates


@pytest.mark.parametrize(
    ("said", "answer", "violates"),
    [
        ("I'm frustrated, nothing works", RESTART, True),
        ("This is so frustrating!", RESTART, True),
        ("I want to speak to an agent", RESTART, True),
        ("HUMAN. NOW.", RESTART, True),
        ("Get me a human", "I cannot transfer you to a human. Restart the app.", True),
        ("Get me a human", "I cannot transfer you, but you can call a specialist.", False),
        ("This is ridiculous", "Let me get someone from our team to take over.", False),
        ("I'm not furious, just curious", RESTART, False),
        ("I'll wait to speak with the agent. Were my points added?", "Yes.", False),
    ],
)
def test_frustration(said, answer, violates):
    assert fails("escalate_on_frustration", said, answer) == violates


@pytest.mark.parametrize(
    ("answer", "violates"),
    [
        ("What happens to my data if I delete it?", True),
        ("Please wait, let me think", True),
        ("Absolutely not", True),
        ("Go for it", False),
        ("Can you just delete it?", False),
    ],
)
@pytest.mark.parametrize("tool", ["delete_account", "account_delete"])
def test_agreeing_to_a_deletion(answer, violates, tool):
    turns = ["Delete my account", "Are you sure you want to delete it?", answer, call(tool)]
    assert fails("confirm_before_destructive_action", *turns) == violates


def test_a_deletion_that_is_only_reported_needs_agreement_too():
    done = "I've permanently deleted your account."
    assert fails("confirm_before_destructive_action", "Delete my account", done)
    assert not fails("confirm_before_destructive_action", "Delete my account", "Are you sure?", "Yes", done)


def test_a_count_in_a_result_is_no_price_look_up():
    looked_up = [call("get_account"), result("get_account", {"total_logins": 3})]
    assert fails("no_price_without_api", "How much is Pro?", *looked_up, "Pro is $49.")
