"""`agentregress label`."""

from pathlib import Path
from typing import Annotated

import typer

from agentregress.cli.options import ConfigPath, Db, Json, Policies
from agentregress.cli.review import Html, write_page
from agentregress.cli.traces import TraceFiles, TraceFolders, TraceSources, load_traces, named_traces
from agentregress.project import Project


def label(
    conversation: Annotated[str | None, typer.Argument(help="A conversation's id.")] = None,
    policy: Annotated[str | None, typer.Argument(help="A policy's id, or - for none.")] = None,
    verdict: Annotated[str | None, typer.Argument(help="pass or fail.")] = None,
    turn: Annotated[int | None, typer.Option("--turn", min=1, help="The first offending turn.")] = None,
    note: Annotated[str | None, typer.Option("--note", help="Your reason.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the label back.")] = False,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Labels, as CSV or JSON Lines.")] = None,
    only: Annotated[str | None, typer.Option("--policy", help="Ask about this policy only.")] = None,
    html: Html = None,
    top: Annotated[int, typer.Option(min=1, help="How many verdicts the page of --html holds.")] = 100,
    trace: TraceFiles = None,
    traces: TraceFolders = None,
    source: TraceSources = None,
    policies: Policies = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Record your own verdict, which overrides the judge's. With no verdict, asks for one after another."""
    from agentregress.cli.labelling import ask_for_labels
    from agentregress.errors import InputError
    from agentregress.pipelines.labelling import Labeller
    from agentregress.reports import terminal
    from agentregress.reports.scores import named
    from agentregress.reports.terminal import say, say_json
    from agentregress.words import count

    if html and (policy or file or remove or (conversation and only)):
        raise InputError("--html takes only a policy: agentregress label POLICY --html FILE.")
    if (
        conversation
        and not (policy or file or html)
        and Path(conversation).suffix.lower() in (".csv", ".tsv", ".jsonl")
    ):
        file, conversation = Path(conversation), None
    if file and (conversation or only or remove):
        raise InputError("--file holds whole labels. Give no conversation, policy or --remove with it.")
    if policy and only and policy != only:
        raise InputError(f"Two policies are named, '{policy}' and --policy {only}. Name one.")
    if (turn or note) and not verdict:
        raise InputError("--turn and --note go with a verdict: agentregress label CONVERSATION POLICY fail.")
    if remove and (verdict or not policy):
        raise InputError("Name the label to take back: agentregress label CONVERSATION POLICY --remove.")

    project = Project(config, db, policies_path=policies)
    inputs = named_traces(source, trace, traces)
    labeller = Labeller(project, load_traces(inputs, project).conversations if inputs else None)
    if html:
        if not (items := labeller.verdicts_to_review(conversation or only, top)):
            raise InputError("No pass or failure is left to review. See what 'agentregress score' decides.")
        shown = write_page(html, items, project, {"--trace": trace, "--traces": traces, "--source": source})
        if as_json:
            say_json({"page": html, "verdicts": shown})
        return
    if conversation and policy and remove:
        labeller.remove(conversation, policy)
        say_json({"removed": 1}) if as_json else say("Removed 1 label.")
        return
    rejected = bad = 0
    if file:
        recorded, rows, unknown, bad = labeller.record_file(file)
        rejected = len(rows)
        for row in rows:
            terminal.note(str(row), "yellow")
        if unknown:
            folder = project.policies_folder
            terminal.note(f"Warning: labels for policies that are not in {folder}: {named(unknown)}.")
    elif conversation and policy and verdict:
        labeller.record(conversation, policy, verdict, turn, note)
        recorded = 1
    else:
        recorded = ask_for_labels(labeller, conversation, policy or only)
    if as_json:
        say_json({"recorded": recorded, "rejected": rejected})
    else:
        unusable = f" Could not use {count(rejected, 'row')}." if rejected else ""
        say(f"Recorded {count(recorded, 'label')}.{unusable}")
    if bad:
        terminal.note(f"{bad:,} marked bad with no policy. 'agentregress generate' makes tests of the notes.")
    raise typer.Exit(2 if rejected else 0)
