"""Write YAML that reads as if a person wrote it, and that reads back exactly."""

import re
from typing import Any

import msgspec
import yaml

from agentregress.files.yaml_nodes import plain_value

_WIDTH = 110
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
    elif _ODD_BREAK.search(text) or not isinstance(plain_value(text), str):
        style = '"'
    elif "'" in text and not dumper.analyze_scalar(text).allow_block_plain:
        style = '"'  # reads better than doubled apostrophes
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=style)


_Dumper.add_representer(str, _represent_text)


def to_yaml(value: Any) -> str:
    """Structs, dicts and lists as YAML, with keys in their own order. The same value gives the same bytes."""
    plain = msgspec.json.decode(msgspec.json.encode(value))
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_WIDTH)
