"""The worker process: JSON lines on stdin and stdout. It is run by its path, by the agent's own Python."""

import json
import os
import sys
from collections.abc import Callable, Coroutine
from contextlib import ExitStack
from datetime import datetime
from functools import cache
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any


def _import_package() -> None:
    """Makes `agentregress` importable, and none of the packages that lie beside it."""
    here = Path(__file__).parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here.resolve()]
    spec = spec_from_file_location("agentregress", here.parent.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules[spec.name] = package = module_from_spec(spec)
    spec.loader.exec_module(package)


@cache
def _on_this_thread() -> Callable[[Coroutine[Any, Any, Any]], Any]:
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop.run_until_complete


def _serve() -> None:
    from agentregress.agents.inside.clock import Clock
    from agentregress.agents.inside.loading import load
    from agentregress.agents.inside.server import Server, failure

    # The protocol moves to private descriptors, so the agent may print and read as it likes.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def exchange(message: dict[str, Any]) -> Any:
        answers.write(json.dumps(message, default=str).encode() + b"\n")
        answers.flush()
        if not (line := requests.readline()):  # the runner has gone
            (sys.exit if settings["upload_traces"] else os._exit)(0)  # tracers send their last on exit
        return json.loads(line)

    settings = json.loads(requests.readline())
    try:
        clock = Clock(settings["clock_home"]) if settings["set_clock"] else None
        now = datetime.fromisoformat(settings["now"]) if settings["now"] else None
        with ExitStack() as stack:
            readers = stack.enter_context(clock.watching(now)) if clock else []
            target = load(settings["target"])
            server = Server(target, settings, lambda work: _on_this_thread()(work), clock, owns_process=True)
    except Exception as error:
        exchange(failure(error))
        return
    answer: dict[str, Any] = {"is_dated": bool(readers)}
    while True:
        answer = server.handle(exchange(answer), exchange)


if __name__ == "__main__":
    if sys.version_info < (3, 10):  # noqa: UP036
        sys.exit(f"{sys.executable} is Python {sys.version.split()[0]}. The agent needs 3.10 or later.")
    _import_package()
    _serve()
