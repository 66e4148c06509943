"""Values that the settings choose by their field or by a hash, so that the config need not hold them.

A name or a phone number can be guessed back from a plain hash by trying candidates. The hash of a value to
mask therefore takes a secret key. An allowed value stands in the tests anyway, so its hash needs none.
"""

import hmac
import os
import secrets
from collections.abc import Iterable, Iterator
from hashlib import sha256
from typing import Any

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import as_data
from agentregress.errors import InputError
from agentregress.files.disk import PRIVATE_FOLDER, read_text, write_atomically
from agentregress.masking.escapes import unescape
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import TOKEN, fold, tokens

KEY_VARIABLE = "AGENTREGRESS_MASK_KEY"
KEY_FILE = PRIVATE_FOLDER / "mask.key"
_MOST_TOKENS = 10  # runs of letters or digits in a value that is masked by its hash
_SHORTEST_KEY = 16


def flat(text: str) -> str:
    """The letters and digits of a value or field name, so that case and punctuation make no difference."""
    return "".join(tokens(text))


def plain_hash(value: str) -> str:
    return "h" + sha256(flat(value).encode()).hexdigest()[:12]


def keyed_hash(value: str, config: MaskingConfig) -> str:
    """The entry for `masking.mask_hashes`. The first one makes the key."""
    if len(tokens(value)) > _MOST_TOKENS:
        raise InputError("That value is too long to mask by its hash. Name its field, or hash its parts.")
    if not (config.mask_hashes or os.environ.get(KEY_VARIABLE) or KEY_FILE.exists()):
        write_atomically(KEY_FILE, secrets.token_hex(16) + "\n")
        KEY_FILE.chmod(0o600)
    key = _key_of(config.mask_hashes)
    return f"{_key_id(key)}-{_digest(key, flat(value))}"


def texts_in(data: Any) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each key and plain value as text, with the fields above it. Text that holds JSON is taken apart."""
    pending: list[tuple[tuple[str, ...], Any]] = [((), data)]
    while pending:
        fields, item = pending.pop()
        if isinstance(item, str) and item.lstrip()[:1] in ("{", "["):
            item = as_data(item.encode(errors="replace").decode())
        if isinstance(item, dict):
            yield from (((), str(key)) for key in item)
            pending += [((*fields, str(key)), value) for key, value in reversed(item.items())]
        elif isinstance(item, list | tuple):
            pending += [(fields, element) for element in reversed(item)]
        elif item is not None and not isinstance(item, bool):
            yield fields, unescape(str(item)).text


class Fields:
    """Names of fields from the settings. Each also covers all that is nested in it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(map(flat, names))

    def cover(self, fields: Iterable[str]) -> bool:
        return bool(self._names) and not self._names.isdisjoint(map(flat, fields))


class Chosen:
    """Finds the values that `mask_fields` and `mask_hashes` name."""

    def __init__(self, config: MaskingConfig) -> None:
        self._is_set = bool(config.mask_fields or config.mask_hashes)
        self._fields = Fields(config.mask_fields)
        self._digests = {entry.partition("-")[2] for entry in config.mask_hashes}
        self._key = _key_of(config.mask_hashes) if config.mask_hashes else b""

    def values_in(self, data: Any) -> Iterator[Value]:
        for fields, text in texts_in(data) if self._is_set else ():
            if self._fields.cover(fields):
                yield Value("own", text)
            elif self._digests:
                yield from self._hashed(text)

    def _hashed(self, text: str) -> Iterator[Value]:
        found = list(TOKEN.finditer(text))
        words = [fold(token[0]) for token in found]
        for first in range(len(found)):
            for last in range(first, min(first + _MOST_TOKENS, len(found))):
                if _digest(self._key, "".join(words[first : last + 1])) in self._digests:
                    yield Value("own", text[found[first].start() : found[last].end()])


def _key_of(entries: Iterable[str]) -> bytes:
    """Going on without the right key would write the very values that the entries are there to hide."""
    text = os.environ.get(KEY_VARIABLE) or (read_text(KEY_FILE) if KEY_FILE.exists() else "")
    key = text.strip().encode()
    if not key or any(entry.partition("-")[0] != _key_id(key) for entry in entries):
        raise InputError(
            f"masking.mask_hashes needs the key that its hashes were made with, and "
            f"{'this is another' if key else 'there is none here'}. Copy {KEY_FILE} from whoever made them, "
            f"or put its content in {KEY_VARIABLE}."
        )
    if len(key) < _SHORTEST_KEY:
        raise InputError(f"{KEY_VARIABLE} is short enough to guess. Use {_SHORTEST_KEY} characters or more.")
    return key


def _key_id(key: bytes) -> str:
    return "k" + _digest(key, "")[:4]


def _digest(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256").hex()[:12]
