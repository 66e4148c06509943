"""The `nightly:` section."""

from agentregress.files.yaml_reader import Section


class NightlyConfig(Section, kw_only=True):
    """The unattended run."""
