"""Set the hooks of every framework in use, also of one that the agent imports in mid-turn."""

import sys
import threading
from collections.abc import Callable, Iterable
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from types import ModuleType
from typing import Any

from agentregress.agents.adapters import FRAMEWORKS, Framework, adapter_for, is_in_use
from agentregress.agents.inside.current import current_session
from agentregress.agents.inside.values import Unfit

_importing: list[tuple[Framework, int]] = []  # an entry, with its thread, for each module that is being run


def hook_frameworks() -> None:
    """Hooks those that are imported, and from now on each other one as soon as it is."""
    if _ImportWatcher not in sys.meta_path:
        sys.meta_path.insert(0, _ImportWatcher)
    for framework in filter(is_in_use, FRAMEWORKS):
        adapter_for(framework)


def require_hooks() -> None:
    """Raises `Unfit` if a framework got past the watcher, as it does through a loader of another kind."""
    for framework in filter(is_in_use, _without_hooks(FRAMEWORKS)):
        if all(framework != one for one, _ in _importing.copy()) and not framework.is_hooked:
            raise Unfit(
                f"{framework.title} was imported in mid-turn and could not be intercepted, so its tools may "
                "really have run. Import it at the top of the agent's file."
            )


def _without_hooks(frameworks: Iterable[Framework]) -> list[Framework]:
    return [one for one in frameworks if not one.is_hooked]


class _ImportWatcher:
    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        owners = _without_hooks(one for one in FRAMEWORKS if f"{name}.".startswith(f"{one.package}."))
        if not owners:
            return None
        later = sys.meta_path[sys.meta_path.index(cls) + 1 :]
        specs = (one.find_spec(name, path, target) for one in later if hasattr(one, "find_spec"))
        spec = next(filter(None, specs), None)
        if spec and isinstance(spec.loader, SourceFileLoader):  # which serves this module alone
            vars(spec.loader)["exec_module"] = partial(_run_and_hook, owners[0], spec.loader.exec_module)
        return spec


def _run_and_hook(framework: Framework, run: Callable[[ModuleType], None], module: ModuleType) -> None:
    """Only the outermost import hooks, since the adapter needs the framework's modules whole."""
    entry = (framework, threading.get_ident())
    is_outermost = entry not in _importing
    _importing.append(entry)
    try:
        run(module)
        if is_outermost and is_in_use(framework):
            _hook(framework)
    finally:
        _importing.remove(entry)


def _hook(framework: Framework) -> None:
    try:
        adapter_for(framework)
    except Exception as error:
        if session := current_session():  # an import by the host application must not fail
            session.fail(error)
            raise
