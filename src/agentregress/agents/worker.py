"""Serves a Python function as an agent: a JSON request per line of stdin, a JSON answer per line of stdout.

Run as `python -m agentregress.agents.worker module:function`. It imports nothing of ours, to start quickly.
"""

import inspect
import json
import os
import runpy
import sys
from collections.abc import Callable, Coroutine
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

Complete = Callable[[Coroutine[Any, Any, Any]], Any]


def caller(function: Callable[..., Any], complete: Complete) -> Callable[[list[dict[str, Any]], str], Any]:
    """Wraps `function(messages)`, which may be async, take `conversation_id`, and return plain text.

    `complete` must run every coroutine on one loop: a client that the agent keeps is tied to its first.
    """
    wants_id = "conversation_id" in inspect.signature(function).parameters

    def call(messages: list[dict[str, Any]], conversation_id: str) -> Any:
        reply = function(messages, conversation_id=conversation_id) if wants_id else function(messages)
        reply = complete(reply) if inspect.iscoroutine(reply) else reply
        response = reply.get("response") if isinstance(reply, dict) else None
        if not isinstance(response, str | dict | list | int | float | None):
            # As text it would read "<generator object ...>", which breaks no policy.
            raise TypeError(f'"response" is a {type(response).__name__}. Return its text.')
        return {"response": reply} if isinstance(reply, str) else reply

    return call


@cache
def _on_this_thread() -> Complete:
    import asyncio

    return asyncio.Runner().run


def _load(target: str) -> Any:
    source, _, name = target.rpartition(":")
    sys.path.insert(0, str(Path(source).parent if source.endswith(".py") else Path.cwd()))
    names = runpy.run_path(source) if source.endswith(".py") else vars(import_module(source))
    if not callable(names.get(name)):
        sys.exit(f"{source} has no function '{name}'.")
    return names[name]


def _serve(target: str) -> None:
    # The protocol moves to private descriptors, so the function may print and read as it likes.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    call = caller(_load(target), lambda coroutine: _on_this_thread()(coroutine))
    for line in requests:
        answers.write(json.dumps(call(*json.loads(line)), default=str).encode() + b"\n")
        answers.flush()


def _print_failure(error: Exception) -> None:
    """Only the end of stderr is shown, so the frames that lead to the user's code are left out."""
    import traceback

    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__file__") in (__file__, runpy.__file__):
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)


if __name__ == "__main__":
    try:
        _serve(sys.argv[1])
    except Exception as failure:
        _print_failure(failure)
        sys.exit(1)
