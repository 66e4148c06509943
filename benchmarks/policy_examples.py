"""The shares of failed and of successful tau runs that examples/policies/ and the templates flag.

Usage: python benchmarks/policy_examples.py [CORPUS] [--part tuning|held-out] [--hits failed|successful]

The rules see the messages alone. A run's metadata only picks the airline's or the shop's file, and says
afterwards whether the run succeeded. Telecom has no file, so there only the templates apply.
"""

import argparse
from collections import Counter
from pathlib import Path

import labelled_corpus
import tau_split

from agentregress.conversations.model import Conversation
from agentregress.policies.loading import load_policies
from agentregress.policies.rules.engine import apply_rules

ROOT = Path(__file__).parent.parent
# These are about the form of a message, which has no bearing on a run's outcome.
FORM = {"one_tool_call_at_a_time", "no_text_with_tool_call"}


def verdicts(runs, policies):
    table = apply_rules(policies, [Conversation(run.id, run.messages) for run in runs])
    return {run.id: [one for one in row if one] for run, row in zip(runs, table, strict=True)}


def main(corpus, parts, hits):
    runs = [run for part in parts for run in tau_split.conversations(corpus, part)]
    failed = {run.id for run in runs if run.metadata["reward"] < 1}
    templates, examples = verdicts(runs, load_policies(ROOT / "policies")), {run.id: [] for run in runs}
    on_values = set()
    for file in sorted((ROOT / "examples" / "policies").glob("*.yaml")):
        own = [run for run in runs if Path(run.metadata["policy_file"]).stem == file.stem]
        policies = load_policies(file)
        examples |= verdicts(own, policies)
        on_values |= {
            one.id for one in policies for match in one.matches if any(m.where for m in match.walk())
        }
    both = {id: templates[id] + examples[id] for id in examples}
    others = {one.policy_id for found in examples.values() for one in found} - on_values
    groups = {
        "examples with `where`": (examples, others),
        "templates": (templates, set()),
        "all but the two on form": (both, FORM),
        "all": (both, set()),
    }
    for part in [*parts, "whole"][: 2 * len(parts) - 1]:
        ids = {run.id for run in runs if part in ("whole", tau_split.part_of(run))}
        print(f"\n{part:<40}{'failed runs':>20}{'successful runs':>20}")
        for name, (found, left_out) in groups.items():
            flagged = {
                id
                for id in ids
                for one in found[id]
                if one.status == "fail" and one.policy_id not in left_out
            }
            print(f"{name:<40}{share(flagged, ids & failed):>20}{share(flagged, ids - failed):>20}")

    counts = Counter(
        (one.policy_id, "error" if one.status == "error" else id in failed)
        for id, found in both.items()
        for one in found
        if one.status in ("fail", "error")
    )
    print(f"\n{'hits by policy':<40}{'failed':>12}{'successful':>12}{'errors':>12}")
    for policy in sorted({policy for policy, _ in counts}):
        print(f"{policy:<40}" + "".join(f"{counts[policy, column]:>12}" for column in (True, False, "error")))
    for id, found in both.items() if hits else ():
        for one in found if (id in failed) == (hits == "failed") else ():
            if one.status in ("fail", "error") and one.policy_id not in FORM:
                print(f"{id} {one.policy_id} turn {one.turn}: {one.explanation}")


def share(flagged, among):
    return f"{len(flagged & among)} of {len(among)} ({len(flagged & among) / len(among):.0%})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=labelled_corpus.DEFAULT)
    parser.add_argument("--part", choices=tau_split.PARTS, help="by default both")
    parser.add_argument("--hits", choices=("failed", "successful"), help="list the hits in these runs")
    options = parser.parse_args()
    main(options.corpus, [options.part] if options.part else tau_split.PARTS, options.hits)
