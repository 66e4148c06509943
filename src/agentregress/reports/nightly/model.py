"""What the digest holds. Its conversation text is already masked, so any format may show all of it."""

from collections import Counter
from datetime import datetime
from typing import get_args

import msgspec

from agentregress.conversations.model import Message
from agentregress.generation.generator import GenerationResult
from agentregress.incidents.model import Incident, News
from agentregress.llm.usage import Usage
from agentregress.policies.verdicts import Verdict
from agentregress.store.rates import PolicyRates
from agentregress.store.watermarks import Pull
from agentregress.testfiles.leaks import Left
from agentregress.words import count


class MaskedIncident(msgspec.Struct):
    """An incident, with the transcript of its typical example."""

    incident: Incident
    news: News | None
    transcript: list[Message]

    @property
    def violation(self) -> Verdict:
        incident, example = self.incident, self.incident.example
        return Verdict(
            incident.policy_id, "fail", incident.severity, example.turn, example.evidence, example.explanation
        )

    @property
    def link(self) -> str | None:
        return _link(self.incident.example.url)


class MaskedSuspect(msgspec.Struct):
    """A conversation that broke no policy, with the weightiest of its signals."""

    conversation_id: str
    score: float
    signal: str
    turn: int
    evidence: str
    explanation: str
    url: str | None

    @property
    def link(self) -> str | None:
        return _link(self.url)


def _link(url: str | None) -> str | None:
    """The URL of the vendor's page. It comes from trace data, so only a web address is accepted."""
    return url if url and url.startswith(("https://", "http://")) else None


class Digest(msgspec.Struct, kw_only=True):
    started_at: datetime
    exit_code: int = 0
    conversations: int  # in the store, scored
    sources: list[Pull]
    silent_sources: list[str] = []  # have delivered before, and now brought nothing
    incidents: list[MaskedIncident]  # news first; fixed and ignored ones are left out
    more_incidents: int = 0  # beyond those listed
    worth_a_look: list[MaskedSuspect] = []  # of the conversations since the last run
    tests: list[GenerationResult]
    rates: list[PolicyRates]
    problems: list[str]  # what went wrong, for which the exit code is 2
    unchecked: list[str]  # what was left, and why
    usage: Usage
    left: list[Left] = []  # in the files of new tests, what might be personal

    def __bool__(self) -> bool:
        """True only for exit code 0, so that `assert nightly()` cannot pass falsely."""
        return self.exit_code == 0

    @property
    def news(self) -> list[MaskedIncident]:
        return [entry for entry in self.incidents if entry.news]

    @property
    def new_tests(self) -> list[GenerationResult]:
        return [outcome for outcome in self.tests if outcome.status in ("proven", "written")]

    @property
    def arrived(self) -> int:
        return sum(pull.added + pull.updated for pull in self.sources)

    @property
    def headline(self) -> str:
        kinds = Counter(entry.news for entry in self.news)
        parts = [count(kinds[kind], f"{kind} incident") for kind in get_args(News) if kinds[kind]]
        if self.problems:
            parts.append(count(len(self.problems), "problem"))
        if self.silent_sources:
            parts = [*(parts or ["No new incidents"]), count(len(self.silent_sources), "silent source")]
        return ", ".join(parts) or "No new incidents"

    @property
    def summary(self) -> str:
        return (
            f"{count(self.arrived, 'conversation')} new or changed, of {self.conversations:,} scored. "
            f"{count(len(self.incidents) + self.more_incidents, 'unsettled incident')}, "
            f"{count(len(self.new_tests), 'new test')}."
        )
