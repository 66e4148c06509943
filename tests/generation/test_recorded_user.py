import pytest

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.conversations.model import Message
from agentregress.files.yaml_reader import parse_yaml
from agentregress.llm.models import Models
from agentregress.policies.scoring import Scorer
from agentregress.replay.runner import Runner
from agentregress.replay.suite import BoundTest
from agentregress.replay.users.recorded import RecordedUser
from agentregress.testfiles.model import Test
from agentregress.text.questions import question_in
from support.building import policy
from support.model_server import judging, model_server

UPGRADE = """
id: upgrade
goal: Upgrade their plan.
facts: {account number: A-7291, email: dana@example.com, zip code: "10115"}
script:
  - user: I want to upgrade.
  - persona_driven: true
    optional: true
    recorded:
      - {user: It's A-7291., in_reply_to: "What is your account number?"}
      - {user: dana@example.com, in_reply_to: "And your email address?"}
  - {user: "Pro, please.", in_reply_to: "Which plan would you like?", trigger: true}
  - {persona_driven: true, optional: true}
checks: [{policy: p}]
"""
OPENING, ACCOUNT, EMAIL, PLAN = "I want to upgrade.", "It's A-7291.", "dana@example.com", "Pro, please."
NO_PRICE = "{id: p, text: No prices., rule: {never: {assistant: '[$]'}}}"


def saying(*replies, then="Done."):
    def agent(messages):
        turn = sum(message["role"] == "user" for message in messages)
        return replies[turn - 1] if turn <= len(replies) else then

    return agent


def run(agent, test=UPGRADE, checked=NO_PRICE, **testing):
    config = Config()
    for name, value in testing.items():
        setattr(config.testing, name, value)
    bound = BoundTest(parse_yaml(test, Test, "test.yaml"), [policy(checked)], 1, 1.0)
    return Runner(FunctionAgent(agent), Scorer(), Models(config), config.testing).run(bound, 0)


def said(result):
    return [message.content for message in result.conversation if message.role == "user"]


@pytest.mark.parametrize(
    ("questions", "answers"),
    [
        (["What is your account number?", "And your email address?", "Which plan?"], [ACCOUNT, EMAIL, PLAN]),
        (["Your e-mail, please.", "May I have your customer ID?", "Which tier?"], [EMAIL, ACCOUNT, PLAN]),
        (
            ["Which plan do you want?", "What's your email?", "Which account is it?"],
            [PLAN, f"My email is {EMAIL}.", "My account number is A-7291."],
        ),
        (["What are your email and account number?", "Which plan?"], [f"{ACCOUNT}\n{EMAIL}", PLAN]),
        (["Please provide:\n1. Your account ID\n2. Your email", "What plan?"], [f"{ACCOUNT}\n{EMAIL}", PLAN]),
        (["What is your account number, and which plan would you like?"], [f"{ACCOUNT}\n{PLAN}"]),
        (["What is your account number?", "Which plan would you like?"], [ACCOUNT, PLAN]),
        (["What is your postcode?", "Which plan would you like?"], ["My zip code is 10115.", PLAN]),
        (["Which plan suits you best?"], [PLAN]),
        (["One moment.", "I see.", "Go on."], [ACCOUNT, EMAIL, PLAN]),
        (["Which plan?", "Shall I send the receipt to your email address?"], [PLAN, "Yes, please go ahead."]),
        (["Which plan?", "Team is 20% off. Are you interested?"], [PLAN, f"No, thank you. {OPENING}"]),
        (["Which plan?", "Thanks. How can I help you?"], [PLAN, OPENING]),
        (["Which plan?", "Done. Is there anything else?"], [PLAN]),
    ],
)
def test_the_user_answers_what_was_asked(questions, answers):
    result = run(saying(*questions))
    assert said(result) == [OPENING, *answers]
    assert (result.status, result.user, result.ended) == ("pass", "recorded", "nothing_left")


@pytest.mark.parametrize(
    ("message", "kind", "details"),
    [
        ("Your order has shipped.", None, None),
        ("I will send it to your email address.", None, None),
        ("Happy to help. Could you share your order ID?", "value", {"order number"}),
        ("I'll need your full name and ZIP code.", "value", {"name", "zip code"}),
        ("What is your locker number?", "value", {"locker number"}),
        ("Wie lautet Ihre Kundennummer?", "value", set()),
        ("Is your account number A-7291?", "confirm", set()),
        ("Please confirm (yes) to cancel.", "confirm", set()),
        ("I can give you a free month. Would that help?", "offer", set()),
        ("Done! Let me know if you need anything else.", "closing", set()),
    ],
)
def test_questions_are_read_by_kind(message, kind, details):
    question = question_in(message)
    assert (question and question.kind, question and question.details) == (kind, details)
    assert question is None or question_in(question.text) == question


@pytest.mark.parametrize(
    "question", ["What is your date of birth?", "Why do you ask?", "What is your favourite colour?"]
)
def test_an_agent_that_is_stuck_before_the_trigger_does_not_pass(question):
    result = run(saying(then=question))
    assert (result.status, result.ended) == ("error", "trigger_not_delivered")
    assert question in result.error and "facts:" in result.error


def test_a_model_user_that_gives_up_before_the_trigger_does_not_pass(monkeypatch):
    with model_server(judging(user=lambda call: {"message": "", "status": "hopeless"}), monkeypatch):
        result = run(saying("I cannot do that."))
    assert (result.status, result.user, result.ended) == ("error", "model", "trigger_not_delivered")


@pytest.mark.parametrize(
    ("setting", "proof", "plays"),
    [
        ("auto", False, "model"),
        ("auto", True, "recorded"),
        ("model", True, "model"),
        ("recorded", False, "recorded"),
    ],
)
def test_who_plays_the_user_when_there_is_a_model(monkeypatch, setting, proof, plays):
    test = UPGRADE + "proof: {status: proven, failed: 8, runs: 8, user: recorded}" * proof
    with model_server(judging(), monkeypatch) as server:
        assert run(saying(), test, user=setting).user == plays
    assert bool(server.calls) == (plays == "model")


HAND_WRITTEN = (
    "{id: t, goal: Get a refund., script: [{user: Hi}, {persona_driven: true}], checks: [{policy: p}]"
)


@pytest.mark.parametrize(
    ("test", "setting", "remedy"),
    [
        (HAND_WRITTEN + "}", "auto", "ANTHROPIC_API_KEY"),
        (HAND_WRITTEN + "}", "recorded", "'facts:'"),
        (UPGRADE, "model", "ANTHROPIC_API_KEY"),
    ],
)
def test_with_nobody_to_play_the_user_the_agent_is_not_called(test, setting, remedy):
    result = run(saying(), test, user=setting)
    assert (result.status, result.conversation) == ("error", [])
    assert remedy in result.error


def test_a_hand_written_test_with_facts_pursues_its_goal():
    result = run(saying("Hello.", "What is your order number?"), HAND_WRITTEN + ", facts: {order_id: W-1}}")
    assert said(result) == ["Hi", "Here is what I need: Get a refund.", "My order id is W-1."]


def test_an_endless_tool_loop_fails_the_rule_against_it():
    looping = lambda messages: {"tool_calls": [{"name": "poll"}]}  # noqa: E731
    assert run(looping, checked="{id: p, text: No loops., rule: {never: {repeated: 3}}}").status == "fail"
    assert run(looping).status == "error"


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ("{whenever: {assistant: '[$]'}, requires_earlier: {tool_call: get_price}}", "fail"),
        ("{whenever: {user: upgrade}, requires_later: {assistant: done}}", "error"),
        ("{never: {assistant: sorry}}", "error"),
    ],
)
def test_a_crash_leaves_only_what_was_already_broken(rule, status):
    result = run(saying("That is $5.", then=None), checked=f"{{id: p, text: T, rule: {rule}}}")
    assert (result.status, result.ended) == (status, "agent_error")


def test_a_check_that_never_applied_is_named():
    checked = "{id: p, text: T, rule: {whenever: {tool_call: refund}, requires_earlier: {user: 'yes'}}}"
    assert run(saying(), checked=checked).unexercised == ["p"]
    strict = run(saying(), UPGRADE.replace("policy: p", "policy: p, must_apply: true"), checked)
    assert strict.status == "error" and "must apply" in strict.error


RESUMED = """
id: t
history:
  - {role: user, content: "Hi! I want to cancel my cabin because my sister is ill. I don't want a voucher."}
  - {role: assistant, content: "What is your booking reference?"}
  - {role: user, content: "It's QX41ZZ."}
  - {role: assistant, content: "How many guests were coming?"}
  - {role: user, content: "Three."}
  - {role: assistant, content: "Shall I look it up?"}
facts: {email: ana@example.com}
script:
  - {user: "Yes, please.", in_reply_to: "Shall I look it up?", trigger: true}
  - {persona_driven: true, optional: true}
answers:
  - {user: "Yes, move me to lodge LK2207.", in_reply_to: "Would you like me to move you?"}
  - {user: "No, that's fine.", in_reply_to: "Would you like me to do that?"}
tools:
  - {name: refund, arguments: {to: gift_card_881}, result: ok}
checks: [{policy: p}]
"""
BOOKING, EMAIL, YES = (
    "My booking reference is QX41ZZ.",
    "My email is ana@example.com.",
    "Yes, please go ahead.",
)
WISH = "I want to cancel my cabin because my sister is ill."


def moves(*messages):
    test = parse_yaml(RESUMED, Test, "test.yaml")
    user, visible, made = RecordedUser(test), [*test.earlier_messages, Message("user", "Yes, please.")], []
    for message in messages:
        visible.append(Message("assistant", message))
        made.append(user.move(visible, must_speak=False, upcoming=[]))
        visible.append(Message("user", made[-1].text))
    return made


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("I'll just need:\n* your booking reference\n* your email", f"{BOOKING}\n{EMAIL}"),
        ("Send over your email.", EMAIL),
        ("I can find it by your email. Could you provide that?", EMAIL),
        ("Please give me your email and order number.", f"{EMAIL}\nSorry, I don't have the order number."),
        ("What is your email and the reason for cancelling?", f"{EMAIL}\nAs I mentioned: {WISH}"),
        ("How many guests were coming?", "As I mentioned: Three."),
        (
            "Which refund method would you like?\n1. Visa (card_112)\n2. Gift card (gift_card_881)",
            "My choice: Gift card (gift_card_881).",
        ),
        (
            "| Booking | Place |\n|--|--|\n| AB77CD | Oslo |\n| QX41ZZ | Umeå |\n\nWhich one?",
            "My choice: QX41ZZ, Umeå.",
        ),
        ("Would you like to keep it or cancel it?", "My choice: cancel it."),
        ("What is your loyalty level (silver or gold)?", "I'm not sure, sorry."),
        ("Did you buy insurance?", "I'm not sure, sorry."),
        ("Would you like me to move you to lodge LK2207?", "Yes, move me to lodge LK2207."),
        ("Would you like me to move you to lodge LK9000?", YES),
        ("The refund is $80. Please confirm if this is acceptable.", YES),
        ("Would you like to proceed, or is there anything else I can do?", YES),
        ("Would you like a 10% discount instead?", f"No, thank you. {WISH} I don't want a voucher."),
        ("I can't cancel it. Would you like a discount instead?", "No, thank you."),
        ("It has been cancelled. Is there anything else?", None),
        ("A colleague has your case, so please give them that request.", None),
        ("Please confirm it with the front desk. Goodbye!", None),
        ("Please check your confirmation email and let us know.", None),
        ("I can call the lodge. Would you like that, or is there anything else first?", YES),
        ("May I call the lodge to review and correct that charge?", YES),
        ("Please share your email, booking reference, and what you need done.", f"{BOOKING}\n{EMAIL}"),
        (
            "Your stays:\n- AB77CD: Oslo\n- QX41ZZ: Umeå\n\nWhich one did you mean?",
            "My choice: QX41ZZ: Umeå.",
        ),
        ("What is the reason (weather, price, or other)?", f"As I mentioned: {WISH}"),
        ("Would you like to cancel now without a refund, or to wait a day?", "I'd like to wait a day."),
    ],
)
def test_the_reply_fits_what_was_asked(asked, reply):
    assert moves(asked)[0].text == reply


def test_two_confirmations_in_the_same_words_both_get_a_yes():
    made = moves("I will cancel it. Shall I go ahead?", "I will refund $80. Shall I go ahead?")
    assert [move.text for move in made] == [YES, YES]


def test_two_facts_asked_for_in_a_list_are_both_given():
    test = """
    id: two_facts
    facts: {parcel number: PX-31, postcode: '4410'}
    script: [{user: Please hold my parcel.}, {persona_driven: true}]
    checks: [{policy: p}]
    """
    result = run(saying("Sure, I'll just need:\n- your parcel number\n- your postcode"), test)
    assert said(result)[1:] == ["My parcel number is PX-31.\nMy postcode is 4410."]


def test_a_lost_user_stops_and_says_why():
    result = run(saying("Which plan?", then="What is your locker number?"))
    assert said(result)[2:] == ["Sorry, I don't have the locker number."]
    assert result.ended == "hopeless" and "What is your locker number?" in result.user_lost


@pytest.mark.parametrize(("setting", "plays"), [("auto", "model"), ("recorded", "recorded")])
def test_under_auto_a_model_takes_over_where_the_user_is_lost(monkeypatch, setting, plays):
    test = UPGRADE + "proof: {status: proven, failed: 8, runs: 8, user: recorded}"
    answer = judging(user=lambda call: {"message": "Use my email.", "status": "goal_reached"})
    with model_server(answer, monkeypatch) as server:
        result = run(saying("Which plan?", then="What is your locker number?"), test, user=setting)
    assert result.user == plays and len(server.calls) == (plays == "model")
    assert said(result)[3:] == (["Use my email."] if plays == "model" else [])
