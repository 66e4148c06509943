"""An invented file in the structure of each format, read natively or by its example mapping."""

import json
import shutil
from pathlib import Path

import pytest
import yaml

CASES = Path(__file__).parent / "cases"
EXAMPLES = Path(__file__).parents[2] / "examples" / "mappings"
EXPECTED = {case["file"]: case for case in json.loads((CASES / "expected.json").read_text())}
MAPPINGS = {
    "helpshift_issues.json": EXAMPLES / "helpshift.yaml",
    "pipecat_audit_log.json": EXAMPLES / "pipecat.yaml",
    "atif_trajectory.json": EXAMPLES / "atif.yaml",
    "adk_eval_set.json": EXAMPLES / "adk_eval_set.yaml",
    "mapping/log.json": CASES / "mapping" / "agentregress.yaml",
}


def check(outcome, case):
    assert (outcome.code, outcome.err, len(outcome.json)) == (0, "", case["conversations"])
    first = outcome.json[0]
    users, replies, results = (
        [one["content"] for one in first["messages"] if one["role"] == role and one["content"]]
        for role in ("user", "assistant", "tool")
    )
    calls = [call["function"]["name"] for one in first["messages"] for call in one.get("tool_calls", ())]
    assert all(part in text for part, text in zip(case["user_texts"], users, strict=True))
    assert calls == case["tool_calls"]
    for wanted, text in zip(case["tool_results"], results, strict=True):
        assert wanted in text if isinstance(wanted, str) else wanted == json.loads(text)
    assert case["final_assistant_text"] in replies[-1] if case["final_assistant_text"] else not replies
    assert first.get("started_at") == case.get("started_at", first.get("started_at"))


@pytest.mark.parametrize(
    ("file", "settings"),
    [
        *((file, MAPPINGS.get(file)) for file in EXPECTED),
        ("inspect_log.json", EXAMPLES / "inspect.yaml"),
    ],
    ids=lambda value: getattr(value, "name", value),
)
def test_each_case_is_read_right(cli, file, settings):
    if settings:
        shutil.copy(settings, "agentregress.yaml")
    check(cli("show", "--source", CASES / file, "--json"), EXPECTED[file])


@pytest.mark.parametrize("file", MAPPINGS)
def test_without_its_mapping_a_case_is_refused_with_one_that_reads_its_words(cli, write, file):
    refused = cli("show", "--source", CASES / file)
    assert (refused.code, refused.out) == (2, "")
    draft = "sources:" + " ".join(refused.err.split()).partition(" sources:")[2]
    assert yaml.safe_load(draft)["sources"]["files"]["mapping"]["messages"]
    write("agentregress.yaml", draft)
    messages = cli("show", "--source", CASES / file, "--json").json[0]["messages"]
    said = [one["content"] for one in messages if one["role"] == "user"]
    assert all(part in text for part, text in zip(EXPECTED[file]["user_texts"], said, strict=True))
    assert (
        EXPECTED[file]["final_assistant_text"]
        in [m for m in messages if m["role"] == "assistant"][-1]["content"]
    )


def test_a_whole_page_of_helpshift_issues_is_read(cli, write):
    shutil.copy(EXAMPLES / "helpshift.yaml", "agentregress.yaml")
    page = write(
        "page.json", {"issues": json.loads((CASES / "helpshift_issues.json").read_text()), "page": 1}
    )
    check(cli("show", "-t", page, "--json"), EXPECTED["helpshift_issues.json"])


def test_a_blob_export_is_ingested_with_nothing_rejected(cli):
    report = cli("ingest", CASES / "langfuse_blob", "--json").json
    assert (report["added"], report["rejected"]) == (1, 0)
