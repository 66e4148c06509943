"""What `generate` prints."""

from collections import Counter
from collections.abc import Sequence
from textwrap import indent

from agentregress.generation.generator import GenerationResult
from agentregress.reports.terminal import say
from agentregress.words import count

_LOOKS = {
    "proven": ("✓", "green"),
    "written": ("+", None),
    "covered": ("=", None),
    "unproven": ("?", "yellow"),
    "skipped": ("-", "yellow"),
    "error": ("!", "red"),
}


def print_outcome(outcome: GenerationResult) -> None:
    mark, colour = _LOOKS[outcome.status]
    subject = outcome.path or f"{outcome.incident_id} ({outcome.policy_id})"
    rate = f"failed {outcome.failed} of {outcome.runs} runs"
    cut = f", {count(outcome.turns_cut, 'turn')} cut" if outcome.turns_cut else ""
    verdict = {
        "proven": f"proven: {rate}{cut}",
        "written": "written, with no proof",
        "covered": f"already covers {outcome.incident_id}",
        "unproven": f"unproven, set aside: {rate}",
        "skipped": "no test",
        "error": "error",
    }[outcome.status]
    say(f"{mark} {subject}  {verdict}", colour)
    if outcome.note:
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
