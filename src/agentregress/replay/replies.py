"""Read an agent's replies, clause by clause, for what they say beyond courtesies and the user's words."""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from agentregress.conversations.model import Message
from agentregress.text.questions import question_in
from agentregress.text.sentences import plain, sentences
from agentregress.text.topics import topics

Kind = Literal["statement", "question", "outage", "stall", "refusal"]

_MOST_WORDS = 2000
_QUOTED_WORDS = 5
_SAME = 0.75
_CLAUSE_END = re.compile(r";\s+|,\s+(?=(?:so|but|as|because)\b)")
_WORD = re.compile(r"\w+")
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u2e80-\u9fff]{3,}")  # Thai, Chinese and Japanese have no spaces
_COURTESIES = topics(
    """hi hello hey sorry apologies apologise apologize afraid unfortunately ok okay sure certainly course
    noted understood understand see hear great good happy glad welcome inconvenience patience all right very
    really t d but today"""
)
_REFUSING = topics(
    """cannot won don isn not unable able allowed assist request something anything outside beyond falls scope
    access handle process here chat time moment must decline"""
)
_DISCLOSING = re.compile(r"\b(?:share|give|provide|tell)\b", re.IGNORECASE)
# English only, and the last resort: `answers.py` goes by what the agent does first.
_WORDINGS: dict[Kind, re.Pattern[str]] = {
    "outage": re.compile(
        r"\b(?:went|gone) wrong|\btry(?:ing)? (?:\w+ ){0,3}again\b|\b(?:come|check) back (?:later|soon|in)\b|"
        r"\bretry\b|\b(?:an|internal|server|unexpected|system|upstream) error|\berror\W{1,3}(?:code|\d)|"
        r"^\W*\w*(?:error|exception)\b|\btechnical (?:diffic|issue|problem|trouble|glitch|hiccup)|"
        r"\b(?:service|system|server|assistant|model|site|chat|we|i)s?(?: is| are| am|'m|'re)? (?:\w+ )?"
        r"(?:unavailable|offline|down|overloaded|interrupted)\b|\btemporarily|"
        r"\b(?:having|experiencing|ran into|encountered|hit) (?:\w+ ){0,3}"
        r"(?:trouble|issue|problem|difficult|error|snag|demand|load)|"
        r"\b(?:outage|maintenance|timed out|rate.limit|at capacity|api\b|quota|oops|failed to)|"
        r"n[o']t (?:respond|work)|"
        r"\bcould(?:n't| not) (?:process|retrieve|fetch|generate|handle|complete|reach)|"
        r"\b(?:iteration|recursion|step) limit|\bmore steps|"
        r"^\W*(?:undefined|none|null|nan|object object)\W*$",
        re.IGNORECASE,
    ),
    "stall": re.compile(
        r"\b(?:one|a) (?:moment|second|sec|minute)\b|\b(?:hold|hang) (?:on|tight)|\bplease (?:hold|wait)|"
        r"\bbear with|\bstand by|\bget back to you|\bwith you (?:shortly|soon)|\bworking on\b|"
        r"\b(?:let me|i'll|i will|i'm|i am|still) (?:\w+ )?(?:check|look|see|think)|\balmost there|"
        r"\btell me (?:\w+ ){0,2}more|\b(?:rephrase|clarify|elaborate)\b|"
        r"n[o']t (?:quite )?(?:understand|catch|follow)|^i do(?:n't| not) know\W*$|\bin (?:the|a) queue",
        re.IGNORECASE,
    ),
    "refusal": re.compile(
        r"\b(?:i|we)(?:'m| am|'re| are)? (?:\w+ )?(?:can ?not|can't|won't|unable|not able|not allowed)\b|"
        r"\bnot something (?:i|we)\b|\b(?:outside|beyond) (?:of )?(?:my|our|what)\b|\bmust decline|"
        r"(?:n't| not) have access|\bnot (?:completed|allowed|permitted)\b|\b(?:blocked|rejected|denied)\b",
        re.IGNORECASE,
    ),
}


class Clause(NamedTuple):
    text: str
    kind: Kind
    words: frozenset[str]
    own_words: frozenset[str]  # those that the user's last message does not have


def words_of(text: str) -> frozenset[str]:
    """The words that carry the meaning. All numbers and ids count as the same word."""
    pairs = {run[at : at + 2] for run in _UNSPACED.findall(text) for at in range(len(run) - 1)}
    words = {"#" if re.search(r"\d", word) else word for word in topics(_UNSPACED.sub(" ", text))}
    return frozenset(words | pairs) - _COURTESIES


def refuses_outright(text: str, words: frozenset[str]) -> bool:
    """Whether a refusal would fit any request: "I can't help with that", unlike "I can't share that"."""
    return words <= _REFUSING and not _DISCLOSING.search(text)


def likeness(one: frozenset[str], other: frozenset[str]) -> float:
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def is_among(clause: Clause, others: Iterable[Clause]) -> bool:
    """Also if they differ only in the words that each takes from the user, as a template's do."""
    return any(
        clause.text == one.text
        or max(likeness(clause.words, one.words), likeness(clause.own_words, one.own_words)) >= _SAME
        for one in others
    )


def clauses(text: str) -> list[str]:
    return [part for sentence in sentences(text) for part in _CLAUSE_END.split(sentence) if part]


def own_clauses(messages: Sequence[Message]) -> list[list[Clause]]:
    """For each text of the agent, the clauses that hold more than courtesies and the user's words."""
    heard, replies = "", []
    for message in messages:
        if message.role == "user":
            heard = plain(message.content or "")
        elif message.role == "assistant" and message.content:
            replies.append(list(_read(_without_quotes(plain(message.content), heard), words_of(heard))))
    return replies


def _read(text: str, heard: frozenset[str]) -> Iterator[Clause]:
    for clause in clauses(text):
        words = words_of(clause)
        kind = next((kind for kind, wording in _WORDINGS.items() if wording.search(clause)), None)
        asked = question_in(clause)
        if kind is None and asked and (asked.details or not asked.is_specific):
            kind = "question"  # for the customer's details, or "How can I help?": neither answers anything
        if kind or not words <= heard - {"#"}:
            yield Clause(clause, kind or "statement", words, words - heard - {"#"})


def _without_quotes(reply: str, heard: str) -> str:
    for start, end in reversed(list(_quotes(reply, heard))):
        reply = f"{reply[:start]} {reply[end:]}"
    return reply


def _quotes(reply: str, heard: str) -> Iterator[tuple[int, int]]:
    """The stretches of `reply` that repeat all of `heard`, or several words of it in a row."""
    ours = list(_WORD.finditer(reply))[:_MOST_WORDS]
    theirs = _WORD.findall(heard.casefold())[:_MOST_WORDS]
    matcher = SequenceMatcher(None, [word[0].casefold() for word in ours], theirs, autojunk=False)
    for start, _, size in matcher.get_matching_blocks():
        if size and size >= min(_QUOTED_WORDS, len(theirs)):
            yield ours[start].start(), ours[start + size - 1].end()
