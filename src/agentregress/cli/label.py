"""`agentregress label`."""

from pathlib import Path
from typing import Annotated

import typer

from agentregress.cli.options import ConfigPath, Db, Json, Policies
from agentregress.project import Project


def label(
    conversation: Annotated[str | None, typer.Argument(help="A conversation's id.")] = None,
    policy: Annotated[str | None, typer.Argument(help="A policy's id.")] = None,
    verdict: Annotated[str | None, typer.Argument(help="pass or fail.")] = None,
    turn: Annotated[int | None, typer.Option("--turn", min=1, help="The first offending turn.")] = None,
    note: Annotated[str | None, typer.Option("--note", help="Your reason.")] = None,
    remove: Annotated[bool, typer.Option("--remove", help="Take the label back.")] = False,
    file: Annotated[Path | None, typer.Option("--file", "-f", help="Labels, as CSV or JSON Lines.")] = None,
    only: Annotated[str | None, typer.Option("--policy", help="Ask about this policy only.")] = None,
    trace: Annotated[
        Path | None, typer.Option("--trace", "-t", help="Take conversations from here, not from the store.")
    ] = None,
    policies: Policies = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Record your own verdict, which overrides the judge's. With no verdict, asks for one after another."""
    from agentregress.cli.labelling import ask_for_labels
    from agentregress.cli.traces import load_traces
    from agentregress.errors import InputError
    from agentregress.pipelines.labelling import Labeller
    from agentregress.reports import terminal
    from agentregress.reports.scores import named
    from agentregress.reports.terminal import say, say_json
    from agentregress.words import count

    if (
        conversation
        and not (policy or file)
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
    labeller = Labeller(project, load_traces([trace], project).conversations if trace else None)
    if conversation and policy and remove:
        labeller.remove(conversation, policy)
        say_json({"removed": 1}) if as_json else say("Removed 1 label.")
        return
    rejected = 0
    if file:
        recorded, rows, unknown = labeller.record_file(file)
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
    raise typer.Exit(2 if rejected else 0)
