"""Set up a scorer from the settings, and work out what its judge would cost."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agentregress.config import Config
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.llm.endpoints import Routes
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL, Case, Scorer
from agentregress.policies.verdicts import Verdict
from agentregress.store import DEFAULT_PATH

if TYPE_CHECKING:
    from agentregress.judge.model_judge import ModelJudge
    from agentregress.llm.models import Models
    from agentregress.store.database import Store

log = logging.getLogger(__name__)


class JudgeOptions(NamedTuple):
    rules_only: bool = False
    require_judge: bool = False
    batch: bool = False
    max_cost: float | None = None


class Panel(NamedTuple):
    scorer: Scorer
    judge: "ModelJudge | None" = None
    models: "Models | None" = None


def existing_store(path: Path | None) -> "Store | None":
    """DuckDB is imported only if there is a store, as it takes longer than scoring a file with rules."""
    if not (path or DEFAULT_PATH).exists():
        if path:
            log.warning("There is no store at %s yet, so no labels apply.", path)
        return None
    from agentregress.store.database import Store

    return Store(path)


def make_scorer(config: Config, policies: Sequence[Policy], db: Path | None, options: JudgeOptions) -> Panel:
    """It has a judge only if one is wanted and configured. That uses the store at `db` as its cache."""
    without = Scorer(None, options.rules_only, options.require_judge)
    if options.rules_only or not any(policy.rule is None or policy.judge for policy in policies):
        if options.batch:
            warn_of_unused_batch()
        return Panel(without)
    if not Routes(config).configured:
        if options.batch:
            raise InputError(f"--batch needs a judge, and none is configured. {NO_MODEL}")
        return Panel(without)
    from agentregress.llm.models import Models
    from agentregress.store.database import Store

    models = Models(config, Store(db), max_cost=options.max_cost)
    judge = judge_of(models, Store(db), batch=options.batch)
    return Panel(Scorer(judge, require_judge=options.require_judge), judge, models)


def warn_of_unused_batch() -> None:
    log.warning("--batch has no effect, as no judge is asked.")


def judge_of(models: "Models | None", cache: "Store | None", *, batch: bool = False) -> "ModelJudge | None":
    """None if no model is configured."""
    if models is None or not models.available:
        return None
    from agentregress.judge.model_judge import ModelJudge

    return ModelJudge(models, cache, batch=batch)


def cases_for_judge(conversations: Sequence[Conversation], policies: Sequence[Policy]) -> list[Case]:
    """What the rules leave for a judge to decide."""
    listener = CaseCollector()
    Scorer(listener).score(conversations, policies)
    return listener.cases


class CaseCollector:
    """A judge that only notes what it is asked."""

    def __init__(self) -> None:
        self.cases: list[Case] = []

    def decide(self, cases: Sequence[Case]) -> list[list[Verdict]]:
        self.cases += cases
        return [[Verdict(question.policy.id, "error") for question in case.questions] for case in cases]
