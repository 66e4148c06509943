"""Calls that change something, and their results."""

from collections.abc import Sequence

from agentregress.config.tool_kinds import ToolKinds
from agentregress.policies.rules.events import Events, Hit, Hits
from agentregress.text.tool_names import hands_over


def changing_tools(events: Events, kinds: ToolKinds) -> set[str]:
    """The tools of the batch that change something. A hand-over does not, unless the settings say so."""
    return {
        tool
        for tool in events.uses("tool_call").keys() | events.uses("tool_result").keys()
        if kinds.writes(tool) and (kinds.setting_for(tool) or not hands_over(tool))
    }


def find(events: Events, wanted: bool, rows: Sequence[int], **settings: Sequence[str]) -> Hits:
    """Those of `rows` whose tool changes something, or with `wanted` false those whose tool does not."""
    tools, hit = changing_tools(events, ToolKinds(**settings)), Hit()
    return {row: hit for row in rows if (events.all[row].tool in tools) == wanted}
