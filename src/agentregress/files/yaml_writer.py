"""Write YAML that reads as if a person wrote it, and that reads back exactly."""

import re
from typing import Any

import msgspec
import yaml

from agentregress.files.yaml_nodes import IN_CURLY_QUOTES, plain_value

_WIDTH = 110
_SHORT = 72
_SAFE_IN_BLOCK = re.compile(r"[^\x00-\x09\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff]*")
_ODD_BREAK = re.compile("[\n\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    style = None
    if "\n" in text and _SAFE_IN_BLOCK.fullmatch(text):
        style = "|"
    elif _ODD_BREAK.search(text) or IN_CURLY_QUOTES.fullmatch(text) or not isinstance(plain_value(text), str):
        style = '"'
    elif "'" in text and not dumper.analyze_scalar(text).allow_block_plain:
        style = '"'  # reads better than doubled apostrophes
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


class _CompactDumper(_Dumper):
    def serialize(self, node: yaml.Node) -> None:
        for _, top in node.value:
            for child in _children(top):
                _put_on_one_line(child)
        super().serialize(node)


def _children(node: yaml.Node) -> list[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return [value for _, value in node.value]
    return node.value if isinstance(node, yaml.SequenceNode) else []


def _put_on_one_line(node: yaml.Node, is_item: bool = False) -> None:
    """Gives the flow style to short lists and mappings of single words. Sentences keep their own lines."""
    children = _children(node)
    if isinstance(node, yaml.CollectionNode) and all(isinstance(one, yaml.ScalarNode) for one in children):
        keys = [key for key, _ in node.value] if isinstance(node, yaml.MappingNode) else []
        is_short = sum(len(one.value) + 2 for one in [*keys, *children]) <= _SHORT
        is_words = all(len(one.value.split()) <= 2 and "\n" not in one.value for one in children)
        node.flow_style = is_short and is_words and not (is_item and len(keys) == 1)
    for child in children:
        _put_on_one_line(child, isinstance(node, yaml.SequenceNode))


def to_yaml(value: Any, *, compact: bool = False) -> str:
    """Structs, dicts and lists as YAML, with keys in their own order. The same value gives the same bytes.

    `compact`, for a mapping, puts the short lists and mappings deeper in it on one line each.
    """
    plain = msgspec.json.decode(msgspec.json.encode(value))
    dumper = _CompactDumper if compact else _Dumper
    return yaml.dump(plain, Dumper=dumper, sort_keys=False, allow_unicode=True, width=_WIDTH)
