"""Python patterns that Rust's engine first tries in a looser form, which rules most texts out far faster.

Rust's engine has no look-around, and pydantic-core, which ships it, says only whether it matched. So Python
still does the matching, but only of the texts that may match, and compiles only the patterns that may.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property, lru_cache

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # scripts in which a word runs into the next
EDGE = rf"(?:\b|(?<=[{UNSPACED}])|(?=[{UNSPACED}]))"  # where a word may start or end, in any script

_PART = re.compile(
    r"(?P<look>\(\?<?[=!])|(?P<flags>\(\?[ims]+\))|(?P<open>\((?:\?P<\w+>|\?[-ims]*:)?)"
    r"|(?P<repeat>[?*+]|\{(?P<least>\d+)(?:,(?P<most>\d*))?\})[?+]?"
    r"|(?P<set>\[\^?\]?(?:\\.|[^\]\\])*\]|\\x..|\\u....|\\[^b]|\.)|\\b|.",
    re.DOTALL,
)
_LATIN = re.compile(r"[^\W\x00-\x7f]")
# With these go the Latin letters that match an ASCII one when case is ignored.
_OTHER_SCRIPT = re.compile(r"[^\W\x00-\u024f]|[İıſ]")
_SAMPLE = "".join(map(chr, range(0x250)))
_LONGEST_COUNT = 8  # Rust unrolls a counted repeat, so a longer one is left open


class Screened:
    """Like a compiled pattern. Flags go inside it, as in `(?i:...)`, and it has no back-references."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern

    @classmethod
    def any_of(cls, patterns: Iterable["Screened"]) -> "Screened":
        """Good only for `may_match`, as names of groups may repeat in it."""
        return cls("|".join(f"(?:{one.pattern})" for one in patterns))

    def may_match(self, text: str) -> bool:
        plain = text if text.isascii() else _in_ascii(text)
        return plain is None or self._screen(plain)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        return self.compiled.finditer(text) if self.may_match(text) else iter(())

    def search(self, text: str) -> re.Match[str] | None:
        return self.compiled.search(text) if self.may_match(text) else None

    @cached_property
    def compiled(self) -> re.Pattern[str]:
        return re.compile(self.pattern)

    @cached_property
    def _screen(self) -> Callable[[str], bool]:
        from pydantic_core import SchemaValidator, core_schema

        schema = core_schema.str_schema(pattern=_loosened(self.pattern), regex_engine="rust-regex")
        return SchemaValidator(schema).isinstance_python


@lru_cache(maxsize=16)
def _in_ascii(text: str) -> str | None:
    """With "_" for other Latin letters and "?" for other signs. None for a text with another script in it.

    Rust compiles a pattern for ASCII many times faster, and the engines agree on what a letter is there.
    """
    if _OTHER_SCRIPT.search(text):
        return None
    return _LATIN.sub("_", text).encode("ascii", "replace").decode()


def _loosened(pattern: str) -> str:
    """In Rust's syntax, a pattern that matches the `_in_ascii` of every text that `pattern` matches."""
    parts, looking = ["(?-u)"], 0
    for part in _PART.finditer(pattern.replace(EDGE, r"\b")):
        if looking or part["look"]:
            looking += bool(part["look"] or part["open"]) - (part[0] == ")")
            parts.append("" if looking else "(?:)")
        elif part["open"]:
            parts.append(part[0] if part[0].endswith(":") else "(?:")
        elif part["repeat"]:
            is_long = int(part["most"] or part["least"] or 0) > _LONGEST_COUNT
            parts.append(f"{{{part['least']},}}" if is_long else part["repeat"])
        elif part["set"]:
            parts.append(_characters(part[0]))
        elif part[0].isascii():
            parts.append({"^": "(?m:^)", "$": "(?m:$)"}.get(part[0], part[0]))
        else:
            parts.append(re.escape(_in_ascii(part[0]) or "\0"))
    return "".join(parts)


@cache
def _characters(written: str) -> str:
    one = re.compile(written, re.DOTALL)
    matched = one.findall(_SAMPLE)
    codes = {ord(_in_ascii(character) or "_") for character in matched}
    if re.search(r"[^\x00-\x7f]|\\[sux]", written):
        codes.add(ord("?"))
    return "[" + "".join(rf"\x{code:02x}" for code in sorted(codes)) + "]"
