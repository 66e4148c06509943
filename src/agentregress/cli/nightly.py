"""`agentregress nightly` and `watch`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from agentregress.cli import options
from agentregress.errors import InputError, StoreError
from agentregress.project import AgentOptions, Project
from agentregress.reports.terminal import note, say, say_json
from agentregress.words import clip, count

if TYPE_CHECKING:
    from agentregress.reports.nightly.model import Digest

Webhook = Annotated[
    str | None, Option(metavar="URL", help="Slack-compatible webhook, called once per incident.")
]


def nightly(
    policies: options.Policies = None,
    agent_url: options.AgentUrl = None,
    agent_cmd: options.AgentCommand = None,
    agent_python: options.AgentPython = None,
    digest: Annotated[
        Path | None, Option(help="The digest's folder. [default: .agentregress/digest]")
    ] = None,
    on_fail: Annotated[
        str | None, Option(metavar="CMD", help="Shell command, run once per incident.")
    ] = None,
    webhook: Webhook = None,
    fail_on_new: Annotated[
        bool, Option("--fail-on-new", help="Exit 1 on a new or returned incident.")
    ] = False,
    rules_only: options.RulesOnly = False,
    batch: Annotated[bool, Option("--batch", help="Judge through Message Batches, at half price.")] = False,
    sample: Annotated[
        str | None, Option(help="Score only this many conversations, or a share such as 10%.")
    ] = None,
    max_cost: options.MaxCost = None,
    db: options.Db = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Pull every source, score what is new, generate tests and write a digest."""
    from agentregress import times
    from agentregress.agents.signals import terminate_as_interrupt
    from agentregress.pipelines import nightly as pipeline
    from agentregress.policies.selection import Sample, Selection

    project = Project(
        config,
        db,
        policies_path=policies,
        agent=AgentOptions(agent_url, agent_cmd, agent_python),
        rules_only=rules_only,
        batch=batch,
    )
    given = {"digest": digest and str(digest), "on_fail": on_fail, "webhook": webhook, "max_cost": max_cost}
    for name, value in given.items():
        if value is not None:
            setattr(project.config.nightly, name, value)
    selection = Selection(sample=None if sample is None else Sample.parse(sample))
    how = pipeline.NightOptions(selection=selection, fail_on_new=fail_on_new)
    with terminate_as_interrupt():
        result = pipeline.nightly(project, how, times.now(), lambda step: note(f"{step} ..."))
    if as_json:
        say_json(result)
    else:
        _print_findings(result, result.unchecked)
        say(f"\n{result.headline}. {result.summary} {result.usage}.", bold=True)
        say(f"Digest: {pipeline.digest_folder(project) / 'digest.html'}")
    raise typer.Exit(result.exit_code)


def watch(
    source: Annotated[
        str | None, Option(help="A service, SERVICE://project/NAME or a folder. [default: all configured]")
    ] = None,
    policies: options.Policies = None,
    interval: Annotated[float, Option(min=0.01, max=86400, help="Seconds between polls.")] = 60,
    since: Annotated[str | None, Option(help="Where the first poll starts. [default: 1h]")] = None,
    on_fail: Annotated[
        str | None, Option(metavar="CMD", help="Shell command, run once per poll that finds failures.")
    ] = None,
    webhook: Webhook = None,
    severity: options.Severities = None,
    settle: Annotated[str, Option(help="Leave a session until it has been quiet this long.")] = "0s",
    rules_only: options.RulesOnly = False,
    max_cost: Annotated[float | None, Option(min=0, help="Dollars that one poll may spend.")] = None,
    db: options.Db = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Do what 'nightly' does on a short interval, until interrupted."""
    import time
    from contextlib import suppress

    import msgspec

    from agentregress import times
    from agentregress.agents.signals import terminate_as_interrupt
    from agentregress.config.sources import SERVICES
    from agentregress.outcomes import parse_severities
    from agentregress.pipelines.nightly import NightOptions
    from agentregress.pipelines.watch import Watcher, watched
    from agentregress.policies.selection import Selection

    times.parse_duration(settle)
    if since:
        times.parse_moment(since, times.now())
    settings, sources = watched(Project(config).config, source, since)
    if not sources:
        raise InputError("There is nothing to watch. Pass --source, or configure 'sources:'.")
    if since and not set(sources) & set(SERVICES):
        note("Warning: --since applies to services. All of a folder is read.", "yellow")
    settings.nightly.settle = settle
    settings.nightly.webhook = webhook or settings.nightly.webhook
    settings.nightly.max_cost = settings.nightly.max_cost if max_cost is None else max_cost
    how = NightOptions(sources, Selection(parse_severities(severity)))
    project = Project(settings, db, policies_path=policies, rules_only=rules_only)
    watcher, said = Watcher(project, how, on_fail), set[str]()
    note(f"Watching {', '.join(sources)} every {interval:g} s. Ctrl-C stops.")
    with terminate_as_interrupt(), suppress(KeyboardInterrupt):
        while True:
            try:
                digest, failed = watcher.poll(times.now())
            except StoreError as error:  # a lock passes, and must not end the watch
                note(f"Warning: {error}", "yellow")
            else:
                if as_json:
                    typer.echo(msgspec.json.encode({"failed": failed, "digest": digest}))
                else:
                    _print_findings(digest, [line for line in digest.unchecked if line not in said])
                    ids = f": {clip(', '.join(failed))}" if failed else ""
                    arrived = count(digest.arrived, "conversation")
                    found = f"{arrived} new or changed, {len(failed):,} failing{ids}"
                    problems = f"; {count(len(digest.problems), 'problem')}" if digest.problems else ""
                    say(f"{digest.started_at:%H:%M:%S} UTC  {found}{problems}")
                said.update(digest.unchecked)
            time.sleep(interval)


def _print_findings(digest: "Digest", unchecked: list[str]) -> None:
    from agentregress.reports.leaks import counts_and_places, in_ci

    for entry in digest.news:
        incident = entry.incident
        seen = count(incident.count, "conversation")
        say(f"✗ {entry.news} {incident.id}: {incident.policy_id} ({incident.severity}), {seen}", "red")
        if not in_ci():
            say(f"  Turn {incident.example.turn}: {clip(incident.example.explanation)}")
    for test in digest.tests:
        if test.status not in ("covered", "error"):
            say(f"{test.status.capitalize()}: {test.path or test.incident_id}")
            if test.note and not (test.status == "unproven" and in_ci()):  # it may quote a call
                say(f"  {clip(test.note, 400)}")
    for left in digest.left:
        say(f"{left.path}: {counts_and_places(left)}", "yellow")
    for line in unchecked:
        say(f"- {line}", "yellow")
    for line in digest.problems:
        say(f"? {line}", "red")
