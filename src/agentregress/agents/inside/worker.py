"""The worker process: JSON lines on stdin and stdout. It is run by its path, by the agent's own Python."""

import json
import os
import sys
from collections.abc import Callable, Coroutine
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


def _serve(settings: dict[str, Any]) -> None:
    from agentregress.agents.inside.loading import load
    from agentregress.agents.inside.server import Server, failure

    # The protocol moves to private descriptors, so the agent may print and read as it likes.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def exchange(message: dict[str, Any]) -> Any:
        answers.write(json.dumps(message, default=str).encode() + b"\n")
        answers.flush()
        return json.loads(requests.readline() or os._exit(0))  # the runner has gone

    try:
        server = Server(load(settings["target"]), settings, lambda work: _on_this_thread()(work), True)
    except Exception as error:
        exchange(failure(error))
        return
    answer: dict[str, Any] = {}
    while True:
        answer = server.handle(exchange(answer), exchange)


if __name__ == "__main__":
    _import_package()
    _serve(json.loads(sys.argv[1]))
