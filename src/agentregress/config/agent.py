"""The `agent:` section."""

from typing import Annotated, Literal

from msgspec import Meta

from agentregress.files.yaml_reader import Section


class AgentConfig(Section, kw_only=True):
    """How to reach the agent under test: by `url`, `command` or `python`, which win in that order."""

    tolerates_foreign_keys = True

    url: str | None = None
    command: str | None = None
    python: str | None = None
    timeout: Annotated[float, Meta(gt=0, le=86400)] = 60
    protocol: Literal["agentregress", "openai"] | None = None
    model: str | None = None
    headers: dict[str, str] = {}
