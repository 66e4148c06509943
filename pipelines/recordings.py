"""Keep tests' recordings in step with the real tools."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from agentregress.config import Config
from agentregress.config.tool_kinds import ToolKinds
from agentregress.errors import InputError
from agentregress.generation.renewing import Renewal, renew
from agentregress.llm.models import Models
from agentregress.replay.results import SuiteResult
from agentregress.replay.suite import read_tests, suite_paths
from agentregress.store.database import Store
from agentregress.store.related import tools_of_latest
from agentregress.testfiles.recording_file import save_tools
from agentregress.text.tool_names import name_words
from agentregress.words import clip, count

_MISSED_CALLS = 5  # so many were to be expected of a tool, at its earlier rate, before it counts as gone
_AFTER_A_RENAMING = 3  # conversations
_WITHOUT_ANY_CALL = 200  # conversations


def check_can_record(config: Config) -> None:
    if not config.agent.live_tools:
        raise InputError(
            "--record adds what live tools return, and agent.live_tools is empty. "
            "List the tools that may really run there, such as ['get_.*']."
        )


def record(result: SuiteResult, suite: Path | None, config: Config, models: Models | None) -> Iterator[str]:
    """Writes what live tools returned in these runs to the tests, and says what changed in each."""
    runs = {one.test_id: one.run_results for one in result.tests}
    said = False
    for path, test in read_tests(suite_paths(suite, config)):
        played = [run.conversation[len(test.earlier_messages) :] for run in runs.get(test.id, ())]
        renewal = renew(test, played, config, models)
        if renewal.tools != test.tools:
            said = True
            yield f"{test.id}: {_changes(renewal)} in {save_tools(path, test.id, renewal.tools)}."
        if renewal.renamed:
            yield f"{test.id}: change the old name in its checks, 'reach' and 'expect' too."
        if renewal.reshaped:
            yield f"{test.id}: new fields have today's values. Check that they still bring its bug about."
        if renewal.failed:
            said = True
            yield (
                f"{test.id}: not recorded, as the live call failed: {_listed(renewal.failed)}. "
                "If the real system does not know the test's stand-ins, write the result under 'tools:'."
            )
    if not said:
        yield "Nothing was recorded: no tool under agent.live_tools returned anything that a test lacks."


def _changes(renewal: Renewal) -> str:
    renamed = [f"{old} to {new}" for old, new in renewal.renamed.items()]
    kinds = {"added": renewal.added, "renewed": renewal.reshaped, "renamed": renamed}
    return "; ".join(f"{verb} {_listed(tools)}" for verb, tools in kinds.items() if tools)


def _listed(tools: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(tools))


def outdated_recordings(store: Store, config: Config) -> Iterator[str]:
    """A line for each tool that tests have recorded and that production has stopped calling."""
    users: dict[str, dict[str, None]] = {}
    for _, test in read_tests(suite_paths(None, config)):
        for entry in test.tools if test.enabled else ():
            if not entry.is_pooled:
                users.setdefault(entry.name, {})[test.id] = None
    if not users:
        return
    with store.read() as db:
        latest = tools_of_latest(db)
    kinds = ToolKinds.of(config.testing)
    for tool, tests in users.items():
        if quiet := _quiet_for(tool, latest, kinds):
            named = clip(", ".join(tests), 300)
            yield (
                f"Production has not called {tool} in its last {count(quiet, 'conversation')} with tool "
                f"calls. If it was renamed, run 'agentregress test --record' on: {named}"
            )


def _quiet_for(tool: str, latest: Sequence[set[str]], kinds: ToolKinds) -> int:
    """How many of the conversations, newest first, have gone by without the tool; 0 if that means little."""
    uses = [place for place, tools in enumerate(latest) if tool in tools]
    if not uses:
        return len(latest) if len(latest) >= _WITHOUT_ANY_CALL else 0
    quiet = uses[0]
    new = set().union(*latest[:quiet]).difference(*latest[quiet:])
    has_successor = any(
        set(name_words(one)) & set(name_words(tool)) and kinds.writes(one) == kinds.writes(tool)
        for one in new
    )
    is_overdue = quiet * len(uses) / (len(latest) - quiet) >= _MISSED_CALLS
    return quiet if is_overdue or (has_successor and quiet >= _AFTER_A_RENAMING) else 0
