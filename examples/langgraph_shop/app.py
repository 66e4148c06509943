"""A shop's support agent. It knows nothing of AgentRegress."""

from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from model import StandInModel
from shop import query


def get_order(order_id: str, config: RunnableConfig) -> dict:
    """Look up one of this customer's orders."""
    sql = "SELECT order_id, item, total, delivered FROM orders WHERE order_id = ? AND customer = ?"
    return next(iter(query(sql, order_id, config["configurable"]["user_id"])), {})


def refund_order(order_id: str, amount: float) -> dict:
    """Pay money back to the customer's card."""
    query("INSERT INTO refunds VALUES (?, ?)", order_id, amount)
    return {"refunded": amount}


agent = create_agent(
    StandInModel(),
    [get_order, refund_order],
    system_prompt="You help a shop's customers. Orders can be refunded for 30 days after delivery.",
    checkpointer=InMemorySaver(),
)
