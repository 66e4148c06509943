"""Build the parts that commands share: config, store, policies, models, judge, scorer and agent.

Each part is built, and its module imported, on first use, so that a command pays only for what it needs.
"""

import logging
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from agentregress.engines import LOCAL, Engine
from agentregress.errors import InputError, NoModelError, StoreError
from agentregress.store import DEFAULT_PATH

if TYPE_CHECKING:
    from agentregress.agents.protocol import Agent
    from agentregress.config import Config
    from agentregress.judge.model_judge import ModelJudge
    from agentregress.llm.models import Models
    from agentregress.llm.usage import Usage
    from agentregress.policies.model import Policy
    from agentregress.policies.scoring import Scorer
    from agentregress.replay.suite import BoundTest
    from agentregress.store.database import Store

log = logging.getLogger(__name__)


class AgentOptions(NamedTuple):
    """An agent named by the caller, in place of the configured one."""

    url: str | None = None
    command: str | None = None
    python: str | None = None


@dataclass(eq=False)
class Project:
    """Make one for each command, API call, MCP call, pytest run or poll: its cost cap spans its lifetime.

    Ask for parts from one thread. The parts themselves can be shared between threads.
    """

    settings: "Config | Path | None" = None  # the config, its file, or None for the default file
    db: Path | None = None
    _: KW_ONLY
    policies_path: Path | None = None
    agent: AgentOptions = field(default_factory=AgentOptions)
    rules_only: bool = False
    require_judge: bool = False
    batch: bool = False
    max_cost: float | None = None
    use_models: bool = True  # if False no model is called, whatever keys are set
    use_store: bool = True  # if False no opinion, spend or test run is stored

    def __post_init__(self) -> None:
        if self.max_cost is not None and not self.max_cost >= 0:
            raise InputError("--max-cost is an amount in dollars, 0 or more.")
        self._store_checked = False
        self._records_spend = True

    def renewed(self, **changes: Any) -> "Project":
        """A project with the same config and options, whose other parts are built anew."""
        return replace(self, settings=self.config, **changes)

    @cached_property
    def config(self) -> "Config":
        from agentregress.config import Config, load_config

        config = self.settings if isinstance(self.settings, Config) else load_config(self.settings)
        if self.agent != AgentOptions():
            from agentregress.agents.connect import with_options

            config.agent = with_options(config.agent, *self.agent)
        return config

    @cached_property
    def store(self) -> "Store":
        from agentregress.store.database import Store

        return Store(self.db)

    def existing_store(self) -> "Store | None":
        if (self.db or DEFAULT_PATH).exists():
            return self.store
        if self.db:
            log.warning("There is no store at %s yet, so no labels apply.", self.db)
        return None

    def drop_store_if_unwritable(self) -> None:
        """For work that can do without a store. Call it before using the judge, which caches there."""
        if self._store_checked or not (self.use_store and self.models):
            return
        self._store_checked = True
        try:
            with self.store.write():
                pass
        except StoreError as error:
            log.warning("Going on without the store, so this run will not be in the history. %s", error)
            self.use_store = False

    @property
    def policies_folder(self) -> Path:
        return self.policies_path or Path(self.config.policies)

    @cached_property
    def policies(self) -> "list[Policy]":
        from agentregress.policies.loading import load_policies
        from agentregress.policies.tool_settings import with_tool_settings

        return with_tool_settings(load_policies(self.policies_folder), self.config.testing)

    @property
    def policies_if_any(self) -> "list[Policy]":
        """For work that may come before the first policy is written."""
        return self.policies if self.policies_path or self.policies_folder.exists() else []

    def tests(self, suite: Path | None = None) -> "list[BoundTest]":
        from agentregress.replay.suite import load_suite

        return load_suite(self.config, suite, self.policies_path)

    @cached_property
    def models(self) -> "Models | None":
        """None if no model is configured. What they spend is recorded in the store."""
        from agentregress.llm.endpoints import Routes

        if not (self.use_models and Routes(self.config).configured):
            return None
        from agentregress.llm.models import Models

        return Models(self.config, self._record_spend, max_cost=self.max_cost)

    @property
    def usage(self) -> "Usage":
        from agentregress.llm.usage import Usage

        return self.models.usage if self.models else Usage()

    @cached_property
    def judge(self) -> "ModelJudge | None":
        """Caches its opinions in the store. None if no model is configured, or under `rules_only`."""
        return self._judge(self.store if self.use_store else None, batch=self.batch)

    @cached_property
    def scorer(self) -> "Scorer":
        return self.scorer_with(self.judge)

    def scorer_for(self, policies: "Sequence[Policy]") -> "Scorer":
        """As `scorer`, but with no judge if none of `policies` asks for one."""
        from agentregress.policies.scoring import NO_MODEL

        if self.rules_only or not any(policy.rule is None or policy.judge for policy in policies):
            self.warn_of_unused_batch()
            return self.scorer_with(None)
        if self.batch and self.judge is None:
            raise NoModelError(f"--batch needs a judge, and none is configured. {NO_MODEL}")
        return self.scorer

    def scorer_with(self, judge: "ModelJudge | None") -> "Scorer":
        from agentregress.policies.scoring import Scorer

        return Scorer(judge, self.rules_only, self.require_judge)

    def uncached_scorer(self) -> "Scorer":
        """Its judge neither reads nor stores opinions."""
        return self.scorer_with(self._judge(None))

    def dry_run_judge(self) -> "ModelJudge":
        """For `estimate` only. It needs no key, and writes nothing."""
        from agentregress.judge.model_judge import ModelJudge
        from agentregress.llm.models import Models

        return ModelJudge(Models(self.config), self.store, batch=self.batch)

    def warn_of_unused_batch(self) -> None:
        if self.batch:
            log.warning("--batch has no effect, as no judge is asked.")

    def connect(self, engine: Engine = LOCAL) -> "AbstractContextManager[Agent]":
        """The agent under test. Its processes end with the block."""
        return closing(engine.connect(self.config.agent))

    def connect_if_configured(self) -> "AbstractContextManager[Agent | None]":
        from agentregress.agents.connect import is_configured

        return self.connect() if is_configured(self.config.agent) else nullcontext()

    def _judge(self, cache: "Store | None", *, batch: bool = False) -> "ModelJudge | None":
        if self.rules_only or self.models is None:
            return None
        from agentregress.judge.model_judge import ModelJudge

        return ModelJudge(self.models, cache, batch=batch)

    def _record_spend(self, spend: "Mapping[tuple[str, str], Usage]") -> None:
        """A failure is only a warning, since the reply that was paid for must not be lost with it."""
        from agentregress.store.spend import record_spend

        if self.use_store and self._records_spend:
            try:
                record_spend(self.store, spend)
            except StoreError as error:
                self._records_spend = False  # a locked store would otherwise delay every call
                log.warning("What this run spends on models is not recorded. %s", error)
