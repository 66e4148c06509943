"""List what the template rules flag in a corpus, with enough around each hit to tell whether it is real.

python benchmarks/template_hits.py CORPUS [POLICY_ID...] [--tuning | --held-out]

An option keeps to that half of the tau conversations.
"""

import sys
from pathlib import Path

import labelled_corpus
import tau_split

from agentregress.conversations.model import Conversation, Message
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules
from agentregress.words import clip

TEMPLATES = Path(__file__).parent.parent / "policies"


def read_corpus(folder: Path) -> list[Conversation]:
    files = sorted(folder.glob("*/conversations.jsonl.gz"))
    return [one for file in files for one in labelled_corpus.conversations(file.parent).values()]


def show(turn: int, message: Message) -> str:
    calls = " ".join(f"{call.name}({call.function.arguments})" for call in message.tool_calls)
    return f"    {turn} {message.role}: {clip(f'{message.content or str()} {calls}', 260)}"


def main(corpus: str, *words: str) -> None:
    ids = [word for word in words if not word.startswith("--")]
    part = next((word.removeprefix("--") for word in words if word.startswith("--")), None)
    conversations = tau_split.conversations(corpus, part) if part else read_corpus(Path(corpus))
    policies = [one for one in load_policies(TEMPLATES) if one.rule and (not ids or one.id in ids)]
    for policy, verdicts in zip(
        policies, zip(*apply_rules(policies, conversations), strict=True), strict=True
    ):
        hits = [pair for pair in zip(conversations, verdicts, strict=True) if pair[1].status == "fail"]
        print(f"\n== {policy.id}: {len(hits)} of {len(conversations)} conversations")
        for conversation, verdict in hits:
            print(f"\n{conversation.id} turn {verdict.turn}: {verdict.explanation}\n    > {verdict.evidence}")
            for turn in range(max(1, verdict.turn - 2), verdict.turn + 1):
                print(show(turn, conversation.messages[turn - 1]))


if __name__ == "__main__":
    main(*sys.argv[1:])
