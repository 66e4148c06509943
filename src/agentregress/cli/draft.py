"""`agentregress policies draft`, and the options that it shares with `triage --propose`."""

from pathlib import Path
from typing import Annotated

import typer

from agentregress.cli.options import ConfigPath, Db, Json, MaxCost, Policies
from agentregress.cli.traces import TraceFiles, TraceFolders, TraceSources, load_traces, named_traces
from agentregress.project import Project

Out = Annotated[
    Path | None, typer.Option("--out", "-o", help="A new file for the drafts. [default: one in drafts/]")
]
Model = Annotated[str | None, typer.Option("--model", help="The model that drafts. [default: scoring.model]")]
JudgeSample = Annotated[
    int | None,
    typer.Option(
        min=0, max=500, help="Try judged drafts on this many conversations; 0 asks no judge. [default: 20]"
    ),
]


def draft(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="FILE", help="Markdown or text. [default: the system prompt in the traces]"),
    ] = None,
    out: Out = None,
    trace: TraceFiles = None,
    traces: TraceFolders = None,
    source: TraceSources = None,
    model: Model = None,
    repairs: Annotated[int, typer.Option(min=0, max=5, help="How often a faulty draft is sent back.")] = 2,
    judge_sample: JudgeSample = None,
    max_cost: MaxCost = None,
    policies: Policies = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Have a model draft policies from your policy document, into a file for review."""
    from agentregress.pipelines.draft import Options, Traces, draft_policies
    from agentregress.reports.drafts import report_drafts
    from agentregress.reports.terminal import progress

    project = Project(config, db, policies_path=policies, max_cost=max_cost)
    inputs = named_traces(source, trace, traces)
    loaded = load_traces(inputs, project) if inputs else None
    found = Traces(project, loaded.conversations if loaded else None)
    drafted, written = draft_policies(
        project, file, found, Options(out, model, judge_sample, repairs), progress
    )
    report_drafts(drafted, written, project.policies_folder, project.usage, as_json)
    raise typer.Exit(2 if drafted.errors or not drafted.kept or (loaded and loaded.rejected) else 0)
