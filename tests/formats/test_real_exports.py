import gzip
import json

import msgspec
import pytest

from agentregress.config import Config
from agentregress.connectors.files import read_file
from agentregress.conversations.messages import name_results, read_items
from agentregress.pipelines.load import load


def test_every_export_matches_its_manifest(shared):
    manifest = json.loads(shared("exports/manifest.json").read_text())
    assert len(manifest) >= 22
    for entry in manifest:
        loaded = load([shared("exports") / entry["file"]], Config())
        messages = loaded.conversations[0].messages
        users = [one.content for one in messages if one.role == "user"]
        calls = [call.name for one in messages for call in one.tool_calls]
        replies = [one.content for one in messages if one.role == "assistant" and one.content]
        name, final = entry["file"], entry["final_assistant_text"]

        assert (len(loaded.conversations), loaded.rejected) == (entry["conversations"], []), name
        assert len(users) == len(entry["user_texts"]), name
        assert all(part in text for part, text in zip(entry["user_texts"], users, strict=True)), name
        assert [c for c in calls if c not in entry.get("optional_tool_calls", ())] == entry["tool_calls"], (
            name
        )
        assert final in replies[-1] if final else not replies, name
        assert not loaded.conversations[0].incomplete, name


def test_what_show_prints_reads_back_the_same(shared, cli):
    folders = ("langfuse", "langsmith", "openinference", "otel", "plain")
    for folder in folders:
        shown = cli("show", "--traces", shared("exports") / folder, "--json")
        assert len(shown.json) >= 3
        assert cli("show", "--trace", "-", "--json", stdin=shown.out).json == shown.json


@pytest.mark.parametrize("name", ["agentrx_tau_retail", "complibench", "tau2_bench", "tau_bench_airline"])
def test_corpus_turns_keep_their_places_on_the_fast_and_the_general_path(shared, name):
    path = shared("corpus") / name / "conversations.jsonl.gz"
    records = [msgspec.json.decode(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    for record, read in zip(records, read_file(path), strict=True):
        assert (read.id, read.metadata) == (record["id"], record["metadata"])
        assert [(one.role, one.content) for one in read.messages] == [
            (one["role"], one.get("content")) for one in record["messages"]
        ]
        assert read.messages == name_results(read_items(record["messages"], "user"))
