"""`agentregress export-tests` and `import-tests`."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from agentregress.cli.options import ConfigPath, Json, Policies, Suite
from agentregress.project import Project
from agentregress.reports.terminal import note, say, say_json
from agentregress.words import count


def export_tests(
    output: Annotated[Path, Option("--output", "-o", help="The bundle to write.")],
    suite: Suite = None,
    tags: Annotated[list[str] | None, Option("--tag", help="Only tests with this tag. Repeatable.")] = None,
    include_sensitive: Annotated[
        bool, Option("--include-sensitive", help="Needed when masking is on.")
    ] = False,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Write test definitions to a portable bundle."""
    from agentregress.files.disk import write_atomically
    from agentregress.pipelines import bundles

    text, number = bundles.export_tests(
        Project(config).config, suite, tags or (), include_sensitive=include_sensitive
    )
    write_atomically(output, text)
    if as_json:
        say_json({"tests": number, "saved_to": str(output.resolve())})
    else:
        say(f"Wrote {count(number, 'test')} to {output}.")


def import_tests(
    bundle: Annotated[Path, Argument(help="A file from export-tests.")],
    suite: Annotated[
        Path | None, Option("--suite", "-s", help="The folder to import into. [default: tests]")
    ] = None,
    mode: Annotated[
        Literal["add_update", "add_skip", "fail_on_conflict"], Option(help="What to do with ids that exist.")
    ] = "fail_on_conflict",
    preview: Annotated[bool, Option("--preview", help="Only show what would happen.")] = False,
    policies: Policies = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Add the tests of a bundle to a suite: all of them, or none."""
    from agentregress.pipelines import bundles
    from agentregress.testfiles.bundles.bundle import read_bundle

    entries = read_bundle(bundle)
    plan = bundles.import_tests(
        entries, Project(config).config, suite, mode, policies=policies, preview=preview
    )
    summary = plan.summary()
    if as_json:
        say_json(summary)
    else:
        for kind, items in summary["details"].items():
            for item in items:
                say(f"{kind:8}{item}", {"error": "red", "warning": "yellow"}.get(kind))
        say(", ".join(f"{kind}: {summary[kind]}" for kind in summary["details"]), bold=True)
        note("Imported." if plan.applied else "Nothing was written.")
    raise typer.Exit(2 if plan.errors else 0)
