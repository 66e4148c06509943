"""A replay as GitHub-flavoured Markdown that fits in a pull request's comment."""

import re
from collections.abc import Sequence

from agentregress.replay.results import SuiteResult, TestResult
from agentregress.reports import findings
from agentregress.reports.terminal import MARKS, inert
from agentregress.words import clip, count

LIMIT = 60_000  # bytes. GitHub takes 65,536 characters; the rest is left for whoever posts it.
_TABLE_HEAD = (
    "| | Test | Severity | Passed | Threshold | 95% interval | pass^3 | |\n|---|---|---|---|---|---|---|---|"
)


def plain(text: str) -> str:
    """`text` on one line, with nothing in it that marks up, links or mentions anyone."""
    escaped = re.sub(
        r"[\\`*_\[\]<>|~&$!]|:(?=\S)|(?<=www)\.", r"\\\g<0>", inert(" ".join(text.split())), flags=re.I
    )
    return re.sub("[@#]", "\\g<0>\u200b", escaped)  # a backslash does not stop a mention


def code(text: str) -> str:
    """A code span, also for a table's cell."""
    line = inert(clip(text, 200))
    if "|" in line or "`" in line:
        return plain(line)
    return f"`{line}`"


def block(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{inert(text)}\n{fence}"


def to_markdown(result: SuiteResult) -> str:
    """The report, worst tests first, so that they are the last to be cut."""
    tests = findings.worst_first(result)
    commit = f" Commit {code(result.commit[:7])}." if result.commit else ""
    head = [
        f"## {MARKS[result.status]} AgentRegress: {findings.outcome(result)}",
        f"{plain(findings.totals(result))}{commit} Exit code {result.exit_code}.",
        "\n".join(f"- {plain(clip(note, 800))}" for note in findings.notes(result)),
    ]
    room = LIMIT - 500 - sum(len(part.encode()) for part in head)
    sections = [_section(test) for test in tests if test.status != "pass" and test.run_results]
    shown = _fitting(sections, room * 2 // 3)
    rows = _fitting([_row(test) for test in tests], room - sum(len(part.encode()) + 2 for part in shown))
    parts = [*head, "\n".join([_TABLE_HEAD, *rows]), *shown]
    if len(rows) < len(tests) or len(shown) < len(sections):
        parts.append(
            f"Left out to fit a comment: {count(len(tests) - len(rows), 'row')} and the details of "
            f"{count(len(sections) - len(shown), 'test')}. The HTML report has them all."
        )
    return "\n\n".join(filter(None, parts)) + "\n"


def _fitting(parts: Sequence[str], room: int) -> Sequence[str]:
    for number, part in enumerate(parts):
        room -= len(part.encode()) + 2
        if room < 0:
            return parts[:number]
    return parts


def _row(test: TestResult) -> str:
    label = plain(findings.label(test))
    cells = [
        MARKS[test.status],
        code(test.test_id),
        test.severity,
        test.ratio,
        findings.threshold(test),
        findings.interval(test),
        f"{test.pass_k[3]:.0%}" if test.pass_k else "",
        f"**{label}**" if test.blocks else label,
    ]
    return f"| {' | '.join(cells)} |"


def _section(test: TestResult) -> str:
    return f"### {MARKS[test.status]} {code(test.test_id)}\n\n{block(findings.details(test)[:4000])}"
