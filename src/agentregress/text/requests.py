"""Which of the customer's own details a reply asks for."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from agentregress.text.details import Detail, mentioned_in, words
from agentregress.text.grammar import GIVE, ITEM_NUMBER, WHO_IS_SPEAKING
from agentregress.text.screened import Screened
from agentregress.text.sentences import plain, sentences_as_written

# Cheap tests that pass over what holds no request: MAY_ASK for polars, _CLUE for a line in lower case.
_CLUES = (
    "number| id|_id|name|mail|zip|code|birth|born|dob|d\\.o\\.b|address| ref|#|last (?:four|4)|phone"
    "|locator|pnr| no\\."
    "|speaking|talking|chatting"
)
_CLUE = Screened(_CLUES)
_ASKING = (
    "what|which|whom? |when were|provid(e|ing)|giv(e|ing)|shar(e|ing)|tell|send|enter|type|state|input|supply"
    "|repeat|remind|specify|read |reply|paste|drop|spell|furnish|catch|respond|need|require|with your"
    "|(may|can|could|might|do|let) (i|we|you|me|us) ([a-z]+ ){0,2}(have|get|ask|take|grab|know|remember)"
    r"|(didn.t|don.t|not) (get|have) your|(confirm|verify)\** \**your"
)
MAY_ASK = (
    rf"(?i)(?-u:\b)(re-?)?({_ASKING})([^.?!]|[0-9]\.|\.[a-z,])*({_CLUES})"
    rf"|({_CLUES})[a-z ,*]*(please|again|once more|one more time|required|needed|\?)"
)

_ASK = words(
    r"what(?:'s| is| was| are| would be)(?= (?:your|the|that)\b)",
    r"(?<!confirm )(?:what|which)(?= (?:e-?mail|phone|zip|post|name|\w{1,12} (?:number|id)\b))",
    "(?:(?:can|could|would|will|if) you|please|kindly|need you to|mind|just|go ahead and"
    "|so kind as to|once you(?=.*\\b(?:i|we)\\b))"
    f" (?:(?:please|kindly|just|also|first|quickly|could|can|be able to),? ){{0,3}}{GIVE}",
    rf"(?:^|(?<=[^\w\s-] )){GIVE}(?<!ing)",
    "(?:may|can|could|might) (?:i|we) (?:(?:please|just|also|first) ){0,2}(?:have|get|ask|take|grab|know)",
    "(?:i|we)(?:'ll|'d|'m| will| would| am| do)? (?:(?:just|also|still|first|now|only|going to) ){0,2}"
    "(?:need|require)(?! (?:you )?to (?!know|have|get|ask|collect))",
    "^just need",
    "do you (?:happen to )?(?:have|know|remember)",
    "(?:start|begin|help me(?: out)?) with(?= your)",
    "(?:confirm|verify)(?=[^?]{1,60}(?:again|once more|one more time))",
    # With nothing read back to say yes to, the customer can only give it again.
    "(?:(?:can|could|would|will) you|please|kindly|need you to) (?:(?:please|just|also|first) ){0,2}"
    r"(?:re-?)?(?:confirm|verify)(?= your\b)(?![^?]{0,80}(?:[:\d@]|\b(?:is|are|was|below|above|correct)\b))",
)
_IDIOMS = {
    "what is your date of birth": words("when were you born"),
    "what is your name": words(WHO_IS_SPEAKING),
}
# "Account number, please." and "And your email?"
_TERSE = re.compile(r"(?:(?:and|sorry|ok|okay|sure|thanks|now|first),? )?(?:your |the )?", re.IGNORECASE)
_TERSE_LENGTH = 60
_TERSE_END = re.compile(r",? ?(?:again|please)[, ]{0,2}(?:please)?[.?]?|(?: is)?\?", re.IGNORECASE)
_REQUIRED = re.compile(
    r"(?:^|, )(your [\w ]{1,40}) (?:is|are|will be) (?:required|needed)(?:\.|$| to )", re.IGNORECASE
)
_ANY_ASK = Screened("|".join(f"(?i:{one.pattern})" for one in (_ASK, _REQUIRED, *_IDIOMS.values())))
# "Enter your email and click Reset" is a step to take elsewhere, and no question.
_ON_A_SCREEN = words("click|tap|page|screen|field|portal|website|button")
_TYPING = words("enter|type|input")
# "I didn't catch your account number. Could you repeat it?"
_ASKS_FOR_IT = re.compile(
    rf"\s*(?:(?:can|could|would) you (?:please )?|please ){GIVE}(?: me)? (?:it|that)"
    r"(?:[.?,]| again| please)",
    re.IGNORECASE,
)
_LACKS = words(r"i (?:didn't|did not|don't|do not) (?:catch|get|have)(?= your)")

_ITEM = re.compile(rf"\s{{0,8}}(?:[-*•]|{ITEM_NUMBER})\s")
# The request ends where its reason, or another clause, begins.
_END = words(
    "so|because|since|as|once|then|if|whether|while|confirm|verify|and (?:i|we)|(?:i|we)(?:'ll| will| can)",
    r"to(?! (?:me|us|reach|call|your|the|this)\b)",
)
_SOMEDAY = words(
    r"if(?! you (?:could|can|would|don't mind|give|send|share|provide|tell)\b(?! like| prefer| find))",
    "in (?:the )?future|next time|when you|once you(?! (?:give|send|share|provide))|alternatively|otherwise",
    "(?:don't|do not|never|no need|won't)(?! mind| have| see| worry)",
)
# A detail is the customer's own when only such words lead up to it. Any other word may make it somebody
# else's ("the provider's name") or another one ("the new address").
_OWN = re.compile(
    r"(?:^|[,(/]|\b(?:and|plus|along with|well as|including)\b)[\s,:]{0,3}(?:(?:me|us|with|for(?= your)"
    r"|of(?= your)|what|please"
    r"|again|once more|either|both|just|also|your|the|that|an?|full|complete|legal|exact|primary"
    r"|registered|current"
    r"|best|preferred|associated|contact|mobile|mailing|billing|home|account"
    r"|\w{1,5}-digit)[\s,:]{1,3}){0,7}$",
    re.IGNORECASE,
)
# In "the passenger's name and date of birth", both are the passenger's.
_SOMEONES = re.compile(r"'s (?:(?!your ).){0,80}$")
_OF_ANOTHER = re.compile(
    r"\b(?:for|of|from|on) (?!(?:(?:your|the|this|that) )?(?:account|profile|file|record|order"
    r"|booking|reservation|upgrade|refund|return|cancel|request"
    r"|policy|subscription|purchase|verif|security|identif|(?:that|this)\W*$|me\b|you\b|birth|following))",
    re.IGNORECASE,
)
_ANOTHER = words("(?:an)?other|new|second|next|different|additional|each|remaining|instead|change|update")
_WHICH_ONE = re.compile(
    r"\)?,? (?:for|of|that|which|you|associated|containing|with|where|related)\b(?! (?:me|this|that"
    r"|verif|secur))"
)


class Request(NamedTuple):
    detail: Detail
    sentence: str
    label: str
    needs: tuple[Detail, ...]  # where there is a choice ("email, or name and zip"), all of this option
    narrowed: bool  # it says which one: "the order number for the lamp"


def requests_in(text: str) -> Iterator[Request]:
    """Also reads a list under a request: "Please provide:", then "1. Your user id"."""
    listing = False
    for line in filter(str.strip, text.splitlines()):
        item = _ITEM.match(line)
        is_heading = line.rstrip(" *").endswith(":")
        if not is_heading and not _CLUE.may_match(line.lower()):
            listing = listing and bool(item)
            continue
        sentences = sentences_as_written(line, item.end() if item else 0)
        for place, sentence in enumerate(sentences):
            if _CLUE.search(sentence.lower()):
                is_wanted = place + 1 < len(sentences) and bool(_ASKS_FOR_IT.match(sentences[place + 1]))
                found = _requests(sentence.strip(), bool(listing and item and place == 0), is_wanted)
                if found and not (_TYPING.search(sentence) and _ON_A_SCREEN.search(text)):
                    yield from found
        if sentences and is_heading:
            asked = _asked(plain(sentences[-1]))
            listing = asked is not None and not _OF_ANOTHER.search(asked) and not _ANOTHER.search(line)
        elif not item:
            listing = False


@lru_cache(maxsize=8192)
def _asked(sentence: str) -> str | None:
    """The words that say what is wanted, if `sentence` asks for something now."""
    if len(sentence) >= _TERSE_LENGTH and not _ANY_ASK.may_match(sentence):
        return None
    for question, idiom in _IDIOMS.items():
        sentence = idiom.sub(question, sentence)
    if ask := _ASK.search(sentence):
        wanted = sentence[ask.end() :].replace("as well as", "and")
        return None if _SOMEDAY.search(sentence, 0, ask.end()) else _END.split(wanted, maxsplit=1)[0]
    if required := _REQUIRED.search(sentence):
        return None if _SOMEDAY.search(sentence) else required[1]
    for _, label in mentioned_in(sentence) if len(sentence) < _TERSE_LENGTH else ():
        if _TERSE.fullmatch(sentence[: label.start()]) and _TERSE_END.fullmatch(sentence[label.end() :]):
            return sentence
    return None


@lru_cache(maxsize=8192)
def _requests(sentence: str, is_listed: bool, is_wanted: bool) -> tuple[Request, ...]:
    text = plain(sentence)
    asked = _asked(_LACKS.sub("what is", text) if is_wanted else text)
    if asked is None and is_listed and not re.search(r":\s*\S", text):  # "Name: Dana" states; it does not ask
        asked = text
    if not asked:
        return ()
    options = re.split(r"\bor\b", asked)
    requests = []
    for option in options:
        mentions = list(mentioned_in(option))
        needs = tuple(detail for detail, _ in mentions) if len(options) > 1 else ()
        for detail, label in mentions:
            rest = re.split(r",|\band\b", option[label.end() :], maxsplit=1)[0]
            if (
                _OWN.search(option, 0, label.start())
                and not _SOMEONES.search(option, 0, label.start())
                and not _ANOTHER.search(option[: label.start()] + rest)
                and (detail.thing or not _OF_ANOTHER.search(rest))
            ):
                requests.append(
                    Request(detail, sentence, label[0].lower(), needs, bool(_WHICH_ONE.match(rest)))
                )
    return tuple(requests)
