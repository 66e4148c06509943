"""Pages that are one self-contained file. They share the shell, style and transcript in `templates/`."""

import re
from pathlib import Path
from typing import Any

import jinja2

from agentregress.conversations.model import stable_hash
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.replay.run_result import RunResult
from agentregress.reports import findings
from agentregress.reports.terminal import MARKS, inert
from agentregress.words import count

TEMPLATES = Path(__file__).parent / "templates"


def render_page(template: str, **values: Any) -> str:
    """Render a template. Every value is escaped, and its control characters are spelt out."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"count": count, "marks": MARKS, "speakers": findings.SPEAKERS}
    page = environment.get_template(template).render(values)
    # As entities these read the same in a browser, and `inert` need not break them up.
    return inert(re.sub(r"(?m)^([ \t]*):(?=:)", r"\1&#58;", page.replace("##", "#&#35;"))) + "\n"


def to_html(result: SuiteResult) -> str:
    return render_page("suite.html.jinja", result=result, findings=findings, alike=_alike)


def _alike(test: TestResult) -> list[list[RunResult]]:
    """The runs, worst first, with those that went the same way word for word together."""
    groups: dict[str, list[RunResult]] = {}
    for status in ("fail", "error", "pass"):
        for run in test.runs_with(status):
            violated = [verdict.policy_id for verdict in run.violations]
            groups.setdefault(stable_hash([status, run.conversation, run.error, violated]), []).append(run)
    return list(groups.values())
