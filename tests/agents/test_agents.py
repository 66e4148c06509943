import asyncio
import json
import shlex
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

from agentregress.agents.connect import connect, with_options
from agentregress.agents.protocol import MAX_REPLY_BYTES, Run, read_reply
from agentregress.agents.python import FunctionAgent
from agentregress.config.agent import AgentConfig
from agentregress.errors import AgentError, InputError
from agentregress.replay.playback.tools import RecordedTools
from support.building import agent, user
from support.server import Response, serve

HISTORY = [user("Hi"), agent("Hello"), user("Prix du café; $(date)?")]
WIRE = [{"role": message.role, "content": message.content} for message in HISTORY]


def run_named(id):
    return Run(RecordedTools([]), id=id)


def ask(**settings):
    with closing(connect(AgentConfig(**settings))) as connected:
        return connected.reply(HISTORY, run_named("run-1")).messages[-1].content


def python(code):
    return shlex.join([sys.executable, "-c", code])


def has_ended(pid):
    for _ in range(200):
        stat = Path(f"/proc/{pid}/stat")
        if not stat.exists() or stat.read_text().split()[2] == "Z":
            return True
        time.sleep(0.025)
    return False


def test_http_gets_the_whole_history_and_the_configured_headers(monkeypatch):
    monkeypatch.setenv("AGENT_TOKEN", "s3cret")
    with serve(lambda request: {"response": "4 euros"}) as server:
        assert ask(url=server.url, headers={"Authorization": "Bearer ${AGENT_TOKEN}"}) == "4 euros"
    [request] = server.requests
    assert request.json == {"messages": WIRE, "conversation_id": "run-1"}
    assert request.headers["Authorization"] == "Bearer s3cret"


def test_an_openai_endpoint_gets_only_fields_that_it_knows():
    with serve(lambda request: {"choices": [{"message": {"content": "4 euros"}}]}) as server:
        assert ask(url=f"{server.url}/v1/chat/completions", model="shop") == "4 euros"
    assert server.requests[0].json == {"messages": WIRE, "model": "shop"}


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (Response({"response": "sorry"}, 500), "HTTP 500"),
        (Response(b"", 302, {"Location": "/login"}), "HTTP 302.*Pass the final URL"),
        (Response(b"no", 401), "agent.headers"),
        (Response(b"<html>"), "not one JSON value"),
        (Response(b""), "empty"),
        (Response(b" " * (MAX_REPLY_BYTES + 1)), "larger than the limit"),
        ({"response": None}, "no text"),
        ({"response": " "}, "no text"),
        ({"answer": "hi"}, 'no "response"'),
        ({"choices": []}, 'no "response"'),
        ({"choices": [{"message": {"content": None}}]}, "no text"),
        ({"response": "hi", "tool_calls": [{"arguments": {}}]}, "has no name"),
    ],
)
def test_an_unusable_reply_is_an_error(response, words):
    with serve(lambda request: response) as server, pytest.raises(AgentError, match=words) as caught:
        ask(url=f"{server.url}/chat?key=s3cret")
    assert "s3cret" not in str(caught.value)


def test_a_silent_server_times_out():
    release = threading.Event()
    with serve(lambda request: release.wait(30)) as server, pytest.raises(AgentError, match="timed out"):
        ask(url=server.url, timeout=0.2)
    release.set()


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({}, "No agent to test"),
        ({"url": "localhost:8000"}, "not valid"),
        ({"url": "http://127.0.0.1:1", "headers": {"Key": "${NOT_SET}"}}, "NOT_SET"),
        ({"url": "http://127.0.0.1:1", "headers": {"Key": "a\nb"}}, "not a valid header"),
        ({"python": "agent.py"}, "module:function"),
    ],
)
def test_bad_settings_are_refused_before_any_call(settings, words):
    with pytest.raises(InputError, match=words):
        connect(AgentConfig(**settings))


def test_an_option_beats_an_agent_of_another_kind_in_the_config():
    chosen = with_options(AgentConfig(url="http://127.0.0.1:1", timeout=5), None, "./agent", None)
    assert (chosen.url, chosen.command, chosen.timeout) == (None, "./agent", 5)


def test_an_empty_option_does_not_fall_back_on_the_configured_agent():
    configured = AgentConfig(command="./production")
    with pytest.raises(InputError, match="is empty"):
        with_options(configured, "", None, None)
    assert with_options(configured, "", "./agent", None).command == "./agent"


def test_a_command_gets_the_new_message_apart_from_the_history():
    echo = python("import json, sys; print(json.dumps({'response': sys.stdin.read()}, indent=2))")
    sent = ask(command=echo)
    assert json.loads(sent) == {
        "messages": WIRE[:2],
        "new_message": WIRE[2]["content"],
        "conversation_id": "run-1",
    }
    assert not sent.endswith("\n")


def test_a_crashed_command_shows_its_stderr_even_if_it_answered():
    with pytest.raises(AgentError, match=r"(?s)status 1.*KeyError: 'plan'"):
        ask(command=python("""print('{"response": "hi"}'); {}['plan']"""))


def test_a_command_that_never_stops_printing_is_cut_off():
    with pytest.raises(AgentError, match="larger than the limit"):
        ask(command="yes")


@pytest.mark.skipif(sys.platform != "linux", reason="looks at /proc")
def test_a_hung_command_is_ended_with_its_children():
    with pytest.raises(AgentError, match="timed out"):
        ask(command="sleep 300 & echo $! > child.pid; wait", timeout=1)
    assert has_ended(Path("child.pid").read_text().strip())


def test_a_named_function_may_print_be_async_and_keep_state(write):
    write(
        "shop.py",
        """
        import asyncio
        seen, loops = [], set()
        async def answer(messages, conversation_id):
            print("thinking")
            seen.append(conversation_id)
            loops.add(asyncio.get_running_loop())
            return f"{len(messages)} {seen} {len(loops)}"
        """,
    )
    for target in ("shop:answer", "shop.py:answer"):
        with closing(connect(AgentConfig(python=target))) as connected:
            connected.reply(HISTORY, run_named("a"))
            assert connected.reply(HISTORY, run_named("b")).messages[-1].content == "3 ['a', 'b'] 1"


def test_a_named_function_that_hangs_or_raises_does_not_spoil_the_next_run(write):
    write(
        "shop.py",
        """
        import time
        def answer(messages, conversation_id):
            time.sleep(300 * (conversation_id == "hang"))
            return {"fine": "Hello"}[conversation_id]
        """,
    )
    with closing(connect(AgentConfig(python="shop:answer", timeout=3))) as connected:
        for name, words in (("hang", "timed out"), ("raise", "KeyError: 'raise'")):
            with pytest.raises(AgentError, match=words) as caught:
                connected.reply(HISTORY, run_named(name))
            assert "worker.py" not in str(caught.value)
        assert connected.reply(HISTORY, run_named("fine")).messages[-1].content == "Hello"


def test_a_function_object_that_exits_is_an_error_of_the_run():
    with pytest.raises(AgentError, match="SystemExit"):
        FunctionAgent(lambda messages: sys.exit(0)).reply(HISTORY, run_named("a"))


def test_an_async_function_object_keeps_its_event_loop():
    loops = set()

    async def answer(messages):
        loops.add(asyncio.get_running_loop())
        return str(len(loops))

    with closing(FunctionAgent(answer)) as connected:
        assert [connected.reply(HISTORY, run_named(id)).messages[-1].content for id in "ab"] == ["1", "1"]


def test_a_stream_is_not_taken_for_the_reply():
    with pytest.raises(AgentError, match="is a generator"):
        FunctionAgent(lambda messages: {"response": (word for word in ["Go", "away"])}).reply(
            HISTORY, run_named("a")
        )


@pytest.mark.parametrize("fields", [{"error": "down"}, {"is_error": True}, {"is_error": True, "result": "x"}])
def test_a_failed_call_is_seen_to_have_failed(fields):
    reply = read_reply({"response": "Done", "tool_calls": [{"name": "refund", **fields}]}, 1)
    assert [message.is_error for message in reply.messages] == [False, True, False]


def test_reported_calls_come_before_the_answer():
    calls = [
        {"name": "get_price", "arguments": {"plan": "Pro"}, "result": {"usd": 49}},
        {"name": "log", "error": "down"},
    ]
    reply = read_reply({"response": "$49", "tool_calls": calls}, 1)
    assert reply.pending == []
    assert [(message.role, message.content, message.is_error) for message in reply.messages] == [
        ("assistant", None, False),
        ("tool", '{"usd":49}', False),
        ("tool", "down", True),
        ("assistant", "$49", False),
    ]
    assert reply.messages[0].tool_calls[0].arguments == {"plan": "Pro"}


@pytest.mark.parametrize(
    "value",
    [
        {"tool_calls": [{"name": "refund", "arguments": {"id": 1}}]},
        {"response": None, "tool_calls": [{"name": "refund", "arguments": {"id": 1}}]},
        {
            "choices": [
                {
                    "message": {
                        "content": "One moment",
                        "tool_calls": [{"id": "x", "function": {"name": "refund", "arguments": '{"id": 1}'}}],
                    }
                }
            ]
        },
    ],
)
def test_calls_without_results_ask_the_runner(value):
    assert [(call.name, call.arguments) for call in read_reply(value, 1).pending] == [("refund", {"id": 1})]


def test_a_reply_that_is_not_a_string_becomes_text():
    assert read_reply({"response": {"total": 3}}, 1).messages[0].content == '{"total":3}'


def test_a_reply_may_hold_what_pythons_json_writes():
    code = "import json; print(json.dumps({'response': 'Hi \\ud83d', 'score': float('nan')}))"
    assert ask(command=python(code)) == "Hi \ufffd"
