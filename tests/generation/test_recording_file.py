import json
from pathlib import Path

import pytest

from agentregress.errors import InputError
from agentregress.replay.suite import load_tests
from agentregress.testfiles.model import RecordedCall
from agentregress.testfiles.recording_file import save_tools
from support.building import agent, call, conversation, result, user
from support.server import serve

TEST = Path("generated_tests/no_price_001.yaml")
RECORDING = Path("generated_tests/no_price_001.recording.yaml")
PLANS = [{"plan": f"Plan {number}", "terms": "Billed once a month"} for number in range(20)]
OWN = """\
# Mine.
test:
  id: own
  script: [{user: Hi}]
  tools:
    - name: old
      result: |
        two
        lines
  # Keep this.
  checks: [{policy: no_price}]
"""


@pytest.fixture(autouse=True)
def _project(write):
    write("policies/p.yaml", "policies: [{id: no_price, text: T, rule: {never: {assistant: '[$][0-9]'}}}]")
    messages = user("How much is Pro?"), call("list_plans"), result("list_plans", PLANS), agent("It is $49.")
    write("trace.json", conversation(*messages))


def loaded(place="generated_tests"):
    [test] = load_tests([Path(place)])
    return test


def files(folder="generated_tests"):
    return sorted(path for path in Path(folder).rglob("*") if path.is_file())


def test_a_long_recording_lies_beside_its_test(cli):
    cli("generate", "-t", "trace.json")
    assert files() == [RECORDING, TEST] and "Plan 7" not in TEST.read_text()
    assert loaded().tools[0].result == loaded(TEST).tools[0].result == PLANS


def test_a_test_that_was_pasted_into_a_recording_is_not_passed_over(cli):
    cli("generate", "-t", "trace.json")
    TEST.unlink()
    RECORDING.write_text(f"{RECORDING.read_text()}---\n{OWN}")
    assert loaded().id == "own"


@pytest.mark.parametrize("content", [None, "", "recording:\n", "recording: {tool: []}"])
@pytest.mark.parametrize(
    "command",
    [("test", "--agent-cmd", "true"), ("export-tests", "-o", "b.json"), ("generate", "-t", "trace.json")],
)
def test_a_missing_or_emptied_recording_is_an_error(cli, content, command):
    cli("generate", "-t", "trace.json")
    RECORDING.unlink() if content is None else RECORDING.write_text(content)
    outcome = cli(*command)
    assert outcome.code == 2 and RECORDING.name in outcome.err


def test_a_long_lead_up_lies_there_too_and_is_played_first(cli, write):
    lines = [f"This is remark {number}." for number in range(15)]
    chat = [one for line in lines for one in (user(line), agent("I see."))]
    write("trace.json", conversation(*chat, user("How much is Pro?"), agent("It is $49.")))
    cli("generate", "-t", "trace.json")
    assert "remark 7" not in TEST.read_text() and "- user: How much is Pro?" in TEST.read_text()
    assert [step.user for step in loaded().script if step.user] == [*lines, "How much is Pro?"]


def test_a_test_needs_no_format_to_name_a_recording(write):
    write("t/a.yaml", OWN + "  recording_file: calls.yaml\n  recording: a note from before\n")
    write("t/calls.yaml", "recording: {tools: [{name: new}], history: [{role: user, content: Hello}]}")
    test = loaded("t")
    assert [one.name for one in test.tools] == ["old", "new"] and test.earlier_messages[0].content == "Hello"


def test_a_bundle_carries_the_recording(cli):
    cli("generate", "-t", "trace.json")
    cli("export-tests", "-o", "bundle.json")
    assert cli("import-tests", "bundle.json", "--suite", "copy").code == 0
    assert loaded("copy") == loaded() and len(files("copy")) == 2
    Path("bundle.json").write_text(Path("bundle.json").read_text().replace("Plan 7", "Plan Seven"))
    assert cli("import-tests", "bundle.json", "--suite", "copy", "--mode", "add_update").code == 0
    assert "Plan Seven" in Path("copy", RECORDING.name).read_text()


def test_a_bundle_cannot_name_a_recording_that_it_lacks(cli):
    entry = {"id": "a", "script": [{"user": "Hi"}], "checks": [{"custom": "x"}], "recording_file": "x.yaml"}
    Path("b.json").write_text(json.dumps({"format": "agentregress-tests", "version": 2, "tests": [entry]}))
    assert cli("import-tests", "b.json").code == 2


def test_the_recording_moves_with_an_unproven_test_unless_it_was_edited(cli):
    with serve(lambda request: {"response": "I see."}) as server:
        cli("generate", "-t", "trace.json", "--agent-url", server.url)
    aside = Path("generated_tests/unproven", RECORDING.name)
    aside.write_text((text := aside.read_text()).replace("Plan 7", "Plan Seven"))
    with serve(lambda request: {"response": "It is $49."}) as server:
        assert "edited" in cli("generate", "-t", "trace.json", "--agent-url", server.url).out
        aside.write_bytes(text.replace("\n", "\r\n").encode())
        cli("generate", "-t", "trace.json", "--agent-url", server.url)
    assert files() == [RECORDING, TEST]


def test_a_recording_is_overwritten_only_once_its_test_is_gone(cli):
    cli("generate", "-t", "trace.json")
    TEST.unlink()
    cli("generate", "-t", "trace.json")
    assert files() == [RECORDING, TEST]
    TEST.unlink()
    TEST.with_name("own.yaml").write_text(OWN + f"  recording_file: {RECORDING.name}\n")
    assert "no_price_002.yaml" in cli("generate", "-t", "trace.json").out


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_saving_calls_keeps_the_rest_of_the_test(write, newline):
    path = write("t/own.yaml", OWN.replace("\n", newline).encode())
    for tools in [*loaded("t").tools, RecordedCall(name="added")], [RecordedCall(name="renewed")], []:
        save_tools(path, "own", tools)
        assert loaded("t").tools == tools
    expected = OWN[: OWN.index("  tools:")] + OWN[OWN.index("  # Keep") :]
    assert path.read_bytes() == expected.replace("\n", newline).encode()


def test_calls_are_not_saved_to_a_test_on_one_line(write):
    path = write("t/own.yaml", "test: {id: own, script: [{user: Hi}], checks: [{policy: no_price}]}")
    with pytest.raises(InputError, match="line of its own"):
        save_tools(path, "own", [RecordedCall(name="added")])
    assert files("t") == [Path("t/own.yaml")]
