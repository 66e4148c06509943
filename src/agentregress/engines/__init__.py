"""Where the heavy work runs: on this machine's cores, or on Ray's workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from itertools import chain, islice
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from agentregress.errors import AgentRegressError, missing_extra

if TYPE_CHECKING:
    from agentregress.agents.protocol import Agent
    from agentregress.config.agent import AgentConfig

EngineName = Literal["local", "ray"]
Job = TypeVar("Job")
Result = TypeVar("Result")

_WORTH_PROCESSES = 4  # jobs; a worker takes about as long to start as to do one
_MOST_FOR_BATCHES = 4  # workers; each holds a few hundred megabytes, and all must fit in 2 GB


class ClusterError(AgentRegressError):
    """A cluster cannot be reached, or its workers cannot do the work."""


class WorkerLost(ClusterError):
    """A worker died. It says nothing about the agent that was running there."""


class Engine(Protocol):
    is_cluster: bool

    @property
    def slots(self) -> int:
        """How many jobs can run at once."""

    def run(self, work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job]) -> Iterator[Result]:
        """All that the generator `work` yields, in order. A job may run twice, so it must change nothing."""

    def connect(self, config: "AgentConfig") -> "Agent":
        """As `agents.connect.connect`, except that a reply may also raise `WorkerLost`."""


class LocalEngine:
    """Uses worker processes if there are enough jobs. All that one job yields must fit in memory."""

    is_cluster = False

    @property
    def slots(self) -> int:
        from agentregress.engines import processes

        return processes.workers()

    def run(self, work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job]) -> Iterator[Result]:
        from agentregress.engines import processes

        jobs = iter(jobs)
        first = list(islice(jobs, _WORTH_PROCESSES))
        is_worth_it, jobs = len(first) == _WORTH_PROCESSES, chain(iter(first), jobs)
        if is_worth_it and (slots := self.slots) > 1:
            return processes.run(work, jobs, slots)
        if first:  # one of few jobs may be large, such as a long session
            processes.end_idle_workers()
        return (result for job in jobs for result in work(job))

    def connect(self, config: "AgentConfig") -> "Agent":
        from agentregress.agents.connect import connect

        return connect(config)


LOCAL: Engine = LocalEngine()


def run_batches(work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job], count: int) -> Iterator[Result]:
    """As `LOCAL.run`, for `count` full batches of conversations. Workers start as the first is read."""
    if count >= _WORTH_PROCESSES:
        from agentregress.engines import processes

        if (slots := processes.workers(_MOST_FOR_BATCHES)) > 1:
            return processes.run(work, jobs, slots)
    return (result for job in jobs for result in work(job))


def open_engine(name: EngineName) -> AbstractContextManager[Engine]:
    if name == "local":
        return nullcontext(LOCAL)
    if find_spec("ray") is None:
        raise missing_extra("ray")
    from agentregress.engines.cluster import ray_engine

    return ray_engine()
