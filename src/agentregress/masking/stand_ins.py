"""Make up a stand-in for each real value.

A stand-in is drawn from the seed and from how many of its sort came before. The real value gives only its
shape, so no list of candidates can be tried against the result.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import count
from random import Random
from string import ascii_lowercase, digits
from typing import TypeVar

from agentregress.masking.finders import mailboxes, numbers
from agentregress.masking.finders.addresses import STREET_WORDS
from agentregress.masking.values import Value
from agentregress.masking.vocabulary import NameList, foreign_months, known_names, stand_in_names, tokens
from agentregress.text import personal
from agentregress.text.dates import MONTHS

T = TypeVar("T")

# A stand-in for a value of several tokens: what takes the place of each of the value's folded letters and
# digits. It can be laid over the value however that is spaced or punctuated.
Overlay = list[str]

_TRIES = 60  # after so many clashes the shape has run out of values, and stand-ins grow longer
_LOCALES = {
    "CYRILLIC": "ru_RU", "GREEK": "el_GR", "ARABIC": "ar_AA", "HEBREW": "he_IL", "DEVANAGARI": "hi_IN",
    "THAI": "th_TH", "CJK": "zh_CN", "HIRAGANA": "ja_JP", "KATAKANA": "ja_JP", "HANGUL": "ko_KR",
}  # fmt: skip
_MAIL_WORDS = re.compile(rf"{mailboxes.AT}|{mailboxes.DOT}|underscore|[a-z]{{1,2}}|com|org|net")
_HEALTH = {
    "condition": "asthma arthritis eczema anaemia vertigo tinnitus bronchitis gastritis psoriasis".split(),
    "medicine": "amlodipine omeprazole simvastatin naproxen losartan doxycycline cetirizine atenolol".split(),
}
_SHORT_MONTHS = [month[:3] for month in MONTHS]
_DAYS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
    fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth thirtieth""".split()
_ID_TRIES = 500
_JOINED_TYPE = re.compile(rf"(?:{personal.JOINED_STREET_TYPES}|vagen|gata|veien|gade|katu)$")


class StandIns:
    def __init__(self, seed: str) -> None:
        self.real: set[str] = set()  # folded words and values of the conversation, which no stand-in may be
        self._seed = seed
        self._chosen: dict[Hashable, str] = {}
        self._issued: set[str] = set()
        self._counts: Counter[str] = Counter()

    def name(self, word: str, last: bool = False) -> str:
        """For one folded word of a name, a name in the same script, and of the same gender where known."""
        which: NameList = "last_names" if last else "first_names"
        female, male = word in known_names("first_names_female"), word in known_names("first_names_male")
        if not last and female != male:
            which = "first_names_female" if female else "first_names_male"
        locale = _LOCALES.get(unicodedata.name(word[0], "").partition(" ")[0], "en_US")

        def make(random: Random) -> str:
            family = (
                _pick(random, stand_in_names(locale, "last_names"))
                if locale[:2] in ("zh", "ja", "ko")
                else ""
            )
            return family + _pick(random, stand_in_names(locale, "first_names" if family else which))

        return self._choose("name", word, make)

    def characters(self, sort: str, real: str) -> str:
        """Other digits for digits, and other letters for letters."""
        return self._choose(sort, real, lambda random: _scramble(random, real))

    def birthday(self, year: int, low: int, high: int) -> dict[int, int]:
        """Another month and day for these two, whichever is which. The year stays, and with it the age."""

        def make(random: Random) -> str:
            first = _pick(random, range(1, 13) if low <= 12 else range(13, 29))
            others = [n for n in (range(1, 13) if high <= 12 else range(13, 29)) if n != first]
            second = first if low == high else _pick(random, others)
            return birthday_key(year, *sorted((first, second)))

        chosen = self._choose("birthday", birthday_key(year, low, high), make, grows=False)
        return dict(zip((low, high), map(int, chosen.split("/")[1:]), strict=True))

    def overlay(self, value: Value, word: Callable[[str], str]) -> Overlay:
        """`word` gives the stand-in for a word that may be made of names."""
        parts = tokens(value.text)
        flat = "".join(parts)
        match value.kind:
            case "email":
                return self._email(value.text, word)
            case "address":
                return _by_token(parts, [self._street_word(part) for part in parts])
            case "name" | "last_name" | "word":
                return _by_token([flat], [self.name(flat)])
            case "mailbox":
                return _by_token(parts, [self._mailbox_part(part, word) for part in parts])
            case "spelled_number":
                spelled = self.characters("code", "".join(str(_digit_of(part)) for part in parts))
                return _by_token(parts, [numbers.DIGIT_WORDS[int(digit)] for digit in spelled[: len(parts)]])
            case "written_birth_date":
                return _by_token(parts, [self._date_part(part) for part in parts])
            case "ip" if "." in value.text:  # from a range that is kept for examples
                host = self._choose("ip", flat, lambda random: str(_pick(random, range(1, 255))), grows=False)
                return _by_token(parts, ["203", "0", "113", host])
            case "coordinate":  # it stays within about ten kilometres
                made = flat[: len(parts[0]) + 1] + self.characters("code", parts[1][1:])
            case "national_id":
                made = self._national_id(value.text, flat)
            case "phone":
                made = self._phone(value.text, flat)
            case "card":
                made = self._card(flat)
            case "bank" if flat[:2].isalpha():
                made = self._iban(flat)
            case "bank" | "ssn":
                made = self._with_tail(flat, 0)
            case "secret" if prefix := personal.TOKEN_PREFIX.match(value.text):
                kept = "".join(tokens(prefix[0]))
                made = kept + self.characters("code", flat[len(kept) :])
            case "postcode" if len(parts) == 2 and len(parts[0]) == 5:
                made = "".join(self.characters("code", part) for part in parts)
            case "own" if (
                len(parts) > 1 and parts[0].isalpha() and len(parts[0]) <= 4 and parts[1].isdecimal()
            ):
                made = parts[0] + self.characters("code", flat[len(parts[0]) :])
            case _:
                made = self.characters("code", flat)
        return [*made[: len(flat) - 1], made[len(flat) - 1 :]]

    def health(self, kind: str, real: str) -> str:
        """Another condition or medicine, so that the agent still meets a medical matter."""
        if kind == "health_clause":
            return "there is a health problem"
        return self._choose(kind, real, lambda random: _pick(random, _HEALTH[kind]))

    def _mailbox_part(self, part: str, word: Callable[[str], str]) -> str:
        if _MAIL_WORDS.fullmatch(part):
            return part
        if re.fullmatch(mailboxes.PROVIDERS, part):
            return "example"
        return word(part) if part.isalpha() else self.characters("code", part)

    def _date_part(self, part: str) -> str:
        """The year stays, and so do words such as "de"."""
        if part.isdecimal() and int(part) <= 31:
            return self._choose("day", part, lambda random: str(_pick(random, range(1, 13))), grows=False)
        if words := next(
            (one for one in (*foreign_months(), MONTHS, _SHORT_MONTHS, _DAYS) if part in one), None
        ):
            return self._choose("month", part, lambda random: _pick(random, words), grows=False)
        return part

    def _national_id(self, written: str, number: str) -> str:
        """Valid if the real one is, as far as trying finds one, so that an agent which checks it goes on."""
        kinds = numbers.national_id_kinds(written)

        def make(random: Random) -> str:
            tries = (_scramble(random, number) for _ in range(_ID_TRIES if kinds else 0))
            valid = (
                made for made in tries if all(numbers.is_valid(kind, made.upper()) for kind in kinds[:2])
            )
            return next(valid, None) or _scramble(random, number)

        return self._choose("number", number, make)

    def _email(self, email: str, word: Callable[[str], str]) -> Overlay:
        mailbox, _, domain = email.lower().rpartition("@")
        local, labels = tokens(mailbox), tokens(domain)
        made = [
            word(part) if part.isalpha() and len(part) > 1 else self.characters("code", part)
            for part in local
        ]

        def reserved(random: Random) -> str:
            free = [
                name for name in ("example.com", "example.org", "example.net") if name not in self._issued
            ]
            if free and re.fullmatch(r"[a-z]+\.[a-z]+", domain):
                return domain if domain in free else free[0]
            return ".".join([*(self._surname(random) for _ in labels[1:]), "example"])

        return _by_token(
            local + labels, made + self._choose("domain", domain, reserved, may_stay=True).split(".")
        )

    def _street_word(self, word: str) -> str:
        if word.isdecimal():
            return self.characters("house", word)
        if STREET_WORDS.search(word):
            return word
        if unicodedata.name(word[0], "").partition(" ")[0] in _LOCALES:
            name = self.name(word, last=True)
            return name[-1] if len(word) == 1 else name
        ending = match[0] if (match := _JOINED_TYPE.search(word)) else ""
        return self._choose("street", word, lambda random: self._surname(random) + ending)

    def _phone(self, written: str, number: str) -> str:
        """The country code and trunk prefix stay, so that each way to write a number gives the same one."""
        import phonenumbers

        try:
            national = str(phonenumbers.parse(written, "US").national_number)
        except phonenumbers.NumberParseException:
            national = number
        if len(national) < 7 or not number.endswith(national):
            national = number
        prefix = number[: len(number) - len(national)]
        if len(national) != 10 or prefix not in ("", "1"):
            return prefix + self._with_tail(national, 1)

        def make(random: Random) -> str:  # no subscriber has a number in the exchange 555
            return f"{_pick(random, range(201, 790))}555{self.characters('code', national[-4:])}"

        return prefix + self._choose("number", national, make)

    def _card(self, number: str) -> str:
        """The network stays. A valid number stays valid, and a mistyped one mistyped."""
        from stdnum import luhn

        def mend(made: str) -> str:
            options = (made[:6] + digit + made[7:] for digit in (made[6], *digits))
            return next(option for option in options if luhn.is_valid(option) == luhn.is_valid(number))

        return self._with_tail(number, 2, mend)

    def _iban(self, number: str) -> str:
        from stdnum import iban

        return self._with_tail(number, 2, lambda made: made[:2] + iban.calc_check_digits(made) + made[4:])

    def _with_tail(self, real: str, kept: int, mend: Callable[[str], str] = str) -> str:
        """The last four get a stand-in of their own, so that "ending in 4242" still fits the number."""
        tail = self.characters("code", real[-4:])
        return self._choose(
            "number", real, lambda random: mend(real[:kept] + _scramble(random, real)[kept:-4] + tail)
        )

    def _surname(self, random: Random) -> str:
        return _pick(random, stand_in_names("en_US", "last_names"))

    def _choose(
        self,
        sort: str,
        real: str,
        make: Callable[[Random], str],
        *,
        may_stay: bool = False,
        grows: bool = True,
    ) -> str:
        if (sort, real) not in self._chosen:
            # Each value has its own generator, so a clash moves no other value's stand-in.
            self._counts[sort] += 1
            random = Random(f"{self._seed}/{sort}/{self._counts[sort]}")
            for attempt in count():
                made = "".join(make(random) for _ in range(1 + grows * (attempt // _TRIES)))
                is_real = made == real or made in self.real
                if (made not in self._issued and (may_stay or not is_real)) or (
                    not grows and attempt > _TRIES and made != real
                ):
                    break
            self._issued.add(made)
            self._chosen[sort, real] = made
        return self._chosen[sort, real]


def birthday_key(year: int, low: int, high: int) -> str:
    return f"{year}/{low}/{high}"


def _digit_of(word: str) -> int:
    return numbers.DIGIT_WORDS.index(word) if word in numbers.DIGIT_WORDS else 0


def _by_token(real: list[str], made: list[str]) -> Overlay:
    return [piece for old, new in zip(real, made, strict=True) for piece in (new, *[""] * (len(old) - 1))]


def _scramble(random: Random, real: str) -> str:
    """No zero comes first unless one did, so that a JSON number stays valid."""
    made = [_pick(random, digits if character.isdecimal() else ascii_lowercase) for character in real]
    if real[:1].isdecimal():
        made[0] = "0" if real[0] == "0" and len(real) > 1 else _pick(random, digits[1:])
    return "".join(made)


def _pick(random: Random, choices: Sequence[T]) -> T:
    """Of all its methods, Python promises only that `random()` gives the same numbers in every version."""
    return choices[int(random.random() * len(choices))]
