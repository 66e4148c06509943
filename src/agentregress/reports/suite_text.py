"""A replay in the terminal."""

from agentregress.replay.results import SuiteResult, TestResult
from agentregress.reports import findings
from agentregress.reports.terminal import COLOURS, MARKS, say


def headline(test: TestResult) -> str:
    id = " ".join(test.test_id.splitlines())
    line = f"{MARKS[test.status]} {id}  {findings.figures(test)}"
    return f"{line}  ← {label}" if (label := findings.label(test)) else line


class SuitePrinter:
    """Prints tests as they are decided, and then the closing lines."""

    def __init__(self) -> None:
        self._errors_shown: set[str] = set()

    def test(self, test: TestResult) -> None:
        say(headline(test), "yellow" if test.excuse else COLOURS[test.status])
        lines = [findings.rates(test)] if 0 < test.runs_passed < test.runs_total else []
        if test.status != "pass":
            lines += findings.offences(test)
        for line in [*lines, *findings.errors(test, self._errors_shown)]:
            say(f"    {line}")

    def close(self, result: SuiteResult) -> None:
        say()
        for line in findings.notes(result):
            say(line, "yellow")
        say(findings.totals(result))
        say(
            f"Result: {findings.outcome(result)}. Exit code {result.exit_code}.",
            COLOURS[result.status],
            bold=True,
        )


def print_suite(result: SuiteResult) -> None:
    printer = SuitePrinter()
    for test in result.tests:
        printer.test(test)
    printer.close(result)
