"""The words of a customer's text that nothing shows to be harmless. Most are names of people and streets.

A word stays if a dictionary has it, if it is a known brand, place or slip, or if it stands where only a thing
or a town can: "my Kallax", "a train to Didcot".
"""

import re
from collections.abc import Iterator

from agentregress.masking import harmless
from agentregress.masking.finders.addresses import STREET_WORDS, is_about_home
from agentregress.masking.names import names_a_site
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import (
    LETTER,
    fold,
    frequency,
    is_english_first_name,
    is_first_name,
    is_last_name,
    is_ordinary,
    language_of,
    tokens,
)
from agentregress.masking.word_sorts import RARE, SUSPECT, Word, opens_sentence, runs_in
from agentregress.text.dates import MONTHS

_CAPITALISED_PAIR = re.compile(r"[A-ZÀ-Þ][a-zß-ÿ]{1,30}+ [A-ZÀ-Þ][a-zß-ÿ]")
_INFLECTED = re.compile(r"(?:ed|ing|y|[ai]d[oa]|nte)$")
_BEFORE_THING = re.compile(
    r"(?i)\b(?:the|an?|my|your|our|these|those|some|any|another|two|three|four|(?:pair|pack|box|bottle) of"
    r"|uses?|used|using|bought|buy|ordered|install\w*|download\w*|running|brand|model|made by|wear|stock|sell"
    r"|watch(?:ing)?|play(?:ing)?|(?:switch|migrat|upgrad|subscrib|connect|import|export)\w* (?:from|to)"
    r"|(?:works?|comes?|compatible|pa(?:y|id|ying)|sync\w*|pair\w*|integrat\w+) (?:with|via|through))"
    r"(?: (?:new|old|blue|black|white|red|green|grey|gray|pink|large|small|big|wrong|same|latest|cheap\w*"
    r"|original|wireless|electric|second|first|other|broken|damaged|spare|\d\S{0,8})){0,2} [\"'“]?$"
)
_FOREIGN_ARTICLE = re.compile(
    r"(?i)\b(?:un[aeo]?|uma?|[dkm]?ein\w{0,2}|mis?|m[ao]n?|mes|meu|minha|mi[oa]|mijn|el|l[aeo]s?|il|het|een"
    r"|d(?:e[mnr]|as|ie)|zu[mr]) $"
)
_AFTER_THING = re.compile(
    r"(?i) (?:[a-z]{0,2}\d{1,4}[a-z]{0,2}\b(?![ .:/-]?\d| ?(?:times|days|weeks|hours|min|[ap]m))"
    r"|(?:app|store|branch|shop|plan|model|brand|version|subscription|airport|station|hotel|pro|max|mini)\b)"
)
_LISTED_BEFORE = re.compile(r"\b([A-Z]\w+) (?:and|or) $")
_LISTED_AFTER = re.compile(r"^ (?:and|or) ([A-Z]\w+)")
_TOWARDS = re.compile(r"(?i)\b(?:to|from|at|via|near|a|à|de|para|nach|von|naar|till|do)\W{1,2}$")
_WITHIN = re.compile(r"(?i)\b(?:in|into|near|via|around|outside|visiting|en|em|aus|nach|naar|в|из)\W{1,2}$")
_JOURNEY = re.compile(
    r"(?i)\b(?:fl(?:y|ying|ew|ights?)|trains?|bus|coach|ferry|airports?|trips?|route|layover|travel\w*|going"
    r"|destination|platform|station|tickets?|singles?|fares?|stop(?:s|ping)?|pociąg\w*"
    r"|depart\w*|arriv\w*|land\w*|driv(?:e|ing)|heading|one.way|return|weather|hotels?"
    r"|(?:you|u) (?:ship|deliver)"
    r"|vol|volar|vuelo|tren|viaj\w+|ir|aller|billets?|zug|flug|flieg\w+|fahr\w+|reise\w*|volo|treno|voo)\b"
)
_ASKS_THING = re.compile(
    r"(?i)\b(?:wh(?:ich|at)(?: \w+){0,5} (?:city|town|airport|station|destination|country|brand"
    r"|product|item|model|plan|app|device|store|one)|where\b.{0,30}\b(?:fly|travel|go|head|depart))"
)
_BEFORE_PERSON = re.compile(
    r"(?i)\b(?:i['’]?m|i am|name is|called|named|ask(?: for)?|tell|told|thanks|regards|love,|mrs?|ms|dr"
    r"|(?:spoke|speak|talked) (?:to|with)|herrn?|frau|mme|holder|namen?|soy|hij[oa]|hier ist|ich bin"
    r"|grü(?:ß|ss)en?|c['’]est|je suis|nom de|nombre de|aqui é(?: [oa])?|ik ben)\W{1,3}$"
)
_AFTER_PERSON = re.compile(r"(?i) (?:here|speaking|is my)\b|,? (?:(?:as|and|but|so) )?s?he\b")
_ASKS_PERSON = re.compile(
    r"(?i)\b(?:whom?|surname|(?:what|whose|which|your|full|last|first|ihr) name|nom|nombre|apellidos?|naam"
    r"|nome|cognome|nachname)\b|^name"
)
_NEIGHBOUR_BEFORE = re.compile(rf"(?<![\w'’.@-])({LETTER}{{3,}}) $")
_NEIGHBOUR_AFTER = re.compile(rf" ({LETTER}{{3,}})(?![\w@-])")
_HOUSE_NUMBER = re.compile(r"(?i)(?:^|\b(?:at|to|is|it['’]?s|number|no\.?) |, )(\d{1,5}[a-z]?,? )$")
_ENDS_ADDRESS = re.compile(r" ?(?:[.,;!?\n]|$)| (?:in|and|not|instead|now|last|please|but|since|near)\b")
_REACH = 60  # characters of context


def unknown_words(text: str, question: str = "") -> Iterator[Value]:
    language = "en"
    runs = runs_in(text, language)
    if any(word.sort not in ("common", "brand") for run in runs for word in run):
        language = language_of(text if text.count(" ") > 2 else f"{text} {question}")
        runs = runs if language == "en" else runs_in(text, language)
    has_towns = len(runs) > 1 and sum(harmless.is_place(_phrase(run)) for run in runs) > 1
    for run in runs:
        yield from _values(run, text, question, language, has_towns)


def full_names(text: str) -> Iterator[Value]:
    """For a tool's text, which is full of terms: only capitalised words in a row that look like a name."""
    for run in runs_in(text, "en") if _CAPITALISED_PAIR.search(text) else ():
        while run and run[0].sort == "common":
            run = run[1:]
        if len(run) < 2 or not all(word.is_capitalised and word.sort != "brand" for word in run):
            continue
        is_listed = is_first_name(run[0].folded) or is_last_name(run[-1].folded)
        if _BEFORE_PERSON.search(_lead(run, text)) and (is_listed or _is_odd(run)):
            yield Value("name", text[run[0].start : run[-1].end], is_guess=True)
        elif is_listed and _is_odd(run) and all(word.sort != "common" for word in run):
            yield from (value for value in _values(run, text, "", "en") if value.kind != "address")


def _is_odd(run: list[Word]) -> bool:
    return any(word.sort in SUSPECT for word in run)


def _phrase(run: list[Word]) -> str:
    return " ".join(word.folded for word in run).replace("-", " ")


def _lead(run: list[Word], text: str) -> str:
    return text[max(run[0].start - _REACH, 0) : run[0].start]


def _values(
    run: list[Word], text: str, question: str, language: str, has_towns: bool = False
) -> Iterator[Value]:
    start, end = run[0].start, run[-1].end
    lead, sorts = _lead(run, text), {word.sort for word in run}
    if harmless.is_brand_or_slang(" ".join([*tokens(lead)[-1:], _phrase(run)])):
        return
    if run[0].is_capitalised and (street := _street(run, text, lead)):
        yield street
        return
    if not sorts & {"common", "brand"} and _is_said_to_be_a_person(run, text, question, language):
        yield Value("name" if run[0].is_capitalised else "word", _whole_name(text, start, end), is_guess=True)
        return
    if not (_is_odd(run) or _has_telling_capitals(run, text, language)):
        return
    is_person = is_first_name(run[0].folded) and run[0].sort != "brand"
    if _is_thing(run, text, is_person, language) or _is_place(run, text, question, is_person, has_towns):
        return
    if is_person:
        if language in ("en", "de"):  # in which other words have capitals too
            end = [word for word in run if word.sort != "common" or word is run[0]][-1].end
        yield Value("name", _whole_name(text, start, end), is_guess=True)
        return
    is_product = "brand" in sorts or ("common" in sorts and language == "en") or _ASKS_THING.search(question)
    may_be_inflected = language not in ("en", "de") and len(run) == 1 and opens_sentence(text, start)
    if not (is_product or may_be_inflected):
        yield Value("word", _whole_name(text, start, end), is_guess=True)


def _whole_name(text: str, start: int, end: int) -> str:
    """With a rare word on either side, where no capital letter shows how far the name goes."""
    name = text[start:end]

    def belongs(word: str) -> bool:
        is_alike = (word.islower() and name.islower()) or (word.isupper() and name.isupper())
        is_rare = frequency(word.lower()) < RARE and not harmless.is_brand_or_slang(fold(word))
        return is_alike and is_rare and not is_ordinary(fold(word)) and language_of(text) == "en"

    if (left := _NEIGHBOUR_BEFORE.search(text, max(start - 30, 0), start)) and belongs(left[1]):
        start = left.start()
    if (right := _NEIGHBOUR_AFTER.match(text, end)) and belongs(right[1]):
        end = right.end()
    return text[start:end]


def _is_said_to_be_a_person(run: list[Word], text: str, question: str, language: str) -> bool:
    lead, first = _lead(run, text), run[0]
    if len(run) == 1 and (is_ordinary(first.folded) or harmless.is_nationality(first.folded)):
        return False
    if all(word.sort == "slip" for word in run) and _INFLECTED.search(first.folded):
        return False
    if _BEFORE_PERSON.search(lead) or (lead.count(" ") < 4 and _ASKS_PERSON.search(question)):
        return True
    may_be_one = (_is_odd(run) and not _WITHIN.search(lead)) or (first.sort == "slip" and not lead)
    return may_be_one and bool(_AFTER_PERSON.match(text, run[-1].end))


def _has_telling_capitals(run: list[Word], text: str, language: str) -> bool:
    """Whether words of the dictionary are a name here: "ask Will", but not "Will it fit?" or "in May"."""
    if language == "de" or any(word.sort in ("common", "brand", "slip") for word in run):
        return False
    if len(run) == 1 and (run[0].folded in MONTHS or opens_sentence(text, run[0].start)):
        return False
    return is_english_first_name(run[0].folded) or not any(is_ordinary(word.folded) for word in run)


def _is_thing(run: list[Word], text: str, is_person: bool, language: str) -> bool:
    lead, last = _lead(run, text), run[-1]
    listed_with = _LISTED_BEFORE.findall(lead) + _LISTED_AFTER.findall(text[last.end : last.end + 30])
    if any(harmless.is_brand_or_slang(fold(one)) for one in (_phrase(run), *listed_with)):
        return True
    if language != "en":  # many languages put an article before a first name
        return not is_person and bool(_FOREIGN_ARTICLE.search(lead))
    if is_person:
        is_named_after = len(run) == 2 and last.sort == "common" and not is_last_name(last.folded)
        return is_named_after or bool(_BEFORE_THING.search(lead))
    if last.folded.endswith("s") and is_last_name(last.folded[:-1]) and lead.endswith("the "):
        return False  # a family
    is_code = text[run[0].start : last.end].isupper() and not (lead.isupper() or is_last_name(last.folded))
    return bool((is_code and lead) or _BEFORE_THING.search(lead) or _AFTER_THING.match(text, last.end))


def _is_place(run: list[Word], text: str, question: str, is_person: bool, has_towns: bool) -> bool:
    """`has_towns`: the text names several."""
    phrase, lead = _phrase(run), _lead(run, text)
    left, right = lead.split()[-1:], re.findall(r"^ (\w+)", text[run[-1].end : run[-1].end + 30])
    if any(harmless.is_place(fold(" ".join(one))) for one in ([*left, phrase], [phrase, *right]) if one[1:]):
        return True  # "san diego"
    if len(run) > 1 and (names_a_site(phrase) or (not is_person and harmless.is_place(run[0].folded))):
        return True
    is_journey = bool(_JOURNEY.search(lead) or _JOURNEY.search(question))
    is_start = text.startswith(" to ", run[-1].end) and text[run[-1].end + 4 :][:1].isupper()
    is_towards = is_start or bool(_TOWARDS.search(lead))
    is_listed = harmless.is_place(" ".join(tokens(text[run[0].start : run[-1].end])), however_small=True)
    if _WITHIN.search(lead) or (is_towards and is_journey):
        is_one_word = len(run) == 1 or any(word.sort == "common" for word in run)
        return (is_one_word and not is_person) or is_listed
    if is_towards and is_listed and len(run) > 1:
        return True
    if not harmless.is_place(phrase):
        return False
    if len(run) > 1 or has_towns or _ASKS_THING.search(question):
        return True
    is_surname = is_last_name(phrase) and frequency(phrase) < RARE / 4
    return is_towards or not (is_person or is_surname)


def _street(run: list[Word], text: str, lead: str) -> Value | None:
    """Capitalised words after a house number, or before a street's type where the talk is of a home."""
    number = _HOUSE_NUMBER.search(lead)
    if all(is_ordinary(word.folded) or word.folded in MONTHS or word.sort == "brand" for word in run):
        return None
    has_type = any(len(word.folded) > 1 and STREET_WORDS.search(word.folded) for word in run[1:])
    is_numbered = number and (has_type or (number.start(1) and _ENDS_ADDRESS.match(text, run[-1].end)))
    if not (is_numbered or (has_type and is_about_home(lead))):
        return None
    start = run[0].start - (len(number[1]) if number else 0)
    return Value("address", text[start : run[-1].end], is_guess=True)
