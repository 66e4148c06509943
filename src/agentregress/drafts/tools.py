"""Describe the tools of some conversations: their arguments, their results' fields, and typical values."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import msgspec

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation, as_data, as_text
from agentregress.masking.masker import Masker
from agentregress.policies.rules.events import Events
from agentregress.words import clip, count

_USES_READ = 300  # of each tool
_MOST_CHOICES = 12  # a field with more values is no enumeration
_ITEMS_READ = 40  # of a list
_LINES = 1_200  # shared among the tools
_FEWEST_FIELDS = 15  # shown for a tool's arguments, and for its result, however many tools there are
_DEEPEST = 8
_ID_KEY = re.compile(r"\d{3}|@|^\d+$|[-#/:]\d")
_TYPES = {str: "text", int: "number", float: "number", bool: "boolean", list: "list", dict: "object"}
_ANY_KEY, _ITEM = "*", "[]"


@dataclass
class _Shape:
    """All that stood at one place in the data. Each value and key has a conversation that held it."""

    seen: int = 0
    types: Counter[str] = field(default_factory=Counter)
    values: dict[Any, Conversation] = field(default_factory=dict)
    keys: dict[str, Conversation] = field(default_factory=dict)
    below: dict[str, "_Shape"] = field(default_factory=dict)

    def add(self, value: Any, source: Conversation, depth: int = 0) -> None:
        self.seen += 1
        self.types[_TYPES.get(type(value), "null")] += 1
        if isinstance(value, list):
            for item in value[:_ITEMS_READ] if depth < _DEEPEST else ():
                self.below.setdefault(_ITEM, _Shape()).add(item, source, depth + 1)
        elif isinstance(value, dict):
            for key, item in value.items() if depth < _DEEPEST else ():
                self.keys.setdefault(key, source)
                name = _ANY_KEY if _ID_KEY.search(key) else key
                self.below.setdefault(name, _Shape()).add(item, source, depth + 1)
        elif value is not None and len(self.values) <= _MOST_CHOICES:
            self.values.setdefault(value, source)

    def include(self, other: "_Shape") -> None:
        self.seen += other.seen
        self.types += other.types
        self.values, self.keys = other.values | self.values, other.keys | self.keys
        for name, shape in other.below.items():
            self.below.setdefault(name, _Shape()).include(shape)

    def fields(self) -> dict[str, "_Shape"]:
        """`below`; but where each object has only a few of many keys, one shape for them all."""
        times, objects = [shape.seen for shape in self.below.values()], self.types["object"]
        if not objects or sum(times) >= objects * len(times) / 3 or max(times) >= objects:
            return self.below
        table = _Shape()
        for shape in self.below.values():
            table.include(shape)
        return {_ANY_KEY: table}


class Tool(msgspec.Struct):
    """Each line of `arguments` and `result` is a field's path, its types and some of its values."""

    name: str
    calls: int
    arguments: list[str]
    result: list[str]
    errors: list[str]  # examples of failed results


class Catalogue(msgspec.Struct):
    conversations: int
    with_times: int  # in the others, a rule has no `now`
    tools: list[Tool]

    def __str__(self) -> str:
        """For a prompt. It holds no counts, so that a few more conversations do not make a new request."""
        if not self.tools:
            return "No tool call is recorded, so no rule can name a tool. Rules on text are still possible."
        times = "carry their time, so `now` is known"
        if 2 * self.with_times < self.conversations:
            times = "carry no time, so a rule must not use `now`"
        blocks = [f"The recorded conversations {times}."]
        for tool in self.tools:
            lines = [*tool.arguments, *(tool.result or ["result: no successful one is recorded"])]
            lines += [f"a failed result: {as_text([error])[1:-1]}" for error in tool.errors]
            blocks.append("\n  ".join([clip(tool.name), *lines]))
        return "\n\n".join(blocks)


def describe_tools(pages: Iterable[list[Conversation]], masking: MaskingConfig) -> Catalogue:
    """Values are masked as in the digest: a model reads them, and its examples may repeat them."""
    calls: Counter[str] = Counter()
    shapes: defaultdict[tuple[str, str], _Shape] = defaultdict(_Shape)
    total = with_times = 0
    for page in pages:
        total, with_times = total + len(page), with_times + sum(bool(one.started_at) for one in page)
        events = Events(page)
        calls.update({tool: len(rows) for tool, rows in events.uses("tool_call").items()})
        for row in (*events.rows["tool_call"], *events.rows["tool_result"]):
            event = events.all[row]
            side = "args" if event.kind == "tool_call" else "result"
            if event.tool and shapes[event.tool, side].seen < _USES_READ:
                side = "error" if side == "result" and events.has_failed(row) else side
                value = event.text if side == "error" else as_data(event.text)
                shapes[event.tool, side].add(value, page[event.conversation])
    names = sorted({name for name, _ in shapes})
    writer = _Writer(masking, max(_FEWEST_FIELDS, _LINES // max(len(names), 10)))
    tools = [
        Tool(
            name,
            calls[name],
            writer.lines(shapes[name, "args"], "args"),
            writer.lines(shapes[name, "result"], "result"),
            [clip(writer.masked(*one), 120) for one in list(shapes[name, "error"].values.items())[:2]],
        )
        for name in names
    ]
    return Catalogue(total, with_times, tools)


class _Writer:
    def __init__(self, masking: MaskingConfig, most_fields: int) -> None:
        self._masking, self._most_fields = masking, most_fields
        self._maskers: dict[str, Masker] = {}

    def masked(self, value: Any, source: Conversation) -> Any:
        """A name or a number is known to be personal only from the conversation that it stands in."""
        if source.id not in self._maskers:
            self._maskers[source.id] = Masker(
                self._masking, source, use="digest", seed=str(len(self._maskers))
            )
        return self._maskers[source.id].data(value)

    def lines(self, shape: _Shape, path: str) -> list[str]:
        """If there are too many, the deepest are left out."""
        places = list(self._places(shape, path, 0, is_optional=False)) if shape.seen else []
        kept = sorted(sorted(range(len(places)), key=lambda number: places[number][0])[: self._most_fields])
        lines = [self._line(*places[number][1:]) for number in kept]
        return lines + [f"({count(len(places) - len(kept), 'more field')})"] * (len(places) > len(kept))

    def _places(
        self, shape: _Shape, path: str, depth: int, is_optional: bool
    ) -> Iterator[tuple[int, str, _Shape, bool]]:
        fields = shape.fields()
        if is_optional or not fields or _ANY_KEY in fields or len(shape.types) > 1 or _ITEM in fields:
            yield depth, path, shape, is_optional
        for name, inner in sorted(fields.items()):
            is_named = name in shape.keys
            step = name if name == _ITEM else f".{name}"
            if is_named and not (name.isascii() and name.isidentifier()):
                step = f"[{clip(self.masked(name, shape.keys[name]), 60)!r}]"
            is_rare = is_named and inner.seen < shape.types["object"]
            yield from self._places(inner, path + step, depth + 1, is_rare)

    def _line(self, path: str, shape: _Shape, is_optional: bool) -> str:
        line = f"{path}: {' or '.join(sorted(shape.types))}{', sometimes absent' * is_optional}"
        if _ANY_KEY in (fields := shape.fields()):
            keys = [pair for pair in shape.keys.items() if pair[0] not in fields]
            return f"{line} whose keys are data, such as {self._listed(keys[:2])}"
        values = [pair for pair in shape.values.items() if not isinstance(pair[0], bool)]
        if not values:
            return line
        has_digits = any(_ID_KEY.search(str(value)) or not isinstance(value, str) for value, _ in values)
        if len(values) <= _MOST_CHOICES and not has_digits and shape.seen >= 2 * len(values):
            return f"{line}, seen only as {self._listed(values)}"
        # One of each form first, so that ids of several kinds all show.
        forms = {re.sub(r"\d+", "0", str(value)): (value, source) for value, source in reversed(values)}
        by_age = [pair for pair in values if any(pair[0] == value for value, _ in forms.values())]
        return f"{line}, such as {self._listed(by_age[:3])}"

    def _listed(self, values: list[tuple[Any, Conversation]]) -> str:
        shown = (self.masked(*pair) for pair in values)
        texts = (as_text([clip(one, 60) if isinstance(one, str) else one])[1:-1] for one in shown)
        return ", ".join(sorted(set(texts)))
