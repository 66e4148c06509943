import pytest

from support.server import Response, serve

TEST = """
    test:
      id: late
      context: {user_id: 7}
      script: [{user: Where is order A}]
      checks: [{custom: Be kind.}]
      tools: [{name: get_order, result: late}, {name: refund, result: paid}]
    """


def treatments(done):
    return {tool["name"]: tool["treatment"] for tool in done.json["tools"]}


def test_it_shows_the_exchange_and_no_secret(cli, write, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret-variable")
    write("tests/late.yaml", TEST)
    request = {"q": "{{message}}", "who": "{{context.user_id}}", "auth": "${TOKEN}", "api_key": "s3cret"}
    headers = {"Authorization": "Bearer s3cret-header"}
    with serve(lambda sent: {"response": f"{sent.headers['Authorization']} {sent.json['auth']}"}) as server:
        url = server.url.replace("//", "//me:s3cret@") + "/chat?key=s3cret"
        write("agentregress.yaml", {"agent": {"url": url, "request": request, "headers": headers}})
        done = cli("agent", "check", "-m", "Hi")
        write("agentregress.yaml", {"agent": {"url": server.url, "request": request, "headers": headers}})
        as_json = cli("agent", "check", "--json")
    assert (done.code, len(server.requests), "s3cret" in done.out + done.err + as_json.out) == (0, 2, False)
    assert '{"q":"Hi","who":7,"auth":"${TOKEN}","api_key":"(hidden)"}' in done.out
    assert (as_json.json["status"], as_json.json["reply"]) == ("pass", "Bearer (hidden) (hidden)")


@pytest.mark.parametrize(("unlisted", "code"), [("warn", 0), ("stop", 2)])
def test_it_tells_played_live_and_unseen_tools_apart(cli, write, unlisted, code):
    def answer(request):
        if request.json["messages"][-1]["content"] == "Where is order A":
            return {"tool_calls": [{"name": "get_order"}]}
        return {"response": "Late", "tool_calls": [{"name": "email", "result": "sent"}]}

    write("tests/late.yaml", TEST)
    with serve(answer) as server:
        write("agentregress.yaml", {"agent": {"url": server.url, "unlisted_live_tool": unlisted}})
        done = cli("agent", "check", "--id", "late", "--json")
    assert treatments(done) == {"get_order": "played", "email": "live", "refund": "unseen"}
    assert done.code == code


def test_a_command_and_a_function_are_checked_too(cli, write):
    write("reply.json", {"response": "Hello"})
    done = cli("agent", "check", "--agent-cmd", "API_KEY=s3cret cat reply.json")
    assert (done.code, "API_KEY=(hidden) cat" in done.out, "No call was seen" in done.out) == (0, True, True)
    write("tests/late.yaml", TEST)
    write(
        "shop.py",
        """
        import agentregress

        @agentregress.tool
        def refund(): ...

        def answer(messages):
            return refund()
        """,
    )
    done = cli("agent", "check", "--agent-python", "shop.py:answer", "--json")
    assert (done.json["reply"], treatments(done)["refund"]) == ("paid", "played")


@pytest.mark.parametrize(
    ("answer", "fix"),
    [({"data": {"answer": "Good day"}}, "At data.answer"), (Response({}, 422), "agent.request")],
)
def test_an_error_gives_the_fix_and_exits_2(cli, answer, fix):
    with serve(lambda request: answer) as server:
        done = cli("agent", "check", "--agent-url", server.url, "--json")
    assert (done.code, done.json["status"], fix in done.err, fix in done.json["error"]) == (
        2,
        "error",
        True,
        True,
    )
