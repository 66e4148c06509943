"""Check a model's drafts, and send those that fail back to it a bounded number of times."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import msgspec

from agentregress.conversations.model import as_text
from agentregress.drafts.model import Draft
from agentregress.errors import ModelError

_REPAIR = """\
{prompt}

# Repairs

You have answered this already. The drafts below did not pass the checks, and all others are kept. Answer \
in the same form with corrected versions of these alone, each whole and under its own number. Fix the \
cause: do not weaken a rule or bend an example to get through. If no rule can decide it, make it a judged \
policy.

{drafts}"""


class Written(msgspec.Struct):
    """A draft as the model wrote it."""

    number: int
    yaml: str


W = TypeVar("W", bound=Written)


def checked_and_repaired(
    written: Sequence[W],
    prompt: str,
    ask: Callable[[str], Sequence[W]],
    check: Callable[[W], Draft],
    repairs: int,
) -> tuple[list[Draft], ModelError | None]:
    """A draft for each of `written`, and the error that stopped the repairs, if one did.

    A repair takes a draft's place, unless that would lose a usable one. Several may take the place of one.
    """
    slots = [[(one, check(one))] for one in written]
    error = None
    for attempt in range(1, repairs + 1):
        slots = [[pair] for slot in slots for pair in slot]
        faulty = {number: slot[0] for number, slot in enumerate(slots, 1) if slot[0][1].faults}
        if not faulty:
            break
        shown = "\n\n".join(_shown(number, *pair) for number, pair in faulty.items())
        try:
            answers = ask(
                _REPAIR.format(prompt=prompt, drafts=shown) + f"\n\nThis is repair {attempt} of {repairs}."
            )
        except ModelError as stopped:
            error = stopped
            break
        for number, (_, old) in faulty.items():
            repaired = [(one, check(one)) for one in answers if one.number == number]
            for _, draft in repaired:
                draft.repairs = attempt
            if repaired and (old.problems or not any(draft.problems for _, draft in repaired)):
                slots[number - 1] = repaired
    return [draft for slot in slots for _, draft in slot], error


def _shown(number: int, written: Written, draft: Draft) -> str:
    others: dict[str, Any] = msgspec.to_builtins(written)
    lines = [f"{name}: {as_text(value)}" for name, value in others.items() if name not in ("number", "yaml")]
    faults = [f"- {fault}" for fault in draft.faults]
    return "\n".join([f"## Draft {number}", *lines, "yaml:", written.yaml.strip(), "What is wrong:", *faults])
