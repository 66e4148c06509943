"""What a question is about, and the options that it gives."""

import re
from collections.abc import Sequence

from agentregress.text.customer import codes_in
from agentregress.text.outline import Item
from agentregress.text.topics import topics

REASON, PAYMENT, TIME = (topics(word) for word in ("reason", "payment", "date time"))
# An answer on one of these subjects seldom names it.
_ANSWER_WORDS = {
    REASON: r"because|due to|since|reason|mistake|accident\w*|no longer|anymore|change of|plans? (?:have )?"
    r"changed|sick|unwell|ill(?:ness)?|emergency|broken|damaged|defective|too \w+|(?:doesn't|does not) \w+",
    PAYMENT: r"payment|cards?|visa|mastercard|amex|paypal|certificates?|vouchers?|cash|credit|debit",
    TIME: r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.? \d\w*|\d{4}-\d\d-\d\d|today|tomorrow"
    r"|yesterday|ago|(?:mon|tues|wednes|thurs|fri|satur|sun)day|morning|afternoon|evening|\d+ ?[ap]m"
    r"|(?:next|last|same) (?:day|week|month)|day (?:after|before)",
}
_LEAD_IN = re.compile(
    r".*?\b(?:which|what(?: (?:kind|type|sort) of)?|how m(?:any|uch)|(?=why|when(?! you))|"
    r"provide|specify|confirm|"
    r"share|tell me|let me know|need|have|like(?: to (?:add|include|buy|purchase))?|want(?: to \w+)?)\b",
    re.IGNORECASE,
)
_PHRASE_END = re.compile(
    r"[(:,?—]| - |\b(?:you|i|we|for|of|on|in|to|from|with|that|so|would|will|do|did|is|are|was|should|shall"
    r"|works?|suits?|when you|can)\b",
    re.IGNORECASE,
)
_VAGUE = topics(
    "one ones option options these those following preferred prefer preference choice specific exact new "
    "other more few some details information additional whether mean"
)
_CHOOSING = re.compile(
    r"\b(?:which|choose|choice|select|pick|prefer\w*|options?|one of|either|reason|"
    r"like to (?:proceed|do))\b|like (?:me )?to:$",
    re.I,
)
_SUMMARY = r"\b(?:details|summary|current)"
_NEEDED = re.compile(r"\?|^your (?:\w+ ){0,2}(?:id|number|name|email|code)\b", re.IGNORECASE)
_OPTION_LEAD = re.compile(
    r"\b(?:would you (?:like|prefer|rather)|do you (?:want|prefer)|(?:shall|should) (?:i|we)|"
    r"(?:if|whether) you(?:'d| would) (?:like|prefer)|is (?:it|this|that|the reason))"
    r"(?: me| us| due to| because of)?\b",
    re.IGNORECASE,
)
# Brackets that list no options: "tomorrow (May 16)", "insurance ($30, which pays if you ...)"
_ASIDE = re.compile(r" ?\((?:(?![^)]* or )|(?=[^)]*\b(?:if|when) you\b))[^)]*\)")
# "insurance for $30, covering health or weather"
_DESCRIBING = re.compile(r", (?:covering|including|which|giving|so that)\b[^()?]*")
_BEFORE_OPTIONS = re.compile(
    rf"[(:—]\s*(?:e\.g\.,?|for example,?)?|\b(?:such as|either|between)\b|{_OPTION_LEAD.pattern}",
    re.IGNORECASE,
)
# "Do you confirm the refund, or prefer a voucher?"
_EITHER = re.compile(
    r"(?:do|would|will) you (?:confirm |like |want )?([^,]+), or (?:prefer |want |rather )?([^,]+)$",
    re.IGNORECASE,
)
_WHAT_FOR = re.compile(
    r"\b(?:what|which|how)\b(?: (?:else|exactly))?(?: (?:would|do))? you(?:'d| would)? (?:like|want|need)"
    r"(?: (?:me )?to (?:change|do|modify|update)\b| (?:changed|done|help|for)\b|\W*$)|"
    r"\b(?:wh(?:at|ich) (?:\w+ ){0,3}(?:change|modification|assistance|help)s?|the (?:\w+ )?changes?) "
    r"(?:that )?(?:would |do |are )?you\b|\byou (?:hoping|looking|trying) to\b|"
    r"\bwhich would you like to change",
    re.IGNORECASE,
)


def asks_what_for(question: str) -> bool:
    """Whether `question` asks what the customer wants done."""
    return bool(_WHAT_FOR.search(question))


def subject_of(question: str) -> str:
    """The first noun phrase that `question` asks about: "cabin" in "Which cabin would you like?"."""
    label, colon, _ = question.partition(": ")
    if colon and len(label.split()) <= 3 and topics(label) - _VAGUE:
        return label.lower()
    while (lead_in := _LEAD_IN.match(question)) and lead_in.end():
        question = question[lead_in.end() :]
        if not re.match(r"(?: \w+){0,2} (?:which|what|how m|why|when)", question, re.IGNORECASE):
            break
    phrase = next((part for part in _PHRASE_END.split(question) if topics(part) - _VAGUE), "")
    return re.sub(r"^(?:(?:me|us|the|your|an?|any|also) )+", "", phrase.strip(" .!"), flags=re.IGNORECASE)


def focus_of(question: str) -> frozenset[str]:
    """The topics of its subject. Empty for "Which one would you like?"."""
    if re.search(r"\b(?:why|reason)\b", question, re.IGNORECASE):
        return REASON
    if re.search(r"\bhow\b[^,?]{0,25}\bpay\b", question, re.IGNORECASE):
        return PAYMENT
    return topics(subject_of(question)) - _VAGUE


def bears_on(text: str, focus: frozenset[str]) -> bool:
    """Whether `text` says something on the subject of a question."""
    for subject, words in _ANSWER_WORDS.items():
        if subject & focus:
            return bool(re.search(rf"\b(?:{words})\b", text, re.IGNORECASE))
    return bool(focus) and 2 * len(focus & topics(text)) >= len(focus)


def inline_options(question: str) -> tuple[str, ...]:
    """The alternatives within one sentence: "Would you like a refund or store credit?"."""
    question = _ASIDE.sub("", _DESCRIBING.sub("", question)).rstrip("?.! ")
    # In "A or B, or shall I C", the second clause marks the real choice.
    options = re.split(r",? or (?=(?:would|do) you\b|(?:should|shall) (?:i|we)\b|if you)", question)
    if len(options) > 1:
        options = [one[lead.end() :] if (lead := _OPTION_LEAD.search(one)) else one for one in options]
    elif starts := list(_BEFORE_OPTIONS.finditer(question, 0, max(question.rfind(" or "), 0))):
        options = re.split(r",? or |, ", question[starts[-1].end() :].partition(")")[0])
    elif asked := _EITHER.match(question):
        options = list(asked.groups())
    options = [one.strip(" \"'“”") for one in options]
    return tuple(options) if len(options) > 1 and all(options) and options[-1] not in ("not", "no") else ()


def listed_options(question: str, blocks: Sequence[str | list[Item]], place: int) -> tuple[str, ...]:
    """The items of the list that the question at `blocks[place]` asks to choose from, if there is one."""
    if not _CHOOSING.search(question):
        return ()
    focus = focus_of(question)
    for at in (*range(place + 1, min(place + 3, len(blocks))), *range(place - 1, -1, -1)):
        items = blocks[at]
        if (
            isinstance(items, str)
            or len(items) < 2
            or (not question.endswith("to:") and any(_NEEDED.search(item.head) for item in items))
        ):
            continue
        before = blocks[at - 1] if at else ""
        heading = before if isinstance(before, str) else ""
        are_about_it = 2 * sum(bears_on(item.head, focus) for item in items) > len(items)
        is_announced = bears_on(heading, focus) and not re.search(_SUMMARY, heading)
        is_general = not focus - topics("proceed") and (
            _CHOOSING.search(f"{heading} {items[0].head}")
            or "I can" in heading
            or re.search(r"\bwhich\b|of these|your option", question, re.I)
        )
        is_by_id = (  # "Which flight?", below a list of flight numbers
            question.lower().startswith("which")
            and not any(subject & focus for subject in _ANSWER_WORDS)
            and all(codes_in(item.head) for item in items)
            and not re.search(_SUMMARY, heading)
        )
        if at > place or is_by_id or are_about_it or is_announced or is_general:
            return tuple(item.text for item in items)
    return ()
