"""How many lines a generated test has, for the rule violations of the tau sets. No agent cuts them.

python benchmarks/generated_length.py CORPUS [tuning|held-out] [EVERY]
"""

import sys
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from tau_split import conversations

from agentregress.config import Config
from agentregress.pipelines.generate import Generation
from agentregress.policies.loading import read_policies
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Score
from agentregress.replay.suite import load_tests

ROOT = Path(__file__).parent.parent


def violations(corpus, part):
    """Of the templates, and of the example policies of each conversation's domain."""
    everything = conversations(corpus, part)
    for domain in "airline", "retail", "telecom":
        policies = read_policies([ROOT / "policies", *(ROOT / "examples/policies").glob(f"{domain}.yaml")])
        chosen = [one for one in everything if domain in one.metadata["policy_file"]]
        for score in Scorer(rules_only=True).score(chosen, policies):
            yield from ((Score(score.conversation, [found]), policies) for found in score.violations)


def main(corpus, part="held-out", every="1"):
    found = list(violations(corpus, part))[:: int(every)]
    for form in "resume", "start":
        config, lengths, at_trigger = Config(), [], 0
        config.generation.form = form
        for score, policies in found:
            with TemporaryDirectory() as folder:
                [outcome] = Generation(config, output=Path(folder), suites=()).from_scores([score], policies)
                lengths.append(Path(outcome.path).read_text(encoding="utf-8").count("\n"))
                at_trigger += load_tests([Path(outcome.path)])[0].script[0].trigger
        print(
            f"{form}: {len(lengths)} tests, median {median(lengths):g} lines, nine in ten at most "
            f"{quantiles(lengths, n=10)[-1]:.0f}; {at_trigger} open with the trigger"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
