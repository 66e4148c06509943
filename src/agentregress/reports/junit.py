"""A replay as JUnit XML, keeping to what both Ant's schema and Jenkins's allow."""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from agentregress import times
from agentregress.replay.results import SuiteResult, TestResult
from agentregress.reports import findings
from agentregress.reports.terminal import inert


def to_junit(result: SuiteResult) -> str:
    root = Element("testsuites")
    suite = SubElement(root, "testsuite", name="agentregress", package="agentregress", id="0")
    properties = SubElement(suite, "properties")
    for name, value in {"run": result.id, "commit": result.commit, "gate": result.gate}.items():
        if value:
            SubElement(properties, "property", name=name, value=_text(value))
    for test in result.tests:
        _add_outcome(_case(suite, test.test_id, test.severity, test.agent_seconds), test)
    for skipped in result.skipped:
        SubElement(_case(suite, skipped.test_id, "skipped"), "skipped", message=_text(skipped.reason))
    if result.exit_code and not any(test.blocks for test in result.tests):
        # A reader of this file sees only test cases, and would take it for green.
        SubElement(_case(suite, "suite", "gate"), "error", type="error", message=findings.outcome(result))
    SubElement(suite, "system-out").text = _text("\n".join(findings.notes(result)))
    SubElement(suite, "system-err")

    counted = {"tests": "testcase", "failures": "*/failure", "errors": "*/error", "skipped": "*/skipped"}
    suite.attrib |= {name: str(len(suite.findall(path))) for name, path in counted.items()}
    started = result.started_at or times.now()
    suite.attrib |= {"timestamp": f"{started:%Y-%m-%dT%H:%M:%S}", "hostname": "localhost"}
    suite.set("time", f"{result.seconds:.3f}")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _case(suite: Element, name: str, group: str, seconds: float = 0) -> Element:
    return SubElement(
        suite, "testcase", name=_text(name), classname=f"agentregress.{group}", time=f"{seconds:.3f}"
    )


def _add_outcome(case: Element, test: TestResult) -> None:
    if test.status == "pass":
        return
    message = findings.figures(test)
    if test.blocks:
        kind = "failure" if test.status == "fail" else "error"
        element = SubElement(case, kind, type=test.status, message=message)
    else:
        element = SubElement(case, "skipped", message=_text(f"{findings.label(test)}; {message}"))
    element.text = _text(f"{findings.rates(test)}\n{findings.details(test)}")


def _text(text: str) -> str:
    """XML 1.0 cannot hold most control characters even as references, so they are spelt out."""
    return inert(text).replace("\ufffe", r"\ufffe").replace("\uffff", r"\uffff")
