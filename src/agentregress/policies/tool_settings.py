"""Give the rules that ask which tools write the project's settings for that."""

from collections.abc import Sequence

from agentregress.config.testing import TestingConfig
from agentregress.policies.model import Policy
from agentregress.policies.rules.syntax import TOOL_SETTINGS


def with_tool_settings(policies: Sequence[Policy], testing: TestingConfig) -> list[Policy]:
    """Writes the settings into each such rule, so that changing them makes its verdicts stale."""
    matches = (inner for policy in policies for match in policy.matches for inner in match.walk())
    for match in (one for one in matches if one.asks_which_tools_write):
        for key in TOOL_SETTINGS:
            if key not in match.keys and (patterns := getattr(testing, key)):
                setattr(match, key, patterns)
                match.keys[key] = patterns
    return list(policies)
