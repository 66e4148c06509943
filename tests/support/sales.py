"""A small project whose agent answers with whatever `reply.json` holds."""

from pathlib import Path

import msgspec

POLICIES = """
    policies:
      - id: polite
        text: The agent is polite.
        rule: {never: {assistant: 'go away'}}
"""


def sales_project(write, folder="."):
    write(f"{folder}/agentregress.yaml", "agent: {command: cat reply.json}\ntesting: {default_runs: 1}\n")
    write(f"{folder}/policies/manners.yaml", POLICIES)
    answers("Sales were 100.", folder)


def answers(response, folder=".", **fields):
    Path(folder, "reply.json").write_bytes(msgspec.json.encode({"response": response, **fields}))


def add_test(write, id, check="policy: polite", folder=".", more=""):
    text = f"test:\n  id: {id}\n  script: [{{user: Total sales}}]\n  checks:\n    - {check}\n  {more}\n"
    return write(f"{folder}/tests/{id}.yaml", text)
