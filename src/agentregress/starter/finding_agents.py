"""Find a project's framework agent by reading its source. None of the project's code is run."""

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

_BUILDERS = re.compile(
    r"(agents|pydantic_ai)(\.agent)?\.Agent|google\.adk\.[\w.]*(Agent|App)"
    r"|(langchain\.agents|deepagents)\.create_(deep_)?agent|langgraph\.prebuilt[\w.]*\.create_react_agent"
)
_MENTION = re.compile(rb"(from|import) +(langgraph|langchain|deepagents|agents|pydantic_ai|google\.adk)")
_USUAL_NAMES = ("root_agent", "triage_agent", "agent", "graph", "app")
_PASSED_OVER = {"node_modules", "site-packages", "tests", "test", "build", "dist", "__pycache__"}
_DEPTH = 4


class FoundAgent(NamedTuple):
    file: str
    name: str
    package: str  # the framework's
    uses: frozenset[str] = frozenset()  # names in its definition, among them those of its sub-agents

    @property
    def target(self) -> str:
        return f"{self.file}:{self.name}"


def find_agents(folder: Path) -> list[FoundAgent]:
    """The agents that a conversation could start with. More than one means that the user must choose."""
    if declared := _declared(folder):
        return declared
    found = [agent for file in _sources(folder) for agent in _agents_in(file, folder)]
    used = {name for agent in found for name in agent.uses - {agent.name}}
    outermost = [agent for agent in found if agent.name not in used] or found
    usual = ([agent for agent in outermost if agent.name == name] for name in _USUAL_NAMES)
    return next(filter(None, usual), outermost)


def settings_for(agent: FoundAgent, folder: Path) -> dict[str, str]:
    """The config settings for an agent that was found.

    They name the project's own virtual environment too, if ours lacks the framework.
    """
    settings = {"python": agent.target}
    with suppress(ModuleNotFoundError):
        if find_spec(agent.package):
            return settings
    pythons = (
        f"{name}/{path}" for name in (".venv", "venv") for path in ("bin/python", "Scripts/python.exe")
    )
    python = next((python for python in pythons if (folder / python).exists()), None)
    return settings | {"interpreter": python} if python else settings


def _declared(folder: Path) -> list[FoundAgent]:
    """The graphs in a LangGraph deployment's own file."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        graphs = json.loads((folder / "langgraph.json").read_bytes())["graphs"].values()
        targets = [(graph if isinstance(graph, str) else graph["path"]).rpartition(":") for graph in graphs]
        return [
            FoundAgent(Path(file).as_posix(), name, "langgraph")
            for file, _, name in targets
            if file.endswith(".py") and (folder / file).is_file()
        ]
    return []


def _sources(folder: Path) -> Iterator[Path]:
    for place, folders, files in os.walk(folder):
        is_deep = len(Path(place).relative_to(folder).parts) >= _DEPTH
        folders[:] = sorted(
            name
            for name in folders
            if not (is_deep or name.startswith(".") or name in _PASSED_OVER)
            and not os.path.exists(Path(place, name, "pyvenv.cfg"))  # noqa: PTH110  (this one never raises)
        )
        names = (name for name in sorted(files) if name.endswith(".py") and not name.startswith("test_"))
        yield from (Path(place, name) for name in names)


def _agents_in(file: Path, folder: Path) -> Iterator[FoundAgent]:
    try:
        source = file.read_bytes()
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(source).body if _MENTION.search(source) else []
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    module = _Module(body)
    for statement in body:
        if (name := _name_defined(statement)) and (package := module.package_of(statement)):
            uses = frozenset(node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
            yield FoundAgent(file.relative_to(folder).as_posix(), name, package, uses | module.uses_of(name))


def _name_defined(statement: ast.stmt) -> str | None:
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return name
        case ast.FunctionDef(name=name, args=given) | ast.AsyncFunctionDef(name=name, args=given):
            needs_some = (
                len(given.posonlyargs + given.args) > len(given.defaults) or None in given.kw_defaults
            )
            return None if needs_some else name
    return None


class _Module:
    def __init__(self, body: list[ast.stmt]) -> None:
        self._body = body
        self._functions = {
            node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        }
        self._imports: dict[str, str] = {}
        for node in (node for statement in body for node in ast.walk(statement)):
            if isinstance(node, ast.ImportFrom) and not node.level:
                self._imports |= {one.asname or one.name: f"{node.module}.{one.name}" for one in node.names}
            elif isinstance(node, ast.Import):
                self._imports |= {one.asname or one.name: one.name for one in node.names}

    def package_of(self, node: ast.AST | None, depth: int = 0) -> str | None:
        """The framework of the agent that a statement or call gives, if it gives one."""
        match node:
            case _ if depth > 8:
                return None
            case ast.Assign(value=value) | ast.AnnAssign(value=value):
                return self.package_of(value, depth + 1)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                returned = [one.value for one in ast.walk(node) if isinstance(one, ast.Return | ast.Yield)]
                names = {one.id for one in returned if isinstance(one, ast.Name)}
                assigned = [
                    one for one in ast.walk(node) if isinstance(one, ast.stmt) and _name_defined(one) in names
                ]
                return next(
                    filter(None, (self.package_of(one, depth + 1) for one in (*returned, *assigned))), None
                )
            case ast.Call(func=ast.Name(id=name)) if name in self._functions:
                return self.package_of(self._functions[name], depth + 1)
            case ast.Call(func=ast.Attribute(attr="with_config", value=graph)):
                return self.package_of(graph, depth + 1)
            case ast.Call(func=ast.Subscript(value=called)) | ast.Call(func=called):
                first, dot, rest = ast.unparse(called).partition(".")
                full_name = self._imports.get(first, first) + dot + rest
                if _BUILDERS.fullmatch(full_name):
                    return "google.adk" if full_name.startswith("google.") else full_name.partition(".")[0]
                uses_langgraph = any(name.startswith("langgraph") for name in self._imports.values())
                is_compiled = full_name.endswith(".compile") and first not in ("re", "regex", "torch")
                return "langgraph" if uses_langgraph and is_compiled else None
        return None

    def uses_of(self, name: str) -> set[str]:
        """What is added to a graph's builder before `name` is compiled from it."""
        compiled = (ast.unparse(one) for one in self._body if _name_defined(one) == name)
        builders = {match[1] for text in compiled if (match := re.search(r"= (\w+)\.compile\(", text))}
        added = (one for one in self._body if ast.unparse(one).partition(".")[0] in builders)
        return {node.id for one in added for node in ast.walk(one) if isinstance(node, ast.Name)}
