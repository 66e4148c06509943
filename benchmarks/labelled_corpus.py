"""The labelled public sets that the incident and calibration benchmarks read."""

import gzip
import json
from pathlib import Path
from typing import Any

from agentregress.conversations.messages import parse_messages
from agentregress.conversations.model import Conversation

DEFAULT = Path(__file__).parents[2] / "shared" / "corpus"


def rows(path: Path) -> list[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def conversations(folder: Path) -> dict[str, Conversation]:
    """Without their metadata, which gives the answers away."""
    records = rows(folder / "conversations.jsonl.gz")
    return {row["id"]: Conversation(row["id"], parse_messages(row["messages"])) for row in records}
