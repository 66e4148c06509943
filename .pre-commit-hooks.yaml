- id: agentregress-mask-check
  name: Check AgentRegress tests for personal data
  description: Fails on a likely leak in a test, recording, baseline or bundle.
  entry: agentregress mask check --allow-empty
  language: python
  files: \.(ya?ml|json)$
  require_serial: true
