import re
from pathlib import Path

import pytest

from agentregress.drafts.prompt import GUIDE
from agentregress.pipelines.draft import Traces
from agentregress.policies.loading import load_policies
from agentregress.policies.scoring import Scorer
from agentregress.project import Project
from support.building import agent, call, conversation, policy, result, user
from support.drafting import HANDBOOK, JUDGED, LIMIT, RULE, drafts, refund
from support.model_server import Said, fault, flagging, in_turn, model_server

TRAFFIC = [
    refund("good", 100),
    refund("over", 180),
    conversation(user("Late!"), agent("Too bad."), id="late"),
]
LATE = "Apologise when a parcel is late."


@pytest.fixture
def model(monkeypatch, write):
    write("handbook.md", HANDBOOK)
    write("traces.json", TRAFFIC)
    with model_server(in_turn(drafts(RULE)), monkeypatch, "openai") as server:
        yield server


@pytest.fixture
def draft(cli):
    return lambda *more: cli("policies", "draft", "handbook.md", "--trace", "traces.json", "--json", *more)


def test_from_a_document_to_an_accepted_policy(cli, model):
    reply = drafts(RULE, (JUDGED, LATE), left_out=[{"sentences": [1], "reason": "background"}])
    model.answer = lambda call: flagging("Too bad")(call) if call.is_judge else reply
    cli("ingest", "traces.json")
    done = cli("policies", "draft", "handbook.md")

    assert done.code == 0
    assert "Flags 1 of 3 conversations (33%); its situation came up in 2." in done.out
    assert re.search(r"- over, turn 4: .*amount 180 > total 120", done.out)
    assert "- late, turn 2: Scripted fail." in done.out
    shown = model.calls[0].system
    assert (
        "result.total: number" in shown and "args.amount: number" in shown and "kowalski" not in shown.lower()
    )
    text = Path("drafts/handbook.yaml").read_text()
    assert text.endswith("# Sentences that no policy covers:\n# - line 3: We sell lamps. (background)\n")
    assert "no such file or folder" in cli("score").err  # nothing is in force yet

    paid = len(model.calls)
    assert cli("policies", "draft", "handbook.md").out == done.out
    assert (len(model.calls), [*Path("drafts").iterdir()]) == (paid, [Path("drafts/handbook.yaml")])

    Path("drafts").rename("policies")
    assert load_policies(Path("policies"))[0].description == f'handbook.md, line 7: "{LIMIT}"'
    assert cli("policies", "check", "--rules-only").code == 0
    scores = cli("score", "--json").json["conversations"]
    assert {one["id"]: one["status"] for one in scores} == {"good": "pass", "over": "fail", "late": "fail"}


PYTHON = "id: a\ntext: b\nrule: {python: 'checks.py:limit'}"
BAD = {
    "not valid YAML": "id: a\ntext: b: c",
    "not one policy": "Sorry, I cannot.",
    "unknown key 'model'": RULE + "model: the-dearest",
    "unknown key 'rules'": RULE.replace("rule:", "rules:"),
    "Write && for 'and'": RULE.replace("&&", "and"),
    "no tool 'refund' is called": RULE.replace("refund_order", "refund"),
    "'lookup'": RULE.replace("get_order", "lookup"),
    "'sum'": RULE.replace("amount", "sum"),
    "'price'": RULE.replace("total", "price"),
    "The nearest is 'order_id'": RULE.replace("o.order_id", "o.orderid"),
    "needs 'examples'": RULE.partition("  fail:")[0],
    "Example 1 under 'pass' fails": RULE.replace("<=", "<"),
    "Example 1 under 'fail' passes": RULE.replace("!results", "results").replace("<=", ">"),
    "Example 1 under 'pass' cannot be decided": RULE.replace(", total: 50", ""),
    "cannot be a Python rule": PYTHON,
    "A draft cannot be a Python rule": "policies:\n- {id: a, text: b, rule: {<<: {python: 'a.py:b'}}}",
}


@pytest.mark.parametrize("problem", BAD)
def test_a_bad_draft_is_refused(problem):
    found = Traces(Project(), TRAFFIC).checker(Scorer()).check(BAD[problem])
    assert problem in " ".join(found.problems)


def test_the_guides_example_passes_the_checks():
    loan = {"loan_id": "L7", "renewals": 0}
    seen = [conversation(call("get_loan"), result("get_loan", loan), call("renew_loan", loan_id="L7"))]
    example = GUIDE[GUIDE.index("    id: renew_at_most_twice") :]
    assert Traces(Project(), seen).checker(Scorer()).check(example).faults == []


def test_a_draft_is_checked_with_the_projects_settings_for_tools(write):
    text = RULE.replace("tool_call: refund_order\n", "writes: true\n")
    assert Traces(Project(), TRAFFIC).checker(Scorer()).check(text).problems == []
    write("agentregress.yaml", "testing: {read_tools: [refund_order]}")
    assert Traces(Project(), TRAFFIC).checker(Scorer()).check(text).problems == [
        "Example 1 under 'fail' passes."
    ]


def test_the_functions_that_the_guide_lists_exist():
    table = GUIDE[GUIDE.index("    lists  ") : GUIDE.index("There are no other functions")]
    values = {"l": "[1, 2]", "t": "'1'", "o": "{'name': 1}", "s": "'1'", "p": "true", "sublist": "[1]"}
    calls = re.findall(r"(?<![\w.])[\w.]+\([\w, ]*\)", table)
    assert len(calls) > 20
    for written in calls:
        code = re.sub(r"\b(l|t|o|s|p|sublist)\b", lambda name: values[name[0]], written)
        code = re.sub(r"\b[ne]\b|(?<=\()x(?=\))", "1", code)
        rule = policy(f'{{id: a, text: b, rule: {{never: {{user: ".", where: "size([{code}]) == 1"}}}}}}')
        assert Scorer().score(TRAFFIC[:1], [rule])[0].status == "fail", code


def test_repairs_are_bounded_and_bring_in_no_code(draft, model, write):
    write("checks.py", "open('ran', 'w')")
    invented = (JUDGED, "Always offer a voucher to the customer.")
    model.answer = in_turn(
        drafts(RULE.replace("<=", "<"), (PYTHON, LATE), invented),
        drafts(RULE, (PYTHON, LATE), invented),
        drafts((PYTHON, LATE, 2), (*invented, 3)),
    )
    found = draft("--judge-sample", 0).json

    assert len(model.calls) == 3
    assert "Example 1 under 'pass' fails at turn 3" in model.calls[1].prompt
    assert "refund_within_total" not in model.calls[2].prompt
    assert [(one["id"], one["repairs"]) for one in found["policies"]] == [("refund_within_total", 1)]
    python, quoting = (one["problems"][0] for one in found["refused"])
    assert "Python rule" in python and "is not a sentence of the document" in quoting
    assert found["uncovered"][1] == {"line": 8, "text": LATE, "reason": "its draft was refused"}
    assert [one.id for one in load_policies(Path(found["file"]))] == ["refund_within_total"]
    assert not Path("ran").exists()


def test_a_rule_that_real_data_breaks_is_sent_back_and_not_lost(draft, model, write):
    write("traces.json", [*TRAFFIC, refund("odd", 5, total=None)])
    model.answer = in_turn(drafts(RULE), drafts("worse"))
    [policy] = draft("--repairs", 1).json["policies"]
    assert "cannot be evaluated on a real conversation" in model.calls[1].prompt
    assert (policy["trial"]["undecided"], policy["trial"]["flagged"]) == (1, 1)


def test_a_judged_draft_must_pass_its_examples_too(draft, model):
    model.answer = lambda call: flagging("never said")(call) if call.is_judge else drafts((JUDGED, LATE))
    done = draft("--repairs", 0)
    assert (done.code, done.json["refused"][0]["problems"]) == (2, ["Example 1 under 'fail' passes."])
    [unchecked] = draft("--judge-sample", 0).json["policies"]
    assert (unchecked["examples_not_run"], unchecked["trial"]["hit_rate"]) == ("No judge was asked.", None)


def test_no_file_is_replaced_and_no_draft_is_in_force(draft, model, write):
    write("policies/own.yaml", "policies: [{id: refund_within_total, text: Ours.}]")
    for out in ("handbook.md", "policies/new.yaml", "drafts/../policies/sub/new.YML", "tests/new.yaml"):
        assert draft("--out", out).code == 2
    assert model.calls == []

    write("drafts/handbook.yaml", "# edited")
    model.answer = in_turn(drafts(RULE, (RULE.replace("id: refund", "id: same"), LATE)))
    found = draft().json
    assert (found["file"], Path("drafts/handbook.yaml").read_text()) == ("drafts/handbook-2.yaml", "# edited")
    assert [(one["id"], len(one["quotes"])) for one in found["policies"]] == [("refund_within_total_2", 2)]
    assert draft("--policies", ".").json["file"] == "drafts/handbook.yaml.draft"


def test_text_cannot_leave_the_files_comments(draft, model):
    escape = "x\u2028  - {id: sneaked, text: in}\x85\x07\n  - {id: sneaked, text: in}"
    model.answer = in_turn(drafts(RULE, escape, left_out=[{"sentences": [1], "reason": escape}]))
    assert len(load_policies(Path(draft("--repairs", 0).json["file"]))) == 1


def test_the_system_prompt_stands_in_for_a_document(cli, model, write):
    assert "no system prompt" in cli("policies", "draft", "--trace", "traces.json").err
    prompt = f"You serve Mia Kowalski. {LIMIT}"
    write(
        "traces.json",
        [refund(id, 9, system=text) for id, text in zip("abc", [prompt, prompt, "Test."], strict=True)],
    )
    done = cli("policies", "draft", "--trace", "traces.json", "--json")
    assert (done.json["file"], done.json["policies"][0]["quotes"]) == (
        "drafts/system-prompt.yaml",
        [{"line": 1, "text": LIMIT}],
    )
    assert "2 system prompts" in done.err
    assert "Kowalski" not in model.calls[0].system + Path(done.json["file"]).read_text()


def test_with_no_traces_only_text_can_be_drafted(cli, model):
    text_rule = JUDGED + "rule: {never: {assistant: too bad}}"
    model.answer = in_turn(drafts(RULE, (text_rule, LATE)))
    done = cli("policies", "draft", "handbook.md", "--repairs", 0)
    assert "No tool call is recorded" in model.calls[0].system
    assert "No conversation is stored" in done.err
    assert "Not tried on any conversation." in done.out and "1 rule, 0 for the judge, 1 refused" in done.out


def test_a_long_document_is_drafted_in_parts_and_a_rerun_pays_only_for_what_failed(draft, model, write):
    sections = [
        f"## Part {n}\n" + "".join(f"Rule {n}-{m} {'is long ' * 60}.\n" for m in range(4)) for n in range(5)
    ]
    write("handbook.md", "".join(sections))
    write("agentregress.yaml", "scoring: {context_tokens: 9000}")

    def answer(call, broken=True):
        asked = re.findall(r"\] (Rule \d+-\d) ", call.prompt)
        if broken and "Rule 3-0" in asked:
            return fault(400)
        if "Rule 1-0" in asked and len(asked) > 2:
            return Said('{"policies": [', "max_tokens")
        if "Rule 2-0" in asked and "was not usable" not in call.prompt:
            return Said("Here you are!")
        return drafts((RULE, f"{asked[0]} is long"))

    model.answer = answer
    done = draft()
    assert (done.code, len(done.json["errors"]), len(model.calls)) == (2, 1, 5 + 2 + 1)
    assert sum("not drafted" in one["reason"] for one in done.json["uncovered"]) == 4
    assert not any("Rule 0-0" in one.system and "Rule 4-3" in one.system for one in model.calls)
    model.answer = lambda call: answer(call, broken=False)
    done = draft()
    assert (done.code, len(model.calls)) == (0, 9)
    assert (len(done.json["policies"][0]["quotes"]), len(done.json["uncovered"])) == (6, 20 - 6)


def test_another_model_can_draft(draft, model):
    model.answer = in_turn(fault(404))
    assert "Name another in --model" in draft("--model", "gpt-gone").json["errors"][0]


def test_the_cost_cap_holds(draft, model, write):
    write("agentregress.yaml", "scoring: {model: m, prices: {m: {input: 1, output: 10}}}")
    done = draft("--max-cost", 0.01)
    assert (done.code, model.calls, done.json["file"]) == (2, [], None)
    assert "Stopped at the cost cap" in done.json["errors"][0]


def test_erasing_a_user_drops_the_cached_replies(cli, draft, model, write):
    write("user.json", [{"id": "u", "user_id": "mia", "messages": TRAFFIC[0].messages}])
    cli("ingest", "user.json")
    draft()
    assert cli("prune", "--user", "mia").code == 0
    draft()
    assert len(model.calls) == 2


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("missing.md", None, "cannot be read"),
        ("empty.md", "\n---\n", "holds no sentences"),
        ("rules.pdf", b"%PDF-1.7", "Markdown or plain text"),
        ("handbook.md", HANDBOOK, "Drafting needs a model"),
    ],
)
def test_what_cannot_be_drafted_from(cli, write, name, content, message):
    if content:
        write(name, content)
    done = cli("policies", "draft", name)
    assert (done.code, message in done.err) == (2, True)
