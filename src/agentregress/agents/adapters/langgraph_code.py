"""Read a tool's code: what it refers to, and whether it does more than steer the graph."""

import ast
import builtins
import inspect
import logging
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from pydantic import BaseModel

# What these modules define only builds values.
_HARMLESS = ("builtins", "copy", "datetime", "json", "logging", "re", "typing", "uuid")
_HARMLESS_BELOW = ("langchain_core.messages", "langgraph.types")
_WAYS_OUT = ("open", "exec", "eval", "__import__")
_READING = {*dir(str), "get", "items", "keys", "values", "copy", "model_copy", "model_dump", "isoformat"}
_CHANGING = {*dir(list), *dir(dict), *dir(set)}


def goes_elsewhere(body: Any) -> bool:
    codes = (code for function in with_helpers(body) for code in _codes(function))
    return any(
        isinstance(one, tuple) and "goto" in one for code in codes for one in code.co_consts
    )  # a keyword


def only_builds_values(body: Any, seen: tuple[Any, ...] = ()) -> bool:
    """Whether its source, and that of what it calls, shows no effect on anything outside."""
    function = _function_in(body)
    if function in seen:
        return True
    if not isinstance(function, FunctionType) or (nodes := _nodes_of(function.__code__)) is None:
        return False
    local = {name for code in _codes(function) for name in (*code.co_varnames, *code.co_cellvars)} - {"self"}
    outer = {**vars(builtins), **function.__globals__, **closure_of(function)}
    outer = {name: value for name, value in outer.items() if name not in local}
    own = {one.name for one in nodes if isinstance(one, ast.FunctionDef)} | {
        name.asname or name.name
        for one in nodes
        if isinstance(one, ast.ImportFrom) and _is_harmless(one.module)
        for name in one.names
    }

    def is_harmless_call(callee: ast.expr) -> bool:
        if isinstance(callee, ast.Name):
            return callee.id in own or (
                callee.id not in _WAYS_OUT and _builds(outer.get(callee.id), (*seen, function))
            )
        if not isinstance(callee, ast.Attribute):
            return False
        root = _root_of(callee)
        owner = outer.get(root)
        if isinstance(owner, ModuleType):
            return _is_harmless(owner.__name__)
        if isinstance(owner, logging.Logger) or (isinstance(owner, type) and _is_harmless(owner.__module__)):
            return True
        if callee.attr in _READING:
            return root not in outer or _is_harmless(type(owner).__module__)
        return callee.attr in _CHANGING and is_local(callee.value)

    def is_local(value: ast.expr) -> bool:
        """What lies behind an attribute, such as `runtime.context.db`, is not the function's own."""
        return _root_of(value) in local and not any(isinstance(one, ast.Attribute) for one in ast.walk(value))

    for node in nodes:
        match node:
            case ast.Call(func=callee) if not is_harmless_call(callee):
                return False
            case (
                ast.Subscript(value=changed, ctx=ast.Store() | ast.Del())
                | ast.Attribute(value=changed, ctx=ast.Store() | ast.Del())
            ) if not is_local(changed):
                return False
            case ast.Global() | ast.Nonlocal():
                return False
    return True


def _builds(callee: Any, seen: tuple[Any, ...]) -> bool:
    if _is_harmless(getattr(callee, "__module__", None)):
        return True
    if isinstance(callee, type):
        return issubclass(callee, BaseModel | dict | Exception) or hasattr(callee, "__dataclass_fields__")
    return only_builds_values(callee, seen)


def _is_harmless(module: str | None) -> bool:
    return module in _HARMLESS or str(module).startswith(_HARMLESS_BELOW)


def _root_of(value: ast.expr) -> str:
    while isinstance(value, ast.Attribute | ast.Subscript | ast.Call):
        value = value.func if isinstance(value, ast.Call) else value.value
    return value.id if isinstance(value, ast.Name) else ""


@cache
def _nodes_of(code: CodeType) -> list[ast.AST] | None:
    """Those of a function's body, or None if its source cannot be read."""
    with suppress(OSError, SyntaxError):
        source = inspect.getsource(code)
        # Dedenting would fail on a string whose lines begin at the margin.
        for node in ast.walk(ast.parse(f"if True:\n{source}" if source[0].isspace() else source)):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
                return [one for statement in node.body for one in ast.walk(statement)]
    return None


def _function_in(body: Any) -> Any:
    return inspect.unwrap(getattr(body, "__func__", None) or getattr(body, "func", body))


def with_helpers(body: Any) -> list[FunctionType]:
    """A function, and those of its own module that it refers to."""
    body = _function_in(body)
    found = [body] if isinstance(body, FunctionType) else []
    for function in found:
        for used in used_by(function):
            if isinstance(used, FunctionType) and used.__module__ == body.__module__ and used not in found:
                found.append(used)
    return found


def used_by(function: FunctionType) -> list[Any]:
    names = (name for code in _codes(function) for name in code.co_names)
    return [*closure_of(function).values(), *map(function.__globals__.get, names)]


def closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            values[name] = cell.cell_contents
    return values


def _codes(function: FunctionType) -> Iterator[CodeType]:
    codes = [function.__code__]
    for code in codes:
        codes += [one for one in code.co_consts if isinstance(one, CodeType)]
        yield code
