"""A conversation on one line.

Turns are parted by " | ". Each starts with u: (user), a: (agent), s: (system) or c: (a call, written
`tool arguments => result`, after `text & ` if the agent speaks in the same message).
"""

from agentregress.conversations.model import Conversation, Message, ToolCall

ROLES = {"u": "user", "a": "assistant", "s": "system"}


def chat(line, id="c1", **fields):
    messages = []
    for turn in line.replace("\\n", "\n").split(" | "):
        kind, _, text = turn.partition(":")
        if kind == "c":
            call, _, result = text.partition(" => ")
            said, _, call = call.rpartition(" & ")
            messages.append(Message("assistant", said or None, [ToolCall.of(*call.split(" ", 1))]))
            messages.append(Message("tool", result or "ok"))
        else:
            messages.append(Message(ROLES[kind], text))
    return Conversation(id, messages, **fields)
