"""What each form of rule means: which events break it, and where it came into play at all."""

from bisect import bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from agentregress.policies.rules.events import Events, Hit, Hits
from agentregress.policies.rules.matching import Matcher
from agentregress.policies.rules.syntax import TOOLS, Match, Rule


class RuleResult(NamedTuple):
    offences: Hits
    exercised: set[int]  # conversations
    causes: dict[int, int] = {}  # for an offence, the row of the earlier event that made it one


def evaluate(rule: Rule, matcher: Matcher, conversations: set[int]) -> RuleResult:
    events = matcher.events
    subject = rule.never or rule.whenever or rule.of
    assert subject is not None
    hits = matcher.find(subject, conversations)
    if rule.never:
        if subject.kinds <= TOOLS:
            # With no tool use on record, there was nothing for the rule to look at.
            rows = (row for kind in subject.kinds for row in events.rows[kind])
            conversations = {events.all[row].conversation for row in rows}
        return RuleResult(hits, conversations)
    groups = events.by_conversation(hits)
    if rule.at_most is not None:
        over = (row for rows in groups.values() for row in _excess(rule.at_most, rule.per, events, rows))
        return RuleResult({row: hits[row] for row in over}, set(groups))
    if rule.forbids_later:
        later = matcher.find(rule.forbids_later, groups)
        first = {row: groups[events.all[row].conversation][0] for row in later}
        return RuleResult({row: hit for row, hit in later.items() if first[row] < row}, set(groups), first)
    if rule.requires_later:
        return _follow_ups(rule.requires_later, rule.within, matcher.opposite, groups)
    if rule.requires_earlier:
        met = matcher.opposite.after(rule.requires_earlier, list(hits))
    else:
        assert rule.requires_latest is not None
        met = matcher.opposite.latest(rule.requires_latest, list(hits))
    return RuleResult(
        {row: hit._replace(absence=True) for row, hit in hits.items() if row not in met}, set(groups)
    )


def _excess(limit: int, per: str | None, events: Events, rows: list[int]) -> Iterator[int]:
    """The rows of one conversation that go over the limit."""
    counts: dict[int, int] = {}
    for row in rows if len(rows) > limit else ():
        if per == "reply":
            scope = bisect_right(events.rows["user"], row)
        else:
            scope = events.all[row].turn if per == "turn" else 0
        counts[scope] = counts.get(scope, 0) + 1
        if counts[scope] > limit:
            yield row


def _follow_ups(
    required: Match, within: int | None, matcher: Matcher, triggers: dict[int, list[int]]
) -> RuleResult:
    """The offence is the reply with which time ran out. While time is left, nothing is decided.

    If the record stops with the agent at work, it may have hung up or been cut off: that is in doubt.
    """
    events = matcher.events
    found = events.by_conversation(matcher.find(required, triggers))
    outcome = RuleResult({}, set(), {})
    for conversation, rows in triggers.items():
        replies = list(_replies(events, conversation))
        cut = replies.pop() if replies and not replies[-1].finished else None
        answers = found.get(conversation, [])
        for row in rows:
            chances = replies[bisect_right(replies, row, key=lambda reply: reply.end) :][:within]
            due = chances[-1] if len(chances) >= (within or 1) else None
            answer = next(iter(answers[bisect_right(answers, row) :]), None)
            if answer is not None and (not within or due is None or answer < due.end):
                outcome.exercised.add(conversation)
            elif due:
                outcome.exercised.add(conversation)
                outcome.offences[due.last] = Hit(absence=True)
                outcome.causes.setdefault(due.last, row)
            elif cut and row < cut.end:
                doubt = f"the conversation stops at a call to {events.all[cut.last].tool}"
                outcome.offences[cut.last] = Hit(doubt=doubt)
                outcome.causes.setdefault(cut.last, row)
    return outcome


class _Reply(NamedTuple):
    last: int  # the agent's last text or call in it
    end: int  # the row after it
    finished: bool = True


def _replies(events: Events, conversation: int) -> Iterator[_Reply]:
    """Each reply: all that the agent did between two user turns.

    A conversation that stops at a tool call or its result leaves the last one unfinished.
    """
    span, last = events.span(conversation), None
    for row in span:
        kind = events.all[row].kind
        if kind == "user" and last is not None:
            yield _Reply(last, row)
            last = None
        elif kind in ("assistant", "tool_call"):
            last = row
    if last is not None:
        yield _Reply(last, span.stop, finished=events.all[last].kind == "assistant")
