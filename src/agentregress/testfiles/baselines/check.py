"""A snapshot check gives a verdict like any policy."""

import logging
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agentregress.config import Config
from agentregress.conversations.model import Message, stable_hash
from agentregress.policies.verdicts import Verdict
from agentregress.testfiles.baselines.capture import capture
from agentregress.testfiles.baselines.drift import find_drift
from agentregress.testfiles.baselines.folder import Baseline, BaselineFolder
from agentregress.testfiles.model import Test
from agentregress.testfiles.snapshot import Snapshot, settings_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SnapshotCheck:
    test: Test
    settings: Snapshot
    baseline: Baseline | None

    @property
    def setup(self) -> str:
        """A baseline from another setup cannot be compared with. Tolerances may change freely."""
        rows = self.settings.rows if self.settings.mode == "top_n" else None
        lines = [step.user for step in self.test.script]
        return stable_hash([lines, self.settings.mode, rows, sorted(self.settings.ignore)])[:12]

    @property
    def obstacle(self) -> str | None:
        remedy = f"Run: agentregress baseline capture {shlex.quote(self.test.id)}"
        if self.baseline is None:
            return f"There is no baseline to compare with. {remedy}"
        if self.baseline.setup != self.setup:
            return f"The baseline was captured for another script, mode or list of ignored fields. {remedy}"
        return None

    def verdict(self, messages: Sequence[Message]) -> Verdict:
        level = self.test.level
        if self.baseline is None or self.obstacle:
            return Verdict("snapshot", "error", level, explanation=self.obstacle or "", confidence="low")
        exchanges = capture(messages, self.settings)
        if not exchanges:
            return Verdict("snapshot", "error", level, explanation="The agent has no turn.", confidence="low")
        drift = find_drift(self.baseline.exchanges, [exchange.kept for exchange in exchanges], self.settings)
        if not drift:
            return Verdict("snapshot", "pass", level, explanation="Matches the baseline.")
        turns = exchanges[min(drift[0].exchange, len(exchanges)) - 1].turns
        turn = turns[0] if "tool_calls" in drift[0].path else turns[-1]
        message = messages[turn - 1]
        evidence = message.content[:200] if message.content else message.tool_calls[0].name
        more = f"; and {len(drift) - 3} more" if len(drift) > 3 else ""
        explanation = f"Drifted from the baseline: {'; '.join(map(str, drift[:3]))}{more}"
        return Verdict("snapshot", "fail", level, turn, evidence, explanation)


def snapshot_check(test: Test, config: Config) -> SnapshotCheck | None:
    """The test's snapshot check with its current baseline, if it has such a check."""
    written = next((check.snapshot for check in test.checks if check.snapshot is not None), None)
    if written is None:
        return None
    baseline = BaselineFolder(Path(config.baselines), test.id).current()
    if baseline and baseline.mode == "aggregate" and any("figures" not in one for one in baseline.exchanges):
        log.warning(
            "The baseline of '%s' is from 1.0.0, which kept no signs, currencies or dates, so a change in "
            "those may pass. Run: agentregress baseline capture %s",
            *(test.id, shlex.quote(test.id)),
        )
    return SnapshotCheck(test, settings_of(written), baseline)
