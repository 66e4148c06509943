"""Answer an agent's tool calls without running the tools."""
