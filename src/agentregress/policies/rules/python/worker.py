"""The process in which a rule's function runs: a line of JSON for each conversation, and one in answer."""

import faulthandler
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

import msgspec

from agentregress.conversations.model import Conversation
from agentregress.policies.rules.python.violation import Violation
from agentregress.words import clip

SECONDS_TO_IMPORT = 120


class Answer(msgspec.Struct):
    violations: list[tuple[int, str]] = []
    is_complete: bool = True  # false if the function gave one violation, and may have stopped looking
    problem: str | None = None  # follows the function's name in a sentence


Rule = Callable[[Conversation], object]


def _load(file: Path, name: str) -> Rule:
    """From the source, as cached bytecode can miss an edit made within the same second."""
    module = ModuleType(f"_rule_{file.stem}" if file.stem in sys.modules else file.stem)
    module.__file__ = str(file)
    sys.modules[module.__name__] = module
    exec(compile(file.read_bytes(), file, "exec"), vars(module))
    function: Rule = getattr(module, name)
    return function


def _found(returned: object) -> Iterator[tuple[object, bool]]:
    """What the function yielded or returned, and whether that was a lone value at which it stopped."""
    if isinstance(returned, list | tuple | Iterator):
        items = iter(returned)
        try:
            while True:
                yield next(items), False
        except StopIteration as end:  # a generator may also return a violation
            yield from _found(end.value)
    elif returned is not None:
        yield returned, True


def _answer(function: Rule, conversation: Conversation) -> Answer:
    turns, violations, is_complete = len(conversation.messages), [], True
    for one, is_last in _found(function(conversation)):
        is_complete = not is_last
        if not isinstance(one, Violation):
            wanted = "Return None, or agentregress.Violation(turn, explanation)"
            return Answer(problem=f"returned a value of type {type(one).__name__}. {wanted}")
        if type(one.turn) is not int or not 1 <= one.turn <= turns:
            return Answer(problem=f"cited turn {clip(repr(one.turn), 40)}. The turns go from 1 to {turns}")
        violations.append((one.turn, str(one.explanation).encode(errors="replace").decode()))
    return Answer(violations, is_complete)


def _raised(error: BaseException, file: Path) -> str:
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)
    ]
    message = clip(str(error).encode(errors="replace").decode(), 200)
    place = f" at line {lines[-1]}" if lines else ""
    return f"raised {type(error).__name__}{place}: {message}".removesuffix(": ")


def _serve(file: Path, name: str, timeout: float) -> None:
    # The protocol moves to private descriptors, so the function may print and read as it likes.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(2, 1)

    @contextmanager
    def limited(seconds: float) -> Iterator[None]:
        """Ends this process from a C thread, which works even if the function never lets go of the GIL."""
        faulthandler.dump_traceback_later(seconds, exit=True, file=nothing)
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()

    def send(answer: Answer) -> None:
        sys.stdout.flush()
        answers.write(msgspec.json.encode(answer) + b"\n")
        answers.flush()

    try:
        with limited(SECONDS_TO_IMPORT):
            function = _load(file, name)
    except BaseException as error:
        send(Answer(problem=f"cannot be imported: its file {_raised(error, file)}"))
        return
    send(Answer())
    for line in requests:
        try:
            with limited(timeout):
                answer = _answer(function, msgspec.json.decode(line, type=Conversation))
        except BaseException as error:
            answer = Answer(problem=_raised(error, file))
        send(answer)


if __name__ == "__main__":
    _, path, function_name, seconds, *roots = sys.argv
    sys.path[:0] = roots
    _serve(Path(path), function_name, float(seconds))
    os._exit(0)  # threads that the function left running would keep the process alive
