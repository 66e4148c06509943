"""The manual must keep up with the product. AGENTREGRESS_UPDATE=1 rewrites the generated page."""

import os
import re
from pathlib import Path

import pytest
import typer

from agentregress.cli import app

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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_python_example_runs(cli, capsys):
    cli("init")
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(encoding="utf-8"), re.DOTALL
    )
    exec(example[1], {})
    assert "example-1 no_repeat_info_ask 4" in capsys.readouterr().out
