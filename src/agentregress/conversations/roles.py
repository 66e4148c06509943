"""The names that logs give to the four roles."""

import re

from agentregress.conversations.model import Role
from agentregress.text.folding import folded

_SPELLINGS: dict[Role, str] = {
    "system": "system developer",
    "user": "user human customer request",
    "assistant": "assistant ai model gpt bot chatbot agent response choice function_call tool_call tool-call",
    "tool": "tool function observation ipython tool_response tool-response tool_result toolresult",
}
ROLES: dict[str, Role] = {word: role for role, words in _SPELLINGS.items() for word in words.split()}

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
