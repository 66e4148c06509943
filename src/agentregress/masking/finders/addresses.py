"""Street addresses in any case and in many countries' forms, with or without a house number."""

import re
from collections.abc import Iterator

from agentregress.masking import cues
from agentregress.masking.cues import cue, either
from agentregress.masking.finders.rule import ANSWER, ANYONE, after, before, rule
from agentregress.masking.harmless import is_place
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import is_ordinary, is_word
from agentregress.text import personal, shapes
from agentregress.text.screened import Screened

_TRAILING = f"{shapes.STREET_TYPES}|{shapes.WEAK_STREET_TYPES}|" + either("""rise, grove, row, walk, wynd,
    yard, hill, heights, park, green, view, gate, quay, wharf, parade, croft, vale, ridge, cove, crossing,
    pike, ter, cres, gdns, sq, trl, esplanade""")
_HOUSES = either(
    "cottages?, farm, farmhouse, house, lodge, manor, barn, villas?, apartments, towers?, mansions"
)
_LEADING = f"{personal.LEADING_STREET_TYPES}|" + either("""impasse, quai, bd, av, avda, c/, cra, camino,
    plaza, calzada, travessa, praça, alameda, estrada, vicolo, largo, strada, ul, ulica, aleja, jalan, jl,
    lorong, ул, улиц[аеуы], пр, пр-т, проспект\\w?, пер, переул\\w+, шоссе, бульвар\\w?, наб, οδός, شارع,
    רחוב, đường""")
_ENDINGS = f"{personal.JOINED_STREET_TYPES}|" + either("""ring, damm, ufer, graben, steig, markt, plein, kade,
    singel, dijk, gata, veien, vegen, bakken, hof, gade, katu, tie, kuja, utca, út, caddesi, cad, sokak,
    sokağı, sok, mahallesi, bulvarı, marg, nagar""")
_LINKS = either(
    "de, du, des, del, della, di, da, do, dos, das, la, le, las, los, van, von, der, am, an, im, bis"
)
_UNSPACED_TYPES = "路街道巷弄号號丁目番地区區市町로길동"
# The words of an address that tell nothing of where it is, and stay in its stand-in.
STREET_WORDS = Screened(
    rf"^(?:{_TRAILING}|{_HOUSES}|{_LEADING}|{_ENDINGS}|{_LINKS}|{personal.UNITS}|[a-zа-я{_UNSPACED_TYPES}]"
    r"|den|bin|al|[ns][ew]|nd|th|po|box|north|south|east|west|the|no|block|дом|кв)$"
)

_WORD = r"[^\W\d_][\w'’-]{0,24}+"
_CAPITAL = r"[A-ZÀ-ÞĀ-ŽА-Я][\w'’-]{1,24}+"
_NUMBER = r"(?<![\w$€£#.,:/-])(?:\d{1,3}/)?\d{1,5}[A-Za-z]?"
_HOUSE = r"\d{1,5}[A-Za-z]?(?:[/-]\d{1,4})?(?![\w%]|[.,:]\d)"
_NO = r",? ?(?i:no\.?:?|n[º°r]\.?|#|д\.|дом)? ?"
_PLACED = Screened(rf"{cue('to|at|in|on|from|is|live|flat|apt|unit', cues.ADDRESS)}[\d ,:]{{0,8}}$|^\W*$")
_HOME = Screened(
    cue(cues.ADDRESS, "live|lives|living|moved|moving|home|house|deliver\\w*|wohne|vivo|habite|abito|moro")
)
_NO_NAME = re.compile(
    r"(?i)\b(?:an?|the|of|on|in|at|to|for|and|or|by|from|my|your|our|per|is|are|was|not|one|more|other"
    r"|same|this"
    r"|that|with|it|i|miles?|min(?:ute)?s?|hours?|days?|weeks?|[gt]b|am|pm|stars?|persons?|people)\b"
)


def is_about_home(text: str) -> bool:
    return bool(_HOME.search(text))


def _is_rare(words: str) -> bool:
    return not all(is_ordinary(word) for word in words.lower().split())


def _numbered(match: re.Match[str], question: str) -> Iterator[Value]:
    """Most street types are everyday words, as in "2 spare keys" and "a 20 minute drive"."""
    name = match["name"]
    is_placed = _PLACED.search(before(match)) or _HOME.search(question)
    if _NO_NAME.search(name) or not (is_placed or (match[0].istitle() and _is_rare(name))):
        return
    if _is_rare(name) or name.istitle() or _HOME.search(before(match)) or _HOME.search(question):
        yield Value("address", match[0], is_guess=True)


def _unnumbered(match: re.Match[str], question: str) -> Iterator[Value]:
    name = re.sub(r"^(?:(?:It['’]?s|The|At|To|My|Our) )+", "", match[0])
    is_home = not match["house"] or _is_rare(name.rpartition(" ")[0]) or "cottage" in name.lower()
    is_station = name.count(" ") > 1 and is_place(name.partition(" ")[0].lower())  # Liverpool Lime Street
    is_home = (is_home and not is_station) or bool(_HOME.search(before(match) + question))
    if " " in name and is_home and not _NO_NAME.search(name):
        yield Value("address", name, is_guess=True)
        # A house with no number is found by its village.
        if match["house"] and (
            village := re.match(rf", ({_CAPITAL}(?: {_CAPITAL})?)(?=[,.]|$)", after(match))
        ):
            yield Value("address", village[1], is_guess=True)


def _foreign(match: re.Match[str], _: str) -> Iterator[Value]:
    """Several of these types are English words: "via email 2 days ago", "during 3 weeks"."""
    words = re.findall(rf"\b{_WORD}", match[0].lower())
    is_english = all(map(is_word, words)) and not _is_rare(" ".join(words[1:] or words))
    if not (_NO_NAME.search(match["name"]) or is_english or (len(words) == 1 and is_word(words[0]))):
        yield Value("address", match[0], is_guess=True)


def may_be_address(text: str) -> bool:
    """False for "store pickup", and for an email or web address."""
    words = re.findall(r"[^\W\d_]+", text.lower())
    if not (words and re.search(r"\w[ ,]+\w|[^\x00-\x7f]", text)) or re.search("@|://", text):
        return False
    has_street = any(len(word) > 2 and STREET_WORDS.search(word) for word in words)
    return bool(re.search(r"\d", text)) or has_street or not all(map(is_word, words))


def stated(text: str) -> Iterator[Value]:
    """From a text that is known to be an address: its parts up to the street, without the town."""
    parts = [part.strip() for part in re.split(r"[,\n，]", text)[:4] if part.strip()]
    for place, part in enumerate(parts):
        words = re.findall(r"[^\W\d_]+", part.lower())
        is_street = any(STREET_WORDS.search(word) for word in words if len(word) > 2)
        is_named = any(not STREET_WORDS.search(word) for word in words)
        if is_named and len(part) <= 60 and (place == 0 or is_street or re.match(r"\d{1,4}\w? ", part)):
            yield Value("address", part)


def _stated(match: re.Match[str], _: str) -> Iterator[Value]:
    """What follows "my address is" may also be "wrong", or "the same as before"."""
    if re.search(r"(?i)mail\W{0,2}$|\b(?:ip|mac|web) $", before(match)) or "@" in match["v"]:
        return
    text = re.split(r"(?i) (?:and|but|please|so|which|instead|not|if|because|since) ", match["v"])[0]
    first = re.sub(r"(?i)^(?:now |at |the )+", "", text)
    head = first.partition(",")[0]
    if len(head.split()) <= 6 and not _NO_NAME.search(head):
        is_shaped = re.search(r"\d", head) and " " in head
        is_street = " " in head and STREET_WORDS.search(head.lower().rpartition(" ")[2])
        if is_shaped or is_street or not all(map(is_word, head.split())):
            yield from (value._replace(is_guess=True) for value in stated(first))


_REST = r"(?P<v>(?:[^\n.!?;。]|(?<=\b\w\w)\.|(?<=\b\w)\.){4,120})"
RULES = [
    rule(rf"(?P<v>{_NUMBER} (?i:the (?:crescent|avenue|close|grove|green|mews|drive)))\b", "address"),
    rule(rf"{cue('(?:live|lives|living) at')} {_REST}", _stated),
    rule(
        rf"\b(?P<v>{_CAPITAL} (?:\d\d?[a-z]{{2}} (?:Block|Stage|Phase|Cross)|(?:Sector|Block) \d\d?))\b",
        "address",
    ),
    rule(rf"{_NUMBER},? (?P<name>(?:{_WORD}\.? ){{1,3}})(?i:{_TRAILING})\b", _numbered),
    rule(rf"{_NUMBER} (?P<name>(?:{_CAPITAL} ){{1,3}})(?=[A-Z])(?i:{_TRAILING})\b", _numbered, ("tool",)),
    rule(
        rf"\b(?:{_CAPITAL} ){{1,3}}(?=[A-Z])(?i:{shapes.STREET_TYPES}|crescent|terrace|mews|"
        rf"layout|colony|nagar|(?P<house>{_HOUSES}))\b",
        _unnumbered,
    ),
    rule(rf"\b(?i:{_LEADING})(?:\. ?| |(?<=/))(?P<name>(?:{_WORD} ){{0,3}}{_WORD}){_NO}{_HOUSE}", _foreign),
    rule(
        rf"{_NUMBER},? (?:bis |ter )?(?!via)(?i:{_LEADING})\.? (?P<name>(?:(?i:{_LINKS}) ){{0,2}}{_WORD}"
        rf"(?: {_CAPITAL})?)",
        _foreign,
    ),
    rule(rf"\b(?P<name>[^\W\d_][\w-]{{2,30}}?)[ -]?(?i:{_ENDINGS})\.?{_NO}{_HOUSE}", _foreign),
    rule(r"(?P<v>[\u3400-\u9fff]{2,4}[路街巷][\d一二三四五六七八九十]{1,5}[号號弄])", "address", ANYONE),
    rule(
        r"[区市郡](?P<v>[\u3040-\u30ff\u3400-\u9fff]{1,8}\d{1,2}(?:丁目|-)\d{1,3}(?:(?:番地?|-)\d{1,3})?)",
        "address",
        ANYONE,
    ),
    rule(r"(?P<v>[\uac00-\ud7af\d]{2,10}[로길] ?\d{1,4}(?:-\d{1,3})?)(?![\d개원일시월])", "address", ANYONE),
    rule(rf"{cue(cues.ADDRESS)}(?<! to)(?: \w{{3,12}})?(?: (?i:{cues.IS}|on):? |: ?){_REST}", _stated),
    rule(
        rf"{cue('(?:house|cottage|building|farm) is (?:called|named)')} (?P<v>{_WORD}(?: {_CAPITAL}){{0,2}})",
        "address",
    ),
    rule(
        rf"{ANSWER}{_REST}",
        _stated,
        asks=rf"(?<!mail ){cue('address', 'dirección|adresse|indirizzo|endereço')}\W*$|"
        rf"(?i:where\b.{{0,30}}\b(?:deliver|live))",
    ),
]
