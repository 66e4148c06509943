"""A starter project."""

import json
from collections.abc import Mapping
from pathlib import Path

from agentregress.files.disk import write_atomically
from agentregress.schemas import SHAPES, schema_of
from agentregress.starter.schedules import FILES

TEMPLATES = Path(__file__).parent.parent / "templates"
_COPIED = {
    "agentregress.yaml": "config.yaml",
    "tests/remembers_the_account_number.yaml": "test.yaml",
    "examples/conversation.json": "conversation.json",
}
_AGENT_EXAMPLE = "  # python: my_agent:answer\n"


def starter_files(agent: Mapping[str, str]) -> dict[str, str]:
    """The files of a new project. `agent` holds the settings of the agent that was found, if any."""
    files = {name: (FILES / source).read_text(encoding="utf-8") for name, source in _COPIED.items()}
    settings = "".join(
        f"  {name}: {json.dumps(value, ensure_ascii=False)}\n" for name, value in agent.items()
    )
    files["agentregress.yaml"] = files["agentregress.yaml"].replace(
        _AGENT_EXAMPLE, settings or _AGENT_EXAMPLE
    )
    for template in sorted(TEMPLATES.glob("*.yaml")):
        header = "# yaml-language-server: $schema=../.schemas/policy.json\n"
        files[f"policies/{template.name}"] = header + template.read_text(encoding="utf-8")
    return files | {f".schemas/{kind}.json": json.dumps(schema_of(kind), indent=2) + "\n" for kind in SHAPES}


def write_new(folder: Path, files: dict[str, str]) -> dict[str, bool]:
    """Whether each file was written. One that exists is kept as it is."""
    written = {}
    for name, content in files.items():
        path = folder / name
        written[name] = not (path.exists() or (folder / name.replace(".yaml", ".yml")).exists())
        if written[name]:
            write_atomically(path, content)
    return written
