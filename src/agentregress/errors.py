"""Failures that are expected. The CLI prints them once and exits 2; any other exception is our bug."""

from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import TypeVar

T = TypeVar("T")
Item = TypeVar("Item")

NOT_UTF8 = "A path or command has a character that this locale cannot encode. Set PYTHONUTF8=1."


class AgentRegressError(Exception):
    """An expected failure. The message says where, what, and what to do next."""


class InputError(AgentRegressError):
    """A file, option or setting is wrong."""


class NoModelError(InputError):
    """The work needs a language model, and none is configured."""


class StoreError(AgentRegressError):
    """The store is locked, damaged, full, or from a newer release."""


class SourceError(AgentRegressError):
    """A tracing service could not be read or written."""


class AgentError(AgentRegressError):
    """The agent under test gave no usable reply."""


class ModelError(AgentRegressError):
    """A language model could not be reached, or gave no usable reply."""


def gather(work: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """`work` done on every item; or one `InputError` that lists the mistakes of them all."""
    results, problems = [], []
    for item in items:
        try:
            results.append(work(item))
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return results


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is probably a misspelling of."""
    spellings = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower(), spellings, n=1, cutoff=0.72)
    return spellings[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that follows "unknown X": the likely spelling, or else the choices."""
    choices = list(known)
    if match := closest(word, choices):
        return f"Did you mean '{match}'?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else ''}."


def missing_extra(extra: str) -> InputError:
    return InputError(
        f"This needs the '{extra}' extra. Install it from a clone of the repository: pip install '.[{extra}]'"
    )
