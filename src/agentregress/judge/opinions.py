"""Get each opinion once: from the store, from a thread that is already asking, from a batch, or by a call."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from typing import TypeVar

from agentregress import times
from agentregress.errors import AgentRegressError, ModelError
from agentregress.judge.batches import Batches
from agentregress.judge.judge_call import JudgeCall, OpinionRequest, OpinionResult, group_into_calls
from agentregress.llm.calls import Reply
from agentregress.llm.models import Models
from agentregress.policies.verdicts import Verdict
from agentregress.store.database import Store
from agentregress.store.opinions import Opinion, Order, drop_orders, find_opinions, find_orders, save_opinions
from agentregress.store.spend import save_spend
from agentregress.threads import in_background

T = TypeVar("T")

SAVE_EVERY = 0.25  # seconds; opening the store for each reply would take longer than many a reply

# What was fetched in a batch, or None for a call that is yet to be made.
Job = tuple[list[OpinionRequest], Reply | ModelError | None]


class Opinions:
    def __init__(self, models: Models, store: Store | None, batch: bool) -> None:
        self._models, self._store, self._batch = models, store, batch
        self._claims: dict[str, Future[Verdict]] = {}  # in flight; with no store, all that are known too
        self._claiming, self._saving = threading.Lock(), threading.Lock()
        self._unsaved: deque[OpinionResult] = deque()
        self._read_orders: deque[str] = deque()

    def get(self, asks: Sequence[OpinionRequest], advance: Callable[[int], None]) -> dict[str, Verdict]:
        """The opinions for `asks`, by key. `advance` is given the number of calls that have finished."""
        mine: dict[str, OpinionRequest] = {}
        with self._claiming:
            for ask in asks:
                if ask.key not in self._claims:
                    self._claims[ask.key], mine[ask.key] = Future(), ask
            claims = {ask.key: self._claims[ask.key] for ask in asks}
        lasting: set[str] = set()

        def deliver(outcome: OpinionResult) -> None:
            if outcome.lasting:
                lasting.add(outcome.ask.key)
                self._unsaved.append(outcome)
            claims[outcome.ask.key].set_result(outcome.verdict)

        try:
            # Looked up only after claiming: a claim is given up only once its opinion is in the store.
            known, orders = self.stored(list(mine))
            for key, verdict in known.items():
                claims[key].set_result(verdict)
            if missing := [ask for key, ask in mine.items() if key not in known]:
                self._obtain(missing, orders, deliver, advance)
        except BaseException as error:
            for key in mine:
                if not claims[key].done():
                    claims[key].set_exception(error)
            raise
        finally:
            with self._claiming:
                for key in mine.keys() - (lasting if self._store is None else set()):
                    del self._claims[key]
        return {key: claim.result() for key, claim in claims.items()}

    def stored(self, keys: Sequence[str]) -> tuple[dict[str, Verdict], dict[str, Order]]:
        """The opinions that the store has, and those that it knows to be in a batch."""
        if not (keys and self._store and self._store.exists()):
            return {}, {}
        with self._store.read() as db:
            known = find_opinions(db, keys)
            return known, find_orders(db, [key for key in keys if key not in known])

    def _obtain(
        self,
        asks: list[OpinionRequest],
        orders: dict[str, Order],
        deliver: Callable[[OpinionResult], None],
        advance: Callable[[int], None],
    ) -> None:
        if self._store and (self._batch or orders):
            batches = Batches(self._models, self._store, wait=self._batch)
            fetched, asks = batches.pick_up(asks, orders)
            self._work(fetched, deliver, advance)
            if self._batch:
                batched = [ask for ask in asks if batches.can_take(ask.model)]
                asks = [ask for ask in asks if not batches.can_take(ask.model)]
                for fetched in batches.run(self._calls(batched)):
                    self._work(fetched, deliver, advance)
        self._work([(call, None) for call in self._calls(asks)], deliver, advance)

    def _calls(self, asks: Sequence[OpinionRequest]) -> list[list[OpinionRequest]]:
        return group_into_calls(asks, self._models.settings.policies_per_call)

    def _work(
        self, jobs: Sequence[Job], deliver: Callable[[OpinionResult], None], advance: Callable[[int], None]
    ) -> None:
        queue, finished = deque(jobs), deque[None]()

        def work() -> None:
            while job := _take(queue):
                for outcome in self._make_call(*job):
                    deliver(outcome)
                if isinstance(job[1], Reply):
                    self._read_orders.extend(ask.key for ask in job[0])
                finished.append(None)

        workers = {in_background(work) for _ in range(min(len(jobs), self._models.settings.concurrency))}
        try:
            while workers:
                done, workers = wait(workers, SAVE_EVERY, FIRST_EXCEPTION)
                self._save()
                advance(len(_drain(finished)))
                for worker in done:
                    worker.result()
        finally:
            queue.clear()
            self._save()

    def _make_call(
        self, asks: list[OpinionRequest], fetched: Reply | ModelError | None
    ) -> list[OpinionResult]:
        call = JudgeCall(self._models, asks)
        try:
            if isinstance(fetched, ModelError):
                return [OpinionResult.of_error(ask, fetched) for ask in asks]
            if fetched is None:
                self._models.check_open(asks[0].model)  # before the work of masking
            return call.conclude(fetched or self._models.send(call.request()))
        except AgentRegressError as error:
            return [OpinionResult.of_error(ask, error) for ask in asks]

    def _save(self) -> None:
        with self._saving:  # threads that queue here find their opinions saved by the one before
            # Orders first: one is listed only after its opinion, so none is dropped before that is saved.
            read_orders, outcomes = _drain(self._read_orders), _drain(self._unsaved)
            if self._store is None:
                self._models.save_spend()
                return
            spend = self._models.ledger.take_unsaved()
            if outcomes or read_orders or spend:
                opinions = [
                    Opinion(ask.key, ask.conversation.id, ask.conversation.user_id, verdict)
                    for ask, verdict, _ in outcomes
                ]
                with self._store.write() as db:
                    save_opinions(db, opinions, times.now())
                    save_spend(db, spend, times.now())
                    drop_orders(db, read_orders)


def _take(queue: deque[Job]) -> Job | None:
    try:
        return queue.popleft()
    except IndexError:
        return None


def _drain(queue: deque[T]) -> list[T]:
    """Empty `queue`. Safe while other threads append."""
    return [queue.popleft() for _ in range(len(queue))]
