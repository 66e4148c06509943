"""Find the object that `module:name` or `file.py:name` stands for."""

import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from agentregress.agents.inside.values import Unfit


def load(target: str) -> Any:
    source, _, name = target.rpartition(":")
    _search_first(Path.cwd())
    module = _import_file(Path(source).absolute()) if source.endswith(".py") else import_module(source)
    if not hasattr(module, name):
        raise Unfit(f"{source} has no function or agent '{name}'.")
    return getattr(module, name)


def _search_first(folder: Path) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))


@cache
def _import_file(file: Path) -> ModuleType:
    """Imports it under the name that its neighbours know it by, so that there is one copy of its classes."""
    if not file.is_file():
        raise Unfit(f"There is no file {file}.")
    root = file.parent
    _search_first(root)
    while (root / "__init__.py").exists() and root.name.isidentifier():
        root = root.parent
    _search_first(root)
    name = ".".join(file.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
    if _location_of(name) == file.resolve():
        return import_module(name)
    spec = spec_from_file_location(f"agent_{len(sys.modules)}", file)  # another module has its name
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _location_of(name: str) -> Path | None:
    try:
        spec = find_spec(name)
    except (ModuleNotFoundError, ValueError):
        return None
    return Path(spec.origin).resolve() if spec and spec.origin else None
