"""Patterns from policy files. They run only on polars' regex engine, whose time is linear in the text.

polars is imported on first use, so that commands which never meet a pattern start without it.
"""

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
# Models write no-break spaces, which look like any other and would let a forbidden phrase through.
_SPACES = r"[ \x{a0}\x{202f}]"
_SPACE_OR_OPAQUE = re.compile(r" |\\.|\[(?:\\.|[^\]\\])*\]|\{[^}]*\}")  # an escape, class or count stays
_ESCAPE = "Put a backslash before a literal ( ) [ ] { } . * + ? or $."


def alternatives(pattern: Pattern) -> list[str]:
    return [pattern] if isinstance(pattern, str) else pattern


def regex(pattern: Pattern) -> str:
    """`pattern` as one expression that ignores case."""
    return f"(?i){'|'.join(map(_group, alternatives(pattern)))}"


def _group(pattern: str) -> str:
    if _VERBOSE.search(pattern):
        # The line break ends a comment on the last line.
        return f"(?:{pattern}\n)" if pattern.startswith("(?x)") else f"(?:{pattern})"
    return f"(?:{_SPACE_OR_OPAQUE.sub(lambda found: _SPACES if found[0] == ' ' else found[0], pattern)})"


def check(key: str, pattern: Pattern) -> None:
    """Raises a `ValueError` with the remedy if `pattern` is unusable."""
    if not pattern:
        raise ValueError(f"'{key}' is an empty list. Add a pattern.")
    if any("\b" in one for one in alternatives(pattern)):
        raise ValueError(f"{key}: in double quotes, YAML reads \\b as a backspace. Use single quotes.")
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
    from agentregress.frames import pl

    try:
        column([""]).str.contains(expression)
    except pl.exceptions.ComputeError as error:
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
