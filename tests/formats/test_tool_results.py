"""A rule sees one shape of a tool result, however it came."""

import json
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from uuid import UUID

import pytest
from mcp.types import CallToolResult, ImageContent, TextContent
from pydantic import BaseModel

from agentregress.conversations.model import Message, ToolCall, as_data, as_text
from agentregress.conversations.tool_results import plain_result
from agentregress.replay.playback.tools import RecordedTools
from agentregress.testfiles.model import RecordedCall

VALUE = {"cancelled": False, "refund": None, "note": "it's late"}
TEXT = json.dumps(VALUE)
BLOCKS = [{"type": "text", "text": TEXT}]
LANGCHAIN = {"content": TEXT, "type": "tool", "name": "cancel", "tool_call_id": "c1", "artifact": {"raw": 1}}
RESPONSE = {"name": "cancel", "response": VALUE}
PRINTED_RESPONSE = f"function_response=FunctionResponse(\n  name='cancel',\n  response={VALUE}\n)"
MCP = CallToolResult(content=[TextContent(type="text", text=TEXT)])


class Outcome(BaseModel):
    cancelled: bool
    refund: float | None
    note: str


@dataclass
class Declined:
    id: int


class State(Enum):
    OPEN = "open"


def plain(result):
    return plain_result(Message("tool", as_text(result), name="cancel"))


SHAPES = [
    str(VALUE),
    json.dumps(TEXT),
    str(Outcome(**VALUE)),
    LANGCHAIN,
    str(LANGCHAIN),
    {**LANGCHAIN, "content": str(VALUE)},
    {**LANGCHAIN, "content": BLOCKS},
    {"type": "tool", "data": LANGCHAIN},
    {"lc": 1, "type": "constructor", "id": ["langchain", "ToolMessage"], "kwargs": LANGCHAIN},
    {"graph": None, "update": {"messages": [LANGCHAIN]}, "resume": None, "goto": []},
    {"update": {"messages": [LANGCHAIN], "cart": ["A1"]}, "goto": "checkout"},
    {"messages": [LANGCHAIN]},
    {"id": "i", "output": TEXT, "type": "function_call_output", "call_id": "c1", "caller": None},
    f"FunctionResponse(\n  id='c1',\n  name='cancel',\n  response={VALUE}\n)",
    f"content={TEXT!r} name='cancel' tool_call_id='c1'",
    f"ToolMessage(content={str(VALUE)!r}, name='cancel', tool_call_id='c1')",
    BLOCKS,
    BLOCKS[0],
    MCP.model_dump_json(),
    MCP.model_dump_json(by_alias=True),
    str(MCP),
    repr(MCP),
    str(MCP.content),
    {"content": [], "structuredContent": VALUE},
    {"result": {"content": BLOCKS, "isError": False}},
    {"return_value": VALUE, "content": None, "metadata": {"cache": "miss"}, "kind": "tool-return"},
    f"ToolReturn(return_value={VALUE}, metadata={{'cache': 'miss'}})",
    {"tool_name": "cancel", "content": VALUE, "tool_call_id": "c1", "part_kind": "tool-return"},
    {"call_id": "c1", "output": str(VALUE), "type": "function_call_output"},
    {"type": "tool_result", "tool_use_id": "c1", "content": BLOCKS},
    {"toolUseId": "c1", "status": "success", "content": [{"json": VALUE}]},
    {"status": "success", "content": [{"text": str(VALUE)}]},
    {"type": "json", "value": VALUE},
    {"id": "c1", "name": "cancel", "response": {"result": TEXT}},
    {"function_response": RESPONSE},
    str({"function_response": RESPONSE}),
    [{"functionResponse": {"name": "cancel", "response": {"result": TEXT}}}],
    {"mediaResolution": None, "functionResponse": {"willContinue": None, **RESPONSE}, "text": None},
    {"parts": [{"function_response": RESPONSE}], "role": "user"},
    f"Part(\n  {PRINTED_RESPONSE}\n)",
    f"media_resolution=None function_call=None {PRINTED_RESPONSE} text=None",
    f"parts=[Part(\n  {PRINTED_RESPONSE}\n)] role='user'",
]


@pytest.mark.parametrize("shape", SHAPES, ids=range(len(SHAPES)))
def test_each_shape_gives_the_value_in_a_trace_and_in_a_recording(shape):
    result = plain(shape)
    assert (as_data(result.content), result.is_error) == (VALUE, False)
    assert plain_result(result) is result
    played = RecordedTools([RecordedCall(name="cancel", result=shape)]).answer(ToolCall.of("cancel"))
    assert as_data(played.content) == VALUE


@pytest.mark.parametrize(
    "own",
    [
        {"result": 42},
        {"function_response": RESPONSE, "latency": 3},
        {"function_response": {"status": 200}},
        {"error": None, "result": 42},
        {"result": {"total": 3}},
        {"result": "ok", "id": 7},
        {"output": "4 passed"},
        {"content": "Dear Dana"},
        {"content": "Dear Dana", "status": "success"},
        {"content": [], "id": 4},
        {"content": []},
        {"id": 4, "name": "faq", "type": "tool", "content": "Hold the button"},
        {"content": BLOCKS, "title": "FAQ"},
        {**LANGCHAIN, "balance": 5},
        {"return_value": 12, "currency": "EUR"},
        {"name": "Dana", "response": {"attending": True}},
        {"type": "text", "text": "Hi", "from": "Dana"},
        {"type": "text", "value": "Dana"},
        {"type": "tool", "data": {"name": "hammer"}},
        [{"text": "first post"}, {"text": "second post"}],
        '{ "spaced":   1 }',
        '"To be"',
        "x=1 y=2",
        "status=ok count=3",
        "[1] See the manual",
        "ValueError(message='no such order')",
        "None of the rooms is free",
        "{'cut': 'short",
        "[__import__('os').system('exit 1'), open]",
        "[" * 5000 + "'deep'" + "]" * 5000,
    ],
    ids=lambda own: as_text(own)[:40],
)
def test_a_tools_own_result_keeps_its_exact_text(own):
    assert plain(own).content == as_text(own)


@pytest.mark.parametrize(
    ("printed", "value"),
    [
        (True, True),
        (None, None),
        ([(1, "a")], [[1, "a"]]),
        ({1: -2.5, "n": float("nan")}, {"1": -2.5, "n": None}),
        ({"on": date(2026, 3, 2), "total": Decimal("49.90")}, {"on": "2026-03-02", "total": 49.9}),
        ([datetime(2026, 3, 2, 10, tzinfo=UTC)], ["2026-03-02T10:00:00+00:00"]),
        ([datetime(2026, 3, 2, tzinfo=timezone(timedelta(hours=-5)))], ["2026-03-02T00:00:00-05:00"]),
        ([State.OPEN, "<a.b: 1>", UUID(int=1)], ["open", "<a.b: 1>", str(UUID(int=1))]),
        (Declined(7), {"id": 7, "__class__": "Declined"}),
    ],
)
def test_what_python_prints_becomes_json(printed, value):
    assert json.loads(plain(str(printed)).content) == value


@pytest.mark.parametrize(
    "wrapped",
    [
        {**LANGCHAIN, "content": "Sold out", "status": "error"},
        str(CallToolResult(content=[TextContent(type="text", text="Sold out")], is_error=True)),
        {"type": "error-text", "value": "Sold out"},
    ],
)
def test_a_failure_that_only_the_wrapper_shows_is_kept(wrapped):
    assert plain(wrapped) == Message("tool", "Sold out", name="cancel", is_error=True)


def test_several_blocks_are_a_list_of_records_or_one_text():
    rows = [TextContent(type="text", text=json.dumps({"id": id})) for id in (1, 2)]
    assert as_data(plain(str(rows)).content) == [{"id": 1}, {"id": 2}]
    one_row = CallToolResult(content=rows[:1], structured_content={"result": [{"id": 1}]})
    assert as_data(plain(one_row.model_dump_json()).content) == [{"id": 1}]
    chart = [
        TextContent(type="text", text="Sales"),
        ImageContent(type="image", data="AA==", mime_type="image/png"),
    ]
    assert plain(str(chart)).content == "Sales [attachment]"


def results_in(cli, write, records):
    write("t.json", records)
    [conversation] = cli("show", "--trace", "t.json", "--json").json
    return [as_data(one["content"]) for one in conversation["messages"] if one["role"] == "tool"]


@pytest.mark.parametrize(
    ("response", "value"),
    [
        ({"result": "Sold out"}, "Sold out"),
        ({"result": TEXT}, VALUE),
        ({"result": 1, "id": 2}, {"result": 1, "id": 2}),
    ],
)
def test_adks_result_key_goes_in_a_gemini_request_and_in_spans(cli, write, response, value):
    contents = [
        {"role": "user", "parts": [{"text": "Cancel it"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "cancel", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "cancel", "response": response}}]},
    ]
    assert results_in(cli, write, {"contents": contents}) == [value]

    def span(second, name, **attributes):
        times = dict.fromkeys(("start_time", "end_time"), f"2026-03-02T10:00:0{second}Z")
        ids = {"trace_id": "0x11", "span_id": f"0x{second}"}
        return {"name": name, "context": ids, **times, "attributes": attributes}

    asked = [{"role": "user", "content": "Cancel it"}]
    called = [{"role": "assistant", "tool_calls": [{"id": "c1", "function": {"name": "cancel"}}]}]
    shown = [{"role": "tool", "tool_call_id": "c1", "content": json.dumps(response)}]

    def model(second, given, returned):
        sides = {"gen_ai.input.messages": json.dumps(given), "gen_ai.output.messages": json.dumps(returned)}
        return span(second, "chat", **{"gen_ai.operation.name": "chat"}, **sides)

    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "cancel"}
    spans = [
        model(1, asked, called),
        span(2, "execute_tool cancel", **tool, **{"gcp.vertex.agent.tool_response": json.dumps(response)}),
        model(3, asked + called + shown, [{"role": "assistant", "content": "Done"}]),
    ]
    assert results_in(cli, write, spans[:2]) == results_in(cli, write, spans) == [value]


def test_a_rule_sees_the_value_in_what_an_agent_reports_in_a_replay(cli, write):
    reply = {
        "response": "Done.",
        "tool_calls": [{"name": "cancel", "arguments": {}, "result": str(LANGCHAIN)}],
    }
    write("agent.py", f"def answer(messages):\n    return {reply}")
    rule = {"never": {"tool_result": "cancel", "where": "!result.cancelled"}}
    write("policies/p.yaml", {"policies": [{"id": "p", "text": "P", "rule": rule}]})
    write("tests/t.yaml", {"test": {"id": "t", "script": [{"user": "Cancel"}], "checks": [{"policy": "p"}]}})
    assert cli("test", "--agent-python", "agent.py:answer", "--runs", "1").code == 1


def test_an_image_that_openai_agents_prints_is_a_placeholder():
    printed = "[ToolOutputText(type='text', text='A map'), ToolOutputImage(type='image', image_url='data:x')]"
    assert plain(printed).content == "A map [attachment]"
