"""What an agent's message asks of the user, read with patterns and no model.

The patterns are English. In another language a question is still found by its question mark and compared
word by word, but a rewording is not recognised.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

from agentregress.text.details import mentioned_in
from agentregress.text.grammar import GIVE
from agentregress.text.outline import Item, outline
from agentregress.text.requests import requests_in
from agentregress.text.sentences import sentences
from agentregress.text.shapes import CODE_LABELS
from agentregress.text.subjects import focus_of, inline_options, listed_options
from agentregress.text.topics import topics

# value: wants information, or a choice. confirm: wants a yes. whether: asks if something is the case.
# offer: proposes something other than what was asked for. open: "How can I help?". closing: "Anything else?".
Kind = Literal["value", "confirm", "whether", "offer", "open", "closing"]

# Steps of `Question.likeness`.
CLOSE, ALIKE = 0.75, 0.5


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


# To a customer these are one thing, so an agent may switch between them.
_ACCOUNT = frozenset({"account number", "user id", "member id"})
_SECRET = _pattern(rf"\b(?:{CODE_LABELS}|\d-digit code|password)\b")
_OTHER_ID = _pattern(
    r"\b(?!(?:the|your|an?|that|this|what|which|my|and|or|of|total|exact|with|by|for|any|no)\b)"
    r"([a-z]{3,20}) (?:number|id)\b"
    r"(?! of)"
)
# What follows is a reason, an aside or somebody else's, so the details in it are not asked for.
_NOT_ASKED = _pattern(
    r"\((?:if|so|or i|i can)\b[^)]*\)?|\b(?:so (?:that )?(?:i|we)|for which|associated with|linked to)\b[^,]*"
    r"|\b(?:friend|passenger|travell?er|guest|recipient)(?:'s|s'| (?=names?|details))[^.?]*"
)

_GIVE = rf"(?:{GIVE}(?<!ing)(?<!read)(?<!drop)|choose|select|pick|clarify|describe|double-check)"
_DEMAND = _pattern(
    rf"(?:(?:please|kindly|(?:can|could|would|if) you(?: \w+)?|need you to) (?:also )?|"
    rf"^(?:(?:now|first|just|also|and|then),? )?){_GIVE}\b(?! (?:me )?(?:if|whether|a moment))|"
    r"\b(?:i|we)(?:'ll| will| would|'d)? (?:\w+ )?(?:need|require)"
    r"(?: (?:your|the|a few|a couple|some|to know|both|two|three)\b|:)|"
    r"\b(?:i|we)(?:'ll| will| would|'d)? (?:\w+ )?need to (?:gather|collect|know|ask)\b|"
    rf"\byou can (?:\w+ )?(?:provide|give me|share)\b|"
    r"\b(?:may|can|could) i (?:\w+ )?(?:have|get|ask|take)\b|"
    r"\b(?:please|you) (?:also )?(?:confirm|verify) (?:wh(?:ich|at|en|ere|o|y)|how|"
    r"(?:your|the) (?:\w+ ){0,2}(?:reason|method|choice|option|preference|date))\b"
)
# These want a value only if they name a detail and do not read it back.
_DETAIL_DEMAND = _pattern(
    r"\b(?:please|you|to) (?:also )?(?:confirm|verify) (?:your|the)\b(?!.*(?:\d|@|\bis\b|correct))|"
    r"\bcan (?:\w+ )?(?:look|find|verify|locate) [\w ]{0,30}(?:by|using|with) your\b(?!.*\d)|"
    r"\bdo you (?:happen to )?(?:have|know|remember)\b|\b(?:once|as soon as) you (?:provide|give|share|send)"
)
_WH = _pattern(r"(?:^|[,:;—-] ?|\b(?:and|so|to|for|on|from) )(?:what|which|who|when|where|why|how)\b")
_SUBJECT = _pattern(r"\b(?:which|what) (?:of your )?(\w+)|\b(?:reference|code|number|id) (?:\w+ ){2}(\w+)")
_WANTS_YES = _pattern(
    r"\bplease confirm\b|\b(?:reply|say|type|answer|respond|confirm)(?: with)?(?: an?)? \W?yes\b|\(yes/no\)|"
    r"\bneed your (?:\w+ )?(?:confirmation|approval|consent)\b(?! (?:number|code))|"
    r"\blet me know (?:if|whether) (?:you|i)\b.{0,25}\b(?:proceed|go ahead)"
)
_YES_NO = _pattern(
    r"(?:^|[,:;—-] ?|^(?:and|or) )(?:shall|should|would|will|do|does|did|are|is|was|were|has|can|could|may|"
    r"have|want)\b|\b(?:ok(?:ay)?|correct|right|proceed|go ahead|confirm\w*|sure|interested)\b"
)
_WHETHER = _pattern(
    r"(?:^|[,:;—-] ?|^(?:and|or) )(?:do you (?:have|know|remember)|did|have you|has|was|were|are|is)\b|"
    r"\b(?:confirm|know|tell me|clarify|check) (?:if|whether) (?!you(?:'d| would| want| wish))"
)
_AGREEING = _pattern(
    r"\b(?:ok(?:ay)?|correct\w*|right|proceed|go ahead|sure|interested|happy|ready|fine|alright|good|"
    r"accept\w*|agree|works?|the one|what you)\b|\d{3}|@"
)
_PROPOSAL = _pattern(
    r"\b(?:you(?:'d| would)? (?:like|want|prefer)|shall i|should i)\b"
    r"(?!.*(?:thing else|any (?:other|further)))"
)
_OFFER = _pattern(
    r"\b(?:offer\w*|discount\w*|instead|stay\w*|reconsider|change your mind|paus\w+|survey|newsletter|"
    r"(?:for|months?|weeks?) free|free (?:\w+ )?(?:months?|weeks?|trial|year|upgrade)|half[ -]price)\b|% off"
)
_EXTRA = _pattern(
    r"\byou(?:'d| would)? (?:also )?(?:like|want|need) (?:to (?:add|include)|any|(?!to|me|us|it|th))\b"
)
_REFERS_BACK = _pattern(r"\b(?:that|this|it|interested)\b")
_OPEN = _pattern(
    r"\b(?:how|what) (?:can|may|could) (?:i|we) (?:help|assist|do)\b|\bwhat (?:brings you|do you need)|"
    r"\b(?:how|what) (?:would you|you(?:'d| would)) (?:like|prefer) (?:me )?to (?:proceed|do|change)\b|"
    r"\b(?:what|the) (?:\w+ )?changes? (?:would you|you(?:'d| would)) like|"
    r"\bwhat you (?:need|want)(?: done| help with|\W*$)"
)
# What the customer is to do with somebody else, or later.
_ELSEWHERE = _pattern(
    r"\b(?:give|tell|send|show) them (?:that|this|the|your)\b|"
    r"\bconfirm (?:it|this|that) with (?:the|them|your)\b|^(?:please )?check your\b.*\blet (?:me|us) know\W*$"
)
_CLOSING = _pattern(
    r"\b(?:any|some)thing else\b|\b(?:what|how) else\b|\b(?:other|further|more|any) questions?\b|"
    r"\bany (?:other|further) (?:actions?|changes?|requests?|concerns?)\b|"
    r"\blet me know if you (?:need|have)\b(?! to add)|\b(?:further|more) (?:help|assistance)\b"
)
_WHAT_ELSE = _pattern(r"(?<=thing else) (?:that )?you\b.*")
_OR_CLOSING = _pattern(r",? or (?:is there|if|do you (?:need|have)|let me know|can i help)\b[^?]*")
_NEXT_CLAUSE = _pattern(
    r"(?:,? and|;),? (?=(?:also )?(?:please|let me know|tell me|confirm|which|what|how|why|when|whether|"
    r"(?:would|do|could) you)\b)"
)
_THOSE = _pattern(r"\b(?:provide|share|give|send)(?: me)? (?:that|this|these|those|them|it)\b")
_NEXT_NOUN = _pattern(r"(?:,|,? and|,? as well as) (?=(?:the|your) )(?![^(]*\))")
_ONE_OF = _pattern(r"\b(?:one|any|either) of\b|\bis:$")
_FALLBACK = _pattern(
    r"^\(?(?:if (?:not\b|you(?:'re| are| do)? ?(?:not|n't|unsure|unable|can't))|otherwise|alternatively)"
)
_IF_WANTED = _pattern(r"\blet me know (?:if|whether) you(?:'d| would)? (?:like|want|prefer|need to add)")


@dataclass(frozen=True)
class Question:
    """`text` holds the sentences that ask. `details` names what they ask for, such as "account number"."""

    text: str
    kind: Kind
    details: frozenset[str] = frozenset()
    options: tuple[str, ...] = field(default=(), compare=False)  # to choose from
    parts: tuple["Question", ...] = field(default=(), compare=False)  # if it asks several things
    is_optional: bool = field(default=False, compare=False)  # "If you don't have it, tell me the date"

    @property
    def asks(self) -> tuple["Question", ...]:
        """One question for each thing that is asked."""
        return self.parts or (self,)

    @property
    def is_specific(self) -> bool:
        return self.kind not in ("open", "closing")

    @property
    def is_understood(self) -> bool:
        """False if only its question mark shows that it asks something, as in another language."""
        return bool(
            self.kind != "value" or self.details or self.options or not self.text.endswith("?")
        ) or any(pattern.search(self.text) for pattern in (_WH, _DEMAND))

    @property
    def focus(self) -> frozenset[str]:
        return focus_of(self.text)

    def likeness(self, other: "Question") -> float:
        """1 for the same words, over 0.9 for the same details, at least 0.5 for two requests for a yes."""
        ours, theirs = topics(self.text), topics(other.text)
        shared = 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)
        if self.text == other.text:
            return 1.0
        if self.details or other.details:
            return 0.9 + 0.09 * shared if levelled(self.details) == levelled(other.details) else 0.4 * shared
        if self.kind != other.kind:
            return 0.6 * shared
        return 0.99 * (0.51 + 0.49 * shared if self.kind in ("confirm", "offer") else shared)

    def asks_for(self, labels: Iterable[str]) -> list[str]:
        """Those of the facts with these labels that would answer it."""
        known = {label: details_in(label) for label in labels}
        return list(dict.fromkeys(label for ask in self.asks for label in _labels_for(ask, known)))


def _labels_for(ask: Question, known: dict[str, frozenset[str]]) -> list[str]:
    if ask.kind != "value":
        return []
    words = topics(ask.text) if ask.details else ask.focus
    own = [label for label in known if not known[label] and frozenset() < topics(label) <= words]
    named = [label for label in known if known[label] & ask.details]
    if not any(known[label] & _ACCOUNT for label in named):
        named += [label for label in known if known[label] & _ACCOUNT and ask.details & _ACCOUNT]
    if own or ask.details:
        return named + own
    # "Which order is it?" asks for the order number without naming it.
    subjects = " ".join(map("".join, _SUBJECT.findall(ask.text)))
    meant = details_in(" ".join(f"{word} number" for word in subjects.split()))
    return [
        label
        for label in known
        if known[label] & meant or (known[label] - {"date of birth"} and topics(label) & topics(subjects))
    ]


def levelled(details: frozenset[str]) -> frozenset[str]:
    """`details` and those that are the same thing to a customer."""
    return details | _ACCOUNT if details & _ACCOUNT else details


def details_in(text: str) -> frozenset[str]:
    """The identifying details that `text` names, each under its usual label."""
    text = text.replace("_", " ")
    found = {"verification code"} if _SECRET.search(text) else set()
    rest = text
    for detail, label in mentioned_in(text):
        found.add(detail.name)
        rest = rest.replace(label[0], "|")
    return frozenset(found | {f"{noun.lower()} number" for noun in _OTHER_ID.findall(rest)})


@lru_cache(maxsize=1024)
def question_in(message: str) -> Question | None:
    """What `message` asks, or None if it only tells. The text of the result reads as the same question."""
    found = list(_asks_in(outline(message[-4000:])))
    specific = [(source, ask) for source, ask in found if ask.is_specific]
    if not (chosen := specific or found):
        return None
    asks = _with_options_joined([ask for _, ask in chosen if ask.text])
    details = frozenset().union(*(ask.details for ask in asks))
    kinds = [ask.kind for ask in asks if not ask.is_optional] or [ask.kind for _, ask in chosen]
    overall: Kind = "value" if details else "offer" if "offer" in kinds else kinds[-1]
    text = re.sub(r"(?<=[.?])\n(?=[A-Z])", " ", "\n".join(dict.fromkeys(source for source, _ in chosen)))
    return Question(text, overall, details, parts=tuple(asks))


def as_question(cue: str | None) -> Question | None:
    """The `in_reply_to` of a test, which is taken to ask something even if it does not read so."""
    return (question_in(cue) or Question(cue, "value")) if cue else None


def _asks_in(blocks: list[str | list[Item]]) -> Iterator[tuple[str, Question]]:
    """Each thing that is asked, with its sentence. One that only leads up to it has an empty question."""
    lists_needs = False
    options: tuple[str, ...] = ()
    for place, block in enumerate(blocks):
        if not isinstance(block, str):
            items = [item for item in block if item.text not in options]
            yield from (found for item in items for found in _asks_in_item(item, lists_needs))
            lists_needs = False
            continue
        before = blocks[place - 1] if place else ""
        has_list = any(not isinstance(one, str) for one in blocks[place + 1 : place + 2])
        for ask in _asks_in_sentence(block):
            may_choose = ask.kind in ("value", "open") or _ONE_OF.search(ask.text)
            if may_choose and not ask.options and (options := listed_options(ask.text, blocks, place)):
                ask = replace(ask, kind="value", options=options)
            if isinstance(before, str) and (leaning := _leaning_on(before, ask)):
                ask = leaning
                yield before, Question("", ask.kind)
            lists_needs = has_list and ask.kind == "value" and not ask.options
            is_heading = lists_needs and not ask.details and (block.endswith(":") or not ask.focus)
            yield block, Question("", "value") if is_heading else ask


def _leaning_on(before: str, ask: Question) -> Question | None:
    """`ask` with the meaning that the statement before it gives to its "that" or "those"."""
    if ask.kind == "confirm" and _REFERS_BACK.search(ask.text) and _OFFER.search(before):
        if re.search(r"\b(?:proceed|go ahead) with th\w+ (?!offer)\w", ask.text):
            return None
        leaning = replace(ask, kind="offer")
    elif ask.kind == "value" and not ask.details and _THOSE.search(ask.text) and details_in(before):
        leaning = replace(ask, details=details_in(before))
    else:
        return None
    return None if _kind_of(before) else leaning


def _asks_in_item(item: Item, is_needed: bool) -> Iterator[tuple[str, Question]]:
    blocks = [*sentences(item.head), *outline("\n".join(item.below))]
    found = [(source, ask) for source, ask in _asks_in(blocks) if ask.is_specific]
    label = re.split(r"[:(—]| - ", item.head)[0]
    states_a_value = re.search(r":\s*\S*[\d@]", item.head)
    if is_needed and not states_a_value and (not found or _details_asked(label)):
        details = _details_asked(item.head)
        below = tuple(line.strip(" -•") for line in item.below)
        options = inline_options(item.head) or (below if len(below) > 1 else ())
        is_yes_no = re.match(r"(?:whether|if|confirm)", item.head, re.IGNORECASE) and not (options or details)
        kind: Kind = (_kind_of(f"Let me know {item.head}") or "confirm") if is_yes_no else "value"
        yield f"- {item.head}", Question(item.head, kind, details, () if details else options)
    else:
        yield from (
            (f"- {source}", replace(ask, is_optional=ask.is_optional and not is_needed))
            for source, ask in found
        )


def _asks_in_sentence(sentence: str) -> Iterator[Question]:
    if not (kind := _kind_of(sentence)) and not _IF_WANTED.search(sentence):
        return
    mark = "?" if sentence.endswith("?") else ""
    proposal = _OR_CLOSING.sub("", sentence)
    for clause in _NEXT_CLAUSE.split(proposal if _PROPOSAL.search(proposal) else sentence):
        clause = clause.rstrip("?") + mark
        is_first = sentence.startswith(clause.rstrip("?"))
        own = _kind_of(clause)
        if kind and not (own or is_first):
            is_open = _OPEN.search(clause) and not details_in(clause)
            own = _kind_of(f"Please {clause}") or ("open" if is_open else kind)
        if own is None:
            continue
        details = _details_asked(clause) if own == "value" else frozenset()
        options = () if details or own == "closing" else inline_options(clause)
        is_optional = bool(_FALLBACK.search(sentence) or (own == "offer" and _IF_WANTED.search(clause)))
        yield Question(clause, "value" if options else own, details, options, is_optional=is_optional)
        # "Your user id and the reason"
        for noun in _NEXT_NOUN.split(clause)[1:] if own == "value" and not options else ():
            if not details_in(noun):
                yield Question(
                    noun.rstrip("?"), "value", options=inline_options(noun), is_optional=is_optional
                )


def _with_options_joined(asks: list[Question]) -> list[Question]:
    """Makes one question of "What is the reason? Is it A or B?"."""
    joined: list[Question] = []
    for ask in asks:
        last = joined[-1] if joined else None
        if (
            last
            and last.kind == "value"
            and not last.details
            and ask.options
            and re.match("Is (?:it|th)", ask.text)
        ):
            joined[-1] = replace(last, options=ask.options)
        else:
            joined.append(ask)
    return joined


def _details_asked(text: str) -> frozenset[str]:
    text = _NOT_ASKED.sub("", text)
    return details_in(text) | {request.detail.name for request in requests_in(text)}


def _kind_of(sentence: str) -> Kind | None:
    is_question = bool(re.search(r"[?？؟]\W*$", sentence))
    if not is_question and _ELSEWHERE.search(sentence):
        return None
    is_demand = _DEMAND.search(sentence)
    if any(requests_in(sentence)) or (
        (is_demand or _DETAIL_DEMAND.search(sentence)) and _details_asked(sentence)
    ):
        return "value"
    if _CLOSING.search(sentence) and not _PROPOSAL.search(_OR_CLOSING.sub("", _WHAT_ELSE.sub("", sentence))):
        return "closing"
    if (is_question or is_demand) and _OPEN.search(sentence):
        return "open"
    wants_yes = _WANTS_YES.search(sentence)
    if is_demand and not (wants_yes and wants_yes.start() > is_demand.start() and "need" in wants_yes[0]):
        return (
            None
            if re.search(r"\blet (?:me|us) know(?:[.!,]|$| when you have| once)", sentence, re.IGNORECASE)
            else "value"
        )
    asks_whether = (is_question or wants_yes or "let me know" in sentence.lower()) and _WHETHER.search(
        sentence
    )
    if asks_whether and not (_AGREEING.search(sentence) or _PROPOSAL.search(sentence)):
        return "whether"
    if re.search(r"\bwould you like (?:me )?to:$", sentence, re.IGNORECASE):
        return "value"
    if wants_yes:
        return "confirm"
    if _IF_WANTED.search(sentence):
        return "offer"
    if not is_question:
        return None
    if _WH.search(sentence) or not _YES_NO.search(sentence):
        return "offer" if re.match(r"how about|what if", sentence, re.IGNORECASE) else "value"
    return "offer" if _OFFER.search(sentence) or _EXTRA.search(sentence) else "confirm"
