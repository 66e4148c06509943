"""The shop on Pydantic AI. shop.py says what each name is for."""

import asyncio
import json
import os
from dataclasses import dataclass
from datetime import datetime

import shop
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent, DeferredToolRequests, RunContext, SkipToolExecution, Tool, ToolOutput
from pydantic_ai.capabilities import Hooks, WebSearch
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"  # for `run_as_host`, which no adapter covers
LIVE_HAND_OFFS = ["transfer_to_billing"]  # an output function, which may do anything
KINDS = {"user-prompt": "user", "text": "assistant", "tool-return": "result", "retry-prompt": "result"}


def respond(messages, info):
    system, seen = info.instructions or "", []
    for message in messages:
        system += "".join(part.content for part in message.parts if part.part_kind == "system-prompt")
        seen += [(KINDS[p.part_kind], str(p.content)) for p in message.parts if p.part_kind in KINDS]
        seen += [("calls", "")] * any(part.part_kind == "tool-call" for part in message.parts)
    text, calls = shop.think(system, seen)
    return ModelResponse([TextPart(text), *(ToolCallPart(name, arguments) for name, arguments in calls)])


def make(tools=shop.TOOLS, system_prompt=shop.PROMPT, **options):
    return Agent(FunctionModel(respond), system_prompt=system_prompt, tools=tools, **options)


def build():
    return make()


def limit(ctx, *, call, tool_def, args):
    if args.get("amount", 0) > 100:
        raise SkipToolExecution("Too much.")
    return args


async def ask_billing(request: str) -> str:
    """Ask the billing department."""
    return (await billing.run(request)).output


async def transfer_to_billing(ctx: RunContext) -> str:
    """Hand the conversation over."""
    return (await billing.run(json.dumps(json.loads(ctx.prompt)[1:]))).output


@dataclass
class Customer:
    user_id: str
    now: datetime


def greet(ctx: RunContext[Customer]):
    return f"user={ctx.deps.user_id} now={ctx.deps.now:%Y-%m-%d}"


agent = make()
billing = make([shop.refund], "You work in billing.")
guarded = make(capabilities=[Hooks(before_tool_execute=limit)])
approving = make([Tool(shop.refund, requires_approval=True)], output_type=[str, DeferredToolRequests])
team = make([shop.get_order], output_type=[str, ToolOutput(transfer_to_billing, name="transfer_to_billing")])
delegating = make([ask_billing])
personal = make(system_prompt=(), instructions=greet, deps_type=Customer)
hosted = make(capabilities=[WebSearch()])
server = StdioTransport(shop.MCP_SERVER[0], shop.MCP_SERVER[1:], keep_alive=False)
with_mcp = make([], toolsets=[MCPToolset(server, init_timeout=60)])


def run_as_host(text):
    return asyncio.run(agent.run(text)).output
