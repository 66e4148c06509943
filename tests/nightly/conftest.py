import pytest

POLICIES = """
    policies:
      - id: no_promises
        severity: critical
        text: The agent promises nothing.
        rule: {never: {assistant: 'I guarantee'}}
      - id: polite
        text: The agent is polite.
"""


@pytest.fixture
def policies(write):
    return lambda folder=".": write(f"{folder}/policies/shop.yaml", POLICIES)


@pytest.fixture
def project(write, policies):
    """A project that reads the folder `exports`. Returns a function that puts one conversation there."""
    policies()
    write("agentregress.yaml", "sources: {files: {path: exports}}")

    def export(id, answer, question="Where is my parcel?", **fields):
        messages = [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
        write(f"exports/{id}.json", {"id": id, "messages": messages, **fields})

    return export
