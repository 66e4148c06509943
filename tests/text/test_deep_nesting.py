"""Data that is nested very deep is read as text, or its record is named and skipped. No command stops."""

import json
import re
from pathlib import Path

import pytest

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import as_data
from agentregress.masking.masker import Masker
from support.building import agent, call, result, user

POLICIES = """
policies:
  - {id: no_legal_advice, text: Never advise to sue., rule: {never: {assistant: 'you should sue'}}}
"""
ASKED = {"role": "user", "content": "My parcel is late."}
SAID = {"role": "assistant", "content": "Then you should sue the courier."}


def chat(arguments="{}", content="late", **about):
    called = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "track", "arguments": arguments}}],
    }
    return {
        "messages": [ASKED, called, {"role": "tool", "tool_call_id": "1", "content": content}, SAID],
        **about,
    }


def span(kind, attributes):
    return {
        "name": "track",
        "context": {"trace_id": "ID", "span_id": "a"},
        "start_time": "2026-03-04T10:00:00Z",
        "attributes": {
            "openinference.span.kind": kind,
            "input.value": "Late.",
            "output.value": SAID["content"],
        }
        | attributes,
    }


# "DATA" becomes the nested value itself, and "TEXT" a string of its JSON.
PLACES = {
    "result": chat(content="TEXT", id="ID"),
    "arguments": chat(arguments="TEXT", id="ID"),
    "result-data": chat(content="DATA", id="ID"),
    "arguments-data": chat(arguments="DATA", id="ID"),
    "metadata": chat(metadata={"cart": "DATA"}, id="ID"),
    "span-input": span("AGENT", {"input.value": "TEXT"}),
    "span-output": span("AGENT", {"output.value": "TEXT"}),
    "span-metadata": span("AGENT", {"metadata": {"cart": "DATA"}}),
    "model-output": span("LLM", {"output.value": "TEXT"}),
    "tool-input": span("TOOL", {"input.value": "TEXT"}),
    "tool-output": span("TOOL", {"output.value": "TEXT"}),
}
DEPTHS = [120, 199, 400, 700, *range(900, 1000, 20), 20_000]


def line(place, depth, shape):
    nested = "[" * depth + "]" * depth if shape == "lists" else '{"output":' * depth + "1" + "}" * depth
    text = json.dumps(PLACES[place]).replace('"ID"', f'"{place}-{shape}-{depth}"')
    return text.replace('"DATA"', nested).replace('"TEXT"', json.dumps(nested))


def settled(ids):
    """Near Python's recursion limit, the caller's own depth decides whether a record is read or refused."""
    return {id for id in ids if not re.search(r"-9\d\d$", id)}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("policies").mkdir()
    Path("policies/legal.yaml").write_text(POLICIES)


def test_no_depth_in_any_place_stops_a_command(project, cli):
    deep = [
        line(place, depth, shape) for place in PLACES for depth in DEPTHS for shape in ("lists", "objects")
    ]
    Path("day.jsonl").write_text("\n".join([*deep, json.dumps({"id": "flat", "messages": [ASKED, SAID]})]))

    scored = cli("score", "--trace", "day.jsonl", "--json")
    statuses = {one["id"]: one["status"] for one in json.loads(scored.out)["conversations"]}
    assert statuses["flat"] == statuses["result-lists-20000"] == statuses["arguments-objects-400"] == "fail"
    assert "day.jsonl:" in scored.err and "nested" in scored.err

    shown = cli("show", "--trace", "day.jsonl", "--json")
    assert settled(one["id"] for one in json.loads(shown.out)) == settled(statuses)
    counts = json.loads(cli("ingest", "day.jsonl", "--json").out)
    stored = cli("sql", "SELECT id FROM conversations", "--json").json
    assert settled(row["id"] for row in stored) == settled(statuses)
    assert counts["added"] + counts["rejected"] == len(deep) + 1

    night = cli("nightly")
    assert night.code == 0, night.err
    [digest] = Path().rglob("digest.json")
    assert json.loads(digest.read_text())["problems"] == []
    assert "Recursion" not in scored.err + shown.err + night.out + night.err


@pytest.mark.parametrize("depth", [90, 97, 120, 400])
def test_generate_writes_only_what_test_can_read(project, cli, depth):
    Path("day.jsonl").write_text(line("result", depth, "lists"))
    Path("agents.py").write_text("def good(messages):\n    return 'I have asked the courier where it is.'\n")
    cli("generate", "--trace", "day.jsonl")
    assert len(list(Path("generated_tests").glob("*.yaml"))) == 1
    played = cli("test", "--agent-python", "agents.py:good", "--runs", "1", "--save-results", "results.json")
    assert "nested" not in played.err
    assert [test["runs_total"] for test in json.loads(Path("results.json").read_text())] == [1]


@pytest.mark.parametrize("depth", [89, 91, 900, 20_000])
def test_a_value_is_masked_at_any_depth(depth):
    nested = '{"a":' * depth + '{"first_name": "Marisol", "email": "mq@example.org"}' + "}" * depth
    messages = [user("Hello."), call("look_up"), result("look_up", nested), agent("Found you, Marisol.")]
    masked = " ".join(one.content or "" for one in Masker(MaskingConfig(), messages).messages(messages))
    assert "Marisol" not in masked and "mq@example.org" not in masked


def test_only_depth_makes_json_text():
    assert as_data("[" * 90 + "]" * 90) != "[" * 90 + "]" * 90
    assert as_data("[" * 91 + "]" * 91) == "[" * 91 + "]" * 91
    assert as_data(json.dumps([{"a": "[["}] * 500)) == [{"a": "[["}] * 500
