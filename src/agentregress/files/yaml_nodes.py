"""Parse YAML into nodes that remember their place, and resolve plain values as YAML 1.2 does."""

import re
from typing import Any

import yaml

from agentregress.errors import InputError

MAX_DEPTH = 100
MAX_NODES = 2_000_000  # each takes some 400 bytes of memory
MAX_ALIASED_NODES = 200_000

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
} | {"~": None, "": None}
# A leading zero marks an identifier, such as a postcode, that would be damaged as a number.
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,99})(\.[0-9]+)?([eE][-+]?[0-9]{1,3})?")
# YAML takes a no-break space for a letter, so one in the indentation or after a key changes the structure.
_LOOKALIKE = re.compile(
    r"[ -]*(?:(?:[a-z_]+:?)?[\u200b\u2060]|(?:[a-z_]+:)?[\xa0\u2000-\u200a\u202f\u3000]|[a-z_]+\uff1a)"
    r"| *[–—•]\s+[a-z_]+:"  # a word processor's list
)
RETYPE = "This line has a no-break space or a full-width, invisible or list sign, as if pasted. Retype it."
IN_CURLY_QUOTES = re.compile("[“„][^“”]+[”“]|‘[^‘]+’")  # which a word processor puts for straight ones
_QUOTE = "Put text that contains ': ' or starts with a symbol in quotes."
_REMEDIES = {
    "escape": "Use single quotes around text that contains a backslash.",
    "tab": "Indent with spaces, not tabs.",
    "no-break": RETYPE,
    "fence": "Remove the ``` lines around the YAML.",
    "nesting": "Flatten it.",
    "end of stream": "Close the quote or bracket.",
    "expected key": "Check the indentation, and the quotes on this line.",
    "expected ':'": "Write it as 'key: value', with a space after the colon.",
    "'-' indicator": "Check the indentation.",
}


def plain_value(text: str) -> Any:
    """What an unquoted scalar means where any type will do. `yes`, `no`, `on` and dates are text."""
    if text in _WORDS:
        return _WORDS[text]
    if match := _NUMBER.fullmatch(text):
        return float(text) if match[1] or match[2] else int(text)
    return text


def keys_of(node: yaml.Node) -> set[str]:
    """The keys of a mapping node; empty for any other node."""
    return {str(key.value) for key, _ in node.value} if isinstance(node, yaml.MappingNode) else set()


def compose(text: str, name: str) -> list[yaml.Node]:
    """The documents in `text`. Empty ones are left out."""
    try:
        _check_size(text, name)
        nodes = list(yaml.compose_all(text, Loader=_Loader))
    except yaml.MarkedYAMLError as error:
        raise InputError(_explain(error, text, name)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise InputError(f"{name}:{line}: not valid YAML: it holds a control character. Remove it.") from None
    return [node for node in nodes if node.value != ""]


def _check_size(text: str, name: str) -> None:
    """Refuse what would overflow the stack or expand without bound, before any of it is built."""
    sizes: dict[str | None, int] = {}
    open_nodes: list[tuple[str | None, int]] = []
    nodes = aliased = 0
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.AliasEvent):
            # An alias inside its own anchor has no end.
            endless = any(event.anchor == anchor for anchor, _ in open_nodes)
            size = MAX_ALIASED_NODES + 1 if endless else sizes.get(event.anchor, 1)
            nodes, aliased = nodes + size, aliased + size
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_nodes.pop()
            sizes[anchor] = nodes - before
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 1000
            nodes += sizes[event.anchor]
        if len(open_nodes) > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} levels deep. Flatten it."
        elif aliased > MAX_ALIASED_NODES:
            problem = f"aliases expand to more than {MAX_ALIASED_NODES:,} values. Use fewer aliases."
        elif nodes > MAX_NODES:
            problem = f"holds more than {MAX_NODES:,} values. Split it."
        else:
            continue
        assert event.start_mark is not None
        raise InputError(f"{name}:{event.start_mark.line + 1}: {problem}")


def lines_of(text: str) -> list[str]:
    return re.split("\r\n|[\n\r\x85\u2028\u2029]", text)


def odd_line(lines: list[str], first: int, last: int) -> int | None:
    """The index of the last of these lines that has a look-alike of a space or colon where it counts."""
    found = [number for number, line in enumerate(lines[first : last + 1], first) if _LOOKALIKE.match(line)]
    return found[-1] if found else None


def _explain(error: yaml.MarkedYAMLError, text: str, name: str) -> str:
    problem = error.problem or "unreadable"
    began_earlier = "end of stream" in problem or "expected ':'" in problem
    mark = (error.context_mark if began_earlier else None) or error.problem_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    lines = lines_of(text)
    if (odd := odd_line(lines, max(0, line - 3), line)) is not None:  # YAML may only trip over the next key
        return f"{name}:{odd + 1}: not valid YAML. {RETYPE}"
    source = "".join(lines[line : line + 1])
    signs = {"tab": "\t" in source[: column + 1], "no-break": "\xa0" in source, "fence": source[:3] == "```"}
    clue = next((word for word, is_there in signs.items() if is_there), problem)
    remedy = next((remedy for word, remedy in _REMEDIES.items() if word in clue), _QUOTE)
    return f"{name}:{line + 1}:{column + 1}: not valid YAML: {problem}. {remedy}"
