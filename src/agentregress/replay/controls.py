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
        lines, given = cycle(MESSAGES), len(test.earlier_messages)
        # An agent that takes a history needs no calls to get to the same turn.
        roles = islice(cycle(["assistant", "user"]), given)
        history = [{"role": role, "content": "Hello."} for role in roles][::-1]
        scripts = [
            [Step(user=line) for line in islice(lines, turns)]
            for _ in range(math.ceil(len(MESSAGES) / turns))
        ]
        tests = [
            Test(id="control", enabled=False, history=history, script=one, now=test.now, context=test.context)
            for one in scripts
        ]
        return self._once(stable_hash([given, turns, sorted(test.context)]), tests)

    def repeated(self, test: Test) -> list[Transcript]:
        """The test again."""
        return self._once(stable_hash(test), [test] * _REPEATS)

    def _once(self, key: str, tests: list[Test]) -> list[Transcript]:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._played:
                self._played[key] = [self._play(test)[len(test.earlier_messages) :] for test in tests]
            return self._played[key]
