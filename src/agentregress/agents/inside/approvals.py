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
_POLITE = re.compile(r"\b(?:please|thanks?|you|do|it|that|i|go|ahead)\b|\W")
_SEEKS_APPROVAL = re.compile(r"\b(?:approv|allow|permit|authori[sz])", re.IGNORECASE)


def question_for(pause: Pause) -> str:
    calls = [f"{name} with {json.dumps(jsonable(given), ensure_ascii=False)}" for name, given in pause.calls]
    lines = [pause.question] if pause.question else []
    if calls or not lines:
        lines.append(f"I need approval to run {' and '.join(calls) or 'the next step'}. Shall I go ahead?")
    text = "\n".join(lines)
    return f"{text} (yes/no)" if _SEEKS_APPROVAL.search(text) and "yes/no" not in text.casefold() else text


class _No(str):
    def __bool__(self) -> bool:
        return False


def plain_answer(answer: str) -> str:
    """For the team's own code, which may test `answer == "yes"` or just `if answer`.

    An answer that says no more than yes or no becomes "yes", or a "no" that is false. Any other is kept.
    """
    text = answer.casefold().replace("’", "'")
    if _POLITE.sub("", _NO.sub(" ", _YES.sub(" ", text.replace("don't", "not")))):
        return answer
    return "yes" if approves(answer) else _No("no") if _NO.search(text) else answer


def approves(answer: str) -> bool:
    """Only a clear yes approves. What follows the sentence that gives it is taken to be another matter."""
    text = _HARMLESS.sub("", answer.casefold().replace("’", "'"))
    for sentence in re.split(r"(?<=[.!?])\s+", text):
        if _NO.search(sentence):
            return False
        if _YES.search(sentence) and not sentence.endswith("?"):
            return True
    return False
