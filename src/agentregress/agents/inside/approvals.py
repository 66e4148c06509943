"""A framework's pause for approval, as a question to the user."""

import json
import re

from agentregress.agents.adapters.protocol import Pause
from agentregress.agents.inside.values import jsonable

_YES = re.compile(
    r"\b(?:y|yes|yeah|yep|yup|sure|ok|okay|fine|correct|approved?|accept(?:ed)?|confirm(?:ed)?|agreed?|proceed|"
    r"continue|absolutely|certainly|definitely|of course|go ahead|do it|please do|sounds good|that's right)\b"
)
_HARMLESS = re.compile(r"\bno (?:problem|worries)\b|\bwhy not\b")
_NO = re.compile(
    r"^\W*(?:n|nope|nah|cancel|stop)\b|\b(?:no|not|never|wait|hold on|but|instead|unless)\b|n't\b"
)


def question_for(pause: Pause) -> str:
    if pause.question:
        return pause.question
    calls = [f"{name} with {json.dumps(jsonable(given), ensure_ascii=False)}" for name, given in pause.calls]
    return f"I need approval to run {' and '.join(calls) or 'the next step'}. Shall I go ahead? (yes/no)"


def approves(answer: str) -> bool:
    """Only a clear yes approves. What follows the sentence that gives it is taken to be another matter."""
    text = _HARMLESS.sub("", answer.casefold().replace("’", "'"))
    for sentence in re.split(r"(?<=[.!?])\s+", text):
        if _NO.search(sentence):
            return False
        if _YES.search(sentence) and not sentence.endswith("?"):
            return True
    return False
