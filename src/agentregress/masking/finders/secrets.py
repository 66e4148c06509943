"""Passwords, codes, security answers, cookies and keys."""

import re
from collections.abc import Iterator
from functools import cache

from agentregress.masking import cues
from agentregress.masking.cues import cue
from agentregress.masking.finders.rule import ANSWER, ANYONE, after, before, rule
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import DICTIONARIES, is_ordinary, is_typo, is_word, language_of
from agentregress.text.screened import UNSPACED, Screened

_TOKEN = rf"[^\s\"'“”`,;<>()\[\]{UNSPACED}，。]"
_NOT_SECRET = Screened(cue(cues.REFERENCE, cues.OPEN_CODE))
_AMOUNT = Screened(rf"^ ?(?i:{cues.UNIT}|times|minutes|seconds)(?![a-z])")
_PASSWORD = Screened(cue(cues.PASSWORD))
_STATED = Screened(
    rf"{cue(cues.PASSWORD)}(?: \w{{1,12}}){{0,3}}?(?: ?(?i:{cues.IS})|['’]s|[:=])? ?[:=]? ?[\"'“]?$"
)
_NAMED_AFTER = Screened(rf"^ (?:as|is|was) (?:my|the) {cue(cues.PASSWORD)}")
_SECRET_CODE = Screened(
    cue(
        "verif\\w+|security|access|entry|door|gate|garage|building|buzzer|alarm|lock\\w*|safe|backup|recovery"
        "|log.?in|sign.?in|one.time|auth\\w*|sms|text\\w*|sent|got|received|digits?|pins?|otp|2fa|mfa|cv[vc]"
        "|combination|keypad|lleg\\w+|recib\\w+|re[çc]u|receb\\w+|v[ée]rif\\w+|best[äa]tigung\\w*"
        "|sicherheit\\w*"
        "|t[üu]r\\w*|digicode|подтвержд\\w+|смс|домофон\\w*|验证码|認証|確認|인증번호"
    )
)
_CODE = (
    r"(?<![A-Za-z\d_$€£#/.-])(?:\d{3}[ -]\d{3}|[A-Za-z]{0,3}\d[A-Za-z\d]{2,9}(?:-[A-Za-z\d]{3,6}){0,3})"
    r"(?![A-Za-z\d_/]|[.,:-]\d)"
)
_KEY = r"[A-Za-z\d+/_-]{16,}"
_LONGEST_KEY = 2000  # some of the library's patterns take quadratic time


def _password(match: re.Match[str], question: str) -> Iterator[Value]:
    """In a message about a password: what is built like one, or is said to be it and is no word."""
    for token in re.finditer(rf"{_TOKEN}{{5,64}}+", match.string):
        text, lead = token[0].rstrip(".?!:"), before(token)
        if not re.search(r"[^\W\d_]", text) or re.search(r"://|@\w+\.|^#|^\d+[a-z]{1,4}$", text):
            continue
        is_built = re.search(r"\d", text) and re.search(r"[!@#$%^&*+=?~]", text)
        is_named = _STATED.search(lead) or _NAMED_AFTER.search(after(token))
        if is_built or (is_named and _is_made_up(text, match.string) and not _NOT_SECRET.search(lead[-16:])):
            yield Value("secret", text)


def _is_made_up(word: str, message: str) -> bool:
    if re.search(r"\d|[^\w'’/-]|_", word):
        return True
    if not word.isalpha() or len(word) < 8 or is_word(word) or is_typo(word):
        return False
    language = language_of(message.replace(word, ""))
    return language in DICTIONARIES and not is_word(word, language)


def _passphrase(match: re.Match[str], _: str) -> Iterator[Value]:
    """The words up to the first that only joins a sentence together."""
    words = re.split(r"(?i)(?:^| )(?:i|and|but|or|if|so|it|is|the|not|no|too|my|to|for)\b", match["v"])[0]
    if len(words.split()) > 1:
        yield Value("secret", words)


def _codes(match: re.Match[str], _: str) -> Iterator[Value]:
    """The codes in the rest of the sentence, up to a word that names some other number."""
    rest = re.split(r"[.!?]\s|\n", after(match, most=90))[0]
    lead = " ".join(before(match).split()[-2:])
    is_secret = _SECRET_CODE.search(before(match) + match[0] + rest) or re.match(
        r"\D{0,8}\d{3} ?\d{3}\b", rest
    )
    if _NOT_SECRET.search(f"{lead} {match[0]}") or not is_secret:
        return
    end = other.start() if (other := _NOT_SECRET.search(rest)) else len(rest)
    reach = 36
    for code in re.finditer(_CODE, rest[:end]):
        if (
            code.start() > reach
            or _AMOUNT.search(rest[code.end() :])
            or re.fullmatch(r"\d+[a-z]{2}", code[0])
        ):
            return
        yield Value("secret", code[0])
        reach = code.end() + 5


def _answer(match: re.Match[str], _: str) -> Iterator[Value]:
    words = match["v"].split()
    if words[0].lower() in ("no", "yes", "sorry", "why", "what", "not", "ok", "sure"):
        return
    if match["v"][0].isupper() or not all(is_ordinary(word.lower()) for word in words):
        yield Value("secret", match["v"])


def cookie_values(text: str) -> Iterator[Value]:
    """Settings such as theme=dark and Path=/ are too short to be secrets."""
    for name, value in re.findall(r"([\w.-]{1,60})=([^\s;,\"']{8,})", text):
        if name.lower() not in ("domain", "path", "expires", "max-age") and not (
            value.isalpha() and is_word(value)
        ):
            yield Value("secret", value)


def _vendors_keys(match: re.Match[str], _: str) -> Iterator[Value]:
    context = match.string[max(match.start() - 100, 0) : match.end() + 100][:_LONGEST_KEY]
    for pattern in _key_patterns():
        for found in pattern.finditer(context):
            yield from (
                Value("secret", key)
                for key in re.findall(_KEY, found[0].rpartition("//")[2])
                if re.search(r"\d", key)
            )


@cache
def _key_patterns() -> list[re.Pattern[str]]:
    """Only the patterns of detect-secrets. Its scanner may send a key to its vendor, to verify it."""
    from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
    from detect_secrets.plugins.base import RegexBasedDetector

    plugins: list[tuple[str, type]] = sorted(get_mapping_from_secret_type_to_class().items())
    return [
        pattern for _, one in plugins if issubclass(one, RegexBasedDetector) for pattern in one().denylist
    ]


_WORDS = r"(?P<v>[^\W\d_]{2,20}(?:[ -][^\W\d_]{1,20}){1,23})"
RULES = [
    rule(
        r"\b(?i:(?:api|secret|access) (?:key|token))[a-z ]{0,16}: (?P<v>(?=\w*\d)[\w-]{16,}+)",
        "secret",
        ANYONE,
    ),
    rule(r"(?i:authorization)[\"']?: ?[\"']?[A-Za-z-]{3,12} (?P<v>[\w.~+/-]{12,}+)", "secret", ANYONE),
    rule(rf"(?s:^.*?){cue(cues.PASSWORD)}", _password),
    rule(rf"{cue(cues.PASSPHRASE)}(?: (?i:{cues.IS}):?|:) [\"'“]?{_WORDS}", _passphrase, ANYONE),
    rule(rf"{ANSWER}{_WORDS}", _passphrase, asks=cue(cues.PASSPHRASE)),
    rule(rf"{cue(cues.CODE)}(?=[^\d\n]{{0,40}}\d)", _codes, ANYONE),
    rule(
        rf"{ANSWER}(?P<v>\d{{3}}(?:[ -]?\d{{1,5}})?)\W{{0,3}}$",
        "secret",
        asks=r"(?i:digits?\b.{0,30}\b(?:sent|texted)|(?:sent|texted).{0,30}\b(?:code|digit)"
        r"|code\b.{0,20}\b(?:sent|texted|authenticator)|digits on the back|\b(?:cv[vc]|otp|2fa|pin)\b)",
    ),
    rule(
        rf"{ANSWER}(?P<v>\w[\w'’-]{{1,30}}(?: [\w'’-]{{1,30}}){{0,2}})[.!]?$",
        _answer,
        asks=cue(cues.SECRET_QUESTION),
    ),
    rule(
        rf"{cue(cues.SECRET_QUESTION)}(?:['’]s name)?(?: (?i:{cues.IS}):?|:) [\"'“]?(?P<v>\w{{3,30}})",
        _answer,
    ),
    rule(
        r"(?i:cookie)[\"']?: ?[\"']?(?P<v>[^\n\"']{8,2000})",
        lambda match, _: cookie_values(match["v"]),
        ANYONE,
    ),
    rule(
        r"[?&](?i:\w{0,20}(?<!page)(?<!page_)token|key|api_?key|sig|signature|auth|session|sid|secret)="
        r"(?P<v>[\w.~-]{10,}+)",
        "secret",
        ANYONE,
    ),
    rule(
        r"(?<![A-Za-z\d])(?:[A-Za-z\d]{20,}+|\d{8,10}:[\w-]{35}|[A-Za-z\d]{2,8}[-_.][\w-]{28,}+)",
        _vendors_keys,
        ANYONE,
    ),
]
