"""The page on which a person reviews conversations, and saves labels for `label --file`."""

import json
import shlex
from base64 import b64encode
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation, stable_hash
from agentregress.files.disk import write_atomically
from agentregress.policies.labels import NO_POLICY
from agentregress.policies.model import Policy
from agentregress.policies.verdicts import Score, Verdict
from agentregress.reports.html import TEMPLATES, render_page
from agentregress.reports.masked import masked_score
from agentregress.triage.model import Suspect


class Item(NamedTuple):
    """A claim about a conversation: one verdict of `policy`, or with no policy the signals of triage."""

    conversation: Conversation
    findings: list[Verdict]
    policy: Policy | None = None

    @classmethod
    def of_suspect(cls, suspect: Suspect, conversation: Conversation) -> "Item":
        findings = [
            Verdict(one.name, "fail", turn=one.turn, evidence=one.evidence, explanation=one.explanation)
            for one in sorted(suspect.signals, key=lambda one: one is not suspect.lead)
        ]
        return cls(conversation, findings)


def write_review_page(
    path: Path, items: Sequence[Item], masking: MaskingConfig, label_options: Sequence[str] = ()
) -> None:
    """Each conversation must have an agent turn. `label_options` tell `label` where to find them."""
    claims = [_claim(item) for item in items]
    # Browsers give all local files one storage, so the page's progress is kept under an id of its own.
    page_id = stable_hash([str(path.resolve()).encode(errors="replace"), claims])[:16]
    file_name = f"labels-{page_id[:6]}.jsonl"
    data = json.dumps({"id": page_id, "fileName": file_name, "claims": claims})
    script = (TEMPLATES / "review.js").read_text(encoding="utf-8")
    page = render_page(
        "review.html.jinja",
        items=[
            (masked_score(Score(item.conversation, item.findings), masking), item.policy) for item in items
        ],
        data=data,
        command=shlex.join(["agentregress", "label", "--file", file_name, *label_options]),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )
    write_atomically(path, page)


def _claim(item: Item) -> dict[str, Any]:
    first, messages = item.findings[0], item.conversation.messages
    turns = [turn for turn, message in enumerate(messages, 1) if message.role == "assistant"]
    # Only the agent can be blamed. A signal on another turn points at the agent's last before it. A verdict
    # on another turn gets none, since a label that names a different turn would override it.
    blamed = first.turn if first.turn in turns else None
    if first.turn and not (blamed or item.policy):
        blamed = max((turn for turn in turns if turn < first.turn), default=turns[0])
        if first.policy_id == "no_answer":  # what went wrong came after the turn that it cites
            blamed = turns[-1]
    return {
        "conversation_id": item.conversation.id,
        "content_hash": item.conversation.content_hash,
        "policy_id": item.policy.id if item.policy else NO_POLICY,
        "verdict": first.status,
        "turn": blamed,
        "cited": first.turn,
        "needsNote": item.policy is None,
    }
