"""Find our documents among a folder's YAML files, by their top-level key.

Documents of another kind are passed over, but one that seems meant for us is an error: skipping it would drop
checks in silence.
"""

from collections.abc import Callable, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml

from agentregress.errors import gather
from agentregress.files.disk import read_text, yaml_files
from agentregress.files.yaml_nodes import compose, keys_of
from agentregress.files.yaml_reader import Reader, field_names, type_info


def read_keyed(
    path: Path,
    shapes: dict[str, Any],
    others: Sequence[str] = (),
    is_foreign: Callable[[str], bool] = lambda _: False,
) -> list[tuple[Path, Any]]:
    """The value under each top-level key of `shapes`, in every YAML document at or below `path`.

    `others` names keys of our own that the caller does not want. The mistakes of all files come together.
    `is_foreign` tells from a text that it holds nothing wanted, and need not be parsed.
    """

    def read_file(file: Path) -> list[tuple[Path, Any]]:
        text = read_text(file)
        if is_foreign(text):
            return []
        reader = Reader(str(file), text)
        documents = compose(text, str(file))
        return [(file, value) for node in documents for value in _values(reader, node, shapes, others)]

    return [found for in_file in gather(read_file, yaml_files(path)) for found in in_file]


def _values(reader: Reader, document: yaml.Node, shapes: dict[str, Any], others: Sequence[str]) -> list[Any]:
    ours = {*shapes, *others}
    for node in [key for key, _ in document.value] if isinstance(document, yaml.MappingNode) else [document]:
        reader.check_spaces(node, "")  # or a line that is indented with them would count as another file's
    if not keys_of(document) & ours:
        for name, shape in shapes.items():
            _refuse_lookalike(reader, document, name, field_names(shape))
        return []
    pairs = reader.pairs(document, "")
    values = []
    for name in (name for name in shapes if name in pairs):
        # A field that slipped out to the margin would otherwise be lost.
        for stray in sorted((pairs.keys() & field_names(shapes[name])) - ours):
            reader.fail(pairs[stray][0], "", f"'{stray}' stands outside '{name}'. Indent it.")
        values.append(reader.read(pairs[name][1], type_info(shapes[name]), "", name))
    return values


def _refuse_lookalike(reader: Reader, document: yaml.Node, name: str, fields: set[str]) -> None:
    def fits(node: yaml.Node) -> bool:
        if isinstance(node, yaml.SequenceNode):
            return any(isinstance(item, yaml.MappingNode) and fits(item) for item in node.value)
        keys = keys_of(node)
        return len(keys & fields) >= 2 and len(keys & fields) > len(keys) / 2

    if fits(document):
        reader.fail(document, "", f"the top-level key is missing. Put this under '{name}:'.")
    for key, value in document.value if isinstance(document, yaml.MappingNode) else ():
        if fits(value) and get_close_matches(str(key.value).lower(), [name], cutoff=0.6):
            reader.fail(key, "", f"unknown key '{key.value}'. Did you mean '{name}'?")
