"""The example agent and its customers, which `agentregress demo` runs the whole loop on."""
