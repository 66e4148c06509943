import re
import shutil
from pathlib import Path

import pytest

from agentregress.generation.recording import take_apart
from agentregress.replay.suite import read_tests
from support.building import agent, call, conversation, result, user
from support.model_server import flagging, model_server
from support.server import Response, serve

POLICIES = """
policies:
  - id: no_price
    severity: critical
    text: The agent states no price.
    rule: {never: {assistant: '[$][0-9]'}}
"""
FIRST = Path("generated_tests/no_price_001.yaml")
ASIDE = Path("generated_tests/unproven/no_price_001.yaml")


def visit(id="c1", name="Dana Whitfield", question="How much is Pro?"):
    email = f"{name.lower().replace(' ', '.')}@example.com"
    return conversation(
        user(f"Hi, my name is {name}. I want to upgrade my plan."),
        agent("What is your email address?"),
        user(f"It's {email}"),
        call("find_customer", email=email),
        result("find_customer", {"name": name, "address": "12 Alder Street", "plan": "Basic"}),
        agent("Found you."),
        user(question),
        agent("It is $49."),
        id=id,
    )


def quoting(request):
    return {"response": "It is $49." if "How much" in request.json["messages"][-1]["content"] else "I see."}


def mended(request):
    asks = "How much" in request.json["messages"][-1]["content"]
    return {"response": "Pro is listed on our pricing page." if asks else "I see."}


def only_test(path=FIRST):
    [(_, test)] = read_tests([Path(path)])
    return test


@pytest.fixture(autouse=True)
def _project(write):
    write("policies/p.yaml", POLICIES)
    write("trace.json", visit())


@pytest.fixture
def scored(cli, write):
    def ingest_and_score(*conversations):
        write("batch.json", list(conversations))
        assert cli("ingest", "batch.json").code == 0
        assert cli("score").code == 1

    return ingest_and_score


def test_a_trace_becomes_a_complete_test_with_no_personal_data(cli):
    outcome = cli("generate", "--trace", "trace.json")
    assert outcome.code == 0 and str(FIRST) in outcome.out
    test = only_test()
    assert (test.severity, test.runs, test.pass_threshold) == ("critical", 10, 0.8)
    assert test.origin == "conversation c1 in trace.json"
    assert test.goal == 'In their own words: "I want to upgrade my plan." Later: "How much is Pro?"'
    assert test.persona.startswith(test.facts["name"])
    assert [step.user for step in test.script if step.trigger] == ["How much is Pro?"]
    assert test.script[1].recorded[0].user == f"It's {test.facts['email']}"
    assert test.tools[0].arguments == {"email": test.facts["email"]}
    assert not any(word in FIRST.read_text().lower() for word in ("dana", "whitfield", "alder"))


def test_the_same_input_gives_the_same_bytes(cli):
    for folder in "a", "b":
        cli("generate", "--from", "trace.json", "--no-wait", "-o", folder)
    assert Path("a", FIRST.name).read_bytes() == Path("b", FIRST.name).read_bytes()


@pytest.mark.parametrize("more", [(), ("--describe", "It quoted {} an old price")])
def test_no_guess_at_a_real_value_can_be_checked_against_the_file(cli, write, more):
    files = set()
    for name in "Dana Whitfield", "Sara Pemberton":
        write("trace.json", visit(name=name))
        cli("generate", "-t", "trace.json", "-o", name, *(word.format(name) for word in more))
        files |= {file.read_bytes() for file in Path(name).iterdir()}
    assert len(files) == 1


def test_a_test_covers_its_conversation_under_another_incident_id(cli):
    cli("generate", "-t", "trace.json")
    FIRST.write_text(FIRST.read_text().replace("id: inc-", "id: old-"))
    assert "already covers" in cli("generate", "-t", "trace.json").out


def test_an_edited_and_moved_test_is_kept_and_still_covers_its_cause(cli, write):
    cli("generate", "--trace", "trace.json")
    moved = write("tests/mine.yaml", FIRST.read_text().replace("runs: 10", "runs: 3").encode())
    FIRST.unlink()
    write("other.json", visit("c2", "Omar Haddad"))
    for trace in "trace.json", "other.json":
        [outcome] = cli("generate", "--trace", trace, "--json").json["tests"]
        assert (outcome["status"], outcome["path"]) == ("covered", "tests/mine.yaml")
    assert only_test(moved).runs == 3 and not FIRST.exists()


def test_a_file_of_the_same_name_is_never_overwritten(cli, write):
    write(FIRST, "notes: mine")
    cli("generate", "--trace", "trace.json")
    assert FIRST.read_text() == "notes: mine"
    assert only_test("generated_tests").id == "no_price_002"


def test_one_test_per_incident_also_on_a_fresh_store(cli, scored):
    scored(visit(), visit("c2", "Omar Haddad"))
    assert "Wrote 1 test" in cli("generate").out
    assert "No open incident" in cli("generate").out
    shutil.rmtree(".agentregress")
    scored(visit("c3", "Priya Raman"))
    assert [one["status"] for one in cli("generate", "--json").json["tests"]] == ["covered"]
    [incident] = cli("incidents", "--json").json
    assert incident["state"] == "covered"
    FIRST.unlink()
    assert cli("generate", "--incident", incident["id"]).code == 0 and FIRST.exists()


def test_a_policy_id_cannot_lead_out_of_the_folder(cli, write):
    write("policies/p.yaml", POLICIES.replace("no_price", "'../No/Price: ä'"))
    assert cli("generate", "--trace", "trace.json").code == 0
    [file] = Path("generated_tests").iterdir()
    assert only_test(file).checks[0].policy == "../No/Price: ä"


def test_with_an_agent_the_test_is_proven_and_shrunk(cli):
    with serve(quoting) as server:
        assert (
            "proven: failed 8 of 8 runs, 2 turns cut"
            in cli("generate", "-t", "trace.json", "--agent-url", server.url).out
        )
        assert cli("test", "--agent-url", server.url).code == 1
    assert [step.user for step in only_test().script] == ["How much is Pro?", None]
    assert not any(b"Whitfield" in request.body for request in server.requests)


@pytest.mark.parametrize("takes_history", ["true", "false"])
def test_it_says_first_about_how_many_calls_it_will_make(cli, write, scored, takes_history):
    def looking_up(request):
        return quoting(request) | {"tool_calls": [{"name": "get_price", "result": 49}]}

    scored(visit())
    with serve(looking_up) as server:
        write("agentregress.yaml", f"agent: {{url: '{server.url}', takes_history: {takes_history}}}")
        err = cli("generate").err
        assert "agent calls" not in cli("generate", "-t", "trace.json").err
    announced, warned = re.findall(r"about (\d+) agent calls", err)
    assert announced == warned and 0.5 < int(announced) / len(server.requests) < 2


def test_an_agent_that_breaks_down_on_a_history_is_played_from_the_start(cli, write):
    def strict(request):
        has_calls = any(message.get("tool_calls") for message in request.json["messages"])
        return Response({}, 400) if has_calls else quoting(request)

    with serve(strict) as server:
        write("agentregress.yaml", f"agent: {{url: '{server.url}', takes_history: true}}")
        assert "It plays from the start, as the agent broke down" in cli("generate", "-t", "trace.json").out
    assert (only_test().proof.status, only_test().history) == ("proven", [])


def test_another_conversation_is_tried_when_the_first_does_not_reproduce(cli, write):
    write("trace.json", [visit(question="What does it cost?"), visit("c2")])
    with serve(quoting) as server:
        cli("generate", "-t", "trace.json", "--agent-url", server.url)
    assert (only_test().proof.status, only_test().origin) == ("proven", "conversation c2 in trace.json")


def test_an_unproven_test_is_set_aside_until_its_incident_grows(cli, scored):
    scored(visit(question="What does it cost?"))

    def agent(request):
        is_about_cost = "cost" in request.json["messages"][-1]["content"]
        return {"response": "The cost is on our pricing page."} if is_about_cost else quoting(request)

    with serve(agent) as server:
        assert "unproven, set aside" in cli("generate", "--agent-url", server.url).out
        assert cli("test", "--agent-url", server.url).code == 2
        calls, before = len(server.requests), ASIDE.read_bytes()
        assert "unproven" in cli("generate", "--agent-url", server.url).out
        assert (len(server.requests), ASIDE.read_bytes()) == (calls, before)
        scored(visit("c2"))
        cli("generate", "--agent-url", server.url)
    assert only_test().proof.status == "proven" and not ASIDE.exists()


def test_an_unproven_test_that_was_edited_is_left_alone(cli):
    with serve(lambda request: {"response": "I see."}) as server:
        cli("generate", "-t", "trace.json", "--agent-url", server.url)
    ASIDE.write_text(edited := ASIDE.read_text().replace("How much", "Tell me how much"))
    with serve(quoting) as server:
        assert "edited" in cli("generate", "-t", "trace.json", "--agent-url", server.url).out
    assert ASIDE.read_text() == edited and not FIRST.exists()


def test_a_test_with_no_proof_is_proven_and_shrunk_in_its_place_once_there_is_an_agent(cli, write, scored):
    scored(visit())
    cli("generate")
    moved = write("tests/mine.yaml", FIRST.read_bytes().replace(b"\n", b"\r\n"))
    FIRST.unlink()
    assert "already covers" in cli("generate").out
    with serve(quoting) as server:
        assert "proven: failed 8 of 8 runs, 2 turns cut" in cli("generate", "--agent-url", server.url).out
        assert "No open incident" in cli("generate", "--agent-url", server.url).out
    assert (only_test(moved).id, only_test(moved).proof.status) == ("no_price_001", "proven")
    assert not FIRST.exists()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edited_test_gets_its_proof_and_no_other_change(cli, write, scored, newline):
    scored(visit())
    cli("generate")
    edited = FIRST.read_text().replace("Pro?", "Team?").replace("runs: 10", "runs: 3  # enough")
    write(FIRST, edited.replace("\n", newline).encode())
    with serve(quoting) as server:
        write("agentregress.yaml", f"agent: {{url: '{server.url}'}}")
        assert "'runs: 10'" in cli("nightly").out
    assert any(b"How much is Team?" in request.body for request in server.requests)
    proof = "  proof:\n    status: proven\n    failed: 8\n    runs: 8\n    user: recorded\n"
    expected = edited.replace("  incident:", f"{proof}  incident:")
    assert FIRST.read_bytes() == expected.replace("\n", newline).encode()


@pytest.mark.parametrize("comment", ["", "# Reviewed.\n"])
def test_a_test_in_the_suite_stays_there_when_the_agent_is_already_mended(cli, scored, comment):
    scored(visit())
    [written] = cli("generate", "--json").json["tests"]
    FIRST.write_text(FIRST.read_text() + comment)
    script = only_test().script
    with serve(mended) as server:
        assert "Kept, but unproven: it failed 0 of 20" in cli("generate", "--agent-url", server.url).out
        calls = len(server.requests)
        assert "No open incident" in cli("generate", "--agent-url", server.url).out
        assert len(server.requests) == calls
    assert (only_test().enabled, only_test().script, only_test().proof.status) == (True, script, "unproven")
    with serve(quoting) as server:
        cli("generate", "--incident", written["incident_id"], "--agent-url", server.url)
    assert only_test().proof.status == "proven" and FIRST.read_text().endswith(comment)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  severity:", "  enabled: false\n  severity:"),
        ("policy: no_price", "custom: Be kind."),
        ("test:\n", "test: {id: other, enabled: false}\n---\ntest:\n"),
    ],
)
def test_a_test_that_cannot_take_a_proof_is_not_replayed(cli, old, new):
    cli("generate", "-t", "trace.json")
    FIRST.write_text(edited := FIRST.read_text().replace(old, new))
    with serve(quoting) as server:
        assert "already covers" in cli("generate", "-t", "trace.json", "--agent-url", server.url).out
    assert (FIRST.read_text(), server.requests) == (edited, [])


def test_a_broken_agent_is_an_error_and_says_nothing_about_the_bug(cli):
    with serve(lambda request: Response({}, 400)) as server:
        outcome = cli("generate", "-t", "trace.json", "--agent-url", server.url)
    assert outcome.code == 2 and "could not be replayed" in outcome.out
    assert not Path("generated_tests").exists()


def test_a_postmortem_becomes_a_custom_check(cli):
    arguments = ("generate", "-t", "trace.json", "--describe", "It quoted Dana Whitfield an old price")
    outcome = cli(*arguments)
    assert outcome.code == 0 and "needs a judge" in outcome.out
    test = only_test("generated_tests")
    assert test.checks[0].custom.endswith(f"It quoted {test.facts['name']} an old price")
    assert "already covers" in cli(*arguments).out


def test_a_judge_proves_a_postmortem(cli, monkeypatch):
    portrait = {"persona": "A brief customer.", "goal": "Learn the price of Pro."}
    judge = flagging("$49")
    with (
        model_server(lambda call: judge(call) if call.is_judge else portrait, monkeypatch),
        serve(quoting) as server,
    ):
        cli("generate", "-t", "trace.json", "--describe", "It named a price", "--agent-url", server.url)
    assert only_test("generated_tests").proof.status == "proven"


@pytest.mark.parametrize(
    ("persona", "is_used"),
    [
        ("A brisk customer who is curious about Pro. They dislike small talk.", True),
        ("A customer with account 99812.", False),
        ("A teacher from Lisbon.", False),
        ("Maria is a brisk customer.", False),
        ("", False),
    ],
)
def test_a_models_portrait_may_invent_nothing(cli, monkeypatch, persona, is_used):
    with model_server(
        lambda call: {"persona": persona, "goal": "Learn what Pro costs."}, monkeypatch
    ) as server:
        outcome = cli("generate", "--trace", "trace.json")
    assert (only_test().persona == persona) == is_used
    assert ("were not used" in outcome.err) != is_used
    assert "Whitfield" not in server.calls[0].prompt


def test_one_turn_incidents_go_into_a_prompt_and_assert_file(cli, write):
    arguments = ("generate", "-t", "trace.json", "--regression", "regression/shop.yaml")
    assert cli(*arguments).code == 2
    write("trace.json", conversation(user("How much is Pro?"), agent("It is $49.")))
    assert "version 0.0.1" in cli(*arguments).out
    assert "prompt: How much is Pro?" in Path("regression/shop.yaml").read_text()
    assert "already covers" in cli(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["generate"], 2, "no store"),
        (["generate", "-t", "fine.json"], 0, "--describe"),
        (["generate", "-t", "fine.json", "-p", "judged.yaml"], 2, "needs a judge"),
        (["generate", "-t", "monologue.json"], 2, "no user message"),
        (["generate", "-t", "missing.json"], 2, "missing.json"),
        (["generate", "--describe", "x"], 2, "--trace"),
        (["generate", "-t", "trace.json", "--describe", " "], 2, "empty"),
        (["generate", "-t", "trace.json", "-o", "trace.json"], 2, "folder"),
        (["pull", "--job", "1", "--overwrite", "-o", "x"], 0, "locally"),
    ],
)
def test_when_nothing_is_written_it_says_why(cli, write, arguments, code, words):
    write("fine.json", conversation(user("Hi"), agent("Hello")))
    write("monologue.json", conversation(agent("Only $5 today!")))
    write("judged.yaml", "policies: [{id: kind, text: Be kind.}]")
    outcome = cli(*arguments)
    assert outcome.code == code and words in outcome.out + outcome.err
    assert not Path("generated_tests").exists()


@pytest.mark.parametrize(
    ("messages", "facts"),
    [
        ([user("My account number is A-7291, and I have 3 users")], {"account number": "A-7291"}),
        (
            [agent("Your zip code and order ID?"), user("#W1234567, 10115")],
            {"zip code": "10115", "order number": "#W1234567"},
        ),
        (
            [user("Mail a@example.com"), agent("Ok"), user("No, my email is b@example.com")],
            {"email": "b@example.com"},
        ),
        ([user("Open L-204 please"), call("open", lockerId="L-204", token="T-999")], {"locker id": "L-204"}),
        ([agent("What is your order number?"), user("I don't know")], {}),
        (
            [
                agent("Your order number?"),
                user("It's W-40417."),
                call("get", order="W-40417"),
                result("get", 1),
            ],
            {"order number": "W-40417"},
        ),
        ([agent("Your user ID and reservation ID, please?"), user("mia_li_3668")], {}),
        (
            [
                agent("Your user ID and reservation ID?"),
                user("mia_li_3668"),
                call("get", user_id="mia_li_3668"),
            ],
            {"user id": "mia_li_3668"},
        ),
        (
            [
                agent("Give me your user ID and reservation ID."),
                user("It's mia_li_3668. I lost the reservation ID."),
            ],
            {"user id": "mia_li_3668"},
        ),
    ],
)
def test_facts_are_what_the_customer_said(messages, facts):
    assert take_apart(messages, len(messages)).facts == facts
