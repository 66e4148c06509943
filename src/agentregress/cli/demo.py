"""`agentregress demo`."""

from pathlib import Path

import typer

from agentregress.cli.options import ConfigPath, Json
from agentregress.reports.terminal import say, say_json
from agentregress.words import clip, count


def demo(as_json: Json = False, config: ConfigPath = None) -> None:
    """Run the whole loop on an example agent, in a new folder. Needs no key and no network."""
    import os
    from contextlib import ExitStack, redirect_stdout

    from agentregress.pipelines.demo import Demo
    from agentregress.reports.generated import print_outcome
    from agentregress.reports.suite_text import SuitePrinter

    project = Demo(Path("agentregress-demo"))
    with ExitStack() as stack:
        if as_json:
            stack.enter_context(
                redirect_stdout(stack.enter_context(Path(os.devnull).open("w", encoding="utf-8")))
            )
        say("1. A support agent with bugs talks to customers, and the conversations are ingested.", bold=True)
        say(f"{count(project.ingest().added, 'conversation')} in {project.folder / 'conversations.jsonl'}")

        say("\n2. They are scored against the policy templates, and grouped by cause.", bold=True)
        for incident in project.score():
            say(
                f"✗ {incident.policy_id} ({incident.severity}), {count(incident.count, 'conversation')}",
                "red",
            )
            say(f"  {clip(incident.example.explanation, 100)}")

        say("\n3. Each incident becomes a test, which is proven on that agent and shrunk.", bold=True)
        outcomes = project.generate()
        for outcome in outcomes:
            print_outcome(outcome)

        results = {}
        for step, version in (4, "buggy"), (5, "mended"):
            say(f"\n{step}. The tests are replayed against the {version} agent.", bold=True)
            results[version], printer = project.test(version), SuitePrinter()
            for test in results[version].tests:
                printer.test(test)
            printer.close(results[version])

        statuses = {
            version: {test.test_id: test.status for test in results[version].tests} for version in results
        }
        worked = (
            {outcome.status for outcome in outcomes} == {"proven"}
            and set(statuses["buggy"].values()) == {"fail"}
            and set(statuses["mended"].values()) == {"pass"}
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
        say_json({"folder": str(project.folder), "tests": outcomes, **statuses})
    raise typer.Exit(0 if worked else 1)
