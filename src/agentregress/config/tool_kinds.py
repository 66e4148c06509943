"""Which tools write, from the settings and else from their names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from agentregress.config.testing import TestingConfig
from agentregress.text.tool_names import CHANGES, CHANGES_OR_NOUNS, hands_over, name_words, only_reads

_LOOKED_UP = frozenset(
    "availability balance check details eligibility estimate fee fees history info limit limits list options "
    "policy price quote rate rates rules search lookup status summary window".split()
)


@dataclass(frozen=True)
class ToolKinds:
    """`write_tools` and `read_tools` are patterns for whole names."""

    write_tools: Sequence[str] = ()
    read_tools: Sequence[str] = ()

    @classmethod
    def of(cls, config: TestingConfig) -> "ToolKinds":
        return cls(config.write_tools, config.read_tools)

    def setting_for(self, tool: str) -> bool | None:
        """Whether the settings say that it writes. None if they do not name it."""
        for patterns, answer in (self.write_tools, True), (self.read_tools, False):
            if any(re.fullmatch(pattern, tool, re.IGNORECASE) for pattern in patterns):
                return answer
        return None

    def writes(self, tool: str) -> bool:
        if (setting := self.setting_for(tool)) is not None:
            return setting
        words = name_words(tool)
        if not words or only_reads(tool):
            return False
        if words[-1] in _LOOKED_UP:
            return words[0] in CHANGES
        return hands_over(tool) or not (CHANGES | CHANGES_OR_NOUNS).isdisjoint(words)
