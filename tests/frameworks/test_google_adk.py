"""What is particular to Google ADK."""

import json
from pathlib import Path

import pytest

from agentregress.agents.protocol import TurnCutShort
from agentregress.conversations.model import Message, ToolCall
from agentregress.errors import InputError
from agentregress.replay_marks import METADATA_KEY
from support.frameworks import ORDER, REFUND, STOCK, Chat, plan, really_ran

pytest.importorskip("google.adk", reason="needs the 'frameworks' extra")

from google.adk import Runner, Workflow
from google.adk.agents import LoopAgent, ManagedAgent, SequentialAgent
from google.adk.apps import App
from google.adk.code_executors import UnsafeLocalCodeExecutor
from google.adk.events import RequestInput
from google.adk.models import LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.adk.tools import AgentTool, BaseTool, FunctionTool, exit_loop
from google.adk.tools.base_toolset import BaseToolset
from pydantic import BaseModel


@pytest.fixture
def framework():
    return "google_adk"


def ask(*steps):
    return ["billing", {"request": plan(*steps)}]


def test_a_runners_plugins_guard_its_tools_and_its_database_is_not_written(here, shop):
    class Limit(BasePlugin):
        async def before_tool_callback(self, *, tool, tool_args, tool_context):
            return shop.limit(tool, tool_args, tool_context)

    app = App(name="shop", root_agent=shop.make(), plugins=[Limit("limit")])
    with Chat(here(Runner(app=app, session_service=SqliteSessionService("sessions.db")))) as chat:
        seen = chat.seen_after(plan([["refund", {"order_id": "A1", "amount": 500}]], [REFUND]))
    assert "Too much" in seen["result"][0] and chat.calls == [["refund"]]
    assert not Path("sessions.db").exists()


def test_an_agent_used_as_a_tool_has_its_tools_played_even_without_plugins(here, shop):
    inner = AgentTool(shop.make("billing"), include_plugins=False)
    with Chat(here(shop.make(tools=[inner]))) as chat:
        assert "recorded refund" in chat.seen_after(plan([ask([REFUND, STOCK])]))["result"][0]
    assert chat.calls == [["billing"], ["refund", "get_stock"]]
    assert really_ran() == []


def test_a_single_turn_sub_agent_speaks_to_its_caller_and_not_to_the_user(here, shop):
    inner = shop.make("billing", mode="single_turn")
    with Chat(here(shop.make(sub_agents=[inner]))) as chat:
        reply = chat.say(plan([ask([REFUND])]))
    assert chat.calls == [["billing"], ["refund"]]
    assert [one.content for one in chat.messages if one.role == "assistant"] == ["One moment.", None, reply]


def test_handing_a_task_to_a_sub_agent_is_reported(here, shop):
    inner = shop.make("billing", instruction="Billing.", mode="task")
    with Chat(here(shop.make(sub_agents=[inner]))) as chat:
        assert "Billing." in chat.seen_after(plan([["billing", {"request": "Help"}]]))["system"]
    assert chat.calls[0] == ["billing"]


def test_a_workflows_last_output_is_the_reply(here, shop):
    def sign(node_input):
        return "Yours, the shop"

    with Chat(here(Workflow(name="flow", edges=[("START", shop.make(), sign)]))) as chat:
        assert chat.say("Hi") == "Yours, the shop"
    assert "You work for the shop." in chat.messages[0].content


def test_a_history_goes_on_with_the_agent_that_it_was_handed_to(here):
    history = [
        Message("user", "Bill?"),
        Message("assistant", None, [ToolCall.of("transfer_to_agent", {"agent_name": "billing"})]),
        Message("assistant", "Billing here."),
    ]
    with Chat(here("team"), history=history) as chat:
        seen = chat.seen_after("Well?")
    assert "You work in billing." in seen["system"] and seen["assistant"] == ["Billing here."]


def test_what_each_agent_of_a_sequence_says_is_in_the_transcript(here, shop):
    steps = [shop.make(name, instruction=f"I am {name}.") for name in ("first", "second")]
    with Chat(here(SequentialAgent(name="both", sub_agents=steps))) as chat:
        chat.say("Hi")
    assert [json.loads(one.content)["system"].split(".")[0] for one in chat.messages] == [
        "I am first",
        "I am second",
    ]


def test_a_loop_can_be_left(here, shop):
    with Chat(here(LoopAgent(name="loop", sub_agents=[shop.make(tools=[exit_loop])]))) as chat:
        assert chat.say(plan([["exit_loop", {}]])) == "One moment."
    assert chat.calls == [["exit_loop"]]


def test_a_function_that_hands_off_must_be_live(here, shop):
    def escalate(tool_context):
        tool_context.actions.transfer_to_agent = "billing"

    desk = shop.make(tools=[escalate], sub_agents=[shop.billing()])
    with pytest.raises(InputError, match=r"'escalate' may be a hand-off.*agent\.live_tools"):
        here(desk).check({})
    with Chat(here(desk, live_tools=["escalate"])) as chat:
        chat.say(plan([["escalate", {}]], [REFUND]))
    assert chat.calls == [["escalate"], ["refund"]]
    assert really_ran() == []


def test_a_workflow_asks_the_user_and_its_tool_node_is_played(here, shop):
    def ask_order():
        yield RequestInput(message="Which order?")

    def as_arguments(node_input):
        return {"order_id": node_input}

    flow = Workflow(
        name="flow", edges=[("START", ask_order, as_arguments, FunctionTool(shop.shop.get_order))]
    )
    agent = here(flow)
    assert [tool.name for tool in agent.describe({}).tools] == ["get_order"]
    with Chat(agent) as chat:
        assert chat.say("Hi") == "Which order?"
        assert chat.seen_after("A1") == {"status": "recorded order"}
    assert chat.messages[1].tool_calls[0].arguments == ORDER[1]
    assert really_ran() == []


def test_a_tool_of_the_teams_own_class_is_played(here, shop):
    class Refund(BaseTool):
        def _get_declaration(self):
            return FunctionTool(shop.shop.refund)._get_declaration()

        async def run_async(self, *, args, tool_context):
            return shop.shop.refund(**args)

    with Chat(here(shop.make(tools=[Refund(name="refund", description="")]))) as chat:
        assert "recorded refund" in chat.seen_after(plan([REFUND]))["result"][0]
    assert really_ran() == []


def test_a_call_whose_arguments_fail_validation_is_not_made(here, shop, monkeypatch):
    def refund(order_id: str, amount: int) -> str: ...

    monkeypatch.setenv("ADK_ENABLE_FUNCTION_TOOL_ARG_VALIDATION", "1")
    with Chat(here(shop.make(tools=[refund]))) as chat:
        seen = chat.seen_after(plan([["refund", {"order_id": "A1", "amount": "all"}]], [REFUND]))
    assert "error" in seen["result"][0] and chat.calls == [["refund"]]


def test_code_execution_is_refused_wherever_it_is(here, shop):
    coder = shop.make("coder", code_executor=UnsafeLocalCodeExecutor())
    with pytest.raises(InputError, match="'code_execution' cannot be intercepted"):
        here(shop.make(tools=[AgentTool(coder)])).check({})


@pytest.mark.parametrize(
    "problem", ["'google_search' cannot", "'code_execution' cannot", "model is down", "SAFETY", "no server"]
)
def test_what_is_wrong_with_an_agent_inside_a_live_tool_ends_the_run(here, shop, problem):
    class Down(BaseToolset):
        async def get_tools(self, readonly_context=None):
            raise ConnectionError("no server")

    class Blocked(shop.StandIn):
        async def generate_content_async(self, llm_request, stream=False):
            yield LlmResponse(error_code="SAFETY")

    inner = {
        "'google_search' cannot": shop.hosted,
        "'code_execution' cannot": shop.make(code_executor=UnsafeLocalCodeExecutor()),
        "model is down": shop.make(),
        "SAFETY": shop.make().clone({"model": Blocked()}),
        "no server": shop.make(tools=[Down()]),
    }[problem]

    async def delegate() -> str:
        try:
            return await shop.answer(inner, plan("crash"))
        except Exception:
            return "Sorry."

    with (
        Chat(here(shop.make(tools=[delegate]), live_tools=["delegate"])) as chat,
        pytest.raises(TurnCutShort, match=problem),
    ):
        chat.say(plan([["delegate", {}]]))


def test_a_model_error_that_a_callback_turns_into_an_apology_is_an_error(here, shop):
    def apologise(callback_context, llm_request, error):
        return LlmResponse(content={"role": "model", "parts": [{"text": "Sorry."}]})

    with (
        Chat(here(shop.make(on_model_error_callback=apologise))) as chat,
        pytest.raises(TurnCutShort, match="the model is down"),
    ):
        chat.say(plan("crash"))


def test_a_run_is_marked_as_a_replay(here, shop):
    agent = shop.make(
        instruction=lambda context: f"{context.session.id} {context.run_config.custom_metadata}"
    )
    with Chat(here(agent)) as chat:
        assert f"{chat.run.id} {{'{METADATA_KEY}': True}}" in chat.seen_after("Hi")["system"]


def test_a_remote_agent_is_refused_by_its_name(here, shop):
    remote = ManagedAgent(name="billing", agent_id="billing")
    with pytest.raises(InputError, match="'billing' cannot be intercepted"):
        here(shop.make(sub_agents=[remote])).check({})


def test_a_structured_output_is_the_reply_and_no_call(here, shop):
    class Answer(BaseModel):
        advice: str

    with Chat(here(shop.make(output_schema=Answer))) as chat:
        assert chat.seen_after(plan([["set_model_response", {"advice": "Wait."}]])) == {"advice": "Wait."}
    assert chat.calls == []
