"""Patterns from policies and `masking.patterns`. They run on polars' regex engine, in linear time.

A policy's pattern is found in a text as written or folded, so it can both forbid an invisible character
and see through one. polars is imported on first use, so that commands which never meet a pattern start
without it.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from agentregress.files.yaml_reader import Text
from agentregress.text.folding import MAY_FOLD, folded
from agentregress.words import clip

if TYPE_CHECKING:
    from agentregress.frames import pl

Pattern = Text | list[Text]  # a list stands for any of its patterns

_REMEDIES = {
    "look-around": "Look-around is not supported, so that no pattern can run for ever. Write the second "
    "condition beside it: {assistant: 'refund', not: {assistant: 'no refund'}}.",
    "backreferences": "Backreferences are not supported, so that no pattern can run for ever. List the "
    "alternatives, or use 'repeated: 2' for a repeated reply or call.",
    "size limit": "Lower the counts in {m,n}, or write [a-z] in place of \\w.",
    "repetition operator missing": "Write '.*' for any text, and a backslash before a literal * + ? or {.",
}
_VERBOSE = re.compile(r"\(\?[imsUR]*x")
# An escape, a class, a count and flags are each one token, so that nothing inside them is respelt.
_CLASS = r"\[\^?\]?(?:\\.|\[[^\[\]]*\]|[^\[\]\\])*\]"
_CODE = r"\\(?:x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[pP][A-Z])"
_OPENING = r"\(\?(?:P?<\w+>|[a-zA-Z-]*:|[a-zA-Z-]+)"
_TOKEN = re.compile(rf'{_CODE}|\\.|{_CLASS}|\{{[^}}]*\}}|{_OPENING}|": ?(?![?*+{{])|.', re.DOTALL)
# What models write in place of the plain character, which would let a forbidden phrase through.
_SPELLINGS = {
    " ": r"(?:[ \x{a0}\x{202f}](?:\*\*)?|\*\* )",  # no-break spaces, and the edges of bold type
    "'": "['’]",
    "’": "['’]",
    "-": r"[\-\x{2011}]",
}
# Between two words a space also stands for several, or for the break of a wrapped line.
_BLANK = r"[ \t\x{a0}\x{202f}\x{200b}]"
_GAP = rf"(?:(?:\*\*)?(?:{_BLANK}+|{_BLANK}*\r?\n{_BLANK}*)(?:\*\*)?)"
_JSON_GAP = rf"(?:{_GAP}| *(?:\\t|(?:\\r)?\\n) *)"
# A pattern that asks whether a text is all ASCII is about the very characters that folding removes.
_ASCII_RANGE = re.compile(r"-(?:~|\\(?:x\{?|u)0*7[ef])|ascii[:}]", re.IGNORECASE)
# A result that Python printed is read as JSON, where a pattern for its printed form must still be found.
_PYTHON_DATA = re.compile(r"'\w+'|\bNone\b")
_NAMED_GROUP = re.compile(r"\(\?P?<\w")  # cannot stand twice
_SURROGATE = re.compile("[\ud800-\udfff]")
# These compile, but do not match what their author meant, so the rule would pass for ever.
_SLIPS = {
    "\b": "In double quotes, YAML reads \\b as a backspace. Use single quotes.",
    r"(?<!\\)\$ ?\??\(?(?:\w|\\[ds]|\[)": "A bare $ is the end of the text. Write \\$ for the sign.",
    r"\\\\[bdsw](?![a-z])|^\\\\b": "In single quotes one backslash is enough: write \\d, not \\\\d.",
    r"^\||(?<!\\)\|(?:\||$)": "An empty alternative matches everything. Remove the stray |.",
    r"\n\Z": "It ends in a line break. Start the block with >- or |-, or write \\n.",
}
_NAME_SLIPS = {
    r"(?<!\\)\w\*|_\)?$": "A tool's whole name must match. Write .* for the rest, as in 'delete_.*'.",
    r", | \||\| ": "Join names with | and no spaces, or write a list.",
}
# Polars reports no groups of a repeated match, so each match is rewritten between these marks.
_MARK = "\x1e"
_MARKED = re.compile(f"{_MARK}([^{_MARK}]*){_MARK}([^{_MARK}]*){_MARK}")
_ESCAPE = "Put a backslash before a literal ( ) [ ] { } . * + ? or $."


def alternatives(pattern: Pattern) -> list[str]:
    return [pattern] if isinstance(pattern, str) else pattern


def regex(pattern: Pattern, *, in_json: bool = False) -> str:
    """`pattern` as one expression that ignores case, and the ways in which the same text gets written."""
    return f"(?i){'|'.join(_group(one, in_json) for one in alternatives(pattern))}"


@lru_cache(maxsize=4096)
def _group(pattern: str, in_json: bool) -> str:
    if _VERBOSE.search(pattern):
        # The line break ends a comment on the last line.
        return f"(?:{pattern}\n)" if pattern.startswith("(?x)") else f"(?:{pattern})"
    if in_json and _PYTHON_DATA.search(pattern) and not _NAMED_GROUP.search(pattern):
        pattern += "|" + re.sub(r"\bNone\b", "null", pattern.replace("'", '"'))
    return f"(?:{''.join(_respelt(_TOKEN.findall(pattern), in_json))})"


def _respelt(tokens: list[str], in_json: bool) -> Iterator[str]:
    gap, respell = (_JSON_GAP, _in_json) if in_json else (_GAP, _in_prose)
    around = ["", *tokens, ""]
    spelt = [
        gap
        if token == " " and before not in ("", " ", "^") and after[:1] not in ("", " ", "$", "{")
        else respell(token)
        for before, token, after in zip(around, tokens, around[2:], strict=False)
    ]
    # Odd characters among the words of a pattern were pasted with them, so the folded words match too.
    # Those that stand alone are what the pattern looks for.
    done = 0
    for is_text, group in groupby(
        range(len(tokens)), lambda place: _is_text(tokens[place], around[place + 2])
    ):
        places = list(group)
        words = "".join(tokens[place] for place in places)
        if not is_text or words == folded(words) or not any(map(str.isalnum, folded(words))):
            continue
        plain = (gap if one == " " else _SPELLINGS.get(one) or _escaped(one) for one in folded(words))
        yield from spelt[done : places[0]]
        done = places[-1] + 1
        yield f"(?:{''.join(spelt[places[0] : done])}|{''.join(plain)})"
    yield from spelt[done:]


def _is_text(token: str, after: str) -> bool:
    """Whether a token stands for itself, once."""
    return len(token) == 1 and token not in "\\.+*?()|[]{}^$" and after[:1] not in ("?", "*", "+", "{")


def _escaped(character: str) -> str:
    return character if character.isalnum() else rf"\x{{{ord(character):x}}}"


def _in_prose(token: str) -> str:
    return _SPELLINGS.get(token, token)


def _in_json(token: str) -> str:
    """Encoders differ in the space after a key, and in whether they escape what is not ASCII."""
    if token.startswith('":'):
        return r'":\s*'
    if token.isascii() or token.startswith("[^"):
        return _in_prose(token)
    characters = {one for one in token + token.swapcase() if not one.isascii()}
    escapes = (json.dumps(one)[1:-1].replace("\\", r"\\") for one in sorted(characters))
    return f"(?:{_in_prose(token)}|{'|'.join(escapes)})"


def check(key: str, pattern: Pattern) -> None:
    """Raises a `ValueError` with the remedy if `pattern` is unusable."""
    if not pattern:
        raise ValueError(f"'{key}' is an empty list. Add a pattern.")
    slips = _SLIPS | _NAME_SLIPS if key.startswith("tool_") else _SLIPS
    for one in alternatives(pattern):
        # Inside a class these characters are literal, so each class is cut down to "[]".
        outline = "".join("[]" if token[0] == "[" else token for token in _TOKEN.findall(one))
        for slip, advice in slips.items():
            if re.search(slip, outline) and not _VERBOSE.search(one):
                raise ValueError(f"{key}: bad pattern '{clip(one, 60)}'. {advice}")
    # Brackets that close the wrong way round would balance inside the group that `regex` adds.
    suspects = [one for one in alternatives(pattern) if not _balanced(one)]
    if problem := next(filter(None, map(_problem, [*suspects, regex(pattern)])), None):
        culprit = next((one for one in alternatives(pattern) if _problem(one)), str(pattern))
        problem = _problem(culprit) or problem
        remedy = next((remedy for clue, remedy in _REMEDIES.items() if clue in problem), None)
        raise ValueError(f"{key}: bad pattern '{clip(culprit, 60)}'. {remedy or f'{problem}. {_ESCAPE}'}")


def check_masking_pattern(pattern: str) -> None:
    """Raises a `ValueError` with the remedy if `pattern` is unusable for masking."""
    if problem := _problem(pattern):
        reason = "it is too large" if problem == "size limit" else problem
        raise ValueError(f"masking pattern '{pattern}' cannot be used: {reason}. Rewrite it.")
    if _places(pattern, _series([""])):
        raise ValueError(f"masking pattern '{pattern}' matches empty text. Use + in place of *.")


def _balanced(pattern: str) -> bool:
    depth = 0
    for token in re.findall(r"\\.|[()]", pattern):
        depth += (token == "(") - (token == ")")
        if depth < 0:
            break
    return depth == 0


def _problem(expression: str) -> str | None:
    """pydantic-core has the same Rust engine and is loaded already, so a replay starts before polars is."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    try:
        SchemaValidator(core_schema.str_schema(pattern=expression, regex_engine="rust-regex"))
    except SchemaError as error:
        reasons = re.findall(r"^error: (.+)|(size limit)", str(error), re.MULTILINE)
        return "".join(reasons[-1]) if reasons else "It cannot be read"
    return None


class Column(NamedTuple):
    """Texts made ready to be searched many times."""

    written: "pl.Series"
    changed: list[int]  # the places of those that folding changes
    folded: "pl.Series"  # and what it makes of them

    def taking(self, places: list[int]) -> "Column":
        among = {place: number for number, place in enumerate(self.changed)}
        kept = {new: among[place] for new, place in enumerate(places) if place in among}
        return Column(self.written.gather(places), list(kept), self.folded.gather(list(kept.values())))


def column(texts: Sequence[str]) -> Column:
    written = _series(texts)
    suspects = ((place, folded(texts[place])) for place in _places(MAY_FOLD, written))
    changed = {place: text for place, text in suspects if text != texts[place]}
    return Column(written, list(changed), _series(list(changed.values())) if changed else written)


def search(expression: str, texts: Column) -> list[int]:
    """The places of the texts in which `expression` is found."""
    found = _places(expression, texts.written)
    if texts.changed and not _ASCII_RANGE.search(expression):
        return sorted({*found, *(texts.changed[place] for place in _places(expression, texts.folded))})
    return found


def _series(texts: Sequence[str]) -> "pl.Series":
    from agentregress.frames import pl

    try:
        return pl.Series(texts, dtype=pl.String)
    except UnicodeEncodeError:  # half an emoji, in text that came from Python and not from a file
        return pl.Series([_SURROGATE.sub("\ufffd", text) for text in texts], dtype=pl.String)


def _places(expression: str, texts: "pl.Series") -> list[int]:
    return texts.str.contains(expression).arg_true().to_list() if len(texts) else []


def find_all(expression: str, texts: Sequence[str]) -> list[list[str]]:
    """For each text, everything that `expression` matches in it as written."""
    return _series(texts).str.extract_all(expression).to_list() if texts else []


def spans(expression: str, texts: Sequence[str]) -> list[tuple[int, int] | None]:
    """For each text, the characters between which `expression` is first found in it as written."""
    series = _series(texts).str
    found = zip(series.find(expression).to_list(), series.extract(expression, 0).to_list(), strict=True)
    return [None if start is None else (start, start + len(words)) for start, words in found]


@lru_cache(maxsize=4096)
def named(expression: str, tools: tuple[str, ...]) -> list[str]:
    """Those of the tools' names that `expression` matches as a whole."""
    return [tools[place] for place in search(rf"\A(?:{expression})\z", column(tools))]


def values_matching(patterns: list[str], texts: list[str]) -> Iterator[str]:
    """What each pattern matches, ignoring case: its group named `value` if it has one, else all of it."""
    series = _series([text.replace(_MARK, " ") for text in texts]).str
    for pattern in patterns:
        for marked in series.replace_all(f"(?i){pattern}", f"{_MARK}${{0}}{_MARK}${{value}}{_MARK}"):
            for whole, value in _MARKED.findall(marked):
                yield value or whole
