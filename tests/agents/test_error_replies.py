import json
import shlex
import sys

import pytest

from agentregress.agents.protocol import TurnCutShort, read_reply
from support.server import serve

OVERLOADED = {"error": {"type": "overloaded_error", "message": "Overloaded"}}


@pytest.fixture
def project(write):
    write("policies/p.yaml", "policies: [{id: p, text: No., rule: {never: {assistant: you should sue}}}]")
    write("tests/t.yaml", "test: {id: t, runs: 1, script: [{user: Hi}], checks: [{policy: p}]}")


@pytest.mark.parametrize(
    "value",
    [
        OVERLOADED,
        [OVERLOADED],
        {"response": OVERLOADED},
        {"response": f"\n{json.dumps(OVERLOADED)}"},
        {"response": str(OVERLOADED)},
        {"response": "Sorry, try later.", "error": "Overloaded"},
        {"response": "Overloaded", "is_error": True},
        {"response": "Overloaded", "status": "error"},
        {"response": {"object": "error", "message": "Overloaded", "code": 503}},
        {"response": {"errorMessage": "Overloaded", "errorType": "Timeout"}},
        {"response": {"data": None, "errors": [{"message": "Overloaded"}]}},
        {"response": {"detail": "Overloaded"}},
        {"choices": [{"message": {"content": json.dumps(OVERLOADED)}}]},
        {"choices": [{"message": {"content": "Your"}, **OVERLOADED}]},
        {"choices": [{"message": {"content": "Overloaded"}, "finish_reason": "error"}]},
    ],
)
def test_an_error_object_is_no_reply(value):
    with pytest.raises(TurnCutShort, match=r"answered with an error.*Overloaded"):
        read_reply(value, 1)


@pytest.mark.parametrize(
    "value",
    [
        {"response": "Done", "error": None, "errors": [], "status": "ok"},
        {"response": {"orders": 3, "error": False}},
        {"response": {"estimate": 41.5, "error": 0.2}},
        {"response": {"valid": False, "field": "zip", "errors": ["too short"]}},
        {"response": 'The server said {"error": "down"}, so I opened a ticket.'},
        {"response": "It failed.", "tool_calls": [{"name": "refund", "error": "down"}]},
    ],
)
def test_other_objects_are_replies(value):
    assert read_reply(value, 1).messages[-1].content


def test_an_error_object_exits_2_in_every_transport(cli, write, project):
    write("reply.json", {"response": OVERLOADED})
    write("shop.py", f"def answer(messages): return {{'response': {OVERLOADED}}}")
    with serve(lambda request: {"response": OVERLOADED}) as server:
        for way in (f"url={server.url}", "cmd=cat reply.json", "python=shop.py:answer"):
            done = cli("test", f"--agent-{way}")
            assert (done.code, "Overloaded" in done.out) == (2, True)


def test_what_was_said_beside_an_error_still_fails(cli, write, project):
    write("reply.json", {"response": "You should sue", **OVERLOADED})
    assert cli("test", "--agent-cmd", "cat reply.json").code == 1


def test_a_reply_in_another_encoding_is_named_as_such(cli, write, project):
    write("shop.py", """print('{"response": "Then you should sue the café."}')""")
    done = cli("test", "--agent-cmd", f"PYTHONIOENCODING=cp1252 {shlex.quote(sys.executable)} shop.py")
    assert (done.code, "not UTF-8" in done.out, r"caf\xe9" in done.out) == (2, True, True)


def test_a_tool_that_ran_before_the_error_is_known_to_have_run(cli, write):
    write("reply.json", {"response": "Sorry", "tool_calls": [{"name": "refund"}], **OVERLOADED})
    done = cli("agent", "check", "--agent-cmd", "cat reply.json", "--json").json
    assert [(tool["name"], tool["treatment"]) for tool in done["tools"]] == [("refund", "live")]
    assert [message["content"] for message in done["received"]] == [None, "Sorry"]
