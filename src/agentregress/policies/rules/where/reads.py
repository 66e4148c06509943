"""Which parts of a conversation an expression reads."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from agentregress.policies.rules.where.tree import Node

VARIABLES = ("args", "result", "text", "now")
HISTORIES = ("results", "calls")
ANY = "*"  # in a path: every item of a list, or every value of a map
_WHOLE = "**"  # ends the path of a value that is used with all that it holds
_MEMBERS = "*in"  # ends that of one which `in` searches: a list's items are used, or a map's keys
_EXACT = 2**53  # a larger whole number is an id, which a double could confuse with its neighbours

Path = tuple[str, ...]
# The fields to keep, each with its own shape. None keeps everything; {} is for a value that need only exist.
Shape = dict[str, "Shape"] | None


class Source(NamedTuple):
    """One of `VARIABLES`, or one of `HISTORIES` with its pattern for the tool's name."""

    name: str
    tool: str = ""


class Read(NamedTuple):
    """`path` leads into one call's arguments or one result. It is empty if no field is named."""

    source: Source
    path: Path


class Reads:
    """`string` gives the value of a string literal."""

    def __init__(self, tree: Node, string: Callable[[Node], str]) -> None:
        self._string = string
        self._paths: dict[Source, set[Path]] = defaultdict(set)
        # For each history, whether more of it could make the expression true (1), false (-1), or either (0).
        self.effects: dict[Source, set[int]] = defaultdict(set)
        self.unknown: list[str] = []  # variables
        self.compared: dict[Read, set[str]] = defaultdict(set)  # the texts that a value is tested to equal
        self._use(self._visit(tree, {}, 1))
        self.shapes = {source: _shape(paths) for source, paths in self._paths.items()}

    def __iter__(self) -> Iterator[Read]:
        """The longest paths only."""
        for source, paths in self._paths.items():
            named = {tuple(step for step in path if step not in (_WHOLE, _MEMBERS)) for path in paths}
            for path in sorted(named - {one[:end] for one in named for end in range(len(one))}):
                yield _in_one_call(source, path)

    def _compare(self, values: list[Read], others: Iterable[Node]) -> None:
        for text in (self._string(one) for one in others if one.op == "string"):
            for value in values:
                self.compared[_in_one_call(*value)].add(text)
        self._use(values)

    def _step(self, values: list[Read], step: str) -> list[Read]:
        for source, path in values:
            self._paths[source].add((*path, step))
        return [Read(source, (*path, step)) for source, path in values]

    def _use(self, values: list[Read]) -> None:
        self._step(values, _WHOLE)

    def _visit(self, node: Node, bound: Mapping[str, list[Read]], effect: int = 0) -> list[Read]:
        """Notes what `node` reads, and returns the recorded values that it may stand for."""
        op, name, parts = node.op, node.name, node.parts
        if op == "name":
            if name not in bound and name not in VARIABLES:
                self.unknown.append(name)
            return bound.get(name, [Read(Source(name), ())] if name in VARIABLES else [])
        if op == "call" and name in HISTORIES:
            source = Source(name, self._string(parts[0]))
            self.effects[source].add(effect)
            return [Read(source, ())]
        if op == "macro":
            return self._macro(node, bound, effect)
        if op == "field":
            return self._step(self._visit(parts[0], bound), name)
        if op == "index":
            self._use(self._visit(parts[1], bound))
            step = self._string(parts[1]) if parts[1].op == "string" else ANY
            return self._step(self._visit(parts[0], bound), ANY if step in (_WHOLE, _MEMBERS) else step)
        if op in ("==", "!="):
            for one, other in (parts, parts[::-1]):
                self._compare(self._visit(one, bound), [other])
            return []
        if op == "in":
            self._compare(self._visit(parts[0], bound), parts[1].parts if parts[1].op == "list" else ())
            self._step(self._visit(parts[1], bound), _MEMBERS)
            return []
        if op == "call" and name == "latest":
            values = self._visit(parts[0], bound)
            self._step(values, ANY)
            return values
        if op == "call" and name in ("size", "has") and len(parts) == 1:
            values = self._visit(parts[0], bound)
            self._step(values if name == "size" else [], ANY)
            return []
        for part in parts:
            self._use(self._visit(part, bound, {"!": -effect, "&&": effect, "||": effect}.get(op, 0)))
        return []

    def _macro(self, node: Node, bound: Mapping[str, list[Read]], effect: int) -> list[Read]:
        over, *bodies = node.parts
        direction = {"exists": effect, "filter": effect, "all": -effect}.get(node.name, 0)
        values = self._visit(over, bound, direction)
        inner = {**bound, node.variable: self._step(values, ANY)}
        for body in bodies:
            self._use(self._visit(body, inner, effect if direction else 0))
        return values if node.name == "filter" else []


def _in_one_call(source: Source, path: Path) -> Read:
    return Read(source, path[1:] if source.name in HISTORIES else path)


def _shape(paths: set[Path]) -> Shape:
    steps = {path[0] for path in paths if path}
    if _WHOLE in steps or (steps & {ANY, _MEMBERS} and steps - {ANY, _MEMBERS}):
        return None
    return {step: _shape({path[1:] for path in paths if path[:1] == (step,)}) for step in steps}


def cut(value: Any, shape: Shape) -> Any:
    """JSON data with only the fields in `shape`, and its numbers as doubles.

    Handing a value to the library costs far more than evaluating with it, so it gets only what is read.
    """
    kind = type(value)
    if kind is str:  # the library refuses half an emoji, which text from a Python agent may hold
        return value if value.isascii() else value.encode(errors="replace").decode()
    if kind is dict:
        if shape is None:
            return {key: cut(item, None) for key, item in value.items()}
        if ANY in shape or _MEMBERS in shape:
            inner = shape.get(ANY, {})
            return (
                dict.fromkeys(value)
                if inner == {}
                else {key: cut(item, inner) for key, item in value.items()}
            )
        return {key: cut(value[key], inner) for key, inner in shape.items() if key in value}
    if kind is list:
        inner = None if shape is None or _MEMBERS in shape else shape.get(ANY, {})
        return [None] * len(value) if inner == {} else [cut(item, inner) for item in value]
    if kind is int and -_EXACT <= value <= _EXACT:
        return float(value)
    return str(value) if kind is int and not -(2**63) <= value < 2**64 else value
