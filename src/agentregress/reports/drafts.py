"""Drafted policies, for the terminal and as JSON."""

from pathlib import Path
from typing import Any

from agentregress.drafts.checks import needs_judge
from agentregress.drafts.model import Draft, Drafted
from agentregress.drafts.review_file import findings
from agentregress.llm.usage import Usage
from agentregress.reports.terminal import COLOURS, MARKS, note, say, say_json
from agentregress.words import clip, count


def draft_as_json(draft: Draft) -> dict[str, Any]:
    policy = draft.policy
    return {
        "id": policy and policy.id,
        "text": policy and policy.text,
        "decided_by": policy and ("judge" if needs_judge(policy) else "rule"),
        "problems": draft.problems,
        "examples_not_run": draft.unchecked,
        "trial": None if draft.problems else draft.trial,
    }


def report_drafts(drafted: Drafted, file: Path | None, policies: Path, usage: Usage, as_json: bool) -> None:
    if as_json:
        say_json(_as_json(drafted, file, usage))
    else:
        for draft in drafted.drafts:
            _say_draft(draft)
    (note if as_json else say)("\n".join(_summary(drafted, file, policies)))
    for error in drafted.errors:
        note(f"Not complete: {error}", "yellow")
    note(str(usage))


def _as_json(drafted: Drafted, file: Path | None, usage: Usage) -> dict[str, Any]:
    def entry(draft: Draft) -> dict[str, Any]:
        quotes = [{"line": one.line, "text": one.text} for one in draft.sentences]
        origin = {"quotes": quotes, "conversations": draft.conversations, "repairs": draft.repairs}
        return draft_as_json(draft) | origin

    return {
        "file": file,
        "source": drafted.source,
        "policies": [entry(draft) for _, draft in drafted.kept],
        "refused": [entry(draft) | {"yaml": draft.yaml} for draft in drafted.refused],
        "uncovered": [
            {"line": one.sentence.line, "text": one.sentence.text, "reason": one.reason}
            for one in drafted.uncovered
        ],
        "remarks": drafted.remarks,
        "errors": drafted.errors,
        "usage": usage,
    }


def _say_draft(draft: Draft) -> None:
    is_unsure = draft.unchecked or draft.trial.undecided or not draft.trial.conversations
    status = "fail" if draft.problems else "error" if is_unsure else "pass"
    kind = "refused" if draft.problems else draft_as_json(draft)["decided_by"]
    say(f"{MARKS[status]} {draft.policy.id if draft.policy else 'a draft'}  {kind}", COLOURS[status])
    lines = [f'line {one.line}: "{clip(one.text, 150)}"' for one in draft.sentences]
    lines += [clip(draft.policy.text, 200)] if draft.policy and draft.conversations else []
    for line in [*lines, *(draft.problems or findings(draft))]:
        say(f"    {clip(line, 320)}")


def _summary(drafted: Drafted, file: Path | None, policies: Path) -> list[str]:
    lines = [""] * bool(drafted.drafts) + drafted.remarks
    if file is None:
        return [*lines, "No policy was drafted, so no file was written."]
    judged = sum(needs_judge(policy) for policy, _ in drafted.kept)
    lines.append(
        f"{count(len(drafted.drafts), 'draft')}: {count(len(drafted.kept) - judged, 'rule')}, "
        f"{judged:,} for the judge, {len(drafted.refused):,} refused."
    )
    if drafted.uncovered:
        lines[-1] += f" No policy covers {count(len(drafted.uncovered), 'sentence')}, which the file lists."
    lines.append(f"Wrote {file}. Review it, then move what you accept into {policies}.")
    return lines
