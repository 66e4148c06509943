"""Score the store: only what is new or changed is evaluated, and all that is current is reported."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain

from agentregress.conversations.model import Conversation
from agentregress.engines import LOCAL, Engine, run_batches
from agentregress.pipelines.rule_jobs import Ruled, RuleJob, apply
from agentregress.pipelines.sampling import Spending
from agentregress.pipelines.score import BATCH
from agentregress.pipelines.triage import Progress, Traffic, no_progress
from agentregress.policies.blind_spots import RuleWarning, ToolUse, rule_warnings
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.selection import Selection
from agentregress.policies.tally import Scored, Tally
from agentregress.store import verdicts as stored
from agentregress.store.conversations import as_stored, get_conversations
from agentregress.store.database import Store
from agentregress.store.packed import Packed, get_packed, unpacked
from agentregress.store.random_shares import begin_shares, end_shares
from agentregress.store.rows import Rows
from agentregress.threads import BackgroundWorker, ahead
from agentregress.triage.spending import EVERYTHING, cutoff, random_key

Work = tuple[list[Conversation], list[Policy]]
Batch = tuple[list[Packed], list[Policy]]
_Run = Callable[[Callable[[RuleJob], Iterator[Ruled]], Iterable[RuleJob]], Iterator[Ruled]]

_PAGE = 10_000
_NEWEST = 10_000  # conversations whose tools are looked at, so that the cost does not grow with the store
_FEW = 500


@dataclass(frozen=True)
class StoreScore:
    """The state of the selected conversations after a scoring. Verdicts are read on demand."""

    store: Store
    ids: list[str]
    policies: list[Policy]
    scored: int  # conversations that this run evaluated
    left_out: int  # conversations outside the sample, or still going
    cutoff: str = EVERYTHING  # of the sample's random share

    @cached_property
    def tally(self) -> Tally:
        with self.store.read() as db:
            return stored.count_verdicts(db, self.ids, self.policies)

    @property
    def random_share(self) -> Tally:
        with self.store.read() as db:
            ids = [id for id in self.ids if random_key(id) < self.cutoff]
            return stored.count_verdicts(db, ids, self.policies)

    def every(self) -> Iterator[Scored]:
        """All scores, oldest first."""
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
    spending: Spending | None = None,
    progress: Progress = no_progress,
    batch_size: int = BATCH,
    engine: Engine = LOCAL,
) -> StoreScore:
    """Bring the store's verdicts up to date.

    `policies` are all that are in force: the verdicts of any other stop being current.
    Each batch is saved as it is done, so a run that is killed goes on where it stopped.
    """
    selection, spending = selection or Selection(), spending or Spending()
    checked, judging = selection.policies(policies, scorer), _judging(scorer)
    judge = judging.name if judging.has_judge else ""
    ids, order, share = _selected(store, selection, spending)
    with store.read() as db:
        total, due = stored.count_conversations(db), stored.outstanding(db, ids, checked, judging)
        if not spending.is_capped:  # only a cost cap makes the order matter
            order = ids if judging.has_judge else as_stored(db, list(due))
    if spending.is_capped:
        order = (
            order
            if selection.sample
            else spending.order(Traffic.stored(store), [id for id in ids if id in due])
        )
        # Batching like work would break the order. What is settled is in the judge's cache, so it is free.
        wanted = {policy.id for own in due.values() for policy in own}
        asked = [policy for policy in checked if policy.id in wanted]
        due = dict.fromkeys(due, asked)
    with store.write() as db:
        stored.set_current_policies(db, policies)
        begin_shares(db, checked, judge, selection.ended_before)

    def save(rows: Rows) -> None:
        with store.write() as db:
            stored.save_verdicts(db, rows, judging)

    batches, writer = _batches(store, order, due, batch_size), BackgroundWorker()
    if not judging.has_judge:
        batches = ahead(batches)
    if engine.is_cluster:
        results = _on_workers(batches, scorer, engine.run)
    elif judging.has_judge or any(policy.rule and policy.rule.python for policy in checked):
        results = _scored(batches, scorer)  # the time goes into the judge's calls, or the rule's own process
    else:
        results = _on_workers(batches, scorer, partial(run_batches, count=round(len(due) / batch_size)))
    with progress(len(due)) as advance:
        for rows, size in results:
            writer.start(partial(save, rows))
            if judging.has_judge:  # so that nothing more is paid for once the store fails
                writer.wait()
            advance(size)
        writer.wait()
    with store.write() as db:
        end_shares(db, checked, judge, share)
    return StoreScore(store, ids, checked, len(due), total - len(ids), share)


def _selected(store: Store, selection: Selection, spending: Spending) -> tuple[list[str], list[str], str]:
    """The ids, oldest first; the same, in a sample's order of spending; and its random share's cutoff."""
    with store.read() as db:
        ids = stored.select_conversations(db, selection.ended_before)
    if selection.sample is None:
        return ids, ids, EVERYTHING
    order = spending.order(Traffic.stored(store), ids, selection.sample)
    return list(filter(set(order).__contains__, ids)), order, cutoff(ids, order)


def outstanding_work(
    store: Store, policies: Sequence[Policy], scorer: Scorer, selection: Selection, spending: Spending
) -> Iterator[Work]:
    """What `score_store` would evaluate. Nothing is written."""
    ids, _, _ = _selected(store, selection, spending)
    with store.read() as db:
        due = stored.outstanding(db, ids, selection.policies(policies, scorer), _judging(scorer))
    return ((unpacked(batch), asked) for batch, asked in _batches(store, ids, due, BATCH))


def store_warnings(store: Store, policies: Sequence[Policy]) -> list[RuleWarning]:
    """The parts of rules that cannot fire on the store's newest conversations.

    Most rules name only what is common, so a few conversations are tried first.
    """

    @cache
    def read(limit: int) -> ToolUse:
        with store.read() as db:
            ids = stored.newest_conversations(db, limit)
            pages = (get_conversations(db, ids[start : start + BATCH]) for start in range(0, len(ids), BATCH))
            scope = f"the newest {limit:,} conversations" if len(ids) == limit else None
            return ToolUse(chain.from_iterable(pages), scope)

    warnings = rule_warnings(policies, partial(read, _FEW))
    if read.cache_info().currsize and (warnings or read(_FEW).lacks_data):
        return rule_warnings(policies, partial(read, _NEWEST))
    return warnings


def _judging(scorer: Scorer) -> stored.Judging:
    if scorer.judge is None or scorer.rules_only:
        return stored.Judging("judge required" if scorer.require_judge else "no judge", has_judge=False)
    return stored.Judging(getattr(scorer.judge, "fingerprint", type(scorer.judge).__name__), has_judge=True)


def _batches(store: Store, ids: Sequence[str], due: dict[str, list[Policy]], size: int) -> Iterator[Batch]:
    """Batch the conversations on which the same policies are due."""
    alike: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for id in filter(due.__contains__, ids):
        alike[tuple(policy.id for policy in due[id])].append(id)
    for members in alike.values():
        for start in range(0, len(members), size):
            with store.read() as db:
                batch = get_packed(db, members[start : start + size])
            yield batch, due[members[0]]


def _scored(batches: Iterable[Batch], scorer: Scorer) -> Iterator[tuple[Rows, int]]:
    """Verdicts, and how many conversations they are of."""
    for batch, asked in batches:
        yield stored.verdict_rows(scorer.score(unpacked(batch), asked), asked, batch), len(batch)


def _on_workers(batches: Iterable[Batch], scorer: Scorer, run: _Run) -> Iterator[tuple[Rows, int]]:
    """Only this process asks the judge, so its caps on rate and cost hold however many workers there are."""
    jobs = (RuleJob(*batch, scorer.for_worker(), scorer.judge is not None) for batch in batches)
    for ruled in run(apply, jobs):
        scorer.include(ruled.scorer)
        yield ruled.verdicts, ruled.size
        yield from _scored([(ruled.for_judge, ruled.policies)] if ruled.for_judge else [], scorer)
