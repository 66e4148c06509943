"""Fold away the differences between texts that look the same, so that none of them hides a phrase.

A folded text has no invisible characters, plain spaces, letters in their ordinary width and style, and
composed accents (NFC). Unlike NFKC it keeps ² and ½, which would change the number beside them.
"""

import json
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from agentregress.text.edits import Edit, Rewritten
from agentregress.text.screened import Screened

# For polars: a text without the first is its own folded form, and one without the second has one reading.
MAY_FOLD = r"[^\t\n\r -~À-ÿ£°€\u2013\u2014\u2018\u2019“”•…→]|\\u"
MAY_JOIN = r"[\w,)](?:(?:[ \t]{2,}|\t)\S|[ \t]*\r?\n[ \t]*(?:[a-z]|I\W|\d{3}|\d\d?(?:[^.)\d]|[.)]\S|$)))"

_PLAIN_BYTES = bytes([*b"\t\n\r", *range(32, 127)])
_SPECIAL = (
    dict.fromkeys("\v\f\x85\u2028\u2029", "\n")
    | dict.fromkeys("\u2800\u3164\uffa0", " ")  # blanks that Unicode counts as a symbol or letter
    | dict.fromkeys("\u2010\u2011", "-")
    | {"\u02bc": "'"}
)
# Unicode's default ignorable code points, besides those that are format characters.
_IGNORABLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0000-\U000e0fff]")
_STYLES = ("<wide>", "<narrow>", "<font>", "<small>", "<initial>", "<medial>", "<final>", "<isolated>")
_ESCAPED = re.compile(r"\\u(?<!\\\\u)(?:d[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|[0-9a-f]{4})", re.IGNORECASE)
_ODD_RUN = re.compile(r"[^\t\n\r -~]+")
# Between two words: a run of spaces, or a line break after which the sentence goes on and no list starts.
_GAP = re.compile(r"(?<=[\w,)])(?:(?:[ \t]{2,}+|\t)(?=\S)|[ \t]*+\r?\n[ \t]*+(?=[a-z]|I\b|\d(?!\d?[.)]\s)))")
_MAY_HAVE_GAP = Screened(r"[\w,)](?:[ \t]{2}|\t|[ \t]*\r?\n[ \t]*(?:[a-z]|I\b|\d))")


def fold(text: str) -> Rewritten:
    r"""`text` folded. JSON's `\u00a0` counts as the character, since tools' arguments and results hold it."""
    if _is_folded(text):
        return Rewritten(text)
    escapes = ((match, json.loads(f'"\\u{match[0][2:].lower()}"')) for match in _ESCAPED.finditer(text))
    read = Rewritten(text, (Edit(*match.span(), one) for match, one in escapes if one not in '"\\\t\n\r'))
    return Rewritten(read, (edit for run in _ODD_RUN.finditer(read.text) for edit in _edits(run)))


def folded(text: str) -> str:
    """`fold(text).text`, for where the way back is not needed."""
    return text if _is_folded(text) else fold(text).text


def readings(text: str) -> list[Rewritten]:
    """`text` folded; and, where that differs, with wrapped lines joined and one space between words."""
    first = fold(text)
    has_gaps = "\n" in first.text or "  " in first.text or "\t" in first.text
    has_gaps = has_gaps and _MAY_HAVE_GAP.may_match(first.text)
    gaps = [Edit(*gap.span(), " ") for gap in _GAP.finditer(first.text)] if has_gaps else []
    return [first, Rewritten(first, gaps)] if gaps else [first]


def every_reading(text: str) -> list[Rewritten]:
    """`readings`, and then `text` as written: an invisible character may be all that parts two words."""
    found = readings(text)
    return found if found[0].text == text else [*found, Rewritten(text)]


def _is_folded(text: str) -> bool:
    if "\\" in text and "\\u" in text:  # one character is far quicker to rule out than two
        return False
    rest = text.encode(errors="surrogatepass").translate(None, _PLAIN_BYTES)
    return not rest or (_are_plain(rest) and unicodedata.is_normalized("NFC", text))


@lru_cache(maxsize=256)
def _are_plain(characters: bytes) -> bool:
    return all(_plain(one) == one for one in set(characters.decode(errors="surrogatepass")))


def _edits(run: re.Match[str]) -> Iterator[Edit]:
    """An edit for each character that changes, taken together with the accents that follow it."""
    first = max(run.start() - 1, 0)  # the letter that an accent at its start belongs to
    characters = run.string[first : run.end()]
    if _is_folded(characters):
        return iter(())
    edits: list[Edit] = []
    last = -1  # the place in `edits` of the last visible character
    for place, character in enumerate(characters, first):
        plain = _plain(character)
        if plain and last >= 0 and _joins(edits[last].text, plain):
            start, _, before = edits[last]
            edits[last:] = [Edit(start, place + 1, unicodedata.normalize("NFC", before + plain))]
        else:
            last = len(edits) if plain else last
            edits.append(Edit(place, place + 1, plain))
    return (edit for edit in edits if edit.text != run.string[edit.start : edit.end])


def _joins(before: str, character: str) -> bool:
    if len(before) > 30:  # no language stacks so many accents, and each one more would cost more time
        return False
    return bool(unicodedata.combining(character[0])) or not unicodedata.is_normalized(
        "NFC", before + character
    )


@lru_cache(maxsize=16384)
def _plain(character: str) -> str:
    if character in _SPECIAL or character in "\t\n\r":
        return _SPECIAL.get(character, character)
    category = unicodedata.category(character)
    if category in ("Cc", "Cf", "Cs") or _IGNORABLE.match(character):
        return ""
    if category == "Zs":
        return " "
    style = unicodedata.decomposition(character)
    is_styled = style.startswith(_STYLES) or (style.startswith("<compat>") and category in ("Ll", "Lu"))
    return unicodedata.normalize("NFKC" if is_styled else "NFC", character)
