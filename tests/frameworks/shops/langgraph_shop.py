from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated
from uuid import uuid4

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, dynamic_prompt, wrap_tool_call
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import InjectedToolCallId
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState
from langgraph.types import Command


class Model(BaseChatModel):
    @property
    def _llm_type(self):
        return "stand-in"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[tool for tool in tools if isinstance(tool, dict)])

    def _generate(self, messages, stop=None, run_manager=None, **options):
        kinds = {"human": "user", "ai": "assistant", "tool": "result"}
        seen = [
            ("calls" if getattr(one, "tool_calls", None) else kinds[one.type], str(one.text))
            for one in messages
            if one.type in kinds
        ]
        text, calls = shop.think("".join(one.text for one in messages if one.type == "system"), seen)
        asked = [{"name": name, "args": arguments, "id": uuid4().hex} for name, arguments in calls]
        return ChatResult(generations=[ChatGeneration(message=AIMessage(text, tool_calls=asked))])


def make(tools=shop.TOOLS, **options):
    return create_agent(Model(), tools, system_prompt=shop.PROMPT, **options)


def build():
    return make(checkpointer=InMemorySaver())


@wrap_tool_call
async def limit(request, handler):
    if request.tool_call["args"].get("amount", 0) > 100:
        return ToolMessage("Too much.", tool_call_id=request.tool_call["id"], status="error")
    return await handler(request)


def transfer_to_billing(
    state: Annotated[dict, InjectedState], call_id: Annotated[str, InjectedToolCallId]
) -> Command:
    """Hand over to billing."""
    messages = [*state["messages"], ToolMessage("Handed over.", tool_call_id=call_id)]
    return Command(goto="billing", graph=Command.PARENT, update={"messages": messages})


def ask_billing(request: str) -> str:
    """Ask the billing agent."""
    return billing.invoke({"messages": [request]})["messages"][-1].text


@dataclass
class Customer:
    user_id: str
    now: datetime


@dynamic_prompt
def personal_prompt(request):
    return f"user={request.runtime.context.user_id} now={request.runtime.context.now}"


@asynccontextmanager
async def with_mcp():
    from langchain.mcp import MCPAdapter

    command, *args = shop.MCP_SERVER
    async with MCPAdapter({"mcpServers": {"shop": {"command": command, "args": args}}}) as server:
        yield make(await server.list_tools())


def run_as_host(text):
    return agent.invoke({"messages": [text]}, {"configurable": {"thread_id": uuid4().hex}})["messages"][
        -1
    ].text


agent = build()
billing = make([shop.refund])
guarded = make(middleware=[limit])
approving = make(middleware=[HumanInTheLoopMiddleware({"refund": True})])
delegating = make([ask_billing])
personal = make(middleware=[personal_prompt], context_schema=Customer)
hosted = make([shop.refund, {"type": "web_search"}])
team = (
    StateGraph(MessagesState)
    .add_node("front", make([shop.get_order, transfer_to_billing]), destinations=("billing",))
    .add_node("billing", billing)
    .add_edge(START, "front")
    .compile()
)
