"""What a tool does, as far as its name tells."""

import re
from functools import lru_cache

_READS = frozenset(
    "get find search list look lookup fetch read query check think calculate compute verify validate "
    "authenticate identify view show describe retrieve load track preview estimate quote is has can "
    "status details info".split()
)
# These tell of a look-up after a server's or a record's name too, as in `crm_get_order` and `orders_get`.
_READS_ANYWHERE = frozenset("get find search list lookup fetch read retrieve describe".split())
CHANGES = frozenset(
    "activate add apply approve archive assign block buy cancel clear close confirm create deactivate delete "
    "deploy disable downgrade edit enable escalate extend freeze grant insert invite lock make mark merge "
    "modify move notify pause pay place post publish purge put reboot redeem refuel register reject remove "
    "rename renew reopen replace reschedule reserve reset restart resume revoke save send set start stop "
    "submit subscribe suspend terminate toggle unblock unfreeze unlock unsubscribe update upgrade upload "
    "upsert void waive withdraw write".split()
)
# These also begin the names of look-ups, such as `refund_policy`.
CHANGES_OR_NOUNS = frozenset(
    "book change charge credit email exchange hold issue open order process purchase refund request return "
    "schedule ship transfer".split()
)
_HAND_OVER = re.compile(
    r"escalat|hand ?o(?:ff|ver)|human|transfer to(?!.* (?:account|savings|checking|wallet|card|bank)$)"
)
# To open one of these hands over. To close, book or refund one is a change like any other.
_CASE = re.compile(r"\b(?:approval|ticket|review)")
_ALTERS = (CHANGES | {"book", "change", "exchange", "purchase", "refund"}) - frozenset(
    "create submit send mark start".split()
)


def name_words(tool: str) -> list[str]:
    """The words of `get_order`, `getOrder` or `shop__get-order`, without the server's prefix."""
    own = re.split(r"__|[./:]", tool)[-1]
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", own)]


@lru_cache(maxsize=4096)
def only_reads(tool: str) -> bool:
    """The first verb decides: `crm_list_orders` reads, and `add_list_item` does not."""
    words = name_words(tool)
    if words and words[0] in _READS:
        return True
    words = words[:-1] if words[-1:] == ["list"] else words  # there it may be a noun
    return next((word for word in words if word in _READS_ANYWHERE or word in CHANGES), "") in _READS_ANYWHERE


def is_scratchpad(tool: str) -> bool:
    """Whether it only helps a model to think, so that another run may well do without it."""
    return name_words(tool) in (["think"], ["calculate"], ["calculator"])


@lru_cache(maxsize=4096)
def hands_over(tool: str) -> bool:
    """Whether it passes the matter to a person or to another agent."""
    words = name_words(tool)
    name = " ".join(words)
    opens_case = _CASE.search(name) and not only_reads(tool) and not _alters(words)
    return bool(opens_case or _HAND_OVER.search(name))


def _alters(words: list[str]) -> bool:
    """By the first verb, so not `request_refund_approval`; nor `hold_for_review`, which opens a case."""
    return (
        "for" not in words
        and next((word for word in words if word in CHANGES or word in CHANGES_OR_NOUNS), "") in _ALTERS
    )
