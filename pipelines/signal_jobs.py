"""Find the suspects of many batches, on every core where the batches allow it."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

from agentregress.config.tool_kinds import ToolKinds
from agentregress.conversations.model import Conversation
from agentregress.engines import run_batches
from agentregress.store.packed import Packed, unpacked
from agentregress.threads import ahead
from agentregress.triage.batch import Batch, Releases
from agentregress.triage.model import Suspect
from agentregress.triage.scope import Listed
from agentregress.triage.signals import suspects_in


def suspects_by_batch(
    batches: Sequence[list[Listed]],
    read: Callable[[Sequence[str]], list[Conversation]],
    read_packed: Callable[[Sequence[str]], list[Packed]] | None,
    kinds: ToolKinds,
    newest_release: str | None,
) -> Iterator[list[Suspect]]:
    releases = Releases(newest_release)
    for wave in _waves(batches, newest_release):
        if read_packed is None:
            yield from (suspects_in(Batch(read(ids), kinds, releases)) for ids in wave)
            continue
        before = deepcopy(releases)
        jobs = ((batch, kinds, before) for batch in ahead(map(read_packed, wave)) if batch)
        for suspects, after in run_batches(_find, jobs, len(wave)):
            releases.earlier_conversations += after.earlier_conversations - before.earlier_conversations
            releases.earlier_steps |= after.earlier_steps
            yield suspects


def _waves(batches: Sequence[list[Listed]], newest: str | None) -> Iterator[list[list[str]]]:
    """The ids of batches that can be read at once. The newest release waits for the older ones before it."""
    wave: list[list[str]] = []
    has_older = False
    for batch in batches:
        releases = {one.release for one in batch}
        if has_older and newest in releases:
            yield wave
            wave, has_older = [], False
        wave.append([one.id for one in batch])
        has_older |= bool(releases - {newest, None})
    yield wave


def _find(job: tuple[list[Packed], ToolKinds, Releases]) -> Iterator[tuple[list[Suspect], Releases]]:
    batch, kinds, releases = job[0], job[1], deepcopy(job[2])
    yield suspects_in(Batch(unpacked(batch), kinds, releases)), releases
