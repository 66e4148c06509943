"""Call the team's own functions with the arguments that they ask for."""

import inspect
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from datetime import datetime
from typing import Any

from agentregress.agents.adapters import framework_of
from agentregress.agents.inside.session import Session
from agentregress.agents.inside.values import Unfit

_TEXT = re.compile(r"(?:(?:typing\.)?(?:Optional|Annotated)\[)?(?:None \| )?str(?: \| None)?(?:\]|, .*\])?")
_PARTS = ("model", "model_name", "llm", "tools", "checkpointer", "store", "config", "settings")  # of an agent


def is_builder(function: Callable[..., Any]) -> bool:
    """Whether it builds an agent, as opposed to being one: it has no parameter for a message."""
    parameters = inspect.signature(function).parameters.values()
    positional = [one for one in parameters if one.kind <= one.VAR_POSITIONAL]
    if not positional:
        return True
    return positional[0].name in _PARTS and all(one.default is not one.empty for one in positional)


def wants_text(function: Callable[..., Any]) -> bool:
    """Whether the first parameter is typed `str`. No annotation is evaluated: it may not resolve."""
    first = next(iter(inspect.signature(function).parameters.values())).annotation
    return first is str or bool(_TEXT.fullmatch(str(first).strip("'\"")))


def call_with_world(function: Callable[..., Any], first: Any, session: Session) -> Any:
    """Also passes `conversation_id`, `context` and `now`, to a function that has such parameters."""
    context = session.made[0] if session.made else session.context
    world = {"conversation_id": session.id, "now": session.now, "context": context}
    unknown = {"context": context, "now": datetime.now().astimezone()}  # for a parameter that has no default
    given = {}
    for one in list(inspect.signature(function).parameters.values())[1:]:
        if world.get(one.name) not in (None, {}):
            given[one.name] = world[one.name]
        elif one.name in unknown and one.default is one.empty:
            given[one.name] = unknown[one.name]
    return function(first, **given)


def as_reply(value: Any) -> Any:
    if framework_of(value) or isinstance(value, AbstractContextManager | AbstractAsyncContextManager):
        raise Unfit(
            f"The function has a parameter, so it was given the messages, but it returned a "
            f"{type(value).__name__} and no reply. If it builds the agent, name one of no arguments that "
            "calls it, such as `def build(): return make_agent(...)`, or name the agent itself."
        )
    response = value.get("response") if isinstance(value, dict) else None
    if not isinstance(response, str | dict | list | int | float | None):
        # As text it would read "<generator object ...>", which breaks no policy.
        raise TypeError(f'"response" is a {type(response).__name__}. Return its text.')
    return {"response": value} if isinstance(value, str) else value
