"""Call the team's own functions with the arguments that they ask for."""

import inspect
import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from agentregress.agents.inside.session import Session

_TEXT = re.compile(r"(?:(?:typing\.)?(?:Optional|Annotated)\[)?(?:None \| )?str(?: \| None)?(?:\]|, .*\])?")


def is_builder(function: Callable[..., Any]) -> bool:
    """Whether it builds an agent, as opposed to being one: it cannot be given a message."""
    return all(one.kind > one.VAR_POSITIONAL for one in inspect.signature(function).parameters.values())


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
    response = value.get("response") if isinstance(value, dict) else None
    if not isinstance(response, str | dict | list | int | float | None):
        # As text it would read "<generator object ...>", which breaks no policy.
        raise TypeError(f'"response" is a {type(response).__name__}. Return its text.')
    return {"response": value} if isinstance(value, str) else value
