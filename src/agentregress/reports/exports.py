"""Render a test result as JSON, Markdown, JUnit or HTML."""

import os
from pathlib import Path
from typing import Literal

from agentregress.config import Config
from agentregress.errors import InputError
from agentregress.replay.result_files import to_json
from agentregress.replay.results import SuiteResult

Format = Literal["markdown", "junit", "html", "json"]
SUFFIXES: dict[Format, str] = {"markdown": ".md", "junit": ".xml", "html": ".html", "json": ".json"}


def format_of(path: Path | None) -> Format:
    """The format that a file's name suggests, or else Markdown."""
    suffix = path.suffix.lower() if path else ""
    return next((format for format, usual in SUFFIXES.items() if usual == suffix), "markdown")


def as_exported(result: SuiteResult, config: Config) -> SuiteResult:
    """The result, masked if the config masks exports."""
    if not config.masking.export_setting:
        return result
    from agentregress.reports.masked import masked

    return masked(result, config.masking)


def export(result: SuiteResult, format: Format, config: Config) -> str:
    result = as_exported(result, config)
    if format == "json":
        return to_json(result).decode()
    if format == "junit":
        from agentregress.reports.junit import to_junit

        return to_junit(result)
    if format == "html":
        from agentregress.reports.html import to_html

        return to_html(result)
    from agentregress.reports.markdown import to_markdown

    return to_markdown(result)


def check_writable(path: Path) -> Path:
    """Raise if a report cannot be written to `path`. Call it before the agent is called."""
    nearest = next(place for place in (path, *path.absolute().parents) if os.access(place, os.F_OK))
    if nearest.is_dir() == (nearest == path) or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: cannot be written. Name a file in a folder that you may write to.")
    return path
