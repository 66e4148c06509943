"""`agentregress triage`."""

from functools import partial
from typing import Annotated

from typer import Exit, Option

from agentregress.cli.draft import JudgeSample, Model, Out
from agentregress.cli.options import ConfigPath, Db, Json, MaxCost, Policies
from agentregress.cli.review import Html, write_page
from agentregress.cli.traces import TraceFiles, TraceFolders, TraceSources, load_traces, named_traces
from agentregress.errors import InputError
from agentregress.project import Project


def triage(
    trace: TraceFiles = None,
    traces: TraceFolders = None,
    source: TraceSources = None,
    since: Annotated[str | None, Option(help="Only conversations from this time on, such as 7d.")] = None,
    until: Annotated[str | None, Option(help="Only conversations before this time.")] = None,
    release: Annotated[str | None, Option(help="Only conversations of this release.")] = None,
    top: Annotated[int, Option(min=1, help="How many of the most suspect to show. --json has all.")] = 20,
    html: Html = None,
    propose: Annotated[
        bool,
        Option("--propose", help="Have a model read the top ones and draft policies for what went wrong."),
    ] = False,
    out: Out = None,
    model: Model = None,
    judge_sample: JudgeSample = None,
    max_cost: MaxCost = None,
    policies: Policies = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Rank conversations by how likely it is that something went wrong, with no policy and no model."""
    from agentregress import times
    from agentregress.pipelines import triage as pipeline
    from agentregress.reports.review import Item
    from agentregress.reports.terminal import progress
    from agentregress.reports.triage import say_suspects, say_suspects_json
    from agentregress.triage.scope import Scope

    for_proposals = {"--out": out, "--model": model, "--judge-sample": judge_sample}
    for name, value in (for_proposals | {"--max-cost": max_cost, "--policies": policies}).items():
        if value is not None and not propose:
            raise InputError(f"{name} goes with --propose. Add that, or leave it out.")
    project = Project(config, db, policies_path=policies, max_cost=max_cost)
    start, end = (None if text is None else times.parse_moment(text, times.now()) for text in (since, until))
    inputs = named_traces(source, trace, traces)
    loaded = load_traces(inputs, project) if inputs else None
    conversations = loaded.conversations if loaded else None
    triaged = pipeline.triage(
        project, conversations, Scope(start, end, release), partial(progress, "Reading")
    )
    is_whole = not (loaded and loaded.rejected)
    if propose:
        from agentregress.pipelines.draft import Options, Traces, propose_policies
        from agentregress.reports.drafts import report_drafts

        found, options = Traces(project, conversations), Options(out, model, judge_sample)
        drafted, file = propose_policies(project, triaged.top(top), found, options, progress)
        report_drafts(drafted, file, project.policies_folder, project.usage, as_json)
        is_whole = is_whole and not drafted.errors and bool(drafted.kept or not drafted.drafts)
    elif as_json:
        say_suspects_json(triaged.ranking)
    else:
        say_suspects(triaged.ranking, top)
    if html:
        items = [Item.of_suspect(*pair) for pair in triaged.top(top)]
        write_page(html, items, project, {"--trace": trace, "--traces": traces, "--source": source})
    raise Exit(0 if is_whole else 2)
