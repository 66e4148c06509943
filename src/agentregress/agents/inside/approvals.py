"""A framework's pause for approval, as a question to the user."""

import json
import re

from agentregress.agents.adapters.protocol import Pause
from agentregress.agents.inside.values import jsonable

_SAYS_YES = (
    r"y|yes|yeah|yep|yup|sure|correct|absolutely|certainly|definitely|of course|go ahead|go for it|do it"
)
_SAYS_YES += r"|please do|sounds good|(?:that's|that is) (?:right|correct)"
_GIVES_LEAVE = r"approved?|accept(?:ed)?|confirm(?:ed)?|agreed?|proceed|continue"
_ACKNOWLEDGES = r"ok|okay|fine|alright|all right"
_YES = re.compile(rf"\b(?:{_SAYS_YES}|{_GIVES_LEAVE}|{_ACKNOWLEDGES})\b")
_FILLER = r"oh|well|great|good|perfect|please|thanks|thank you|then|just|i|you can|let's|that's|that is"
_LEAD_IN = rf"\W*(?:(?:{_ACKNOWLEDGES}|{_FILLER})\b\W*)*"
_OPENS_WITH_YES = re.compile(
    rf"{_LEAD_IN}(?:(?:{_SAYS_YES})\b|(?:{_GIVES_LEAVE})"
    r"(?:\s*(?:[^\w\s]|$)| (?:it|that|this|the|with the|with it|please)\b))(?! not\b)"
)
_ONLY_ACKNOWLEDGES = re.compile(rf"(?=.*\b(?:{_ACKNOWLEDGES})\b){_LEAD_IN}")
_CONDITION = re.compile(r"\b(?:but|instead|unless|if|provided|as long as)\b|(?:^|, )(?:please )?do not\b|\?$")
_TAKES_BACK = re.compile(
    r"[^\w\s']\s*(?:(?:no|nope|nah|stop|cancel(?: that)?)\s*(?:[^\w\s]|$)|(?:but|actually|wait)\b)"
    r"|\b(?:actually,? no|no,? (?:wait|thanks)|hold (?:on|off)|hang on|never ?mind|second thoughts?"
    r"|not (?:yet|now|sure)\s*(?:[^\w\s]|$)|let me (?:think|check|ask)"
    r"|scratch that|later\s*(?:[.!]|$)|(?:will|'ll|rather) keep|first\s*(?:[.!]|$)"
    r"|(?:not|refuse to) (?:do (?:it|that)|go ahead|proceed|approve|confirm|agree|accept"
    r"|want (?:you|an?)\b))"
)
_HARMLESS = re.compile(r"\bno (?:problem|worries)\b|\bwhy not\b")
_NO = re.compile(
    r"^\W*(?:n|nope|nah|cancel|stop)\b|\b(?:no|not|never|refuse|wait|hold on|but|instead|unless)\b"
)
_POLITE = re.compile(r"\b(?:please|thanks?|you|do|can|to|it|that|i|go|ahead|actually)\b|\W")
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
    text = _spelled_out(answer)
    rest = _YES.sub(" ", text)
    if _POLITE.sub("", _NO.sub(" ", rest)):
        return answer
    return "yes" if approves(answer) else _No("no") if _NO.search(rest) else answer


def approves(answer: str) -> bool:
    """Whether the answer opens with a yes, sets no condition in that sentence, and does not take it back.

    "Ok" and "fine" may only mean that the question was heard, so they count alone or before a go-ahead.
    """
    text = _HARMLESS.sub("", _spelled_out(answer)).strip()
    if not (yes := _OPENS_WITH_YES.match(text)):
        return bool(_ONLY_ACKNOWLEDGES.fullmatch(text)) and "?" not in text
    sentence = re.split(r"(?<=[.!?])\s+", text[yes.end() - 1 :])[0]
    return not _CONDITION.search(sentence) and not _TAKES_BACK.search(text)


def _spelled_out(answer: str) -> str:
    text = answer.casefold().replace("’", "'")
    return re.sub(r"n't\b|(?<=\bdo)nt\b", " not", re.sub(r"\bcan(?:not|'?t)\b", "can not", text))
