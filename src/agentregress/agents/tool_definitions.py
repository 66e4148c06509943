"""What a model is told of its tools: the team's own definitions, or what the recorded calls show."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import ToolCall, as_text
from agentregress.conversations.values import pick
from agentregress.errors import InputError
from agentregress.files.yaml_reader import read_yaml
from agentregress.words import clip

_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", dict: "object"}


class ToolDefinition(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]  # a JSON Schema
    strict: bool = False

    @property
    def for_mcp(self) -> dict[str, Any]:
        return {"name": self.name, "description": self.description, "inputSchema": self.parameters}

    @property
    def for_openai(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function | ({"strict": True} if self.strict else {})}


def definitions_in(config: AgentConfig) -> list[ToolDefinition]:
    """`agent.tools`: a list in OpenAI's, Anthropic's or MCP's form, or a JSON or YAML file that holds one."""
    entries: Any = config.tools
    where = config.where("tools")
    if isinstance(entries, str):
        where, entries = entries, read_yaml(Path(entries), Any)
        entries = entries.get("tools") if isinstance(entries, dict) else entries
        if not (isinstance(entries, list) and entries):
            raise InputError(f"{where}: no tool definitions here. Give a list of them, or one under 'tools'.")
    return [_definition(entry, where) for entry in entries]


def _definition(entry: Any, where: str) -> ToolDefinition:
    match entry:
        case {"function": {"name": str(name)} as tool} | ({"name": str(name)} as tool) if name:
            schema = pick(tool, "parameters", "inputSchema", "input_schema") or {"properties": {}}
            if isinstance(schema, dict):
                description = as_text(tool.get("description") or "")
                return ToolDefinition(
                    name, description, {"type": "object"} | schema, bool(tool.get("strict"))
                )
    raise InputError(
        f"{where}: this is not a tool definition: {clip(as_text(entry))}. "
        "Give it a name, a description, and a JSON Schema as its parameters."
    )


def with_recorded(definitions: Sequence[ToolDefinition], calls: Sequence[ToolCall]) -> list[ToolDefinition]:
    """`definitions`, and one for each other tool in `calls`, with the arguments that those have."""
    defined = {definition.name for definition in definitions}
    inferred: dict[str, dict[str, Any]] = {}
    for call in calls:
        properties = inferred.setdefault(call.name, {})
        for name, value in call.arguments.items() if isinstance(call.arguments, dict) else ():
            properties[name] = properties.get(name) or _schema_of(value)
    return [
        *definitions,
        *(
            ToolDefinition(name, name.replace("_", " "), {"type": "object", "properties": properties})
            for name, properties in inferred.items()
            if name not in defined
        ),
    ]


def _schema_of(value: Any) -> dict[str, Any]:
    if isinstance(value, list):
        return {"type": "array", "items": _schema_of(value[0]) if value else {}}
    return {} if value is None else {"type": _JSON_TYPES[type(value)]}
