"""Jobs and agents on Ray's workers. Only the driver opens the store or calls a model."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from agentregress import __version__
from agentregress.agents.connect import connect
from agentregress.agents.protocol import Agent, Reply, Run
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message
from agentregress.engines import ClusterError, Job, Result, WorkerLost
from agentregress.errors import AgentError, AgentRegressError

RETRIES = 3
_SECONDS_TO_CLOSE = 10


class _Driver(NamedTuple):
    """What a worker must share with the driver to give the same answers."""

    version: str
    folder: Path

    def follow(self) -> None:
        if self.version != __version__:
            raise ClusterError(
                f"A Ray worker has agentregress {__version__}, and this is {self.version}. "
                "Install the same release on every node."
            )
        try:
            os.chdir(self.folder)
        except OSError:
            raise ClusterError(
                f"A Ray worker cannot enter {self.folder}. Work in a folder that every node has at that path."
            ) from None


def _work(driver: _Driver, work: Callable[[Job], Iterator[Result]], job: Job) -> Iterator[Result]:
    driver.follow()
    yield from work(job)


class RayEngine:
    def __init__(self) -> None:
        self.slots = max(1, int(ray.cluster_resources().get("CPU", 0)))
        self._driver = _Driver(__version__, Path.cwd())
        # When a worker dies, Ray runs its job again and drops the results that it had already delivered.
        self._task: Any = ray.remote(max_retries=RETRIES, scheduling_strategy="SPREAD")(_work)

    def run(self, work: Callable[[Job], Iterator[Result]], jobs: Iterable[Job]) -> Iterator[Result]:
        # Jobs start only a little ahead of the writer, so that results do not pile up.
        starting = (self._task.remote(self._driver, work, job) for job in jobs)
        running = deque(islice(starting, 2 * self.slots))
        while running:
            for result in running.popleft():
                with _explained():
                    value = ray.get(result)
                yield value
            running.extend(islice(starting, 1))

    def connect(self, config: AgentConfig) -> Agent:
        with closing(connect(config)):  # a mistake in the settings is reported before any run
            return _SpreadAgent(self._driver, config)


class _Host:
    """An actor that holds the agent."""

    def __init__(self, driver: _Driver, config: AgentConfig) -> None:
        self._driver, self._config = driver, config
        self._agent: Agent | None = None

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        if self._agent is None:  # not in __init__, where an error would look like the worker's death
            self._driver.follow()
            self._agent = connect(self._config)
        return self._agent.reply(history, run)

    def close(self) -> None:
        if self._agent:
            self._agent.close()


class _SpreadAgent:
    """Each calling thread has one host. So the runner's threads cap the load over the whole cluster, and
    every turn of a run meets the same process."""

    def __init__(self, driver: _Driver, config: AgentConfig) -> None:
        # Agents mostly wait, so hosts reserve no CPU. Closing has a thread of its own, to end an open turn.
        groups: dict[str, Any] = {"concurrency_groups": {"closing": 1}}  # Ray's type hints lack this option
        spread: Any = ray.remote(num_cpus=0, scheduling_strategy="SPREAD", **groups)
        self._start = partial(spread(_Host).remote, driver, config)
        self.takes_history = bool(config.takes_history)
        self._hosts: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    def check(self, context: Mapping[str, Any]) -> None:
        pass

    def finish(self, run: Run) -> None:
        pass

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise AgentError("The run was interrupted.")
            if thread not in self._hosts:
                self._hosts[thread] = self._start()
            host = self._hosts[thread]
        try:
            with _explained():
                reply: Reply = ray.get(host.reply.remote(history, run))
        except WorkerLost:
            with self._lock:
                self._hosts.pop(thread, None)
            raise
        return reply

    def close(self) -> None:
        with self._lock:
            self._closed, hosts, self._hosts = True, list(self._hosts.values()), {}
        for closed in [host.close.options(concurrency_group="closing").remote() for host in hosts]:
            with suppress(RayError):
                ray.get(closed, timeout=_SECONDS_TO_CLOSE)
        for host in hosts:
            ray.kill(host)


@contextmanager
def _explained() -> Iterator[None]:
    """An expected failure on a worker is raised here as itself."""
    try:
        yield
    except RayTaskError as error:
        if isinstance(error.cause, AgentRegressError):
            raise error.cause from None
        if isinstance(error.cause, ImportError) or "ModuleNotFoundError" in str(error.cause):
            raise ClusterError(
                f"Install agentregress on every Ray node. A worker says: {error.cause}"
            ) from None
        raise
    except RayError as error:
        reason = str(error).strip().partition("\n")[0]
        raise WorkerLost(f"Ray lost a worker, again and again. Check the nodes' memory. {reason}") from None
