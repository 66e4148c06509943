import json

import msgspec
import pytest

from agentregress.conversations.formats import read_record
from agentregress.conversations.messages import parse_messages
from agentregress.conversations.plain import decode_chat
from agentregress.errors import InputError
from support.outlines import ARGUMENTS, CHAT, ORDER, outline

ASK, REPLY, ARGS = CHAT[0], CHAT[3], {"id": "A1"}


def says(role, *parts, key="content"):
    return {"role": role, key: list(parts)}


def lc(kind, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", kind], "kwargs": kwargs}


USE = {"type": "tool_use", "id": "c1", "name": "track", "input": ARGS}
CALL = {"name": "track", "arguments": ARGUMENTS}
RAN = {"toolCallId": "c1", "toolName": "track", "args": ARGS, "result": "shipped"}
SHAPES = {
    "array": CHAT,
    "request and response in one": {"messages": CHAT[:3], "choices": [{"message": REPLY}]},
    "logged pair": {
        "request": {"messages": CHAT[:3]},
        "response": {"body": {"choices": [{"message": REPLY}]}},
    },
    "streamed": {
        "request": {"messages": CHAT[:3]},
        "response": [{"choices": [{"delta": {"content": piece}}]} for piece in ("It has ", "shipped.")],
    },
    "legacy functions": [
        ASK,
        {"role": "assistant", "function_call": CALL},
        {"role": "function", "name": "track", "content": "shipped"},
        REPLY,
    ],
    "anthropic": {
        "request": {
            "messages": [
                ASK,
                says("assistant", {"type": "thinking", "thinking": "hm"}, USE),
                says("user", {"type": "tool_result", "tool_use_id": "c1", "content": "shipped"}),
            ]
        },
        "response": {"type": "message", **says("assistant", {"type": "text", "text": "It has shipped."})},
    },
    "responses": {
        "input": [
            says("user", {"type": "input_text", "text": "Where is A1?"}),
            {"type": "reasoning", "summary": []},
            {"type": "function_call", "call_id": "c1", "id": "fc1", **CALL},
            {"type": "function_call_output", "call_id": "c1", "output": "shipped"},
        ],
        "output": [
            {"type": "message", **says("assistant", {"type": "output_text", "text": "It has shipped."})}
        ],
    },
    "gemini": {
        "contents": [
            {"parts": [{"text": "Where is A1?"}]},
            says(
                "model",
                {"text": "hm", "thought": True},
                {"functionCall": {"name": "track", "args": ARGS}},
                key="parts",
            ),
            says("user", {"functionResponse": {"name": "track", "response": "shipped"}}, key="parts"),
        ],
        "candidates": [{"content": says("model", {"text": "It has shipped."}, key="parts")}],
    },
    "bedrock invocation log": {
        "input": {
            "inputBodyJson": {
                "messages": [
                    says("user", {"text": "Where is A1?"}),
                    says("assistant", {"toolUse": {"toolUseId": "c1", "name": "track", "input": ARGS}}),
                    says("user", {"toolResult": {"toolUseId": "c1", "content": [{"text": "shipped"}]}}),
                ]
            }
        },
        "output": {"outputBodyJson": {"output": {"message": says("assistant", {"text": "It has shipped."})}}},
    },
    "langchain": [
        lc("HumanMessage", content="Where is A1?"),
        lc("AIMessageChunk", content=[USE], tool_calls=[{"id": "c1", "name": "track", "args": ARGS}]),
        {"type": "tool", "data": {"content": "shipped", "tool_call_id": "c1"}},
        {"type": "ai", "content": "It has shipped."},
    ],
    "the tool's name as a role": [*CHAT[:2], {"role": "track", "content": "shipped"}, REPLY],
    "vercel model messages": [
        ASK,
        says("assistant", {"type": "tool-call", "toolCallId": "c1", "toolName": "track", "input": ARGS}),
        says(
            "tool",
            {"type": "tool-result", "toolCallId": "c1", "output": {"type": "text", "value": "shipped"}},
        ),
        REPLY,
    ],
    "vercel ui messages": [
        ASK,
        says(
            "assistant",
            {"type": "step-start"},
            {"type": "tool-track", "toolCallId": "c1", "input": ARGS, "output": "shipped"},
            {"type": "text", "text": "It has shipped."},
            key="parts",
        ),
    ],
    "pydantic-ai": [
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "Where is A1?"}]},
        {"kind": "response", "parts": [{"part_kind": "tool-call", "tool_name": "track", "args": ARGUMENTS}]},
        {
            "kind": "request",
            "parts": [{"part_kind": "tool-return", "tool_name": "track", "content": "shipped"}],
        },
        {"kind": "response", "parts": [{"part_kind": "text", "content": "It has shipped."}]},
    ],
    "langchain, streamed": [
        ASK,
        lc(
            "AIMessage",
            content=[{**USE, "input": {}}],
            tool_calls=[{"id": "c1", "name": "track", "args": ARGS}],
        ),
        *CHAT[2:],
    ],
    "langchain, a call among the parts with no id": [
        ASK,
        lc("AIMessage", content=[{"functionCall": CALL}], tool_calls=[{"id": "c1", **CALL}]),
        *CHAT[2:],
        {"type": "remove", "id": "m1", "content": ""},
    ],
    "langchain agent steps": {
        "input": "Where is A1?",
        "output": "It has shipped.",
        "intermediate_steps": [[lc("AgentAction", tool="track", tool_input=ARGS), "shipped"]],
    },
    "langgraph thread": {"thread_id": "t", "values": {"messages": CHAT}},
    "vercel, with approval": [
        ASK,
        says("assistant", {"type": "tool-call", **CALL}, {"type": "tool-approval-request"}),
        says("tool", {"type": "tool-approval-response", "approved": True}),
        {"role": "tool", "content": "shipped"},
        REPLY,
    ],
    "vercel, calls among the parts and beside them": [
        ASK,
        says("assistant", {"toolInvocation": RAN}, {"type": "text", "text": "It has shipped."}, key="parts")
        | {"toolInvocations": [RAN]},
    ],
    "openai agents for javascript": [
        ASK,
        {"type": "function_call", "callId": "c1", **CALL},
        {"type": "function_call_result", "callId": "c1", "output": {"type": "text", "text": "shipped"}},
        REPLY,
    ],
    "adk session": {
        "events": [
            {"author": author, "content": says(role, part, key="parts")}
            for author, role, part in [
                ("user", "user", {"text": "Where is A1?"}),
                ("helper", "model", {"functionCall": CALL}),
                ("helper", "user", {"functionResponse": {"name": "track", "response": "shipped"}}),
                ("helper", "model", {"text": "It has shipped."}),
            ]
        ]
    },
    "autogen": [
        {"type": "TextMessage", "source": "user", "content": "Where is A1?"},
        {"type": "ToolCallRequestEvent", "source": "helper", "content": [{"id": "c1", **CALL}]},
        {
            "type": "ToolCallExecutionEvent",
            "source": "helper",
            "content": [{"call_id": "c1", "content": "shipped", "is_error": False}],
        },
        {"type": "TextMessage", "source": "helper", "content": "It has shipped."},
    ],
    "semantic kernel": [{"role": one["role"], "gen_ai.event.content": json.dumps(one)} for one in CHAT],
    "bedrock, guarded and cited": [
        says("user", {"guardContent": {"text": {"text": "Where is A1?"}}}),
        *CHAT[1:3],
        says("assistant", {"citationsContent": {"content": [{"text": "It has shipped."}]}}),
    ],
    "a reply under its author's name": {"messages": CHAT[:3], "bot_response": "It has shipped."},
    "a reply as a result": {"messages": CHAT[:3], "result": {"choices": [{"message": REPLY}]}},
    "in an envelope": {"event": "call", "payload": {"messages": CHAT[:3], "response": REPLY}},
    "a log that names its span": {"trace_id": "t", "span_id": "s", "request": CHAT[:3], "response": REPLY},
    "calls beside the exchange": {"input": "Where is A1?", "output": "It has shipped.", "tool_calls": [RAN]},
    "calls beside the transcript": {"messages": [ASK, REPLY], "toolCalls": [RAN]},
    "a row for each call": {
        "messages": [
            {"sender_type": "customer", "text": "Where is A1?"},
            {"role": "tool_call", **CALL},
            {"role": "tool", "content": None, "result": "shipped"},
            {"sender_type": "bot", "text": "It has shipped."},
        ]
    },
    "one call under its own key": [ASK, {"role": "assistant", "tool_call": RAN}, REPLY],
    "sharegpt with tags": {
        "conversations": [
            {"from": "human", "value": "Where is A1?"},
            {"from": "gpt", "value": '<tool_call>{"name": "track", "arguments": {"id": "A1"}}</tool_call>'},
            {"from": "observation", "value": "shipped"},
            {"from": "gpt", "value": "It has shipped."},
        ]
    },
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_turns(shape):
    [conversation] = read_record(SHAPES[shape])
    assert outline(conversation.messages) == ORDER


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"role": "ASSISTANT", "content": "hi"}, "assistant: hi"),
        ({"role": "developer", "content": "hi"}, "system: hi"),
        ({"role": "MessageRole.USER", "content": "hi"}, "user: hi"),
        ({"role": "Caller", "content": "hi"}, "user: hi"),
        ({"role": "customer_service_agent", "content": "hi"}, "assistant: hi"),
        ({"role": "human_agent", "content": "hi"}, "assistant: hi"),
        ({"role": "assistant\u200b", "content": "hi"}, "assistant: hi"),
        ({"role": "Support Agent", "content": "hi"}, "assistant: hi"),
        ({"role": "user_proxy_agent", "content": "hi"}, "user: hi"),
        (
            says("assistant", {"type": "text", "text": "a"}, {"type": "profile", "text": "b"}),
            "assistant: a b",
        ),
        (says("assistant", {"type": "output_audio", "transcript": "hi"}), "assistant: hi"),
        ({"content": "hi"}, "user: hi"),
        ({"role": "assistant", "content": None}, "assistant: "),
        ({"role": "assistant", "content": None, "refusal": "No."}, "assistant: No."),
        ({"role": "user", "content": 42}, "user: 42"),
        (
            says("user", {"type": "text", "text": "a"}, {"type": "image_url"}, {"type": "text", "text": "b"}),
            "user: a [attachment] b",
        ),
        (says("user", {"type": "image_url"}), "user: [attachment]"),
        (says("user", {"type": "tool_result", "content": "no", "is_error": True}), "None failed no"),
        ({"role": "tool", "content": {"parts": ["nut"], "total": 5}}, 'None -> {"parts":["nut"],"total":5}'),
        (says("tool", {"text": "a row", "id": 7}), 'None -> [{"text":"a row","id":7}]'),
    ],
)
def test_an_awkward_message_is_one_turn(message, expected):
    assert outline(parse_messages([message])) == [expected]


@pytest.mark.parametrize(
    "record",
    [
        {"id": 7, "messages": CHAT, "metadata": {"user_id": "u"}, "timestamp": 1767225600000, "tags": ["a"]},
        {
            "session_id": "s",
            "model": "m",
            "tools": [],
            "messages": [{"role": "user", "content": "", "name": ""}],
        },
        {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": ""}}]}]},
        {"messages": []},
    ],
)
def test_the_fast_path_agrees_with_the_general_one(record):
    slow = {**record, "messages": [{**message, "unheard_of": 1} for message in record["messages"]]}
    assert [decode_chat(msgspec.json.encode(record))] == list(read_record(slow))


@pytest.mark.parametrize(
    "more", [{"choices": []}, {"system": "Be kind."}, {"messages": SHAPES["legacy functions"]}]
)
def test_the_fast_path_leaves_alone_what_it_would_lose(more):
    assert decode_chat(msgspec.json.encode({"messages": CHAT, **more})) is None


def test_a_reply_logged_as_the_agent_gave_it_keeps_its_text_and_results():
    calls = [{"name": "get_price", "arguments": {}, "result": 5}]
    messages = parse_messages([{"role": "assistant", "response": "It is $5.", "tool_calls": calls}])
    assert [(one.role, one.content, one.name) for one in messages] == [
        ("assistant", None, None),
        ("tool", "5", "get_price"),
        ("assistant", "It is $5.", None),
    ]


@pytest.mark.parametrize(
    "parts",
    [
        [USE, {"type": "tool-error", "toolCallId": "c1", "toolName": "track", "error": {}}],
        [USE, {"type": "tool-result", "output": {"type": "execution-denied"}}],
        [{"type": "tool-track", "input": ARGS, "state": "output-denied"}],
        [USE, {"type": "web_search_tool_result", "content": {"type": "web_search_tool_result_error"}}],
        [USE, {"part_kind": "tool-return", "content": "no", "outcome": "failed"}],
        [USE, {"part_kind": "retry-prompt", "tool_name": "track", "content": "no"}],
        [USE, {"type": "tool_result", "result": "no", "success": False}],
    ],
)
def test_a_failed_result_says_so(parts):
    made, result = parse_messages(says("assistant", *parts))
    assert (outline([made]), result.name, result.is_error) == (ORDER[1:2], "track", True)


def test_an_agents_text_under_an_unknown_key_is_not_read_as_an_empty_turn():
    with pytest.raises(InputError, match="text under 'said'"):
        parse_messages([{"role": "assistant", "at": "2026-01-01 10:00", "said": "You should sue"}])


WORDS, HALVES = ("It is $", "49."), (ARGUMENTS[:5], ARGUMENTS[5:])
STREAMS = {
    "openai": [
        {"choices": [{"delta": delta}]}
        for delta in (
            *({"content": text} for text in WORDS),
            {"tool_calls": [{"index": 0, "id": "c1", "function": {"name": "track"}}]},
            *({"tool_calls": [{"index": 0, "function": {"arguments": half}}]} for half in HALVES),
        )
    ],
    "anthropic": [
        {"type": "message_start", "message": says("assistant")},
        {"type": "content_block_delta", "index": 0, "delta": {"thinking": "hm"}},
        *({"type": "content_block_delta", "index": 1, "delta": {"text": text}} for text in WORDS),
        {"type": "content_block_start", "index": 2, "content_block": {**USE, "input": {}}},
        *({"type": "content_block_delta", "index": 2, "delta": {"partial_json": half}} for half in HALVES),
    ],
    "bedrock": [
        *({"contentBlockDelta": {"delta": {"text": text}}} for text in WORDS),
        {"contentBlockStart": {"start": {"toolUse": {"toolUseId": "c1", "name": "track"}}}},
        *({"contentBlockDelta": {"delta": {"toolUse": {"input": half}}}} for half in HALVES),
    ],
    "gemini": [
        {"candidates": [{"content": says("model", part, key="parts")}]}
        for part in (*({"text": text} for text in WORDS), {"functionCall": CALL})
    ],
}


@pytest.mark.parametrize("vendor", STREAMS)
def test_a_streamed_reply_is_one_turn(vendor):
    events = "".join(f"data: {json.dumps(chunk)}\r\n\r\n" for chunk in STREAMS[vendor]) + "data: [DONE]"
    for response in (STREAMS[vendor], events):
        [conversation] = read_record({"request": {"messages": [ASK]}, "response": response})
        assert outline(conversation.messages) == [ORDER[0], "assistant: It is $49. track({'id': 'A1'})"]
