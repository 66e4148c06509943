"""The rule language as it is written in YAML."""

from agentregress.files.yaml_reader import Section


class Match(Section, kw_only=True):
    user: str | None = None
    assistant: str | None = None
    tool_call: str | None = None


class Rule(Section, kw_only=True):
    never: Match | None = None
