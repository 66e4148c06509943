"""Mask suspects for the digest."""

from collections.abc import Callable, Iterable

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation
from agentregress.crashes import contained
from agentregress.masking.masker import Masker
from agentregress.reports.nightly.model import MaskedSuspect
from agentregress.triage.model import Suspect


def mask_suspects(
    suspects: Iterable[tuple[Suspect, Conversation]], masking: MaskingConfig, report: Callable[[str], object]
) -> list[MaskedSuspect]:
    """Each with its lead signal. One that crashes the masking is left out, and `report` is told."""
    entries = []
    for suspect, conversation in suspects:
        with contained(lambda why: report(f"A conversation is missing from 'Worth a look'. {why}")):
            masker = Masker(masking, conversation, use="digest", seed=suspect.id)
            masked = masker.conversation(conversation)
            if signal := suspect.lead:
                texts = masker.text(signal.evidence), masker.text(signal.explanation)
                entries.append(
                    MaskedSuspect(masked.id, suspect.score, signal.name, signal.turn, *texts, masked.url)
                )
    return entries
