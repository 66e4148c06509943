"""Notice an agent that runs tools by itself, since every further run would run them again."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from agentregress.agents.protocol import Agent, Reply, Run, TurnCutShort
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import Message
from agentregress.errors import AgentError

log = logging.getLogger(__name__)

_REMEDY = (
    "If that is safe, name it under agent.live_tools. Otherwise let the runner play it: see docs/agents.md."
)


class WatchedAgent:
    """Warns of each tool that `agent.live_tools` does not name, once, or stops all runs at the first.

    `to_come` says in words how many runs have yet to start.
    """

    def __init__(self, agent: Agent, config: AgentConfig, to_come: Callable[[], str]) -> None:
        self._agent, self._config, self._to_come = agent, config, to_come
        self._seen: set[str] = set()
        self._stopped: str | None = None
        self._lock = threading.Lock()

    @property
    def takes_history(self) -> bool:
        return self._agent.takes_history

    def check(self, context: Mapping[str, Any]) -> None:
        self._agent.check(context)

    def reply(self, history: Sequence[Message], run: Run) -> Reply:
        if self._stopped:
            raise AgentError(self._stopped)
        try:
            reply = self._agent.reply(history, run)
        except TurnCutShort as error:
            self._watch(error.self_run)
            raise
        self._watch(reply.self_run)
        if self._stopped:
            raise TurnCutShort(self._stopped, reply.messages)
        return reply

    def finish(self, run: Run) -> None:
        self._agent.finish(run)

    def close(self) -> None:
        self._agent.close()

    def _watch(self, tools: Sequence[str]) -> None:
        with self._lock:
            for tool in tools:
                if tool not in self._seen and not self._config.is_live(tool):
                    self._seen.add(tool)
                    self._notice(tool)

    def _notice(self, tool: str) -> None:
        fact = f"The agent ran {tool} by itself, not from the recording"
        if self._config.unlisted_live_tool == "warn":
            log.warning("%s, and %s still to come. %s", fact, self._to_come(), _REMEDY)
        elif not self._stopped:
            self._stopped = f"{fact}, so the replay was stopped. {_REMEDY}"
            log.warning("%s. Stopping here, though %s still to come.", fact, self._to_come())
