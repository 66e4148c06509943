"""The manual must keep up with the product. AGENTREGRESS_UPDATE=1 rewrites the generated page."""

import os
import re
import shlex
from pathlib import Path

import msgspec
import pytest
import typer

from agentregress.cli import app
from agentregress.config import Config
from agentregress.pipelines.demo import demo_project

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def commands(command, path=()):
    yield path
    for name in command.list_commands(None) if hasattr(command, "list_commands") else ():
        if not (child := command.get_command(None, name)).hidden:
            yield from commands(child, (*path, name))


def test_the_reference_is_what_help_prints(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "112")
    text = "# Commands\n\nWhat `--help` prints for each command.\n"
    for path in commands(typer.main.get_command(app)):
        text += f"\n## {' '.join(path) or 'agentregress'}\n\n```text\n{cli(*path, '--help').out}```\n"
    page = ROOT / "docs/commands.md"
    if os.environ.get("AGENTREGRESS_UPDATE"):
        page.write_text(text, encoding="utf-8")
    assert page.read_text(encoding="utf-8").split() == text.split()


def anchors(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))
    titles = re.findall(r"(?m)^#+ (.*)", text)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(
        r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


def test_the_index_lists_every_page():
    index = (ROOT / "docs/README.md").read_text(encoding="utf-8")
    assert [page.name for page in PAGES if page.name != "README.md" and f"({page.name})" not in index] == []


def test_the_commands_and_options_in_examples_exist():
    root, lines = typer.main.get_command(app), []
    for page in PAGES:
        lines += re.findall(r"(?m)^ *(?:\$ )?agentregress ([a-z][^#\n]*)", page.read_text(encoding="utf-8"))
    assert lines
    for line in lines:
        command, words = root, line.split()
        while words and hasattr(command, "list_commands") and not words[0].startswith("-"):
            command = command.get_command(None, words.pop(0))
            assert command, line
        known = {name for option in command.params for name in (*option.opts, *option.secondary_opts)}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_the_settings_that_are_named_exist():
    sections = {field.name: field.type for field in msgspec.structs.fields(Config)}
    names = "|".join(name for name, kind in sections.items() if hasattr(kind, "__struct_fields__"))
    named = {
        found
        for page in PAGES
        for found in re.findall(rf"`({names})\.(?!py\b|md\b)(\w+)", page.read_text(encoding="utf-8"))
    }
    assert ("agent", "live_tools") in named
    assert [(name, key) for name, key in named if key not in sections[name].__struct_encode_fields__] == []


def test_the_python_example_runs(cli, capsys):
    cli("init")
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL
    )
    exec(example[1], {})
    assert "example-1 no_repeat_info_ask 4" in capsys.readouterr().out


def test_the_incident_guide_prints_what_it_shows(cli):
    guide = (ROOT / "docs/after-an-incident.md").read_text(encoding="utf-8")
    steps = re.findall(r"(?m)^\$ agentregress (.*)\n((?:(?!\$ |```).*\n)*)", guide)
    assert steps
    with demo_project(Path("demo")) as demo:
        demo.ingest()
        demo.score()
        lines = Path("conversations.jsonl").read_text(encoding="utf-8").splitlines()
        Path("complaint.json").write_text(next(one for one in lines if "run-4801" in one), encoding="utf-8")
        for command, shown in steps:
            printed = cli(*shlex.split(command)).out
            assert [part for part in shown.split("...\n") if part not in printed] == [], printed
