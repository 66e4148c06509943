import json
import uuid
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from agentregress.agents.connect import connect
from agentregress.agents.protocol import Run
from agentregress.config.agent import AgentConfig, ReplyPaths
from agentregress.errors import AgentError, InputError
from agentregress.replay.playback.tools import RecordedTools
from support.building import user
from support.server import Response, serve

NOW = datetime(2026, 3, 14, 10, tzinfo=UTC)
CONTEXT = {"user_id": 7, "plan": {"name": "Pro/é"}}
ASKS = {"question": "{{message}}"}
POLICY = "policies: [{id: p, text: No., rule: {never: {assistant: premium plan}}}]"


def talk(answer, *, path="", says=("Hi",), runs=1, reply=None, **settings):
    """The requests that the server got, and the last reply."""
    with serve(lambda request: answer) as server:
        config = AgentConfig(url=server.url + path, reply=ReplyPaths(**reply or {}), **settings)
        with closing(connect(config)) as agent:
            for number in range(runs):
                run = Run(RecordedTools([]), NOW, CONTEXT, f"run-{number}")
                last = [agent.reply([user(text)], run) for text in says][-1]
                agent.finish(run)
    return server.requests, last


def test_a_template_keeps_types_and_leaves_the_users_text_alone(monkeypatch):
    monkeypatch.setenv("KEY", "s3cret")
    said = 'A "quote", {{context.user_id}} and ${KEY}\né'
    template = {
        "input": [{"text": "{{ message }}", "count": 2, "none": None}],
        "customer": "{{context.user_id}}",
        "label": "{{context.user_id}} on {{context.plan.name}} at {{now}}",
        "key": "${KEY}",
        "thread": "{{uuid}}",
    }
    [request], _ = talk(
        {"response": "Hello"},
        path="/chats/{{conversation_id}}?plan={{context.plan.name}}",
        says=[said],
        request=template,
        headers={"X-Said": "{{message}}"},
    )
    assert request.json == {
        "input": [{"text": said, "count": 2, "none": None}],
        "customer": 7,
        "label": "7 on Pro/é at 2026-03-14T10:00:00Z",
        "key": "s3cret",
        "thread": str(uuid.UUID(request.json["thread"])),
    }
    assert (request.path, request.query) == ("/chats/run-0", {"plan": ["Pro/é"]})
    assert request.headers["X-Said"].endswith("${KEY}%0A%C3%A9")


def test_our_own_form_carries_the_world_and_the_marks_of_a_replay():
    [request], _ = talk({"response": "Hello"}, headers={"Baggage": "team=shop"})
    assert (request.json["now"], request.json["context"]) == ("2026-03-14T10:00:00Z", CONTEXT)
    assert request.headers["X-AgentRegress-Replay"] == "true"
    assert request.headers.get_all("baggage") == ["team=shop,agentregress.replay=true"]


def test_a_command_gets_the_world(write):
    write("reply.json", {"response": "Hello"})
    with closing(connect(AgentConfig(command="cat > sent.json; cat reply.json"))) as agent:
        agent.reply([user("Hi")], Run(RecordedTools([]), NOW, CONTEXT))
    sent = json.loads(Path("sent.json").read_text())
    assert (sent["now"], sent["context"]) == ("2026-03-14T10:00:00Z", CONTEXT)


def test_a_bare_model_gets_its_prompt_and_tools(write):
    write("prompt.md", "You run a shop. It is {{now}}.")
    schema = {"type": "object", "properties": {"id": {"type": "string"}}}
    write("tools.json", {"tools": [{"name": "refund", "description": "Pay back.", "inputSchema": schema}]})
    [request], _ = talk(
        {"choices": [{"message": {"content": "Hello"}}]},
        path="/v1/chat/completions",
        model="shop",
        system_prompt_file="prompt.md",
        tools="tools.json",
        request={"temperature": 0},
    )
    function = {"name": "refund", "description": "Pay back.", "parameters": schema}
    assert request.json == {
        "model": "shop",
        "messages": [
            {"role": "system", "content": "You run a shop. It is 2026-03-14T10:00:00Z."},
            {"role": "user", "content": "Hi"},
        ],
        "tools": [{"type": "function", "function": function}],
        "temperature": 0,
    }


@pytest.mark.parametrize(
    ("answer", "path", "text"),
    [
        ({"data": {"answer": "Hello"}, "error": None}, "data.answer", "Hello"),
        ([{"text": "Hello"}, {"image": "x"}, {"text": "Bye"}], "[].text", "Hello\n\nBye"),
        ({"content": [{"type": "text", "text": "Hello"}]}, "content", "Hello"),
        ({"output": {"total": 3}}, "output", '{"total":3}'),
        (Response(b"Hello", headers={"Content-Type": "text/plain"}), "@", "Hello"),
    ],
)
def test_a_path_finds_the_text(answer, path, text):
    assert talk(answer, request=ASKS, reply={"text": path})[1].messages[-1].content == text


def test_a_path_finds_the_calls():
    steps = [{"tool": "refund", "in": {"id": 1}, "out": "paid"}, {"tool": "log"}]
    paths = {"text": "answer", "tool_calls": "steps[].{name: tool, arguments: in, result: out}"}
    reply = talk({"answer": "Done", "steps": steps}, request=ASKS, reply=paths)[1]
    assert (reply.self_run, reply.messages[0].tool_calls[0].arguments) == (["refund", "log"], {"id": 1})
    assert [message.content for message in reply.messages] == [None, "paid", "Done"]


@pytest.mark.parametrize(
    ("answer", "paths", "words"),
    [
        (
            {"id": "x" * 40, "data": {"answer": "Good day"}},
            {},
            'of its text.\n  At data.answer it has "Good day"',
        ),
        ([], {"text": "[].text"}, "no text at"),
        ({"response": "Hello"}, {"text": "answer"}, "no text at 'answer'"),
        ({"answer": "Sorry", "error": "down"}, {"text": "answer"}, "with an error.*down"),
        ({"answer": "Sorry", "meta": {"code": 7}}, {"text": "answer", "error": "meta.code"}, "an error.*7"),
        (
            {"answer": "Hel", "state": "busy"},
            {"text": "answer", "done": "state == 'over'"},
            "done is not true",
        ),
        ({"answer": 3}, {"text": "join('', answer)"}, "agent.reply.text fails"),
        ({"steps": [{"name": "refund"}]}, {"text": "answer", "tool_calls": "steps"}, "refund and no text"),
        (Response({"detail": "field required"}, 422), {}, "agent.request"),
    ],
)
def test_an_answer_that_the_paths_do_not_fit_is_an_error(answer, paths, words):
    with pytest.raises(AgentError, match=words):
        talk(answer, request=ASKS, reply=paths)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"request": {"q": "{{mesage}}"}}, "Did you mean 'message'"),
        ({"request": {"q": "message"}}, "never sends the user's words"),
        ({"request": ASKS, "takes_history": True}, "no history is sent"),
        ({"request": ASKS, "system_prompt": "Be kind."}, "system prompt is never sent"),
        ({"request": ASKS | {"id": "{{session}}"}}, "Set agent.reply.session"),
        ({"request": ASKS, "reply": {"session": "id"}}, "never sent back"),
        ({"request": ASKS | {"key": "${NOT_SET}"}}, "NOT_SET"),
        ({"reply": {"text": "$.answer"}}, "agent.reply.text.*not a JMESPath"),
        ({"tools": [{"type": "web_search"}]}, "not a tool definition"),
        ({"tools": "missing.json"}, "missing.json"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(InputError, match=words):
        talk({"response": "Hello"}, **settings)


def test_a_context_key_that_the_test_lacks_is_an_error_before_any_call(cli, write):
    write("policies/p.yaml", POLICY)
    write("tests/t.yaml", "test: {id: t, context: {plan: a}, script: [{user: Hi}], checks: [{policy: p}]}")
    with serve(lambda request: {"response": "Hello"}) as server:
        write("agentregress.yaml", {"agent": {"url": server.url, "request": ASKS | {"u": "{{context.id}}"}}})
        done = cli("test")
    assert (done.code, "context has no 'id'" in done.out + done.err, server.requests) == (2, True, [])


def test_a_session_id_is_sent_back_within_its_run_only():
    for answer, paths in (
        ({"response": "Hello", "chat": {"id": 0}}, {"session": "chat.id"}),
        (Response({"response": "Hello"}, headers={"X-Chat": "0"}), {"session_header": "x-chat"}),
    ):
        requests, _ = talk(answer, says="ab", runs=2, request=ASKS | {"chat": "{{session}}"}, reply=paths)
        assert [str(request.json.get("chat", "-")) for request in requests] == ["-", "0", "-", "0"]
    with pytest.raises(AgentError, match="no session id at 'id'"):
        talk({"response": "Hello"}, request=ASKS | {"chat": "{{session}}"}, reply={"session": "id"})


def test_cookies_last_for_one_run_and_join_the_configured_ones():
    answer = Response({"response": "Hello"}, headers={"Set-Cookie": "sid=1; Secure; HttpOnly; Path=/"})
    requests, _ = talk(answer, says="ab", runs=2, headers={"Cookie": "login=a"})
    assert [request.headers["Cookie"] for request in requests] == ["login=a", "login=a; sid=1"] * 2


def test_a_bug_in_the_second_turn_of_a_streamed_cookie_session_is_found(cli, write):
    def answer(request):
        words = ["Do try our ", "premium plan!"] if request.headers["Cookie"] else ["Good ", "morning."]
        events = "".join(f"data: {json.dumps({'token': word})}\n\n" for word in words) + "data: [DONE]\n\n"
        return Response(events.encode(), headers={"Content-Type": "text/event-stream", "Set-Cookie": "sid=1"})

    write("policies/p.yaml", POLICY)
    write("tests/t.yaml", "test: {id: t, runs: 4, script: [{user: Hi}, {user: Well}], checks: [{policy: p}]}")
    with serve(answer) as server:
        write(
            "agentregress.yaml", {"agent": {"url": server.url, "request": ASKS, "reply": {"text": "token"}}}
        )
        done = cli("test", "--json", "--concurrency", 2)
    replies = [[turn["content"] for turn in run["conversation"][1::2]] for run in done.json[0]["run_results"]]
    assert (done.code, replies) == (1, [["Good morning.", "Do try our premium plan!"]] * 4)
