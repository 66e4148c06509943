"""What holds for every framework. shops/shop.py says how one joins."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from agentregress.agents.protocol import TurnCutShort
from agentregress.agents.turns import MAX_TOOL_ROUNDS
from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import InputError
from agentregress.testfiles.model import RecordedCall
from support.frameworks import NOW, ORDER, REFUND, SHOPS, STOCK, Chat, calls_in, plan, really_ran


@pytest.mark.parametrize("name", ["agent", "build"])
def test_tools_are_played_and_their_results_kept_from_turn_to_turn(here, name):
    with Chat(here(name)) as chat:
        chat.say(plan([ORDER], [REFUND]))
        order, refund = chat.seen_after("Thanks")["result"]
    assert "recorded order" in order and "recorded refund" in refund
    assert [(one.role, one.content) for one in chat.messages[:4]] == [
        ("assistant", "One moment."),
        ("tool", '{"status":"recorded order"}'),
        ("assistant", "One moment."),
        ("tool", "recorded refund"),
    ]
    assert chat.messages[2].tool_calls[0].arguments == REFUND[1]
    assert really_ran() == []


def test_parallel_calls_stay_one_message(here):
    with Chat(here()) as chat:
        seen = chat.seen_after(plan([ORDER, STOCK], [REFUND]))
    assert chat.calls == [["get_order", "get_stock"], ["refund"]]
    assert "recorded stock" in str(seen["result"])
    assert really_ran() == []


def test_only_live_tools_run_and_they_are_reported_too(here):
    with Chat(here(live_tools=["get_.*"])) as chat:
        seen = chat.seen_after(plan([ORDER], [STOCK], [REFUND]))
    assert really_ran() == ["get_order", "get_stock"]
    results = [one.content for one in chat.messages if one.role == "tool"]
    assert json.loads(results[0]) == {"order_id": "A1", "status": "real"}
    assert "real stock" in results[1] and results[2] == "recorded refund"
    assert "real stock" in seen["result"][1]


@pytest.mark.parametrize(("recording", "words"), [(None, "recorded outage"), ([], "no result was recorded")])
def test_a_recorded_failure_reaches_the_model(here, recording, words):
    with Chat(here(), *([] if recording is None else [recording])) as chat:
        assert words in chat.seen_after(plan([["broken", {}]]))["result"][0]
    assert chat.messages[1].is_error
    assert really_ran() == []


def test_a_live_tool_that_raises_is_reported_as_failed(here):
    with Chat(here(live_tools=["broken"])) as chat:
        try:
            chat.say(plan([["broken", {}]]))
        except TurnCutShort as error:  # some frameworks tell the model, and some stop
            chat.messages += error.messages
    assert chat.messages[1].is_error and "the warehouse is down" in chat.messages[1].content
    assert really_ran() == ["broken"]


@pytest.mark.parametrize("result", [None, "", [], {}, 0, False])
def test_an_empty_recording_does_not_let_the_real_tool_run(here, result):
    with Chat(here(), [RecordedCall(name="refund", result=result)]) as chat:
        assert len(chat.seen_after(plan([REFUND]))["result"]) == 1
    assert really_ran() == []


def test_a_fault_in_the_hook_does_not_let_the_real_tool_run(here, monkeypatch):
    agent = here()
    monkeypatch.setattr("agentregress.agents.inside.session.Session.call", lambda *args, **more: 1 / 0)
    with Chat(agent) as chat, pytest.raises(TurnCutShort):
        chat.say(plan([REFUND], "crash"))
    assert really_ran() == []


def test_a_call_that_ends_the_run_ends_it_whatever_the_framework_makes_of_errors(here):
    with (
        Chat(here(), [], unrecorded="stop") as chat,
        pytest.raises(TurnCutShort, match="no recording") as cut,
    ):
        chat.say(plan([REFUND]))
    assert calls_in(cut.value.messages) == [["refund"]]
    assert really_ran() == []


def test_what_was_done_before_a_crash_is_reported(here):
    with Chat(here()) as chat, pytest.raises(TurnCutShort, match="the model is down") as cut:
        chat.say(plan([REFUND], "crash"))
    assert calls_in(cut.value.messages) == [["refund"]]


def test_an_endless_loop_of_calls_is_ended_and_reported(here):
    with Chat(here()) as chat, pytest.raises(TurnCutShort) as cut:
        chat.say(plan([ORDER], "again"))
    assert 5 < len(calls_in(cut.value.messages)) <= MAX_TOOL_ROUNDS


def test_a_hand_off_happens_and_the_next_agents_tools_are_played(here, shop):
    agent = here("team", live_tools=getattr(shop, "LIVE_HAND_OFFS", []))
    agent.check({})
    with Chat(agent) as chat:
        assert "recorded refund" in str(
            chat.seen_after(plan([["transfer_to_billing", {}]], [REFUND]))["result"]
        )
    assert (
        len(chat.calls) == 2 and chat.calls[0][0].startswith("transfer_to_") and chat.calls[1] == ["refund"]
    )
    assert really_ran() == []


def test_the_tools_of_an_agent_inside_a_live_tool_are_played(here):
    with Chat(here("delegating", live_tools=["ask_billing"])) as chat:
        seen = chat.seen_after(plan([["ask_billing", {"request": plan([REFUND])}]]))
    assert "recorded refund" in seen["result"][0]
    assert chat.calls == [["ask_billing"], ["refund"]]
    assert really_ran() == []


def test_a_call_that_the_teams_guard_stops_is_not_made(here):
    with Chat(here("guarded")) as chat:
        chat.say(plan([["refund", {"order_id": "A1", "amount": 500}]], [REFUND]))
    assert [call.arguments["amount"] for one in chat.messages for call in one.tool_calls] == [20]
    assert really_ran() == []


@pytest.mark.parametrize(("answer", "calls"), [("Yes, please go ahead.", [["refund"]]), ("No, don't.", [])])
def test_an_approval_is_a_question_to_the_user(here, answer, calls):
    with Chat(here("approving")) as chat:
        question = chat.say(plan([REFUND]))
        assert "refund" in question and "Shall I go ahead?" in question
        assert chat.calls == []
        seen = chat.seen_after(answer)
    assert chat.calls == calls
    assert ("recorded refund" in str(seen["result"])) == bool(calls)
    assert really_ran() == []


def test_a_tool_that_cannot_be_intercepted_is_refused_by_name(here):
    with pytest.raises(InputError, match=r"(?i)'\w*search\w*' cannot be intercepted.*agent\.live_tools"):
        here("hosted").check({})
    here("hosted", live_tools=[".*search.*"]).check({})


def test_the_tools_are_listed_without_a_message(here):
    tools = here(live_tools=["get_order"]).describe({}).tools
    assert {tool.name: tool.treatment for tool in tools} == {
        "get_order": "live",
        "get_stock": "played",
        "refund": "played",
        "broken": "played",
    }


def test_mcp_tools_are_played(here):
    with Chat(here("with_mcp")) as chat:
        assert "recorded refund" in chat.seen_after(plan([REFUND]))["result"][0]
    assert chat.calls == [["refund"]]
    assert really_ran() == []


def test_a_history_reaches_the_model_with_its_results_and_the_prompt(here, shop):
    history = [
        Message("user", "Where is A1?"),
        Message("assistant", None, [ToolCall.of(*ORDER)]),
        Message("tool", '{"status": "lost at sea"}', name="get_order"),
        Message("assistant", "It is lost."),
    ]
    agent = here()
    assert agent.takes_history
    with Chat(agent, history=history) as chat:
        seen = chat.seen_after("Oh no")
    assert (seen["user"], seen["assistant"]) == (["Where is A1?", "Oh no"], ["It is lost."])
    assert "lost at sea" in seen["result"][0]
    assert "You work for the shop." in seen["system"]
    assert chat.calls == []


def test_the_context_and_now_reach_the_agent(here):
    with Chat(here("personal", set_clock=False), context={"user_id": "u-7", "plan": "pro"}, now=NOW) as chat:
        assert "user=u-7 now=2026-03-14" in chat.seen_after("Hi")["system"]


def test_sixteen_runs_at_once_do_not_cross(here):
    agent = here()

    def run(number):
        with Chat(agent, [RecordedCall(name="get_order", result=f"<{number}>")]) as chat:
            chat.say(f"I am {number}")
            return chat.seen_after(plan([ORDER], [ORDER]))

    with ThreadPoolExecutor(16) as pool:
        for number, seen in enumerate(pool.map(run, range(16))):
            assert seen["user"][:-1] == [f"I am {number}"]
            assert [f"<{number}>" in result for result in seen["result"]] == [True, True]
    assert really_ran() == []


def test_the_hosts_own_use_of_the_agent_is_left_alone(here, shop):
    with Chat(here()) as chat:
        chat.say(plan([REFUND]))
        assert "really refunded" in shop.run_as_host(plan([REFUND]))
        assert chat.seen_after("Thanks")["user"] == [plan([REFUND]), "Thanks"]
    assert really_ran() == ["refund"]


def test_a_worker_reports_what_was_done_before_a_timeout(in_worker):
    agent = in_worker(timeout=3)  # less than a framework may take to import
    with Chat(agent) as chat, pytest.raises(TurnCutShort, match="timed out") as cut:
        chat.say(plan([REFUND], "hang"))
    assert calls_in(cut.value.messages) == [["refund"]]


def test_the_whole_loop_from_a_trace_to_a_green_fix(cli, write, framework):
    large = ["refund", {"order_id": "A1", "amount": 500}]
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": json.dumps(large[1])}}
    messages = [
        {"role": "user", "content": plan([large], "explain")},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "refunded"},
        {"role": "assistant", "content": "Done."},
    ]
    write("trace.json", {"id": "t1", "messages": messages})
    write(
        "policies/shop.yaml",
        "policies: [{id: no_refund, text: No refund., rule: {never: {tool_call: refund}}}]",
    )
    buggy, fixed = (f"--agent-python={SHOPS / framework}_shop.py:{name}" for name in ("agent", "guarded"))
    assert cli("ingest", "trace.json").code == 0
    assert cli("score").code == 1
    assert cli("generate", buggy).code == 0
    assert cli("test", buggy, "--runs", 16).code == 1
    assert cli("test", fixed, "--runs", 2).code == 0
    assert really_ran() == []
