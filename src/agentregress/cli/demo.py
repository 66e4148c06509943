"""`agentregress demo`."""

from contextlib import nullcontext, redirect_stdout
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from agentregress.cli.options import ConfigPath, Json
from agentregress.reports.terminal import say, say_json
from agentregress.words import clip, count

if TYPE_CHECKING:
    from agentregress.generation.generator import GenerationResult
    from agentregress.pipelines.demo import Demo


def demo(as_json: Json = False, config: ConfigPath = None) -> None:
    """Run the whole loop on an example agent, in a new folder. Needs no key and no network."""
    from agentregress.pipelines.demo import demo_project

    narration = redirect_stdout(StringIO()) if as_json else nullcontext()
    with demo_project(Path("agentregress-demo")) as project, narration:
        outcomes = _make_tests(project)
        buggy, mended = _replay(project, 4, "buggy"), _replay(project, 5, "mended")
        worked = (
            {outcome.status for outcome in outcomes} == {"proven"}
            and set(buggy.values()) == {"fail"}
            and set(mended.values()) == {"pass"}
        )
        if worked:
            say(
                "\nEvery test fails on the buggy agent and passes on the mended one. Now try:",
                "green",
                bold=True,
            )
            say(f"  cd {project.folder}\n  agentregress incidents\n  agentregress test")
            say("  agentregress test --agent-python support_agent.py:mended")
        else:
            say(
                "\nThe tests did not tell the two agents apart. Please report the lines above.",
                "red",
                bold=True,
            )
    if as_json:
        say_json({"folder": str(project.folder), "tests": outcomes, "buggy": buggy, "mended": mended})
    raise typer.Exit(0 if worked else 1)


def _make_tests(project: "Demo") -> "list[GenerationResult]":
    from agentregress.pipelines.demo import TRAFFIC
    from agentregress.reports.generated import print_outcome

    say("1. A support agent with bugs talks to customers, and the conversations are ingested.", bold=True)
    say(f"{count(project.ingest().added, 'conversation')} in {project.folder / TRAFFIC}")

    say("\n2. They are scored against the policy templates, and grouped by cause.", bold=True)
    for incident in project.score():
        say(f"✗ {incident.policy_id} ({incident.severity}), {count(incident.count, 'conversation')}", "red")
        say(f"  {clip(incident.example.explanation, 100)}")

    say("\n3. Each incident becomes a test, which is proven on that agent and shrunk.", bold=True)
    outcomes = project.generate()
    for outcome in outcomes:
        outcome.path = outcome.path and (project.folder / outcome.path).as_posix()
        print_outcome(outcome)
    return outcomes


def _replay(project: "Demo", step: int, version: str) -> dict[str, str]:
    """The status of each test."""
    from agentregress.reports.suite_text import SuitePrinter

    say(f"\n{step}. The tests are replayed against the {version} agent.", bold=True)
    result, printer = project.test(version), SuitePrinter()
    for test in result.tests:
        printer.test(test)
    printer.close(result)
    return {test.test_id: test.status for test in result.tests}
