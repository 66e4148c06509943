"""One way in which a value shows in a text."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from agentregress.conversations.model import Role
from agentregress.masking.values import Value, ValueKind
from agentregress.text.screened import Screened

Reader = Callable[[re.Match[str], str], Iterable[Value]]  # given a match, and the question that was asked

CUSTOMER: tuple[Role, ...] = ("user",)
ANYONE: tuple[Role, ...] = ("user", "assistant", "tool")
ANSWER = r"^\W{0,4}(?i:(?:sure|yes|ok|okay|just|only|i think)\W{1,3})?(?i:it['’]?s |it is |that would be )?"


class Rule(NamedTuple):
    pattern: Screened
    read: Reader
    roles: tuple[Role, ...]
    asks: Screened | None  # if set, it holds only in answer to a question with this in it


def rule(pattern: str, read: Reader | ValueKind, roles: tuple[Role, ...] = CUSTOMER, asks: str = "") -> Rule:
    """Given a kind to `read`, the value is the pattern's group `v`."""

    def group(match: re.Match[str], _: str) -> Iterator[Value]:
        assert isinstance(read, str)
        yield Value(read, match["v"])

    return Rule(
        Screened(pattern), group if isinstance(read, str) else read, roles, Screened(asks) if asks else None
    )


def before(match: re.Match[str], group: str | int = 0, most: int = 60) -> str:
    """The words of its sentence that lead up to a match."""
    start = match.start(group)
    return re.split(r"[.!?;](?<!\bno\.)(?<!\bNo\.)\s|[\n。]", match.string[max(start - most, 0) : start])[-1]


def after(match: re.Match[str], group: str | int = 0, most: int = 40) -> str:
    return match.string[match.end(group) : match.end(group) + most]
