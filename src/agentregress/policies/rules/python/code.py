"""Find and check a rule's function when policies load. Nothing is run for that."""

import ast
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from agentregress.errors import suggest

_PROJECT_MARKS = ("agentregress.yaml", ".git")


class Code(NamedTuple):
    file: Path
    function: str
    roots: tuple[Path, ...]  # where its imports are looked for first
    digest: str  # of the file, and of the project's modules that it imports
    strings: frozenset[str]  # the words in their string literals, which include the tools that it names
    reads_tools: bool
    tools: tuple[str, ...]  # the literal names that it gives to `calls` and `results`


def find_code(target: str, policy_file: Path) -> Code:
    """`target` is `FILE.py:FUNCTION`. Raises a `ValueError` with the remedy."""
    path, _, function = target.rpartition(":")
    folder = policy_file.resolve().parent
    file = (folder / path).resolve()
    marked = (
        one for one in (folder, *folder.parents) if any((one / mark).exists() for mark in _PROJECT_MARKS)
    )
    project = next(marked, Path.cwd().resolve())
    if not (file.is_relative_to(folder) or file.is_relative_to(project)):
        raise ValueError(f"{path} lies outside the project. Put it beside the policy file.")
    if not file.is_file():
        raise ValueError(f"there is no file {file}. Give its path from the policy file's folder.")
    roots = tuple(dict.fromkeys([file.parent, project]))
    trees = {file: _parse(file)}
    if function not in (names := set(_defined(trees[file]))) and "*" not in names:
        raise ValueError(f"{path} has no function '{function}'. {suggest(function, sorted(names))}")
    waiting = [file]
    for importer in waiting:
        for module in _imported(trees[importer], importer, roots):
            if module not in trees:
                trees[module] = _parse(module)
                waiting.append(module)
    digest = sha256(b"\0".join(one.read_bytes().replace(b"\r\n", b"\n") for one in trees)).hexdigest()
    nodes = [node for tree in trees.values() for node in ast.walk(tree)]
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    strings = frozenset(one for one in constants if isinstance(one, str) and re.fullmatch(r"[\w.-]+", one))
    attributes = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    reads_tools = bool(attributes & {"calls", "results", "tool_calls"})
    return Code(
        file, function, roots, digest, strings, reads_tools, tuple(_tools_named(trees[file], function))
    )


def _tools_named(tree: ast.Module, function: str) -> Iterator[str]:
    """In the function's own body, since the rest of the file may belong to other rules."""
    for definition in (one for one in tree.body if isinstance(one, ast.FunctionDef) and one.name == function):
        for node in ast.walk(definition):
            match node:
                case ast.Call(ast.Attribute(attr="calls" | "results"), [ast.Constant(str() as name), *_]):
                    yield name


def _parse(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes(), file)
    except SyntaxError as error:
        raise ValueError(f"{file}:{error.lineno or 1}: {error.msg}. Correct that line.") from None
    except OSError as error:
        raise ValueError(f"{file} cannot be read: {error.strerror}.") from None


def _defined(node: ast.AST) -> Iterator[str]:
    """The names that a module binds."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.ImportFrom):
            yield from (alias.asname or alias.name for alias in child.names)
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        else:
            yield from _defined(child)


def _imported(tree: ast.Module, importer: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    """The files below `roots` that its import statements may load."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, bases = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module or ''}.{alias.name}".strip(".") for alias in node.names]
            bases = tuple(importer.parents)[node.level - 1 : node.level] if node.level else roots
        else:
            continue
        for base in bases:
            for parts in (name.split(".") for name in names):
                modules = (base.joinpath(*parts[:end]) for end in range(1, len(parts) + 1))
                files = (
                    one for module in modules for one in (module.with_suffix(".py"), module / "__init__.py")
                )
                yield from filter(Path.is_file, files)
