"""`agentregress.yaml`. Each section has its own module."""

import os
from pathlib import Path
from typing import Any

from msgspec import field
from msgspec.structs import replace

from agentregress.config.agent import AgentConfig
from agentregress.config.generation import GenerationConfig
from agentregress.config.masking import MaskingConfig
from agentregress.config.nightly import NightlyConfig
from agentregress.config.scoring import ScoringConfig
from agentregress.config.sources import SourcesConfig
from agentregress.config.testing import TestingConfig
from agentregress.files.disk import tolerate_missing
from agentregress.files.yaml_reader import Section, read_yaml

_FILES = (Path("agentregress.yaml"), Path("agentregress.yml"))


class Config(Section, kw_only=True):
    """The settings of a project. Every one is optional."""

    tolerates_foreign_keys = True

    policies: str = "policies"
    baselines: str = "baselines"
    agent: AgentConfig = field(default_factory=AgentConfig)
    sources: SourcesConfig = field(default_factory=SourcesConfig)
    scoring: ScoringConfig = field(default_factory=ScoringConfig)
    generation: GenerationConfig = field(default_factory=GenerationConfig)
    testing: TestingConfig = field(default_factory=TestingConfig)
    masking: MaskingConfig = field(default_factory=MaskingConfig)
    nightly: NightlyConfig = field(default_factory=NightlyConfig)

    anthropic_api_key: str | None = None
    openai_api_key: str | None = None
    langfuse_public_key: str | None = None
    langfuse_secret_key: str | None = None
    langfuse_host: str | None = None
    cloud: Any = None  # the hosted service of agentregress 0.1; accepted and ignored

    def variable(self, name: str) -> str | None:
        """An environment variable, or else the top-level key that is its name in lower case."""
        return (os.environ.get(name) or getattr(self, name.lower(), None) or "").strip() or None

    def __repr__(self) -> str:
        return f"Config({self.place or 'defaults'})"  # keys must not reach logs


def load_config(path: Path | None = None) -> Config:
    """The file at `path`, else the one in the working directory, else the defaults."""
    if path is not None and path.exists():
        return read_yaml(path, Config)
    own = next((file for file in _FILES if file.exists()), None)
    config = read_yaml(own, Config) if own else Config()
    if path is None:
        return config
    # The project's policies, thresholds and masking still hold. Its agent and sources are most likely what
    # the named file was to replace, and checking those instead would be a false pass.
    instead = f"{own}, without its agent, sources and nightly settings" if own else "the defaults"
    tolerate_missing(path, _FILES, instead)
    return replace(config, agent=AgentConfig(), sources=SourcesConfig(), nightly=NightlyConfig())
