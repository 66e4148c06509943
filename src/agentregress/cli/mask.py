"""`agentregress mask`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from agentregress.cli.options import ConfigPath, Json
from agentregress.errors import InputError
from agentregress.project import Project
from agentregress.reports.terminal import note, say, say_json
from agentregress.words import count

app = typer.Typer(help="Find personal data in files before you commit them.", no_args_is_help=True)


@app.command()
def check(
    paths: Annotated[
        list[Path] | None, Argument(help="Files or folders. By default the project's tests and baselines.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit 1 on anything that is listed.")] = False,
    values: Annotated[
        bool | None, Option(help="Print the values, or only counts and places. [default: not in CI]")
    ] = None,
    allow_empty: Annotated[
        bool, Option("--allow-empty", help="Exit 0 if no file is a test, baseline or bundle.")
    ] = False,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """List what might be personal in tests, baselines and bundles. Exits 1 on a likely leak."""
    from agentregress.replay.suite import project_suites
    from agentregress.reports.leaks import REMEDY, in_ci, leaks_json, say_leftovers
    from agentregress.testfiles.leaks import check_files

    settings = Project(config).config
    paths = paths or [one for one in (*project_suites(settings), Path(settings.baselines)) if one.exists()]
    result = check_files(paths, settings.masking)
    if not (result.files or result.errors or allow_empty):
        raise InputError("No test, baseline or bundle was found. Name their files or folders.")
    values = not in_ci() if values is None else values
    left = [file.left for file in result.files]
    leaks, unverified = sum(one.leaks for one in left), sum(one.unverified for one in left)
    possible = sum(one.possible for one in left)
    for error in result.errors:
        note(f"Not checked: {error}", "yellow")
    checked = {file.path.resolve() for file in result.files}
    for path in () if allow_empty or result.errors else paths:
        if path.is_file() and path.resolve() not in checked:
            note(f"Not checked: {path} is no test, baseline or bundle.", "yellow")
    if as_json:
        say_json({"files": leaks_json(result.files, values), "errors": result.errors})
    else:
        say_leftovers(result.files, values)
        others = f"{count(unverified + possible, 'other value')} to look at"
        say(f"Checked {count(len(left), 'file')}: {count(leaks, 'likely leak')}, {others}.")
    if unverified:
        note(
            f"Warning: {count(unverified, 'value')} marked ? may be real. Their files are older or "
            "hand-written, and have no 'stand_ins' to say which values are made up.",
            "yellow",
        )
    failed = leaks or (strict and unverified + possible)
    if failed:
        note(REMEDY)
    raise typer.Exit(1 if failed else 2 if result.errors else 0)


@app.command("hash")
def hash_values(
    values: Annotated[
        list[str] | None,
        Argument(help="With none it asks, which spares the shell's history."),
    ] = None,
    allow: Annotated[
        bool, Option("--allow", help="Stop listing these values, instead of masking them.")
    ] = False,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Print the setting that masks or allows values for good, without holding them."""
    from agentregress.masking.chosen import KEY_FILE, KEY_VARIABLE, flat, keyed_hash, plain_hash

    masking = Project(config).config.masking
    values = values or [typer.prompt("Value", err=True)]
    if any(len(flat(value)) < 2 for value in values):
        raise InputError("A value needs two or more letters or digits.")
    name, earlier = ("allow_hashes", masking.allow_hashes) if allow else ("mask_hashes", masking.mask_hashes)
    new = [plain_hash(value) if allow else keyed_hash(value, masking) for value in values]
    entries = list(dict.fromkeys([*earlier, *new]))
    note("Put this in agentregress.yaml:")
    say_json({name: entries}) if as_json else say(f"masking:\n  {name}: [{', '.join(entries)}]")
    if not allow:
        note(
            f"These hashes need their key, from {KEY_VARIABLE} or else {KEY_FILE}. Back it up, and give it "
            "to your team and CI as a secret. Tests that exist are not changed: edit or delete them."
        )
