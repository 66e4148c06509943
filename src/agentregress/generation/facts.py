"""What the customer knew: the details that they gave, each under a name that an agent would ask for."""

import re
from collections.abc import Iterator, Sequence

from agentregress.conversations.model import ToolCall
from agentregress.text.details import DETAILS
from agentregress.text.questions import Question, details_in
from agentregress.text.requests import plain

_ANY_ID = DETAILS["reference number"]


def facts_in(said: Sequence[tuple[str, Question | None]], calls: Sequence[ToolCall]) -> dict[str, str]:
    """From the user's messages, each with the question before it. Every value stands in one of them."""
    found: dict[str, list[str]] = {}

    def is_known(value: str) -> bool:
        return any(value.strip("#") in known for values in found.values() for known in values)

    def note(label: str, value: str) -> None:
        if not is_known(value):
            # A customer has several orders, but a second email address corrects the first.
            several = DETAILS.get(label, _ANY_ID).thing
            found[label] = [*found.get(label, []), value] if several else [value]

    for text, question in said:
        for detail in DETAILS.values():
            for match in detail.stated_in(plain(text)):
                note(detail.name, _with_sign(match[match.lastindex or 0], text))
        for label in sorted(question.details if question else (), key=_has_vague_shape):
            values = [match[0] for match in DETAILS.get(label, _ANY_ID).value.finditer(plain(text))]
            if label not in found and (value := next((one for one in values if not is_known(one)), None)):
                note(label, _with_sign(value, text))
    everything = "\n".join(text for text, _ in said)
    for label, value in _identifiers_passed(calls):
        if re.search(rf"(?<![\w-]){re.escape(value)}(?![\w-])", everything):
            note(label, value)
    return {label: ", ".join(values) for label, values in found.items()}


def _has_vague_shape(label: str) -> tuple[bool, str]:
    """An email or a zip code is told by its looks, so it gets first pick of the values in an answer."""
    return DETAILS.get(label, _ANY_ID).shape == _ANY_ID.shape, label


def _with_sign(value: str, text: str) -> str:
    return f"#{value}" if f"#{value}" in text else value


def _identifiers_passed(calls: Sequence[ToolCall]) -> Iterator[tuple[str, str]]:
    """A tool's parameter names a value better than the user did."""
    for call in calls:
        for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
            if isinstance(value, str | int) and re.fullmatch(r"(?=\D*\d)\S{4,64}", str(value)):
                label = re.sub(r"[_-]|(?<=[a-z])(?=[A-Z])", " ", name).lower()
                yield min(details_in(label) & DETAILS.keys(), default=label), str(value)
