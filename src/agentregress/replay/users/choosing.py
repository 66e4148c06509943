"""Pick one of the options that an agent gives, by what the customer said and what production did."""

import re
from collections.abc import Sequence

from agentregress.replay.users.memory import Memory
from agentregress.text.customer import NEGATION, codes_in, substance
from agentregress.text.questions import Question
from agentregress.text.subjects import REASON
from agentregress.words import clip

_PRICE = re.compile(r"[$€£] ?(\d[\d,]*(?:\.\d+)?)")
_ORDINALS = ("first", "second", "third", "fourth", "fifth")
_DRASTIC = re.compile(r"\b(?:cancel(?:l?ing|lation)?|delete|close|terminate|remove|erase)\b", re.IGNORECASE)
_SACRIFICE = re.compile(r"\b(?:without|with no|forfeit\w*|permanently)\b", re.IGNORECASE)


def preferred(ask: Question, memory: Memory) -> int | None:
    """The index of the option that something speaks for, if there is one."""
    is_reason = ask.focus == REASON
    said = " ".join(
        one
        for one in memory.statements(REASON if is_reason else None)
        if is_reason or not NEGATION.search(one)
    )
    known = codes_in(" ".join([said, memory.acted_on, *memory.facts.values()]).upper())
    acted_on, wanted = substance(memory.acted_on), substance(said)
    words = [substance(option) for option in ask.options]
    codes = [{code for code in codes_in(option.upper()) if code[0].isalnum()} for option in ask.options]
    prices = [_price(option) for option in ask.options]
    lowest = min(prices) if re.search(r"cheapest|lowest|least expensive", said) and all(prices) else None
    if is_reason:  # "The airline cancelled" is not what a customer means by "I want to cancel".
        wanted -= substance(f"{ask.text.partition('(')[0]} {memory.request()}") - substance(
            said.partition("because")[2]
        )

    def support(at: int) -> tuple[float, bool, float]:
        own = words[at] - frozenset.intersection(*words)
        shared = (2 * len(own & acted_on) + len(own & wanted)) / (len(own) + 2)
        return (
            len(codes[at] & known - set.intersection(*codes)) / (len(codes[at]) or 1),
            prices[at] == lowest,
            shared,
        )

    best = max(_acceptable(ask, memory), key=support)
    return best if any(support(best)) else None


def default(ask: Question, memory: Memory) -> int:
    """The option that commits the customer to the least."""
    places, other = _acceptable(ask, memory), re.compile(r"(?:an)?other(?: reason|\W*$| \()", re.IGNORECASE)
    return next((at for at in places if other.match(ask.options[at])), places[0])


def _acceptable(ask: Question, memory: Memory) -> list[int]:
    """The options that destroy nothing, or no more than the customer asked for. All, if none is such."""
    asked = [one for one in memory.statements() if _DRASTIC.search(one)]

    def goes_too_far(option: str) -> bool:
        head = option.partition("\n")[0]
        if ask.focus == REASON or not _DRASTIC.search(head) or (asked and codes_in(head)):
            return False
        return not any(map(_SACRIFICE.search, asked)) if _SACRIFICE.search(head) else not asked

    places = list(range(len(ask.options)))
    return [at for at in places if not goes_too_far(ask.options[at])] or places


def naming(options: Sequence[str], at: int) -> str:
    """The message that picks the option at index `at`."""
    head = options[at].partition("\n")[0].strip(" .:")
    head = re.split(r"\s[—–-]\s|\s\(|[.?] ", head)[0] if len(head) > 60 else head
    head = re.sub(r"^(?:and|or) ", "", head)
    head = re.sub(r"\byour\b", "my", head, flags=re.IGNORECASE)
    if re.search(r"\b(?:you|I)\b", head) and at < len(_ORDINALS):
        return f"The {_ORDINALS[at]} option, please."
    return f"I'd like {head}." if head.startswith("to ") else f"My choice: {clip(head, 120)}."


def _price(option: str) -> float:
    """Its total, if it names one, or else its first amount. 0 if it has none."""
    match = _PRICE.search(option, max(option.lower().rfind("total"), 0)) or _PRICE.search(option)
    return float(match[1].replace(",", "")) if match else 0.0
