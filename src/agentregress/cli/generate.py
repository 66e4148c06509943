"""`agentregress generate`, and `pull`, which it replaces."""

import logging
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from agentregress.cli import options
from agentregress.errors import InputError
from agentregress.project import AgentOptions, Project
from agentregress.reports.terminal import note, say, say_json

log = logging.getLogger(__name__)

Output = Annotated[
    Path | None, Option("--output", "-o", help="Folder for the tests. [default: generated_tests]")
]


def generate(
    incident: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this incident, even if it is not open. Repeatable.")
    ] = None,
    trace: Annotated[
        str | None, Option("--trace", "-t", metavar="FILE", help="Work from this file, not the store.")
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="URI", help="Work from this vendor URI, file or folder.")
    ] = None,
    describe: Annotated[
        str | None, Option(help="What went wrong in that conversation, if no policy flags it.")
    ] = None,
    policies: options.Policies = None,
    agent_url: options.AgentUrl = None,
    agent_cmd: options.AgentCommand = None,
    agent_python: options.AgentPython = None,
    prove: Annotated[bool, Option(help="Replay each test against the agent, if there is one.")] = True,
    output: Output = None,
    regression: Annotated[
        Path | None, Option(metavar="FILE", help="Add one-turn incidents to this prompt-and-assert file.")
    ] = None,
    wait: Annotated[bool, Option(hidden=True)] = True,  # of agentregress 0.1; there is nothing to wait for
    max_cost: options.MaxCost = None,
    db: options.Db = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Write a test for each open incident; with an agent, prove it and shrink it."""
    from agentregress import times
    from agentregress.agents.signals import terminate_as_interrupt
    from agentregress.pipelines.generate import Generation, check_new_tests, unscored_in
    from agentregress.reports.generated import print_outcome, show_progress, summary
    from agentregress.reports.leaks import in_ci, leaks_json, say_left_in_new_tests

    if "" in (source, trace):
        raise InputError("The option that names the conversation is empty. Give it a value, or leave it out.")
    if source and trace:
        raise InputError("Pass one of --trace and --from. To work from several files, name their folder.")
    if regression and output:
        raise InputError("--regression names the file that is written. Pass it without --output.")
    if (regression or not prove) and (agent_url or agent_cmd or agent_python):
        log.warning(
            "The agent is not called, since %s.",
            "entries are not proven" if regression else "--no-prove says so",
        )
    if describe is not None and policies:
        log.warning("--policies is not used, since --describe gives the check.")
    source = source or trace
    if source and incident:
        raise InputError("--incident works on the store. Pass it without --trace and --from.")
    if describe is not None and not source:
        raise InputError(
            "--describe needs the conversation that it is about. Pass --trace FILE or --from URI."
        )
    project = Project(
        config,
        db,
        policies_path=policies,
        agent=AgentOptions(agent_url, agent_cmd, agent_python),
        max_cost=max_cost,
    )

    unchecked: dict[str, str] = {}
    proving = prove and not regression
    with terminate_as_interrupt(), project.connect_if_configured() if proving else nullcontext() as agent:
        report = (lambda _: None) if as_json else print_outcome
        generation = Generation.of(
            project, agent, output=output, regression_file=regression, report=report, progress=show_progress
        )
        if not source:
            outcomes = generation.from_project(project, times.now(), incident or ())
            unchecked = unscored_in(project.store)
        elif describe is None:
            outcomes, unchecked = generation.from_source(source, project)
        else:
            outcomes = generation.from_description(source, describe)

    for subject, reason in unchecked.items():
        log.warning("%s could not be checked. %s", subject, reason)
    left = check_new_tests(outcomes, project.config.masking)
    if as_json:
        say_json({"tests": outcomes, "left": leaks_json(left, values=not in_ci())})
    elif outcomes:
        say(summary(outcomes))
    elif unchecked:
        say("Nothing was flagged, but not all of it could be checked.")
    elif source:
        say("No policy flags this. To test it anyway, say what went wrong with --describe.")
    else:
        say("No open incident needs a test. 'agentregress score' finds new ones.")
    statuses = {outcome.status for outcome in outcomes}
    if "written" in statuses and not (agent or regression):
        note("To prove and shorten them, run this again with --agent-url, --agent-cmd or --agent-python.")
    if project.usage.calls:
        note(str(project.usage))
    if not as_json and project.config.masking.hides_personal_data("test"):
        say_left_in_new_tests(left)
    could_not = "error" in statuses or statuses == {"skipped"} or (unchecked and not outcomes)
    raise typer.Exit(2 if could_not else 0)


def pull(
    output: Annotated[Path | None, Option("--output", "-o", hidden=True)] = None,
    job: Annotated[str | None, Option(hidden=True)] = None,
    overwrite: Annotated[bool, Option(hidden=True)] = False,
    config: options.ConfigPath = None,
) -> None:
    """Kept for scripts written for 0.1: there is nothing to download."""
    say("Nothing to pull: 'agentregress generate' now works locally, and writes its tests at once.")
