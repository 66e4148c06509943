"""How a replay marks the traces that the agent records, so that `ingest` can leave them out."""

TAG = "agentregress-replay"  # also the name of the tracing environment
CONVERSATION_PREFIX = f"{TAG}-"
METADATA_KEY = "agentregress_replay"
ATTRIBUTE = "agentregress.replay"  # of an OpenTelemetry span, resource or baggage
HEADER = "X-AgentRegress-Replay"
VARIABLE = "AGENTREGRESS_REPLAY"
