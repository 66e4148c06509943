"""The `masking:` section."""

from agentregress.files.yaml_reader import Section


class MaskingConfig(Section, kw_only=True):
    """What is hidden in files and prompts."""
