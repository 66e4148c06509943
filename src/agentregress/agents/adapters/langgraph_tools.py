"""Find the tools of a LangGraph graph, and tell which of them steer it or cannot be intercepted."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType, MethodType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableBinding
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel
from langgraph.pregel.protocol import PregelProtocol
from langgraph.types import Command

from agentregress.agents.adapters.langgraph_code import (
    closure_of,
    goes_elsewhere,
    only_builds_values,
    used_by,
    with_helpers,
)
from agentregress.agents.adapters.protocol import Tool
from agentregress.agents.inside.session import Kind

_HAND_OFF = re.compile(
    r"(?:transfer|route|switch|go|delegate)_?(?:back_?)?to|hand_?(?:off|over)", re.IGNORECASE
)
_FRAMEWORK = ("langchain.", "langchain_", "langgraph")
_NO_ASYNC = ("AgentMiddleware.awrap_model_call", "AgentMiddleware.awrap_tool_call")  # these only raise
# A definition with one of these keys is of a tool that the application runs, in some provider's form.
_FUNCTION_KEYS = {"function", "parameters", "input_schema", "properties", "toolSpec", "function_declarations"}


def body_of(tool: BaseTool) -> Callable[..., Any]:
    body: Callable[..., Any] = vars(tool).get("func") or vars(tool).get("coroutine") or tool._run
    return body


def _returned_by(tool: BaseTool) -> str:
    """The return annotation as text, which is empty if there is none."""
    annotation = inspect.signature(body_of(tool)).return_annotation
    if annotation in (inspect.Signature.empty, Any, "Any"):
        return ""
    return annotation.__name__ if isinstance(annotation, type) else str(annotation)


def kind_of(tool: BaseTool) -> Kind:
    """A tool that pays out may return a `Command` too, so only one that does nothing else is a hand-off."""
    ways_in = (getattr(type(tool), name) for name in ("run", "arun", "invoke", "ainvoke"))
    if not all(way.__module__.startswith("langchain_core.") for way in ways_in):
        return "unstoppable"
    returns, is_named_so = _returned_by(tool), bool(_HAND_OFF.match(tool.name))
    body = body_of(tool)
    if re.search(r"\bCommand\b", returns):
        return "steers" if goes_elsewhere(body) and only_builds_values(body) else "suspected"
    uses_command = any(used is Command for function in with_helpers(body) for used in used_by(function))
    return "suspected" if uses_command or (is_named_so and not returns) else "ordinary"


def hosted_among(definitions: Any) -> list[str]:
    """The names of those tool definitions that the model's provider runs by itself."""
    return [
        str(one.get("name") or one.get("type") or next(iter(one)))
        for one in (definitions if isinstance(definitions, list | tuple) else ())
        if isinstance(one, dict) and one and _FUNCTION_KEYS.isdisjoint(one)
        if one.get("type") not in ("function", "custom") and "cachePoint" not in one
    ]


class Survey(NamedTuple):
    tools: list[Tool]
    is_sync_only: bool  # `ainvoke` cannot run it


_surveys: WeakKeyDictionary[Any, Survey] = WeakKeyDictionary()


def survey(graph: Any) -> Survey:
    if graph not in _surveys:
        parts = _all_parts(graph)
        tools = [Tool(one.name, kind_of(one)) for one in parts if isinstance(one, BaseTool)]
        local = {tool.name for tool in tools}  # a provider may define a tool that the application runs
        beyond = [name for one in parts for name in _out_of_reach(one) if name not in local]
        _surveys[graph] = Survey(tools + [Tool(name, "unstoppable") for name in beyond], _is_sync_only(parts))
    return _surveys[graph]


def _is_sync_only(parts: list[Any]) -> bool:
    functions = [body_of(one) if isinstance(one, BaseTool) else one for one in parts]
    if any(one.__qualname__ in _NO_ASYNC for one in functions if isinstance(one, FunctionType)):
        return True
    # Before Python 3.11, `ainvoke` loses the config that `interrupt` needs.
    return sys.version_info < (3, 11) and not any(
        inspect.iscoroutinefunction(one)
        and not one.__module__.startswith(("langchain.agents", "langchain_core", "langgraph."))
        for one in functions
        if isinstance(one, FunctionType | MethodType)
    )


def _all_parts(graph: Any) -> list[Any]:
    """A compiled graph has no list of its tools, so this follows what its nodes refer to."""
    parts, seen = [graph], {id(graph)}
    for one in parts:
        for part in _parts_of(one):
            if id(part) not in seen:
                seen.add(id(part))
                parts.append(part)
    return parts


def _out_of_reach(one: Any) -> list[str]:
    if isinstance(one, PregelProtocol) and not isinstance(one, Pregel):
        return [getattr(one, "name", None) or "remote_graph"]
    if isinstance(one, FunctionType) and one.__qualname__.startswith("create_agent."):
        return hosted_among(closure_of(one).get("default_tools"))
    return hosted_among(one.kwargs.get("tools")) if isinstance(one, RunnableBinding) else []


def _parts_of(one: Any) -> Iterable[Any]:
    if isinstance(one, Pregel):
        return [node.bound for node in one.nodes.values()]
    if isinstance(one, FunctionType):
        return closure_of(one).values() if str(one.__module__).startswith(_FRAMEWORK) else used_by(one)
    if isinstance(one, MethodType):
        return [one.__func__, getattr(one.__self__, "__dict__", None)]
    if isinstance(one, partial):
        return [one.func, one.args, one.keywords]
    if isinstance(one, dict | list | tuple | set) and len(one) <= 1000:
        return list(one.values() if isinstance(one, dict) else one)
    return (
        vars(one).values()
        if isinstance(one, Runnable) and not isinstance(one, BaseLanguageModel | BaseTool)
        else ()
    )
