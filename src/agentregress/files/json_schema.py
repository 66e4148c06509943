"""JSON Schemas for editors, made from the same structs that read the files."""

import inspect
from typing import Any

import msgspec


def json_schema(title: str, shape: Any) -> dict[str, Any]:
    (root,), definitions = msgspec.json.schema_components([shape], ref_template="#/definitions/{name}")
    for definition in definitions.values():
        if "description" in definition:
            definition["description"] = inspect.cleandoc(definition["description"])
        if "properties" in definition:
            definition["type"] = ["object", "null"]  # a section may be left empty
            definition |= {"additionalProperties": False, "patternProperties": {"^x-": {}}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": title,
        "allOf": [_as_read(root)],
        "definitions": _as_read(definitions),
    }


def _as_read(node: Any) -> Any:
    """Widen a schema to what our reader accepts.

    Our reader keeps `94107` as text where text is wanted, so an editor must not mark it.
    """
    if isinstance(node, list):
        return [_as_read(item) for item in node]
    if not isinstance(node, dict):
        return node
    if node.get("type") == "string":
        return node | {"type": ["string", "number", "boolean"]}
    return {key: _as_read(value) for key, value in node.items()}
