"""Short ways to write conversations and policies."""

from textwrap import dedent

from agentregress.conversations.model import Conversation, Message, ToolCall, as_text
from agentregress.files.yaml_reader import parse_yaml
from agentregress.policies.model import Policy


def user(text):
    return Message("user", text)


def agent(text):
    return Message("assistant", text)


def call(tool, /, **arguments):
    return Message("assistant", None, [ToolCall.of(tool, arguments, f"call_{tool}")])


def result(tool, value, is_error=False):
    return Message("tool", as_text(value), tool_call_id=f"call_{tool}", name=tool, is_error=is_error)


def conversation(*messages, id="c1", **fields):
    return Conversation(id, list(messages), **fields)


def policy(text):
    return parse_yaml(dedent(text), Policy, "policy.yaml")
