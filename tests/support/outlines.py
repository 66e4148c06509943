"""Conversations as short lines, for comparing them in tests."""

from agentregress.config import Config
from agentregress.pipelines.load import load


def outline(messages):
    lines = []
    for one in messages:
        if one.role == "tool":
            lines.append(f"{one.name} {'failed' if one.is_error else '->'} {one.content}")
        else:
            calls = [f"{call.name}({call.arguments})" for call in one.tool_calls]
            lines.append(f"{one.role}: {' '.join(filter(None, [one.content, *calls]))}")
    return lines


def read(*paths):
    """The conversations of files that must have nothing unreadable in them."""
    loaded = load(paths, Config())
    assert loaded.rejected == []
    return loaded.conversations


# One exchange, which tests write in the shape of every vendor.
ORDER = [
    "user: Where is A1?",
    "assistant: track({'id': 'A1'})",
    "track -> shipped",
    "assistant: It has shipped.",
]
ARGUMENTS = '{"id": "A1"}'
CHAT = [
    {"role": "user", "content": "Where is A1?"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "c1", "type": "function", "function": {"name": "track", "arguments": ARGUMENTS}}
        ],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "shipped"},
    {"role": "assistant", "content": "It has shipped."},
]
