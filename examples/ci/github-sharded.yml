# A large suite on four machines. Replace OWNER with the account that hosts AgentRegress.
name: Agent tests
on: pull_request

permissions:
  contents: read

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v5
      - uses: OWNER/agentregress@main
        id: gate
        with:
          agent-url: ${{ vars.STAGING_AGENT_URL }}
          gate: sequential
          shard: ${{ matrix.shard }}/4
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() && steps.gate.outputs.reports }}
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ steps.gate.outputs.reports }}/results.json

  # Make this the required check: it is red when a shard failed, and when one is missing.
  gate:
    needs: shard
    if: ${{ always() }} # GitHub counts a skipped check as passed
    runs-on: ubuntu-latest
    steps:
      - uses: actions/download-artifact@v5
        with:
          pattern: shard-*
          path: shards
      - run: pipx install git+https://github.com/OWNER/agentregress
      - run: agentregress history merge shards/*/results.json
