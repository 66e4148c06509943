"""Draft policies: read the traces, ask a model, check its drafts, try them, and write them out for review."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from itertools import chain, islice, takewhile
from pathlib import Path
from typing import NamedTuple

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation, stable_hash
from agentregress.drafts import review_file
from agentregress.drafts.asking import Asker
from agentregress.drafts.checks import NO_JUDGE, Checker, needs_judge
from agentregress.drafts.document import Sentence, read_document, split_sentences
from agentregress.drafts.from_document import DocumentDrafter
from agentregress.drafts.from_suspects import Proposer
from agentregress.drafts.model import Draft, Drafted
from agentregress.drafts.tools import Catalogue, describe_tools
from agentregress.drafts.trial import HITS_SHOWN, try_policies
from agentregress.errors import InputError, NoModelError
from agentregress.masking.masker import Masker
from agentregress.policies.blind_spots import ToolUse
from agentregress.policies.loading import read_policies
from agentregress.policies.model import Policy
from agentregress.policies.scoring import NO_MODEL, Scorer
from agentregress.project import Project
from agentregress.replay.suite import project_suites
from agentregress.store.conversations import get_conversations
from agentregress.store.verdicts import count_conversations, newest_conversations
from agentregress.triage.model import Suspect
from agentregress.words import count

log = logging.getLogger(__name__)
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]

_JUDGE_SAMPLE = 20
_PAGE = 500
_PAGES_DESCRIBED = 20  # the newest, for the tools and their fields
_PROMPTS_COMPARED = 100


class Options(NamedTuple):
    out: Path | None = None
    model: str | None = None
    judge_sample: int | None = None
    repairs: int = 2


class Traces:
    """The conversations that drafts are checked against: those given, or else the store's."""

    def __init__(self, project: Project, given: Sequence[Conversation] | None = None) -> None:
        self._project, self._given = project, given
        self._ids: list[str] = []
        if given is None and project.db and not project.db.exists():
            raise InputError(f"There is no store at {project.db}. Check --db.")
        if given is None and project.store.exists():
            with project.store.read() as db:
                self._ids = newest_conversations(db, count_conversations(db))
        self.total = len(self._ids if given is None else given)

    def pages(self) -> Iterator[list[Conversation]]:
        """Newest first."""
        for start in range(0, self.total, _PAGE):
            yield self.newest if start == 0 else self._page(start)

    @cached_property
    def newest(self) -> list[Conversation]:
        return self._page(0) if self.total else []

    def _page(self, start: int) -> list[Conversation]:
        if self._given is not None:
            return list(self._given[::-1][start : start + _PAGE])
        with self._project.store.read() as db:
            return get_conversations(db, self._ids[start : start + _PAGE])

    @property
    def masking(self) -> MaskingConfig:
        return self._project.models.masking if self._project.models else self._project.config.masking

    def catalogue(self) -> Catalogue:
        return describe_tools(islice(self.pages(), _PAGES_DESCRIBED), self.masking)

    def checker(self, scorer: Scorer) -> Checker:
        # The scope has no count, which would make a repair a new request after every ingest.
        tools = ToolUse(chain.from_iterable(islice(self.pages(), _PAGES_DESCRIBED)), "the traces")
        return Checker(tools, self.newest, scorer, self.masking, self._project.config.testing)

    def try_drafts(
        self, kept: Sequence[tuple[Policy, Draft]], scorer: Scorer, judge_sample: int, hits: int = HITS_SHOWN
    ) -> None:
        """Rules run over all conversations. What costs a judge's call runs over a sample of the newest."""
        ruled = [pair for pair in kept if not needs_judge(pair[0])]
        judged = [pair for pair in kept if needs_judge(pair[0]) and scorer.judge]
        sample = sorted(self.newest, key=lambda one: stable_hash(one.id))[:judge_sample]
        for pairs, pages in (ruled, self.pages()), (judged, iter([sample])):
            trials = try_policies([policy for policy, _ in pairs], pages, scorer, self.masking, hits)
            for (_, draft), trial in zip(pairs, trials, strict=True):
                draft.trial = trial


class Drafting:
    """The steps that drafts from any source share. Whatever can be refused is, before a model is paid."""

    def __init__(self, project: Project, traces: Traces, options: Options) -> None:
        self.project, self.traces, self.options = project, traces, options
        self._loaded = [
            project.policies_folder,
            Path(project.config.policies),
            *project_suites(project.config),
        ]
        if options.out:
            review_file.check_destination(options.out, self._loaded)
        if project.models is None:
            raise NoModelError(
                f"Drafting needs a model, and none is configured. {NO_MODEL} Or let your own assistant draft "
                "through 'agentregress mcp'."
            )
        self.in_force = read_policies([project.policies_folder] * project.policies_folder.exists())
        Asker(project.models, None, options.model).check_open()
        project.drop_store_if_unwritable()
        self.asker = Asker(project.models, project.store if project.use_store else None, options.model)
        self._judge_sample = _JUDGE_SAMPLE if options.judge_sample is None else options.judge_sample
        self._scorer = project.scorer if self._judge_sample else Scorer()
        self.checker = traces.checker(self._scorer)

    def finish(self, drafted: Drafted, name: str) -> Path | None:
        """Try the drafts that passed, and write the file. There is none if the model drafted nothing."""
        review_file.settle(drafted, [policy.id for policy in self.in_force])
        self.traces.try_drafts(drafted.kept, self._scorer, self._judge_sample)
        faults = (fault for _, one in drafted.kept for fault in (one.unchecked, one.trial.judge_error))
        for fault in faults:
            if fault and fault != NO_JUDGE:
                drafted.add_error(fault)
        if not drafted.drafts:
            return None
        text = review_file.review_text(drafted, self.project.policies_folder)
        return review_file.save(text, self.options.out, name, self._loaded)


def draft_policies(
    project: Project, file: Path | None, traces: Traces, options: Options, progress: Progress
) -> tuple[Drafted, Path | None]:
    """From `file`, or else from the system prompt in the traces."""
    source, document = (
        (file.name, read_document(file)) if file else ("the system prompt", _system_prompt(traces))
    )
    drafting = Drafting(project, traces, options)
    catalogue = traces.catalogue()
    if not traces.total:
        log.warning(
            "No conversation is stored, so no draft can name a tool or be tried. "
            "Run 'agentregress ingest' first, or pass --trace FILE."
        )
    elif not catalogue.tools:
        log.warning(
            "No tool call is recorded in %s, so no draft can name a tool.",
            count(traces.total, "conversation"),
        )
    drafter = DocumentDrafter(drafting.asker, drafting.checker, catalogue, options.repairs)
    parts = drafter.parts(document)
    with progress("Drafting", len(parts)) as advance:
        drafted = drafter.draft(source, parts, advance)
    return drafted, drafting.finish(drafted, file.stem if file else "system-prompt")


def propose_policies(
    project: Project,
    suspects: Sequence[tuple[Suspect, Conversation]],
    traces: Traces,
    options: Options,
    progress: Progress,
) -> tuple[Drafted, Path | None]:
    """From the conversations that triage found most suspect."""
    drafting = Drafting(project, traces, options)
    proposer = Proposer(drafting.asker, drafting.checker, traces.catalogue(), options.repairs)
    with progress("Reading suspects", len(suspects)) as advance:
        drafted = proposer.propose(suspects, drafting.in_force, advance)
    return drafted, drafting.finish(drafted, "proposed")


def try_policy(project: Project, text: str, traces: Traces, judge_sample: int, hits: int) -> Draft:
    """Check and try one policy that someone else has drafted."""
    if judge_sample and project.models is None:
        raise NoModelError(f"judge_sample needs a judge, and none is configured. {NO_MODEL}")
    scorer = project.scorer if judge_sample else Scorer()
    draft = traces.checker(scorer).check(text)
    if draft.policy and not draft.problems:
        traces.try_drafts([(draft.policy, draft)], scorer, judge_sample, hits)
    return draft


def commonest_prompt(traces: Traces) -> str | None:
    """The commonest system prompt of the newest conversations, masked. Of several as common, the newest."""
    prompts = ((_opening(one), one) for page in traces.pages() for one in page)
    if not (newest := list(islice(((text, one) for text, one in prompts if text), _PROMPTS_COMPARED))):
        return None
    times = Counter(text for text, _ in newest)
    text, conversation = max(newest, key=lambda pair: times[pair[0]])
    if len(times) > 1:
        message = (
            "The newest conversations have %d system prompts. Taking the commonest, which %d of %d have."
        )
        log.warning(message, len(times), times[text], len(newest))
    return Masker(traces.masking, conversation).text(text)


def _system_prompt(traces: Traces) -> list[Sentence]:
    if document := split_sentences(commonest_prompt(traces) or ""):
        return document
    why = (
        f"none is recorded in {count(traces.total, 'conversation')}" if traces.total else "no trace is stored"
    )
    raise InputError(
        f"There is no system prompt to draft from, as {why}. Name a policy document, or pass --trace FILE."
    )


def _opening(conversation: Conversation) -> str:
    """The first system messages that stand together. Later ones are notes on that conversation."""
    messages = conversation.messages
    start = next((place for place, one in enumerate(messages) if one.role == "system"), len(messages))
    opening = takewhile(lambda one: one.role == "system", messages[start:])
    return "\n\n".join(one.content or "" for one in opening).strip()
