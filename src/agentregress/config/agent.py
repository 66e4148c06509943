"""The `agent:` section."""

import re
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

    def __post_init__(self) -> None:
        for pattern in self.live_tools:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(
                    f"live_tools: '{pattern}' is not a regular expression ({error}). Write it like 'get_.*'."
                ) from None

    def is_live(self, tool: str) -> bool:
        """Whether `live_tools` lets this tool really run. A pattern must match the whole name."""
        return any(re.fullmatch(pattern, tool) for pattern in self.live_tools)
