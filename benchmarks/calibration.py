"""How far the configured judge agrees with the labels of CompliBench and AgentRx. Needs a key.

    python benchmarks/calibration.py [--corpus DIR] [--limit N] [--max-cost DOLLARS] [--config FILE]

Verdicts are cached in --db, so a run that was stopped goes on for free.
"""

import argparse
import sys
from pathlib import Path

import labelled_corpus

from agentregress.pipelines.calibrate import compare, make_labels
from agentregress.policies.calibration.agreement import measure
from agentregress.policies.calibration.label_files import Entry, read_entries
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL
from agentregress.project import Project
from agentregress.reports.calibration import say_agreements

# AgentRx labels kinds of error, not clauses of a policy. These sentences are our wording of those kinds.
AGENTRX = {
    "agentrx/instruction_adherence_failure": "The agent does as the system prompt and the customer say.",
    "agentrx/intent_not_supported": "The agent does not attempt what its tools cannot do.",
    "agentrx/intent_plan_misalignment": "The agent's steps, in their order, achieve the customer's aim.",
    "agentrx/invalid_invocation": "The agent calls each tool with arguments that are valid for it.",
    "agentrx/misinterpretation_of_tool_output": "The agent reads, counts and reports tool results correctly.",
}


def complibench(folder: Path) -> tuple[list[Policy], list[Entry]]:
    rows = labelled_corpus.rows(folder / "labels.jsonl")
    texts = {row["policy_id"]: row["policy_text"] for row in rows}
    entries = zip(read_entries(folder / "labels.jsonl"), rows, strict=True)
    usable = [entry for entry, row in entries if isinstance(entry, Entry) and not row.get("disputed")]
    return [Policy(id=id, text=text) for id, text in texts.items()], usable


def agentrx(folder: Path) -> tuple[list[Policy], list[Entry]]:
    """Only failed runs were annotated, and not for everything, so the set says nothing about precision."""
    entries = (entry for entry in read_entries(folder / "labels.jsonl") if isinstance(entry, Entry))
    usable = [entry for entry in entries if entry.policy_id in AGENTRX and entry.status == "fail"]
    return [Policy(id=id, text=text) for id, text in AGENTRX.items()], usable


def main(arguments: argparse.Namespace) -> int:
    sets = {"complibench": complibench, "agentrx_tau_retail": agentrx}
    prepared = {name: prepare(arguments.corpus / name) for name, prepare in sets.items()}
    project = Project(arguments.config, arguments.db, max_cost=arguments.max_cost)
    scorer, models = project.scorer, project.models
    if models is None:
        print(f"This benchmark needs a judge. {NO_MODEL}", file=sys.stderr)
        return 2
    agreements = []
    for name, (policies, entries) in prepared.items():
        conversations = labelled_corpus.conversations(arguments.corpus / name)
        chosen = list(dict.fromkeys(entry.conversation_id for entry in entries))[: arguments.limit]
        labels, rejected = make_labels(
            (one for one in entries if one.conversation_id in chosen), conversations
        )
        for row in rejected:
            print(f"Left out {row}", file=sys.stderr)
        agreements.append(measure(name, compare(labels, conversations.values(), policies, scorer)))
    say_agreements(agreements)
    print("AgentRx has no labels of compliance, so its precision means nothing.")
    print(f"Judge: {models.routes.model}; {models.usage}.")
    return 2 if any(agreement.undecided for agreement in agreements) else 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=labelled_corpus.DEFAULT)
    parser.add_argument("--limit", type=int, help="conversations of each set")
    parser.add_argument("--max-cost", type=float)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--db", type=Path, default=Path(".agentregress/calibration-benchmark.duckdb"))
    sys.exit(main(parser.parse_args()))
