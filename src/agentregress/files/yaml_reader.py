"""Read YAML into msgspec structs, so that every mistake gets a file, a line and a remedy.

The struct's annotations drive the reading. A text field therefore keeps the characters that were typed:
`007`, `1.10` and `no` stay what they are. A `ValueError` from `__post_init__` is reported at the struct's
place, so write its message for the user.
"""

import logging
import math
import re
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple, NoReturn, TypeVar, cast

import msgspec
import yaml
from msgspec import inspect as types

from agentregress.errors import InputError, closest, suggest
from agentregress.files.disk import read_text
from agentregress.files.yaml_nodes import IN_CURLY_QUOTES, RETYPE, compose, lines_of, odd_line, plain_value
from agentregress.times import as_utc
from agentregress.words import clip

T = TypeVar("T")
Text = Annotated[str, msgspec.Meta(min_length=1)]
log = logging.getLogger(__name__)

_LISTS = (types.ListType, types.VarTupleType)
_IGNORED = "It is ignored; start it with 'x-' to keep it without this warning."
_DESCRIPTIONS = {
    types.DictType: "'name: value' pairs",
    types.BoolType: "true or false",
    types.DateTimeType: "a time such as 2026-03-01T09:00:00Z",
}


class BadValue(ValueError):
    """Raised by `__post_init__` to have a mistake reported at the line of one key."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")
        self.key = key


class Place(NamedTuple):
    file: str
    line: int | None = None  # from 1

    def __str__(self) -> str:
        return self.file if self.line is None else f"{self.file}:{self.line}"


class Section(msgspec.Struct, kw_only=True, omit_defaults=True, dict=True):
    """A mapping in a file that people edit. An unknown key is an error."""

    # Files written for agentregress 0.1 may carry keys of their own, which it ignored. A section that sets
    # this only warns about them, unless they look like a misspelling.
    tolerates_foreign_keys: ClassVar[bool] = False
    # For a section with a `format` key: the newest one that this release reads, and the keys that came after
    # the first. Text under such a key, or one like it, may be a note in an older file, and is tolerated.
    newest_format: ClassVar[int | None] = None
    later_keys: ClassVar[frozenset[str]] = frozenset()

    @property
    def location(self) -> Place | None:
        """None unless the section was read from a file."""
        return vars(self).get("_place")

    @property
    def place(self) -> str:
        """`location` as `file:line`, for messages; else empty."""
        return str(self.location or "")


def read_yaml(path: Path, shape: type[T]) -> T:
    return parse_yaml(read_text(path), shape, str(path))


def parse_yaml(text: str, shape: type[T], name: str, *, with_lines: bool = True) -> T:
    """`text` as one `shape`. An empty text is an empty mapping.

    Turn `with_lines` off for a text that the user has never seen, so that messages name no line of it.
    """
    documents = compose(text, name) or compose("{}", name)
    reader = Reader(name, text, with_lines=with_lines)
    if len(documents) > 1:
        reader.fail(documents[1], "", "a second YAML document starts here. Keep one per file.")
    return cast(T, reader.read(documents[0], type_info(cast(Any, shape)), ""))


@cache
def type_info(shape: Any) -> types.Type:
    return types.type_info(shape)


def field_names(shape: Any) -> set[str]:
    """The keys of a struct, or of the structs in a list."""
    kind = _bare(type_info(shape))
    kind = _bare(kind.item_type) if isinstance(kind, types.ListType) else kind
    return {field.encode_name for field in kind.fields} if isinstance(kind, types.StructType) else set()


def _bare(kind: types.Type) -> types.Type:
    return _bare(kind.type) if isinstance(kind, types.Metadata) else kind


def _choices(kind: types.Type) -> list[types.Type]:
    kind = _bare(kind)
    return [_bare(one) for one in kind.types] if isinstance(kind, types.UnionType) else [kind]


def _is_null(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and plain_value(node.value) is None


def _describe(kind: types.Type) -> str:
    if isinstance(kind, _LISTS):
        return "a list, with '- ' before each item"
    if isinstance(kind, types.StructType):
        return f"keys such as {', '.join(field.encode_name + ':' for field in kind.fields[:3])}"
    if isinstance(kind, types.IntType | types.FloatType):
        bounds = ((kind.gt, "above"), (kind.ge, "of at least"), (kind.lt, "below"), (kind.le, "at most"))
        limits = " and ".join(f"{words} {bound:,}" for bound, words in bounds if bound is not None)
        return f"{'a whole number' if isinstance(kind, types.IntType) else 'a number'} {limits}".strip()
    if isinstance(kind, types.LiteralType):
        return f"one of {', '.join(map(str, kind.values))}"
    return _DESCRIPTIONS.get(type(kind), "text")


class Reader:
    """Reads the nodes of one file. `owner`, such as "policy 'polite'", and `label` are for messages."""

    def __init__(self, name: str, text: str, *, with_lines: bool = True) -> None:
        self.name, self._with_lines = name, with_lines
        self.lines = lines_of(text)

    def place(self, node: yaml.Node) -> Place:
        return Place(self.name, node.start_mark.line + 1 if self._with_lines else None)

    def message(self, node: yaml.Node, owner: str, problem: str) -> str:
        return ": ".join(filter(None, (str(self.place(node)), owner, problem)))

    def check_spaces(self, node: yaml.Node, owner: str) -> None:
        """For a key or value that makes no sense as it stands: refuse it if pasted spaces are the cause."""
        line = node.start_mark.line
        if isinstance(node, yaml.ScalarNode) and odd_line(self.lines, line, line) is not None:
            self.fail(node, owner, RETYPE)

    def fail(self, node: yaml.Node, owner: str, problem: str) -> NoReturn:
        raise InputError(self.message(node, owner, problem))

    def pairs(self, node: yaml.Node, owner: str) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        if not isinstance(node, yaml.MappingNode):
            self.fail(node, owner, "only 'name: value' pairs can be merged with '<<'.")
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.fail(key, owner, "a key must be plain text. Put text that starts with '{' in quotes.")
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self.pairs(source, owner) | merged
            elif key.value in own:
                first = own[key.value][0].start_mark.line + 1
                remedy = "Remove one, or start a new list item with '- '."
                self.fail(key, owner, f"key '{key.value}' is repeated (first on line {first}). {remedy}")
            else:
                own[key.value] = (key, value)
        return merged | own

    def read(self, node: yaml.Node, kind: types.Type, owner: str, label: str = "the file") -> Any:
        choices = _choices(kind)
        if isinstance(choices[0], types.AnyType):
            return self.untyped(node, owner)
        if _is_null(node) and any(isinstance(choice, types.NoneType) for choice in choices):
            return None
        choices = [choice for choice in choices if not isinstance(choice, types.NoneType)]
        for choice in choices:
            if isinstance(node, yaml.MappingNode) and isinstance(choice, types.StructType):
                return self.struct(node, choice, owner)
            if isinstance(node, yaml.MappingNode) and isinstance(choice, types.DictType):
                pairs = self.pairs(node, owner).items()
                return {key: self.read(value, choice.value_type, owner, key) for key, (_, value) in pairs}
            if isinstance(node, yaml.SequenceNode) and isinstance(choice, _LISTS):
                items = [
                    self.read(item, choice.item_type, owner, f"an item of {label}") for item in node.value
                ]
                return items if isinstance(choice, types.ListType) else tuple(items)
        if isinstance(node, yaml.ScalarNode):
            # Text accepts anything, so it is tried last.
            for choice in sorted(choices, key=lambda choice: isinstance(choice, types.StrType)):
                if (value := self.scalar(node, choice, owner, label)) is not None:
                    return value
            self.check_spaces(node, owner)
            found = f"not '{clip(node.value, 60)}'." if node.value else "but it is empty."
        else:
            found = f"not a {'list' if isinstance(node, yaml.SequenceNode) else 'mapping'}."
            if any(isinstance(choice, types.StrType) for choice in choices):
                found += " Put text that contains ': ' or starts with a bracket in quotes."
        expected = " or ".join(map(_describe, choices))
        raise InputError(self.message(node, owner, f"{label} must be {expected}, {found}"))

    def scalar(self, node: yaml.ScalarNode, kind: types.Type, owner: str, label: str) -> Any:
        """The node's value as `kind`, or None if it is not one."""
        text: str = node.value
        if isinstance(kind, types.StrType):
            self.check_whole(node, owner)
            if not node.style and IN_CURLY_QUOTES.fullmatch(text):
                problem = f"the curly quotes in {clip(text, 60)} are part of the text. Use straight ones."
                log.warning("%s", self.message(node, owner, problem))
            return None if kind.min_length and not text.strip() else text
        if isinstance(kind, types.BoolType):
            return {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}.get(
                text.strip().lower()
            )
        if isinstance(kind, types.LiteralType):
            values = {str(value).lower(): value for value in kind.values}
            if text.strip().lower() not in values:
                self.fail(node, owner, f"unknown {label} '{text}'. {suggest(text, values)}")
            return values[text.strip().lower()]
        if isinstance(kind, types.IntType | types.FloatType):
            return _number(text, kind)
        if isinstance(kind, types.DateTimeType):
            with suppress(ValueError, OverflowError):
                return as_utc(datetime.fromisoformat(text.strip()))
        return None

    def check_whole(self, node: yaml.ScalarNode, owner: str) -> None:
        """YAML takes `!word` for a tag and ` #123` for a comment, which cuts text without a sign."""
        start = "".join(self.lines[node.start_mark.line : node.start_mark.line + 1])[node.start_mark.column :]
        tag = "!" if start[:2].rstrip() == "!" else node.tag  # the parser drops a lone one
        if not tag.startswith("tag:yaml.org") and tag != "?":
            self.fail(node, owner, f"YAML reads '{tag}' as a tag. Put the text in quotes.")
        rest = "".join(self.lines[node.end_mark.line : node.end_mark.line + 1])[node.end_mark.column :]
        if not node.style and re.match(r" #\w*\d", rest):
            problem = f"YAML drops '{clip(rest, 40)}' as a comment. Put the whole text in quotes."
            self.fail(node, owner, f"{problem} For a comment, add a space after '#'.")

    def untyped(self, node: yaml.Node, owner: str) -> Any:
        if isinstance(node, yaml.MappingNode):
            return {key: self.untyped(value, owner) for key, (_, value) in self.pairs(node, owner).items()}
        if isinstance(node, yaml.SequenceNode):
            return [self.untyped(item, owner) for item in node.value]
        assert isinstance(node, yaml.ScalarNode)
        self.check_whole(node, owner)
        return node.value if node.style else plain_value(node.value)

    def old_notes(self, pairs: dict[str, tuple[yaml.Node, yaml.Node]], cls: Any, owner: str) -> set[str]:
        """The user's own keys that look like those of later formats. Refuses a format that is too new."""
        if (newest := getattr(cls, "newest_format", None)) is None:
            return set()
        texts = {
            name: value.value
            for name, (_, value) in pairs.items()
            if isinstance(value, yaml.ScalarNode) and not _is_null(value)
        }
        if (format := _number(texts.get("format", ""), types.FloatType())) is None:
            notes = (name for name, text in texts.items() if not re.match(r"\d+[-/.]\d", text))  # not times
            return {name for name in notes if closest(name, field_names(cls)) in cls.later_keys}
        if format > newest:
            problem = f"this needs format {format:g}, and this release reads up to {newest}."
            self.fail(pairs["format"][0], owner, f"{problem} Upgrade AgentRegress.")
        return set()

    def struct(self, node: yaml.MappingNode, kind: types.StructType, owner: str) -> Any:
        pairs = self.pairs(node, owner)
        fields = {field.encode_name: field for field in kind.fields}
        if "id" in pairs and isinstance(pairs["id"][1], yaml.ScalarNode):
            owner = f"{kind.cls.__name__.lower()} '{pairs['id'][1].value}'"
        values = {}
        notes = self.old_notes(pairs, kind.cls, owner)
        notes -= {name for name, field in fields.items() if _takes_text(field.type)}
        for name, (key, value) in pairs.items():
            if name in notes:
                problem = self.message(key, owner, f"'{name}' holds text, where no field of that name does.")
                log.warning("%s %s", problem, _IGNORED)
            elif field := fields.get(name):
                if value.value == "" and _is_null(value) and _is_section(field.type):
                    # `langfuse:` with nothing under it asks for the defaults; it does not switch it off.
                    value = yaml.MappingNode("", [], key.start_mark, key.end_mark)
                if field.required or not _is_null(value) or _is_only_text(field.type):
                    values[field.name] = self.read(value, field.type, owner, name)
                else:
                    self.check_whole(cast(yaml.ScalarNode, value), owner)
            elif not name.startswith("x-"):
                self.check_spaces(key, owner)
                problem = self.message(key, owner, f"unknown key '{name}'. {suggest(name, fields)}")
                if closest(name, fields) or not getattr(kind.cls, "tolerates_foreign_keys", False):
                    raise InputError(problem)
                log.warning("%s %s", problem, _IGNORED)
        for name, field in fields.items():
            if field.required and field.name not in values:
                self.fail(node, owner, f"'{name}' is missing. Add it.")
        try:
            made = kind.cls(**values)
        except (ValueError, InputError) as error:
            at = pairs[error.key][0] if isinstance(error, BadValue) and error.key in pairs else node
            self.fail(at, owner, str(error))
        if isinstance(made, Section):
            vars(made)["_place"] = self.place(node)
        return made


def _is_section(kind: types.Type) -> bool:
    return any(isinstance(choice, types.StructType) for choice in _choices(kind))


def _takes_text(kind: types.Type) -> bool:
    return any(isinstance(choice, types.StrType) for choice in _choices(kind))


def _is_only_text(kind: types.Type) -> bool:
    return all(isinstance(choice, types.StrType) for choice in _choices(kind))


def _number(text: str, kind: types.IntType | types.FloatType) -> int | float | None:
    try:
        value = float(text)
    except ValueError:
        return None
    whole = isinstance(kind, types.IntType)
    if (
        not math.isfinite(value)
        or (whole and not value.is_integer())
        or (kind.gt is not None and value <= kind.gt)
        or (kind.ge is not None and value < kind.ge)
        or (kind.lt is not None and value >= kind.lt)
        or (kind.le is not None and value > kind.le)
    ):
        return None
    return int(value) if whole else value
