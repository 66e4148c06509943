import codecs
from pathlib import Path

import pytest

from agentregress.config import load_config
from agentregress.errors import InputError
from agentregress.files.yaml_reader import parse_yaml
from agentregress.policies.loading import load_policies
from agentregress.replay.suite import load_tests
from agentregress.testfiles.model import Test

SOUND = "id: t\nscript: [{user: hi}]\nchecks: [{policy: p}]\n"
POLICIES = "policies:\n  - id: kind\n    text: Be kind, café.\n"


@pytest.mark.parametrize(
    "typed",
    ["007", "1.10", "no", "yes", "on", "true", "1e3", "0x1F", "12:30", "2026-01-02", "1_000", "+49 30 1"],
)
def test_text_keeps_the_characters_typed(typed):
    test = parse_yaml(f"id: {typed}\nscript:\n- user: {typed}\nchecks:\n- custom: {typed}", Test, "t.yaml")
    assert (test.id, test.script[0].user, test.checks[0].custom) == (typed,) * 3


def test_untyped_values_follow_yaml_1_2():
    test = parse_yaml(
        SOUND + "tools:\n- {name: f, arguments: {a: no, b: 02134, c: 2, d: '2', e: true}}", Test, "t"
    )
    assert test.tools[0].arguments == {"a": "no", "b": "02134", "c": 2, "d": "2", "e": True}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SOUND + "severty: critical", ["t.yaml:4", "unknown key 'severty'", "Did you mean 'severity'?"]),
        (SOUND + "severity: critcal", ["t.yaml:4", "unknown severity", "Did you mean 'critical'?"]),
        (SOUND + "checks: []", ["t.yaml:4", "'checks' is repeated (first on line 3)"]),
        (SOUND + "runs: 0", ["t.yaml:4", "a whole number of at least 1"]),
        (SOUND + "runs: 2.5", ["t.yaml:4", "a whole number"]),
        (SOUND + "pass_threshold: 80%", ["t.yaml:4", "above 0 and at most 1"]),
        (SOUND + "pass_threshold: 0", ["t.yaml:4", "above 0"]),
        (SOUND + "pass_threshold: nan", ["t.yaml:4", "above 0"]),
        (SOUND + "goal: Note: hurry", ["t.yaml:4", "in quotes"]),
        (SOUND + "goal: [hurry]", ["t.yaml:4", "must be text", "in quotes"]),
        (SOUND + "goal: Return order #W123", ["t.yaml:4", "drops '#W123'", "in quotes"]),
        (SOUND + "goal: !now please", ["t.yaml:4", "tag", "in quotes"]),
        (SOUND + 'goal: "costs \\d"', ["t.yaml:4", "single quotes"]),
        (SOUND + 'goal: "open\nruns: 1', ["t.yaml:4", "Close the quote"]),
        (SOUND + "tags:\n\t- a", ["t.yaml:5", "spaces, not tabs"]),
        (SOUND + "goal: a\npersona:\xa0b\nruns: 1", ["t.yaml:5", "no-break space"]),
        (SOUND + "\u200bruns: 1", ["t.yaml:4", "invisible"]),
        ("id: t\nscript:\n  – user: hi\n    trigger: true", ["t.yaml:3", "list sign"]),
        ("id:\xa0t\nruns: 1", ["t.yaml:1", "no-break space"]),
        (SOUND + "\xa0\xa0jira: OPS-1", ["t.yaml:4", "no-break space"]),
        ("id: t\nscript:\n- user:\xa0hi\nchecks: [{policy: p}]", ["t.yaml:3", "no-break space"]),
        (SOUND + "goal： a\nruns: 1", ["t.yaml:4", "full-width"]),
        ("```yaml\n" + SOUND, ["t.yaml:1", "``` lines"]),
        (SOUND + "goal: a\x00b", ["t.yaml:4", "control character"]),
        ("id: t\nscript: [{user: hi}]", ["t.yaml:1", "test 't'", "no checks"]),
        (SOUND.replace("policy: p", "snapshot: full}, {snapshot: hash"), ["more than one snapshot"]),
        ("id: t\nchecks: [{policy: p}]", ["t.yaml:1", "no script"]),
        ("id: t\nscript:\n- user:\nchecks: [{policy: p}]", ["t.yaml:3", "needs 'user: TEXT'"]),
        ("script: [{user: hi}]\nchecks: [{policy: p}]", ["'id' is missing"]),
        (SOUND + "x-a: " + "[" * 500, ["t.yaml:4", "nested more than"]),
        (SOUND + "x-a: &a [*a]", ["t.yaml:4", "aliases"]),
        (
            SOUND + "x-0: &n0 [a]\n" + "".join(f"x-{n + 1}: &n{n + 1} [*n{n}, *n{n}]\n" for n in range(40)),
            ["aliases expand"],
        ),
    ],
)
def test_a_mistake_gets_place_and_remedy(text, words):
    with pytest.raises(InputError) as caught:
        parse_yaml(text, Test, "t.yaml")
    assert [word for word in words if word not in str(caught.value)] == []


def test_a_teams_own_key_is_warned_about_and_ignored(caplog):
    assert parse_yaml(SOUND + "jira: OPS-1\nx-owner: ops", Test, "t.yaml").id == "t"
    assert [record.getMessage()[:39] for record in caplog.records] == [
        "t.yaml:4: test 't': unknown key 'jira'."
    ]


def test_anchors_and_merges_work():
    test = parse_yaml("x-base: &base {runs: 3, goal: a}\n<<: *base\ngoal: b\n" + SOUND, Test, "t.yaml")
    assert (test.runs, test.goal) == (3, "b")


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + POLICIES.encode(),
        POLICIES.encode("utf-16"),
        POLICIES.replace("\n", "\r\n").encode(),
        f"---\n{POLICIES}---\n".encode(),
    ],
)
def test_files_read_the_same_however_they_were_saved(write, saved):
    assert [policy.text for policy in load_policies(write("p.yaml", saved))] == ["Be kind, café."]


def test_a_legacy_encoding_is_named(write):
    with pytest.raises(InputError, match=r"p\.yaml:3: not UTF-8"):
        load_policies(write("p.yaml", POLICIES.encode("cp1252")))


def test_other_yaml_files_in_a_folder_are_passed_over(write):
    write("policies/compose.yml", "services: {db: {image: x}}")
    write("policies/deep/a.yaml", POLICIES)
    assert [policy.id for policy in load_policies(Path("policies"))] == ["kind"]


def test_a_linked_folder_is_read_and_only_once(write):
    write("policies/own.yaml", POLICIES.replace("id: kind", "id: own"))
    write("company/a.yaml", POLICIES)
    Path("policies/company").symlink_to("../company")
    Path("company/back").symlink_to("../policies")
    assert [policy.id for policy in load_policies(Path("policies"))] == ["kind", "own"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tset:\n  id: b\n  script: []", "Did you mean 'test'"),
        ("tests:\n- id: b\n  script: []", "Did you mean 'test'"),
        (SOUND, "Put this under 'test:'"),
        (
            "test: {id: b, script: [{user: a}], checks: [{policy: p}]}\nruns: 50",
            "'runs' stands outside 'test'",
        ),
    ],
)
def test_a_file_that_was_meant_as_a_test_is_not_skipped(write, text, words):
    write("tests/a.yaml", "test: {id: a, script: [{user: a}], checks: [{policy: p}]}")
    write("tests/b.yaml", text)
    with pytest.raises(InputError, match=words):
        load_tests([Path("tests")])


def test_the_mistakes_of_all_files_come_together(write):
    write("policies/a.yaml", "policies: [{id: a}]")
    write("policies/b.yaml", "policies: [{text: b}]")
    with pytest.raises(InputError, match=r"(?s)a\.yaml.*'text' is missing.*b\.yaml.*'id' is missing"):
        load_policies(Path("policies"))


def test_a_config_written_for_0_1_loads(write, monkeypatch):
    write(
        "agentregress.yml",
        """
        agent: {url: "http://localhost:8000/chat", timeout: 5}
        scoring: {model: claude-haiku-4-5-20251001}
        testing: {concurrency: 2, default_runs: 3, default_pass_threshold: 0.5}
        sources: {langfuse: {project: shop, host: "http://localhost:3000"}}
        cloud: {api_key: k, auto_pull: true}
        openai_api_key: from-file
        anthropic_api_key: from-file
        """,
    )
    monkeypatch.setenv("OPENAI_API_KEY", "from-env")
    config = load_config()
    assert (config.agent.timeout, config.testing.default_runs) == (5, 3)
    assert (config.variable("OPENAI_API_KEY"), config.variable("ANTHROPIC_API_KEY")) == (
        "from-env",
        "from-file",
    )
    assert "from-file" not in repr(config)


def test_an_empty_section_asks_for_its_defaults(write):
    write("agentregress.yaml", "sources:\n  langfuse:\n  phoenix: null\n")
    sources = load_config().sources
    assert (sources.langfuse is not None, sources.phoenix) == (True, None)


def test_a_script_may_send_an_empty_message():
    assert parse_yaml(SOUND.replace("hi", "''"), Test, "t.yaml").script[0].user == ""
