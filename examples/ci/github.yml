# Copy to .github/workflows/agentregress.yml. Replace OWNER with the account that hosts AgentRegress.
name: Agent tests
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # your agent's own
      - uses: OWNER/agentregress@main
        id: gate
        with:
          suite: generated_tests
          agent-cmd: python agent.py
          severity: critical,functional
          gate: sequential
          comment: true
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }} # only for checks that need a judge
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.gate.outputs.reports }}
        with:
          name: agentregress
          path: ${{ steps.gate.outputs.reports }}
