# yaml-language-server: $schema=.schemas/config.json

# The agent under test. Give one of url, command and python, then run `agentregress agent check`.
agent:
  # url: http://localhost:8000/chat
  # headers: {Authorization: "Bearer ${AGENT_TOKEN}"}
  # command: python my_agent.py
  # python: my_agent:answer
  timeout: 60
  # An agent that reports having run a tool by itself stops the replay, unless live_tools names the tool.
  unlisted_live_tool: stop
  # live_tools: [search_docs]

# Where `ingest` and `nightly` get conversations. Keys come from the environment.
sources:
  # files: {path: exports}
  # langfuse:
  # langsmith: {project: my-project}
  # phoenix: {project: my-project}

# Policies that have no rule need a judge: set ANTHROPIC_API_KEY, or name a local server here.
scoring:
  # base_url: http://localhost:11434/v1
  # model: claude-haiku-5-5

testing:
  gate: sequential
  concurrency: 4

nightly:
  # max_cost: 5
  # webhook: ${SLACK_WEBHOOK_URL}
