"""Tell people's names from other words: where they are first given, and wherever they come up again."""

import re
from collections.abc import Iterator

from agentregress.conversations.model import Role
from agentregress.masking.harmless import is_brand_or_slang, is_place
from agentregress.masking.vocabulary import (
    LETTER,
    fold,
    is_first_name,
    is_last_name,
    is_ordinary,
    may_be_name,
    tokens,
)
from agentregress.text.answers import ASKS_NAME
from agentregress.text.dates import MONTHS
from agentregress.text.grammar import ANSWER_START
from agentregress.text.screened import UNSPACED, Screened

PARTICLES = set("de del della di da dos du la le van von der den ten ter bin al".split())
TITLES = set("mr mrs ms mx miss dr prof jr sr ii iii herr frau sra mme".split())

_WORD = rf"{LETTER}{{1,30}}+(?:(?:-|['’](?!(?:s|m|d|ll|ve|re|t)\b)){LETTER}{{1,30}}+){{0,2}}(?![\d_@])"
_RUN = re.compile(rf"{_WORD}(?:(?: |(?<=\b[A-Z])\. ){_WORD}){{0,5}}")
_ENDS = re.compile(r"[*\"']{0,2} ?(?:[.,!?;:)\n—–]|- |$)| (?:and|here|speaking|from|with|et|y|und|e)\b")
_LINK = r"[ ,:*\"'“]{1,6}"

# What follows these is a name, unless it plainly is not.
_STATED = Screened(
    r"(?i:\b(?:(?:my|his|her|their|your|full|first|last|middle|legal|maiden|family|given|\w{2,12}['’]s) name"
    r"(?:['’]s|(?: on (?:the|my) \w{2,12}| on file)? (?:is|was|should be|as))|surname is|(?:change"
    r"|update|correct) \w{2,5} (?:\w{4,5} )?name to|(?:\w{0,8}holder|passenger|patient"
    r"|customer) name (?:is|as)|(?:under|in) the name(?: of)?"
    r"|the name(?: on (?:the|my) \w{2,12} is|['’]s)|me llamo|mi nombre es|je m['’]appelle|mon nom est"
    r"|ich hei(?:ß|ss)e|mein name ist|mi chiamo|meu nome é|me chamo|mijn naam is|nazywam się|benim adım"
    rf"|меня зовут|tên tôi là|اسمي|मेरा नाम))(?:{_LINK})"
)
_TITLED = Screened(r"\b(?:Mrs?|Ms|Mx|Miss|Dr|Prof|Herr|Frau|Señora?|Sra?|Madame|Monsieur|Mme)\.? ")
_UNSPACED = Screened(
    rf"(?:我叫|我的名字[是叫]|姓名[:：是]|名前は|제 이름은 ?)([{UNSPACED}]{{2,6}}?)(?=です|と申"
    rf"|입니다|이에요|[^{UNSPACED}]|$)"
)
# What follows these is a name if it looks like one.
_RELATED = (
    r"wife|husband|spouse|partner|son|daughter|mother|father|mom|dad|brother|sister|friend|colleague|child"
    r"|passengers?|customer|patient|caller|user|guest|travell?er|(?:card|policy|account) ?holder|named"
)
_BY_CUSTOMER = Screened(
    rf"(?i:\b(?:i['’]?m|i am|this is|it['’]s|it is|call me|soy|je suis|ich bin|sono|(?:{_RELATED})"
    rf"(?: is)?){_LINK}"
    r"|\b(?:regards|sincerely|thanks|thank you|cheers|best|wishes)[,.!]?\s{1,4}(?=[^\n.!?]{2,40}\s{0,4}$)"
    r"|(?:\n|[.!?] )[-–—~] ?(?=[^\n.!?]{2,40}\s{0,4}$))"
)
_LOWER_CASE = Screened(r"(?i:\b(?:i['’]?m|i am|this is|call me) )(?=([a-zß-ž]{4,30})\b)")
_BY_AGENT = Screened(
    r"(?i:\b(?:hi|hello|hey|dear|thanks|thank you|welcome(?: back)?|sorry|morning|afternoon|evening"
    r"|hola|gracias"
    rf"|bonjour|merci|hallo|danke|ciao|grazie|olá|{_RELATED}){_LINK})"
)
_VOCATIVE = Screened(r", (?P<name>[A-ZÀ-ÞА-Я][^\W\d_]{1,29})[.!?]")
_ASKS_NAME = Screened(f"(?i:{ASKS_NAME.pattern})")
_ENDS_ON_NAME = re.compile(r"(?i)(?:(?:['’]s|your|full) name|^name\b.{0,40})\W*$")
_ONLY_CAPITALISED = re.compile(rf"(?=[A-ZÀ-Þ]){_WORD}(?:\.? (?=[A-ZÀ-Þ]){_WORD}){{1,4}}")
_ANSWER = re.compile(ANSWER_START, re.IGNORECASE | re.MULTILINE)
_PAIR = re.compile(r"([A-ZÀ-ÞА-Я](?<!\w.)[^\W\d_]{1,30}) (?=(?:[A-Z]\.? )?[A-ZÀ-ÞА-Я])")
_HANDLE = Screened(r"(?<![^\W_])([^\W\d_]{2,30})[._]([^\W\d_]{2,30})(?:[._]?\d|@)")
_ARTICLE = re.compile(r"(?i)\b(?:the|an?|my|your) $")
_THING = re.compile(
    r" (?!account|booking|reservation|order|profile|file|case|party|family|who|that|you|on|in|from)[a-z]"
)
_AT = re.compile(r"(?i)\b(?:at|in|into|via|near) $")
_SITE = re.compile(r"(?i) (?:airport|international|terminal|station|central|hbf|hotel|stadium|arena|mall)\b")
_INFLECTED = re.compile(r"..(?:ed|ing|ly)$")
_NATIONALITY = re.compile(r"(?:ian|can|ish|ese|ench|man|utch|ic)$")


def names_in(text: str, role: Role, question: str = "") -> Iterator[str]:
    """The names that `text` gives. `question` is the agent's turn that it answers.

    The name that the agent gives for itself is no customer's, and is left.
    """
    for cue in _STATED.finditer(text):
        if role != "assistant" or not cue[0].lower().startswith("my"):
            yield _name_at(text, cue.end(), stated=True)
    for cue in _TITLED.finditer(text):
        if text[cue.end() : cue.end() + 1].isupper() and not _follows_street(text, cue.start()):
            name = _name_at(text, cue.end(), stated=True)
            yield "" if is_brand_or_slang(" ".join(tokens(cue[0] + name)[:2])) else name
    if not text.isascii():
        yield from (match[1] for match in _UNSPACED.finditer(text))
    for cue in (_BY_CUSTOMER if role == "user" else _BY_AGENT).finditer(text):
        yield _name_at(text, cue.end())
    for cue in _LOWER_CASE.finditer(text) if role == "user" else ():
        if is_first_name(word := fold(cue[1])) and not is_ordinary(word):
            yield _name_at(text, cue.end(), asked=True)
    if role == "assistant":
        for cue in _VOCATIVE.finditer(text):
            name = _name_at(text, cue.start("name"))
            if is_first_name(fold(name)) and re.search(
                r"\b(?:you|your)\b[^,.!?]*$", text[max(cue.start() - 60, 0) : cue.start()]
            ):
                yield name
    if role == "user" and _ENDS_ON_NAME.search(question) and _ONLY_CAPITALISED.fullmatch(text):
        yield "" if all(map(is_ordinary, tokens(text))) or is_brand_or_slang(" ".join(tokens(text))) else text
    if role == "user" and _ASKS_NAME.search(question):
        for cue in _ANSWER.finditer(text):
            yield _name_at(text, cue.end(), asked=True)
    if role in ("user", "assistant"):
        for cue in _PAIR.finditer(text):
            may_start = is_first_name(word := fold(cue[1])) or word in PARTICLES
            name = _name_at(text, cue.start()) if may_start else ""
            if name and is_full_name(name) and not names_a_thing(text, cue.start(), cue.start() + len(name)):
                yield name
    for first, last in (match.groups() for match in _HANDLE.finditer(text)):
        if _could_be_names(fold(first), fold(last)):
            yield f"{first} {last}"


def _could_be_names(first: str, last: str) -> bool:
    """True of mia_li_3668, but not of credit_card_44 or max_price_2."""
    if is_ordinary(first):
        return is_first_name(first) and is_last_name(last) and not is_ordinary(last)
    return is_first_name(first) and (is_last_name(last) or not is_ordinary(last))


def name_words(name: str) -> list[str]:
    """The folded words of a name that tell who it is: no titles, initials or particles."""
    words = [word for word in tokens(name) if len(word) > 1 and not word.isdecimal() and word not in TITLES]
    return [word for word in words if word not in PARTICLES] or words


def is_full_name(text: str) -> bool:
    """Whether `text` is a listed first name and a listed last name, and not just two everyday words."""
    words = name_words(text)
    return (
        2 <= len(words) <= 4
        and is_first_name(words[0])
        and is_last_name(words[-1])
        and not is_ordinary(words[0])
    )


def names_a_thing(text: str, start: int, end: int) -> bool:
    """As in "the Herman Miller chair"."""
    is_site = names_a_site(text[start:end] + "".join(re.findall(r"^ [A-Z]\w+", text[end : end + 20])))
    if _AT.search(text, max(start - 6, 0), start):
        is_site = is_site or is_place(" ".join(tokens(text[start:end])), however_small=True)
    if is_brand_or_slang(" ".join(tokens(text[start:end])[:2])):
        return True
    return is_site or bool(_ARTICLE.search(text, max(start - 6, 0), start) and _THING.match(text, end))


def names_a_site(words: str) -> bool:
    """Many are called after people, as John Wayne Airport is."""
    return bool(_SITE.search(words))


def _follows_street(text: str, start: int) -> bool:
    """In "12 Oak Dr. Austin", Dr. is no doctor."""
    return bool(re.search(r"\d (?:[A-Z]\w+ ){1,3}$", text[max(start - 40, 0) : start]))


def _name_at(text: str, start: int, *, stated: bool = False, asked: bool = False) -> str:
    """The name that starts here, or an empty text."""
    run = _RUN.match(text, start)
    if not run:
        return ""
    capitalised = run[0][0].isupper()
    if not (capitalised or stated or asked):
        return ""
    end, words = start, list[str]()
    for match in re.finditer(r"[^ .]+", run[0]):
        written, word = match[0], fold(match[0])
        if words and (word in PARTICLES or (len(word) == 1 and written.isupper())):
            continue
        listed = is_first_name(word) or is_last_name(word)
        closes = bool(_ENDS.match(text, start + match.end()))
        if written[0].isupper() != capitalised or word in TITLES or len(word) < 2 or word in ("et", "und"):
            break
        if written.isupper() and len(word) < 4 and not (stated or run[0].isupper()):
            break
        at_edge = closes or not words
        may_be_everyday = (listed and (capitalised or at_edge)) or (capitalised and stated and at_edge)
        if is_ordinary(word) and not may_be_everyday:
            break
        if not listed and _INFLECTED.search(word) and not (capitalised and (stated or words)):
            break
        words.append(word)
        end = start + match.end()
    if not words:
        return ""
    name = text[start:end]
    closes, first = bool(_ENDS.match(text, end)), words[0]
    if stated:
        likely = capitalised or closes or (is_first_name(first) and not is_ordinary(first))
    elif is_ordinary(first):
        likely = is_first_name(first) and (closes or len(words) > 1) and (capitalised or len(words) > 1)
    elif is_first_name(first):
        likely = capitalised or closes
    elif len(words) > 1:
        likely = (closes and not name.isupper()) or (capitalised and is_last_name(words[-1]))
    elif asked:
        likely = len(text[end : end + 3].strip(".!\n ")) == 0
    else:
        likely = closes and name.istitle() and may_be_name(first) and not _NATIONALITY.search(first)
    return name if likely else ""


_NAME_COMES = re.compile(
    r"(?i)(?:name\w{0,2}|\b(?:mrs?|ms|dr|hi|hello|dear|thanks|thank you|i['’]?m|i am|this is)\b)"
    r"(?: is)?[\W]{0,6}$"
)
_OTHER_FIELD = re.compile(r"[\"']\w{1,40}[\"'] ?: ?[\"']$")
_DATE_BEFORE = re.compile(
    r"(?i)(?:\d(?:st|nd|rd|th)?(?: of)?|\b(?:in|of|on|by|until|since|early|late|mid|next|last))[ -]$"
)
_DATE_AFTER = re.compile(r"\.?,? (?:the )?\d")
_OBJECT_AFTER = re.compile(r" (?:I|you|we|he|she|it|they|the|this|that|these|there|an?|my|your|our|me|us)\b")
_PHRASE_AFTER = re.compile(r" ([A-Z][A-Za-z]+)")


def reads_as_name(text: str, start: int, end: int) -> bool:
    """Whether an everyday word that is also this customer's name (Will, May, Brown) means the person here."""
    written, before = text[start:end], text[max(start - 48, 0) : start]
    if written.lower() in MONTHS and _DATE_AFTER.match(text, end):
        return False
    if len(written) == len(text.strip(" .!\n")):
        return True
    if _NAME_COMES.search(before) and (written.istitle() or _ENDS.match(text, end) or text[end] in "\"'"):
        return not _OBJECT_AFTER.match(text, end) or before[-2:] not in (". ", "! ")
    if not written.istitle() or (written.lower() in MONTHS and _DATE_BEFORE.search(before)):
        return False
    if (field := _OTHER_FIELD.search(before)) and text[end : end + 1] in "\"'":
        return bool(re.search(rf"(?i)name|{_RELATED}", field[0]))
    if _OBJECT_AFTER.match(text, end) and not re.search(r"\w $", before):
        return False
    phrase = _PHRASE_AFTER.match(text, end)
    return not (phrase and is_ordinary(phrase[1].lower()))
