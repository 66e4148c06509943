"""What `agentregress score` does once its options are read."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from agentregress.config import Config
from agentregress.conversations.model import Conversation, Rejected
from agentregress.engines import EngineName, open_engine
from agentregress.errors import InputError
from agentregress.outcomes import nothing_counts
from agentregress.pipelines.judging import JudgeOptions, cases_for_judge, existing_store, make_scorer
from agentregress.pipelines.load import load
from agentregress.pipelines.score import BATCH, score_conversations
from agentregress.policies.blind_spots import RuleWarning, ToolUse, rule_warnings
from agentregress.policies.model import Policy
from agentregress.policies.scoring import Scorer
from agentregress.policies.selection import Selection
from agentregress.policies.tally import Scored, Tally
from agentregress.reports.scores import named, say_rule_warnings, say_score, say_scores_json, summary
from agentregress.reports.terminal import note, progress, say, say_json
from agentregress.words import count

if TYPE_CHECKING:
    from agentregress.judge.model_judge import ModelJudge
    from agentregress.pipelines.score_store import Progress
    from agentregress.store.database import Store

_LISTED_WHOLE = 100  # of a larger store, only the worst conversations are listed
_WORST = 20
_MESSAGE_BATCH = 10_000  # each is waited for, so the fewer the better; memory sets the limit


class Sampled(NamedTuple):
    conversations: list[Conversation]
    rejected: list[Rejected]
    everything: list[Conversation]  # before sampling


class ScoreReport(NamedTuple):
    scores: Iterable[Scored]
    tally: Tally
    unsampled: int
    warnings: list[RuleWarning]
    rejected: Sequence[Rejected] = ()
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Job:
    sources: list[str | Path]  # none for the store
    policies: list[Policy]
    selection: Selection
    options: JudgeOptions
    config: Config
    db: Path | None
    as_json: bool
    engine: EngineName = "local"

    def run(self) -> int:
        """Score and print. Returns the exit code."""
        scorer, judge, models = make_scorer(self.config, self._checked(), self.db, self.options)
        bar = partial(_progress, judge)
        outcome = self._score_sources(scorer, bar) if self.sources else self._score_store(scorer, bar)
        skipped = self.selection.left_out(self.policies, scorer)
        left_out = [policy.id for policy in skipped]
        idle = nothing_counts([one.severity for one in self._checked()], (one.severity for one in skipped))
        code = outcome.tally.exit_code or (2 if outcome.rejected or idle else 0)
        lines = [*summary(outcome.tally), *outcome.remarks]
        if outcome.unsampled:
            lines.append(f"Left out by --sample: {count(outcome.unsampled, 'conversation')}.")
        if left_out:
            lines.append(
                f"Left out by --rules-only: {count(len(left_out), 'policy', 'policies')} ({named(left_out)})."
            )
        if idle:
            lines.append("Only informational policies were left, so nothing that could fail was checked.")
        if outcome.rejected:
            lines.append(f"Could not be read, so not checked: {count(len(outcome.rejected), 'record')}.")
        if judge and judge.left_undone:
            left = count(judge.left_undone, "conversation")
            lines.append(f"Stopped at the cost cap, with {left} left to judge. Run again to go on.")
        if models:
            lines.append(f"Judge: {models.usage}.")
        if self.as_json:
            rest = {"rejected": outcome.rejected, "policies_left_out": left_out, "warnings": outcome.warnings}
            usage, unread = models.usage if models else None, outcome.tally.other_language
            say_scores_json(outcome.scores, {**rest, "usage": usage, "other_language": unread})
            note("\n".join(lines))
        else:
            for score in outcome.scores:
                say_score(score)
            say("\n".join(["", *lines]))
        say_rule_warnings(outcome.warnings)
        return code

    def estimate(self) -> int:
        """Needs no key, and writes nothing."""
        from agentregress.judge.model_judge import ModelJudge
        from agentregress.llm.models import Models
        from agentregress.pipelines.score_store import outstanding_work
        from agentregress.store.database import Store

        judge = ModelJudge(Models(self.config), Store(self.db), batch=self.options.batch)
        work: Iterable[tuple[list[Conversation], list[Policy]]]
        rejected: list[Rejected] = []
        if not self.sources:
            scorer = Scorer(judge, self.options.rules_only, self.options.require_judge)
            work = outstanding_work(self._store(), self.policies, scorer, self.selection)
        else:
            conversations, rejected, _ = self._load()
            work = [(conversations, self._checked())]
        due, total = 0, judge.estimate([])
        for conversations, policies in work:
            due += len(conversations)
            if not self.options.rules_only:
                total += judge.estimate(cases_for_judge(conversations, policies))
        if self.as_json:
            say_json({"dry_run": True, "to_score": due, "estimate": total})
        else:
            say(f"Dry run: nothing was scored. {count(due, 'conversation')} to score.\nEstimate: {total}.")
        return 2 if rejected else 0

    def _checked(self) -> list[Policy]:
        return self.selection.policies(self.policies, Scorer(None, self.options.rules_only))

    def _batch_size(self) -> int:
        return _MESSAGE_BATCH if self.options.batch else BATCH

    def _load(self) -> Sampled:
        loaded = load(self.sources, self.config)
        for record in loaded.rejected:
            note(f"Could not read {record}", "yellow")
        found = loaded.conversations
        chosen = self.selection.sample.take(found) if self.selection.sample else found
        return Sampled(chosen, loaded.rejected, found)

    def _store(self) -> "Store":
        if (store := existing_store(self.db)) is None:
            raise InputError(
                f"Nothing to score: there is no store{f' at {self.db}' if self.db else ''}. "
                "Pass --trace FILE or --traces FOLDER, or run 'agentregress ingest' first."
            )
        from agentregress.store.verdicts import count_conversations

        with store.read() as db:
            if not count_conversations(db):
                raise InputError(f"{store.path} holds no conversations. Run 'agentregress ingest' first.")
        return store

    def _score_sources(self, scorer: Scorer, bar: "Progress") -> ScoreReport:
        conversations, rejected, everything = self._load()
        with bar(len(conversations)) as advance:
            scores = score_conversations(
                conversations,
                self._checked(),
                scorer,
                existing_store(self.db),
                advance=advance,
                batch_size=self._batch_size(),
            )
        warnings = rule_warnings(self._checked(), lambda: ToolUse(everything))
        unsampled = len(everything) - len(conversations)
        return ScoreReport(map(Scored.of, scores), Tally.of(scores), unsampled, warnings, rejected)

    def _score_store(self, scorer: Scorer, bar: "Progress") -> ScoreReport:
        from agentregress.pipelines.score_store import score_store, store_warnings

        store = self._store()
        with open_engine(self.engine) as engine:
            size = self._batch_size()
            result = score_store(
                store, self.policies, scorer, self.selection, progress=bar, batch_size=size, engine=engine
            )
        warnings = store_warnings(store, result.policies)
        remarks = [f"Scored {result.scored:,} now; {len(result.ids) - result.scored:,} were up to date."]
        if self.as_json or len(result.ids) <= _LISTED_WHOLE:
            return ScoreReport(result.every(), result.tally, result.left_out, warnings, remarks=remarks)
        if worst := result.worst(_WORST):
            remarks.append(f"Listed above: the worst {len(worst)}. --json has them all.")
        if result.tally.violations:
            remarks.append("'agentregress incidents' groups the violations by cause.")
        return ScoreReport(worst, result.tally, result.left_out, warnings, remarks=remarks)


@contextmanager
def _progress(judge: "ModelJudge | None", total: int) -> Iterator[Callable[[int], None]]:
    """With a judge the time goes into its calls, so those are what is counted."""
    if judge is None:
        with progress("Scoring", total) as advance:
            yield advance
    else:
        with progress("Judge calls") as judge.advance:
            yield lambda _: None
