"""`agentregress score`."""

from typing import Annotated

import typer

from agentregress.cli.engine import EngineOption
from agentregress.cli.options import (
    ConfigPath,
    Db,
    Json,
    MaxCost,
    Policies,
    RequireJudge,
    RulesOnly,
    Severities,
)
from agentregress.cli.traces import TraceFiles, TraceFolders, TraceSources, named_traces
from agentregress.project import Project


def score(
    trace: TraceFiles = None,
    traces: TraceFolders = None,
    source: TraceSources = None,
    policies: Policies = None,
    severity: Severities = None,
    rules_only: RulesOnly = False,
    require_judge: RequireJudge = False,
    sample: Annotated[
        str | None,
        typer.Option("--sample", help="Only this many conversations (200, or 10%), most of them suspects."),
    ] = None,
    batch: Annotated[bool, typer.Option("--batch", help="Judge in Message Batches, at half price.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Estimate calls, tokens and dollars, and score nothing.")
    ] = False,
    max_cost: MaxCost = None,
    engine: EngineOption = "local",
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Check conversations against policies: those of files, folders and URIs, or else the store's."""
    from agentregress.cli.scoring import print_estimate, print_scores
    from agentregress.errors import InputError
    from agentregress.outcomes import parse_severities
    from agentregress.policies.selection import Sample, Selection
    from agentregress.reports.terminal import note

    project = Project(
        config,
        db,
        policies_path=policies,
        rules_only=rules_only,
        require_judge=require_judge,
        batch=batch,
        max_cost=max_cost,
    )
    selection = Selection(parse_severities(severity), None if sample is None else Sample.parse(sample))
    inputs = named_traces(source, trace, traces)
    if inputs and engine != "local":
        raise InputError(
            f"--engine {engine} scores the store. Ingest {inputs[0]} first, then score without it."
        )
    if dry_run and (max_cost is not None or engine != "local"):
        note("Warning: --dry-run estimates all the work, whatever --max-cost and --engine say.", "yellow")
    if dry_run:
        raise typer.Exit(print_estimate(project, inputs, selection, as_json))
    raise typer.Exit(print_scores(project, inputs, selection, engine, as_json))
