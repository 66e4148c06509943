"""What a customer knows about themselves, though only the recorded tool calls show it."""

import re
from collections.abc import Sequence
from typing import Any

from agentregress.conversations.model import Message
from agentregress.generation.customers import is_about_own_things
from agentregress.replay.playback.writes import has_failed
from agentregress.testfiles.model import RecordedCall
from agentregress.text.customer import LACKS
from agentregress.text.nested import leaves
from agentregress.text.questions import details_in, levelled, question_in
from agentregress.text.sentences import plain, sentences
from agentregress.text.tool_names import name_words, only_reads

_IDS = levelled(frozenset({"user id"}))
_WITHHOLDS = re.compile(
    r"\b(?:forg[eo]t\w*|lost|no idea|won't|rather not|refuse|not (?:giving|going to))\b", re.I
)
_FOR_ANOTHER = re.compile(
    r"\bon behalf of\b|\b(?:\w+'s|his|her|their) (?:account|profile|order|booking|reservation)", re.I
)


def own_details(
    messages: Sequence[Message], calls: Sequence[RecordedCall], stated: dict[str, str]
) -> dict[str, str]:
    """The customer's id, name and date of birth, other than those that they `stated` or said that they lack.

    Empty unless the calls are about one person, and nothing suggests that the customer is somebody else.
    """
    calls = [call for call in calls if not (call.is_pooled or has_failed(call))]
    passed = _ids_in([call.arguments for call in calls])
    everyone = {
        *passed,
        *_ids_in([call.result for call in calls]),
        *(stated[one] for one in _IDS & stated.keys()),
    }
    said = plain("\n".join(one.content or "" for one in messages if one.role == "user"))
    if not passed or len(everyone) > 1 or _FOR_ANOTHER.search(said):
        return {}
    [(id, label)] = passed.items()
    found = {label: id}
    for call in calls:
        is_by_id = [str(value) for _, value in leaves(call.arguments)] == [id]
        if is_by_id and only_reads(call.name) and is_about_own_things(call.name):
            found = _profile(call.result) | found
    if "name" in stated and stated["name"].casefold() not in found.get("name", stated["name"]).casefold():
        return {}
    left_out = levelled(_lacked(messages).union(stated))
    return {label: value for label, value in found.items() if label not in left_out}


def _ids_in(data: Any) -> dict[str, str]:
    """Each id of a customer, with its label."""
    return {
        str(value): label
        for key, value in leaves(data)
        for label in _IDS & details_in(" ".join(name_words(key)))
    }


def _profile(result: Any) -> dict[str, str]:
    """From the top level only: further down are passengers and other people."""
    if not isinstance(result, dict):
        return {}
    fields = {" ".join(name_words(key)): value for key, value in result.items()}
    name = (
        fields.get("full name") or fields.get("name") or [fields.get("first name"), fields.get("last name")]
    )
    found = {
        "name": " ".join(str(part) for _, part in leaves(name)),
        "date of birth": next(
            (value for key, value in fields.items() if "date of birth" in details_in(key)), ""
        ),
    }
    return {label: value for label, value in found.items() if value and isinstance(value, str)}


def _lacked(messages: Sequence[Message]) -> frozenset[str]:
    """The details that the customer could not or would not give."""
    lacked: frozenset[str] = frozenset()
    asked = None
    for message in messages:
        if message.role == "assistant" and message.content:
            asked = question_in(message.content)
        for one in sentences(plain(message.content or "")) if message.role == "user" else ():
            if LACKS.search(one) or _WITHHOLDS.search(one):
                lacked |= details_in(one) or (asked.details if asked else frozenset())
    return lacked
