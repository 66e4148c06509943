"""The `agent:` section."""

import re
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from agentregress.files.yaml_reader import Section, Text


def check_tool_patterns(setting: str, patterns: list[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(
                f"{setting}: '{pattern}' is not a regular expression ({error}). Write it like 'get_.*'."
            ) from None


class ReplyPaths(Section, kw_only=True):
    """Where an HTTP answer holds each thing, as JMESPath. In a stream, a path applies to each event."""

    text: Text | None = None
    tool_calls: Text | None = None
    session: Text | None = None  # an id, which later requests of the run send as {{session}}
    session_header: Text | None = None  # or the name of the header that holds it
    error: Text | None = None
    done: Text | None = None  # true of the last event, so that a stream without it counts as cut

    def __post_init__(self) -> None:
        if self.session and self.session_header:
            raise ValueError("give only one of session and session_header.")
        if not (self.session_header or "").isascii():
            raise ValueError("session_header is not the name of a header. Write it like X-Session-Id.")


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
    request: dict[str, Any] | None = None  # the body of an HTTP request, with {{placeholders}}
    reply: ReplyPaths = field(default_factory=ReplyPaths)
    system_prompt: str | None = None  # for a bare model endpoint
    system_prompt_file: str | None = None
    tools: list[dict[str, Any]] | Text = []  # tool definitions, or a file of them
    takes_history: bool | None = None  # by default, true for framework agents and OpenAI-compatible endpoints
    live_tools: list[str] = []  # patterns of the tools that may really run
    unlisted_live_tool: Literal["warn", "stop"] = "warn"  # when the agent reports having run another

    context: str | None = None  # names a function that turns a test's context into what the framework needs
    interpreter: str | None = None  # the Python of the agent's own environment
    set_clock: bool = True  # a Python agent's clock reads the test's `now`
    upload_traces: bool = False  # leave the framework's own trace upload on

    def __post_init__(self) -> None:
        if self.system_prompt and self.system_prompt_file:
            raise ValueError("give only one of system_prompt and system_prompt_file.")
        check_tool_patterns("live_tools", self.live_tools)

    def where(self, setting: str) -> str:
        """How an error names one of these settings."""
        return f"{self.place or 'config'}: agent.{setting}"

    def is_live(self, tool: str) -> bool:
        """Whether `live_tools` lets this tool really run. A pattern must match the whole name."""
        return any(re.fullmatch(pattern, tool, re.IGNORECASE) for pattern in self.live_tools)
