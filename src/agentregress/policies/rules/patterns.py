"""Patterns from policy files. They run only on polars' regex engine, whose time is linear in the text.

polars is imported on first use, so that commands which never meet a pattern start without it.
"""

import json
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from agentregress.files.yaml_reader import Text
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
_TOKEN = re.compile(rf'\\.|{_CLASS}|\{{[^}}]*\}}|\(\?[a-zA-Z-]+|": ?(?![?*+{{])|.', re.DOTALL)
# What models write in place of the plain character, which would let a forbidden phrase through.
_SPELLINGS = {
    " ": r"(?:[ \x{a0}\x{202f}](?:\*\*)?|\*\* )",  # no-break spaces, and the edges of bold type
    "'": "['’]",
    "’": "['’]",
    "-": r"[\-\x{2011}]",
}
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
    respell = _in_json if in_json else _in_prose
    return f"(?:{''.join(map(respell, _TOKEN.findall(pattern)))})"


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


def column(texts: Sequence[str]) -> "pl.Series":
    from agentregress.frames import pl

    return pl.Series(texts, dtype=pl.String)


def search(expression: str, texts: "pl.Series") -> list[int]:
    """The places of the texts in which `expression` is found."""
    return texts.str.contains(expression).arg_true().to_list() if len(texts) else []


def find_all(expression: str, texts: Sequence[str]) -> list[list[str]]:
    """For each text, everything in it that `expression` matches."""
    return column(texts).str.extract_all(expression).to_list() if texts else []


def locate(expression: str, texts: Sequence[str]) -> list[int]:
    """For each text, the index of the character at which `expression` is first found."""
    offsets = column(texts).str.find(expression).to_list()  # in bytes
    return [len(text.encode()[: offset or 0].decode()) for text, offset in zip(texts, offsets, strict=True)]


@lru_cache(maxsize=4096)
def named(expression: str, tools: tuple[str, ...]) -> list[str]:
    """Those of the tools' names that `expression` matches as a whole."""
    return [tools[place] for place in search(rf"\A(?:{expression})\z", column(tools))]
