import json
from pathlib import Path

import pytest

from agentregress.files import together
from agentregress.replay.suite import load_tests
from support.sales import add_test, sales_project

PROOF = "proof: {status: proven, failed: 3, runs: 3, user: recorded}"


@pytest.fixture
def bundle(cli, write):
    sales_project(write)
    add_test(write, "one", more=f"tags: [smoke]\n  facts: {{zip: '02134'}}\n  {PROOF}")
    add_test(write, "two", "policy: elsewhere", more="tags: [smoke]")
    add_test(write, "three")
    assert cli("export-tests", "--tag", "smoke", "--output", "bundle.json").code == 0
    return Path("bundle.json")


def counts(outcome):
    return [outcome.json[kind] for kind in ("add", "update", "skip", "error", "warning")]


def files(folder):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def edit(bundle, change):
    data = json.loads(bundle.read_text())
    change(data)
    bundle.write_text(json.dumps(data))


def test_a_bundle_carries_definitions_only(cli, bundle):
    assert not any(word in bundle.read_text() for word in ("proof", "reply.json", "three"))
    assert counts(cli("import-tests", bundle, "--suite", "other", "--json")) == [2, 0, 0, 0, 1]
    one, two = load_tests([Path("other")])
    assert (one.id, one.facts, two.checks[0].policy) == ("one", {"zip": "02134"}, "elsewhere")


@pytest.mark.parametrize(
    ("mode", "expected", "code", "check"),
    [
        ("add_update", [1, 1, 0, 0, 1], 0, None),
        ("add_skip", [1, 0, 1, 0, 1], 0, "mine"),
        ("fail_on_conflict", [1, 0, 0, 1, 1], 2, "mine"),
    ],
)
def test_modes_do_what_their_preview_says(cli, write, bundle, mode, expected, code, check):
    add_test(write, "one", "custom: mine", "other")
    before, command = (
        files("other"),
        ["import-tests", bundle, "--suite", "other/tests", "--mode", mode, "--json"],
    )
    assert counts(cli(*command, "--preview")) == expected
    assert files("other") == before
    outcome = cli(*command)
    assert (counts(outcome), outcome.code) == (expected, code)
    tests = load_tests([Path("other")])
    assert (tests[0].checks[0].custom, len(tests)) == (check, 1 if code else 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data["tests"][1].update(checks=[]),
        lambda data: data["tests"][1].update(id="one"),
        lambda data: data["tests"].append("text"),
        lambda data: data.update(version=3),
        lambda data: data.update(tests=[]),
    ],
)
def test_one_bad_entry_stops_the_whole_import(cli, bundle, change):
    edit(bundle, change)
    assert cli("import-tests", bundle, "--suite", "other").code == 2
    assert files("other") == {}


@pytest.mark.parametrize("is_blocked", [False, True])
def test_both_default_folders_are_updated_or_neither(cli, write, bundle, is_blocked):
    write("generated_tests/two.yaml", Path("tests/two.yaml").read_text())
    Path("tests/two.yaml").unlink()
    edit(bundle, lambda data: data.update(tests=[test | {"goal": "New"} for test in data["tests"]]))
    if is_blocked:
        write("generated_tests/.agentregress-staged", "a file where the folder has to go")
    assert cli("import-tests", bundle, "--mode", "add_update").code == (2 if is_blocked else 0)
    one, _, two = load_tests([Path("tests"), Path("generated_tests")])
    assert {one.goal, two.goal} == {None if is_blocked else "New"}


def test_an_id_cannot_choose_where_its_file_goes(cli, bundle):
    ids = ["../../up", "/abs/path", "One", "one", ".hidden"]
    edit(bundle, lambda data: data.update(tests=[data["tests"][0] | {"id": id} for id in ids]))
    before = files(".")
    assert cli("import-tests", bundle, "--suite", "a/b/suite").code == 0
    assert {str(Path(name).parent) for name in files(".").keys() - before} == {"a/b/suite"}
    assert sorted(test.id for test in load_tests([Path("a/b/suite")])) == sorted(ids)


def test_an_update_does_not_follow_a_link_out_of_the_suite(cli, write, bundle):
    target = add_test(write, "one", "custom: mine", "outside")
    Path("suite").mkdir()
    Path("suite/one.yaml").symlink_to(target.resolve())
    assert cli("import-tests", bundle, "--suite", "suite", "--mode", "add_update").code == 2
    assert "mine" in target.read_text()


def test_an_import_that_died_after_its_commit_is_finished_by_the_next_reader(cli, bundle, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(together, "finish_writing", lambda folder: None)
        cli("import-tests", bundle, "--suite", "other")
    assert list(Path("other").glob("*.yaml")) == []
    assert [test.id for test in load_tests([Path("other")])] == ["one", "two"]


def test_masking_needs_include_sensitive(cli, write, bundle):
    write("agentregress.yaml", "masking: {personal_data: true}")
    refused = cli("export-tests", "-o", "new.json")
    assert (refused.code, "--include-sensitive" in refused.err, Path("new.json").exists()) == (2, True, False)
    assert cli("export-tests", "-o", "new.json", "--include-sensitive").code == 0


def test_a_tag_that_matches_nothing_is_an_error(cli, bundle):
    outcome = cli("export-tests", "--tag", "smok", "-o", "new.json")
    assert (outcome.code, "Did you mean 'smoke'" in outcome.err) == (2, True)
