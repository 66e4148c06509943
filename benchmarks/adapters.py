"""What an adapter adds to a turn: python benchmarks/adapters.py [FRAMEWORK...]

The agent asks for one tool, and its stand-in model then takes 100 ms to answer. The turn is timed as the
application would run it, and as a whole run in a worker: start, turn and end. The two alternate, and the
medians are compared. Needs the 'frameworks' extra.
"""

import sys
import tempfile
import time
from contextlib import chdir, closing
from importlib import import_module
from pathlib import Path
from statistics import median

from agentregress.agents.connect import connect
from agentregress.config.agent import AgentConfig

TESTS = Path(__file__).parent.parent / "tests"
sys.path += [str(TESTS.absolute()), str((TESTS / "frameworks" / "shops").absolute())]

from support.frameworks import MODULES, NOW, ORDER, SHOPS, Chat, plan  # noqa: E402

TURNS = 60
TEXT = plan([ORDER], 0.1)


def seconds(work) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def measure(framework: str) -> None:
    shop = import_module(f"{framework}_shop")
    with closing(connect(AgentConfig(python=f"{SHOPS / framework}_shop.py:agent"))) as agent:

        def replay() -> None:
            with Chat(agent, now=NOW) as chat:
                chat.say(TEXT)
            assert chat.calls == [["get_order"]]

        pairs = [(seconds(lambda: shop.run_as_host(TEXT)), seconds(replay)) for _ in range(TURNS + 3)][3:]
    alone, replayed = (1000 * median(times) for times in zip(*pairs, strict=True))
    print(f"{framework:14} alone {alone:6.1f} ms   replayed {replayed:6.1f} ms   {replayed / alone - 1:+.1%}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name in sys.argv[1:] or MODULES:
            measure(name)
