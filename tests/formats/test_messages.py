import msgspec
import pytest

from agentregress.conversations.formats import read_record
from agentregress.conversations.messages import parse_messages
from agentregress.conversations.plain import decode_chat
from support.outlines import ARGUMENTS, CHAT, ORDER, outline

ASK, REPLY, ARGS = CHAT[0], CHAT[3], {"id": "A1"}


def says(role, *parts, key="content"):
    return {"role": role, key: list(parts)}


def lc(kind, **kwargs):
    return {"lc": 1, "type": "constructor", "id": ["langchain", "schema", kind], "kwargs": kwargs}


USE = {"type": "tool_use", "id": "c1", "name": "track", "input": ARGS}
CALL = {"name": "track", "arguments": ARGUMENTS}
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
        ({"role": "narrator", "content": "hi"}, "user: hi"),
        ({"content": "hi"}, "user: hi"),
        ({"role": "assistant", "content": None}, "assistant: "),
        ({"role": "assistant", "content": None, "refusal": "No."}, "assistant: No."),
        ({"role": "user", "content": 42}, "user: 42"),
        (
            says("user", {"type": "text", "text": "a"}, {"type": "image_url"}, {"type": "text", "text": "b"}),
            "user: a b",
        ),
        (says("user", {"type": "image_url"}), "user: [attachment]"),
        (says("user", {"type": "tool_result", "content": "no", "is_error": True}), "None failed no"),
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
