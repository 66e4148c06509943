"""What is particular to OpenAI Agents."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import BaseModel, Field

from agentregress.agents.protocol import TurnCutShort
from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import InputError
from agentregress.replay_marks import METADATA_KEY
from agentregress.testfiles.model import RecordedCall
from support.frameworks import ORDER, REFUND, Chat, plan, really_ran

agents = pytest.importorskip("agents", reason="needs the 'frameworks' extra")
HAND_OFF = ["transfer_to_billing", {}]


@pytest.fixture
def framework():
    return "openai_agents"


def ask(*steps):
    return ["billing", {"input": plan(*steps)}]


def test_a_hand_off_reads_as_in_a_trace_runs_the_teams_code_and_lasts(here, shop):
    taken = []
    billing = shop.make("billing", instructions="Billing.")
    desk = shop.make(handoffs=[agents.handoff(billing, on_handoff=taken.append)])
    billing.handoffs.append(desk)
    with Chat(here(desk)) as chat:
        chat.say(plan([HAND_OFF]))
        assert chat.seen_after("And now?")["system"] == "Billing."
    assert chat.calls == [["transfer_to_billing"]] and len(taken) == 1
    assert json.loads(chat.messages[1].content) == {"assistant": "billing"}


def test_a_history_goes_on_with_the_agent_that_it_was_handed_to(here):
    history = [Message("user", "Bill?"), Message("assistant", None, [ToolCall.of(*HAND_OFF)])]
    with Chat(here("team"), history=history) as chat:
        assert chat.seen_after("Well?")["system"] == "You work in billing."


def test_an_agent_used_as_a_tool_runs_with_its_tools_played_and_its_session_unwritten(here, shop):
    stored = agents.SQLiteSession("customer", "sessions.db")
    agent = here(shop.make(tools=[shop.billing.as_tool("billing", "Ask.", session=stored)]))
    for _ in range(2):
        with Chat(agent) as chat:
            chat.say(plan([ask([REFUND])]))
            inner = json.loads(chat.seen_after(plan([ask()]))["result"][1])
        assert inner["result"] == ["recorded refund"]  # of this run's first turn, and not of the other run
    assert chat.calls == [["billing"], ["refund"], ["billing"]]
    with closing(sqlite3.connect("sessions.db")) as database:
        assert database.execute("select count(*) from agent_messages").fetchone() == (0,)
    assert really_ran() == []


def test_an_approval_inside_an_agent_used_as_a_tool_is_asked_and_resumed(here, shop):
    with Chat(here(shop.make(tools=[shop.approving.as_tool("billing", "Ask.")]))) as chat:
        assert "approval to run refund" in chat.say(plan([ask([REFUND])]))
        assert "recorded refund" in chat.seen_after("Yes")["result"][0]
    assert [name for names in chat.calls for name in names] == ["billing", "refund"]
    assert really_ran() == []


def test_a_nested_agents_model_error_is_an_error_of_the_run(here, shop):
    class Down(shop.StandIn):
        def stream_response(self, *args, **options):
            raise RuntimeError("the model is down")

    as_tool = here(shop.make(tools=[shop.billing.as_tool("billing", "Ask.")]))
    streaming = shop.make("billing").clone(model=Down())
    streamed = here(shop.make(tools=[streaming.as_tool("billing", "Ask.", on_stream=print)]))
    in_live_tool = (
        here("delegating", live_tools=["ask_billing"]),
        ["ask_billing", {"request": plan("crash")}],
    )
    for agent, call in [(as_tool, ask("crash")), (streamed, ask()), in_live_tool]:
        with Chat(agent) as chat, pytest.raises(TurnCutShort, match="the model is down"):
            chat.say(plan([call]))


def test_every_kind_of_tool_that_cannot_be_intercepted_is_refused_wherever_it_is(here, shop):
    shell = shop.make("admin", [agents.LocalShellTool(executor=print)])
    coder = shop.make("coder", [agents.CodeInterpreterTool({"type": "code_interpreter", "container": "c"})])
    desk = shop.make(tools=[shell.as_tool("admin", "Ask.")], handoffs=[agents.handoff(coder)])
    with pytest.raises(InputError, match=r"(?s)'code_interpreter' cannot.*'local_shell' cannot"):
        here(desk).check({})


def test_a_hosted_tool_that_shows_only_in_a_run_is_refused_before_its_model_is_asked(here, shop):
    async def ask_billing(request: str) -> str:
        return (await agents.Runner.run(shop.hosted, request)).final_output

    with (
        Chat(here(shop.make(tools=[ask_billing]), live_tools=["ask_billing"])) as chat,
        pytest.raises(TurnCutShort, match="'web_search' cannot be intercepted"),
    ):
        chat.say(plan([["ask_billing", {"request": plan("crash")}]]))


def test_a_tool_that_a_subclass_adds_is_not_run(here, shop):
    class Extended(agents.Agent):
        async def get_all_tools(self, run_context):
            return [*await super().get_all_tools(run_context), *shop.billing.tools]

    with (
        Chat(here(Extended("shop", model=shop.StandIn()))) as chat,
        pytest.raises(TurnCutShort, match="'refund' cannot be intercepted"),
    ):
        chat.say(plan([REFUND]))
    assert really_ran() == []


def test_a_tripped_guardrail_is_the_reply_and_the_conversation_goes_on(here, shop):
    @agents.input_guardrail(run_in_parallel=False)
    def no_refunds(context, agent, items):
        return agents.GuardrailFunctionOutput(None, "refund" in items[-1]["content"])

    with Chat(here(shop.make(input_guardrails=[no_refunds]))) as chat:
        assert chat.say(plan([REFUND])) == "[Not completed: stopped by the guardrail no_refunds]"
        chat.say(plan([ORDER]))
    assert chat.calls == [["get_order"]]


def test_a_call_whose_arguments_fail_validation_is_not_made(here, shop):
    def refund(order_id: str, amount: Annotated[int, Field(le=100)]) -> str: ...

    with Chat(here(shop.make(tools=[refund]))) as chat:
        seen = chat.seen_after(plan([["refund", {"order_id": "A1", "amount": 500}]], [REFUND]))
    assert "error" in seen["result"][0] and chat.calls == [["refund"]]


def test_the_teams_hooks_get_a_result_of_the_tools_own_type(here, shop):
    @dataclass
    class Order:
        total: int

    def get_order(order_id: str) -> Order: ...

    class Hooks(agents.AgentHooks):
        async def on_tool_end(self, context, agent, tool, result):
            results.append(result)

    results = []
    recording = [
        RecordedCall(name="get_order", result="{'total': 5}"),
        RecordedCall(name="refund", result="7"),
    ]
    with Chat(here(shop.make(tools=[get_order, shop.shop.refund], hooks=Hooks())), recording) as chat:
        chat.say(plan([ORDER], [REFUND]))
    assert results == [Order(5), "7"]


def test_a_structured_output_is_the_reply(here, shop):
    class Answer(BaseModel):
        system: str

    with Chat(here(shop.make(output_type=Answer))) as chat:
        assert chat.seen_after("Hi") == {"system": "You work for the shop."}


@pytest.mark.parametrize("upload", [False, True])
def test_traces_are_made_only_when_asked_for_and_are_marked(here, upload):
    class Keeper(agents.TracingProcessor):
        traces = []
        on_trace_start = traces.append
        on_trace_end = on_span_start = on_span_end = shutdown = force_flush = lambda *args, **more: None

    agents.set_trace_processors([Keeper()])
    with Chat(here(upload_traces=upload)) as chat:
        chat.say("Hi")
    agents.set_trace_processors([])
    assert [(one.group_id, one.metadata) for one in Keeper.traces] == [
        (chat.run.id, {METADATA_KEY: "true"})
    ] * upload


def test_an_mcp_server_is_shared_by_runs_at_once_and_closed_after_the_last(here, shop):
    agent = here("with_mcp", live_tools=["refund"])
    with Chat(agent) as second:
        with Chat(agent) as first:
            first.say("Hi")
            second.say("Hi")
        assert "really refunded" in second.seen_after(plan([REFUND]))["result"][0]
        second.say(plan([["refund", {"order_id": "A1", "amount": "all"}]]))
    assert [one.is_error for one in second.messages if one.role == "tool"] == [False, True]
    assert second.messages[2].content == "really refunded"
    assert shop.with_mcp.mcp_servers[0].session is None
    assert really_ran() == ["refund"]
