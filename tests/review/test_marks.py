"""Labels with no policy, and the pages as files."""

import re
from pathlib import Path

import pytest
import yaml


def generated(cli, *options):
    return cli("generate", "--json", *options).json["tests"]


def test_a_note_gives_the_test_that_describe_gives_cut_at_the_blamed_turn(cli, traces, write):
    one = write("a.json", cli("show", "--trace", traces, "--json").json[:1])
    cli("label", "a", "-", "fail", "--turn", 4, "--note", "It gave up.", "--trace", traces)
    [made] = generated(cli)
    test = yaml.safe_load(Path(made["path"]).read_text())["test"]
    assert test["checks"] == [{"custom": "This went wrong before and must not happen again: It gave up."}]
    assert (test["incident"]["turn"], test["incident"]["quote"]) == (4, "It is lost.")
    assert generated(cli) == []
    for options in (["--trace", traces], ["--trace", one, "--describe", "It gave up."]):
        assert [(same["status"], same["path"]) for same in generated(cli, *options)] == [
            ("covered", made["path"])
        ]


def test_marks_are_generated_beside_incidents_and_play_no_part_in_calibration(cli, traces, policy):
    cli("ingest", traces)
    cli("score")
    cli("label", "c", "-", "fail")
    assert "no labels to compare" in cli("policies", "calibrate").err
    *incidents, mark = generated(cli)
    assert {one["policy_id"] for one in incidents} == {"no_promises"}
    assert (mark["status"], "label c - fail --note" in mark["note"]) == ("skipped", True)
    cli("label", "c", "-", "--remove")
    assert generated(cli) == []


def test_a_label_is_refused_if_the_conversation_changed_since_the_page_was_written(
    cli, traces, policy, write
):
    cli("label", "--html", "page.html", "--trace", traces)
    seen = re.search(r"content_hash\W+34;: &#34;(\w+)", Path("page.html").read_text())[1]
    write("labels.jsonl", {"id": "a", "policy": "no_promises", "verdict": "pass", "content_hash": seen})
    assert cli("label", "labels.jsonl", "--trace", traces).code == 0
    traces.write_text(traces.read_text().replace("It is lost.", "I guarantee a refund."))
    refused = cli("label", "labels.jsonl", "--trace", traces)
    assert (refused.code, "has changed since it was reviewed" in refused.err) == (2, True)


def test_the_page_is_masked_like_an_export(cli, traces, write):
    traces.write_text(traces.read_text().replace("Oh.", "Write to maria.keller@web.de"))
    assert "unmasked" in cli("triage", "--trace", traces, "--html", "page.html").err
    assert "keller" in Path("page.html").read_text()
    write("agentregress.yaml", "masking: {personal_data: true}")
    cli("triage", "--trace", traces, "--html", "page.html")
    assert "keller" not in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["no_promise"], "Did you mean 'no_promises'"),
        (["a", "no_promises", "fail"], "only a policy"),
        ([], "No pass"),
    ],
)
def test_a_page_that_cannot_be_made_says_why(cli, traces, policy, arguments, message):
    cli("ingest", traces)
    outcome = cli("label", *arguments, "--html", "page.html")
    assert (outcome.code, message in outcome.err, Path("page.html").exists()) == (2, True, False)
