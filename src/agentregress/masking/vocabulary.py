"""What words are: how text splits into them, which are names, and which are everyday English."""

import re
import unicodedata
from collections.abc import Collection
from functools import cache, lru_cache
from importlib import import_module
from importlib.resources import files
from string import ascii_lowercase, digits
from typing import TYPE_CHECKING, Literal

from agentregress.text.language import PLAINLY_ENGLISH, guesses
from agentregress.text.screened import UNSPACED

if TYPE_CHECKING:
    from spellchecker import SpellChecker

NameList = Literal["first_names", "first_names_female", "first_names_male", "last_names"]

LETTER = rf"(?:[^\W\d_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0e31-\u0e4e])"
TOKEN = re.compile(rf"[A-Za-z]++(?!{LETTER})|\d+|{LETTER}+|(?=\w)[{UNSPACED}]")

_LOCALES = (
    "en_US", "en_GB", "en_IN", "es_ES", "es_MX", "pt_BR", "fr_FR", "de_DE", "it_IT", "nl_NL", "pl_PL",
    "sv_SE", "tr_TR", "ru_RU", "yo_NG", "ja_JP", "zh_CN", "en_IE", "en_NZ", "en_KE", "en_NG",
    "no_NO", "ko_KR",
)  # fmt: skip
_MONTH_LOCALES = ("es_ES", "fr_FR", "de_DE", "it_IT", "pt_BR", "nl_NL")
_SHORT_NAMES = "will rob pat sue bill bob nick hope faith rich chuck".split()
DICTIONARIES = ("en", "es", "fr", "de", "it", "pt", "nl", "ru")
# The English dictionary has names too. Its rarest words have the first count, and no name the second.
UNSEEN, _FREQUENT = 50, 20_000
_ONLY = [
    bytes(code if chr(code) in kept else 32 for code in range(256)) for kept in (ascii_lowercase, digits)
]
_PLAINLY_ENGLISH = re.compile(PLAINLY_ENGLISH)
_ASCII_TOKEN = re.compile(r"[a-z]+|[0-9]+")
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
    return _ASCII_TOKEN.findall(text.lower()) if text.isascii() else list(map(fold, TOKEN.findall(text)))


def distinct_tokens(texts: Collection[str]) -> set[str]:
    """As `tokens` gives them, but several times faster."""
    plain = " ".join(filter(str.isascii, texts)).lower().encode()
    found = {token for table in _ONLY for token in plain.translate(table).decode().split()}
    return found.union(*(map(fold, set(TOKEN.findall(text))) for text in texts if not text.isascii()))


def language_of(text: str) -> str:
    """The likeliest, by its words in small letters, since a name says nothing of it."""
    if _PLAINLY_ENGLISH.search(text):
        return "en"
    words = re.findall(r"(?<!\S)[^\W\d_]{2,}(?=[.,!?]?(?!\S))", text[:600])
    small = [word for word in words if word.islower()]
    if _are_words(small, "en"):
        return "en"
    language, score = guesses(" ".join(words))[0]
    if score < 0.5:  # too few words for the model
        language = next((one for one in DICTIONARIES if _are_words(small, one)), language)
    # Such as Hindi in Latin letters, which the model does not know.
    known = sum(map(is_word, small))
    return "" if language == "en" and len(small) - known > max(3, known) else language


def _are_words(words: list[str], language: str) -> bool:
    """Mostly, by their letters, as the English dictionary has the short words of most languages."""
    return sum(len(word) for word in words if is_word(word, language)) >= 0.7 * sum(map(len, words))


def is_word(written: str, language: str = "en") -> bool:
    """Whether the dictionary has it, or each of its parts."""
    return all(_dictionary(language)[part] for part in written.lower().replace("’", "'").split("-"))


def frequency(word: str, language: str = "en") -> int:
    """How often the dictionary's sources have a word in small letters."""
    return _dictionary(language).word_frequency.dictionary.get(word, 0)


@cache
def frequent_words(language: str, least: int) -> list[str]:
    """Without names, so that another spelling of one is not taken for a slip."""
    counts = _dictionary(language).word_frequency.dictionary
    common = (word for word, count in counts.items() if count >= least)
    return [word.replace("'", "") for word in common if language != "en" or not may_be_name(word)]


def is_typo(written: str, language: str = "en") -> bool:
    """Whether a long word is one slip away from one in the dictionary. Nearly every short one is."""
    known = _dictionary(language)
    return 6 < len(written) < 20 and any(known[one] > UNSEEN for one in known.edit_distance_1(written))


def may_be_name(written: str) -> bool:
    """Whether English has no use for it, or next to none but as a name."""
    word = fold(written)
    count = _dictionary("en")[word]
    is_listed = is_first_name(word) or is_last_name(word)
    return not is_ordinary(word) and count <= (_FREQUENT if is_listed else UNSEEN)


def is_ordinary(word: str) -> bool:
    """Whether a folded word has an everyday meaning, whatever else it may be."""
    known = _ordinary()
    return word in known or (len(word) > 5 and word.endswith("s") and word[:-1] in known)


def is_first_name(word: str) -> bool:
    return word in known_names("first_names")


def is_english_first_name(word: str) -> bool:
    """The lists of some countries have Good and Silver too."""
    return word in _english_first_names()


def is_last_name(word: str) -> bool:
    return word in known_names("last_names")


@cache
def known_names(which: NameList) -> frozenset[str]:
    romanized = which.replace("_names", "_romanized_names")
    names = (name for locale in _LOCALES for part in (which, romanized) for name in _listed(locale, part))
    everyday = own_list("everyday_names.txt") if which in ("first_names", "last_names") else []
    return frozenset([*map(fold, names), *everyday])


@lru_cache(maxsize=64)
def stand_in_names(locale: str, which: NameList) -> list[str]:
    """Single words that read as nothing but a name, in a fixed order."""
    names = {name.lower() for name in _listed(locale, which) or _listed(locale, "first_names")}
    return sorted(
        name for name in names if name.isalpha() and len(name) > 3 * name.isascii() and not is_ordinary(name)
    )


@cache
def foreign_months() -> list[list[str]]:
    providers = (import_module(f"faker.providers.date_time.{locale}").Provider for locale in _MONTH_LOCALES)
    return [[fold(month) for month in provider.MONTH_NAMES.values()] for provider in providers]


@cache
def _english_first_names() -> frozenset[str]:
    return frozenset(name.lower() for name in [*_listed("en_US", "first_names"), *_SHORT_NAMES])


@cache
def _dictionary(language: str) -> "SpellChecker":
    from spellchecker import SpellChecker

    return SpellChecker(language)


def _listed(locale: str, attribute: str) -> list[str]:
    names = getattr(import_module(f"faker.providers.person.{locale}").Provider, attribute, ())
    return [] if isinstance(names, property) else list(names)


@cache
def _ordinary() -> frozenset[str]:
    from faker.providers.lorem.en_US import Provider

    own = own_list("ordinary_words.txt") + own_list("everyday_names.txt")
    listed = [word for words in (Provider.word_list, *Provider.parts_of_speech.values()) for word in words]
    return frozenset(word.lower() for word in (*own, *listed))


def own_list(name: str) -> list[str]:
    return re.sub("#.*", "", files(__package__).joinpath(name).read_text("utf-8")).split()
