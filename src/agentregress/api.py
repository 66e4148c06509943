"""The Python API. Its names are exported by the package, and kept from release to release."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from agentregress import times
from agentregress.conversations.model import Conversation
from agentregress.errors import InputError
from agentregress.pipelines import load as loading
from agentregress.pipelines.score_job import ScoreJob
from agentregress.policies.selection import Selection
from agentregress.policies.tally import Tally
from agentregress.policies.verdicts import Score
from agentregress.project import AgentOptions, Project

if TYPE_CHECKING:
    from agentregress.replay.results import SuiteResult
    from agentregress.reports.nightly.model import Digest

log = logging.getLogger(__name__)

AnyPath = str | Path


@dataclass(frozen=True)
class ScoreResult:
    """`policies_left_out` are those that `rules_only` did not check."""

    scores: list[Score]
    policies_left_out: list[str]
    nothing_counts: bool = False  # all policies that could fail were among those

    @property
    def exit_code(self) -> int:
        """0: all held. 1: a violation. 2: could not tell."""
        return Tally.of(self.scores).exit_code or (2 if self.nothing_counts else 0)

    def __bool__(self) -> bool:
        """True only for exit code 0, so that `assert score(...)` cannot pass falsely."""
        return self.exit_code == 0


def load(
    *sources: AnyPath, skip_unreadable: bool = False, config: AnyPath | None = None
) -> list[Conversation]:
    """The conversations in files, folders or URIs, by start time.

    Raises `AgentRegressError` if there are none, or if a record cannot be read and is not to be skipped.
    """
    loaded = loading.load(sources, Project(_path(config)).config)
    if loaded.rejected and not skip_unreadable:
        named = "\n".join(map(str, loaded.rejected[:10]))
        raise InputError(f"{named}\nPass skip_unreadable=True to go on without such records.")
    return loaded.conversations


def score(
    conversations: Iterable[Conversation],
    policies: AnyPath | None = None,
    *,
    rules_only: bool = False,
    require_judge: bool = False,
    max_cost: float | None = None,
    config: AnyPath | None = None,
    db: AnyPath | None = None,
) -> ScoreResult:
    """Check conversations against the policies in a file or folder."""
    given = list(conversations)
    if not given or not all(isinstance(one, Conversation) for one in given):
        raise InputError("score() needs a list of conversations. Get one from load().")
    project = Project(
        _path(config),
        _path(db),
        policies_path=_path(policies),
        rules_only=rules_only,
        require_judge=require_judge,
        max_cost=max_cost,
    )
    job = ScoreJob(project, Selection())
    scores, warnings = job.score(given)
    for warning in warnings:
        log.warning("%s", warning)
    return ScoreResult(scores, [one.id for one in job.left_out], job.nothing_counts)


def run(
    suite: AnyPath | None = None,
    agent: object = None,
    *,
    agent_url: str | None = None,
    agent_cmd: str | None = None,
    policies: AnyPath | None = None,
    ids: Sequence[str] = (),
    tags: Sequence[str] = (),
    runs: int | None = None,
    rules_only: bool = False,
    max_cost: float | None = None,
    config: AnyPath | None = None,
    db: AnyPath | None = None,
) -> "SuiteResult":
    """Replay tests against a function, a framework's agent, a URL, a command, or the configured agent.

    An `agent` that is text, such as "app.py:agent", runs in worker processes, where its clock can be set.
    """
    from agentregress.agents.python import FunctionAgent
    from agentregress.pipelines.replay import ReplayOptions, replay
    from agentregress.replay.selection import SuiteFilter

    if agent is not None and (agent_url or agent_cmd):
        raise InputError(
            "Give one agent: a function or a framework's agent as agent, or else agent_url or agent_cmd."
        )
    if runs is not None and runs < 1:
        raise InputError("runs must be at least 1.")
    named = agent if isinstance(agent, str) else None
    project = Project(
        _path(config),
        _path(db),
        policies_path=_path(policies),
        agent=AgentOptions(agent_url, agent_cmd, named),
        rules_only=rules_only,
        max_cost=max_cost,
    )
    tests = project.tests(_path(suite))
    options = ReplayOptions(SuiteFilter(_names(ids), _names(tags)), runs=runs)
    if agent is not named and project.config.agent.set_clock and any(bound.test.now for bound in tests):
        log.warning(
            "Some tests have a 'now', but the clock of an agent in this process cannot be set. Name the "
            "agent as text, such as 'app.py:agent', to run it in a worker. Or set agent.set_clock: false."
        )
    connection = project.connect() if agent is named else closing(FunctionAgent(agent, project.config.agent))
    with connection as connected:
        return replay(tests, connected, project, options)


def nightly(
    *, fail_on_new: bool = False, config: AnyPath | None = None, db: AnyPath | None = None
) -> "Digest":
    """Do what `agentregress nightly` does. A source or judge that fails shows in the digest's `exit_code`."""
    from agentregress.pipelines import nightly as pipeline

    options = pipeline.NightOptions(fail_on_new=fail_on_new)
    return pipeline.nightly(Project(_path(config), _path(db)), options, times.now())


def _names(given: Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _path(given: AnyPath | None) -> Path | None:
    if given == "":  # such as an unset variable, which must not stand for the default or for this folder
        raise InputError("A path is empty. Name a file or folder, or pass None for the default.")
    return None if given is None else Path(given)
