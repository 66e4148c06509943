"""The `scoring:` section."""

from agentregress.files.yaml_reader import Section


class ScoringConfig(Section, kw_only=True):
    """The judge."""
