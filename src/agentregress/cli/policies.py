"""`agentregress policies`."""

from pathlib import Path
from typing import TYPE_CHECKING

import typer

from agentregress.cli.calibrate import calibrate
from agentregress.cli.options import ConfigPath, Json, MaxCost, Policies, RulesOnly
from agentregress.reports.terminal import COLOURS, MARKS, note, say, say_json, say_table
from agentregress.words import clip, count

if TYPE_CHECKING:
    from agentregress.policies.checking import ExampleResult
    from agentregress.policies.model import Policy

app = typer.Typer(help="List, check and calibrate policies.", no_args_is_help=True, rich_markup_mode=None)
app.command()(calibrate)


@app.command("list")
def list_policies(policies: Policies = None, as_json: Json = False, config: ConfigPath = None) -> None:
    """Show each policy, and what decides it."""
    from agentregress.config import load_config
    from agentregress.policies.loading import load_policies

    loaded = load_policies(policies or Path(load_config(config).policies))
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
    rules_only: RulesOnly = False,
    max_cost: MaxCost = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Read the policy files, and run each policy's passing and failing examples."""
    from agentregress.config import load_config
    from agentregress.llm.models import Models
    from agentregress.outcomes import exit_code, overall
    from agentregress.pipelines.judging import judge_of
    from agentregress.policies.checking import check_examples
    from agentregress.policies.loading import load_policies
    from agentregress.policies.scoring import Scorer

    settings = load_config(config)
    loaded = load_policies(policies or Path(settings.policies))
    models = Models(settings, max_cost=max_cost)
    scorer = Scorer(judge_of(models, None), rules_only)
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
        say_json({"policies": listed})
    else:
        for policy, results in checked:
            _print(policy, results)
        say(
            f"\n{count(len(statuses), 'example')}: {statuses.count('pass')} as expected, "
            f"{statuses.count('fail')} wrong, {statuses.count('error')} not checked."
        )
    if left_out := len(loaded) - len(checked):
        note(f"--rules-only left out {count(left_out, 'policy', 'policies')} that only a judge can decide.")
    elif "error" in statuses and not models.available:
        note("Pass --rules-only to leave out the policies that need a judge.")
    if not statuses:
        note("The policy files are valid, but no example was run. Add 'examples:' with 'pass:' and 'fail:'.")
    if scorer.judge and not rules_only:
        note(str(models.usage))
    raise typer.Exit(exit_code((status, "functional") for status in statuses))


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
