"""What `generate` prints."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from textwrap import indent

from agentregress.generation.calls import rounded
from agentregress.generation.generator import GenerationResult
from agentregress.reports.leaks import in_ci
from agentregress.reports.terminal import note, progress, say
from agentregress.words import count

_LOOKS = {
    "proven": ("✓", "green"),
    "written": ("+", None),
    "covered": ("=", None),
    "unproven": ("?", "yellow"),
    "skipped": ("-", "yellow"),
    "error": ("!", "red"),
}


def show_progress(expected_calls: int) -> AbstractContextManager[Callable[[int], None]]:
    about = f"about {rounded(expected_calls):,}"
    note(f"Proving will take {about} agent calls, and more if a bug shows only sometimes or not at all.")
    return progress(f"Agent calls (of {about})")


def print_outcome(outcome: GenerationResult) -> None:
    mark, colour = _LOOKS[outcome.status]
    subject = outcome.path or f"{outcome.incident_id} ({outcome.policy_id})"
    rate = f"failed {outcome.failed} of {outcome.runs} runs"
    cut = f", {count(outcome.turns_cut, 'turn')} cut" if outcome.turns_cut else ""
    form = ", resumed at the failure" if outcome.resumed else ""
    verdict = {
        "proven": f"proven: {rate}{form}{cut}",
        "written": f"written, with no proof{form}",
        "covered": f"already covers {outcome.incident_id}",
        "unproven": f"unproven, set aside: {rate}",
        "skipped": "no test",
        "error": "error",
    }[outcome.status]
    say(f"{mark} {subject}  {verdict}", colour)
    if outcome.note and not (outcome.status == "unproven" and in_ci()):  # it may quote a call
        say(indent(outcome.note, "  "))


def summary(outcomes: Sequence[GenerationResult]) -> str:
    tally = Counter(outcome.status for outcome in outcomes)
    first = f"Wrote {count(tally['proven'] + tally['written'], 'test')}"
    others = {
        "proven": tally["proven"],
        "already covered": tally["covered"],
        "set aside as unproven, which 'test' does not run": tally["unproven"],
        "left without a test": tally["skipped"],
        "to be tried again after an error": tally["error"],
    }
    return "; ".join([first, *(f"{number:,} {words}" for words, number in others.items() if number)]) + "."
