"""The names that logs give to the four roles."""

import re

from agentregress.conversations.model import Role
from agentregress.text.folding import folded

# An agent's message under one of these is itself a call, or lists some.
CALL_ROLES = frozenset(
    ("function_call", "tool_call", "tool-call", "toolcall", "tool_calls", "tool_call_invocation", "tool_use")
)
_SPELLINGS: dict[Role, str] = {
    "system": "system developer",
    "user": "user human customer request",
    "assistant": "assistant ai model gpt bot chatbot agent response choice",
    "tool": "tool function observation ipython tool_response tool-response tool_result tool-result "
    "toolresult tool_output tool_call_result function_result function_response",
}
ROLES: dict[str, Role] = {word: role for role, words in _SPELLINGS.items() for word in words.split()}
ROLES |= dict.fromkeys(CALL_ROLES, "assistant")

_USER = re.compile(
    r"(user|customer)[ _-](proxy|simulator|agent|bot)([ _-]agent)?"  # a program that plays the user
    r"|(.*[ _.-])?(user|customer|client|caller|visitor|guest|patient|shopper|enduser)([ _-]?\d+)?"
)
_LAST_WORD = re.compile(r"(?:.*[ _.-])?(system|human|assistant|ai|bot|agent|tool)(?:[ _-]?(?:message|\d+))?")


def role_named(name: str) -> Role | None:
    """The role that a name plainly stands for, such as `Support Agent` or `MessageRole.USER`."""
    name = folded(name).strip().lower()
    if _USER.fullmatch(name.removesuffix("message").rstrip("_ ")):
        return "user"
    word = _LAST_WORD.fullmatch(name)
    return ROLES.get(word[1] if word else name)
