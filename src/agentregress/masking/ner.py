"""Names and addresses that a named-entity model finds."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby

from agentregress.masking.finders.addresses import STREET_WORDS, is_about_home
from agentregress.masking.harmless import is_brand_or_slang, is_place
from agentregress.masking.names import names_a_thing
from agentregress.masking.ner_model import load
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import (
    DICTIONARIES,
    fold,
    is_english_first_name,
    is_first_name,
    is_last_name,
    is_ordinary,
    is_word,
    language_of,
    may_be_name,
    tokens,
)
from agentregress.text.screened import UNSPACED

DEFAULT_MODEL = "dslim/bert-base-NER"

_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|[^\w\s]")
_NAME_WORD = re.compile(r"(?<![\w@.-])[^\W\d_]{3,30}(?![\w@-])")
_HAS_WORDS = re.compile(rf"[^\W\d_]{{2}}[.,]? [^\W\d_]|[{UNSPACED}]{{2}}")
_BEFORE_NO_PERSON = re.compile(r"(?i)\b(?:the|an?|in|at|via|near|nach|aus) $")
_MODEL_NUMBER = re.compile(r"(?:['’]s)? [A-Z]?\d")
_SENTENCE_END = re.compile(r"(?<=[a-z]{3}[.!?]) |\n")
_UNSPACED = re.compile(f"[{UNSPACED}]")
_REMEMBERED = 10_000  # sentences


def entities_in(texts: Sequence[str], model: str | bool, found: Sequence[Value]) -> list[Value]:
    """`model` is the setting. It reads only the sentences that may hold a name besides those `found`.

    Towns and countries stay, as tests are about journeys and deliveries.
    """
    name = model if isinstance(model, str) else DEFAULT_MODEL
    tagger, seen = load(name), _seen(name)
    known = {word for value in found for word in tokens(value.text)}
    prose = (text.encode(errors="replace").decode() for text in texts if _HAS_WORDS.search(text))
    sentences = dict.fromkeys(sentence for text in prose for sentence in _SENTENCE_END.split(text))
    wanted = [
        _NAME_WORD.sub(_with_capital, one)
        for one in sentences
        if _UNSPACED.search(one)
        or {fold(word) for word in _NAME_WORD.findall(one) if _is_doubtful(word)} - known
    ]
    # A copy, as the judge's threads share `seen`, and one may clear it while another works.
    values = {one: old for one in wanted if (old := seen.get(one)) is not None}
    if len(seen) > _REMEMBERED:
        seen.clear()
    new = [one for one in wanted if one not in values]
    words = [list(_WORD.finditer(sentence)) for sentence in new]
    tags = tagger.tag([[word[0] for word in one] for one in words])
    for sentence, its_words, its_tags in zip(new, words, tags, strict=True):
        seen[sentence] = values[sentence] = list(_values(its_words, its_tags))
    return [value for one in wanted for value in values[one]]


@lru_cache(maxsize=16384)
def _is_doubtful(written: str) -> bool:
    word = fold(written)
    if is_brand_or_slang(word) or (is_place(word) and not is_last_name(word)) or is_ordinary(word):
        return False
    is_listed = is_first_name(word) or is_last_name(word)
    return is_english_first_name(word) or (may_be_name(word) and (is_listed or written.istitle()))


def _with_capital(word: re.Match[str]) -> str:
    """These models go by capitals, which people leave out or put everywhere."""
    return word[0].title() if _is_doubtful(word[0]) else word[0]


@cache
def _seen(model: str) -> dict[str, list[Value]]:
    """What it found in each sentence. An agent's instructions and stock phrases come up again and again."""
    return {}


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
    lead, words = text[max(start - 12, 0) : start], tokens(text[start:end])
    starts = [tokens(lead)[-1:] + words[:1], *([] if is_first_name(words[0]) else [words[:1]])]
    if any(is_brand_or_slang(" ".join(one)) for one in starts):
        return True
    return names_a_thing(text, start, end) or bool(
        _BEFORE_NO_PERSON.search(lead) or _MODEL_NUMBER.match(text, end)
    )


def _is_no_word(parts: list[str], text: str) -> bool:
    """A model that knows only English takes the words of other languages for names."""
    language = language_of(text)
    if language == "en":
        return len(parts) > 1 or may_be_name(parts[0])
    is_capitalised = all(part[0].isupper() for part in parts) and not text.startswith(parts[0])
    are_words = language in DICTIONARIES and all(is_word(part, language) for part in parts)
    # Only German writes two ordinary words in a row with capitals.
    return is_capitalised and (not are_words or (len(parts) > 1 and language != "de"))


def _is_address(text: str, start: int, end: int) -> bool:
    """A place with a street's word in it or a house number before it, where the talk is of a home."""
    words, lead = text[start:end].lower().split(), text[max(start - 60, 0) : start]
    is_street = len(words) > 1 and any(len(word) > 3 and STREET_WORDS.search(word) for word in words[-1:])
    return is_about_home(lead) and bool(is_street or re.search(r"(?<![\w$.:])\d{1,4}[a-z]?,? $", lead))
