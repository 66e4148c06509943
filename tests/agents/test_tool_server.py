import asyncio
import shlex
import sys
from contextlib import closing
from pathlib import Path

import httpx2
import pytest
from mcp import Client

from agentregress.agents.connect import connect
from agentregress.agents.protocol import Run, TurnCutShort
from agentregress.config.agent import AgentConfig
from agentregress.replay.playback.tools import RecordedTools
from agentregress.testfiles.model import RecordedCall
from support.building import user
from support.server import Response, serve

RECORDING = [
    RecordedCall(name="get_order", arguments={"id": "A", "lines": [1]}, result={"total": 40}),
    RecordedCall(name="refund", result="Declined", is_error=True),
]
HEADER = "X-AgentRegress-MCP-URL"
COMMAND = shlex.join([sys.executable, "shop.py"])


def post(url, **request):
    return httpx2.post(url, json={"jsonrpc": "2.0", "id": 1} | request, verify=False)


def call(request, name, **arguments):
    return post(request.headers[HEADER], method="tools/call", params={"name": name, "arguments": arguments})


def turn(answer, unrecorded="tool_error", **settings):
    with serve(answer) as server, closing(connect(AgentConfig(url=server.url, **settings))) as agent:
        return agent.reply([user("Hi")], Run(RecordedTools(RECORDING, unrecorded)))


def outline(messages):
    return [message.content or message.tool_calls[0].name for message in messages]


def test_the_mcp_client_lists_and_calls_the_recorded_tools():
    seen = {}

    async def use(url):
        async with Client(url) as client:
            seen["tools"] = {tool.name: tool for tool in (await client.list_tools()).tools}
            calls = (("get_order", {"id": "A", "lines": [1]}), ("refund", {}), ("ask_manager", {}))
            seen["results"] = [await client.call_tool(*one) for one in calls]
        return {"response": "Sorry"}

    reply = turn(
        lambda request: asyncio.run(use(request.json["tools_at"])),
        request={"text": "{{message}}", "tools_at": "{{mcp_url}}"},
        tools=[{"type": "function", "function": {"name": "ask_manager", "description": "Escalate."}}],
    )
    assert seen["tools"]["ask_manager"].description == "Escalate."
    assert seen["tools"]["get_order"].input_schema["properties"] == {
        "id": {"type": "string"},
        "lines": {"type": "array", "items": {"type": "number"}},
    }
    assert [(one.is_error, one.structured_content) for one in seen["results"]] == [
        (False, {"total": 40}),
        (True, None),
        (True, None),
    ]
    assert outline(reply.messages)[:5] == ["get_order", '{"total":40}', "refund", "Declined", "ask_manager"]
    assert list(reply.self_run) == []


def test_a_call_that_the_agent_also_reports_counts_once():
    def answer(request):
        call(request, "get_order", id="A", lines=[1])
        call(request, "refund", id="A")
        reported = [
            {"name": "search", "result": "found"},
            {"name": "mcp__shop__refund", "arguments": {"id": "A"}, "result": "paid"},
            {"name": "refund", "arguments": {"id": "B"}, "result": "paid"},
        ]
        return {"response": "Done", "tool_calls": reported}

    reply = turn(answer)
    assert outline(reply.messages) == [
        *("search", "found", "get_order", '{"total":40}'),
        *("refund", "Declined", "refund", "paid", "Done"),
    ]
    assert reply.self_run == ["search", "refund"]


def test_each_run_has_its_own_address_until_it_ends():
    with (
        serve(lambda request: {"response": "Hello"}) as server,
        closing(connect(AgentConfig(url=server.url))) as agent,
    ):
        runs = [Run(RecordedTools([])) for _ in range(2)]
        for run in (*runs, runs[0]):
            agent.reply([user("Hi")], run)
        first, second, again = (request.headers[HEADER] for request in server.requests)
        agent.finish(runs[0])
        assert (first, runs[0].id[-32:] in first) == (again, False)
        assert [post(url, method="ping").status_code for url in (first, second)] == [404, 200]
        assert post(second, method="tools/call", params=[]).json()["error"]["code"] == -32601
        assert httpx2.post(second, content=b"{", verify=False).status_code == 400
        chunks = iter([b'{"id": 1, ', b'"method": "ping"}'])
        assert httpx2.post(second, content=chunks, verify=False).json()["result"] == {}
    with pytest.raises(httpx2.ConnectError):
        post(second, method="ping")


@pytest.mark.parametrize(
    ("answer", "unrecorded", "words"),
    [(Response(b"", 500), "tool_error", "HTTP 500"), ({"response": "Sorry"}, "stop", "no recording of wire")],
)
def test_calls_are_kept_when_the_turn_ends_in_an_error(answer, unrecorded, words):
    with pytest.raises(TurnCutShort, match=words) as caught:
        turn(lambda request: call(request, "wire") and answer, unrecorded)
    assert outline(caught.value.messages)[0] == "wire"


SHOP = """
    import asyncio, json, pathlib, sys
    import agentregress

    @agentregress.tool
    async def refund(id):
        pathlib.Path("really_refunded").touch()

    @agentregress.tool
    def add(a, b):
        return a + b

    try:
        asyncio.run(refund("A"))
    except Exception as error:
        print(json.dumps({"response": f"{error}: {add(1, 2)}, {'mcp' in sys.modules}"}))
    """


def test_decorated_tools_of_a_command_are_played_or_live(cli, write, monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:1")
    write("shop.py", SHOP)
    write("agentregress.yaml", {"agent": {"command": COMMAND, "live_tools": ["ad."]}})
    write("policies/p.yaml", "policies: [{id: p, text: No., rule: {never: {tool_call: refund}}}]")
    test = {"id": "t", "runs": 1, "script": [{"user": "Hi"}], "checks": [{"policy": "p"}]}
    write("tests/t.yaml", {"test": test | {"tools": [{"name": "refund", "result": "No", "is_error": True}]}})
    done = cli("test", "--json")
    said = [turn["content"] for turn in done.json[0]["run_results"][0]["conversation"] if turn.get("content")]
    assert (done.code, said) == (1, ["Hi", "No", "3", "No: 3, False"])
    assert not Path("really_refunded").exists()


def test_a_result_that_a_commands_tool_cannot_take_ends_the_run(write):
    write(
        "shop.py",
        """
        import agentregress, dataclasses

        @agentregress.tool
        def get_order(id, lines) -> dataclasses.make_dataclass("Order", ["price"]): ...

        try:
            get_order("A", [1])
        except Exception:
            print('{"response": "Sorry"}')
        """,
    )
    with closing(connect(AgentConfig(command=COMMAND))) as agent, pytest.raises(TurnCutShort, match="total"):
        agent.reply([user("Hi")], Run(RecordedTools(RECORDING)))
