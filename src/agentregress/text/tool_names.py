"""What a tool does, as far as its name tells."""

import re

_READS = frozenset(
    "get find search list look lookup fetch read query check think calculate compute verify validate "
    "authenticate identify view show describe retrieve load track preview estimate quote is has can "
    "status details info".split()
)
_HAND_OVER = re.compile(r"escalat|transfer to|hand ?o(?:ff|ver)|human|approval|ticket|review")


def name_words(tool: str) -> list[str]:
    """The words of `get_order`, `getOrder` or `shop__get-order`, without the server's prefix."""
    own = re.split(r"__|[./:]", tool)[-1]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", own)]


def only_reads(tool: str) -> bool:
    words = name_words(tool)
    return bool(words) and (words[0] in _READS or words[-1] in {"lookup", "search"})


def is_scratchpad(tool: str) -> bool:
    """Whether it only helps a model to think, so that another run may well do without it."""
    return name_words(tool) in (["think"], ["calculate"], ["calculator"])


def hands_over(tool: str) -> bool:
    """Whether it passes the matter to a person or to another agent."""
    return bool(_HAND_OVER.search(" ".join(name_words(tool))))
