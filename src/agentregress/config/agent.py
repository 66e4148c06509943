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
    takes_history: bool | None = None  # by default, true for framework agents and OpenAI-compatible endpoints
    live_tools: list[str] = []  # patterns of the tools that may really run
    unlisted_live_tool: Literal["warn", "stop"] = "warn"  # when the agent reports having run another

    context: str | None = None  # names a function that turns a test's context into what the framework needs
    interpreter: str | None = None  # the Python of the agent's own environment
    set_clock: bool = True  # a Python agent's clock reads the test's `now`
    upload_traces: bool = False  # leave the framework's own trace upload on
