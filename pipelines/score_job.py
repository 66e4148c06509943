"""Score loaded conversations or the store against a project's policies, or estimate what that would cost."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from agentregress.conversations.model import Conversation
from agentregress.engines import EngineName, open_engine
from agentregress.errors import InputError
from agentregress.outcomes import nothing_counts
from agentregress.pipelines.judging import cases_for_judge
from agentregress.pipelines.sampling import Spending
from agentregress.pipelines.score import BATCH, score_conversations
from agentregress.pipelines.triage import Progress, Traffic, no_progress
from agentregress.policies.blind_spots import RuleWarning, ToolUse, rule_warnings
from agentregress.policies.model import Policy
from agentregress.policies.selection import Selection
from agentregress.policies.verdicts import Score
from agentregress.project import Project

if TYPE_CHECKING:
    from agentregress.llm.usage import Usage
    from agentregress.pipelines.score_store import StoreScore
    from agentregress.store.database import Store

_MESSAGE_BATCH = 10_000  # each is waited for, so the fewer the better; memory sets the limit


class Estimate(NamedTuple):
    conversations: int
    usage: "Usage"


class ScoreJob:
    """Raises `InputError` at once if the options leave no policy to check."""

    def __init__(self, project: Project, selection: Selection) -> None:
        self._project, self._selection = project, selection
        self._batch_size = _MESSAGE_BATCH if project.batch else BATCH
        self.checked = _checked(project, selection)
        self._scorer = project.scorer_for(self.checked)
        self.judge = project.judge if self._scorer.judge else None
        self._spending = Spending.of(project, has_judge=self.judge is not None)
        self.left_out = selection.left_out(project.policies, self._scorer)

    @property
    def nothing_counts(self) -> bool:
        """Whether every policy that could fail was left out."""
        return nothing_counts([one.severity for one in self.checked], (one.severity for one in self.left_out))

    def score(
        self,
        conversations: Sequence[Conversation],
        progress: Progress = no_progress,
    ) -> tuple[list[Score], list[RuleWarning]]:
        """The scores of the sampled conversations, and the parts of rules that cannot fire on any of them."""
        chosen = _chosen(conversations, self._selection, self._spending)
        store = self._project.existing_store()
        with progress(len(chosen)) as advance:
            scores = score_conversations(
                chosen, self.checked, self._scorer, store, advance=advance, batch_size=self._batch_size
            )
        places = {id(one): place for place, one in enumerate(conversations)}
        scores.sort(key=lambda score: places[id(score.conversation)])
        return scores, rule_warnings(self.checked, lambda: ToolUse(conversations))

    def score_store(self, engine: EngineName, progress: Progress) -> "tuple[StoreScore, list[RuleWarning]]":
        from agentregress.pipelines.score_store import score_store, store_warnings

        store = _filled_store(self._project)
        with open_engine(engine) as workers:
            result = score_store(
                store,
                self._project.policies,
                self._scorer,
                self._selection,
                spending=self._spending,
                progress=progress,
                batch_size=self._batch_size,
                engine=workers,
            )
        return result, store_warnings(store, result.policies)


def estimate(
    project: Project, selection: Selection, conversations: Sequence[Conversation] | None
) -> Estimate:
    """What scoring `conversations`, or else the store, would cost. Needs no key, and writes nothing."""
    from agentregress.pipelines.score_store import outstanding_work

    judge, spending = project.dry_run_judge(), Spending.of(project, has_judge=False)
    work: Iterable[tuple[Sequence[Conversation], list[Policy]]]
    if conversations is None:
        scorer = project.scorer_with(judge)
        work = outstanding_work(_filled_store(project), project.policies, scorer, selection, spending)
    else:
        work = [(_chosen(conversations, selection, spending), _checked(project, selection))]
    due, usage = 0, judge.estimate([])
    for batch, policies in work:
        due += len(batch)
        if not project.rules_only:
            usage += judge.estimate(cases_for_judge(batch, policies))
    return Estimate(due, usage)


def _checked(project: Project, selection: Selection) -> list[Policy]:
    return selection.policies(project.policies, project.scorer_with(None))


def _chosen(
    conversations: Sequence[Conversation], selection: Selection, spending: Spending
) -> Sequence[Conversation]:
    """Those to score, in the order in which to score them."""
    if not (selection.sample or spending.is_capped):
        return conversations
    # A program may pass several with one id, which then go together.
    by_id: dict[str, list[Conversation]] = {}
    for one in conversations:
        by_id.setdefault(one.id, []).append(one)
    order = spending.order(Traffic.loaded(conversations), list(by_id), selection.sample)
    return [one for id in order for one in by_id[id]]


def _filled_store(project: Project) -> "Store":
    if (store := project.existing_store()) is None:
        raise InputError(
            f"Nothing to score: there is no store{f' at {project.db}' if project.db else ''}. "
            "Pass --trace FILE or --traces FOLDER, or run 'agentregress ingest' first."
        )
    from agentregress.store.verdicts import count_conversations

    with store.read() as db:
        if not count_conversations(db):
            raise InputError(f"{store.path} holds no conversations. Run 'agentregress ingest' first.")
    return store
