"""Convert between a test's plain data and the agent's own objects."""

import dataclasses
import json
from collections.abc import Mapping
from datetime import date, datetime, time
from enum import Enum
from typing import Any


class Unfit(Exception):
    """The agent cannot be replayed as it is set up. The message says what to change."""


class Context(dict[str, Any]):
    """Serves code that reads `context.user` as well as code that reads `context["user"]`."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"The test's context has no '{name}'. Add it there, or set agent.context.")
        if type(self[name]) is dict:
            self[name] = Context(self[name])
        return self[name]

    __setattr__ = dict.__setitem__


def build(wanted: Any, context: Mapping[str, Any], now: datetime | None) -> Any:
    """The context as the `wanted` type, which gets `now` if it has such a field. Other keys are dropped."""
    if wanted in (None, type(None), object, Any):
        return Context({**({"now": now} if now else {}), **context})
    from pydantic import PydanticUserError, TypeAdapter, ValidationError  # every framework depends on it

    fields = {
        name for base in getattr(wanted, "__mro__", ()) for name in getattr(base, "__annotations__", ())
    }
    given = {**({"now": now.isoformat()} if now else {}), **context}
    try:
        return TypeAdapter(wanted).validate_python(
            {key: value for key, value in given.items() if key in fields} if fields else dict(context)
        )
    except ValidationError as error:
        problem = "; ".join(f"{'.'.join(map(str, one['loc']))}: {one['msg']}" for one in error.errors())
    except PydanticUserError:
        problem = "it holds objects that are not plain data"
    raise Unfit(
        f"The test's context cannot be made into the agent's {getattr(wanted, '__name__', wanted)} "
        f"({problem}). Add what is missing under 'context:', or set agent.context to a function that "
        "builds it from the context, such as app.py:make_deps."
    )


def jsonable(value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, default=_plain))
    except (TypeError, ValueError):  # keys that JSON lacks, or a cycle
        return str(value)


def _plain(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(by_alias=True)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.value if isinstance(value, Enum) else str(value)
