from mcp.server.mcpserver import MCPServer
from shop import refund

server = MCPServer("shop")
server.tool()(refund)
server.run()
