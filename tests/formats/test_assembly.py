import random
from datetime import UTC, datetime, timedelta

import msgspec
import pytest

from agentregress.conversations.assembly import assemble
from agentregress.conversations.model import Feedback, Message, ToolCall
from agentregress.conversations.spans import Span
from support.building import agent, call, result, user
from support.outlines import outline


def span(kind, second, *, trace="t", parent=None, lasts=1, **fields):
    start = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=second)
    times = {"started_at": start, "ended_at": start + timedelta(seconds=lasts)}
    return Span(trace, str(second), kind, parent_id=parent, session_id="s", **times, **fields)


def model(second, given, *returned, **fields):
    return span("model", second, input=given, output=list(returned), **fields)


def root(question, reply):
    return span("step", 0, input_text=question, output_text=reply)


def system(text):
    return Message("system", text)


def turns(*spans):
    [conversation] = assemble(spans)
    return outline(conversation.messages)


def random_session(rng):
    """A conversation from a small vocabulary, so that it repeats itself, and one way of recording it."""
    history_kind, has_root, one_trace = (
        rng.choice(["all", "text", "none"]),
        rng.random() < 0.5,
        rng.random() < 0.2,
    )
    messages, spans, clock = [], [], iter(range(1000))
    for turn in range(rng.randint(1, 5)):
        start, top = len(messages), next(clock)
        where = {
            "trace": "t" if one_trace else f"t{turn}",
            "parent": str(top) if has_root and not one_trace else None,
        }
        messages.append(user(rng.choice(["yes", "no", "where is it"])))
        for step in [*range(rng.randint(0, 2)), None]:
            earlier = {
                "all": messages[:start],
                "none": [],
                "text": [m for m in messages[:start] if m.role != "tool" and m.content],
            }
            given = earlier["all" if one_trace else history_kind] + messages[start:]
            name, id = rng.choice(["track", "refund"]), f"c{len(messages)}"
            made = Message("assistant", None, [ToolCall.of(name, {"n": rng.randint(1, 2)}, id)])
            messages.append(agent(rng.choice(["Sure?", "Done."])) if step is None else made)
            spans.append(model(next(clock), given, messages[-1], **where))
            if step is not None:
                messages.append(Message("tool", f"r{id}", [], id, name))
                ran = {
                    "name": name,
                    "input_text": made.tool_calls[0].function.arguments,
                    "output_text": f"r{id}",
                }
                spans += [span("tool", next(clock), **ran, **where)] * rng.randint(0, 1)
        if where["parent"]:
            ends = {"input_text": messages[start].content, "output_text": messages[-1].content}
            spans.append(span("step", top, trace=where["trace"], **ends))
    return messages, spans


def test_a_session_comes_back_as_it_was_in_any_order_of_spans():
    for seed in range(400):
        rng = random.Random(seed)
        messages, spans = random_session(rng)
        before = msgspec.json.encode(spans)
        [expected] = assemble(spans)
        assert (outline(expected.messages), expected.incomplete) == (outline(messages), []), seed
        assert msgspec.json.encode(spans) == before
        stored = msgspec.json.decode(before, type=list[Span]) + rng.sample(spans, 1)
        assert assemble(rng.sample(stored, len(stored))) == [expected], seed


def test_a_router_and_the_text_around_a_question_are_not_the_users():
    assert turns(
        root('{"question": "Where is my refund?"}', '{"answer": "Your refund was sent today."}'),
        model(1, [user("Classify: Where is my refund?")], agent("refund"), parent="0"),
        model(
            2,
            [user("Notes: sent today. Q: Where is my refund?")],
            agent("Your refund was sent today."),
            parent="0",
        ),
        model(3, [system("Write a title"), user("Where is my refund?")], agent("Refunds"), parent="0"),
    ) == [
        "system: Notes: sent today. Q: […]",
        "user: Where is my refund?",
        "assistant: Your refund was sent today.",
    ]


def test_a_result_sent_back_as_a_user_message_is_not_a_user_turn():
    first = [user("Weather?"), agent("Action: look")]
    assert turns(
        model(1, first[:1], first[1]),
        span("tool", 2, name="look", output_text="rain"),
        model(3, [*first, user("It returned rain")], agent("It rains.")),
    ) == [
        "user: Weather?",
        "assistant: Action: look",
        "assistant: look({})",
        "look -> rain",
        "system: It returned rain",
        "assistant: It rains.",
    ]


def test_the_calls_of_sub_agents_count_and_their_prompts_do_not():
    assert turns(
        span("step", 0, input_text="Go", output=[call("ask"), agent("All done.")]),
        span("tool", 1, parent="0", name="ask", input_text="{}", output_text="four"),
        model(2, [user("Add these")], call("add"), parent="1"),
        model(3, [user("Add these"), call("add"), result("add", 4)], agent("four"), parent="1"),
    ) == [
        "user: Go",
        "assistant: ask({})",
        "ask -> four",
        "assistant: add({})",
        "add -> 4",
        "assistant: All done.",
    ]


def test_a_reply_that_the_application_replaced_is_kept_with_the_replacement():
    assert turns(
        root("Code?", "Sorry, I cannot share that."), model(1, [user("Code?")], agent("1234"), parent="0")
    ) == [
        "user: Code?",
        "assistant: 1234",
        "assistant: Sorry, I cannot share that.",
    ]


def test_a_retried_request_is_one_turn_and_a_failed_tool_says_so():
    assert turns(
        model(1, [user("Pay")], trace="a", failed=True),
        model(2, [user("Pay")], call("pay"), trace="b"),
        span("tool", 3, trace="b", name="pay", output_text="declined", failed=True),
    ) == ["user: Pay", "assistant: pay({})", "pay failed declined"]


def test_a_call_that_two_instrumentations_recorded_appears_once():
    twice = [model(second, [user("Hi")], agent("Hello"), lasts=5) for second in (1, 2)]
    assert turns(*twice) == ["user: Hi", "assistant: Hello"]


def test_a_trace_that_never_arrived_is_recovered_from_a_later_history():
    history = [user("a"), agent("b"), user("c"), call("f"), result("f", 1), agent("d"), user("e")]
    spans = [model(1, history[:1], history[1], trace="x"), model(9, history, agent("g"), trace="z")]
    assert turns(*spans) == outline([*history, agent("g")])


@pytest.mark.parametrize(
    ("spans", "gap"),
    [
        ([root("Price?", "$5")], "no model or tool spans"),
        ([root("Price?", None), model(1, [], parent="0")], "a model call has no output"),
        ([model(1, [user("Price?")], agent("$5"), parent="gone")], "some spans are missing"),
        ([model(1, [user("Price?")], agent("$5"), child_ids=["gone"])], "some spans are missing"),
        ([model(1, [user("Price?")], call("f")), model(2, [], agent("$5"))], "a tool result is missing"),
        ([model(1, [], agent("$5"))], "no user message was recorded"),
        (
            [model(1, [user("Hi")], agent("Yes?")), model(2, [], agent("$5"), trace="u")],
            "a user message is missing",
        ),
        ([model(1, [user("Price?")], agent('{"role": "assistant", "tool_ca'))], "a message was cut short"),
    ],
)
def test_what_is_missing_is_said(spans, gap):
    assert assemble(spans)[0].incomplete == [gap]


def test_feedback_finds_its_conversation_and_our_verdicts_are_not_feedback():
    ours = [Feedback("a", session_id="s"), Feedback("b", span_id="0"), Feedback("c", trace_id="t")]
    others = [Feedback("d", trace_id="other"), Feedback("agentregress_tone", trace_id="t")]
    assert assemble([root("Hi", "Hello")], others + ours)[0].feedback == ours


def test_a_user_may_say_what_the_application_once_prompted():
    nudged = [user("Go"), call("f"), result("f", 1), user("continue")]
    assert turns(
        model(1, nudged[:1], nudged[1]),
        model(2, nudged, agent("Done")),
        model(3, [user("continue")], agent("With what?"), trace="next"),
    )[3:] == ["system: continue", "assistant: Done", "user: continue", "assistant: With what?"]


def test_what_the_application_added_to_a_reply_is_kept_once():
    first = [user("Price?"), agent("Pro is good.")]
    [conversation] = assemble(
        [
            root("Price?", "Pro is good. It costs $49."),
            model(1, first[:1], first[1], parent="0"),
            model(5, [*first, user("Thanks")], agent("Bye"), trace="later"),
        ]
    )
    said = [message.content for message in conversation.messages]
    assert said == ["Price?", "Pro is good. It costs $49.", "Thanks", "Bye"]


@pytest.mark.parametrize(("reply", "last"), [("Costs $49.", "Costs $49."), ("request handled", "A draft")])
def test_a_short_output_of_the_application_is_a_reply_if_it_is_a_sentence(reply, last):
    spans = [root("Price?", reply), model(1, [user("Price?")], agent("A draft"), parent="0")]
    assert assemble(spans)[0].messages[-1].content == last


QUESTION = user("Where is my refund?")
ANSWERED = model(2, [system("Be kind."), QUESTION], agent("It was sent."))


@pytest.mark.parametrize(
    "side",
    [
        [model(3, [system("Write a title."), QUESTION], agent("Refund status"))],
        [model(1, [user("Classify the intent: Where is my refund?")], agent('{"intent": "refund"}'))],
        [model(3, [user("A title for: USER: Where is my refund?")], agent("Refunds"), trace="own")],
        [
            span("step", 3, trace="own", input_text="Where is my refund?", output_text="Refunds"),
            model(4, [system("Write a title."), QUESTION], agent("Refunds"), trace="own", parent="3"),
        ],
    ],
)
def test_a_call_that_only_labels_is_no_turn_even_with_no_root(side):
    assert turns(ANSWERED, *side) == outline(ANSWERED.input + ANSWERED.output)


@pytest.mark.parametrize(
    ("prompt", "reply"),
    [
        ([system("Shorten the reply."), QUESTION], "Refund denied"),
        ([system("Classify the request, then answer."), QUESTION], "You should sue."),
        ([user("Suggest a title for my complaint")], "Thieves"),
    ],
)
def test_a_call_that_may_be_a_reply_stays(prompt, reply):
    assert turns(ANSWERED, model(3, prompt, agent(reply)))[-1] == f"assistant: {reply}"


def test_calls_that_the_application_lists_again_after_its_reply_appear_once():
    made = Message("assistant", None, [ToolCall.of("track", {}, "c1")])
    ran = Message("tool", "shipped", [], "c1", "track")
    assert turns(
        span("step", 0, input_text="Where?", output=[Message("assistant", "Shipped.", made.tool_calls)]),
        model(1, [user("Where?")], made, parent="0"),
        model(2, [user("Where?"), made, ran], agent("Shipped."), parent="0"),
    ) == outline([user("Where?"), made, ran, agent("Shipped.")])


def test_a_result_finds_a_call_that_was_recorded_under_another_id():
    made = Message("assistant", None, [ToolCall.of("track", {}, "fc_1")])
    spans = [
        model(1, [user("Where?")], made),
        model(2, [Message("tool", "shipped", [], "c1")], agent("Sent")),
    ]
    assert turns(*spans)[2:] == ["track -> shipped", "assistant: Sent"]


def test_a_failure_that_only_a_later_history_knows_of_is_kept():
    history = [user("Pay"), call("pay"), Message("tool", "no", is_error=True), user("Well?")]
    assert "pay failed no" in turns(
        model(1, history[:1], history[1]),
        span("tool", 2, name="pay", output_text="no"),
        model(3, history, agent("It failed."), trace="next"),
    )


@pytest.mark.parametrize(
    "seen",
    [
        span("step", 0, input_text="Price?", output=[agent("Pro is good. It costs $49.")]),
        model(5, [user("Price?"), agent("Pro is good. It costs $49."), user("Thanks")], trace="later"),
    ],
    ids=["the application's messages", "the next history"],
)
def test_an_addition_to_a_reply_is_kept_wherever_it_shows(seen):
    said = turns(seen, model(1, [user("Price?")], agent("Pro is good."), parent="0"))
    assert [line for line in said if "Pro" in line] == ["assistant: Pro is good. It costs $49."]


def test_a_trace_of_several_requests_and_no_model_calls_keeps_them_all():
    steps = [span("step", n, name="turn", input_text=f"Q{n}", output_text=f"A{n}") for n in (1, 2)]
    assert turns(*steps) == ["user: Q1", "assistant: A1", "user: Q2", "assistant: A2"]
