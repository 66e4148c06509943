name: AgentRegress
description: Replay regression tests against an AI agent, and block the deploy when they fail.
branding:
  icon: shield
  color: red

inputs:
  suite:
    description: Test file or folder. By default, tests and generated_tests.
  agent-cmd:
    description: Shell command that answers one turn.
  agent-url:
    description: The agent's HTTP endpoint.
  agent-python:
    description: "The agent as module:function or file.py:function. If it imports your packages, set install to false."
  policies:
    description: Policy file or folder.
  severity:
    description: Only tests of these severities, joined by commas.
  config:
    description: Settings file. By default, agentregress.yaml.
  gate:
    description: fixed or sequential. By default, as in the settings.
  baseline:
    description: A result file. Only what is worse than there fails the job.
  shard:
    description: A part of the suite, such as 2/4.
  rules-only:
    description: Set to true to leave out the checks that need a judge.
    default: "false"
  comment:
    description: Set to true to keep one pull request comment up to date. Needs the permission to write pull requests.
    default: "false"
  github-token:
    description: The token for the comment. The agent does not see it.
    default: ${{ github.token }}
  install:
    description: Set to false to use the AgentRegress that the job has installed for `python`.
    default: "true"
  working-directory:
    description: The project's folder.
    default: .

outputs:
  exit-code:
    description: 0 all held, 1 a test failed, 2 could not tell.
    value: ${{ steps.test.outputs.exit-code }}
  reports:
    description: The folder with results.json, junit.xml and report.html.
    value: ${{ steps.test.outputs.reports }}

# Inputs reach the scripts only as environment variables, so no value is ever read as shell code.
runs:
  using: composite
  steps:
    - name: Install AgentRegress
      id: install
      shell: bash
      env:
        INPUT_INSTALL: ${{ inputs.install }}
        INPUT_RULES_ONLY: ${{ inputs.rules-only }}
        INPUT_COMMENT: ${{ inputs.comment }}
      run: |
        check_switch() {
          case "$2" in
            true | false | "") ;;
            *) echo "::warning::The input $1 is neither true nor false, so its default is used." ;;
          esac
        }
        check_switch install "$INPUT_INSTALL"
        check_switch rules-only "$INPUT_RULES_ONLY"
        check_switch comment "$INPUT_COMMENT"

        python=python
        if [ "$INPUT_INSTALL" != false ]; then
          # Kept off PATH, so that the agent still meets the job's own Python and packages.
          venv="$RUNNER_TEMP/agentregress-venv"
          python3 -m venv "$venv"
          python="$venv/bin/python"
          "$python" -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"
        fi
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - name: Replay the tests
      id: test
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGENTREGRESS_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_AGENT_CMD: ${{ inputs.agent-cmd }}
        INPUT_AGENT_URL: ${{ inputs.agent-url }}
        INPUT_AGENT_PYTHON: ${{ inputs.agent-python }}
        INPUT_POLICIES: ${{ inputs.policies }}
        INPUT_SEVERITY: ${{ inputs.severity }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_RULES_ONLY: ${{ inputs.rules-only }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/agentregress.XXXXXX")
        options=(--save-results "$reports/results.json" --junit "$reports/junit.xml" --html "$reports/report.html")
        pass() { if [ -n "$2" ]; then options+=("--$1=$2"); fi; }
        pass suite "$INPUT_SUITE"
        pass agent-cmd "$INPUT_AGENT_CMD"
        pass agent-url "$INPUT_AGENT_URL"
        pass agent-python "$INPUT_AGENT_PYTHON"
        pass policies "$INPUT_POLICIES"
        pass severity "$INPUT_SEVERITY"
        pass config "$INPUT_CONFIG"
        pass gate "$INPUT_GATE"
        pass baseline "$INPUT_BASELINE"
        pass shard "$INPUT_SHARD"
        if [ "$INPUT_RULES_ONLY" = true ]; then options+=(--rules-only); fi
        # An input whose secret is not set arrives empty, just like one that was left out.
        if [ -z "$INPUT_AGENT_CMD$INPUT_AGENT_URL$INPUT_AGENT_PYTHON" ]; then
          echo "No input names an agent, so the one in the settings is tested."
        fi

        code=0
        { "$AGENTREGRESS_PYTHON" -P -m agentregress test "${options[@]}" 2>&1 >&3 | tee "$reports/stderr.txt" >&2; } 3>&1 || code=$?
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        echo "reports=$reports" >> "$GITHUB_OUTPUT"

    - name: Report
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        AGENTREGRESS_PYTHON: ${{ steps.install.outputs.python }}
        REPORTS: ${{ steps.test.outputs.reports }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        # Gates that differ in any of these keep a comment each.
        COMMENT_KEY: ${{ github.workflow }} ${{ github.job }} ${{ strategy.job-index }} ${{ inputs.working-directory }} ${{ inputs.suite }} ${{ inputs.config }} ${{ inputs.severity }} ${{ inputs.shard }}
      run: |
        "$AGENTREGRESS_PYTHON" -P -m agentregress.cli.action "$REPORTS"

    - name: Gate
      shell: bash
      env:
        CODE: ${{ steps.test.outputs.exit-code }}
      run: exit "${CODE:-2}"
