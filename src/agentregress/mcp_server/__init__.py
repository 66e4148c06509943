"""An MCP server, through which an assistant can do what the command does."""
