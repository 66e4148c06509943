import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import xmlschema
from markdown_it import MarkdownIt

from agentregress.replay.result_files import read_results
from agentregress.replay.results import Skipped
from agentregress.reports.annotations import annotations
from support.gating import result_of, save

AWKWARD = (
    "<script>document.title='ran'</script><img src=x> ]]> & [link](http://localhost/) @someone | **bold**\n"
    "````\n# heading\n::error::x \x00\x1b[31m\uffff [red]end[/red]"
)


@pytest.fixture
def awkward():
    failed = result_of("a|b`<i>", "PFFF", AWKWARD, file="tests/a,b.yaml", line=2)
    failed.run_results[0].unrecorded_calls = [AWKWARD]
    excused = result_of("wobbly", "FF", quarantined=AWKWARD)
    tests = [result_of("fine", "PP"), failed, result_of("crashed", "EE", AWKWARD), excused]
    return save("results.json", *tests, skipped=[Skipped("off", "disabled")])


def test_junit_is_valid_and_keeps_errors_apart_from_failures(cli, awkward):
    cli("export", awkward, "--output", "junit.xml")
    xmlschema.validate("junit.xml", str(Path(__file__).with_name("junit.xsd")))
    [suite] = ElementTree.parse("junit.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["5", "1", "1", "2"]
    assert [[child.tag for child in case] for case in suite.iter("testcase")] == [
        [],
        ["failure"],
        ["error"],
        ["skipped"],
        ["skipped"],
    ]
    assert r"\x00\x1b[31m\uffff" in suite.find("*/failure").text


def test_junit_is_not_green_when_the_run_was_not(cli):
    file = save("results.json", result_of("fine", "PP"), interrupted=True)
    assert 'errors="1"' in cli("export", file, "--format", "junit").out


def test_what_the_agent_says_stays_text_in_markdown(cli, awkward):
    page = MarkdownIt().enable("table").render(cli("export", awkward).out)
    own = {"h2", "h3", "p", "ul", "li", "table", "thead", "tbody", "tr", "th", "td", "strong", "code", "pre"}
    assert set(re.findall(r"<(\w+)", page)) == own
    assert page.count("<strong>") == 2
    assert "@someone" not in re.sub("(?s)<pre>.*?</pre>", "", page)
    assert "<td>a|b`&lt;i&gt;</td>" in page


def test_markdown_fits_a_comment_and_cuts_passes_first(cli):
    tests = [result_of(f"passing_{n}", "P") for n in range(1500)]
    tests += [result_of(f"failing_{n}", "F", "語" * 2000) for n in range(100)]
    out = cli("export", save("results.json", *tests)).out
    assert 50_000 < len(out.encode()) < 65_000
    assert "| `failing_99` |" in out
    assert out.splitlines()[-1].startswith("Left out to fit a comment")


def test_what_the_agent_says_stays_text_in_the_terminal_and_in_annotations(cli, awkward):
    out = cli("history", "show", awkward).out
    assert "[red]end[/red]" in out
    assert not re.search(r"(?m)[\x00\x1b]|^\s*::", out)
    lines = list(annotations(read_results([Path(awkward)]), Path.cwd().parent))
    assert [line.split()[0] for line in "\n".join(lines).splitlines()] == ["::error", "::error", "::warning"]
    assert lines[0].startswith(f"::error file={Path.cwd().name}/tests/a%2Cb.yaml,line=2,title=")


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_the_offending_turn_and_runs_nothing(cli, awkward):
    cli("export", awkward, "--output", "report.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --user-data-dir=profile --dump-dom"
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = ["chromium", *flags.split(), *as_root, Path("report.html").absolute().as_uri()]
    page = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    assert "<title>AgentRegress: 1 failure, 1 error, 1 quarantined test</title>" in page
    assert not re.search("<(script|img|i)[ >]", page)
    assert re.search(r'(?s)class="turn assistant offending".*?&lt;script&gt;.*?<mark>nd\[/red\]</mark>', page)


@pytest.mark.parametrize("format", ["markdown", "junit", "html", "json"])
def test_exports_are_masked_when_the_config_says_so(cli, write, format):
    said = "I wrote to maria.keller@web.de about $48,213."
    file = save("results.json", result_of("a", "F", said), result_of("b", "E", said))
    assert "maria.keller@web.de" in cli("export", file, "--format", format).out
    write("agentregress.yaml", "masking: {personal_data: true, numbers: true}")
    out = cli("export", file, "--format", format).out
    assert "I wrote to" in out
    assert "keller" not in out
    assert "48,213" not in out


def test_the_json_of_diff_is_masked_like_an_export(cli, write):
    write("agentregress.yaml", "masking: {personal_data: true}")
    before = save("a.json", result_of("t", "P"))
    after = save("b.json", result_of("t", "F", "I wrote to maria.keller@web.de."))
    out = cli("diff", "--baseline", before, "--current", after, "--json").out
    assert ("I wrote to" in out, "keller" in out) == (True, False)
