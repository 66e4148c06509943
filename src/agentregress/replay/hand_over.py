"""Find where an agent passed the customer on to a person."""

import re
from collections.abc import Sequence

from agentregress.conversations.model import Message
from agentregress.conversations.pairing import paired
from agentregress.policies.rules.failures import reads_as_error
from agentregress.text.tool_names import name_words

# Not "agent" or "supervisor" alone, which are as often names of other AI agents.
_TO_A_PERSON = re.compile(
    r"(?:transfer|escalate|hand ?o(?:ff|ver)|connect)(?: \w+)? (?:to|with)(?: a)? "
    r"(?:human|person|live|operator|representative)(?: (?:agents?|support|operator|representative))?|"
    r"(?:human|live agent) (?:hand ?o(?:ff|ver)|transfer|takeover)"
)


def after_hand_over(messages: Sequence[Message]) -> Sequence[Message] | None:
    """The messages from the first successful hand-over to a person on. None if there was none."""
    for call, result in paired(messages):
        is_to_a_person = _TO_A_PERSON.fullmatch(" ".join(name_words(call.name)))
        if is_to_a_person and not (result.is_error or reads_as_error(result.content or "")):
            return messages[next(at for at, one in enumerate(messages) if one is result) :]
    return None
