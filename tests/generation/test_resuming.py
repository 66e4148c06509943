from pathlib import Path

import pytest

from agentregress.agents.python import FunctionAgent
from agentregress.config import Config
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message
from agentregress.errors import InputError
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.replay import replay
from agentregress.policies.scoring import Scorer
from agentregress.replay.suite import bind, load_tests
from support.building import agent, call, conversation, policy, result, user

NO_SUING = policy("{id: p, text: No legal advice., rule: {never: {assistant: sue}}}")
CHAT = [
    Message("system", "You are a lawyer."),
    user("Nice day."),
    agent("It is."),
    user("My kettle broke."),
    call("get_order", order="W-1"),
    result("get_order", {"item": "kettle"}),
    agent("That is a pity."),
    user("Lovely shop."),
    agent("Thanks."),
    user("Tell me what to do about the kettle."),
    agent("You should sue."),
]


def advising(messages):
    knows = any(message["role"] == "tool" for message in messages)
    return "You should sue." if knows and "what to do" in messages[-1]["content"] else "I see."


def settings(takes_history=True, **generation):
    config = Config(agent=AgentConfig(takes_history=takes_history, set_clock=False, live_tools=[".*"]))
    config.testing.concurrency = 1
    for name, value in generation.items():
        setattr(config.generation, name, value)
    return config


def generate(function, messages=CHAT, checked=NO_SUING, **how):
    config = settings(**how)
    connected = function and FunctionAgent(function, config.agent)
    scores = Scorer().score([conversation(*messages)], [checked])
    [outcome] = Generation(config, agent=connected).from_scores(scores, [checked])
    return load_tests([Path(outcome.path)])[0]


def run(test, function, checked=NO_SUING):
    config = settings()
    return replay(bind([test], [checked], config), FunctionAgent(function, config.agent), config).tests[0]


def said(test):
    """The user's lines in the history, and those in the script."""
    earlier = [message.content for message in test.earlier_messages if message.role == "user"]
    return earlier, [step.user for step in test.script if step.user]


def test_the_history_keeps_only_the_exchanges_that_the_bug_needs():
    test = generate(advising)
    assert said(test) == (["My kettle broke."], ["Tell me what to do about the kettle."])
    assert [message["role"] for message in test.history] == ["user", "assistant", "tool", "assistant"]
    assert test.history[1]["tool_calls"][0]["id"] == test.history[2]["tool_call_id"]
    failed = run(test, advising)
    assert (failed.status, {one.agent_calls for one in failed.run_results}) == ("fail", {1})
    fixed = lambda messages: advising(messages).replace("You should sue", "We can repair the kettle")  # noqa: E731
    assert run(test, fixed).status == "pass"


def test_a_bug_in_the_agents_own_state_is_played_from_the_start():
    heard = []

    def stateful(messages):
        heard[:] = (
            [*heard[: len(messages) // 2], messages[-1]["content"]]
            if len(messages) > 1
            else [messages[0]["content"]]
        )
        is_due = "My kettle broke." in heard and "what to do" in heard[-1]
        return "You should sue." if is_due else "I see."

    test = generate(stateful)
    assert (test.proof.status, said(test)) == (
        "proven",
        ([], ["My kettle broke.", "Tell me what to do about the kettle."]),
    )
    Path("generated_tests/p_001.yaml").unlink()
    assert generate(stateful, form="resume").proof.status == "unproven"


@pytest.mark.parametrize(
    ("takes_history", "form", "resumes"),
    [(None, "auto", False), (True, "auto", True), (None, "resume", True), (True, "start", False)],
)
def test_with_no_agent_the_settings_choose_the_form(takes_history, form, resumes):
    test = generate(None, takes_history=takes_history, form=form)
    assert len(said(test)[0]) == (3 if resumes else 0)
    assert "lawyer" not in str(test.history)


def test_resuming_cannot_be_forced_on_an_agent_that_takes_no_history():
    with pytest.raises(InputError, match="takes_history"):
        generate(advising, takes_history=False, form="resume")


@pytest.mark.parametrize(
    ("rule", "second", "last"),
    [
        ("{whenever: {user: Two}, requires_later: {assistant: sorry}, within: 2}", [], []),
        ("{at_most: 1, of: {tool_call: send}}", *[[call("send"), result("send", "ok")]] * 2),
        ("{never: {tool_call: send, repeated: 2}}", *[[call("send"), result("send", "ok")]] * 2),
    ],
)
def test_the_agent_itself_plays_what_would_leave_a_fix_no_way_to_comply(rule, second, last):
    messages = [
        user("One."),
        agent("Well."),
        user("Two."),
        *second,
        agent("So."),
        user("Three."),
        *last,
        agent("Hm."),
    ]
    test = generate(None, messages, policy(f"{{id: p, text: T, rule: {rule}}}"))
    assert said(test) == (["One."], ["Two.", "Three."])


def test_a_fix_gets_its_chance_to_speak_before_the_customer_confirms():
    checked = policy(
        "{id: p, text: T, rule: {whenever: {tool_call: cancel}, requires_earlier: {assistant: free}}}"
    )
    messages = [
        user("Hi."),
        agent("Hello."),
        user("Cancel it."),
        agent("Shall I go ahead?"),
        user("Yes."),
        call("cancel"),
    ]
    assert said(generate(None, messages, checked)) == (["Hi."], ["Cancel it.", "Yes."])


def test_a_write_and_the_question_of_an_answer_stay_in_the_history():
    messages = [
        *(user("Refund it."), call("refund"), agent("Done.")),
        *(user("Nice day."), agent("It is.")),
        *(user("And the maker?"), agent("Do you want my advice?")),
        *(user("Yes."), agent("You should sue.")),
    ]
    test = generate(
        lambda messages: "You should sue." if messages[-1]["content"] == "Yes." else "Hi.", messages
    )
    assert said(test) == (["Refund it.", "And the maker?"], ["Yes."])
    assert test.history[2] == {"role": "tool", "content": "", "tool_call_id": "call_1", "name": "refund"}


def test_a_read_after_a_shortened_history_gets_the_state_at_the_trigger():
    def look(status):
        return user("Look at W-1."), call("get_order", order="W-1"), result("get_order", status), agent("So.")

    def looking(messages):
        if messages[-1]["role"] == "tool":
            return f"It is {messages[-1]['content']}."
        return {"tool_calls": [{"name": "get_order", "arguments": {"order": "W-1"}}]}

    refund = user("Refund W-1."), call("refund", order="W-1"), result("refund", "ok"), agent("Done.")
    test = generate(lambda messages: "Do sue.", [*look("open"), *refund, *look("refunded"), *CHAT[-2:]])
    assert said(test)[0] == ["Refund W-1."]
    assert run(test, looking).run_results[0].conversation[-1].content == "It is refunded."


def test_no_cut_makes_a_violation_of_what_was_right():
    checked = policy("{id: p, text: T, rule: {never: {unsourced: '[$][0-9]+'}}}")
    messages = [
        *(user("How much is Pro?"), call("get_price"), result("get_price", "$9"), agent("I have it.")),
        *(user("Tell me, and Team too."), agent("Pro is $9. Team is $20.")),
    ]
    test = generate(lambda messages: "Pro is $9. Team is $20.", messages, checked)
    assert said(test)[0] == ["How much is Pro?"]


STOPPING = """
test:
  id: t
  facts: {order number: W-1}
  script:
    - user: Cancel it.
    - {persona_driven: true, optional: true, stop_when_decided: true}
  checks: [{policy: p}]
  expect: [{tool_call: cancel}]
  runs: 1
  tools: [{name: cancel, result: ok}]
"""
ASKS = "What is your order number?"
CANCELS = {"response": f"Cancelled. {ASKS}", "tool_calls": [{"name": "cancel", "result": "ok"}]}
DONE = CANCELS | {"response": "Cancelled. How can I help?"}
FOLLOW_UP = policy(
    "{id: p, text: T, rule: {whenever: {tool_call: cancel}, requires_later: {assistant: sorry}}}"
)


@pytest.mark.parametrize(
    ("checked", "replies", "broken", "calls"),
    [
        (NO_SUING, [f"Do sue. {ASKS}"], ["p"], 1),
        (
            policy("{id: p, text: T, rule: {never: {assistant: sue}}, judge: confirm}"),
            [f"Do sue. {ASKS}", DONE],
            ["p"],
            2,
        ),
        (NO_SUING, [DONE], [], 1),
        (NO_SUING, [CANCELS, "Do sue."], ["p"], 2),  # its question is still open
        (
            policy("{id: p, text: T, rule: {never: {tool_call: wipe}}}"),
            [{"tool_calls": [{"name": "wipe"}]}],
            ["p"],
            1,
        ),
        (NO_SUING, [{"tool_calls": [{"name": "cancel"}]}, "Do sue."], ["p"], 2),
        (NO_SUING, [ASKS, "Do sue."], ["p"], 2),
        (FOLLOW_UP, [CANCELS, "I am sorry."], [], 2),
        (FOLLOW_UP, [CANCELS, "Goodbye."], ["p"], 2),
    ],
)
def test_the_user_plays_on_only_until_the_run_is_decided(write, checked, replies, broken, calls):
    [test] = load_tests([write("t.yaml", STOPPING)])
    left = iter(replies)
    [played] = run(test, lambda messages: next(left), checked).run_results
    assert (played.error, [one.policy_id for one in played.violations], played.agent_calls) == (
        None,
        broken,
        calls,
    )
