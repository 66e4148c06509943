"""`agentregress generate`, and `pull`, which it replaces."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from agentregress.cli import options
from agentregress.errors import InputError
from agentregress.reports.terminal import note, say, say_json
from agentregress.words import count

if TYPE_CHECKING:
    from agentregress.conversations.model import Conversation
    from agentregress.generation.generator import Outcome
    from agentregress.pipelines.generate import Generation
    from agentregress.policies.model import Policy
    from agentregress.store.database import Store

log = logging.getLogger(__name__)

Output = Annotated[
    Path | None, Option("--output", "-o", help="Folder for the tests. [default: generated_tests]")
]


def generate(
    incident: Annotated[
        list[str] | None, Option(metavar="ID", help="Only this incident, even if it is not open. Repeatable.")
    ] = None,
    trace: Annotated[
        str | None, Option("--trace", "-t", metavar="FILE", help="Work from this file, not the store.")
    ] = None,
    source: Annotated[
        str | None, Option("--from", metavar="URI", help="Work from this vendor URI, file or folder.")
    ] = None,
    describe: Annotated[
        str | None, Option(help="What went wrong in that conversation, if no policy flags it.")
    ] = None,
    policies: options.Policies = None,
    agent_url: options.AgentUrl = None,
    agent_cmd: options.AgentCommand = None,
    agent_python: options.AgentPython = None,
    prove: Annotated[bool, Option(help="Replay each test against the agent, if there is one.")] = True,
    output: Output = None,
    regression: Annotated[
        Path | None, Option(metavar="FILE", help="Add one-turn incidents to this prompt-and-assert file.")
    ] = None,
    wait: Annotated[bool, Option(hidden=True)] = True,  # of agentregress 0.1; there is nothing to wait for
    max_cost: options.MaxCost = None,
    db: options.Db = None,
    as_json: options.Json = False,
    config: options.ConfigPath = None,
) -> None:
    """Write a test for each open incident; with an agent, prove it and shrink it."""
    from contextlib import ExitStack, closing

    from agentregress import times
    from agentregress.agents.connect import connect, is_configured, with_options
    from agentregress.config import load_config
    from agentregress.llm.models import Models
    from agentregress.pipelines.generate import Generation
    from agentregress.policies.loading import load_policies
    from agentregress.replay.signals import terminate_as_interrupt
    from agentregress.reports.generated import print_outcome, summary
    from agentregress.store.database import Store

    source = source or trace
    if source and incident:
        raise InputError("--incident works on the store. Pass it without --trace and --from.")
    if describe is not None and not source:
        raise InputError(
            "--describe needs the conversation that it is about. Pass --trace FILE or --from URI."
        )
    settings, store = load_config(config), Store(db)
    settings.agent = with_options(settings.agent, agent_url, agent_cmd, agent_python)
    rules = [] if describe is not None else load_policies(policies or Path(settings.policies))
    models = Models(settings, store, max_cost=max_cost)

    with terminate_as_interrupt(), ExitStack() as stack:
        proving = prove and is_configured(settings.agent) and not regression
        agent = stack.enter_context(closing(connect(settings.agent))) if proving else None
        report = (lambda _: None) if as_json else print_outcome
        generation = Generation(settings, models, agent, output, regression, report=report)
        if source:
            outcomes, read_all = _from_source(generation, source, describe, rules, store)
            nothing = "No policy flags this. To test it anyway, say what went wrong with --describe."
        else:
            outcomes, read_all = generation.from_store(store, rules, times.now(), incident or ()), True
            nothing = "No open incident needs a test. 'agentregress score' finds new ones."

    if as_json:
        say_json({"tests": outcomes})
    else:
        say(summary(outcomes) if outcomes else nothing)
    statuses = {outcome.status for outcome in outcomes}
    if "written" in statuses and not (agent or regression):
        note("Given --agent-url, --agent-cmd or --agent-python, generate proves and shrinks what it writes.")
    if models.usage.calls:
        note(str(models.usage))
    could_not = "error" in statuses or statuses == {"skipped"} or not (outcomes or read_all)
    raise typer.Exit(2 if could_not else 0)


def _from_source(
    generation: "Generation", source: str, describe: str | None, policies: "list[Policy]", store: "Store"
) -> "tuple[list[Outcome], bool]":
    """The outcomes, and whether every conversation could be read and checked."""
    from agentregress.judge.model_judge import ModelJudge
    from agentregress.pipelines.load import load
    from agentregress.pipelines.score import score_conversations
    from agentregress.policies.scoring import Scorer

    loaded = load([source], generation.config)
    for rejected in loaded.rejected:
        log.warning("%s", rejected)
    if not loaded.conversations:
        raise InputError(f"{source}: no conversation found. 'agentregress show --trace' shows what is read.")
    if describe is not None:
        return generation.from_description(_only(loaded.conversations, source), describe), True

    models = generation.models
    scorer = Scorer(ModelJudge(models, store) if models and models.available else None)
    scores = score_conversations(loaded.conversations, policies, scorer, store)
    undecided = {one.policy_id: one for score in scores for one in score.verdicts if one.status == "error"}
    for policy_id, verdict in undecided.items():
        log.warning("%s could not be checked everywhere. %s", policy_id, verdict.explanation)
    return generation.from_scores(scores, policies), not (undecided or loaded.rejected)


def _only(conversations: "list[Conversation]", source: str) -> "Conversation":
    if len(conversations) > 1:
        found = count(len(conversations), "conversation")
        raise InputError(
            f"{source} holds {found}, and --describe is about one. Pass a file or URI of that one."
        )
    return conversations[0]


def pull(
    output: Annotated[Path | None, Option("--output", "-o", hidden=True)] = None,
    job: Annotated[str | None, Option(hidden=True)] = None,
    overwrite: Annotated[bool, Option(hidden=True)] = False,
    config: options.ConfigPath = None,
) -> None:
    """Kept for scripts written for 0.1: there is nothing to download."""
    say("Nothing to pull: 'agentregress generate' now works locally, and writes its tests at once.")
