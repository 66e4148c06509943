"""Names that no list holds: words that no dictionary knows, where a person would stand."""

import re
from collections.abc import Iterator

from agentregress.masking import cues
from agentregress.masking.cues import cue
from agentregress.masking.finders.rule import ANSWER, ANYONE, Reader, after, before, rule
from agentregress.masking.names import PARTICLES, TITLES
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import (
    DICTIONARIES,
    LETTER,
    fold,
    is_first_name,
    is_last_name,
    is_ordinary,
    is_typo,
    is_word,
    language_of,
    may_be_name,
)
from agentregress.text.screened import Screened

_WORD = rf"{LETTER}{{1,30}}+(?:(?:-|['’](?!(?:s|m|d|ll|ve|re|t)\b)){LETTER}{{1,30}}+){{0,2}}(?![\d_@])"
_RUN = rf"(?P<v>{_WORD}(?:\.? {_WORD}){{0,4}})"
_CAPITAL = rf"(?=[A-ZÀ-ÞĀ-ŽА-Я])[^\W\d_a-z]{LETTER}{{1,30}}+(?:[-'’]{LETTER}{{2,30}}+){{0,2}}(?![\d_@])"
_LINK = r"[ ,:*\"“\n]{1,4}"
# After these comes a thing or a place, or the agent's own name.
_NO_PERSON = Screened(
    cue(
        "the|an?|my|your|our|this|that|these|new|to|from|in|at|on|via|near|of|using|use|or|visit\\w*|between"
        "|hi|hello|hey|dear|thanks|you|el|la|le|les|en|de|der|die|das|nach|aus|von|bei|para|em|di|в|из"
    )
    + r"[ ,]{1,2}$|\d $|[/-]$"
)
_PRONOUN = Screened(r"^[^.!?\n]{0,30}\b(?:he|she|his|her|him)\b|^ (?:here|hier|speaking|aquí)\b|^ is my\b")
_VAGUE = re.compile(r"(?i)it|this|i['’]?m|i am|under")
_GOES_ON = re.compile(r" (?!again|here|from|speaking|calling|and|with|about|please|i\b|my\b)")
_ABOUT_PLACES = Screened(cue(r"where|city|town|airport|destination|country|state|brand|product|item|which"))
_TRAVEL = Screened(cue(r"fl(?:y|ying|ights?)|trains?|airports?|trip|route|layover"))


def name_at_start(run: str, language: str = "en", *, is_expected: bool = False) -> str:
    """The name that `run` starts with, or an empty text."""
    words: list[re.Match[str]] = []
    for word in re.finditer(r"[^ .]+", run):
        written, folded = word[0], fold(word[0])
        if (
            folded in TITLES
            or (words and folded in PARTICLES)
            or (len(written) == 1 and written not in "Iia")
        ):
            continue
        follows = bool(words) and "." not in run[words[-1].end() : word.start()][:1]
        if words and not (follows and written[0].isupper() == words[0][0][0].isupper()):
            break
        surname = run[word.end() :].split()[:1] if written.istitle() and language == "en" else []
        has_surname = any(one.istitle() and len(one) > 3 and may_be_name(one) for one in surname)
        if not _is_name(written, language, follows or has_surname or (is_expected and written.islower())):
            break
        words.append(word)
    return run[words[0].start() : words[-1].end()] if words else ""


def _is_name(written: str, language: str, is_expected: bool) -> bool:
    word = fold(written)
    if len(word) < 3 or is_ordinary(word) or (written.isupper() and len(word) < 5 and not is_expected):
        return False
    if written[0].isupper() and (is_expected or language not in ("en", "de")):
        return True  # only German capitalises other nouns, and English adjectives such as Canadian
    if language not in DICTIONARIES:
        return False
    if is_first_name(word) and may_be_name(written) and (written[0].isupper() or language == "en"):
        return True
    if language == "en" and is_expected and may_be_name(written):
        return True
    if written[0].isupper():
        return may_be_name(written) and (language == "en" or not is_word(written, language))
    return not (
        is_word(written)
        or is_word(written, language)
        or (is_typo(written, language) and not is_last_name(word))
    )


def _introduced(language: str) -> Reader:
    def read(match: re.Match[str], _: str) -> Iterator[Value]:
        name = name_at_start(match["v"], language, is_expected=not _VAGUE.match(match[0]))
        is_lone_word = name.islower() and " " not in name and not is_first_name(fold(name))
        if (
            is_lone_word
            and language == "en"
            and _GOES_ON.match(match["v"].partition(name)[2])
            and _VAGUE.match(match[0])
        ):
            return  # "it's airpods pro"
        if name and not re.search(rf"{re.escape(name)} to [A-Z]", match["v"]):  # "for Houston to Denver"
            yield Value("name", name, is_guess=True)

    return read


def _foreign(language: str) -> Reader:
    """A cue may be a word of another language too: "soy Milk", "Ben Nevis"."""

    def read(match: re.Match[str], question: str) -> Iterator[Value]:
        others = re.findall(r"\b[^\W\d_]{2,}\b", match.string[:400].replace(match["v"].split()[0], ""))
        if not (len(others) > 3 and sum(is_ordinary(one.lower()) for one in others) > len(others) / 2):
            yield from _introduced(language)(match, question)

    return read


def _uncued(match: re.Match[str], question: str) -> Iterator[Value]:
    """Capitalised words with no article or preposition before them."""
    if is_ordinary(match[0].lower()):
        return
    words = [word for word in re.finditer(r"\S+", match[0]) if not word[0].isupper()]
    first = next((word for word in words if _is_name(word[0], "en", False)), None)
    lead = before(match) + match[0][: first.start() if first else 0]
    if (
        not first
        or match.string.endswith("St. ", 0, match.start())
        or (_NO_PERSON.search(lead) and not after(match).startswith(" here"))
    ):
        return
    if first.start() and len(lead.split()) > 1:  # only a sentence's first word is capitalised by chance
        return
    name = name_at_start(match[0][first.start() :])
    parts, is_listed = name.split(), is_first_name(fold(first[0]))
    if name != match[0][first.start() :] or re.match(r" ?\d", after(match)):
        return  # it goes on as the name of a product does
    is_person = bool(_PRONOUN.search(after(match)))
    if (
        not is_person
        and (_ABOUT_PLACES.search(question) or _TRAVEL.search(lead))
        and not lead.endswith("with ")
    ):
        return
    is_whole = len(parts) > 1 and all(map(may_be_name, parts)) and not all(map(is_word, parts))
    if is_person or is_whole or (is_listed and all(map(may_be_name, parts))):
        language = language_of(match.string)
        if (
            language == "en"
            or (is_listed and len(parts) > 1)
            or (language in DICTIONARIES and not any(is_word(part, language) for part in parts))
        ):
            yield Value("name", name, is_guess=True)


def _unspaced(match: re.Match[str], _: str) -> Iterator[Value]:
    if is_last_name(match["v"][0]) or is_last_name(match["v"][:2]):
        yield Value("name", match["v"], is_guess=True)


_HAN = "[\u3400-\u9fff]"
_BOOKED = r"(?:booking|reservation|table|room|order|account|tickets?|appointment|gift|present|parcel|package)"
_UNDER = rf"{_BOOKED}(?: [a-z]{{2,6}}){{0,2}} (?:under|for)|(?:booked|reserved|registered) under"
_NAME_LABEL = "(?:first|last|middle|family|given|full|sur) ?name|apellidos?|nachname|vorname|prénom|cognome"
RULES = [
    *(
        rule(
            rf"{cue(phrases)}{_LINK}(?={_RUN})", _introduced("en") if language == "en" else _foreign(language)
        )
        for language, phrases in cues.INTRODUCTIONS.items()
    ),
    *(
        rule(
            rf"{cue(phrases)}(?:['’]s name)?(?: (?i:{cues.IS}))?{_LINK}(?={_RUN})",
            _introduced("en") if language == "en" else _foreign(language),
        )
        for language, phrases in cues.RELATIONS.items()
    ),
    rule(
        rf"{cue('(?:spoke|speak|talked) (?:to|with)|signed (?:for )?by|holder|attn')}{_LINK}(?=[A-Z])"
        rf"(?={_RUN})",
        _introduced("en"),
        ANYONE,
    ),
    rule(
        rf"{cue(_UNDER)} (?=[A-Z])(?={_RUN})",
        _introduced("en"),
    ),
    rule(
        rf"{cue(_NAME_LABEL)}{_LINK}(?={_RUN})",
        _introduced("en"),
    ),
    rule(rf"\s[-–—~] ?{_RUN}\s*$", _introduced("en")),
    rule(
        rf"{ANSWER}{_RUN}",
        _introduced("en"),
        asks=cue(r"who|whom|surname|(?:what|whose|which) name|nombre|nom|namen?(?<!name)"),
    ),
    rule(rf"\b{_CAPITAL}(?: (?:[A-Z]\. )?{_CAPITAL}){{0,4}}", _uncued),
    rule(rf"(?:我是|本人|收件人[:：是]?|联系人[:：是]?)(?P<v>{_HAN}{{2,4}})(?!{_HAN})", _unspaced),
    rule(rf"(?P<v>{_HAN}{{1,5}}|[\u30a0-\u30ff]{{2,12}})と(?:申します|いいます|言います)", "name"),
    rule(rf"(?<!{_HAN})(?P<v>{_HAN}{{2,4}})(?:様|さん|先生|女士)", _unspaced, ANYONE),
    rule(r"(?:저는|이름은) ?(?P<v>[\uac00-\ud7af]{2,4}?)(?:입니다|이에요|예요|이?라고)", _unspaced),
]
