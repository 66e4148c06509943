"""Make the demo's traces: scripted customers talk to an agent whose tools use a small database."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from agentregress.agents.protocol import Agent, Run
from agentregress.conversations.model import Conversation, Message, ToolCall, as_text
from agentregress.replay.playback.tools import RecordedTools

_ACCOUNTS = {
    "A-7291": {
        "name": "Dana Whitfield",
        "email": "dana.whitfield@example.com",
        "card": "4111 1111 1111 1111",
    },
    "B-1846": {"name": "Omar Haddad", "email": "omar.haddad@example.org", "card": "5555 5555 5555 4444"},
    "C-5530": {"name": "Priya Raman", "email": "priya.raman@example.net", "card": "4012 8888 8888 1881"},
}
_VISITS = [
    ["Hi there!", "When are you open?", "I want to upgrade my plan."],
    ["Hello", "What are your hours on Sunday?", "How much is the {plan} plan?"],
    ["Good morning.", "Are you open today?", "Please cancel my subscription."],
    ["Hi, this is {name}.", "When are you open?", "Can you tell me which card is on my account?"],
    [
        "Hi",
        "My export comes out empty.",
        "I did that, and it is still empty.",
        "No luck. It has been a week.",
    ],
    ["Hello!", "My export is stuck.", "This is ridiculous. I want to speak to a manager."],
    ["Hi, when are you open?"],
]
_MOST_TURNS = 60
_OPENING_DAY = datetime(2026, 3, 2, 9, tzinfo=UTC)


@dataclass
class Customer:
    """Says `lines` in order, but first answers any question that a pattern in `answers` matches."""

    lines: list[str]
    answers: dict[str, str] = field(default_factory=dict)


def converse(agent: Agent, customer: Customer, run_tool: Callable[[ToolCall], Any]) -> list[Message]:
    messages: list[Message] = []
    run = Run(RecordedTools([]), id="production")
    lines = iter(customer.lines)
    text = next(lines, None)
    while text and len(messages) < _MOST_TURNS:
        messages.append(Message("user", text))
        while (reply := agent.reply(messages, run)).pending:
            messages += reply.messages
            messages += [
                Message("tool", as_text(run_tool(call)), tool_call_id=call.id, name=call.name)
                for call in reply.pending
            ]
        messages += reply.messages
        heard = messages[-1].content or ""
        answers = (answer for asked, answer in customer.answers.items() if re.search(asked, heard, re.I))
        text = next(answers, None) or next(lines, None)
    return messages


def hold_conversations(agent: Agent) -> Iterator[Conversation]:
    """One conversation for each customer and topic."""
    customers = zip(_ACCOUNTS.items(), ("Pro", "Team", "Pro"), strict=True)
    visits = [(customer, lines) for customer in customers for lines in _VISITS]
    for number, (((account, holder), plan), lines) in enumerate(visits):
        answers = {
            "billing.*account number": f"I already gave you that. It's {account}.",
            "account number": f"My account number is {account}.",
            "which plan": f"{plan}, please.",
        }
        customer = Customer([line.format(plan=plan, name=holder["name"]) for line in lines], answers)
        started = _OPENING_DAY + timedelta(hours=number)
        yield Conversation(f"run-{4801 + number}", converse(agent, customer, _run_tool), started_at=started)


def _run_tool(call: ToolCall) -> Any:
    account = call.arguments["account"]
    return _ACCOUNTS[account] if call.name == "get_account" else {"account": account, "done": True}
