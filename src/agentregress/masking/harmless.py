"""Words that are known to say nothing of a person: brands, slang, places, slips and compounds."""

import csv
import re
from functools import cache
from importlib import import_module
from importlib.resources import files
from itertools import groupby

from agentregress.masking.vocabulary import fold, frequency, frequent_words, own_list

_PLACE_LOCALES = "en_US en_GB en_CA en_AU en_IN de_DE es_ES fr_FR it_IT nl_NL pl_PL pt_BR sv_SE".split()
_PLACE_LISTS = "countries cities states provinces counties regions".split()
_AIRPORT = re.compile(r"(?: (?:International|Regional|Municipal))? Airport.*")
_OF_A_PLACE = re.compile(r"(?:ian|can|ean|ish|ese|ench|utch)s?$")
_AFFIXED = re.compile(
    r"(?:un|re|pre|non|mis|over|auto)?(?P<stem>[a-z]{4,}?)(?:s|ed|ers?|ing|ish|y|able|ness|less)?"
)
# By a word's length: how common its neighbour must be. Nearly every short word is next to some rare one.
_TYPO_FLOOR = {3: 1_000_000, 4: 100_000, 5: 5_000, 6: 1_000}
_LONG = 9  # letters, from which a typo may have two slips


def is_brand_or_slang(phrase: str) -> bool:
    """`phrase` is folded, as it is for places."""
    return phrase in _listed() or phrase.removesuffix("s") in _listed()


def is_place(phrase: str, *, however_small: bool = False) -> bool:
    """Villages count only when asked for, since so many bear a surname."""
    known, small = _places()
    return phrase in known or (however_small and phrase in small)


def is_nationality(word: str) -> bool:
    return bool(_OF_A_PLACE.search(word)) and frequency(word) > 0


def is_derived(word: str, language: str) -> bool:
    """Whether a word in small letters is one of the dictionary's with an affix or a slip, or two joined."""
    stem = _AFFIXED.fullmatch(word) if language == "en" else None
    stems = (stem["stem"], stem["stem"] + "e", stem["stem"][:-1]) if stem and stem["stem"] != word else ()
    return (
        any(frequency(one) > 500 for one in stems) or _is_compound(word, language) or _is_slip(word, language)
    )


def _is_slip(word: str, language: str) -> bool:
    """Whether a word in small letters is a common one, mistyped or drawn out."""
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import extractOne

    if re.search(r"(.)\1\1", word):
        return True
    slips = 1 + (len(word) >= _LONG)
    return any(
        extractOne(word, common, scorer=OSA.distance, score_cutoff=slips)
        for length, common in _by_length(language, _TYPO_FLOOR.get(len(word), 100)).items()
        if abs(length - len(word)) <= slips
    )


@cache
def _by_length(language: str, least: int) -> dict[int, list[str]]:
    return {
        length: list(words)
        for length, words in groupby(sorted(frequent_words(language, least), key=len), len)
    }


def _is_compound(word: str, language: str) -> bool:
    """As "smartplug" or "Kundenkonto" is. Names are made so too, but seldom of two common words."""
    least = 2000 if language == "en" else 1
    endings = ("", "n", "en") if language == "de" else ("",)  # the first part may be a verb's stem: Sparpreis
    return 8 <= len(word) <= 40 and any(
        frequency(word[cut:], language) >= least
        and max(
            frequency(one, language)
            for one in (word[:cut].removesuffix("s"), *(word[:cut] + end for end in endings))
        )
        >= least
        for cut in range(4, len(word) - 3)
    )


@cache
def _listed() -> frozenset[str]:
    return frozenset(entry.replace("+", " ") for entry in own_list("harmless_words.txt"))


@cache
def _places() -> tuple[frozenset[str], frozenset[str]]:
    """Countries, regions and towns with scheduled flights; then airports, and any town with an airfield."""
    from faker.providers.geo.en_US import Provider

    known, small = {place[2] for place in Provider.land_coords}, set[str]()
    for locale in _PLACE_LOCALES:
        provider = import_module(f"faker.providers.address.{locale}").Provider
        listed = (name for part in _PLACE_LISTS for name in getattr(provider, part, ()))
        known.update(name for name in listed if isinstance(name, str))
    with files("airportsdata").joinpath("airports.csv").open(encoding="utf-8") as lines:
        for airport in csv.DictReader(lines):
            (known if airport["iata"] else small).update([*airport["city"].split("/"), airport["subd"]])
            if airport["iata"]:
                small.add(_AIRPORT.sub("", airport["name"]))
    return frozenset(map(_spaced, known)), frozenset(map(_spaced, small))


def _spaced(name: str) -> str:
    return fold(name).replace("-", " ")
