"""The `sources:` section."""

from agentregress.files.yaml_reader import Section


class SourcesConfig(Section, kw_only=True):
    """Where conversations come from."""
