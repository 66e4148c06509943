"""Email addresses in any script or spelled out, and logins."""

import re
from collections.abc import Iterator

from agentregress.masking.cues import cue, either
from agentregress.masking.finders.rule import ANYONE, before, rule
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import is_word
from agentregress.text.screened import UNSPACED, Screened

AT = either("at, arroba, arobase, chiocciola, apenstaartje, собака")
DOT = either("dot, punto, point, punkt, ponto, punt, точка")
PROVIDERS = either("gmail, googlemail, hotmail, outlook, yahoo, icloud, aol, proton(?:mail)?, gmx, yandex")

_LETTER = rf"[^\W{UNSPACED}]"
_LOCAL = rf"(?<!{_LETTER}){_LETTER}(?:{_LETTER}|[.+'’-]){{0,63}}+"
_DOT = rf"(?: ?[(\[]{_LETTER}{{3,5}}[)\]] ?| (?i:{DOT}) )"
_SPELLED = rf"{_LOCAL}(?:(?:{_DOT}| underscore ){_LETTER}{{1,30}}+){{0,3}}"
_AT = rf"(?: ?[(\[](?i:{AT})[)\]] ?| (?i:{AT}) | ?@ ?)"
_MAIL = Screened(cue(r"e?.?mail\w*|correo|courriel"))


def _spelled(match: re.Match[str], question: str) -> Iterator[Value]:
    """ "Look at shop.com" and "I work at Yahoo" hold no address."""
    local = match["local"]
    is_marked = "@" in match[0] or re.search(r"[(\[]", match[0]) or re.search(_DOT, match[0])
    is_announced = _MAIL.search(before(match)) or _MAIL.search(question)
    is_odd = not (local.isalpha() and is_word(local))
    if (is_odd and (is_marked or is_announced or match["provider"])) or (is_marked and is_announced):
        yield Value("mailbox", match[0])


def _login(match: re.Match[str], _: str) -> Iterator[Value]:
    # A login such as mia_li_3668 is a user id as well, whose digits stay.
    if not is_word(match["v"]) and not re.fullmatch(r"[^\W\d_]+_[^\W\d_]+_\d+|[\d\W]+", match["v"]):
        yield Value("mailbox", match["v"])


_LOGIN = cue("user ?name|login|handle|gamertag|usuario|benutzername|identifiant|логин")
_NAME = r"(?P<v>\w[\w.-]{2,40}\w)(?![\w@]|[.-]\w)"
RULES = [
    rule(rf"(?P<v>{_LOCAL}@(?:(?:{_LETTER}|-){{1,63}}\.){{1,6}}[^\W\d_{UNSPACED}]{{2,24}})", "email", ANYONE),
    rule(
        rf"(?P<local>{_SPELLED}){_AT}(?:(?P<provider>(?i:{PROVIDERS}))\b(?:(?:{_DOT}"
        rf"|[.,])[a-z]{{2,3}}\b){{0,2}}"
        rf"|[\w-]{{2,40}}+(?:(?:{_DOT}|\.)[A-Za-z]{{2,10}}\b){{1,3}}+(?! ?[(\[@]))",
        _spelled,
    ),
    rule(rf"(?<![\w.])@{_NAME}", _login),
    rule(
        rf"(?P<v>{_LOCAL})@[A-Za-z]{{3,20}}\b(?!\.\w)", _login
    ),  # a payment address, or half an email address
    rule(
        rf"{_LOGIN}(?: is| es| ist| est|:) {_NAME}",
        _login,
    ),
]
