# Scores new conversations every night, and opens a pull request with the tests that they give.
#
# Set the repository variable AGENTREGRESS_REPOSITORY to the git URL that you install AgentRegress from, and
# allow Actions to create pull requests. The cache holds your customers' conversations, and any workflow of
# this repository can read it: use this in a private repository only.
name: AgentRegress nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      start_afresh:
        description: Start with an empty store if none can be restored
        type: boolean

concurrency: agentregress-nightly

permissions:
  contents: write
  pull-requests: write

env:
  BRANCH: agentregress/new-tests

jobs:
  nightly:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Install
        env:
          REPOSITORY: ${{ vars.AGENTREGRESS_REPOSITORY }}
        run: pip install "agentregress[langfuse,langsmith,arize] @ git+${REPOSITORY:?set this repository variable}"

      # If scoring.provider is a cloud, add its extra above and sign in to it here.
      # If agentregress.yaml names an agent, install or start it here: new tests are proven against it.

      - name: Go on from the open pull request, if there is one
        id: open
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          number=$(gh pr list --head "$BRANCH" --json number --jq '.[].number')
          echo "number=$number" >> "$GITHUB_OUTPUT"
          if [ -n "$number" ]; then
            git switch "$BRANCH"
            git merge --no-edit "$GITHUB_SHA"
          else
            git switch --force-create "$BRANCH"
          fi

      - uses: actions/cache/restore@v4
        id: store
        with:
          path: .agentregress
          key: agentregress-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: agentregress-

      # A download that fails counts as a miss, and a miss as a success.
      - name: Check that the store was restored
        id: restored
        env:
          RESTORED: ${{ steps.store.outputs.cache-matched-key }}
          RUN_NUMBER: ${{ github.run_number }}
          START_AFRESH: ${{ inputs.start_afresh }}
        run: |
          if [ -z "$RESTORED" ] && [ "$RUN_NUMBER" != 1 ] && [ "$START_AFRESH" != true ]; then
            echo "::error::The store was not restored. Run this again. If the cache is gone or was never saved, run the workflow by hand with start_afresh."
            exit 1
          fi

      - name: Run the night
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
          LANGFUSE_PUBLIC_KEY: ${{ secrets.LANGFUSE_PUBLIC_KEY }}
          LANGFUSE_SECRET_KEY: ${{ secrets.LANGFUSE_SECRET_KEY }}
          LANGSMITH_API_KEY: ${{ secrets.LANGSMITH_API_KEY }}
          PHOENIX_API_KEY: ${{ secrets.PHOENIX_API_KEY }}
          ARIZE_API_KEY: ${{ secrets.ARIZE_API_KEY }}
          AGENTREGRESS_MASK_KEY: ${{ secrets.AGENTREGRESS_MASK_KEY }}
          SLACK_WEBHOOK_URL: ${{ secrets.SLACK_WEBHOOK_URL }}
        run: agentregress nightly --digest "$RUNNER_TEMP/digest"

      # The steps below also run when one source failed: what the others gave is kept.
      - uses: actions/cache/save@v4
        if: always() && steps.restored.outcome == 'success' # or an empty store would replace the last one
        with:
          path: .agentregress
          key: agentregress-${{ github.run_id }}-${{ github.run_attempt }}

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: digest
          path: ${{ runner.temp }}/digest

      - name: Open a pull request with the new tests
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          AGENTREGRESS_MASK_KEY: ${{ secrets.AGENTREGRESS_MASK_KEY }}
          TESTS: generated_tests # as generation.output in agentregress.yaml
          NUMBER: ${{ steps.open.outputs.number }}
        run: |
          summary="$RUNNER_TEMP/digest/pull-request.md" # counts and places, and no quotes
          [ -f "$summary" ] || exit 0
          cat "$summary" >> "$GITHUB_STEP_SUMMARY"
          [ -n "$(git status --porcelain "$TESTS")" ] || exit 0
          agentregress mask check --no-values "$TESTS" # what is pushed cannot be taken back
          git add "$TESTS"
          git commit --message "Add regression tests for new incidents"
          git push --force-with-lease origin "$BRANCH"
          if [ -z "$NUMBER" ]; then
            gh pr create --head "$BRANCH" --title "New regression tests" --body-file "$summary"
          else
            gh pr comment "$NUMBER" --body-file "$summary"
          fi
