"""Group violations by cause, incrementally. A violation never moves to another incident.

Each violation joins the incident that has the most similar sample, or founds one. Nothing is regrouped, so
ids hold as data arrives, and violations that come in time order group alike however the nights divide them.

An edit to a rule renames its causes. A renamed cause stays in its incident if the incident's own violations
now have it (`follow_edit`), or, where those are gone, if it arises at the same place in the rule.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from typing import NamedTuple

import msgspec

from agentregress.conversations.model import Conversation, stable_hash
from agentregress.incidents.causes import Cause, cause_of
from agentregress.policies.verdicts import Verdict

SAME_CAUSE = 0.45  # see benchmarks/incidents.py
_SAME_SAMPLE = 0.75
_SAMPLES_PER_INCIDENT = 8
# These two bound the work for one violation, however many incidents there are.
_INDEX_ENTRIES_READ = 400
_CANDIDATES = 12


class Violation(NamedTuple):
    conversation: Conversation
    verdict: Verdict


class Group(NamedTuple):
    id: str
    policy_id: str
    violations: list[Violation]  # most typical first


class CauseSample(msgspec.Struct, gc=False):
    """One of the few causes that an incident keeps, to recognise later violations by."""

    number: int  # its place in `Grouper.samples`
    incident_id: str
    cause: Cause


class Grouper:
    """Assigns causes to incidents. Its whole state is `samples`: replay those in order to restore it."""

    def __init__(self, threshold: float = SAME_CAUSE) -> None:
        self.samples: list[CauseSample] = []
        self._threshold = threshold
        self._sizes: Counter[str] = Counter()
        self._by_words: dict[tuple[str, frozenset[int]], int] = {}
        self._by_slot: dict[str, list[str]] = defaultdict(list)  # incidents
        self._index: dict[str, dict[int, list[int]]] = defaultdict(dict)  # kind, word: samples

    def learn(self, sample: CauseSample) -> CauseSample:
        cause = sample.cause
        self.samples.append(sample)
        self._sizes[sample.incident_id] += 1
        self._by_words.setdefault((cause.kind, cause.words), sample.number)
        if cause.slot:
            self._by_slot[cause.slot].append(sample.incident_id)
        for word in cause.words:
            self._index[cause.kind].setdefault(word, []).append(sample.number)
        return sample

    def place(self, cause: Cause, cleared: Container[str] = ()) -> CauseSample:
        """The sample, old or new, that represents `cause`.

        `cleared` are incidents whose conversations now pass: what took their slot is another cause.
        """
        in_slot = self._by_slot.get(cause.slot, [])
        if same := self._same(cause):
            if cause.slot and same.incident_id not in in_slot:
                self._add(same.incident_id, cause)
            return same
        if earlier := [id for id in in_slot if id not in cleared]:
            return self._add(earlier[-1], cause)
        rated = [(cause.likeness(sample.cause), sample) for sample in self._candidates(cause)]
        likeness, nearest = max(rated, key=lambda pair: (pair[0], -pair[1].number), default=(0.0, None))
        if nearest is None or likeness < self._threshold:
            # Named after the cause, not the conversation, so that any of its kind would found the same id.
            incident_id = "inc-" + stable_hash([cause.kind, sorted(cause.words)])[:10]
        elif likeness < _SAME_SAMPLE and self._sizes[nearest.incident_id] < _SAMPLES_PER_INCIDENT:
            incident_id = nearest.incident_id
        else:
            return nearest
        return self._add(incident_id, cause)

    def follow_edit(self, incident_id: str, causes: Sequence[Cause]) -> None:
        """`causes` are what the incident's violations have under an edited rule.

        If one of them is still the incident's, it was not renamed, and the others are new to the rule.
        """
        known = [(cause, self._same(cause)) for cause in causes]
        renamed = all(same is None or same.incident_id != incident_id for _, same in known)
        for cause, same in known:
            if same:
                self.place(cause)
            elif renamed:
                self._add(incident_id, cause)

    def _same(self, cause: Cause) -> CauseSample | None:
        number = self._by_words.get((cause.kind, cause.words))
        return None if number is None else self.samples[number]

    def _add(self, incident_id: str, cause: Cause) -> CauseSample:
        return self.learn(CauseSample(len(self.samples), incident_id, cause))

    def _candidates(self, cause: Cause) -> list[CauseSample]:
        """The samples that share the most of the cause's rarest words."""
        index = self._index[cause.kind]
        entries = sorted((len(index[word]), word) for word in cause.words if word in index)
        shared: Counter[int] = Counter()
        allowance = _INDEX_ENTRIES_READ
        for size, word in entries:
            shared.update(index[word][-allowance:])
            if (allowance := allowance - size) <= 0:
                break
        return [self.samples[number] for number, _ in shared.most_common(_CANDIDATES)]


def group(violations: Iterable[Violation], threshold: float = SAME_CAUSE) -> list[Group]:
    """The incidents among `violations`, largest first. Give them oldest first, as the store does."""
    grouper = Grouper(threshold)
    members: dict[str, list[tuple[int, Violation]]] = defaultdict(list)
    followers: Counter[int] = Counter()
    for conversation, verdict in violations:
        sample = grouper.place(cause_of(conversation, verdict))
        members[sample.incident_id].append((sample.number, Violation(conversation, verdict)))
        followers[sample.number] += 1

    def oddness(member: tuple[int, Violation]) -> tuple[bool, int, int]:
        number, (conversation, verdict) = member
        return bool(conversation.incomplete), -followers[number], verdict.turn or 0

    groups = [
        Group(id, found[0][1].verdict.policy_id, [violation for _, violation in sorted(found, key=oddness)])
        for id, found in members.items()
    ]
    return sorted(groups, key=lambda one: -len(one.violations))
