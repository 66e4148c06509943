"""The details that a support agent asks for, and how to tell that a customer has given one.

Every repetition in these expressions is bounded, so their time is linear in the text.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from agentregress.errors import suggest
from agentregress.text.dates import DATE
from agentregress.text.screened import Screened
from agentregress.text.shapes import COMMON_WEAK_STREET_TYPES, EMAIL, PHONE_DIGIT, POSTCODE, STREET_TYPES

_SUFFIX = r"(?:numbers?|ids?|no\b\.?|num\b|#|codes?|references?|ref\b|identifier)"
_LINK = (
    r"(?:[\s:=,*\"'(#–—-]{1,6}|\b(?:is|was|it's|it|s|should be|would be|that's|as|still|just|actually|again"
    r"|on file|i think|i believe|(?:on|for|with) (?:the|my|this) \w{1,12}|i used|i have)\b){0,8}"
)
_WORD = r"(?-i:[A-ZÀ-Þ][^\W\d_]{0,25}(?:['-][^\W\d_]{1,25}){0,2})"
_NOT_A_NAME = (
    r"(?!(?:not|no|yes|yeah|sure|ok|okay|hi|hello|hey|thanks|thank|sorry|please|the|a|an|on|in|i|it"
    r"|my|why|what"
    r"|and|but|so|very|really|just|still|spelled|spelt|misspelled|wrong|incorrect|correct|listed|also|here"
    r"|is|was|that|this|you|we|can|could|do|of|from|with|about|for|to|oh|well|actually"
    r"|frustrated|angry|upset|furious|annoyed|confused|done|ridiculous|unacceptable|urgent|absurd|useless)\b)"
)
_NAME = rf"{_NOT_A_NAME}{_WORD}(?: {_NOT_A_NAME}{_WORD}){{0,3}}"
_ANY_CASE_NAME = rf"{_NOT_A_NAME}[^\W\d_]{{2,25}}(?: {_NOT_A_NAME}[^\W\d_]{{2,25}})?"

# A token with a digit in it that is no amount, ordinal, time, date or part of an email address.
_ID = (
    r"(?<![\w$€£@.-])(?!\d{1,4}(?:st|nd|rd|th|am|pm|gb|mb|kg|lbs?|-?(?:day|week|month|year|hour)s?)\b)"
    r"(?!\d{4}-\d\d-\d\d\b|\d{1,4} (?:day|week|month|year|hour|minute|dollar|item|time)s?\b)"
    r"(?=[\w-]{0,40}\d)[a-z0-9][\w-]{1,40}[a-z0-9](?![\w@-]|[.,/:]\w)"
)
_SHOUTED = "(?:missing|wrong|invalid|locked|blocked|unknown|never|still|nowhere)"
_PHONE = rf"(?<![\w-])\+?\(?\d{PHONE_DIGIT}{{6,14}}(?!\w)"
_ZIP = rf"(?<![\w#$-])(?:{POSTCODE})(?![\w-])"
_DATE = rf"\b{DATE}\b"
_STREET = rf"\b\d{{1,6}}[a-z]? (?:[\w.']{{1,25}} ){{1,4}}(?:{STREET_TYPES}|{COMMON_WEAK_STREET_TYPES})\b"


def words(*alternatives: str) -> re.Pattern[str]:
    """Finds any of the alternatives as whole words, in any case."""
    return re.compile(rf"\b(?:{'|'.join(alternatives)})\b", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Detail:
    name: str
    label: str  # what people call it
    shape: str = _ID  # what its value looks like
    cue: str | None = None  # other words that can stand before its value
    bare: str | None = None  # a value that shows by itself what it is
    thing: str | None = None  # set where a customer may have several: what one of them is called

    @cached_property
    def value(self) -> re.Pattern[str]:
        return re.compile(self.shape, re.IGNORECASE)

    @cached_property
    def _statement(self) -> Screened:
        # With a label before it, an id needs no digit and a name no capitals.
        shape = (
            rf"(?:{_ID}|(?!{_SHOUTED}\b)(?-i:[A-Z]{{5,8}})\b|[a-z]{{1,20}}[_.][a-z]{{1,20}}\b)"
            if self.shape == _ID
            else self.shape
        )
        shape = (
            rf"(?:{_NAME}|(?:(?<=is )|(?<=: )|(?<='s )){_ANY_CASE_NAME})" if self.shape == _NAME else shape
        )
        forms = [
            rf"\b(?:{self.label})(?![a-z]){_LINK}({shape})",
            rf"({self.shape}),? (?:is|that's|that is) (?:my|the) (?:{self.label})",
            rf"\b(?:{self.cue})[\s:#*,]{{1,4}}({self.shape})" if self.cue else "",
            f"({self.bare})" if self.bare else "",
        ]
        return Screened(f"(?i:{'|'.join(filter(None, forms))})")

    @cached_property
    def _words(self) -> Screened:
        return Screened(rf"(?i:\b(?:{self.label}|{self.cue or self.label}))")

    @cached_property
    def _bare(self) -> Screened | None:
        return Screened(f"(?i:{self.bare})") if self.bare else None

    def is_named_in(self, text: str) -> bool:
        return bool(self._words.search(text))

    def stated_in(self, text: str) -> Iterator[re.Match[str]]:
        """Each place where `text` gives a value and says, or shows, that it is this detail."""
        # The full expression is slow to compile, and most texts have neither a word for it nor its value.
        if self.is_named_in(text) or (self._bare and self._bare.search(text)):
            yield from self._statement.finditer(text)


def _reference(name: str, nouns: str, also: str = "", *, prefix: str = "", several: bool = True) -> Detail:
    label = rf"(?:{nouns})(?:'s)?[ _-]?(?:(?:confirmation|reference|id) )?{_SUFFIX}"
    label += rf"|(?:number|id) (?:of|for|on) (?:your|my|the|that|this) (?:{nouns})\b"
    cue = rf"(?:{nouns})(?: is|'s| was)?"
    bare = rf"\b(?:{prefix})[-_]?\d[\w-]{{2,30}}" if prefix else None
    return Detail(
        name, f"{label}|{also}" if also else label, cue=cue, bare=bare, thing=nouns if several else None
    )


DETAILS = {
    detail.name: detail
    for detail in (
        _reference("account number", "account|acct", prefix="acct?", several=False),
        _reference("user id", "user|customer|client|login", "user ?name", several=False),
        _reference("member id", "member|membership|subscriber|patient|loyalty|frequent flyer", several=False),
        _reference("order number", "order|purchase", prefix="ord"),
        _reference("booking reference", "booking|reservation|confirmation", "pnr|record locator"),
        _reference("tracking number", "tracking"),
        _reference("invoice number", "invoice", prefix="inv"),
        _reference("ticket number", "ticket|case"),
        _reference("policy number", "policy"),
        _reference("claim number", "claim"),
        _reference("transaction id", "transaction"),
        _reference("subscription id", "subscription"),
        _reference("serial number", "serial"),
        _reference("flight number", "flight"),
        Detail("reference number", r"reference (?:number|code|id)", thing="reference"),
        Detail("email", r"e-?mail(?: address)?", EMAIL, bare=EMAIL),
        Detail(
            "phone number",
            r"(?:(?:tele)?phone|mobile|cell|contact|callback)(?: phone)? (?:number|no\b|#)"
            r"|(?<=your )phone(?=\?|,| and| or)|number (?:to|we can|i can) (?:reach|call)",
            _PHONE,
            r"(?:phone|mobile|cell|tel|my number)(?: is|'s)?|(?:call|reach|text|contact) me"
            r"(?: back)? (?:at|on)"
            r"|reached (?:at|on)",
        ),
        Detail("zip code", r"zip(?: ?code)?|post(?:al)? ?code", _ZIP, r"(?-i:, [A-Z]{2})"),
        Detail("date of birth", r"date of birth|birth ?date|birthday|dob|d\.o\.b\.?", _DATE, "born(?: on)?"),
        Detail(
            "name",
            r"(?:(?:full|first and last|first|last|legal|family) |sur|(?<=your )|(?<=my )|^)name"
            r"|name (?:on|for) (?:the|your|my) (?:account|order|booking)",
            _NAME,
            "i'm|i am|this is",
        ),
        Detail(
            "address",
            r"(?:(?:shipping|delivery|mailing|home|street|full) |(?<=your )|(?<=my ))address",
            _STREET,
            "i live at|(?:ship|send|deliver)(?: it| them)? to",
            thing="address",
        ),
        Detail(
            "last four digits",
            r"last (?:four|4)(?: digits)? (?:of|on) (?:my|your|the) (?:credit |debit )?card",
            r"\b\d{4}\b",
            "ending in|ends in",
            thing="card",
        ),
    )
}
_NAMES = list(DETAILS)
_LABELS = Screened(rf"(?i:\b(?:{'|'.join(f'({one.label})' for one in DETAILS.values())})(?:(?<=\W)|\b))")


def mentioned_in(text: str) -> Iterator[tuple[Detail, re.Match[str]]]:
    for match in _LABELS.finditer(text):
        yield DETAILS[_NAMES[(match.lastindex or 0) - 1]], match


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in DETAILS:
            raise ValueError(f"asks_again: unknown detail '{name}'. {suggest(name, DETAILS)}")
