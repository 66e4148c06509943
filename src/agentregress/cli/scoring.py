"""What `agentregress score` prints."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from agentregress.cli.traces import load_traces
from agentregress.conversations.model import Rejected
from agentregress.engines import EngineName
from agentregress.pipelines.score_job import ScoreJob, estimate
from agentregress.policies.blind_spots import RuleWarning
from agentregress.policies.selection import Selection
from agentregress.policies.tally import Scored, Tally
from agentregress.project import Project
from agentregress.reports.scores import (
    named,
    sample_summary,
    say_rule_warnings,
    say_score,
    say_scores_json,
    summary,
)
from agentregress.reports.terminal import note, progress, say, say_json
from agentregress.triage.spending import EVERYTHING, cutoff, random_key
from agentregress.words import count

_LISTED_WHOLE = 100  # of a larger store, only the worst conversations are listed
_WORST = 20


class ScoreReport(NamedTuple):
    scores: Iterable[Scored]
    tally: Tally
    unsampled: int
    warnings: list[RuleWarning]
    rejected: Sequence[Rejected] = ()
    remarks: Sequence[str] = ()
    random_share: Tally | None = None  # if a sample left any out


def print_scores(
    project: Project, sources: list[str | Path], selection: Selection, engine: EngineName, as_json: bool
) -> int:
    """Score `sources`, or else the store. Returns the exit code."""
    job = ScoreJob(project, selection)
    report = _of_sources(job, project, sources) if sources else _of_store(job, engine, as_json)
    left_out = [policy.id for policy in job.left_out]
    lines = [*summary(report.tally), *report.remarks]
    if report.unsampled:
        lines.append(f"Left out by --sample: {count(report.unsampled, 'conversation')}.")
    if report.random_share:
        lines += sample_summary(report.tally, report.random_share)
    if left_out:
        lines.append(
            f"Left out by --rules-only: {count(len(left_out), 'policy', 'policies')} ({named(left_out)})."
        )
    if job.nothing_counts:
        lines.append("Only informational policies were left, so nothing that could fail was checked.")
    if report.rejected:
        lines.append(f"Could not be read, so not checked: {count(len(report.rejected), 'record')}.")
    if job.judge and job.judge.left_undone:
        left = count(job.judge.left_undone, "conversation")
        lines.append(f"Stopped at the cost cap, with {left} left to judge. Run again to go on.")
    if job.judge:
        lines.append(f"Judge: {project.usage}.")
    if as_json:
        rest: dict[str, object] = {
            "rejected": report.rejected,
            "policies_left_out": left_out,
            "warnings": report.warnings,
        }
        usage, unread = project.usage if job.judge else None, report.tally.other_language
        if share := report.random_share:
            rest["random_share"] = {
                status: share.conversations[status] for status in ("pass", "fail", "error")
            }
        say_scores_json(report.scores, {**rest, "usage": usage, "other_language": unread})
        note("\n".join(lines))
    else:
        for score in report.scores:
            say_score(score)
        say("\n".join(["", *lines]))
    say_rule_warnings(report.warnings)
    return report.tally.exit_code or (2 if report.rejected or job.nothing_counts else 0)


def print_estimate(project: Project, sources: list[str | Path], selection: Selection, as_json: bool) -> int:
    """Returns the exit code."""
    loaded = load_traces(sources, project) if sources else None
    due, usage = estimate(project, selection, loaded.conversations if loaded else None)
    if as_json:
        say_json({"dry_run": True, "to_score": due, "estimate": usage})
    else:
        say(f"Dry run: nothing was scored. {count(due, 'conversation')} to score.\nEstimate: {usage}.")
    return 2 if loaded and loaded.rejected else 0


def _of_sources(job: ScoreJob, project: Project, sources: list[str | Path]) -> ScoreReport:
    loaded = load_traces(sources, project)
    scores, warnings = job.score(loaded.conversations, partial(_progress, job))
    unsampled = len(loaded.conversations) - len(scores)
    report = ScoreReport(map(Scored.of, scores), Tally.of(scores), unsampled, warnings, loaded.rejected)
    if not unsampled:
        return report
    below = cutoff((one.id for one in loaded.conversations), (one.conversation.id for one in scores))
    return report._replace(
        random_share=Tally.of([one for one in scores if random_key(one.conversation.id) < below])
    )


def _of_store(job: ScoreJob, engine: EngineName, as_json: bool) -> ScoreReport:
    result, warnings = job.score_store(engine, partial(_progress, job))
    remarks = [f"Scored {result.scored:,} now; {len(result.ids) - result.scored:,} were up to date."]
    share = None if result.cutoff == EVERYTHING else result.random_share
    if as_json or len(result.ids) <= _LISTED_WHOLE:
        return ScoreReport(result.every(), result.tally, result.left_out, warnings, (), remarks, share)
    if worst := result.worst(_WORST):
        remarks.append(f"Listed above: the worst {len(worst)}. --json has them all.")
    if result.tally.violations:
        remarks.append("'agentregress incidents' groups the violations by cause.")
    return ScoreReport(worst, result.tally, result.left_out, warnings, (), remarks, share)


@contextmanager
def _progress(job: ScoreJob, total: int) -> Iterator[Callable[[int], None]]:
    """With a judge the time goes into its calls, so those are what is counted."""
    if job.judge is None:
        with progress("Scoring", total) as advance:
            yield advance
    else:
        with progress("Judge calls") as job.judge.advance:
            yield lambda _: None
