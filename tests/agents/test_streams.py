import json
from contextlib import closing

import pytest

from agentregress.agents.connect import connect
from agentregress.agents.protocol import Run
from agentregress.config.agent import AgentConfig, ReplyPaths
from agentregress.errors import AgentError
from agentregress.replay.playback.tools import RecordedTools
from support.building import user
from support.server import Response, serve


def sse(*events):
    """An event is its data, or a pair of its name and its data."""
    pairs = [event if isinstance(event, tuple) else ("", event) for event in events]
    return "".join(
        (f"event: {name}\n" if name else "")
        + f"data: {data if isinstance(data, str) else json.dumps(data)}\n\n"
        for name, data in pairs
    )


def lines(*events):
    return "".join(json.dumps(event, ensure_ascii=False) + "\n" for event in events)


def chunk(finish_reason=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def call_chunk(index, id=None, **function):
    return chunk(tool_calls=[{"index": index, "id": id, "function": function}])


def read(body, content_type="text/event-stream", headers=(), **paths):
    answer = Response(body.encode(), headers={"Content-Type": content_type, **dict(headers)})
    with (
        serve(lambda request: answer) as server,
        closing(connect(AgentConfig(url=server.url, reply=ReplyPaths(**paths), timeout=5))) as agent,
    ):
        return agent.reply([user("Hi")], Run(RecordedTools([])))


def calls_of(calls):
    return [(call.name, call.arguments) for call in calls]


TOKENS = [{"token": "Good"}, {"token": " "}, {"token": "day"}]


@pytest.mark.parametrize(
    ("body", "content_type", "path"),
    [
        (sse(*TOKENS, "[DONE]"), "text/event-stream; charset=utf-8", "token"),
        ("\ufeff: hello\r\n\r\n" + sse(*TOKENS, ("ping", "")).replace("\n", "\r\n"), "text/plain", "token"),
        (sse(*TOKENS).rstrip(), "text/event-stream", "token"),
        ('data: {"token":\ndata: "Good day"}\n\n', "text/event-stream", "token"),
        (sse(("plan", {"t": "Hm"}), ("say", {"t": "Good day"})), "text/event-stream", "event == 'say' && t"),
        (sse(("meta", {"run": "1"}), '"Good"', " day", "[END]"), "text/event-stream", "@"),
        (lines(*TOKENS, {"note": "a\u2028b"}), "application/x-ndjson", "token"),
        (lines(*TOKENS), "application/json", "token"),
        (lines(*TOKENS), "text/event-stream", "token"),
        (json.dumps({"response": "Good day"}, indent=1), "text/event-stream", None),
        (
            lines({"response": "Good ", "done": False}, {"response": "day", "done": True}),
            "application/jsonl",
            None,
        ),
        (
            sse(chunk(content="Good "), chunk("stop", content="day"), {"choices": []}),
            "text/event-stream",
            None,
        ),
    ],
)
def test_texts_are_joined(body, content_type, path):
    assert read(body, content_type, text=path).messages[-1].content == "Good day"


@pytest.mark.parametrize(
    "chunks",
    [
        [
            call_chunk(0, "a", name="refund", arguments=""),
            call_chunk(1, "b", name="refund", arguments='{"id"'),
            call_chunk(0, name="", arguments='{"id": 1'),
            call_chunk(1, arguments=": 2}"),
            call_chunk(0, arguments="}"),
            call_chunk(0, arguments=""),
        ],
        [call_chunk(0, "", name="refund", arguments=json.dumps({"id": id})) for id in (1, 2)],
    ],
)
def test_openai_call_deltas_become_calls_for_the_runner(chunks):
    reply = read(sse(chunk(content="One moment"), *chunks, chunk("tool_calls"), "[DONE]"))
    assert calls_of(reply.pending) == [("refund", {"id": 1}), ("refund", {"id": 2})]


def test_the_parts_of_a_call_are_put_together_by_its_id():
    body = sse(
        {"type": "tool-input-start", "toolCallId": "a", "toolName": "refund"},
        {"type": "tool-input-available", "toolCallId": "a", "toolName": "refund", "input": {"id": 1}},
        {"type": "tool-output-error", "toolCallId": "a", "errorText": "Declined"},
        {"type": "text-delta", "delta": "It failed."},
        "[DONE]",
    )
    calls = (
        "toolCallId && {id: toolCallId, name: toolName, arguments: input, result: output, error: errorText}"
    )
    called, result, said = read(body, text="type == 'text-delta' && delta", tool_calls=calls).messages
    assert calls_of(called.tool_calls) == [("refund", {"id": 1})]
    assert (result.content, result.is_error, said.content) == ("Declined", True, "It failed.")


def test_a_step_that_bundles_its_calls_gives_each_its_own_arguments():
    step = {"id": "s", "tool": "get_order;refund", "in": json.dumps({"get_order": {}, "refund": {"id": 1}})}
    body = sse(step | {"out": ""}, step | {"out": '{"get_order": "late", "refund": "paid"}'}, *TOKENS)
    reply = read(body, text="token", tool_calls="tool && {id: id, name: tool, arguments: in, result: out}")
    assert calls_of(reply.messages[0].tool_calls) == [("get_order", {}), ("refund", {"id": 1})]
    assert [message.content for message in reply.messages[1:]] == ["late", "paid", "Good day"]


def test_argument_deltas_are_put_together_by_their_index():
    block = {"type": "tool_use", "id": "a", "name": "refund", "input": {}}
    body = sse(
        {"index": 0, "delta": {"text": "Done"}},
        {"index": 1, "content_block": block},
        *({"index": 1, "delta": {"partial_json": part}} for part in ("", '{"id"', ": 1}")),
    )
    calls = "{index: index, id: content_block.id, name: content_block.name, arguments: delta.partial_json}"
    reply = read(body, text="delta.text", tool_calls=calls)
    assert calls_of(reply.messages[0].tool_calls) == [("refund", {"id": 1})]


@pytest.mark.parametrize(
    ("body", "paths", "words"),
    [
        (sse(*TOKENS) + 'data: {"tok', {}, "was cut"),
        (sse(*TOKENS) + "data: [DO", {}, "was cut"),
        (sse(*TOKENS) + "eve", {}, "was cut"),
        (sse("Good") + "data:  d", {"text": "@"}, "was cut"),
        (sse(*TOKENS), {"done": "@ == '[DONE]'"}, "was cut"),
        (sse({"type": "message_start"}, *TOKENS), {}, "without message_end or message_stop"),
        (sse({"token": "Good", "done": False}), {}, "was cut"),
        (sse(chunk(content="Good")), {"text": None}, "without a finish_reason"),
        (sse(*TOKENS, ("error", "Overloaded"), "[DONE]"), {}, "error.*Overloaded"),
        (sse(*TOKENS, ("error", {"message": "Overloaded"})), {}, "error.*Overloaded"),
        (sse(*TOKENS, {"type": "error", "errorText": "Overloaded"}, "[DONE]"), {}, "error.*Overloaded"),
        (sse(*TOKENS, {"type": "abort"}, "[DONE]"), {}, "error.*abort"),
        (sse(*TOKENS, {"error": "Overloaded"}), {"tool_calls": "{name: tool}"}, "error.*Overloaded"),
        (sse(*TOKENS, {"oops": "Overloaded"}), {"error": "oops"}, "error.*Overloaded"),
        (
            sse(chunk(content="Good"), {"error": {"message": "Overloaded"}}),
            {"text": None},
            "error.*Overloaded",
        ),
    ],
)
def test_a_cut_or_failed_stream_is_an_error_that_keeps_what_was_said(body, paths, words):
    with pytest.raises(AgentError, match=words) as caught:
        read(body, **{"text": "token"} | paths)
    assert caught.value.messages[-1].content.startswith("Good")


def test_a_stream_that_says_it_is_done_is_whole():
    body = sse({"type": "message_start"}, *TOKENS) + "event: end\n\n"
    assert read(body, text="token", done="event == 'end'").messages[-1].content == "Good day"


def test_a_connection_that_drops_is_an_error():
    with pytest.raises(AgentError, match="answer was cut"):
        read(sse(*TOKENS), headers={"Content-Length": 9999, "Connection": "close"}, text="token")


def test_a_stream_with_no_path_says_where_its_text_is():
    with pytest.raises(AgentError, match='At token it has "Good day"'):
        read(sse(*TOKENS, "[DONE]"))
