"""Mask incidents and error messages for use outside the store."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation
from agentregress.crashes import contained
from agentregress.incidents.model import Example, Incident, News
from agentregress.masking.masker import Masker
from agentregress.reports.nightly.model import Digest, MaskedIncident
from agentregress.store.conversations import get_conversations
from agentregress.store.database import Store
from agentregress.store.rates import Undecided
from agentregress.words import count

_WITHHELD = "Not shown, as its conversation could not be masked."


def mask_incidents(
    store: Store,
    incidents: Sequence[tuple[Incident, News | None]],
    masking: MaskingConfig,
    report: Callable[[str], object] = lambda _: None,
) -> list[MaskedIncident]:
    """Mask each incident's example.

    An incident whose example crashes the masking is listed without it, and `report` is told.
    """
    with store.read() as db:
        ids = [incident.example.conversation_id for incident, _ in incidents]
        conversations = {one.id: one for one in get_conversations(db, ids)}
    return [
        _mask_incident(incident, news, conversation, masking, report)
        for incident, news in incidents
        if (conversation := conversations.get(incident.example.conversation_id))  # else it was just erased
    ]


def _mask_incident(
    incident: Incident,
    news: News | None,
    conversation: Conversation,
    masking: MaskingConfig,
    report: Callable[[str], object],
) -> MaskedIncident:
    example = incident.example
    with contained(lambda why: report(f"{incident.id} is listed without its example. {why}")):
        masker = Masker(masking, conversation, use="digest", seed=incident.id)
        masked = masker.conversation(conversation)
        shown = replace(
            example,
            conversation_id=masked.id,
            url=masked.url,
            evidence=example.evidence and masker.text(example.evidence),
            explanation=masker.text(example.explanation),
        )
        return MaskedIncident(replace(incident, example=shown), news, masked.messages)
    return MaskedIncident(replace(incident, example=Example("", example.turn, None, _WITHHELD)), news, [])


def masked_reasons(store: Store, errors: Sequence[Undecided], masking: MaskingConfig) -> list[str]:
    """Why verdicts are undecided, masked, since a judge's reason may quote its conversation."""
    with store.read() as db:
        conversations = {one.id: one for one in get_conversations(db, [one.example_id for one in errors])}

    def reason(one: Undecided) -> str:
        with contained(lambda _: None):
            return Masker(masking, conversations.get(one.example_id, ()), use="digest").text(one.reason)
        return _WITHHELD

    return [f"{count(one.conversations, 'conversation')} not checked: {reason(one)}" for one in errors]


def with_errors_masked(digest: Digest, masking: MaskingConfig) -> Digest:
    """Mask the digest's error messages, which may quote input. Counts and statuses stay readable."""
    mask = Masker(replace(masking, numbers=False), use="digest").text
    return replace(
        digest,
        problems=[mask(problem) for problem in digest.problems],
        sources=[replace(pull, error=pull.error and mask(pull.error)) for pull in digest.sources],
        tests=[replace(test, note=test.note and mask(test.note)) for test in digest.tests],
    )
