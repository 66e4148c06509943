"""Which details a reply asks the customer for."""

import re
from functools import lru_cache
from typing import NamedTuple

from agentregress.policies.rules.details import Detail, mentioned_in

# For polars, to pass over the replies that cannot hold a request.
MAY_ASK = (
    r"(?i)(your|the|an?|which|what|\n|^)[^.?!\n]{0,40}"
    r"(number|[ _]id|name|mail|zip|code|birth|dob|address|reference|#|digits|phone|locator|pnr|identifier| no\.)"
)

_GIVE = (
    r"(?:provid(?:e|ing)|giv(?:e|ing)|shar(?:e|ing)|tell(?:ing)?|send(?:ing)?|(?:re-?)?enter|(?:re-?)?type|supply"
    r"|repeat(?:ing)?|remind|resend|(?:re)?state|specify|spell|read|reply with|respond with|let (?:me|us) (?:know|have))"
)
_ASK = re.compile(
    rf"""\b(?:
        what(?:'s|\ is|\ was|\ are)(?=\ (?:your|the|that)\b)
        | (?:what|which)(?=\ (?:e-?mail|phone|zip|name|(?:account|order|user)\ (?:number|id)))
        | (?:(?:can|could|would|will|if)\ you|please|kindly|need\ you\ to|you\ mind|just)
          \ (?:(?:please|kindly|just|also|first|quickly|could|can|be\ able\ to),?\ ){{0,3}}{_GIVE.replace(" ", "[ ]")}
        | ^{_GIVE.replace(" ", "[ ]")}(?<!ing)
        | (?:may|can|could|might)\ (?:i|we)\ (?:please\ |just\ |also\ ){{0,2}}(?:have|get|ask|take|grab|know)
        | (?:i|we)(?:'ll|'d|'m|\ will|\ would|\ am|\ do)?
          \ (?:(?:just|also|still|first|now|only|going\ to)\ ){{0,2}}(?:need|require)
          (?!\ to\ (?!know|have|get|ask|collect))
        | do\ you\ (?:happen\ to\ )?(?:have|know|remember)
        | (?:start|begin|help\ me)\ with(?=\ your)
        | (?:confirm|verify)(?=[^?]{{1,60}}(?:again|once\ more|one\ more\ time))
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
# "Account number, please." and "And your email?"
_TERSE = re.compile(r"(?:(?:and|sorry|ok|okay|sure|thanks|now|first),? )?(?:your |the )?", re.IGNORECASE)
_TERSE_END = re.compile(r",? ?(?:again|please)[, ]{0,2}(?:please)?[.?]?|\?", re.IGNORECASE)
_BIRTH = re.compile(r"when were you born", re.IGNORECASE)
_WHO = re.compile(
    r"who(?:m)? (?:am i|do i have the pleasure of) (?:speaking|talking|chatting)", re.IGNORECASE
)

_PIECE = re.compile(r"(?:[^.?!\n]|[.?!](?![\s*]|$)|(?<=e\.g)\.|(?<=^\d)\.){1,600}[.?!]?", re.MULTILINE)
_ITEM = re.compile(r"\s{0,8}(?:[-*•]|\d{1,2}[.)])\s")
# The request ends where its reason, or another clause, begins.
_REASON = re.compile(
    r"\b(?:so|because|since|as|once|then|if|whether|while|and (?:i|we)|(?:i|we)(?:'ll| will| can))\b|[;—]"
    r"|\bto (?!me\b|us\b|reach|call)",
    re.IGNORECASE,
)
_SOMEDAY = re.compile(
    r"\b(?:if (?!you (?:could|can|would|don't mind)\b(?! like| prefer| find))|in (?:the )?future|next time|when you|once you"
    r"|(?:don't|do not|never|no need|won't)\b(?! mind| have| see)|alternatively|otherwise)",
    re.IGNORECASE,
)
_ANOTHER = re.compile(
    r"\b(?:(?:an)?other|new|second|third|next|different|correct|right|valid|alternat\w{1,3}|additional|updated"
    r"|each|all|both|remaining|their|his|her|passengers?|travell?ers?|recipient|friend|companion|spouse|billing"
    r"|old|previous|else|change|update)\b|(?<!account)(?<!what)(?<!that)(?<!it)'s\b",
    re.IGNORECASE,
)
_WHICH_ONE = re.compile(
    r"\)?,? (?:for|of|that|which|you|associated|containing|with|where|related)\b(?! (?:me|this|that|verif|secur))"
)


class Request(NamedTuple):
    detail: Detail
    quote: str
    label: str
    needs: tuple[str, ...]  # where there is a choice ("email, or name and zip"), the rest of this option
    fresh: bool  # it is for another value than any given before: "the new address", "her name"
    narrowed: bool  # it says which one: "the order number for the lamp"


def requests_in(text: str) -> list[Request]:
    """Also reads a list under a request: "Please provide:", then "1. Your user id"."""
    found: list[Request] = []
    heading = ""
    for line in text.splitlines():
        if item := _ITEM.match(line):
            line = line[item.end() :]
        elif line.strip():
            heading = ""
        for place, piece in enumerate(_PIECE.findall(line)):
            found += _requests(piece.strip(), heading if item and place == 0 else "")
        if not item and line.rstrip(" *").endswith(":"):
            heading = _PIECE.findall(line)[-1].strip()
        elif item and _ANOTHER.search(line) and line.rstrip(" *").endswith(":"):
            heading = ""
    return found


@lru_cache(maxsize=8192)
def _requests(quote: str, heading: str) -> tuple[Request, ...]:
    sentence = plain(quote).replace("*", "")
    sentence = _WHO.sub("what is your name", _BIRTH.sub("what is your date of birth", sentence))
    if not _ASK.search(sentence) and heading and _ASK.search(plain(heading)):
        if _SOMEDAY.search(heading) or _ANOTHER.search(heading) or re.search(r":\s*\S", sentence):
            return ()
        sentence = f"please provide {sentence}"
    asked = ""
    if ask := _ASK.search(sentence):
        if not _SOMEDAY.search(sentence, 0, ask.end()):
            asked = _REASON.split(sentence[ask.end() :], maxsplit=1)[0]
    elif len(sentence) < 60:
        for _, label in mentioned_in(sentence):
            if _TERSE.fullmatch(sentence[: label.start()]) and _TERSE_END.fullmatch(sentence[label.end() :]):
                asked = sentence
    options = re.split(r"\bor\b", asked)
    requests = []
    for option in options:
        mentions = list(mentioned_in(option))
        needs = tuple(detail.name for detail, _ in mentions) if len(options) > 1 else ()
        for place, (detail, label) in enumerate(mentions):
            start = mentions[place - 1][1].end() if place else 0
            fresh = _ANOTHER.search(option, start) or _ANOTHER.search(option, 0, mentions[0][1].start())
            narrowed = _WHICH_ONE.match(option, label.end())
            requests.append(Request(detail, quote, label[0].lower(), needs, bool(fresh), bool(narrowed)))
    return tuple(requests)


def plain(text: str) -> str:
    return text.replace("’", "'")
