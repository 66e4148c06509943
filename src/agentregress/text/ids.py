"""The values in a tool's arguments or result, and which of them are ids."""

import re
from functools import lru_cache
from typing import Any

from agentregress.text.dates import DATE
from agentregress.text.nested import leaves
from agentregress.text.tool_names import name_words

TOKEN = re.compile(r"\w(?:[\w@.+:-]*\w)?")
_ID_KEYS = frozenset("id ids uuid number no code ref reference sku".split())
_TIME = re.compile(rf"(?:{DATE})(?:t[\d:.+z-]+)?|\d\d?(?::\d\d)*(?:[ap]m)?", re.IGNORECASE)
_ID_SHAPE = re.compile(r".+@.+|(?=.*[^\W\d])(?=.*\d).{3,}|\d[\d-]{3,}\d")
_PER_CALL_NAME = re.compile(
    r"(?:.* )?(?:(?:request|req|trace|correlation|call) (?:id|uuid)|idempotency(?: \w+)?|nonce|timestamp|ts)"
)
PERSON = "user|customer|client|member|patient|owner|subscriber|employee|guest|account"
_OWNER_FIELD = re.compile(
    rf"(?:.+ )?(?P<person>{PERSON})(?: id| number| no)?"
    rf"|(?:(?:{PERSON}) )?(?P<contact>email|phone)(?: address| number)?"
)


def spelled(value: Any) -> str:
    """As text in lower case, with 5.0 as 5."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).casefold()


def tokens_in(data: Any) -> set[str]:
    return {token for _, value in leaves(data) for token in TOKEN.findall(spelled(value))}


@lru_cache(maxsize=4096)
def is_id_key(key: str) -> bool:
    return not _ID_KEYS.isdisjoint(name_words(key)[-1:])


@lru_cache(maxsize=4096)
def is_per_call(key: str) -> bool:
    """Whether the name says that the caller makes up a new value for each call."""
    return bool(_PER_CALL_NAME.fullmatch(" ".join(name_words(key))))


@lru_cache(maxsize=4096)
def owner_kind(key: str) -> str | None:
    """For a field that identifies a customer, its kind: `user` for `userId`, `email` for `email_address`."""
    match = _OWNER_FIELD.fullmatch(" ".join(name_words(key)))
    return (match["person"] or match["contact"]) if match else None


def looks_like_id(token: str) -> bool:
    return bool(_ID_SHAPE.fullmatch(token)) and not _TIME.fullmatch(token)


def ids_in(data: Any, key: str = "") -> set[str]:
    """The values of fields named like ids, and words such as `A-7291` in any text. In lower case."""
    found: set[str] = set()
    for name, value in leaves(data, key):
        tokens = TOKEN.findall(spelled(value))
        if len(tokens) == 1 and is_id_key(name) and not isinstance(value, bool):
            found.update(tokens)
        elif isinstance(value, str):
            found.update(filter(looks_like_id, tokens))
    return found


def record_ids(arguments: Any) -> dict[str, Any]:
    """The arguments that say which record a call is about: those that are a single id."""
    fields = arguments.items() if isinstance(arguments, dict) else [("", arguments)]
    return {
        name: value
        for name, value in fields
        if isinstance(value, str | int) and len(str(value).split()) == 1 and ids_in(value, str(name))
    }
