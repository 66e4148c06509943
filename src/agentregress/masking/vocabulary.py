"""What words are: how text splits into them, which are names, and which are everyday English."""

import re
import unicodedata
from functools import cache, lru_cache
from importlib import import_module
from importlib.resources import files
from typing import Literal

NameList = Literal["first_names", "first_names_female", "first_names_male", "last_names"]

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts in which a name runs into the next word
LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0e31-\u0e4e])"
TOKEN = re.compile(rf"[A-Za-z]++(?!{LETTER})|\d+|{LETTER}+|(?=\w)[{UNSPACED}]")

_LOCALES = (
    "en_US", "en_GB", "en_IN", "es_ES", "es_MX", "pt_BR", "fr_FR", "de_DE", "it_IT", "nl_NL", "pl_PL",
    "sv_SE", "tr_TR", "ru_RU", "yo_NG", "ja_JP", "zh_CN",
)  # fmt: skip
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae"})


def fold(word: str) -> str:
    """`word` without case or accents, so that José is found in jose_1."""
    if word.isascii():
        return word.lower()
    letters = unicodedata.normalize("NFD", word.casefold().translate(_PLAIN))
    bare = re.sub("[\u0300-\u036f]", "", letters)
    return unicodedata.normalize("NFC", bare or letters)


def tokens(text: str) -> list[str]:
    """The folded runs of letters and of digits."""
    return [fold(token) for token in TOKEN.findall(text)]


def is_ordinary(word: str) -> bool:
    """Whether a folded word has an everyday meaning, whatever else it may be."""
    known = _ordinary()
    return word in known or (len(word) > 5 and word.endswith("s") and word[:-1] in known)


def is_first_name(word: str) -> bool:
    return word in known_names("first_names")


def is_last_name(word: str) -> bool:
    return word in known_names("last_names")


@cache
def known_names(which: NameList) -> frozenset[str]:
    romanized = which.replace("_names", "_romanized_names")
    names = (name for locale in _LOCALES for part in (which, romanized) for name in _listed(locale, part))
    everyday = _own_list("everyday_names.txt") if which in ("first_names", "last_names") else []
    return frozenset([*map(fold, names), *everyday])


@lru_cache(maxsize=64)
def stand_in_names(locale: str, which: NameList) -> list[str]:
    """Single words that read as nothing but a name, in a fixed order."""
    names = {name.lower() for name in _listed(locale, which) or _listed(locale, "first_names")}
    return sorted(
        name for name in names if name.isalpha() and len(name) > 3 * name.isascii() and not is_ordinary(name)
    )


def _listed(locale: str, attribute: str) -> list[str]:
    names = getattr(import_module(f"faker.providers.person.{locale}").Provider, attribute, ())
    return [] if isinstance(names, property) else list(names)


@cache
def _ordinary() -> frozenset[str]:
    from faker.providers.lorem.en_US import Provider

    own = _own_list("ordinary_words.txt") + _own_list("everyday_names.txt")
    listed = [word for words in (Provider.word_list, *Provider.parts_of_speech.values()) for word in words]
    return frozenset(word.lower() for word in (*own, *listed))


def _own_list(name: str) -> list[str]:
    return re.sub("#.*", "", files(__package__).joinpath(name).read_text("utf-8")).split()
