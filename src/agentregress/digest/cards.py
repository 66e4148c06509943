"""Incidents, made fit to be shown outside the store."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentregress.config.masking import MaskingConfig
from agentregress.digest.model import Card
from agentregress.incidents.model import Incident, News
from agentregress.masking.masker import Masker
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Store


def cards_of(
    store: Store, incidents: Sequence[tuple[Incident, News | None]], masking: MaskingConfig
) -> list[Card]:
    with store.read() as db:
        ids = [incident.example.conversation_id for incident, _ in incidents]
        conversations = {one.id: one for one in get_conversations(db, ids)}
    cards = []
    for incident, news in incidents:
        example = incident.example
        if conversation := conversations.get(example.conversation_id):  # else it was erased just now
            masker = Masker(masking, conversation, use="digest", seed=incident.id)
            masked = masker.conversation(conversation)
            shown = replace(
                example,
                conversation_id=masked.id,
                url=masked.url,
                evidence=example.evidence and masker.text(example.evidence),
                explanation=masker.text(example.explanation),
            )
            cards.append(Card(replace(incident, example=shown), news, masked.messages))
    return cards
