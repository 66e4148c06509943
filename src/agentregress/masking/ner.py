"""Names and addresses that a named-entity model finds."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby

from agentregress.masking.finders.addresses import STREET_WORDS, is_about_home
from agentregress.masking.names import names_a_thing
from agentregress.masking.ner_model import load
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import (
    DICTIONARIES,
    is_ordinary,
    is_typo,
    is_word,
    language_of,
    may_be_name,
)
from agentregress.text.screened import UNSPACED

DEFAULT_MODEL = "dslim/bert-base-NER"

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[^\w\s]")
_HAS_WORDS = re.compile(rf"[^\W\d_]{{2}}[.,]? [^\W\d_]|[{UNSPACED}]{{2}}")
_BEFORE_NO_PERSON = re.compile(r"(?i)\b(?:the|an?|in|at|via|near|nach|aus) $")
_MODEL_NUMBER = re.compile(r"(?:['’]s)? [A-Z]?\d")
_SMALL_WORD = re.compile(r"(?<![\w'’@./-])[a-zß-ÿ]{4,20}(?![\w'’@/-]|\.\w)")


def entities_in(texts: Sequence[str], model: str | bool) -> list[Value]:
    """`model` is the setting. Towns and countries stay, as tests are about journeys and deliveries."""
    tagger = load(model if isinstance(model, str) else DEFAULT_MODEL)
    texts = [
        _with_capitals(text.encode(errors="replace").decode()) for text in texts if _HAS_WORDS.search(text)
    ]
    words = [list(_WORD.finditer(text)) for text in texts]
    tags = tagger.tag([[word[0] for word in one] for one in words])
    return [value for one, its in zip(words, tags, strict=True) for value in _values(one, its)]


def _with_capitals(text: str) -> str:
    """These models go by capitals, which people leave out when they type."""
    if all(is_word(word) for word in _SMALL_WORD.findall(text)):
        return text
    if (language := language_of(text)) not in DICTIONARIES:
        return text

    def capitalised(match: re.Match[str]) -> str:
        word = match[0]
        return word if is_word(word) or is_word(word, language) or is_typo(word, language) else word.title()

    return _SMALL_WORD.sub(capitalised, text)


def _values(words: list[re.Match[str]], tags: list[str]) -> Iterator[Value]:
    for tag, run in groupby(zip(words, tags, strict=True), key=lambda pair: pair[1]):
        found = [word for word, _ in run if word[0].isalpha()]
        if not found or tag not in ("PER", "LOC"):
            continue
        text, start, end = found[0].string, found[0].start(), found[-1].end()
        name, parts = text[start:end], [word[0] for word in found]
        if len(name) < 3 or all(is_ordinary(part.lower()) for part in parts):
            continue
        if tag == "PER" and not _is_thing_or_town(text, start, end) and _is_no_word(parts, text):
            yield Value("name", name, is_guess=True)
        elif tag == "LOC" and _is_address(text, start, end):
            yield Value("address", name, is_guess=True)


def _is_thing_or_town(text: str, start: int, end: int) -> bool:
    """Many are named after people, and the model goes by the name more than by the sentence."""
    lead = text[max(start - 12, 0) : start]
    return names_a_thing(text, start, end) or bool(
        _BEFORE_NO_PERSON.search(lead) or _MODEL_NUMBER.match(text, end)
    )


def _is_no_word(parts: list[str], text: str) -> bool:
    """A model that knows only English takes the words of other languages for names."""
    language = language_of(text)
    if language == "en":
        return len(parts) > 1 or may_be_name(parts[0])
    is_capitalised = all(part[0].isupper() for part in parts) and not text.startswith(parts[0])
    return is_capitalised and not (
        language in DICTIONARIES and all(is_word(part, language) for part in parts)
    )


def _is_address(text: str, start: int, end: int) -> bool:
    """A place with a street's word in it or a house number before it, where the talk is of a home."""
    words, lead = text[start:end].lower().split(), text[max(start - 60, 0) : start]
    is_street = len(words) > 1 and any(len(word) > 3 and STREET_WORDS.search(word) for word in words[-1:])
    return is_about_home(lead) and bool(is_street or re.search(r"(?<![\w$.:])\d{1,4}[a-z]?,? $", lead))
