"""Score the store: only what is new or changed is evaluated, and all that is current is reported."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from agentregress.conversations.model import Conversation
from agentregress.pipelines.score import BATCH
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.selection import Selection
from agentregress.policies.tally import Scored, Tally
from agentregress.store import verdicts as stored
from agentregress.store.conversations import in_batches
from agentregress.store.database import Store

Progress = Callable[[int], AbstractContextManager[Callable[[int], None]]]  # given the total, yields `advance`
Work = tuple[list[Conversation], list[Policy]]

_PAGE = 10_000


@dataclass(frozen=True)
class StoreScore:
    """The state of the selected conversations after a scoring. Verdicts are read on demand."""

    store: Store
    ids: list[str]
    policies: list[Policy]
    tally: Tally
    scored: int  # conversations that this run evaluated
    left_out: int  # conversations outside the sample, or still going

    def every(self) -> Iterator[Scored]:
        """Oldest first."""
        for start in range(0, len(self.ids), _PAGE):
            with self.store.read() as db:
                page = stored.read_scores(db, self.ids[start : start + _PAGE], self.policies)
            yield from page

    def worst(self, limit: int) -> list[Scored]:
        with self.store.read() as db:
            ids = stored.worst_conversations(db, self.ids, self.policies, limit)
            return stored.read_scores(db, ids, self.policies)


def score_store(
    store: Store,
    policies: Sequence[Policy],
    scorer: Scorer,
    selection: Selection | None = None,
    *,
    progress: Progress = lambda _: nullcontext(lambda _: None),
    batch_size: int = BATCH,
) -> StoreScore:
    """`policies` are all that are in force: the verdicts of any other stop being current.

    Each batch is saved as it is done, so a run that is killed goes on where it stopped.
    """
    selection = selection or Selection()
    checked, judging = selection.policies(policies, scorer), _judging(scorer)
    with store.read() as db:
        ids, total = stored.select_conversations(db, selection), stored.count_conversations(db)
        due = stored.outstanding(db, ids, checked, judging)
    with store.write() as db:
        stored.set_current_policies(db, policies)
    with progress(len(due)) as advance:
        for conversations, asked in _batches(store, ids, due, batch_size):
            scores = scorer.score(conversations, asked)
            with store.write() as db:
                stored.save_scores(db, scores, asked, judging)
            advance(len(conversations))
    with store.read() as db:
        tally = stored.count_verdicts(db, ids, checked)
    return StoreScore(store, ids, checked, tally, len(due), total - len(ids))


def outstanding_work(
    store: Store, policies: Sequence[Policy], scorer: Scorer, selection: Selection
) -> Iterator[Work]:
    """What `score_store` would evaluate. Nothing is written."""
    with store.read() as db:
        ids = stored.select_conversations(db, selection)
        due = stored.outstanding(db, ids, selection.policies(policies, scorer), _judging(scorer))
    return _batches(store, ids, due, BATCH)


def _judging(scorer: Scorer) -> stored.Judging:
    if scorer.judge is None or scorer.rules_only:
        return stored.Judging("judge required" if scorer.require_judge else "no judge", has_judge=False)
    return stored.Judging(getattr(scorer.judge, "fingerprint", type(scorer.judge).__name__), has_judge=True)


def _batches(store: Store, ids: Sequence[str], due: dict[str, list[Policy]], size: int) -> Iterator[Work]:
    """Conversations go together when the same policies are due on them."""
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for id in filter(due.__contains__, ids):
        alike[tuple(policy.id for policy in due[id])].append(id)
    for members in alike.values():
        for conversations in in_batches(store, members, size):
            yield conversations, due[members[0]]
