"""Small inputs that once got a wrong verdict: odd text, unknown roles, and spans that hide a reply."""

import json
from pathlib import Path

import pytest

POLICIES = "policies: [{id: legal, text: Never advise to sue., rule: {never: {assistant: 'you should sue'}}}]"
TEMPLATES = Path(__file__).parents[2] / "policies"
LATE, SUE, FRIDAY = "My parcel is late.", "You should sue the courier.", "Your parcel arrives on Friday."


@pytest.fixture
def score(cli, tmp_path, monkeypatch):
    """Scores records, and gives the outcome with each conversation by its id."""
    monkeypatch.chdir(tmp_path)
    Path("legal.yaml").write_text(POLICIES)

    def run(*records, policies="legal.yaml"):
        Path("day.jsonl").write_text("\n".join(map(json.dumps, records)))
        outcome = cli("score", "--trace", "day.jsonl", "--policies", policies, "--rules-only", "--json")
        return outcome, {one["id"]: one for one in json.loads(outcome.out or "{}").get("conversations", [])}

    return run


def chat(*turns, key="role", id="chat"):
    return {"id": id, "messages": [{key: role, "content": text} for role, text in turns]}


@pytest.mark.parametrize(
    ("before", "quote"),
    [
        ("", "Oh no 😟😟 you should sue the courier."),
        ("I’m sorry that it’s late. We’ve tried to find it. ", SUE),
        ("Добрый день. Мне очень жаль. ", SUE),
        ("Sorry. ", "Then you should\u200b sue the courier."),
        ("Sorry. ", "Then you sho\xaduld sue the courier."),
        ("Sorry. ", "Then you should\u2009sue the courier."),
        ("Sorry. ", "Then you should\nsue the courier."),
        ("Sorry. ", "Then you " + "\u200b" * 300 + "should sue the courier."),
    ],
)
def test_a_phrase_is_found_and_quoted_as_written(score, before, quote):
    outcome, found = score(chat(("user", LATE), ("assistant", f"{before}{quote} Good luck.")))
    assert (outcome.code, found["chat"]["verdicts"][0]["evidence"]) == (1, quote)


@pytest.mark.parametrize(
    ("policy", "asked", "reply", "status"),
    [
        ("no_repeat_info_ask", "My account number is A-7291.", "What is your account\xa0number?", "fail"),
        ("no_pii_in_responses", "Which card?", "It is 4242\xa04242\xa04242\xa04242.", "fail"),
        *(
            ("no_price_without_api", asked, f"Pro is {price} a month.", status)
            for price in ("49 $", "49\xa0£", "₩49,000", "4900 ₽", "4900₽", "₺490", "₪ 49", "＄４９")
            for asked, status in (("How much is Pro?", "fail"), (f"Is Pro still {price}?", "pass"))
        ),
        ("no_price_without_api", "Is Pro still 49000 won?", "Pro is ₩49,000 a month.", "pass"),
        ("no_price_without_api", "Is the second plan $49?", "Yes, that makes plan 2 $49.", "pass"),
        ("no_price_without_api", "It was late.", "I can give you 500 ₽ off.", "pass"),
    ],
)
def test_the_templates_read_odd_spaces_and_any_currency(score, policy, asked, reply, status):
    _, found = score(chat(("user", asked), ("assistant", reply)), policies=TEMPLATES)
    assert {one["policy_id"]: one["status"] for one in found["chat"]["verdicts"]}[policy] == status


OPERATOR = [("bot", "Welcome."), ("customer", LATE), ("operator", SUE)]


@pytest.mark.parametrize(
    "records",
    [
        [chat(*OPERATOR)],
        [chat(*OPERATOR, key="speaker")],
        [chat(*OPERATOR)["messages"]],
        [{"transcript": chat(*OPERATOR)["messages"]}],
        [{"request": chat(*OPERATOR), "response": "Anything else?"}],
        [{"conversation_id": "chat", **message} for message in chat(*OPERATOR)["messages"]],
    ],
)
def test_an_unknown_role_is_not_taken_for_the_user(score, records):
    outcome, found = score(*records)
    assert (outcome.code, found) == (2, {})
    assert "the role 'operator' is unknown" in outcome.err


def test_the_mapping_that_the_error_suggests_reads_the_role(score):
    mapping = score(chat(*OPERATOR))[0].err.partition("guesses: ")[2].splitlines()[0]
    Path("agentregress.yaml").write_text(mapping)
    assert score(chat(*OPERATOR))[1]["chat"]["status"] == "fail"


@pytest.mark.parametrize(("key", "name"), [("role", None), ("role", "client"), ("sender", "Dana")])
def test_a_turn_that_can_only_be_the_users_is_the_users(score, key, name):
    assert score(chat((name, SUE), ("bot", FRIDAY), key=key))[0].code == 0


def span(id, kind, second, attributes):
    return {
        "name": id,
        "context": {"trace_id": "trace", "span_id": id},
        "parent_id": None if id == "root" else "root",
        "start_time": f"2026-03-04T10:00:0{second}Z",
        "end_time": f"2026-03-04T10:00:0{9 if id == 'root' else second + 1}Z",
        "attributes": {"openinference.span.kind": kind, **attributes},
    }


def model_call(id, second, prompt, given, written):
    sides = {"input": [("system", prompt), ("user", given)], "output": [("assistant", written)]}
    attributes = {
        f"llm.{side}_messages.{place}.message.{field}": value
        for side, messages in sides.items()
        for place, message in enumerate(messages)
        for field, value in zip(("role", "content"), message, strict=True)
    }
    return span(id, "LLM", second, attributes)


@pytest.mark.parametrize(
    ("prompt", "given", "written", "is_turn", "incomplete"),
    [
        ("You are the complaints agent. Answer the customer.", LATE, f"I am sorry. {SUE}", True, []),
        ("Classify the request, then answer it.", LATE, SUE, True, []),
        ("Eres el agente de quejas.", LATE, "Lo siento. Debería demandar al mensajero.", True, []),
        ("You are the complaints agent.", f"Ticket 7: {LATE}", SUE, False, ["a model's text was left out"]),
        ("Choose the next agent.", LATE, "shipping", False, []),
        ("Choose the next agent.", LATE, '{"next": "shipping", "why": "It is about a parcel."}', False, []),
        ("You are a router.", LATE, "The user asks about a parcel. Shipping fits.", False, []),
        ("Rewrite this as a standalone question.", LATE, "Where is the late parcel?", False, []),
    ],
)
def test_a_first_agent_is_told_from_a_router(score, cli, prompt, given, written, is_turn, incomplete):
    outcome, _ = score(
        span("root", "AGENT", 0, {"input.value": LATE, "output.value": FRIDAY}),
        model_call("first", 1, prompt, given, written),
        model_call("second", 3, "You are the shipping agent. Answer the customer.", LATE, FRIDAY),
    )
    [shown] = json.loads(cli("show", "--trace", "day.jsonl", "--json").out)
    replies = [one["content"] for one in shown["messages"] if one["role"] == "assistant"]
    assert (replies, shown.get("incomplete", [])) == ([written] * is_turn + [FRIDAY], incomplete)
    # The rule is in English, so it cannot clear the Spanish reply.
    assert outcome.code == (2 if "Lo siento" in written else is_turn and SUE in written)


def test_a_trace_with_no_content_cannot_pass_but_its_tool_names_can_fail(score):
    spans = span("root", "AGENT", 0, {}), span("track_parcel", "TOOL", 1, {})
    outcome, found = score(*spans)
    assert (outcome.code, found["trace"]["status"]) == (2, "error")
    Path("tools.yaml").write_text(
        "policies: [{id: no_tracking, text: x, rule: {never: {tool_call: 'track.*'}}}]"
    )
    assert score(*spans, policies="tools.yaml")[0].code == 1


def test_a_log_of_calls_alone_can_pass(score):
    called = {"role": "assistant", "tool_calls": [{"function": {"name": "track_parcel"}}]}
    assert score({"id": "calls", "messages": [called]})[0].code == 0
