"""The syntax tree of an expression that the CEL library has accepted. The library does not expose its own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in")
ARITHMETIC = ("+", "-", "*", "/", "%")
MACROS = ("exists", "all", "exists_one", "existsOne", "filter", "map")
_LEVELS = (("||",), ("&&",), COMPARISONS, ("+", "-"), ("*", "/", "%"))  # loosest first
_NAMESPACES = ("math", "sets", "lists")
_TOKEN = re.compile(
    r'''(?P<comment>//[^\n]*)
    | (?P<string>[bB]?[rR](?P<raw>"""|\'\'\'|["']).*?(?P=raw)
               | [bB]?(?P<quote>"""|\'\'\'|["'])(?:\\.|[^\\])*?(?P=quote))
    | (?P<double>\d*\.\d+(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)
    | (?P<int>(?:0x[0-9a-fA-F]+|\d+)[uU]?)
    | (?P<constant>(?:true|false|null)\b)
    | (?P<name>\w+)
    | (?P<sign>&&|\|\||[<>=!]=|\S)''',
    re.VERBOSE | re.DOTALL,
)
LITERALS = ("string", "double", "int", "constant")


@dataclass(frozen=True, eq=False)
class Node:
    """`op` is an operator, one of `LITERALS`, or name, field, index, call, macro, list, map or negative.

    A method's receiver is its first part. A macro's parts are what it goes through, and its bodies.
    """

    op: str
    source: str
    start: int
    parts: tuple["Node", ...] = ()
    name: str = ""  # of a variable, field, function or macro
    variable: str = ""  # that a macro binds

    def walk(self) -> Iterator["Node"]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def rewritten(self, rewrite: Callable[["Node"], str]) -> str:
        """The source, with each part replaced by what `rewrite` makes of it."""
        pieces, done = [], 0
        for part in self.parts:
            pieces += [self.source[done : part.start - self.start], rewrite(part)]
            done = part.start - self.start + len(part.source)
        return "".join([*pieces, self.source[done:]])

    def __str__(self) -> str:
        return " ".join(self.source.split())


def comments(source: str) -> list[str]:
    return [token[0] for token in _TOKEN.finditer(source) if token.lastgroup == "comment"]


def parse(source: str) -> Node:
    parser = _Parser(source)
    tree = parser.conditional()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, source: str) -> None:
        self._source = source
        self._tokens = [token for token in _TOKEN.finditer(source) if token.lastgroup != "comment"]
        self._at = 0

    def _peek(self) -> str:
        return self._tokens[self._at][0] if self._at < len(self._tokens) else ""

    def _take(self, *wanted: str) -> str | None:
        if (text := self._peek()) not in wanted:
            return None
        self._at += 1
        return text

    def expect(self, text: str) -> None:
        if self._take(text) is None:
            raise ValueError(f"'{self._peek()}' is not supported at that place. Remove it.")

    def _node(self, op: str, first: int, *parts: Node, name: str = "", variable: str = "") -> Node:
        start, end = self._tokens[first].start(), self._tokens[self._at - 1].end()
        return Node(op, self._source[start:end], start, parts, name, variable)

    def conditional(self) -> Node:
        first, condition = self._at, self._binary(0)
        if not self._take("?"):
            return condition
        then = self._binary(0)
        self.expect(":")
        return self._node("?", first, condition, then, self.conditional())

    def _binary(self, level: int) -> Node:
        if level == len(_LEVELS):
            return self._unary()
        first, left = self._at, self._binary(level + 1)
        while op := self._take(*_LEVELS[level]):
            operands = left.parts if op in ("&&", "||") and left.op == op else (left,)
            left = self._node(op, first, *operands, self._binary(level + 1))
        return left

    def _unary(self) -> Node:
        first = self._at
        if op := self._take("!", "-"):
            return self._node("!" if op == "!" else "negative", first, self._unary())
        node = self._primary()
        while op := self._take(".", "["):
            node = (
                self._member(node, first) if op == "." else self._node("index", first, node, *self._list("]"))
            )
        return node

    def _member(self, owner: Node, first: int) -> Node:
        name = self._peek()
        self._at += 1
        if not self._take("("):
            return self._node("field", first, owner, name=name)
        arguments = self._list(")")
        if name in MACROS and len(arguments) > 1:
            return self._node("macro", first, owner, *arguments[1:], name=name, variable=arguments[0].name)
        if owner.op == "name" and owner.name in _NAMESPACES:
            return self._node("call", first, *arguments, name=f"{owner.name}.{name}")
        return self._node("call", first, owner, *arguments, name=name)

    def _primary(self) -> Node:
        first = self._at
        if self._take("("):
            inner = self.conditional()
            self.expect(")")
            return inner
        if opening := self._take("[", "{"):
            op, closing = ("list", "]") if opening == "[" else ("map", "}")
            return self._node(op, first, *self._list(closing))
        token = self._tokens[first]
        if token.lastgroup == "sign":
            self.expect("")
        self._at += 1
        if token.lastgroup == "name" and self._take("("):
            return self._node("call", first, *self._list(")"), name=token[0])
        return self._node(str(token.lastgroup), first, name=token[0])

    def _list(self, closing: str) -> list[Node]:
        """A map's keys and values take turns."""
        items = []
        while not self._take(closing):
            items.append(self.conditional())
            self._take(",", ":")
        return items
