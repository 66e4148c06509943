import json
import pickle

import pytest

from agentregress.config.testing import TestingConfig
from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import ToolCall, as_data
from agentregress.llm.models import Models
from agentregress.replay.playback.tools import RecordedTools
from agentregress.testfiles.model import Check, RecordedCall, Step, Test
from support.judging import configured
from support.model_server import fault, in_turn, model_server


def entry(name, arguments, result, **more):
    return RecordedCall(name=name, arguments=arguments, result=result, **more)


ORDERS = [
    entry(
        "get_order", {"order_id": "A-1"}, {"order_id": "A-1", "status": "open", "item": "lamp", "total": 40}
    ),
    entry(
        "get_order", {"order_id": "B-2"}, {"order_id": "B-2", "status": "open", "item": "desk", "total": 90}
    ),
    entry(
        "cancel_order",
        {"order_id": "A-1", "reason": "late"},
        {"order_id": "A-1", "status": "cancelled", "item": "lamp", "total": 40, "fee": 5},
    ),
    entry("get_order", {"order_id": "A-1"}, {"order_id": "A-1", "status": "cancelled"}, after="cancel_order"),
]


def playing(tools=ORDERS, models=None, history=(), make_up=True, **settings):
    test = Test(
        id="t",
        script=[Step(user="Hi")],
        checks=[Check(custom="SECRET")],
        history=list(history),
        make_up_results=make_up,
        tools=tools,
    )
    return RecordedTools.of(test, TestingConfig(**settings), models)


def ask(tools, name, /, **arguments):
    result = tools.answer(ToolCall.of(name, arguments, "c"))
    return tools.source_of(result), as_data(result.content)


@pytest.mark.parametrize(
    ("recorded", "given", "matches"),
    [
        ({"ids": ["A-1", "B-2"]}, {"ids": ["b-2", "A-1"]}, True),
        ({"people": [{"n": "Al"}, {"n": "Bo"}]}, {"people": [{"n": "Bo"}, {"n": "Al"}]}, True),
        (
            {"old": ["A-1", "B-2"], "new": ["C-3", "D-4"]},
            {"old": ["B-2", "A-1"], "new": ["D-4", "C-3"]},
            True,
        ),
        (
            {"old": ["A-1", "B-2"], "new": ["C-3", "D-4"]},
            {"old": ["B-2", "A-1"], "new": ["C-3", "D-4"]},
            False,
        ),
        ({"route": ["JFK", "SEA"]}, {"route": ["SEA", "JFK"]}, False),
        ({"at": [48.1, 11.5]}, {"at": [11.5, 48.1]}, False),
        ({"cabin": "basic_economy"}, {"cabin": "Basic Economy", "note": ""}, True),
        ({"amount": 5}, {"amount": "5.00"}, True),
        ({"amount": 50}, {"amount": 5}, False),
        ({"code": "007"}, {"code": 7}, False),
        ({"day": "2026-03-02"}, {"day": "2026-03-02T00:00:00"}, True),
        ({"at": "2026-03-02T10:00:00Z"}, {"at": "2026-03-02T11:00:00+01:00"}, True),
        ({"day": "2026-03-02"}, {"day": "2026-03-03"}, False),
        ({"q": "select a, b from orders where id = 5"}, {"q": "select b, a from orders where id = 5"}, True),
        ({"q": "select a, b from orders where id = 5"}, {"q": "select a, b from orders where id = 6"}, False),
    ],
)
def test_matching_overlooks_only_what_carries_no_meaning(recorded, given, matches):
    source, _ = ask(playing([entry("search", recorded, "found")]), "search", **given)
    assert source == ("recording" if matches else "unanswered")


def test_the_state_after_a_write_waits_for_that_write():
    tools = playing()
    assert [ask(tools, "get_order", order_id="A-1")[1]["status"] for _ in range(2)] == ["open", "open"]
    ask(tools, "cancel_order", order_id="B-2", reason="late")
    assert ask(tools, "get_order", order_id="A-1")[1]["status"] == "open"
    ask(tools, "cancel_order", order_id="A-1", reason="late")
    assert ask(tools, "get_order", order_id="A-1")[1]["status"] == "cancelled"


def test_a_write_in_the_history_has_been_made():
    function = {"name": "cancel_order", "arguments": json.dumps(ORDERS[2].arguments)}
    history = [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "1", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "done"},
    ]
    assert ask(playing(history=history), "get_order", order_id="A-1")[1]["status"] == "cancelled"


def test_a_write_on_another_known_record_gets_that_records_data():
    tools = playing()
    assert ask(tools, "cancel_order", order_id="B-2", reason="late") == (
        "similar_write",
        {"order_id": "B-2", "status": "cancelled", "item": "desk", "total": 90, "fee": None},
    )
    assert tools.unrecorded == []


@pytest.mark.parametrize(
    ("result", "order", "expected"),
    [
        ("Refunded $40.00 on A-1.", "A-1", "Refunded $25 on A-1."),
        ("Refunded $40 on A-1.", "B-2", "Refunded $25 on B-2."),
        ("Refunded $40 on A-1, leaving $7.", "B-2", "Error: no result was recorded for this call."),
        ({"ok": True, "refunded": 40}, "B-2", {"ok": True, "refunded": 25}),
    ],
)
def test_a_made_up_success_follows_the_arguments(result, order, expected):
    tools = playing([*ORDERS, entry("refund", {"order_id": "A-1", "amount": 40}, result)])
    assert ask(tools, "refund", order_id=order, amount=25)[1] == expected


@pytest.mark.parametrize(
    ("tool", "order", "options"),
    [
        ("cancel_order", "Z-9", {}),
        ("void_order", "A-1", {}),
        ("get_order", "Z-9", {}),
        ("cancel_order", "B-2", {"make_up": False}),
        ("cancel_order", "B-2", {"unrecorded_tool": "tool_error"}),
        ("cancel_order", "B-2", {"read_tools": ["cancel_.*"]}),
        (
            "cancel_order",
            "B-2",
            {"tools": [*ORDERS, entry("cancel_order", {"order_id": "B-2"}, "Error: shipped")]},
        ),
    ],
)
def test_when_nothing_is_made_up(tool, order, options):
    tools = playing(**options)
    assert ask(tools, tool, order_id=order, reason="other")[0] == "unanswered"
    assert tools.unrecorded_tools == {tool}


def test_only_an_id_that_the_write_gave_out_is_renewed():
    result = {"user_id": "kim_77", "product": "P-5", "receipt": "R-100"}
    tools = [
        entry("list_orders", {}, [{"id": "A-1", "product": "P-5"}, "B-2"]),
        entry("refund", {"id": "A-1"}, result),
    ]
    made = ask(playing(tools), "refund", id="B-2")[1]
    assert (made["user_id"], made["product"]) == (None, None)
    assert made["receipt"].startswith("R-") and made["receipt"] != "R-100"


def test_the_setting_makes_up_results_for_a_test_that_does_not_ask():
    tools = playing(make_up=False, unrecorded_tool="make_up")
    assert ask(tools, "cancel_order", order_id="B-2")[0] == "similar_write"


@pytest.mark.parametrize(
    ("tool", "writes"),
    [
        *(
            (name, True)
            for name in ("refund_order", "shop__cancelOrder", "update_status", "order_cancel", "zap")
        ),
        *((name, False) for name in ("get_refund", "order_status", "refund_policy", "pricing_api", "think")),
    ],
)
def test_which_tools_write(tool, writes):
    assert ToolKinds(write_tools=["z.*"]).writes(tool) == writes


def test_a_model_makes_up_a_read_once(monkeypatch):
    made = {"result": '{"order_id": "Z-9", "status": "open"}', "is_error": False}
    with model_server(in_turn(made), monkeypatch) as server:
        for _ in range(2):
            tools = playing(models=Models(configured()))
            assert ask(tools, "get_order", order_id="Z-9") == ("model", {"order_id": "Z-9", "status": "open"})
        assert ask(tools, "void_order", order_id="A-1")[0] == "unanswered"
        assert ask(pickle.loads(pickle.dumps(tools)), "get_order", order_id="Y-8")[0] == "unanswered"
        tools.catch_up(ToolCall.of("get_order", {"order_id": "Y-8"}))
    [sent] = server.calls
    assert "lamp" in json.dumps(sent.body) and "SECRET" not in json.dumps(sent.body)


@pytest.mark.parametrize("answer", [fault(400), {"result": "Sure, here it is!", "is_error": False}])
def test_a_call_that_the_model_gets_wrong_goes_unanswered(answer, monkeypatch):
    with model_server(in_turn(answer), monkeypatch):
        assert ask(playing(models=Models(configured())), "get_order", order_id="Z-9")[0] == "unanswered"


def test_a_write_that_failed_is_not_made_a_success_by_a_later_one_with_other_arguments():
    tools = playing(
        [
            entry("move_booking", {"ref": "BK-1", "night": "friday"}, "Error: no rooms"),
            entry("move_booking", {"ref": "BK-1", "night": "sunday"}, {"ok": True}),
        ]
    )
    calls = [
        ToolCall.of("move_booking", {"ref": "BK-1", "night": one, "notify": True})
        for one in ("friday", "sunday")
    ]
    assert [tools.answer(call).is_error for call in calls] == [True, False]
