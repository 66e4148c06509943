"""Where the heavy work runs: in this process, or on Ray's workers."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec
from typing import TYPE_CHECKING, Literal, Protocol, TypeVar

from agentregress.errors import AgentRegressError, missing_extra

if TYPE_CHECKING:
    from agentregress.agents.protocol import Agent
    from agentregress.config.agent import AgentConfig

EngineName = Literal["local", "ray"]
Job = TypeVar("Job")
Result = TypeVar("Result")


class ClusterError(AgentRegressError):
    """A cluster cannot be reached, or its workers cannot do the work."""


class WorkerLost(ClusterError):
    """A worker died. It says nothing about the agent that was running there."""


class Engine(Protocol):
    slots: int  # how many jobs can run at once

    def run(self, work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job]) -> Iterator[Result]:
        """All that the generator `work` yields, in order. A job may run twice, so it must change nothing."""

    def connect(self, config: "AgentConfig") -> "Agent":
        """As `agents.connect.connect`, except that a reply may also raise `WorkerLost`."""


class LocalEngine:
    slots = 1

    def run(self, work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job]) -> Iterator[Result]:
        return (result for job in jobs for result in work(job))

    def connect(self, config: "AgentConfig") -> "Agent":
        from agentregress.agents.connect import connect

        return connect(config)


LOCAL: Engine = LocalEngine()


def open_engine(name: EngineName) -> AbstractContextManager[Engine]:
    if name == "local":
        return nullcontext(LOCAL)
    if find_spec("ray") is None:
        raise missing_extra("ray")
    from agentregress.engines.cluster import ray_engine

    return ray_engine()
