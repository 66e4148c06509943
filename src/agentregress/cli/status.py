"""`agentregress status`."""

from datetime import datetime
from typing import TYPE_CHECKING

from agentregress.cli.options import ConfigPath, Db, Json
from agentregress.project import Project
from agentregress.reports.terminal import say, say_json, say_table

if TYPE_CHECKING:
    from agentregress.pipelines.status import SourceStatus

_ENDINGS = {None: "unfinished", 0: "ok", 1: "found news", 2: "had problems"}


def status(db: Db = None, as_json: Json = False, config: ConfigPath = None) -> None:
    """Show each source's watermark, the backlog, recent runs and spend."""
    from agentregress import times
    from agentregress.llm.usage import money
    from agentregress.pipelines import status as pipeline

    project = Project(config, db)
    report = pipeline.status(project.store, project.config, times.now())
    if as_json:
        say_json(report)
        return
    say_table(["Source", "Watermark (UTC)", "Last pull (UTC)", "Brought"], map(_source_row, report.sources))
    say(
        "\nBacklog: "
        + ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in report.backlog.items())
        + "\n"
    )
    runs = [
        (
            _time(run.started_at),
            _ENDINGS[run.exit_code],
            run.conversations,
            run.news,
            run.new_tests,
            "unknown" if run.dollars is None else money(run.dollars),
        )
        for run in report.runs
    ]
    if runs:
        say_table(["Run (UTC)", "Ended", "Conversations", "News", "New tests", "Cost"], runs)
    else:
        say("'agentregress nightly' has not run yet.")
    say()
    for period, usage in report.spend.items():
        say(f"Spend, {period.replace('_', ' ')}: {usage}")


def _source_row(source: "SourceStatus") -> tuple[str, ...]:
    pull = source.last_pull
    brought = pull and (
        pull.error or f"{pull.added:,} added, {pull.updated:,} updated, {pull.rejected:,} rejected"
    )
    return source.source, _time(source.watermark), _time(pull.pulled_at) if pull else "never", brought or ""


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M}" if moment else "-"
