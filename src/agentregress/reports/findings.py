"""What every report of a replay says, as plain text. Each format escapes it in its own way."""

from collections import Counter
from collections.abc import Iterable, Iterator

from agentregress.agents.protocol import REPORTING_TOOLS
from agentregress.conversations.model import Message
from agentregress.policies.scoring import NO_MODEL
from agentregress.policies.verdicts import Verdict
from agentregress.replay.results import NOTHING_COUNTS, SuiteResult, TestResult
from agentregress.replay.run_result import MADE_UP, AnswerSource, RunResult
from agentregress.words import clip, count

SPEAKERS = {"user": "User", "assistant": "Agent", "tool": "Tool", "system": "System"}
_WIDTH = 300
_MOST_TURNS = 6

_SOURCES: dict[AnswerSource, str] = {
    "recording": "from the tests' own recordings",
    "other_conversation": "from other conversations",
    "similar_write": "made up from a similar write",
    "model": "made up by a model",
    "same_tool": "recorded for other arguments",
    "live": "live",
    "unanswered": "unanswered",
}


def threshold(test: TestResult) -> str:
    return "{}/{}".format(*test.required) if test.required else f"{test.pass_threshold * 100:g}%"


def figures(test: TestResult) -> str:
    return f"{test.ratio} passed  (threshold: {threshold(test)})"


def label(test: TestResult) -> str:
    """The words that follow a test's figures. Empty for a plain pass."""
    if test.quarantined is not None:
        return f"quarantined: {clip(test.quarantined)}"
    return test.excuse or {"pass": "", "fail": "REGRESSION", "error": "ERROR"}[test.status]


def interval(test: TestResult) -> str:
    low, high = test.interval
    return f"{low:.0%} to {high:.0%}"


def rates(test: TestResult) -> str:
    repeated = f", pass^3 {test.pass_k[3]:.0%}" if test.pass_k else ""
    return f"Pass rate {test.pass_rate:.0%} (95% interval {interval(test)}){repeated}"


def said(message: Message, evidence: str | None = None) -> str:
    """A turn on one line. A long one is cut so that `evidence` stays in view."""
    calls = [f"calls {call.name}({call.function.arguments})" for call in message.tool_calls]
    text = " ".join([message.content or "", *calls])
    start = text.find(evidence) - _WIDTH // 5 if evidence and len(text) > _WIDTH else 0
    speaker = SPEAKERS[message.role] + (f" {message.name}" if message.role == "tool" and message.name else "")
    return f"{speaker}: {clip('…' + text[start:] if start > 0 else text, _WIDTH)}"


def violations(test: TestResult) -> list[tuple[RunResult, Verdict, int]]:
    """For each violated policy: its first run, the verdict there, and the number of runs that violate it."""
    found = [(run, verdict) for run in test.run_results for verdict in run.violations]
    first = {verdict.policy_id: (run, verdict) for run, verdict in reversed(found)}
    return [(*first[policy], number) for policy, number in test.violated.most_common()]


def offences(test: TestResult) -> Iterator[str]:
    """Each violated policy with its offending exchange, from the user's turn on."""
    for run, verdict, runs in violations(test):
        yield f"Policy violated: {verdict.policy_id} ({verdict.severity}), in {count(runs, 'run')}"
        yield (f"Turn {verdict.turn}: " if verdict.turn else "") + clip(verdict.explanation, 600)
        turns = list(enumerate(run.conversation, start=1))[: verdict.turn]
        asked = max((number for number, message in turns if message.role == "user"), default=1)
        for number, message in turns[asked - 1 : asked] + turns[asked:][1 - _MOST_TURNS :]:
            mark, evidence = (">", verdict.evidence) if number == verdict.turn else (" ", None)
            yield f"{mark} {number:>2} {said(message, evidence)}"


def errors(test: TestResult, shown: set[str] | None = None) -> Iterator[str]:
    """Each kind of error once. What follows its first line, such as stderr, is left out if it was `shown`."""
    shown = set() if shown is None else shown
    kinds: dict[object, list[str]] = {}
    for run in test.run_results:
        if run.error:
            # The remedy is the same for every test, so `notes` gives it once.
            error = run.error.replace(NO_MODEL, "") if run.needs_model else run.error
            kinds.setdefault(run.cause_key, []).append(error)
    for alike in list(kinds.values())[:3]:
        headline, _, rest = alike[0].strip().partition("\n")
        yield f"Error in {count(len(alike), 'run')}: {headline}"
        if rest and (gist := headline + rest.splitlines()[-1]) not in shown:
            shown.add(gist)
            yield from (f"  {line}" for line in rest.splitlines())
    if len(kinds) > 3:
        yield f"And {count(len(kinds) - 3, 'other error')}."


def details(test: TestResult) -> str:
    return "\n".join([*offences(test), *errors(test)])


def never_exercised(test: TestResult) -> list[str]:
    """The checks whose situation came up in no run, so that their passing shows nothing."""
    checked = [run for run in test.run_results if run.verdicts]
    idle = checked[0].unexercised if checked else []
    return [policy for policy in idle if all(policy in run.unexercised for run in checked)]


def notes(result: SuiteResult) -> list[str]:
    """What a reader must know in order to trust the result."""
    tests, runs = result.tests, result.runs
    stand_ins = (verdict.policy_id for run in runs for verdict in run.verdicts if verdict.stand_in)
    skipped: dict[str, list[str]] = {}
    for one in result.skipped:
        skipped.setdefault(one.reason, []).append(one.test_id)
    lists = {
        "Never exercised, so these checks show nothing": [
            f"{policy} in {test.test_id}" for test in tests for policy in never_exercised(test)
        ],
        "Tool calls with no recording": [
            f"{call} in {run.test_id}" for run in runs for call in run.unrecorded_calls
        ],
        "A rule stood in for the judge on": stand_ins,
        "Checks left out by --rules-only": [
            f"{policy} in {test.test_id}" for test in tests for policy in test.checks_left_out
        ],
        **{f"Skipped, {reason}": ids for reason, ids in skipped.items()},
    }
    lines = [f"{heading}: {listed}" for heading, items in lists.items() if (listed := _some(items))]
    if any(run.unrecorded_calls for run in runs):
        lines.append(
            "To supply a recording, add it under the test's 'tools:', or run 'agentregress test --record' "
            "with the tool in agent.live_tools."
        )
    sources = Counter(answer.source for run in runs for answer in run.tool_answers)
    if sources.keys() & {"other_conversation", *MADE_UP}:
        shares = (f"{sources[source]:,} {words}" for source, words in _SOURCES.items() if sources[source])
        lines.append(f"Tool results: {', '.join(shares)}.")
    for kind, player in (("model", "A model"), ("recorded", "The recorded user")):
        if played := {run.test_id for run in runs if run.user == kind}:
            lines.append(f"{player} played the persona-driven steps of {count(len(played), 'test')}.")
    if doubtful := _some(_checks_that_miss_tools(result)):
        lines.append(
            f"The agent reported no tool calls, which these depend on: {doubtful}. {REPORTING_TOOLS}"
        )
    if any(run.needs_model for run in runs):
        lines.append(f"Some tests need a model. {NO_MODEL}")
    if result.nothing_counts:
        lines.append(NOTHING_COUNTS)
    elif not result.shard and all(test.severity == "informational" for test in tests):
        lines.append("Every test that ran is informational, so none could fail the gate.")
    if result.interrupted:
        lines.append("Interrupted. The runs that did not finish count as errors.")
    return lines


def _checks_that_miss_tools(result: SuiteResult) -> Iterator[str]:
    if not any(message.tool_calls for run in result.runs for message in run.conversation):
        for test in result.tests:
            doubtful = {*never_exercised(test), *test.violated}
            yield from (policy for policy in test.tool_checks if policy in doubtful)


def _some(items: Iterable[str], most: int = 8) -> str:
    distinct = list(dict.fromkeys(items))
    return ", ".join(distinct[:most]) + (f" and {len(distinct) - most} more" if len(distinct) > most else "")


def totals(result: SuiteResult) -> str:
    runs, passed = sum(test.runs_total for test in result.tests), sum(t.runs_passed for t in result.tests)
    parts = [f"{count(len(result.tests), 'test')}, {passed:,} of {count(runs, 'run')} passed"]
    if result.shard:
        parts.append(f"shard {result.shard}")
    if result.gate != "fixed":
        parts.append(f"{result.gate} gate")
    if result.seconds:
        parts.append(f"{result.seconds:.1f} s")
    if result.usage.calls:
        parts.append(str(result.usage))
    return "; ".join(parts) + "."


def outcome(result: SuiteResult) -> str:
    """Such as "1 failure, 2 errors"."""
    blocking = Counter(test.status for test in result.tests if test.blocks)
    excused = Counter(test.excuse for test in result.tests if test.excuse)
    parts = [
        count(number, noun)
        for number, noun in (
            (blocking["fail"], "failure"),
            (blocking["error"], "error"),
            (excused["informational"], "informational failure"),
            (excused["known failure"], "known failure"),
            (excused["quarantined"], "quarantined test"),
        )
        if number
    ]
    if result.exit_code == 0:
        passed = sum(test.status == "pass" for test in result.tests)
        parts.insert(0, f"{count(passed, 'test')} passed")
    return ", ".join([*parts, *(["interrupted"] if result.interrupted else [])]) or "nothing was checked"


def worst_first(result: SuiteResult) -> list[TestResult]:
    order = {"fail": 0, "error": 1, "pass": 2}
    return sorted(result.tests, key=lambda test: (not test.blocks, order[test.status]))
