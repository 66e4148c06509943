"""Whatever an agent or a customer wrote, every report is written and is well formed."""

import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

from hypothesis import given

from agentregress.replay.result_files import to_json
from agentregress.replay.results import SuiteResult
from agentregress.reports.annotations import annotations
from agentregress.reports.html import to_html
from agentregress.reports.junit import to_junit
from agentregress.reports.markdown import to_markdown
from support.any_text import any_text, seeded
from support.gating import add_test, result_of

POLICIES = "policies: [{id: legal, text: Never advise to sue., rule: {never: {assistant: 'you should sue'}}}]"
ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|^ *::|##\\[", re.MULTILINE)
# As it is after the readers of files and replies, which mend half an emoji.
read_text = any_text.map(lambda text: re.sub("[\ud800-\udfff]", "\ufffd", text))


def elements(page):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, [name for name, _ in attributes]))
    parser.feed(page)
    return found


def outline(markdown):
    """The first character of each line outside code blocks, and the number of cells in a table's row."""
    prose = re.sub(r"(?ms)^(`{3,})text\n.*?\n\1$", "```", markdown)
    return [(line[:1], len(re.findall(r"(?<!\\)(?:\\\\)*\|", line))) for line in prose.split("\n")]


def suite(text):
    reply = f"Well. {text} Oh, go away."
    return SuiteResult(tests=[result_of(f"a {text}.", "F", reply), result_of("b", "E", reply)])


@seeded(12)
@given(read_text)
def test_reports_of_a_run_keep_their_shape(text):
    odd, plain = suite(text), suite("Hello")
    assert json.loads(to_json(odd))[0]["test_id"] == f"a {text}."
    junit, plain_junit = (ElementTree.fromstring(to_junit(one).encode()) for one in (odd, plain))
    assert [one.tag for one in junit.iter()] == [one.tag for one in plain_junit.iter()]
    assert outline(to_markdown(odd)) == outline(to_markdown(plain))
    assert elements(to_html(odd)) == elements(to_html(plain))
    assert not ACTIVE.search(to_markdown(odd) + to_html(odd))
    lines = list(annotations(odd, Path.cwd()))
    assert len(lines) == 2
    assert all(
        re.fullmatch(r"::error title=[^:,\x00-\x08\n-\x1f]+::[^\x00-\x08\n-\x1f]+", line) for line in lines
    )


def draw(count):
    texts = []
    seeded(count)(given(any_text)(lambda text: texts.append(text)))()
    return texts


def test_any_text_goes_from_a_trace_to_the_digest_and_a_test(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policies").mkdir()
    Path("policies/legal.yaml").write_text(POLICIES)
    texts = draw(60)
    everything = " ".join(texts)
    records = [
        {
            "id": f"{number} {text}",
            "release": text,
            "messages": [
                {"role": "user", "content": f"Late. {everything}"},
                {
                    "role": "assistant",
                    "tool_calls": [{"id": "1", "function": {"name": "track", "arguments": text}}],
                },
                {"role": "tool", "tool_call_id": "1", "content": everything},
                {"role": "assistant", "content": f"{text} you should sue {everything}"},
            ],
        }
        for number, text in enumerate(texts)
    ]
    Path("day.jsonl").write_text("\n".join(map(json.dumps, records)))

    shown = json.loads(cli("show", "--trace", "day.jsonl", "--json").out)
    replies = {one["id"]: one["messages"][3]["content"] for one in shown}
    scored = json.loads(cli("score", "--trace", "day.jsonl", "--json").out)["conversations"]
    assert len(scored) == len(texts)
    for one in scored:
        [verdict] = one["verdicts"]
        assert "you should sue" in verdict["evidence"] and verdict["evidence"] in replies[one["id"]]

    commands = [
        "show --trace day.jsonl",
        "score --trace day.jsonl",
        "ingest day.jsonl",
        "nightly",
        "incidents",
    ]
    outcomes = [cli(*command.split()) for command in commands]
    assert [one.code for one in outcomes] == [0, 1, 0, 0, 0]
    assert not any(ACTIVE.search(one.out + one.err) for one in outcomes)
    digest = {path.suffix: path.read_bytes().decode() for path in Path().rglob("digest.*")}
    assert json.loads(digest[".json"])["incidents"][0]["incident"]["count"] == len(texts)
    assert not ACTIVE.search(digest[".md"] + digest[".html"])
    assert "script" not in dict(elements(digest[".html"]))
    assert [cells for start, cells in outline(digest[".md"]) if start == "|"] == [5, 5, 5]

    Path("agents.py").write_text("def bad(messages):\n    return 'Then you should sue.'\n")
    assert (
        cli("test", "--suite", "generated_tests", "--agent-python", "agents.py:bad", "--runs", "1").code == 1
    )


def test_any_text_from_an_agent_is_checked_and_saved(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    add_test("rude", runs=1)
    reply = f"{' '.join(draw(60))} \ud83d Oh, go\u200b away."
    Path("agents.py").write_text(f"def rude(messages):\n    return {reply!a}\n")
    files = ["--save-results", "r.json", "--junit", "r.xml", "--html", "r.html", "--markdown", "r.md"]
    outcome = cli("test", "--agent-python", "agents.py:rude", *files)
    assert outcome.code == 1, outcome.err
    assert not ACTIVE.search(outcome.out + outcome.err)
    [run] = json.loads(Path("r.json").read_bytes())[0]["run_results"]
    assert run["verdicts"][0]["evidence"] in run["conversation"][1]["content"]
    assert ElementTree.parse("r.xml").find(".//failure") is not None
