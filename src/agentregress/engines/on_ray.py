"""Jobs and agents on Ray's workers. Only the driver opens the store or calls a model."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import ray
from ray.exceptions import RayError, RayTaskError

from agentregress import __version__
from agentregress.agents.connect import connect
from agentregress.agents.protocol import Agent, Reply, Run, Tools
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message, ToolCall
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
    is_cluster = True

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


class _NotedTools:
    """A copy of a run's tools, with the calls that the driver must repeat to bring its own up to date."""

    def __init__(self, tools: Tools) -> None:
        self.tools = tools
        self.calls: list[ToolCall] = []
        self._lock = threading.Lock()

    @property
    def examples(self) -> Sequence[ToolCall]:
        return self.tools.examples

    def answer(self, call: ToolCall) -> Message:
        with self._lock:
            self.calls.append(call)
            return self.tools.answer(call)

    def catch_up(self, call: ToolCall) -> None:
        self.tools.catch_up(call)


class _Host:
    """An actor that holds the agent."""

    def __init__(self, driver: _Driver, config: AgentConfig) -> None:
        self._driver, self._config = driver, config
        self._agent: Agent | None = None
        self._tools: dict[str, _NotedTools] = {}  # by run, as an agent may keep them from turn to turn

    def _connected(self) -> Agent:
        if self._agent is None:  # not in __init__, where an error would look like the worker's death
            self._driver.follow()
            self._agent = connect(self._config)
        return self._agent

    def takes_history(self) -> bool:
        return self._connected().takes_history

    def check(self, context: Mapping[str, Any]) -> None:
        self._connected().check(context)

    def reply(self, history: Sequence[Message], run: Run) -> tuple[Reply | AgentError, list[ToolCall]]:
        noted = self._tools.setdefault(run.id, _NotedTools(run.tools))
        noted.tools, noted.calls = run.tools, []
        try:
            return self._connected().reply(history, replace(run, tools=noted)), noted.calls
        except AgentError as error:
            return error, noted.calls

    def finish(self, run: Run) -> None:
        if self._tools.pop(run.id, None):
            self._connected().finish(run)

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
        self._hosts: dict[int, Any] = {}
        self._lock = threading.Lock()
        self._closed = False

    @cached_property
    def takes_history(self) -> bool:
        return bool(self._on_host("takes_history"))

    def check(self, context: Mapping[str, Any]) -> None:
        with suppress(AgentError):  # an interruption, which the first reply reports
            self._on_host("check", context)

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        answer: tuple[Reply | AgentError, list[ToolCall]] = self._on_host("reply", history, run)
        outcome, calls = answer
        for call in calls:
            with suppress(AgentError):  # it is in the outcome
                run.tools.catch_up(call)
        if isinstance(outcome, AgentError):
            raise outcome
        return outcome

    def finish(self, run: Run) -> None:
        if threading.get_ident() in self._hosts:
            with suppress(AgentError, WorkerLost):  # the run's outcome stands
                self._on_host("finish", run)

    def _on_host(self, method: str, *args: Any) -> Any:
        thread = threading.get_ident()
        with self._lock:
            if self._closed:
                raise AgentError("The run was interrupted.")
            if thread not in self._hosts:
                self._hosts[thread] = self._start()
            host = self._hosts[thread]
        try:
            with _explained():
                return ray.get(getattr(host, method).remote(*args))
        except WorkerLost:
            with self._lock:
                self._hosts.pop(thread, None)
            raise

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
    """Re-raise a worker's expected failure as its own type."""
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
