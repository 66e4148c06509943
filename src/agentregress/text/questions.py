"""What an agent's message asks of the user, read with patterns and no model.

The patterns are English. In another language a question is still found by its question mark and compared
word by word, but a rewording is not recognised.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from agentregress.text.details import mentioned_in
from agentregress.text.requests import plain, requests_in

# value: wants information. confirm: wants a yes. offer: proposes something other than what was asked for.
# open: "How can I help?". closing: "Anything else?".
Kind = Literal["value", "confirm", "offer", "open", "closing"]

# Steps of `Question.likeness`.
SAME, CLOSE, ALIKE = 0.9, 0.75, 0.5


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


# To a customer these are one thing, so an agent may switch between them.
_ACCOUNT = frozenset({"account number", "user id", "member id"})
_SECRET = _pattern(r"\b(?:(?:verification|security|one-time|\d-digit) code|pin|passcode|password)\b")
_OTHER_ID = _pattern(
    r"\b(?!(?:the|your|an?|that|this|what|which|my|and|or|of)\b)([a-z]{3,20}) (?:number|id)\b"
)

_SENTENCE_END = re.compile(r"(?<!\b\d\.)(?<!e\.g\.)(?<!i\.e\.)(?<=[.!?。！？])\s+|\s*\n\s*")
_LIST_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s")
_GIVE = r"(?:provide|tell|give|share|send|enter|type|specify|state|repeat|supply|let me (?:know|have))"
_DEMAND = _pattern(
    rf"(?:(?:please|kindly|(?:can|could|would|if) you(?: \w+)?) |^(?:now |first,? |just )?){_GIVE}\b"
    r"(?! (?:me )?(?:if|a moment))|"
    r"\b(?:i|we)(?:'ll| will| would|'d)? (?:\w+ )?(?:need|require) (?:your|the|a few|some|to know|both)\b|"
    r"\b(?:may|can|could) i (?:\w+ )?(?:have|get|ask|take)\b|"
    r"\byou (?:confirm|verify) your\b(?=[^.]*\?)|"
    r"\bplease (?:confirm|verify) your\b|\bdo you (?:have|know|remember) (?:your|the|an?)\b"
)
_WH = _pattern(r"(?:^|[,:;—-] ?|\b(?:and|so|to|for|on|from) )(?:what|which|who|when|where|why|how)\b")
_SUBJECT = _pattern(r"\b(?:which|what) (?:of your )?(\w+)|\b(?:reference|code|number|id) (?:\w+ ){2}(\w+)")
_WANTS_YES = _pattern(r"\bplease confirm\b|\b(?:reply|say|type|answer|respond)(?: with)? \W?yes\b|\(yes/no\)")
_YES_NO = _pattern(
    r"(?:^|[,:;—-] ?)(?:shall|should|would|will|do|does|did|are|is|was|can|could|may|have|want)\b|"
    r"\b(?:ok(?:ay)?|correct|right|proceed|go ahead|confirm\w*|sure|interested)\b"
)
_OFFER = _pattern(
    r"\b(?:offer\w*|discount\w*|instead|stay\w*|reconsider|change your mind|free|paus\w+|survey|newsletter|"
    r"half[ -]price)\b|% off"
)
_REFERS_BACK = _pattern(r"\b(?:that|this|it|interested)\b")
_OPEN = _pattern(
    r"\b(?:how|what) (?:can|may|could) (?:i|we) (?:help|assist|do)\b|\bwhat (?:brings you|do you need)"
)
_CLOSING = _pattern(
    r"\b(?:any|some)thing else\b|\b(?:what|how) else\b|\b(?:other|further|more|any) questions?\b|"
    r"\blet me know if you (?:need|have)\b|\b(?:further|more) (?:help|assistance)\b"
)

_FILLER = _pattern(
    "a|about|also|am|an|and|any|are|as|ask|at|be|been|before|but|by|can|could|did|do|does|for|from|get|give|"
    "go|had|has|have|help|how|i|if|in|is|it|its|just|kindly|know|let|like|ll|m|may|me|my|need|now|of|on|or|our|"
    "please|provide|re|s|shall|share|should|so|tell|thank|thanks|that|the|their|then|there|this|to|us|ve|"
    "want|was|we|what|which|will|wish|with|would|you|your"
)
_SYNONYMS = {
    word: words[0]
    for words in map(
        str.split,
        [
            "reason why",
            "plan tier package subscription",
            "cancel cancellation cancelling canceling leaving leave terminate",
            "date when day",
            "confirm sure proceed ahead certain",
            "problem issue wrong trouble",
            "item product article",
        ],
    )
    for word in words
}


@dataclass(frozen=True)
class Question:
    """`text` holds the sentences that ask. `details` names what they ask for, such as "account number"."""

    text: str
    kind: Kind
    details: frozenset[str] = frozenset()

    @property
    def is_specific(self) -> bool:
        return self.kind not in ("open", "closing")

    def likeness(self, other: "Question") -> float:
        """1 for the same words, over 0.9 for the same details, at least 0.5 for two requests for a yes."""
        ours, theirs = topics(self.text), topics(other.text)
        shared = 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
        if self.text == other.text:
            return 1.0
        if self.details or other.details:
            return (
                0.9 + 0.09 * shared if _levelled(self.details) == _levelled(other.details) else 0.4 * shared
            )
        if self.kind != other.kind:
            return 0.6 * shared
        return 0.99 * (shared if self.kind == "value" else 0.51 + 0.49 * shared)

    def includes(self, other: "Question") -> bool:
        """Whether `other`, which names no detail, is one of several things that this asks at once."""
        theirs = topics(other.text)
        is_candidate = self.kind == other.kind == "value" and not other.details
        return is_candidate and len(theirs & topics(self.text)) > len(theirs) * 2 / 3

    def asks_for(self, labels: Iterable[str]) -> list[str]:
        """Those of the facts with these labels that would answer it."""
        if self.kind != "value":
            return []
        known = {label: details_in(label) for label in labels}
        words = topics(self.text)
        own = [label for label in known if not known[label] and frozenset() < topics(label) <= words]
        named = [label for label in known if known[label] & self.details]
        if not any(known[label] & _ACCOUNT for label in named):
            named += [label for label in known if known[label] & _ACCOUNT and self.details & _ACCOUNT]
        if own or self.details:
            return named + own
        # "Which order is it?" asks for the order number without naming it.
        subjects = topics(" ".join(map("".join, _SUBJECT.findall(self.text))))
        return [label for label in known if known[label] and topics(label) & subjects]


def _levelled(details: frozenset[str]) -> frozenset[str]:
    return details | _ACCOUNT if details & _ACCOUNT else details


def topics(text: str) -> frozenset[str]:
    """The words that carry the meaning, with synonyms and endings levelled."""
    words = (_SYNONYMS.get(word, word) for word in re.findall(r"[^\W_]+", text.casefold()))
    return frozenset(
        re.sub(r"(?<=\w{3})(?:ing|ed|es|s|e)$", "", word) for word in words if not _FILLER.fullmatch(word)
    )


def details_in(text: str) -> frozenset[str]:
    """The identifying details that `text` names, each under its usual label."""
    text = text.replace("_", " ")
    found = {"verification code"} if _SECRET.search(text) else set()
    rest = text
    for detail, label in mentioned_in(text):
        found.add(detail.name)
        rest = rest.replace(label[0], "|")
    return frozenset(found | {f"{noun.lower()} number" for noun in _OTHER_ID.findall(rest)})


def sentences(text: str) -> list[str]:
    return [sentence for part in _SENTENCE_END.split(text.replace("**", "")) if (sentence := part.strip())]


@lru_cache(maxsize=1024)
def question_in(message: str) -> Question | None:
    """What `message` asks, or None if it only tells. The text of the result reads as the same question."""
    parts = sentences(plain(message[-4000:]))
    asking: dict[int, Kind] = {}
    for place, sentence in enumerate(parts):
        lists_what_is_needed = asking.get(place - 1) == "value" and _LIST_ITEM.match(sentence)
        if kind := "value" if lists_what_is_needed else _kind_of(sentence):
            asking[place] = kind
            leans_on_previous = kind == "confirm" and place > 0 and _REFERS_BACK.search(sentence)
            if leans_on_previous and place - 1 not in asking and _OFFER.search(parts[place - 1]):
                asking[place - 1] = asking[place] = "offer"
    if not asking:
        return None
    specific = {place: kind for place, kind in asking.items() if kind not in ("open", "closing")}
    chosen = dict(sorted((specific or asking).items()))
    wanting = [parts[place] for place, kind in chosen.items() if kind == "value"]
    details = frozenset().union(*(details_in(_LIST_ITEM.sub("", sentence, 1)) for sentence in wanting))
    details |= {request.detail.name for sentence in wanting for request in requests_in(sentence)}
    kinds = list(chosen.values())
    overall: Kind = "value" if details else "offer" if "offer" in kinds else kinds[-1]
    text = "\n".join(parts[place] for place in chosen)
    return Question(re.sub(r"(?<=[.?])\n(?=[A-Z])", " ", text), overall, details)


def as_question(cue: str | None) -> Question | None:
    """The `in_reply_to` of a test, which is taken to ask something even if it does not read so."""
    return (question_in(cue) or Question(cue, "value")) if cue else None


def _kind_of(sentence: str) -> Kind | None:
    is_question = bool(re.search(r"[?？؟]\W*$", sentence))
    if _CLOSING.search(sentence):
        return "closing"
    if is_question and _OPEN.search(sentence):
        return "open"
    if _WANTS_YES.search(sentence) and not re.search(r"\bconfirm your\b", sentence, re.IGNORECASE):
        return "confirm"
    if _DEMAND.search(sentence) or any(requests_in(sentence)):
        return "value"
    if not is_question:
        return None
    if _WH.search(sentence) or not _YES_NO.search(sentence):
        return "offer" if re.match(r"how about|what if", sentence, re.IGNORECASE) else "value"
    return "offer" if _OFFER.search(sentence) else "confirm"
