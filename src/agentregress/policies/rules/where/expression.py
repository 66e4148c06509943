"""Compile and evaluate an expression. Whatever could never work is refused here, with the remedy."""

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

import cel
from cel.stdlib import STDLIB_FUNCTIONS

from agentregress.errors import suggest
from agentregress.files.yaml_reader import BadValue
from agentregress.policies.rules.where.operators import OPERATORS, SEARCHES, as_index, date
from agentregress.policies.rules.where.reads import HISTORIES, VARIABLES, Reads, Source
from agentregress.policies.rules.where.tree import ARITHMETIC, LITERALS, MACROS, Node, comments, parse
from agentregress.text import patterns
from agentregress.words import clip

logging.getLogger("cel").setLevel(logging.CRITICAL)  # it logs each error that it also raises

_MAX_LENGTH = 4000
_MAX_RANGE = 10_000
_TYPES = "int uint double string bytes bool list map null_type type".split()
_GIVE_WHOLE = (
    "size int indexOf getFullYear getMonth getDate getDayOfMonth getDayOfWeek getDayOfYear getHours "
    "getMinutes getSeconds getMilliseconds"
).split()
_BUILT_IN = "has contains startsWith endsWith matches uint double string bytes type dyn timestamp duration"
_EXTENSIONS = (
    "min max lowerAscii upperAscii trim split join replace substring flatten distinct sort "
    "math.abs math.round math.floor math.ceil"
)


def _range(end: float) -> list[int]:
    """Bounded, since nothing can stop an evaluation and `end` may come from a model's arguments."""
    if end > _MAX_RANGE:
        raise ValueError(end)
    return list(range(as_index(end)))


_ADDED: dict[str, Callable[..., Any]] = {
    **{name: STDLIB_FUNCTIONS[name] for name in _EXTENSIONS.split()},
    "sum": lambda numbers: float(STDLIB_FUNCTIONS["sum"](numbers)),  # also when there are none
    "lists.range": _range,
    "date": date,
    **SEARCHES,
}
# What an expression is rewritten to call in place of the library's own. Its `size` counts a text's bytes.
_OPERATOR_NAMES = {op: f"operator{place}_" for place, op in enumerate(OPERATORS)}
_OWN: dict[str, Callable[..., Any]] = {
    **{_OPERATOR_NAMES[op]: function for op, function in OPERATORS.items()},
    "index_": as_index,
    "size_": len,
}
_FUNCTIONS = {*_GIVE_WHOLE, *_BUILT_IN.split(), *_ADDED, *HISTORIES, "latest"}
_DURATION = re.compile(r"-?(\d+(\.\d+)?(h|ms|us|ns|m|s))+|0")  # the library reads '1h 30m' as '1h'
_FORMATS = {
    "duration": "Write it in h, m or s with no spaces, such as duration('720h') for 30 days.",
    "timestamp": "Write it like date('2026-03-01').",
    "date": "Write it like date('2026-03-01') or date('2026-03-01T09:00Z').",
}
# What people write who know Python, SQL or JavaScript.
_SLIPS = {
    r"\bnot\s+in\b": "Write !(a in b) for 'not in'.",
    r"(?i)\b(and|or|not)\b": "Write && for 'and', || for 'or' and ! for 'not'.",
    r"(?<![<>=!])=(?![=>])|[=!]==": "Compare with == or !=.",
    r"=>|\b(for|lambda)\b": "Go through a list with list.exists(x, ...) or list.all(x, ...).",
    r"\.\?|\?\.": "Test for a field with has(a.b).",
    r"\\": r"In a string, double the backslash, or write r'\d'.",
}
_INSTEAD = {
    "len": "size(x)",
    "length": "size(x)",
    "any": "list.exists(x, ...)",
    "some": "list.exists(x, ...)",
    "lower": "lowerAscii()",
    "abs": "math.abs(x)",
    "round": "math.round(x)",
    "float": "double(x)",
    "str": "string(x)",
    "last": "list.latest(), which keeps only the last item",
    "now": "now, with no brackets",
    "True": "true",
    "False": "false",
    "None": "null",
    "arguments": "args",
    **{name: f"{name}('tool')" for name in HISTORIES},
    **{name: f"list.{name}(x, ...)" for name in MACROS},
}


class Expression:
    """Get one from `compiled`. Safe to share between threads."""

    def __init__(self, source: str) -> None:
        self.tree = _checked_tree(source)
        self.reads = Reads(self.tree, _string)
        if unknown := [name for name in self.reads.unknown if name not in _TYPES]:
            remedy = _remedy(unknown[0], VARIABLES)
            raise ValueError(
                f"unknown name '{unknown[0]}'. {remedy} An argument is args.NAME, and text needs quotes."
            )
        self.sources = list(self.reads.shapes)
        self._variables = {
            one: f"_{place}" if one.tool else one.name for place, one in enumerate(self.sources)
        }
        code = self._code(self.tree)
        self._functions = {name: one for name, one in (_ADDED | _OWN).items() if name in code}
        self._programs: dict[Node, cel.Program] = {}

    def names(self, *names: str) -> bool:
        """Whether it uses any of these variables, or of `results` and `calls`."""
        return any(source.name in names for source in self.sources)

    def tools(self, history: str) -> list[str]:
        """The patterns that it gives to `results`, or to `calls`."""
        return [source.tool for source in self.sources if source.name == history]

    def could_change(self, value: bool, source: Source) -> bool:
        """Whether more results or calls of `source` might turn `value` into its opposite."""
        return not self.reads.effects.get(source, set()) <= {1 if value else -1}

    def context(self, values: Mapping[Source, Any]) -> cel.Context:
        return cel.Context(
            {self._variables[source]: value for source, value in values.items()}, self._functions
        )

    def evaluate(self, node: Node, context: cel.Context) -> Any:
        """The value of the tree or of a part of it. The library raises errors of many types."""
        if node not in self._programs:
            self._programs[node] = cel.compile(self._code(node))
        return self._programs[node].execute(context)

    def _code(self, node: Node) -> str:
        """What the library runs for a node."""
        if node.op == "call" and node.name in HISTORIES:
            return self._variables[Source(node.name, _string(node.parts[0]))]
        if node.op == "call" and node.name == "latest":
            return f"[{self._code(node.parts[0])}].map(all_, all_ == [] ? [] : [all_[size(all_) - 1]])[0]"
        if node.op == "call" and node.name == "size":
            return f"size_({', '.join(map(self._code, node.parts))})"
        if node.op in OPERATORS:
            return f"{_OPERATOR_NAMES[node.op]}({', '.join(map(self._code, node.parts))})"
        if node.op == "index" and (key := node.parts[1]).op not in LITERALS:
            return node.rewritten(
                lambda part: f"index_({self._code(part)})" if part is key else self._code(part)
            )
        return node.rewritten(self._code)


@lru_cache(maxsize=1024)
def compiled(source: str) -> Expression:
    """Raises a `ValueError` that says what is wrong and what to do."""
    try:
        return Expression(source)
    except ValueError as error:
        raise BadValue("where", str(error)) from None
    except RecursionError:
        raise BadValue("where", "it is nested too deeply. Split it with 'any' or 'all'.") from None


def _string(node: Node) -> str:
    return _constant(node.source)


@lru_cache(maxsize=4096)
def _constant(source: str) -> str:
    return str(cel.evaluate(source))


def _checked_tree(source: str) -> Node:
    if len(source) > _MAX_LENGTH:
        raise ValueError(f"it is over {_MAX_LENGTH:,} characters. Split it with 'any' or 'all'.")
    if problem := _syntax_problem(source):
        raise ValueError(problem)
    if any(re.search(r"&&|\|\|", comment) for comment in comments(source)):
        raise ValueError("a // comment hides an && or ||. Start the block with | so that it keeps its lines.")
    tree = parse(source)
    for node in tree.walk():
        if node.op == "macro" and (not node.variable or len(node.parts) > 2 + (node.name == "map")):
            raise ValueError(
                f"write {node.name}(x, ...) with one variable. Over a map m it is the key: use m[x]."
            )
        if node.op == "call":
            _check_call(node)
    is_value = tree.op in (*ARITHMETIC, *LITERALS, "list", "map", "negative") and tree.name not in (
        "true",
        "false",
    )
    gives_value = tree.op in ("call", "macro") and tree.name in (
        *HISTORIES,
        *_GIVE_WHOLE,
        "filter",
        "map",
        "latest",
    )
    if is_value or gives_value:
        raise ValueError(
            f"`{clip(str(tree), 60)}` is not true or false. Compare it, as in args.amount > 100."
        )
    return tree


def _syntax_problem(source: str) -> str | None:
    try:
        cel.compile(source)
    except ValueError as error:
        places = re.findall(r"<input>:(\d+):(\d+):", str(error))
        line, column = map(int, places[0]) if places else (1, 1)
        rest = "\n".join(source.split("\n")[line - 1 :])[max(column - 1, 0) :].strip()
        fault = f"cannot be read from `{clip(rest, 40)}` on" if rest else "ends too soon"
        code = re.sub(r"""(['"])[^'"\\]*\1""", "''", source)
        remedy = next((advice for slip, advice in _SLIPS.items() if re.search(slip, code)), None)
        return f"the expression {fault}. {remedy or 'Check its brackets, quotes and operators.'}"
    return None


def _check_call(node: Node) -> None:
    name, last = node.name, node.parts[-1] if node.parts else node
    if name not in _FUNCTIONS:
        raise ValueError(f"unknown function '{name}'. {_remedy(name, sorted({*_FUNCTIONS, *MACROS}))}")
    if name == "latest" and len(node.parts) != 1:
        raise ValueError("latest() takes no arguments. Write results('get_order').latest().exists(o, ...).")
    if name == "duration" and last.op == "string" and not _DURATION.fullmatch(_string(last)):
        raise ValueError(f"duration({clip(last.source, 60)}) is not valid. {_FORMATS[name]}")
    if name in HISTORIES:
        if len(node.parts) != 1 or last.op != "string" or not _string(last):
            raise ValueError(f"{name}() takes a tool's name in quotes, as in {name}('get_order').")
        patterns.check("tool_call", _string(last))
    elif last.op == "string" and (name in _FORMATS or name == "matches"):
        try:
            cel.evaluate(f"''.matches({last.source})" if name == "matches" else node.source, _ADDED)
        except Exception:
            remedy = _FORMATS.get(name, "Put a backslash before a literal bracket, and use no look-around.")
            raise ValueError(f"{name}({clip(last.source, 60)}) is not valid. {remedy}") from None


def _remedy(name: str, known: Iterable[str]) -> str:
    return f"Write {_INSTEAD[name]}." if name in _INSTEAD else suggest(name, known)
