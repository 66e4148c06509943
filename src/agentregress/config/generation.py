"""The `generation:` section."""

from agentregress.files.yaml_reader import Section


class GenerationConfig(Section, kw_only=True):
    """How tests are generated."""
