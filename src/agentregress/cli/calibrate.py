"""`agentregress policies calibrate`."""

import typer

from agentregress.cli.options import ConfigPath, Db, Json, MaxCost, Policies, RequireJudge, RulesOnly
from agentregress.project import Project


def calibrate(
    policies: Policies = None,
    rules_only: RulesOnly = False,
    require_judge: RequireJudge = False,
    max_cost: MaxCost = None,
    db: Db = None,
    as_json: Json = False,
    config: ConfigPath = None,
) -> None:
    """Compare the verdicts of rules and judge with your labels: precision, recall and turn accuracy."""
    from msgspec.structs import asdict

    from agentregress.errors import InputError
    from agentregress.pipelines.calibrate import compare
    from agentregress.policies.calibration.agreement import summarise
    from agentregress.policies.labels import NO_POLICY
    from agentregress.reports.calibration import say_agreements, say_disagreements
    from agentregress.reports.scores import named
    from agentregress.reports.terminal import note, say_json
    from agentregress.store.labels import labelled_conversations, read_labels

    project = Project(
        config,
        db,
        policies_path=policies,
        rules_only=rules_only,
        require_judge=require_judge,
        max_cost=max_cost,
    )
    in_force = project.policies
    labels, conversations = [], []
    if store := project.existing_store():
        with store.read() as connection:
            labels, conversations = read_labels(connection), labelled_conversations(connection)
    if not (labels := [one for one in labels if one.policy_id != NO_POLICY]):
        raise InputError("There are no labels to compare with. Record some with 'agentregress label'.")
    scorer = project.scorer_for(in_force)
    comparisons = compare(labels, conversations, in_force, scorer)
    labelled, measured = {one.policy_id for one in labels}, {one.label.policy_id for one in comparisons}
    if not comparisons:
        raise InputError(f"No policy to check has labels. The labels are for: {named(sorted(labelled))}.")

    calibration = summarise(comparisons)
    if as_json:
        say_json({**asdict(calibration), "usage": project.usage if scorer.judge else None})
    else:
        say_agreements(calibration.policies)
        say_disagreements(calibration.disagreements)
    if unlabelled := [policy.id for policy in in_force if policy.id not in labelled]:
        note(f"No labels yet for: {named(unlabelled)}.")
    if unused := sorted(labelled - measured):
        note(f"Labelled, but not among the policies checked: {named(unused)}.")
    reasons = list(
        dict.fromkeys(one.verdict.explanation for one in comparisons if one.verdict.status == "error")
    )
    for reason in reasons[:3]:
        note(f"Undecided: {reason}", "yellow")
    if scorer.judge:
        note(f"Judge: {project.usage}.")
    raise typer.Exit(2 if reasons else 0)
