"""The reporting step of `action.yml`: `python -m agentregress.cli.action FOLDER`.

FOLDER holds what the test step left: `results.json` if it got that far, and `stderr.txt`.
"""

import json
import os
import sys
from pathlib import Path

import typer

from agentregress.connectors.github import upsert_comment
from agentregress.conversations.model import stable_hash
from agentregress.errors import SourceError
from agentregress.files.disk import read_text
from agentregress.replay.result_files import read_results
from agentregress.reports.annotations import annotation, annotations
from agentregress.reports.markdown import block, to_markdown


def publish(folder: Path) -> None:
    if (results := folder / "results.json").exists():
        result = read_results([results])  # masked already, if exports are
        summary = to_markdown(result)
        commands = list(annotations(result, Path(os.environ["GITHUB_WORKSPACE"])))
    else:  # reported all the same, or the green comment of an earlier push would stand
        problem = read_text(folder / "stderr.txt").strip()[-4000:]
        summary = f"## ? AgentRegress: could not tell\n\n{block(problem)}\n"
        commands = [annotation("error", problem, title="AgentRegress could not run")]

    with Path(os.environ["GITHUB_STEP_SUMMARY"]).open("a", encoding="utf-8") as file:
        file.write(summary)
    for command in commands:
        typer.echo(command.encode())
    if os.environ.get("INPUT_COMMENT") == "true":
        try:
            _comment(summary)
        except SourceError as error:
            typer.echo(annotation("warning", str(error), title="The comment was not posted").encode())


def _comment(summary: str) -> None:
    event = json.loads(read_text(Path(os.environ["GITHUB_EVENT_PATH"])))
    if pull_request := event.get("pull_request"):
        repository = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}"
        marker = f"<!-- agentregress {stable_hash(os.environ['COMMENT_KEY'])[:12]} -->"
        upsert_comment(repository, os.environ["INPUT_GITHUB_TOKEN"], pull_request["number"], marker, summary)


if __name__ == "__main__":
    publish(Path(sys.argv[1]))
