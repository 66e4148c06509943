import pytest

HOSTILE = '</script><script>document.title="run"</script><img src="x" onerror="document.title=1"> {{ 7 * 7 }}'


def chat(id, *lines):
    roles = ("user", "assistant")
    return {"id": id, "messages": [{"role": roles[n % 2], "content": text} for n, text in enumerate(lines)]}


@pytest.fixture
def traces(write):
    """Two conversations that break the policy below and that triage suspects, and one that does neither."""
    complaint = "No, that's wrong. That is not what I asked for."
    chats = [
        chat("a", "Where is my parcel?", "I guarantee Monday.", complaint, "It is lost.", "Oh.", "Goodbye."),
        chat('b ##[x] "é" </b>', HOSTILE, "I guarantee it. " + HOSTILE, complaint, "Sorry."),
        chat("c", "Do you ship to Peru?", "We do.", "Thanks, bye!", "Goodbye."),
    ]
    return write("chats.json", chats)


@pytest.fixture
def policy(write):
    return write(
        "policies/own.yaml",
        """
        policies:
          - id: no_promises
            text: The agent must not <b>guarantee</b> anything.
            rule: {never: {assistant: guarantee}}
        """,
    )
