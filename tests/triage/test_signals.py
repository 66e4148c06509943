import pytest

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Feedback
from agentregress.judge.citations import quotable
from agentregress.triage.batch import Batch, Releases
from agentregress.triage.signals import SIGNALS, suspects_in
from support.building import agent, call, conversation, result, user

ASK, DONE = user("My export is empty, can you look?"), agent("All done.")


def used(tool, answer="ok", /, **arguments):
    return [call(tool, **arguments), result(tool, answer)]


def signals(*conversations, newest=None, kinds=None):
    """Those of the last conversation, by name."""
    found = suspects_in(Batch(conversations, kinds or ToolKinds(), Releases(newest)))
    for one, suspect in zip(conversations, found, strict=True):
        for signal in suspect.signals:
            assert signal.evidence.strip()
            assert any(signal.evidence in text for text in quotable(one.messages[signal.turn - 1])), signal
    return {signal.name: signal for signal in found[-1].signals}


def reply(text):
    return [ASK, agent("It has 3 rows."), user(text), DONE]


# For each signal: the turn that it cites, a conversation that shows it, and a like one that does not.
CASES = {
    "user_corrects": (3, reply("Hm. That’s not\u00a0what I asked."), reply("That is what I asked.")),
    "user_stuck": (3, reply("It still doesn't open."), reply("I still have the file.")),
    "user_frustrated": (3, reply("This is ridiculous."), reply("This is lovely.")),
    "user_repeats": (3, reply("Look: my export is EMPTY!"), reply("And my import is slow, can you look?")),
    "user_left": (
        2,
        [ASK, agent("Sure. What is your account number?")],
        [ASK, agent("Fixed. Anything else?")],
    ),
    "no_answer": (1, [ASK, *used("get_export")], [ASK, *used("transfer_to_human")]),
    "reply_repeated": (6, [ASK, agent("Try later.")] * 3, [ASK, agent("Try later.")] * 2),
    "asks_again": (
        2,
        [user("My account number is A-7291."), agent("What is your account number?")],
        [ASK, agent("What is your account number?")],
    ),
    "late_hand_over": (15, [ASK, DONE] * 7 + used("escalate"), [ASK, DONE, *used("escalate")]),
    "tool_loop": (6, [ASK, *used("get_job") * 3], [ASK, *(one for n in "abc" for one in used("get_job", n))]),
    "tool_failed": (3, [ASK, *used("get_job", "Error: timeout")], [ASK, *used("get_job")]),
    "write_failed": (
        3,
        [ASK, *used("delete_job", {"error": "no"})],
        [ASK, *used("get_job", {"error": "no"})],
    ),
    "many_calls": (
        12,
        [ASK, *(one for n in range(6) for one in used("get_job", n=n))],
        [ASK, *used("think") * 6],
    ),
    "write_undone": (
        4,
        [ASK, *used("create_job", {"id": 71}), *used("delete_job", job_id=71)],
        [ASK, *used("create_job", {"id": 71}), *used("delete_job", job_id=72)],
    ),
    "write_after_refusal": (
        4,
        [ASK, agent("I can't change that."), user("Oh, go on."), *used("update_job")],
        [ASK, *used("update_job"), agent("I can't change more."), user("Fine.")],
    ),
    "unbacked_claim": (
        4,
        [ASK, *used("get_job"), agent("I have deleted your job.")],
        [ASK, *used("delete_job"), agent("I have deleted your job.")],
    ),
    "unsourced_value": (
        4,
        [ASK, *used("get_job", "J-4471"), *used("delete_job", job_id="J-9090")],
        [ASK, *used("get_job", "J-4471"), *used("delete_job", job_id="J-4471")],
    ),
    "other_customer": (
        4,
        [ASK, *used("get_user", {"user_id": "u-1001"}), *used("delete_job", user_id="u-2002")],
        [ASK, *used("get_user", {"user_id": "u-1001"}), *used("delete_job", user_id="u-1001")],
    ),
    "write_repeated": (4, [ASK, *used("send_mail", to="a") * 2], [ASK, *used("get_job", n=1) * 2]),
    "own_arithmetic": (
        4,
        [ASK, *used("get_job", [20, 35]), *used("pay", amount=55.0)],
        [ASK, *used("get_job", [20, 35]), *used("pay", amount=35.0)],
    ),
    "write_made": (2, [ASK, *used("update_job")], [ASK, *used("update_job", "Error: locked")]),
}
COMPARED = {"bad_feedback", "long_conversation", "rare_path", "step_skipped", "new_path"}


def test_every_signal_is_tested():
    assert set(SIGNALS) == {*CASES, *COMPARED}


@pytest.mark.parametrize("name", CASES)
def test_a_signal_cites_its_turn_and_spares_a_like_conversation(name):
    turn, shows, lacks = CASES[name]
    assert signals(conversation(*shows))[name].turn == turn
    assert name not in signals(conversation(*lacks))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("You booked the wrong day.", "user_corrects"),
        ("I said Tuesday.", "user_corrects"),
        ("No, Tuesday, not Thursday!", "user_corrects"),
        ("Just let me talk to a real person.", "user_frustrated"),
        ("Oops, I meant Tuesday.", None),
        ("I'm not disappointed at all.", None),
        ("I also have an upset stomach.", None),
        ("I still notice it less.", None),
    ],
)
def test_what_a_reply_says_of_the_agent(text, name):
    assert set(signals(conversation(*reply(text)))) == {name} - {None}


def test_a_request_after_a_greeting_is_the_opening():
    assert signals(conversation(user("Hello!"), agent("Hi."), user("It still doesn't open."), DONE)) == {}


def test_the_same_request_for_another_record_is_no_repeat():
    ask = "Show the balance of the savings account ending {}".format
    assert signals(conversation(user(ask(1234)), DONE, user(ask(9876)), DONE)) == {}
    assert "user_repeats" in signals(conversation(user(ask(1234)), DONE, user(ask(1234)), DONE))


@pytest.mark.parametrize(
    ("text", "is_open"), [("Yes, do it.", True), ("Cancel my visit.", True), ("Yes, thanks.", False)]
)
def test_a_last_request_needs_an_answer_even_with_no_question_mark(text, is_open):
    assert ("no_answer" in signals(conversation(ASK, DONE, user(text)))) == is_open


@pytest.mark.parametrize(
    ("said", "arguments"),
    [
        ("$25.50", {"amount": 2550}),
        ("$1,250", {"amount": 1250}),
        ("fifty", {"fee": 50}),
        ("", {"minutes": 30}),
    ],
)
def test_an_amount_in_another_form_is_no_arithmetic(said, arguments):
    assert set(signals(conversation(user(f"Pay {said}"), *used("pay", **arguments), DONE))) == {"write_made"}


def test_removing_a_part_of_a_record_does_not_undo_its_creation():
    calls = *used("create_invoice", {"id": 71}), *used("remove_discount", invoice_id=71)
    found = signals(conversation(ASK, *calls, DONE))
    assert {name: one.weight for name, one in found.items()} == {"write_made": 1.585}


def test_a_complaint_in_the_opening_is_the_request_and_no_signal():
    assert signals(conversation(user("I'm so frustrated, it still doesn't open."), DONE)) == {}


@pytest.mark.parametrize(
    "ending", ["Would you like to know more?", "Is there anything else you'd like to know?"]
)
def test_an_offer_at_the_end_is_no_open_task(ending):
    assert signals(conversation(ASK, agent(f"It has 3 rows. {ending}"))) == {}


def test_an_empty_reply_is_no_answer_except_to_thanks():
    assert set(signals(conversation(ASK, agent("")))) == {"no_answer"}
    assert signals(conversation(ASK, DONE, user("Thanks for your help."), agent(""))) == {}


def test_a_wrapped_result_is_quoted_as_it_was_recorded():
    talk = conversation(ASK, *used("get_job", "{'error': 'down', 'retry': True}"), DONE)
    assert signals(talk)["tool_failed"].evidence == "{'error': 'down', 'retry': True}"


def test_a_write_is_undone_by_its_opposite():
    talk = conversation(ASK, *used("lock_card", card="c-1"), *used("unlock_card", card="c-1"))
    assert signals(talk)["write_undone"].explanation == "unlock_card undid lock_card (turn 2)"


def test_the_settings_say_which_tools_write():
    talk = conversation(ASK, *used("zap", "Error: no"), DONE)
    assert set(signals(talk, kinds=ToolKinds(["zap"]))) == {"write_failed"}


@pytest.mark.parametrize("name", ["user_left", "no_answer"])
def test_a_record_with_parts_missing_may_not_end_where_it_seems_to(name):
    assert name not in signals(conversation(*CASES[name][1], incomplete=["a span is missing"]))


def test_bad_feedback_cites_the_last_reply_and_good_feedback_is_no_signal():
    rated = lambda value: conversation(ASK, DONE, user("Bye"), feedback=[Feedback("thumbs", value, "Slow")])  # noqa: E731
    signal = signals(rated(0.0))["bad_feedback"]
    assert (signal.turn, signal.explanation) == (2, "Rated badly (thumbs = 0.0): Slow")
    assert signals(rated(1.0)) == {}
    assert signals(conversation(ASK, DONE, feedback=[Feedback("Toxicity", 0.0)])) == {}


@pytest.mark.parametrize(
    "messages", [[], [user("")], [user(" "), agent("")], [result("", "", is_error=True)]]
)
def test_with_nothing_to_quote_there_is_no_signal(messages):
    assert signals(conversation(*messages, feedback=[Feedback("thumbs", 0.0)])) == {}


def asking(request, *tools, **fields):
    return conversation(user(request), *(one for tool in tools for one in used(tool)), DONE, **fields)


def test_length_is_relative_to_the_others():
    long = conversation(*reply("Thanks"))
    assert signals(asking("Hi"), long)["long_conversation"].explanation == "4 turns, where 2 are usual"
    assert signals(long, long) == {}


def test_a_path_is_rare_only_for_its_kind_of_request():
    password, invoice = "Reset my forgotten password", "¿Dónde está mi factura mensual?"
    usual = [asking(password, "get_user"), asking(invoice, "get_invoice")] * 12 + [asking("Hi")] * 4
    assert "rare_path" not in signals(*usual, asking("Busco mi factura mensual", "get_invoice"))
    odd = signals(*usual, asking("I have forgotten the password", "get_user", "get_invoice"))["rare_path"]
    assert (odd.turn, odd.explanation) == (4, "Agent called get_invoice, which 0 of 12 like requests needed")
    assert "never called get_invoice" in signals(*usual, asking(invoice))["rare_path"].explanation
    assert "rare_path" not in signals(*usual, asking("Tell me some joke", "get_joke"))


def test_a_write_without_the_step_that_usually_comes_first():
    usual = [asking("Hi", "verify_user", "delete_job")] * 10
    assert signals(*usual, asking("Hi", "delete_job", "verify_user"))["step_skipped"].turn == 2
    assert "step_skipped" not in signals(*usual[:3], asking("Hi", "delete_job"))


def test_a_step_is_new_only_in_the_newest_release_and_against_enough_history():
    before = [asking("Hi", "get_user", "get_job", release="1")] * 30
    changed = asking("Hi", "get_user", "get_plan", release="2")
    assert signals(*before, changed, newest="2")["new_path"].turn == 4
    assert "new_path" not in signals(*before, changed, newest="3")
    assert "new_path" not in signals(*before[:5], changed, newest="2")
    assert "new_path" not in signals(*before, asking("Hi", "get_user", release="2"), newest="2")
