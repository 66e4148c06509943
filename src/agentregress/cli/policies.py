"""`agentregress policies`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from agentregress.cli.calibrate import calibrate
from agentregress.cli.draft import draft
from agentregress.cli.options import ConfigPath, Db, Json, MaxCost, Policies, RulesOnly
from agentregress.cli.traces import TraceFiles, TraceFolders, TraceSources, load_traces, named_traces
from agentregress.project import Project
from agentregress.reports.terminal import COLOURS, MARKS, note, say, say_json, say_table
from agentregress.words import clip, count

if TYPE_CHECKING:
    from agentregress.policies.blind_spots import RuleWarning
    from agentregress.policies.checking import ExampleResult
    from agentregress.policies.model import Policy

app = typer.Typer(
    help="List, draft, check and calibrate policies.", no_args_is_help=True, rich_markup_mode=None
)
app.command()(calibrate)
app.command()(draft)


@app.command("list")
def list_policies(policies: Policies = None, as_json: Json = False, config: ConfigPath = None) -> None:
    """Show each policy, and what decides it."""

    loaded = Project(config, policies_path=policies).policies
    if as_json:
        say_json(
            [
                {
                    "id": policy.id,
                    "severity": policy.severity,
                    "text": policy.text,
                    "has_rule": policy.rule is not None,
                    "judge": policy.judge,
                    "place": policy.place,
                }
                for policy in loaded
            ]
        )
    else:
        rows = ((policy.id, policy.severity, _decider(policy), clip(policy.text, 70)) for policy in loaded)
        say_table(("id", "severity", "decided by", "text"), rows)


def _decider(policy: "Policy") -> str:
    if policy.rule is None:
        return "judge"
    return {None: "rule", "confirm": "rule, judge confirms", "always": "judge, else rule"}[policy.judge]


@app.command()
def check(
    policies: Policies = None,
    trace: TraceFiles = None,
    traces: TraceFolders = None,
    source: TraceSources = None,
    rules_only: RulesOnly = False,
    max_cost: MaxCost = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Run each policy's examples, and warn of rules that cannot fire."""
    from agentregress.outcomes import exit_code, overall
    from agentregress.policies.checking import check_examples
    from agentregress.reports.scores import say_rule_warnings

    project = Project(config, db, policies_path=policies, rules_only=rules_only, max_cost=max_cost)
    loaded = project.policies
    warnings, is_whole = _warnings(project, named_traces(source, trace, traces))
    scorer = project.uncached_scorer()
    checked = [(policy, check_examples(policy, scorer)) for policy in loaded if scorer.covers(policy)]
    statuses = [result.status for _, results in checked for result in results]
    if as_json:
        listed = [
            {
                "id": policy.id,
                "status": overall(result.status for result in results) if results else "no_examples",
                "examples": [_as_json(result) for result in results],
            }
            for policy, results in checked
        ]
        say_json({"policies": listed, "warnings": warnings})
    else:
        for policy, results in checked:
            _print(policy, results)
        say(
            f"\n{count(len(statuses), 'example')}: {statuses.count('pass')} as expected, "
            f"{statuses.count('fail')} wrong, {statuses.count('error')} not checked."
        )
    say_rule_warnings(warnings)
    if left_out := len(loaded) - len(checked):
        note(f"--rules-only left out {count(left_out, 'policy', 'policies')} that only a judge can decide.")
    elif "error" in statuses and not scorer.judge:
        note("Pass --rules-only to leave out the policies that need a judge.")
    if not statuses:
        note("The policy files are valid, but no example was run. Add 'examples:' with 'pass:' and 'fail:'.")
    if scorer.judge:
        note(str(project.usage))
    raise typer.Exit(exit_code((status, "functional") for status in statuses) or (0 if is_whole else 2))


def _warnings(project: Project, inputs: list[str | Path]) -> "tuple[list[RuleWarning], bool]":
    """The parts of rules that cannot fire, and whether all of `inputs` could be read."""
    from agentregress.errors import InputError
    from agentregress.policies.blind_spots import ToolUse, rule_warnings
    from agentregress.policies.rules.syntax import mentions_tools

    policies, db = project.policies, project.db
    if inputs and db:
        raise InputError("--db and traces both say where to look for tools. Pass one of them.")
    if inputs:
        found = load_traces(inputs, project)
        return rule_warnings(policies, lambda: ToolUse(found.conversations)), not found.rejected
    if db and not db.exists():
        raise InputError(f"There is no store at {db}. Check --db.")
    if store := project.existing_store():
        from agentregress.pipelines.score_store import store_warnings
        from agentregress.store.verdicts import count_conversations

        with store.read() as connection:
            has_conversations = count_conversations(connection)
        if has_conversations:
            return store_warnings(store, policies), True
    if any(mentions_tools(policy.rule) for policy in policies):
        note("Tool names were not checked, as no trace is stored. Pass --trace FILE to do so.")
    return rule_warnings(policies, None), True


def _as_json(result: "ExampleResult") -> dict[str, object]:
    shown = ("status", "turn", "evidence", "explanation", "decided_by")
    verdict = {name: getattr(result.verdict, name) for name in shown}
    return {"place": result.place, "expected": result.expected, "status": result.status, "verdict": verdict}


def _print(policy: "Policy", results: "list[ExampleResult]") -> None:
    from agentregress.outcomes import overall

    if not results:
        say(f"{MARKS['not_applicable']} {policy.id}  no examples")
        return
    status = overall(result.status for result in results)
    right = sum(result.status == "pass" for result in results)
    tally = f"{right}/{len(results)} as expected" if right or status == "fail" else "not checked"
    stand_in = "  (the rule stood in for the judge)" * any(result.verdict.stand_in for result in results)
    say(f"{MARKS[status]} {policy.id}  {tally}{stand_in}", COLOURS[status])
    for reason in dict.fromkeys(one.verdict.explanation for one in results if one.status == "error"):
        say(f"    {reason}")
    for result in (result for result in results if result.status == "fail"):
        verdict = result.verdict
        if verdict.status == "fail":
            say(f"    {result.place}: should pass, but fails. Turn {verdict.turn}: {verdict.explanation}")
        elif verdict.status == "not_applicable":
            say(f"    {result.place}: should fail, but the policy does not apply. Check its 'when'.")
        else:
            why = "" if verdict.exercised else " What the policy is about never came up."
            say(f"    {result.place}: should fail, but passes.{why}")
