"""The unattended run: pull, score, group, generate, report.

Every step keeps its own progress in the store and does only what is left, so a run that was killed is
continued by simply running again.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from agentregress import times
from agentregress.config.environment import expand
from agentregress.crashes import contained
from agentregress.errors import AgentRegressError, InputError, StoreError
from agentregress.generation.generator import GenerationResult
from agentregress.incidents.model import Incident, News
from agentregress.outcomes import nothing_counts
from agentregress.pipelines.alerts import Alerts
from agentregress.pipelines.generate import Generation, check_new_tests
from agentregress.pipelines.guarded_scoring import GuardedScorer
from agentregress.pipelines.incidents import list_incidents, mark_told, untold_news, update_incidents
from agentregress.pipelines.ingest import configured_sources, ingest
from agentregress.pipelines.recordings import outdated_recordings
from agentregress.pipelines.sampling import NEWEST, Spending
from agentregress.pipelines.score_store import StoreScore, score_store, store_warnings
from agentregress.pipelines.triage import Traffic, rank
from agentregress.pipelines.writeback import write_back
from agentregress.policies.scoring import NO_MODEL
from agentregress.policies.selection import Selection
from agentregress.project import Project
from agentregress.reports.alerts import check_webhook
from agentregress.reports.exports import check_writable
from agentregress.reports.nightly.masked_incidents import mask_incidents, masked_reasons, with_errors_masked
from agentregress.reports.nightly.masked_suspects import mask_suspects
from agentregress.reports.nightly.model import Digest, MaskedSuspect
from agentregress.reports.nightly.rendering import FILES, write_digest
from agentregress.store.database import Store, lock_timeout
from agentregress.store.incidents import unplaced_conversations
from agentregress.store.nights import Night, new_without_violation, save_night
from agentregress.store.rates import Undecided, policy_rates, undecided
from agentregress.store.verdicts import count_backlog, count_incomplete, stand_ins
from agentregress.store.watermarks import Pull, pulls
from agentregress.words import clip, count

T = TypeVar("T")

MOST_INCIDENTS = 50  # listed with their transcripts, unless there is more news than that
_MOST_NAMED = 10  # of the conversations that crashed
_MOST_SUSPECTS = 5


@dataclass(frozen=True)
class NightOptions:
    """Options for one run. The lasting settings are in `config.nightly`."""

    sources: Sequence[str] = ()  # in place of the configured ones
    selection: Selection = Selection()  # noqa: RUF009 (frozen)
    fail_on_new: bool = False
    allow_empty: bool = False  # a source that has never delivered is no error


def digest_folder(project: Project) -> Path:
    named = project.config.nightly.digest
    return Path(named) if named else project.store.path.parent / "digest"


def nightly(
    project: Project,
    options: NightOptions,
    now: datetime,
    step: Callable[[str], None] = lambda _: None,
) -> Digest:
    """Do one nightly run.

    A mistake in the settings raises before any work. What fails later is among the digest's `problems`.
    """
    # Renewed, so that each poll of `watch` reads the policies again and has its own cost cap.
    run = _Run(project.renewed(max_cost=project.config.nightly.max_cost), options, now)
    store = project.store
    with _alone(store):
        with store.write() as db:
            save_night(db, Night(now))
        step("Pulling")
        sources = run.attempt("Pulling", run.pull) or []
        step("Scoring")
        scored = run.attempt("Scoring", run.score) or 0
        run.group()
        step("Generating tests")
        tests = run.generate()
        step("Reporting")
        run.attempt("Checking recordings", run.check_recordings)
        run.attempt("Write-back", run.write_back)
        return run.report(sources, scored, tests)


@contextmanager
def _alone(store: Store) -> Iterator[None]:
    """Lock out other nightly runs.

    The system drops this lock when its process dies. It does not lock the store, so queries go on.
    """
    lock = FileLock(f"{store.path}.nightly.lock", timeout=lock_timeout())
    try:
        lock.acquire()
    except Timeout:
        raise StoreError(f"Another nightly run is still at work on {store.path}. Let it finish.") from None
    except OSError as error:
        raise StoreError(f"{store.path.parent}: {error.strerror}. Pass another --db.") from None
    try:
        yield
    finally:
        lock.release()


class _Run:
    def __init__(self, project: Project, options: NightOptions, now: datetime) -> None:
        self.project, store, config = project, project.store, project.config
        self.store, self.config, self.options, self.now = store, config, options, now
        self.problems: list[str] = []
        self.unchecked: list[str] = []
        self.silent: list[str] = []
        self.policies = project.policies
        self.sources = options.sources or configured_sources(config)
        if not self.sources and not store.exists():
            raise InputError("There is nothing to pull. Name a source under 'sources:' in agentregress.yaml.")
        check_writable(digest_folder(project) / FILES[0])
        settings = config.nightly
        webhook = settings.webhook and check_webhook(expand(settings.webhook, "nightly.webhook"))
        self.alerts = Alerts(store, config.masking, settings.on_fail, webhook)
        if project.judge is None:
            project.warn_of_unused_batch()
        # With no judge, the night falls back to rules instead of failing.
        self.scorer = GuardedScorer(project.judge, rules_only=project.judge is None)
        self.spending = Spending.of(project, has_judge=project.judge is not None)

    def attempt(self, name: str, work: Callable[[], T]) -> T | None:
        """Run a step. If it crashes, that is reported as a problem and the later steps still run."""
        with contained(lambda why: self.problems.append(f"{name} stopped. {why}")):
            return work()
        return None

    def pull(self) -> list[Pull]:
        if not self.sources:
            self.unchecked.append(
                "No source is configured, so only what was already in the store was looked at."
            )
            return []
        report = ingest(
            self.sources, self.store, self.config, now=self.now, allow_empty=self.options.allow_empty
        )
        self.problems += [source.error for source in report.sources if source.error]
        if report.replays:
            self.unchecked.append(report.replays_note)
        if rejected := report.rejected:
            self.problems.append(f"{count(len(rejected), 'record')} could not be read, such as {rejected[0]}")
        with self.store.read() as db:
            deliveries = {pull.source: pull for pull in reversed(pulls(db)) if pull.added or pull.updated}
        for source in report.sources:
            if not (source.added or source.updated or source.error) and (
                last := deliveries.get(source.source)
            ):
                self.silent.append(source.source)
                self.unchecked.append(
                    f"{source.source} delivered nothing new; on {last.pulled_at:%Y-%m-%d %H:%M} UTC "
                    f"it delivered {count(last.added + last.updated, 'conversation')}. "
                    "Check that traces still arrive there."
                )
        return report.sources

    def score(self) -> int:
        """Score the store. Returns how many conversations have verdicts."""
        wanted, settle = self.options.selection, self.config.nightly.settle
        selection = Selection(wanted.severities, wanted.sample, self.now - times.parse_duration(settle))
        if left := selection.left_out(self.policies, self.scorer):
            remedy = "" if self.project.rules_only else f" {NO_MODEL}"
            ids = clip(", ".join(policy.id for policy in left), 200)
            self.unchecked.append(f"Not checked, as there is no judge: {ids}.{remedy}")
        try:
            result = score_store(self.store, self.policies, self.scorer, selection, spending=self.spending)
        except InputError as error:
            self.problems.append(str(error))
            return 0
        with self.store.read() as db:
            waiting = count_backlog(db).unscored if result.left_out else 0
            errors, incomplete = undecided(db), count_incomplete(db, result.ids)
            ruled = stand_ins(db, result.ids, result.policies)
        if waiting:
            why = "not in the sample, or " * bool(selection.sample) + f"active in the last {settle}"
            self.unchecked.append(f"{count(waiting, 'conversation')} left for later: {why}.")
        if ruled:
            self.unchecked.append(f"A rule stood in for the judge on: {', '.join(ruled)}.")
        if incomplete:
            self.unchecked.append(f"{count(incomplete, 'conversation')} arrived with parts missing.")
        for one, line in zip(errors, masked_reasons(self.store, errors, self.config.masking), strict=True):
            (self.problems if self._is_judge_failure(one) else self.unchecked).append(line)
        self.unchecked += map(str, store_warnings(self.store, result.policies))
        if nothing_counts([one.severity for one in result.policies], (one.severity for one in left)):
            self.problems.append("Only informational policies were checked: all others need a judge.")
        for id, why in list(self.scorer.crashed.items())[:_MOST_NAMED]:
            self.problems.append(f"Conversation '{id}' was skipped. {why}")
        if more := max(len(self.scorer.crashed) - _MOST_NAMED, 0):
            self.problems.append(f"And {count(more, 'other conversation')} skipped too.")
        if not self.problems and (nothing := self._nothing_checked(result)):
            self.problems.append(nothing)
        return len(result.ids) - len(self.scorer.crashed)

    def _nothing_checked(self, result: StoreScore) -> str | None:
        """Why "no new incidents" would say nothing about the agent."""
        if not result.ids:
            is_expected = result.left_out or self.sources  # a source that brings nothing is reported as such
            return None if is_expected else "The store holds no conversations. Ingest some, or name a source."
        if any(status != "error" for status, _ in self.scorer.outcomes):
            return None
        # A judge's errors are asked again in every run, so they alone do not show that anything was new.
        if ("error", "rule") in self.scorer.outcomes:
            return "No new conversation could be checked. 'agentregress score' says why."
        if all(kind.status == "error" for kind in result.tally.verdicts):
            return "No conversation could be checked. 'agentregress score' says why."
        return None

    def group(self) -> None:
        self.attempt("Grouping", lambda: update_incidents(self.store, self.now))
        with self.store.read() as db:
            if left := unplaced_conversations(db):
                self.problems.append(
                    f"These have violations that are in no incident: {clip(', '.join(left))}"
                )

    def _is_judge_failure(self, error: Undecided) -> bool:
        """A failed judge call is retried next time. Other errors last, and must not fail every night."""
        return error.by_judge and self.scorer.judge is not None and error.code != "judge_unsure"

    def generate(self) -> list[GenerationResult]:
        outcomes: list[GenerationResult] = []
        try:
            with self.project.connect_if_configured() as agent:
                generation = Generation.of(self.project, agent, report=outcomes.append)
                self.attempt("Generating", lambda: generation.from_store(self.store, self.policies, self.now))
        except AgentRegressError as error:
            self.problems.append(f"Tests could not be generated. {error}")
        self.problems += [f"{one.incident_id}: {one.note}" for one in outcomes if one.status == "error"]
        return outcomes

    def check_recordings(self) -> None:
        with suppress(InputError):  # a suite that cannot be read is for `generate` and `test` to report
            self.unchecked += outdated_recordings(self.store, self.config)

    def write_back(self) -> None:
        for result in write_back(self.store, self.config, self.now):
            if result.error:
                self.problems.append(f"Write-back: {result.error}")
            if result.missing:
                self.unchecked.append(
                    f"{result.source} did not take {count(result.missing, 'verdict')}, most likely because "
                    "the traces are gone. They are offered again on the next run."
                )

    def worth_a_look(self) -> list[MaskedSuspect]:
        with self.store.read() as db:
            ids = new_without_violation(
                db, self.now, times.parse_duration(self.config.nightly.settle), NEWEST
            )
        if not ids:
            return []
        triaged = rank(Traffic.stored(self.store), lambda one: one.id in ids, self.spending.kinds)
        suspects = {one.id: one for one in triaged.ranking.varied(_MOST_SUSPECTS)}
        pairs = [(suspects[one.id], one) for one in triaged.read(list(suspects))]
        return mask_suspects(pairs, self.config.masking, self.problems.append)

    def report(self, sources: list[Pull], scored: int, tests: list[GenerationResult]) -> Digest:
        store = self.store
        incidents = [one for one in list_incidents(store, self.now) if one.state not in ("fixed", "ignored")]
        self.attempt("Alerting", lambda: self.problems.extend(self.alerts.send(incidents)))
        notices = untold_news(store, incidents)
        in_news = {notice.incident.id for notice in notices}
        listed: list[tuple[Incident, News | None]] = [(incident, news) for news, incident in notices]
        listed += [(incident, None) for incident in incidents if incident.id not in in_news]
        shown = listed[: max(MOST_INCIDENTS, len(notices))]
        with store.read() as db:
            rates = policy_rates(db)
        entries = mask_incidents(store, shown, self.config.masking, self.problems.append)
        digest = Digest(
            started_at=self.now,
            conversations=scored,
            sources=sources,
            silent_sources=self.silent,
            incidents=entries,
            more_incidents=len(listed) - len(shown),
            worth_a_look=self.attempt("Triage", self.worth_a_look) or [],
            tests=tests,
            rates=rates,
            problems=self.problems,
            unchecked=self.unchecked,
            usage=self.project.usage,
            left=[file.left for file in check_new_tests(tests, self.config.masking) if file.leftovers],
        )
        digest = with_errors_masked(digest, self.config.masking)
        is_new = any(news != "growing" and one.severity != "informational" for news, one in notices)
        digest.exit_code = 1 if is_new and self.options.fail_on_new else 2 if self.problems else 0
        write_digest(digest, digest_folder(self.project))
        mark_told(store, notices)  # only now, so that a kill cannot swallow the news
        night = Night(
            self.now,
            digest.exit_code,
            digest.arrived,
            len(notices),
            len(digest.new_tests),
            digest.usage.dollars,
        )
        with store.write() as db:
            save_night(db, night)
        return digest
