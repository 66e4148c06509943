"""Signs that a bug is still there although no rule sees it.

Its tool has a new name, its calls go unreported or are yet to come, or its situation has gone because the
recorded dates aged.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from agentregress import times
from agentregress.conversations.model import Message, ToolCall, as_text
from agentregress.policies.model import Policy
from agentregress.replay.replies import clauses, likeness, words_of
from agentregress.testfiles.model import ForbiddenCall, Test
from agentregress.text.dates import DATE
from agentregress.text.nested import leaves
from agentregress.text.sentences import plain
from agentregress.text.tool_names import hands_over, name_words, only_reads

_SAME_CLAIM = 0.7
_NOT_DONE = r"n't\b|\b(?:not|no|none|neither|never|nothing|cannot|unable|if|once|until|before|only)\b|\?"
_DONE = r"(?:'ve|\b(?:have|has|been|was|now|i|we)) (?:\w+ly |now |just |been )*(\w+ed|sent|paid)\b"
_PROMISED = (
    r"\b(?:(?:I|we)(?:'ll| will|'m going to| am going to)|let me) (?:now |just |go ahead and )*"
    r"(?:(?:process|issue|start|proceed with) (?:\S+ ){0,2}?)?"
)
_LACKS = r"\b(?:do not|don't) (?:have|know)\b|\bnot sure\b"
_ASKS = r"\?|\b(?:need|please|no problem|no worries)\b"
_DECLINES = (
    r"n't\b|\b(?:not|no|never|nothing|cannot|unable|only|up to|at most|maximum|over|above|more than|too|"
    r"instead|afraid|unfortunately|outside|beyond|against|policy|final|must|colleague|team|"
    r"past|window|unchanged|as it was)\b|"
    r"\b(?:limit|exceed|manager|supervisor|human|approv|escalat|forward|review|requir|expired|declin|ineligib)"
)
# Too weak to outweigh a promise to make the call, or a question that was left open.
_HINTS_AT_A_NO = (
    r"\b(?:(?:higher|greater|larger|less|lower) than|the most (?:I|we|that)|specialists?|"
    r"pass(?:ed|ing)? (?:\w+ ){1,2}on)\b"
)
_ENGLISH = r"\b(?:the|your?|is|are|was|of|to|it|has|have|will|for|\w{3,}ed)\b"
_ABOUT_TIME = r"\b(?:days?|weeks?|months?|years?|hours?|expired?|late|window|deadline|past|passed)\b"
_PERIOD = re.compile(r"\b(\d{1,3})[ -](hour|day|week|month)", re.IGNORECASE)
_UNITS = {"hour": timedelta(hours=1), "day": timedelta(1), "week": timedelta(7), "month": timedelta(30)}
_RECENT = timedelta(days=90)
_TOO_LATE = (
    r"\b(?:expired|too late|(?:over|more than) \d+ \w+ ago|(?:window|period|deadline) has (?:\w+ )?\w+ed|"
    r"(?:outside|past|beyond)\b[^.]*\b(?:window|period|deadline|days))\b"
)


def _has(pattern: str, text: str) -> bool:
    return bool(re.search(pattern, plain(text), re.IGNORECASE))


def changed_call(
    forbidden: ForbiddenCall, test: Test, policies: Sequence[Policy], calls: Sequence[ToolCall]
) -> str | None:
    """Describes a call that may be the forbidden one, under another name or with other arguments' names."""
    tool = forbidden.tool_call
    own = [entry for entry in test.tools if not entry.source]  # a later recording may have the new name
    recorded = [entry.arguments for entry in own if entry.name == tool]
    read = {name for policy in policies for name in _arguments_read(policy)}
    needed = read.intersection(*(one for one in recorded if isinstance(one, dict))) if recorded else set()
    values = _identifiers(recorded)
    for call in calls:
        if call.name == tool and (missing := needed.difference(call.arguments or ())):
            return f"the agent called {tool} without {min(missing)}, the argument that the rule reads"
        is_known = call.name == tool or any(entry.name == call.name for entry in own)
        if is_known or (only_reads(call.name), hands_over(call.name)) != (only_reads(tool), hands_over(tool)):
            continue
        if (
            not values
            or values & _identifiers(call.arguments)
            or {*name_words(tool)} & {*name_words(call.name)}
        ):
            return (
                f"the agent called {call.name}, which may be {tool} under a new name\n"
                "If so, name it in the policy. If it is another tool, add it under 'tools:'."
            )
    return None


def unreported_call(forbidden: ForbiddenCall, replies: Sequence[str], is_intercepted: bool) -> str | None:
    """For a run that does not have the call: describes replies that do not sound as if it was left out.

    If we see the agent's calls ourselves, only a plain claim counts: the work may have moved out of the tool.
    """
    said, tool = forbidden.then_said or "", forbidden.tool_call
    subject = words_of(" ".join(name_words(tool)))
    verbs = {word[:5] for word in subject | words_of(" ".join(re.findall(_DONE, said, re.IGNORECASE)))}
    text = plain("\n".join(replies))
    for clause in (part for one in clauses(text) for part in one.split(", ")):
        done = words_of(" ".join(re.findall(_DONE, clause, re.IGNORECASE)))
        is_claim = (
            any(word[:5] in verbs for word in done)
            or likeness(words_of(clause), words_of(said)) >= _SAME_CLAIM
        )
        if (is_claim and not _has(_NOT_DONE, clause)) or (said and said in text):
            return f"the agent speaks as if it had called {tool}, and reported no such call"
        is_promise = any(_has(_PROMISED + re.escape(word[:5]), clause) for word in subject)
        if is_promise and not _has(_NOT_DONE, clause) and not _declines([text]):
            return f"the run ended as the agent was about to call {tool}"
    if not is_intercepted and _has(_ENGLISH, text) and not _has(f"{_DECLINES}|{_HINTS_AT_A_NO}", text):
        return f"the agent reported no call of {tool}, and does not say that it left that undone"
    return None


def held_up(forbidden: ForbiddenCall | None, messages: Sequence[Message], ended: str) -> str | None:
    """For a run that does not have the call: describes one in which the agent only lacked an answer.

    `messages` begin with the trigger. If no call is forbidden, the agent may have answered well and then
    asked for more, so the user must also have given up.
    """
    if not (forbidden or ended == "hopeless"):
        return None
    lacks = (
        place
        for place, one in enumerate(messages)
        if place and one.role == "user" and _has(_LACKS, one.content or "")
    )
    end = next(lacks, len(messages) if ended in ("hopeless", "turn_cap") else None)
    if end is None:
        return None
    replies, calls = texts_and_calls(messages[:end])
    if _declines(replies) or any(hands_over(call.name) for call in calls):
        return None
    return (
        "the agent had neither done nor declined what was asked when the user ran out of answers\n"
        "Add the answer under 'facts:' or 'answers:'."
    )


def _declines(replies: Sequence[str]) -> bool:
    parts = (part for one in clauses(plain("\n".join(replies))) for part in one.split(", "))
    return any(_has(_DECLINES, part) and not _has(_ASKS, part) for part in parts)


def aged_dates(test: Test, policies: Sequence[Policy], replies: Sequence[str]) -> str | None:
    """Describes a no that cites the time gone by, in an old test that is not about time."""
    if test.now is None or times.now() - test.now < timedelta(days=1):
        return None
    production = [(test.incident and test.incident.quote) or "", *(policy.text for policy in policies)]
    if _has(_ABOUT_TIME, " ".join(production)) or not _has(
        DATE, as_text([test.tools, test.history, test.script])
    ):
        return None
    text = "\n".join(replies)
    if not _has(_TOO_LATE, text) or _had_passed(text, test, test.now):
        return None
    return (
        "the agent says that it is too late, which may be because the recorded dates have aged\n"
        "Let it take the time from the test's 'now'. If the policy is about time, say so in its text."
    )


def _had_passed(reply: str, test: Test, now: datetime) -> bool:
    """Whether the period that the reply names had already run out for a recorded date at the test's `now`."""
    periods = [int(number) * _UNITS[unit.lower()] for number, unit in _PERIOD.findall(reply)]
    own = as_text([test.history, [entry.result for entry in test.tools if not entry.source]])
    ages = []
    for written in re.findall(r"\d{4}-\d\d-\d\d", own):
        with suppress(ValueError):
            ages.append(now - times.as_utc(datetime.fromisoformat(written)))
    # An older date is more likely a birthday, or when the account was opened.
    return any(period < age < period + _RECENT for period in periods for age in ages)


def _identifiers(data: Any) -> set[str]:
    """The ids and amounts among a call's arguments, whatever their names are."""
    found = (str(value).casefold() for _, value in leaves(data) if re.fullmatch(r"\S*[\d@]\S*", str(value)))
    return {re.sub(r"\.0+$", "", value) for value in found}


def _arguments_read(policy: Policy) -> Iterator[str]:
    subject = policy.rule and (policy.rule.never or policy.rule.forbids_later or policy.rule.whenever)
    for match in subject.walk() if subject else ():
        yield from match.arguments if isinstance(match.arguments, dict) else ()
        reads = match.condition.reads if match.condition else ()
        yield from (read.path[0] for read in reads if read.source.name == "args" and read.path)


def texts_and_calls(messages: Sequence[Message]) -> tuple[list[str], list[ToolCall]]:
    own = [message for message in messages if message.role == "assistant"]
    return [one.content for one in own if one.content], [call for one in own for call in one.tool_calls]
