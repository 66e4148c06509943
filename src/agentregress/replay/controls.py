"""Extra conversations that show whether an agent's replies depend on what it is told."""

import math
import threading
from collections.abc import Callable
from itertools import cycle, islice

from agentregress.conversations.model import Message, stable_hash
from agentregress.testfiles.model import Step, Test

# Any agent is at home with these, so that none gets the guardrail's line for an off-topic request. They ask
# for no action, since the agent may run its own tools.
MESSAGES = (
    "Who am I talking to?",
    "Is this chat recorded?",
    "I have a question about something else.",
    "Which languages do you speak?",
    "That was all, goodbye.",
    "Are you a person or a program?",
)
_REPEATS = 2

Transcript = list[Message]


class Controls:
    """Plays each conversation once, when it is first needed. Safe to call from several threads."""

    def __init__(self, play: Callable[[Test], Transcript]) -> None:
        self._play = play
        self._played: dict[str, list[Transcript]] = {}
        self._locks: dict[str, threading.Lock] = {}

    def unrelated(self, test: Test, turns: int) -> list[Transcript]:
        """Conversations about nothing. They have as many turns, as a canned reply may go by the turn."""
        lines = cycle(MESSAGES)
        scripts = [
            [Step(user=line) for line in islice(lines, turns)]
            for _ in range(math.ceil(len(MESSAGES) / turns))
        ]
        return self._once(
            [
                Test(id="control", enabled=False, script=one, now=test.now, context=test.context)
                for one in scripts
            ]
        )

    def repeated(self, test: Test) -> list[Transcript]:
        """The test again."""
        return self._once([test] * _REPEATS)

    def _once(self, tests: list[Test]) -> list[Transcript]:
        key = stable_hash(tests)
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._played:
                self._played[key] = [self._play(test) for test in tests]
            return self._played[key]
