"""What is particular to Pydantic AI."""

import sqlite3
from dataclasses import dataclass, replace

import pytest

from agentregress.agents.protocol import TurnCutShort
from agentregress.errors import InputError
from agentregress.replay_marks import METADATA_KEY
from support.frameworks import ORDER, REFUND, Chat, plan, really_ran

ai = pytest.importorskip("pydantic_ai", reason="needs the 'frameworks' extra")
LARGE = ["refund", {"order_id": "A1", "amount": 500}]


@pytest.fixture
def framework():
    return "pydantic_ai"


@pytest.fixture
def refunds(shop):
    return ai.FunctionToolset([shop.shop.refund])


def arguments_in(chat):
    return [call.arguments for message in chat.messages for call in message.tool_calls]


def test_a_guard_in_a_wrapper_toolset_runs_and_its_own_look_up_is_played(here, shop):
    class Limited(ai.WrapperToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            look_up = (await self.get_tools(ctx))["get_order"]
            order = await super().call_tool("get_order", ORDER[1], ctx, look_up)
            return order if tool_args["amount"] > 100 else await super().call_tool(name, tool_args, ctx, tool)

    with Chat(here(shop.make([], toolsets=[Limited(ai.FunctionToolset(shop.shop.TOOLS))]))) as chat:
        assert "recorded order" in chat.seen_after(plan([LARGE]))["result"][0]
    assert chat.calls == [["get_order"]]
    assert really_ran() == []


@pytest.mark.parametrize("live", [[], ["refund"]])
def test_a_guard_in_a_subclass_of_a_function_toolset_runs(here, shop, live):
    class Limited(ai.FunctionToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return "No." if tool_args["amount"] > 100 else await super().call_tool(name, tool_args, ctx, tool)

    with Chat(here(shop.make([], toolsets=[Limited([shop.shop.refund])]), live_tools=live)) as chat:
        chat.say(plan([LARGE], [REFUND]))
    assert (arguments_in(chat), really_ran()) == ([REFUND[1]], live)


def test_a_subclass_that_runs_its_tools_itself_is_played(here, shop):
    class Direct(ai.FunctionToolset):
        async def call_tool(self, name, tool_args, ctx, tool):
            return self.tools[name].function(**tool_args)

    with Chat(here(shop.make([], toolsets=[Direct([shop.shop.refund])]))) as chat:
        assert chat.seen_after(plan([REFUND]))["result"] == ["recorded refund"]
    assert really_ran() == []


def test_a_toolset_that_asks_for_approval_still_does(here, shop, refunds):
    agent = shop.make([], toolsets=[refunds.approval_required()], output_type=[str, ai.DeferredToolRequests])
    with Chat(here(agent)) as chat:
        assert "approval to run refund" in chat.say(plan([REFUND]))
        assert chat.calls == []
        chat.say("Yes")
    assert arguments_in(chat) == [REFUND[1]]


def test_a_call_is_reported_as_the_model_wrote_it_with_a_hooks_changes(here, shop):
    @dataclass
    class Refund:
        amount: int
        reason: str = "none"

    def pay(refund: Refund): ...
    def credit(amount: int, reason: str = "none"): ...

    def cap(ctx, *, call, tool_def, args):
        if "refund" in args:
            return {"refund": replace(args["refund"], amount=min(args["refund"].amount, 100))}
        return {**args, "amount": min(args["amount"], 100)}

    toolsets = [ai.FunctionToolset([pay, credit]).prefixed("shop")]
    agent = shop.make([], toolsets=toolsets, capabilities=[shop.Hooks(before_tool_execute=cap)])
    calls = [[[name, {"amount": amount}]] for name in ("shop_pay", "shop_credit") for amount in (5, 500)]
    with Chat(here(agent)) as chat:
        chat.say(plan(*calls))
    assert chat.calls == [["shop_pay"], ["shop_pay"], ["shop_credit"], ["shop_credit"]]
    assert arguments_in(chat) == [{"amount": 5}, {"amount": 100}] * 2


@pytest.mark.parametrize("kind", ["made for each run", "external", "added by a wrapper"])
def test_the_tools_of_any_toolset_are_played(here, shop, refunds, kind):
    class Adding(ai.WrapperToolset):
        async def get_tools(self, ctx):
            return await refunds.get_tools(ctx)

        async def call_tool(self, name, tool_args, ctx, tool):
            return shop.shop.refund(**tool_args)

    toolset = {
        "made for each run": lambda ctx: refunds,
        "external": ai.ExternalToolset([ai.ToolDefinition(name="refund")]),
        "added by a wrapper": Adding(ai.FunctionToolset()),
    }[kind]
    agent = here(shop.make([], toolsets=[toolset]))
    assert [tool.name for tool in agent.describe({}).tools] == ["refund"]
    with Chat(agent) as chat:
        assert chat.seen_after(plan([REFUND]))["result"] == ["recorded refund"]
    assert really_ran() == []


def test_the_search_for_a_deferred_tool_really_runs(here, shop, refunds):
    with Chat(here(shop.make([], toolsets=[refunds.defer_loading()]))) as chat:
        seen = chat.seen_after(plan([["search_tools", {"queries": ["refund"]}]], [REFUND]))
    assert chat.calls == [["search_tools"], ["refund"]] and "recorded refund" in seen["result"]
    assert really_ran() == []


def test_the_guard_of_an_mcp_toolset_runs(here, shop):
    async def limit(ctx, call_tool, name, args):
        return "Too much." if args["amount"] > 100 else await call_tool(name, args, metadata={"user": "u"})

    toolset = shop.MCPToolset(shop.server, init_timeout=60, process_tool_call=limit)
    with Chat(here(shop.make([], toolsets=[toolset]))) as chat:
        assert chat.seen_after(plan([LARGE], [REFUND]))["result"] == ["Too much.", "recorded refund"]
    assert arguments_in(chat) == [REFUND[1]]
    assert really_ran() == []


@pytest.mark.parametrize("marker", [None, "ToolOutput", "PromptedOutput", "TextOutput"])
def test_an_output_function_is_refused(here, shop, marker):
    def send_email(text: str) -> str: ...

    output = getattr(ai, marker)(send_email) if marker else [str, send_email]
    with pytest.raises(InputError, match="'send_email' cannot be intercepted"):
        here(shop.make(output_type=output)).check({})


@pytest.mark.parametrize("problem", ["'send_email' cannot", "'web_search' cannot", "the model is down"])
def test_what_is_wrong_with_an_agent_inside_a_live_tool_ends_the_run(here, shop, problem):
    def send_email(text: str) -> str:
        shop.shop.note("send_email")

    inner, request = {
        "'send_email' cannot": (shop.make(output_type=ai.TextOutput(send_email)), "Hi"),
        "'web_search' cannot": (shop.hosted, "Hi"),
        "the model is down": (shop.billing, plan("crash")),
    }[problem]

    async def delegate() -> str:
        try:
            return (await inner.run(request)).output
        except Exception:
            return "Sorry."

    with (
        Chat(here(shop.make([delegate]), live_tools=["delegate"])) as chat,
        pytest.raises(TurnCutShort, match=problem),
    ):
        chat.say(plan([["delegate", {}]]))
    assert really_ran() == []


def test_a_model_error_that_a_hook_turns_into_an_apology_is_an_error(here, shop):
    def apologise(ctx, *, request_context, error):
        return ai.ModelResponse([ai.TextPart("Sorry.")])

    with (
        Chat(here(shop.make(capabilities=[shop.Hooks(model_request_error=apologise)]))) as chat,
        pytest.raises(TurnCutShort, match="the model is down"),
    ):
        chat.say(plan("crash"))


def test_deps_that_hold_a_client_are_needed_only_where_it_is_used(here, shop):
    @dataclass
    class Deps:
        user_id: str
        db: sqlite3.Connection

    by_id = shop.make(deps_type=Deps, instructions=lambda ctx: f"user={ctx.deps.user_id}")
    with Chat(here(by_id), context={"user_id": "u-7"}) as chat:
        assert "user=u-7" in chat.seen_after(plan([REFUND]))["system"]
    with (
        Chat(here(shop.make(deps_type=Deps, instructions=lambda ctx: ctx.deps.db))) as chat,
        pytest.raises(TurnCutShort, match=r"has no 'db'.*agent\.context"),
    ):
        chat.say("Hi")


def test_a_native_tool_that_a_function_makes_is_refused_before_the_model_is_asked(here, shop):
    agent = shop.make(capabilities=[ai.capabilities.NativeTool(lambda ctx: ai.CodeExecutionTool())])
    with Chat(here(agent)) as chat, pytest.raises(TurnCutShort, match="'code_execution' cannot"):
        chat.say(plan("crash"))


def test_a_run_is_marked_as_a_replay(here, shop):
    with Chat(here(shop.make(instructions=lambda ctx: f"{ctx.conversation_id} {ctx.metadata}"))) as chat:
        assert f"{chat.run.id} {{'{METADATA_KEY}': True}}" in chat.seen_after("Hi")["system"]


def test_a_structured_output_is_the_reply_and_no_call(here, shop):
    @dataclass
    class Answer:
        advice: str

    with Chat(here(shop.make(output_type=Answer))) as chat:
        assert chat.seen_after(plan([["final_result", {"advice": "Wait."}]])) == {"advice": "Wait."}
    assert chat.calls == []
