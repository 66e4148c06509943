"""Ask a model, with every usable reply kept in the store, so that no request is paid for twice."""

import logging
from typing import TypeVar

from agentregress import times
from agentregress.conversations.model import stable_hash
from agentregress.errors import ModelError, StoreError
from agentregress.llm.calls import CUT_OFF, Reply, Request, UnusableReply, reply_schema
from agentregress.llm.models import Models
from agentregress.store.database import Store
from agentregress.store.replies import find_reply, save_reply

T = TypeVar("T")
log = logging.getLogger(__name__)

_ASK_AGAIN = "\n\nYour last answer to this was not usable. {} Answer with the JSON alone."


class CutOff(ModelError):
    def __init__(self) -> None:
        super().__init__("The model's reply was cut off. Raise scoring.max_tokens.")


class Asker:
    """Thread-safe. Without a store, nothing is kept."""

    def __init__(self, models: Models, store: Store | None, model: str | None = None) -> None:
        self.models, self._store, self._model = models, store, model or models.routes.model

    def check_open(self) -> None:
        self.models.check_open(self._model)

    def ask(self, shape: type[T], system: str, prompt: str, extra_tokens: int = 0) -> T:
        """A reply that cannot be read is asked for once more. Raises `ModelError`."""
        request = self.models.request(shape, system, prompt, self._model, "draft", extra_tokens)
        settings = self.models.settings  # two local servers may call different models by one name
        key = stable_hash(
            [self._model, settings.base_url, settings.effort, system, prompt, reply_schema(request.shape)]
        )
        # A reply that was cut off holds only for this limit, and a whole one for any.
        cut_key = stable_hash([key, request.max_tokens])
        if (reply := self._find(key, cut_key)) is None:
            reply = self._send(request)
            self._save(cut_key if reply.fault else key, reply)
        if reply.fault:
            raise CutOff
        return reply.read(shape)

    def _send(self, request: Request) -> Reply:
        try:
            try:
                return _usable(self.models.send(request), request)
            except UnusableReply as error:
                again = request._replace(prompt=request.prompt + _ASK_AGAIN.format(error))
                return _usable(self.models.send(again), request)
        finally:
            self.models.save_spend()

    def _find(self, key: str, fallback: str) -> Reply | None:
        if self._store is None or not self._store.exists():
            return None
        with self._store.read() as db:
            return find_reply(db, key, fallback)

    def _save(self, key: str, reply: Reply) -> None:
        try:
            if self._store:
                with self._store.write() as db:
                    save_reply(db, key, reply, times.now())
        except StoreError as error:
            log.warning("A model's reply is not kept, so the next run will pay for it again. %s", error)


def _usable(reply: Reply, request: Request) -> Reply:
    if reply.fault != CUT_OFF:
        reply.read(request.shape)
    return reply
