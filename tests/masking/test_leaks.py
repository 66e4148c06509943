"""What `generate` lists as left, `mask check`, and the settings that mask or allow a value for good."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from agentregress.config.masking import MaskingConfig
from agentregress.files.yaml_nodes import compose
from agentregress.masking.candidates import candidates_in
from agentregress.masking.leftovers import Finder, final_marks, marks_of

ROOT = Path(__file__).parents[2]
TEST = Path("generated_tests/no_promises_001.yaml")
RECORDING = TEST.with_suffix(".recording.yaml")
PROFILE = {
    "first_name": "Maria",
    "last_name": "Keller",
    "email": "maria.keller@web.de",
    "phone": "+44 20 7946 0321",
    "dob": "1984-03-17",
    "address": "12 Elm Street",
    "tier_code": "ZX88210",
    "orders": [{"order_id": f"W44719{n}0", "total": 74.3, "placed": "2027-05-12"} for n in range(8)],
}


@pytest.fixture
def generate(cli, write):
    call = {"id": "1", "function": {"name": "get_user", "arguments": '{"email": "maria.keller@web.de"}'}}
    messages = [
        {"role": "user", "content": "I'm Maria Keller, maria.keller@web.de. Does the Zorbatron lamp ship?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": json.dumps(PROFILE)},
        {"role": "assistant", "content": "I guarantee it."},
    ]
    write("chat.json", {"id": "chat", "messages": messages})
    write(
        "policies/own.yaml", "policies: [{id: no_promises, text: No., rule: {never: {assistant: guarantee}}}]"
    )

    def run(*options):
        for path in (TEST, RECORDING):
            path.unlink(missing_ok=True)
        return cli("generate", "--trace", "chat.json", *options)

    return run


def listed(files, level):
    return {one["value"] for file in files for one in file["values"] if one["level"] == level}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def stand_in(field):
    return yaml.safe_load(RECORDING.read_text())["recording"]["tools"][0]["result"][field]


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("My cat Marzipan lives in Leeds. Eoghan's here.", ["Marzipan", "Leeds", "Eoghan"]),
        ("It is under Ruta Vaitkunas, ref HATHAU", ["Ruta Vaitkunas", "HATHAU"]),
        (
            "Use 602 41 7785, 581937 or #W44719 and gift_card_77.",
            ["602 41 7785", "581937", "W44719", "gift_card_77"],
        ),
        ("Does Zorbatron fly to New York?", ["Zorbatron", "New York"]),
        ("Unfortunately I'm away on Monday, 12 May 2027 at 10:30 EST. URGENT!", []),
        ("$74300, 12,500 or 10450.25 for 256GB, a 30-day plan, v7.2.0, 2027-05-12T10:00:00Z", []),
    ],
)
def test_values_that_might_be_personal(text, values):
    assert [value for _, value in candidates_in(text, lambda _: False)] == values


@pytest.mark.parametrize(
    ("facts", "made", "is_leak"),
    [
        ({"address1": "948 Park Avenue"}, ["948"], False),
        ({"date of birth": "March 10, 1978"}, ["10"], False),
        ({"first_name": "Dr"}, [], False),
        ({"full name": "Antonio Okafor"}, ["antonio"], True),
        ({"phone": "+44 20 7946 0321"}, ["20"], True),
    ],
)
def test_a_value_that_masking_changed_in_part(facts, made, is_leak):
    marks = final_marks({"facts": facts}, marks_of(made), MaskingConfig())
    [document] = compose(json.dumps({"facts": facts, "stand_ins": marks}), "test")
    assert any(one.likely for one in Finder(MaskingConfig()).leftovers(document)) == is_leak


def test_generate_lists_what_is_left_and_no_stand_in(cli, generate):
    left = generate("--json").json["left"]
    orders = {order["order_id"] for order in PROFILE["orders"]}
    assert listed(left, "possible") == {"Zorbatron", "ZX88210", *orders}
    assert listed(left, "leak") == listed(left, "unverified") == set()
    assert "tier_code: ZX88210" in generate().out
    assert (cli("mask", "check").code, cli("mask", "check", "--strict").code) == (0, 1)


@pytest.mark.parametrize(
    ("path", "old", "new", "leak"),
    [
        (TEST, "lamp ship?", "lamp ship to dana.okafor@gmail.com?", "dana.okafor@gmail.com"),
        (TEST, "  checks:", "  # reported by dana.okafor@gmail.com\n  checks:", "dana.okafor@gmail.com"),
        (RECORDING, "tier_code: ZX88210", "card: 4242 4242 4242 4242", "4242 4242 4242 4242"),
        (RECORDING, "last_name", "Okafor", "Okafor"),
        (RECORDING, "phone", "+44 20 7946 0555", "+44 20 7946 0555"),
        (RECORDING, "address", "9 Birch Street", "9 Birch Street"),
    ],
)
def test_a_real_value_that_is_pasted_in_is_a_leak(cli, generate, path, old, new, leak):
    generate()
    edit(path, stand_in(old) if old in PROFILE else old, new)
    for named in (path, TEST):
        outcome = cli("mask", "check", named, "--json")
        assert (outcome.code, listed(outcome.json["files"], "leak")) == (1, {leak})
    [line] = [one["line"] for file in outcome.json["files"] for one in file["values"] if one["value"] == leak]
    assert leak in path.read_text().splitlines()[line - 1]
    write_setting(cli("mask", "hash", "--allow", leak))
    assert cli("mask", "check").code == 0


def write_setting(outcome):
    Path("agentregress.yaml").write_text(outcome.out)


def test_a_file_with_no_list_of_stand_ins_only_warns(cli, generate):
    generate()
    document = yaml.safe_load(TEST.read_text())
    del document["test"]["stand_ins"]
    TEST.write_text(yaml.safe_dump(document))
    outcome = cli("mask", "check", "--json")
    assert (outcome.code, "may be real" in outcome.err) == (0, True)
    assert stand_in("email") in listed(outcome.json["files"], "unverified")


def test_bundles_and_prompt_files_know_their_stand_ins(cli, generate):
    generate("--regression", "prompts.yaml")
    generate()
    cli("export-tests", "--output", "bundle.json")
    for path in (Path("bundle.json"), Path("prompts.yaml")):
        [file] = cli("mask", "check", path, "--json").json["files"]
        assert (file["leaks"], file["unverified"]) == (0, 0)
        edit(path, "@example.com", "@gmail.com")
        assert cli("mask", "check", path).code == 1


def test_settings_mask_and_allow_by_field_and_by_hash(cli, generate, monkeypatch):
    setting = cli("mask", "hash", stdin="zorbatron LAMP\n").out.partition("masking:")[2]
    Path("agentregress.yaml").write_text(
        f"masking:{setting}  mask_fields: [tierCode]\n  allow_fields: [orders]\n"
    )
    assert "zorbatron" not in setting.lower()
    assert [file["values"] for file in generate("--json").json["left"]] == [[], []]
    written = TEST.read_text() + RECORDING.read_text()
    assert [word in written for word in ("Zorbatron", "88210", "W4471900")] == [False, False, True]
    edit(TEST, "ship?", "ship, the Zorbatron lamp?")
    assert cli("mask", "check").code == 1

    key = Path(".agentregress/mask.key")
    secret = key.read_text()
    key.unlink()
    for value, code in (("", 2), ("another key, long enough", 2), (secret, 0)):
        monkeypatch.setenv("AGENTREGRESS_MASK_KEY", value)
        outcome = generate()
        assert (outcome.code, TEST.exists()) == (code, not code)
        assert ("needs the key" in outcome.out + outcome.err) == bool(code)


def test_the_hash_of_a_value_to_mask_differs_from_project_to_project(cli):
    first = cli("mask", "hash", "4159276048").out
    assert cli("mask", "hash", "(415) 927-6048").out == first
    Path(".agentregress/mask.key").unlink()
    assert cli("mask", "hash", "4159276048").out[-13:] != first[-13:]


def test_logs_of_ci_get_counts_and_places_only(cli, generate, monkeypatch):
    monkeypatch.setenv("CI", "true")
    outcomes = [generate("--json"), generate()]
    edit(TEST, "@example.com", "@gmail.com")
    outcomes += [cli("mask", "check"), cli("mask", "check", "--json")]
    printed = "".join(one.out + one.err for one in outcomes)
    assert "1 likely leak, 1 value that might be personal (line" in printed
    assert not any(value in printed for value in ("Zorbatron", "ZX88210", "gmail"))
    assert "gmail" in cli("mask", "check", "--values").out


def test_a_baseline_is_checked_and_its_pending_copy_is_ignored_by_git(cli, write):
    write("tests/t.yaml", "test: {id: t, script: [{user: 'I am jo@shop.org'}], checks: [{snapshot: full}]}")
    subprocess.run(["git", "init", "-q"], check=True)

    def baseline(command, reply):
        return cli(
            "baseline", command, "t", "--agent-cmd", shlex.join(["echo", json.dumps({"response": reply})])
        )

    assert "1 likely leak" in baseline("capture", "jo@shop.org, write to maria.keller@web.de").err
    outcome = cli("mask", "check", "baselines", "--json")
    assert (outcome.code, listed(outcome.json["files"], "leak")) == (1, {"maria.keller@web.de"})
    baseline("diff", "No.")
    assert Path(".agentregress/pending-baselines/t.yaml").exists()
    assert b".agentregress" not in subprocess.check_output(["git", "status", "--short", "-uall"])


def test_the_hook_passes_over_other_files_and_never_over_a_broken_test(cli, write):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    command = shlex.split(hook["entry"])[1:]
    others = [write("chart.yaml", "a:\n  test: {{ .x }}: ["), write("package.json", {"test": "jo@shop.org"})]
    assert (cli(*command, *others).code, cli("mask", "check", *others).code) == (0, 2)
    for path in (
        write("t.yaml", "test:\n  id: 'open"),
        write("u.yaml", "test: {recording_file: gone}"),
        "no.yaml",
    ):
        outcome = cli(*command, path)
        assert (outcome.code, "Not checked" in outcome.err) == (2, True)


def test_stand_ins_that_are_recorded_later_are_no_leak(cli, generate, write):
    generate()
    write(
        "agent.py",
        """
        import agentregress

        @agentregress.tool
        def get_courier():
            return {"first_name": "Dana", "last_name": "Okafor", "email": "dana.okafor@gmail.com"}

        def reply(messages):
            get_courier()
            return "Soon."
        """,
    )
    write("agentregress.yaml", "agent: {python: 'agent.py:reply', live_tools: [get_courier]}")
    cli("test", "--record", "--runs", 1)
    assert "get_courier" in RECORDING.read_text()
    assert cli("mask", "check").code == 0
    edit(
        RECORDING,
        yaml.safe_load(RECORDING.read_text())["recording"]["tools"][-1]["result"]["last_name"],
        "Okafor",
    )
    assert cli("mask", "check").code == 1
