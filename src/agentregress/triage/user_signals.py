"""Signals in what the user says and does. The patterns are English."""

import re
from collections.abc import Iterator

from agentregress.text.questions import question_in
from agentregress.text.sentences import sentence_at
from agentregress.triage.batch import Batch, Finding, times

_CORRECTION = [
    r"\b(that|this)('s| is| was) (not (right|correct|true|what)|wrong|incorrect)",
    r"\b(that|this) (isn't|doesn't (seem|sound|look)) (right|correct|what)",
    r"\bI('ve)? (already|just) (told|said|gave|given|provided|mentioned)|\b(as|like) I (said|told)",
    r"\bI (told you|meant)\b|\bno,? I (said|asked)|\bI (didn't|did not|never) (ask|say|agree|request)",
    r"\byou('re| are) (wrong|mistaken|not listening)|\byou (misunderstood|forgot|missed|made a mistake)",
    r"\byou (didn't|did not|haven't) (answer|understand|read|listen)",
    r"\b(you|that's|that is|this is) ([a-z']+ ){0,2}the wrong\b|^I said\b|^no[,.!] [^.?!]{1,40}, not\b",
]
_OWN_SLIP = r"\b(oops|my (mistake|bad|fault))\b|\b(sorry|apologi[a-z]+)\W+I meant"
_STUCK = [
    r"\bstill (not|no|[a-z]+n't|cannot|unable|broken|fail[a-z]*|the same)\b",
    r"\b(that|it|this) (didn't|did not) (work|help|fix)|\bsame (error|problem|issue)\b",
]
_FRUSTRATION = [
    r"frustrat|disappoint|\b(annoy|upset|angry|furious|fed up|unacceptable|ridiculous|useless|unhelpful)",
    r"\bwast(e of|ing) (my )?time|\bwhat the (hell|f)|\bwtf\b",
    r"\b(real|actual|live) (person|human)\b",
]
_CALM = r"(\bnot|n't|\bnever) ([a-z]+ )?(frustrat|disappoint|annoy|upset|angry)|\bupset stomach|stomach upset"
_ASKS_LEAVE = re.compile(r"\b(?:proceed|go ahead|confirm|are you sure)\b", re.IGNORECASE)
_ENDING = 300  # characters
_LEAST_WORDS = 3  # "Yes, go ahead" is said twice in any good conversation
_SAME = 0.75  # the share of their words that two messages have in common
_RECENT = 6  # turns that a message is compared with


def bad_feedback(batch: Batch) -> Iterator[Finding]:
    """A rating belongs to no turn, so the agent's last reply is cited, or else the last event with text."""
    for number, conversation in enumerate(batch.conversations):
        if rating := next((one for one in conversation.feedback if one.is_negative), None):
            rows = (batch.last_reply(number), *reversed(batch.events.span(number)))
            row = next((row for row in rows if row is not None and batch[row].text.strip()), None)
            comment = f": {rating.comment}" if rating.comment else ""
            if row is not None:
                yield Finding(row, f"Rated badly ({rating.name} = {rating.value}){comment}")


def user_corrects(batch: Batch) -> Iterator[Finding]:
    return batch.user_replies(_CORRECTION, "User corrected the agent", _OWN_SLIP)


def user_stuck(batch: Batch) -> Iterator[Finding]:
    return batch.user_replies(_STUCK, "User said that the problem remains")


def user_frustrated(batch: Batch) -> Iterator[Finding]:
    return batch.user_replies(_FRUSTRATION, "User showed frustration", _CALM)


def user_repeats(batch: Batch) -> Iterator[Finding]:
    """The same words about another id or number are a new request."""
    for rows in batch.user_turns.values():
        said = [(row, words) for row in rows if len(words := batch.user_words[row]) >= _LEAST_WORDS]
        repeats = []
        for place, (row, words) in enumerate(said):
            for earlier, before in said[max(0, place - _RECENT) : place]:
                is_alike = 2 * len(words & before) >= _SAME * (len(words) + len(before))
                if is_alike and not (_has_number(words - before) and _has_number(before - words)):
                    repeats.append((row, batch[earlier].turn))
                    break
        for row, turn in repeats[:1]:
            yield Finding(row, f"User repeated turn {turn}{times(len(repeats))}")


def _has_number(words: set[bytes]) -> bool:
    return any(word[-1:].isdigit() for word in words)


def user_left(batch: Batch) -> Iterator[Finding]:
    """The conversation ends as the agent asks for a value, or for leave to act. An offer does not count."""
    for number in batch.user_turns:
        row = batch.events.span(number)[-1]
        text = batch[row].text.rstrip()
        end = text[-_ENDING:].lower()
        may_ask = batch[row].kind == "assistant" and ("?" in end or "please" in end) and " else" not in end
        asked = question_in(text) if may_ask and not batch.conversations[number].incomplete else None
        if asked and ((asked.kind == "value" and asked.is_understood) or _ASKS_LEAVE.search(asked.text)):
            quote = sentence_at(text, text.rindex("?") if "?" in end else len(text) - 1)
            yield Finding(row, "User left without answering the agent", quote=quote)
