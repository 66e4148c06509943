"""Find the known values in a text, however they are written, and put their stand-ins in their place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, compress, pairwise

from agentregress.masking.names import name_words, reads_as_name
from agentregress.masking.stand_ins import Overlay, StandIns, birthday_key
from agentregress.masking.values import HEALTH, Value
from agentregress.masking.vocabulary import TOKEN, fold, is_first_name, is_ordinary, tokens
from agentregress.text.dates import DATE, split_date, write_like
from agentregress.text.edits import Edit
from agentregress.text.personal import UNITS
from agentregress.text.screened import UNSPACED, Screened

_NAMES = ("name", "last_name", "word")
_DATE = Screened(DATE)
_NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
_IS_ALPHANUMERIC = bytes(code < 128 and chr(code).isalnum() for code in range(256))
_OTHER_LETTER = re.compile(r"[^\W\x00-\x7f]|[\u0300-\u036f\u0900-\u0963\u0e31-\u0e4e]")
_MOST_KEYS = 200  # to look for one by one
_PHRASE = re.compile(r"[^\"\\\n{}\[\]|<>]*")  # what can go whole without breaking the data around it
_UNSPACED = re.compile(f"[{UNSPACED}]")
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_DIGIT_GAP = re.compile(r"[ \xa0.()/\-‐‑–]{0,3}")
_NAME_GAP = re.compile(r"[ ._+/-]|, ")
# A short number is part of something else here: an amount, a date, an id.
_BOUND_BEFORE = re.compile(
    r"(?i)(?:[$€£¥] ?|\d[.,:/-]|[^\Wx]|[^\Wx]-|(?:price|amount|total|balance|cost|fee"
    r"|quantity)\w{0,12}[\"']?: ?)$"
)
_BOUND_AFTER = re.compile(r"(?i)\w|[.,:/]\d|-\w| ?(?:%|€|usd|eur|dollars)")
_CODE_BEFORE = re.compile(
    r"(?i)end(?:ing|s)|last.?(?:4|four)|ssn|social|pin|code|combination|alarm|zip|[x*•][ -]?$"
)


class Replacer:
    def __init__(self, stand_ins: StandIns) -> None:
        self.names: dict[str, str] = {}  # by folded word
        self.everyday: set[str] = set()  # words known to have another meaning in this conversation
        self._stand_ins = stand_ins
        self._written: set[str] = set()  # the words of names, as they were given
        self._coming: set[str] = set()  # the words of names, whether or not they have a stand-in yet
        self._name_starts: set[str] = set()
        self._handles: set[str] = set()  # the words of mailboxes and logins
        self._birthdays: dict[str, dict[int, int]] = {}
        self._overlays: dict[str, Overlay] = {}  # by the value's folded letters and digits
        self._phrases: dict[str, str] = {}  # the same, for those that are replaced whole
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # of those, by their first two

    def add(self, values: list[Value]) -> None:
        """Give each value a stand-in, in order."""
        for kind, text, _ in values:
            flat = "".join(tokens(text))
            self._stand_ins.real.update(
                [_birthday(text)] if kind == "birth_date" else [flat, flat[-10:], flat[-4:]]
            )
            if kind in _NAMES:
                self._coming.update(name_words(text))
                self._name_starts.update(word[:2] for word in name_words(text))
        # "The card ending in 1486" must go on matching credit_card_4421486, which is not masked.
        has_tails = any(value.kind == "tail" for value in values)
        id_endings = {word[-4:] for word in self._stand_ins.real if len(word) > 4} if has_tails else set()
        for value in values:
            if value.kind in _NAMES and _UNSPACED.fullmatch(value.text):
                self.names[fold(value.text)] = self._stand_ins.name(fold(value.text))
            elif value.kind in _NAMES and not _UNSPACED.search(value.text):
                self._add_name(value)
            elif value.kind in HEALTH:
                self._add_phrase(value)
            elif value.kind == "handle":
                self._handles.update(tokens(value.text))
            elif value.kind == "birth_date":
                key = _birthday(value.text)
                self._birthdays[key] = self._stand_ins.birthday(*map(int, key.split("/")))
            elif value.kind != "tail" or value.text not in id_endings:
                self._add_overlay(value)

    def edits(self, text: str) -> Iterator[Edit]:
        """Edits of letters and digits only, so quotes and separators stay. Earlier ones win."""
        if self._birthdays:
            yield from self._birthday_edits(text)
        found = self._tokens_of_interest(text)
        if not found:
            return
        words = [fold(token[0]) for token in found]
        yield from self._overlay_edits(text, found, words)
        made = {word: self.names.get(word) or self._compound(word) for word in dict.fromkeys(words)}
        for index, word in enumerate(words):
            if (name := made[word]) and (word not in self.names or self._is_name(text, found, words, index)):
                yield Edit(*found[index].span(), _in_case_of(found[index][0], name))

    def _tokens_of_interest(self, text: str) -> list[re.Match[str]]:
        """At least the tokens that hold a known value. Looking for each value beats reading every token."""
        keys = [*self._overlays, *self.names, *self._coming, *self._handles]
        if len(keys) > _MOST_KEYS or not (text.isascii() or not _OTHER_LETTER.search(text)):
            return list(TOKEN.finditer(text))
        plain = text.encode("ascii", "replace").lower()
        flat = plain.translate(None, _NOT_ALPHANUMERIC).decode()
        if not (present := {key for key in keys if key in flat}):
            return []
        places = list(compress(range(len(plain)), plain.translate(_IS_ALPHANUMERIC)))
        found = {}
        for key in present:
            at = -1
            while (at := flat.find(key, at + 1)) >= 0:
                place, end = places[at], places[at + len(key) - 1]
                pair = plain[max(place - 1, 0) : place + 1]
                if place and (pair.isalpha() or pair.isdigit()):
                    continue
                while place <= end and (token := TOKEN.search(text, place)):
                    found[token.start()], place = token, token.end()
        return [found[place] for place in sorted(found)]

    def _add_phrase(self, value: Value) -> None:
        if len(flat := "".join(tokens(value.text))) > 1 and flat not in self._overlays:
            made = self._phrases[flat] = self._stand_ins.health(value.kind, flat)
            self._overlays[flat] = [made, *[""] * (len(flat) - 1)]
            self._lengths[flat[:2]].add(len(flat))

    def _add_name(self, value: Value) -> None:
        self._written.update(TOKEN.findall(value.text))
        spelled_out = name_words(value.text.lower().translate(_UMLAUTS))
        for index, word in enumerate(name_words(value.text)):
            if word not in self.names:
                self.names[word] = self._stand_ins.name(word, last=value.kind == "last_name" or index > 0)
            for other in spelled_out[index : index + 1]:
                self.names.setdefault(other, self.names[word])

    def _add_overlay(self, value: Value) -> None:
        parts = tokens(value.text)
        flat = "".join(parts)
        if len(flat) < 2 or flat in self._overlays:
            return
        if value.kind == "email":
            self._handles.update(tokens(value.text.rpartition("@")[0]))
        overlay = self._stand_ins.overlay(value, self._mailbox_word)
        for start, end in [(0, len(flat)), *_known_parts(value, parts)]:
            key = flat[start:end]
            if "".join(overlay[start:end]) != key:
                self._overlays.setdefault(key, overlay[start:end])
                self._lengths[key[:2]].add(len(key))

    def _mailbox_word(self, word: str) -> str:
        compound = "" if word in self._coming else self._compound(word)
        made = self.names.get(word) or compound or self._stand_ins.name(word, last=not is_first_name(word))
        if is_first_name(word) and not is_ordinary(word):
            self.names.setdefault(word, made)
        return made.replace(" ", "")

    def _compound(self, word: str) -> str:
        """The stand-in for names run together (miali, or mli in a login), a space marking the joint."""
        if not 3 <= len(word) <= 40 or not (word[:2] in self._name_starts or word in self._handles):
            return ""
        for cut in range(1, len(word)):
            halves = word[:cut], word[cut:]
            known = [half in self._coming for half in halves]
            with_initial = any(known) and word in self._handles and len(halves[known[0]]) == 1
            if (all(known) or with_initial) and not is_ordinary(word):
                first, last = (
                    self._stand_ins.name(half, last=bool(n))
                    if known[n]
                    else self._stand_ins.characters("code", half)
                    for n, half in enumerate(halves)
                )
                return f"{first} {last}"
        return ""

    def _birthday_edits(self, text: str) -> Iterator[Edit]:
        has_year = any(key.partition("/")[0].zfill(2) in text for key in self._birthdays)
        for date in _DATE.finditer(text) if has_year else ():
            if numbers := self._birthdays.get(_birthday(date[0])):
                for number, start, end in split_date(date[0])[1]:
                    written = date[0][start:end]
                    made = _in_case_of(written, write_like(written, numbers[number]))
                    yield Edit(date.start() + start, date.start() + end, made)

    def _overlay_edits(self, text: str, found: list[re.Match[str]], words: list[str]) -> Iterator[Edit]:
        flat = "".join(words)
        offsets = [0, *accumulate(map(len, words))]
        index_at = {offset: index for index, offset in enumerate(offsets)}
        for first, start in enumerate(offsets):
            if (lengths := self._lengths.get(flat[start : start + 2])) is None:
                continue
            for length in sorted(lengths, reverse=True):
                if (after := index_at.get(start + length)) is None:
                    continue
                key = flat[start : start + length]
                overlay = self._overlays.get(key)
                if overlay and (not key.isdecimal() or _is_one_number(text, found[first:after], length)):
                    span = found[first].start(), found[after - 1].end()
                    if after - first > 1 and len(TOKEN.findall(text, *span)) > after - first:
                        continue  # other tokens stand between these
                    if key in self._phrases and _PHRASE.fullmatch(text, *span):
                        made = self._phrases[key]
                        yield Edit(*span, made[0].upper() + made[1:] if found[first][0].istitle() else made)
                        break
                    for index in range(first, after):
                        made = "".join(overlay[offsets[index] - start : offsets[index + 1] - start])
                        yield Edit(*found[index].span(), _in_case_of(found[index][0], made))
                    break

    def _is_name(self, text: str, found: list[re.Match[str]], words: list[str], index: int) -> bool:
        """Whether a word that is spelled like a known name is that name here."""
        token, word = found[index], words[index]
        written, (start, end) = token[0], token.span()
        for other in (index - 1, index + 1):
            if 0 <= other < len(words) and words[other] in self.names and words[other] != word:
                left, right = found[min(index, other)], found[max(index, other)]
                alike = (left[0].islower(), left[0].isupper()) == (right[0].islower(), right[0].isupper())
                if alike and _NAME_GAP.fullmatch(text, left.end(), right.start()):
                    return True
        if word in self.everyday or is_ordinary(word):
            return reads_as_name(text, start, end)
        if len(word) == 1:  # a Chinese character, which is part of other words too
            return not _UNSPACED.search(text[start - 1 : start] + text[end : end + 1])
        if len(word) > 3:
            return True
        # Short names turn up by chance: in random ids, as the airport MIA, as the tag <li>.
        if text[start - 1 : start].isdecimal() or re.match(r"\d+[A-Za-z]", text[end : end + 12]):
            return False
        if written.isupper():
            return written in self._written and written.title() not in self._written
        if text[start - 1 : start] in ("<", "/") and text[end : end + 1] == ">":
            return False
        return (
            len(word) == 3 or written.istitle() or written in self._written or reads_as_name(text, start, end)
        )


def _birthday(date: str) -> str:
    year, parts = split_date(date)
    return birthday_key(year, *sorted(part.number for part in parts))


def _known_parts(value: Value, parts: list[str]) -> Iterable[tuple[int, int]]:
    """The stretches of a value that give it away even without the rest."""
    offsets = [0, *accumulate(map(len, parts))]
    length = offsets[-1]
    if value.kind in ("card", "ssn", "bank", "phone"):
        yield length - 4, length
    if value.kind == "phone" and length > 10:
        yield length - 10, length
    if value.kind == "postcode" and len(parts[0]) == 5:
        yield 0, 5
    if value.kind == "address":
        unit = next((n for n, part in enumerate(parts) if re.fullmatch(UNITS, part)), len(parts))
        if 0 < unit < len(parts) - 1:
            yield 0, offsets[unit]
            yield offsets[unit], length
        if unit > 2 and parts[0].isdecimal():
            yield 0, offsets[unit - 1]  # 12 Elm
            yield offsets[1], offsets[unit]  # Elm Street


def _is_one_number(text: str, groups: list[re.Match[str]], length: int) -> bool:
    start, end = groups[0].start(), groups[-1].end()
    if length >= 7:
        return all(_DIGIT_GAP.fullmatch(text, a.end(), b.start()) for a, b in pairwise(groups))
    if len(groups) > 1 and not re.fullmatch(r"\d+(?:[ -]\d+)+|\d+\.\d{4,}", text[start:end]):
        return False
    before = text[max(start - 28, 0) : start]
    is_year = length == 4 and text[start : start + 2] in ("19", "20") and not _CODE_BEFORE.search(before)
    return not (is_year or _BOUND_BEFORE.search(before) or _BOUND_AFTER.match(text, end))


def _in_case_of(written: str, made: str) -> str:
    if written.isupper():
        return made.upper().replace(" ", "")
    if written.islower() or written == written.swapcase():
        return made.replace(" ", "")
    if len(written) == len(made) and not written.istitle() and " " not in made:
        return "".join(new.upper() if old.isupper() else new for old, new in zip(written, made, strict=True))
    return made.title().replace(" ", "")
