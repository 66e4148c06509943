"""Judge through Anthropic's Message Batches, at half price.

Open batches are stored, and survive a restart.
"""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple, cast
from uuid import uuid4

from agentregress import times
from agentregress.conversations.model import stable_hash
from agentregress.errors import ModelError
from agentregress.judge.judge_call import JudgeCall, OpinionRequest
from agentregress.llm.calls import Refused, Reply, Request, Unanswered, UnusableReply
from agentregress.llm.ledger import Charge
from agentregress.llm.models import Models
from agentregress.store.database import Store
from agentregress.store.opinions import Order, batch_requests, rename_batch, save_orders, save_replies
from agentregress.store.spend import save_spend
from agentregress.words import count

if TYPE_CHECKING:
    from agentregress.llm.anthropic_api import AnthropicClient

log = logging.getLogger(__name__)

MOST_REQUESTS = 100_000
MOST_BYTES = 100_000_000  # of the 256 MB allowed; JSON escapes take some of the rest
FIRST_POLL, LONGEST_POLL = 0.25, 60
UNCONFIRMED = "unconfirmed_"  # starts the id of a batch until Anthropic's own is known
NEARBY = timedelta(hours=1)  # allows for the upload, its retries, and a clock that is off

Fetched = tuple[list[OpinionRequest], Reply | ModelError]
Results = dict[str, Reply | str]  # by request id, a reply or why there is none


class _Item(NamedTuple):
    asks: list[OpinionRequest]
    request: Request
    held: float


class Batches:
    def __init__(self, models: Models, store: Store, *, wait: bool) -> None:
        self._models, self._store, self._wait = models, store, wait

    def can_take(self, model: str) -> bool:
        return self._models.routes.endpoint(model).has_batches

    def pick_up(
        self, asks: Sequence[OpinionRequest], orders: dict[str, Order]
    ) -> tuple[list[Fetched], list[OpinionRequest]]:
        """The replies to those of `asks` that an earlier run submitted, and the asks that are left."""
        requests: defaultdict[tuple[str, str], list[OpinionRequest]] = defaultdict(list)
        for ask in asks:
            if order := orders.get(ask.key):
                requests[order.batch_id, order.request_id].append(ask)
        pending = {order.batch_id: order.model for order in orders.values() if order.reply is None}
        results: dict[str, Results | ModelError] = {}
        for batch_id, model in pending.items():
            log.warning("Picking up batch %s from an earlier run.", batch_id)
            try:
                results[batch_id] = self._collect(batch_id, model, {})
            except ModelError as error:
                results[batch_id] = error
        fetched: list[Fetched] = []
        for (batch_id, request_id), call in requests.items():
            batch = results.get(batch_id, {})
            reply = (
                batch if isinstance(batch, ModelError) else batch.get(request_id, orders[call[0].key].reply)
            )
            if isinstance(reply, Reply | ModelError):
                fetched.append((call, reply))
        answered = {ask.key for call, _ in fetched for ask in call}
        return fetched, [ask for ask in asks if ask.key not in answered]

    def run(self, calls: Sequence[list[OpinionRequest]]) -> Iterator[list[Fetched]]:
        """Submit as much as the cost cap allows, wait for it, and so on with the money that is left."""
        for model in dict.fromkeys(call[0].model for call in calls):
            queue = deque(call for call in calls if call[0].model == model)
            while queue:
                items, refused = self._fill(queue)
                yield refused + (self._submit(model, items) if items else [])

    def _fill(self, queue: deque[list[OpinionRequest]]) -> tuple[dict[str, _Item], list[Fetched]]:
        items: dict[str, _Item] = {}
        refused: list[Fetched] = []
        size, budget = 0, self._models.budget
        while queue and len(items) < MOST_REQUESTS and size < MOST_BYTES:
            try:
                self._models.check_open(queue[0][0].model)
                request = JudgeCall(self._models, queue[0]).request()
                self._models.check_fit(request)
                held = budget.try_hold(request, batch=True) if items else budget.hold(request, batch=True)
            except ModelError as error:
                refused.append((queue.popleft(), error))
                continue
            if held is None:
                break
            asks = queue.popleft()
            items[stable_hash([ask.key for ask in asks])] = _Item(asks, request, held)
            size += request.size
        return items, refused

    def _submit(self, model: str, items: dict[str, _Item]) -> list[Fetched]:
        holds = {id: item.held for id, item in items.items()}
        batch_id = self._record(model, items)
        try:
            batch_id = self._send(batch_id, model, {id: item.request for id, item in items.items()})
            log.warning(
                "Waiting for batch %s (%s). If you stop this, the same command picks it up again.",
                batch_id,
                count(len(items), "request"),
            )
            results = self._collect(batch_id, model, holds)
        except ModelError as error:
            may_be_running = not batch_id.startswith(UNCONFIRMED) or _may_have_arrived(error)
            for held in holds.values():
                self._models.budget.release(held, Charge(model, "judge", None) if may_be_running else None)
            if not may_be_running:
                with self._store.write() as db:
                    save_replies(db, batch_id, {})
            kept = " The batch is not lost: run the same command again." if may_be_running else ""
            return [(item.asks, ModelError(f"{error}{kept}")) for item in items.values()]
        outcomes = {id: results.get(id, f"Batch {batch_id} has no result for this request") for id in items}
        return [
            (items[id].asks, one if isinstance(one, Reply) else ModelError(f"{one}. Run again to retry it."))
            for id, one in outcomes.items()
        ]

    def _record(self, model: str, items: dict[str, _Item]) -> str:
        """Save the orders under an id of our own, so that a kill while they are sent cannot lose them."""
        own_id = f"{UNCONFIRMED}{uuid4().hex[:12]}"
        orders = [
            Order(ask.key, ask.conversation.id, ask.conversation.user_id, own_id, id, model)
            for id, item in items.items()
            for ask in item.asks
        ]
        with self._store.write() as db:
            save_orders(db, orders, times.now())
        return own_id

    def _send(self, own_id: str, model: str, requests: dict[str, Request]) -> str:
        batch_id = self._models.limiter.run(
            model, lambda: self._client(model).submit(requests), repeatable=False
        )
        with self._store.write() as db:
            rename_batch(db, own_id, batch_id)
        return batch_id

    def _collect(self, batch_id: str, model: str, holds: dict[str, float]) -> Results:
        """Fetch the results, and save all of them with their cost, also those that are not wanted yet."""
        fetch = self._search if batch_id.startswith(UNCONFIRMED) else self._await
        results = fetch(batch_id, model)
        replies = {id: reply for id, reply in results.items() if isinstance(reply, Reply)}
        for id, reply in replies.items():
            self._models.settle(holds.get(id, 0.0), Charge(model, "judge", reply.tokens, batch=True))
        for id in holds.keys() - replies.keys():
            self._models.budget.release(holds[id], None)
        spend = self._models.ledger.take_unsaved()
        with self._store.write() as db:
            save_replies(db, batch_id, replies)
            save_spend(db, spend, times.now())
        return results

    def _search(self, own_id: str, model: str) -> Results:
        """Find a batch whose id was lost.

        The API takes no idempotency key or label. Only a batch's results show whose requests it holds.
        """
        with self._store.read() as db:
            requests = batch_requests(db, own_id)
        if not requests:  # another run has dealt with it
            return {}
        sent_at = min(requests.values())

        def candidates() -> list[str]:
            try:
                return self._client(model).batches_of(len(requests), sent_at - NEARBY, sent_at + NEARBY)
            except Refused as error:
                if error.status not in (404, 405):  # a gateway with no listing
                    raise
                return []

        for batch_id in self._models.limiter.run(model, candidates):
            if (results := self._await(batch_id, model)).keys() == requests.keys():
                return results
        return {}

    def _await(self, batch_id: str, model: str) -> Results:
        pause = FIRST_POLL
        while (results := self._models.limiter.run(model, lambda: self._poll(batch_id, model))) is None:
            if not self._wait:
                raise ModelError(
                    f"This is in batch {batch_id}, which has not ended. Pass --batch to wait for it."
                )
            time.sleep(pause)
            pause = min(pause * 1.5, LONGEST_POLL)
        return results

    def _poll(self, batch_id: str, model: str) -> Results | None:
        try:
            return self._client(model).results(batch_id)
        except Refused as error:
            if error.status != 404:
                raise
            log.warning("Batch %s is gone. It has expired, or belongs to another workspace.", batch_id)
            return {}

    def _client(self, model: str) -> "AnthropicClient":
        if not self.can_take(model):
            raise ModelError(
                "This was ordered in a batch at Anthropic. To fetch it, set ANTHROPIC_API_KEY and the "
                "scoring.provider that it was ordered with."
            )
        return cast("AnthropicClient", self._models.client(model))


def _may_have_arrived(error: ModelError) -> bool:
    """Whether a failed request may have been accepted.

    A gateway can answer 502 or 504 about a request that it has passed on.
    """
    is_unclear = isinstance(error, Refused) and error.status >= 500 and error.status != 529
    return is_unclear or isinstance(error, Unanswered | UnusableReply)
