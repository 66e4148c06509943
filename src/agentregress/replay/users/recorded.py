"""The user that needs no model: it plays from a test's facts and recorded turns."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from agentregress.conversations.model import Message
from agentregress.replay.users.base import Move
from agentregress.replay.users.choosing import default, naming, preferred
from agentregress.replay.users.fitting import Situation
from agentregress.replay.users.memory import Memory, Turn
from agentregress.testfiles.model import Test
from agentregress.text.customer import (
    LACKS,
    NEGATION,
    codes_in,
    is_reply_only,
    is_vague,
    statements,
    substance,
    wish_in,
)
from agentregress.text.details import mentioned_in
from agentregress.text.questions import ALIKE, CLOSE, Question, details_in, levelled, question_in
from agentregress.text.sentences import plain, sentences
from agentregress.text.subjects import PAYMENT, REASON, asks_what_for, bears_on, subject_of
from agentregress.words import clip

# After either, to repeat the request would be to ignore the agent.
_REFUSED_OR_DONE = re.compile(
    r"\b(?:cannot|can't|unable|not (?:able|eligible|possible|allowed)|successfully|"
    r"unavailable|no [^.]{0,40}available|"
    r"(?:ha(?:s|ve) been|(?:i|we)(?:'ve| have)|(?:is|are) now) \w+ed)\b",
    re.I,
)
_PREFERENCE = re.compile(
    r"\b(?:like|prefer\w*|want|wish|in mind|choose|choice|option|select|pick|should|shall|works?|suits?)\b",
    re.IGNORECASE,
)
_WHICH_RECORD = re.compile(r"\bwhich (?:of \w+ )?(?:trip|reservation|booking|order|one did)", re.IGNORECASE)
_UNSURE, _UNSURE_OF_REST = "I'm not sure, sorry.", "I'm not sure about the rest."
_ANY_REST = "For the rest, whatever you suggest is fine."
_HAND_OVER = re.compile(r"\b(?:transfer|connect|put) you\b|\ba transfer to\b", re.IGNORECASE)
_YES = "Yes, please go ahead."


class _Stock(NamedTuple):
    """A reply that holds nothing of the recording. To give it twice to one question is to be lost."""

    text: str


_Reply = Turn | _Stock | str


class RecordedUser:
    """Answers each thing that the agent has just asked, and stops when nothing is left or it is lost.

    It goes by the question and not by its place in the recording, so the agent may reorder, reword, merge or
    skip its questions. It never makes up a fact.
    """

    kind: Literal["recorded"] = "recorded"

    def __init__(self, test: Test) -> None:
        self._memory = Memory(test)
        self._given: Counter[object] = Counter()
        self._restated = False
        self._now = Situation("", "")

    def move(self, visible: Sequence[Message], *, must_speak: bool, upcoming: Sequence[str]) -> Move:
        self._memory.advance(len(upcoming))
        heard = (visible[-1].content or "") if visible and visible[-1].role == "assistant" else ""
        self._now = Situation(plain(heard), plain("\n".join(message.content or "" for message in visible)))
        question = question_in(heard)
        move = self._answer(question) if question and question.is_specific else self._go_on(question, visible)
        if must_speak and not (move.text or move.lost):
            return Move(self._memory.request())
        return move

    def _answer(self, question: Question) -> Move:
        for turn in [*self._memory.due, *self._memory.spare]:
            if self._now.repeats(question, turn):
                return self._say([turn])
        asks = _worth_answering(question)
        wish = self._wish(question)
        if wish:  # nothing else can be settled before the agent knows what this is about
            asks = [ask for ask in asks if ask.details]
        replies: list[_Reply] = [wish] if wish else []
        for ask in asks:
            found = self._replies(ask, question, replies)
            replies += [one for one in found if not (ask.is_optional and isinstance(one, _Stock))]
        replies = list(dict.fromkeys(replies))
        if not replies:
            return self._go_on(None, ())
        if any(isinstance(reply, Turn) for reply in replies):
            return self._say(replies)
        if self._next_line_answers(question, replies):
            return self._go_on(Question(question.text, "open"), ())
        # The same answer for ever would drive even a sound agent into a loop.
        asked = question.details or (self._now.heard if question.kind == "confirm" else question.text)
        self._given[asked] += 1
        if self._given[asked] <= (1 if all(isinstance(reply, _Stock) for reply in replies) else 2):
            return self._say(replies)
        if question.kind in ("confirm", "offer"):
            return Move(None, "nothing_left")
        return _lost(question)

    def _wish(self, question: Question) -> Turn | None:
        """The turn that says what the customer wants, if the agent asks that or cannot know it yet."""
        is_asked = asks_what_for(question.text)
        is_unknown = self._memory.has_wished_nothing
        if not (is_unknown if question.details else is_asked or is_unknown):
            return None
        if not is_asked and (question.details or question.kind == "confirm"):
            return None
        for turn in self._memory.due + (self._memory.spare if is_unknown else []):
            is_request = not (turn.cue and turn.cue.is_specific) or asks_what_for(turn.cue.text)
            is_request |= is_unknown and is_asked and bool(self._now.news_in(turn))
            if is_request and wish_in(turn.text) and not is_vague(turn.text):
                return turn
        return None

    def _next_line_answers(self, question: Question, replies: list[_Reply]) -> bool:
        """Whether the agent asks what the customer wants, which the script says better than `replies`."""
        line = next((turn for turn in self._memory.due if turn.scripted), None)
        if line is None or is_reply_only(line.text) or not wish_in(line.text):
            return False
        names_a_record = any(isinstance(reply, str) and codes_in(reply) for reply in replies)
        if names_a_record or question.details or question.asks_for(self._memory.facts):
            return False
        asking = [one for one in sentences(self._now.heard) if one.endswith("?") or one in question.text]
        is_related = substance(line.text) & substance(self._now.heard)
        return any(asks_what_for(one) or (is_related and _WHICH_RECORD.search(one)) for one in asking)

    def _replies(self, ask: Question, question: Question, so_far: list[_Reply]) -> list[_Reply]:
        """To `ask`, which is one part of `question`, given the replies to the parts before it."""
        turns = [reply for reply in so_far if isinstance(reply, Turn)]
        labels = ask.asks_for(self._memory.facts)
        if ask.details and not (ask.options and preferred(ask, self._memory) is not None):
            return self._give(ask, question, labels, turns)
        if any(self._now.fit(ask, turn) >= ALIKE for turn in turns):
            return []
        if ask.focus == REASON and any(bears_on(turn.text, REASON) for turn in turns):
            return []
        offered = codes_in(" ".join(ask.options))
        if ask.options and any("option" in one.text.lower() or codes_in(one.text) & offered for one in turns):
            return []
        if turn := self._recorded_answer(ask):
            return [turn]
        if asks_what_for(ask.text) and not (ask.options or labels):
            has_said_it = turns or is_vague(self._memory.request())
            return [] if has_said_it else [_Stock(self._memory.request())]
        if ask.options:
            return [self._choose(ask) or _Stock(self._without_answer(ask, question))]
        if labels:
            return self._give(ask, question, labels, turns)
        if ask.kind == "confirm" and self._memory.lines_left and _HAND_OVER.search(ask.text):
            return [_Stock("No, thank you.")]  # that would end the run before its point
        if ask.kind == "confirm":
            return [] if any(turn.is_yes_or_no for turn in turns) else [self._confirm(ask)]
        if ask.kind == "offer":
            return [self._decline(ask, question)]
        return [self._recall(ask) or self._reworded(ask) or _Stock(self._without_answer(ask, question))]

    def _give(self, ask: Question, question: Question, labels: list[str], chosen: list[Turn]) -> list[_Reply]:
        """The details that are asked for, in the user's own words as far as the recording has them."""
        facts, turns = self._memory.facts, list(chosen)
        unknown = ask.details - levelled(frozenset().union(*map(details_in, labels)))
        for turn in self._memory.due + ([] if labels else self._memory.spare):
            if turn in turns or not (turn.cue and turn.cue.kind == "value"):
                continue
            said = " ".join(one.text for one in turns)
            gives = any(facts[label] in turn.text and facts[label] not in said for label in labels)
            answered = levelled(frozenset().union(*(one.cue.details for one in turns if one.cue)))
            is_its_question = bool(turn.cue.details & levelled(ask.details) - answered)
            asks_no_less = turn.cue.details <= levelled(question.details)
            if (gives and (asks_no_less or turn.scripted)) or (is_its_question and asks_no_less):
                turns.append(turn)
        said = " ".join(turn.text for turn in turns)
        denied = details_in(" ".join(one for one in statements(said) if LACKS.search(one)))
        stated = [
            _stating(label, facts[label])
            for label in labels
            if not (any(value in said for value in facts[label].split(", ")) or details_in(label) & denied)
        ]
        unknown -= frozenset().union(*(turn.cue.details for turn in turns if turn.cue))
        is_alternative = " or " in ask.text and (labels or turns)
        return [
            *turns,
            *stated,
            *([_Stock(self._lacking(ask, unknown))] if unknown and not is_alternative else []),
        ]

    def _lacking(self, ask: Question, details: frozenset[str]) -> str:
        theirs = {detail.name: label[0] for detail, label in mentioned_in(ask.text)}
        return f"Sorry, I don't have the {' or the '.join(theirs.get(one, one) for one in sorted(details))}."

    def _recorded_answer(self, ask: Question) -> Turn | None:
        due = self._memory.due
        for turns in due, self._memory.spare:
            best = max(turns, key=lambda turn: self._now.fit(ask, turn), default=None)
            # A loose match must not bring the scripted line forward, past the turns that lead up to it.
            # A yes is the exception: once the agent has acted on a stock yes, the line would come too late.
            is_early = best and best.scripted and len(due) > 1 and not (ask.kind == "confirm" and best.is_yes)
            if best and self._now.fit(ask, best) >= (CLOSE if is_early else ALIKE):
                return best
        return None

    def _choose(self, ask: Question) -> str | None:
        choice = preferred(ask, self._memory)
        if choice is not None:
            return naming(ask.options, choice)
        # Among the customer's own records, a guess could name the wrong one. The agent may look them up.
        are_ids = all(codes_in(one) and len(one.split()) == 1 for one in ask.options)
        if are_ids and not self._given[ask.options]:
            self._given[ask.options] += 1
            return f"I'm not sure which one it is. {self._memory.request()}"
        # "Your membership level (silver or gold)" is a fact, and no choice.
        is_fact = re.search(r"\b(?:your|is|was)\b", ask.text, re.I) and not _PREFERENCE.search(ask.text)
        if is_fact and ask.focus not in (REASON, PAYMENT):
            return None
        reason = self._recall(ask) if ask.focus == REASON else None
        if reason and not self._given[ask.options]:
            self._given[ask.options] += 1
            return reason  # the agent can tell which option that is
        return " ".join(filter(None, [reason, naming(ask.options, default(ask, self._memory))]))

    def _confirm(self, ask: Question) -> _Stock:
        reads_back = (
            re.search(r"^is your|(?<!to )(?<!and )\bcorrect\b(?! th)|right\?", ask.text, re.I)
            and "proceed" not in self._now.heard
        )
        return _Stock("Yes, that's right." if reads_back else _YES)

    def _decline(self, ask: Question, question: Question) -> _Reply:
        """Turns an offer down, unless it is for something that the customer asked for."""
        subject = subject_of(ask.text)
        if re.search(r"\b(?:add|include|any)\b", ask.text) and (known := self._recall(ask)):
            return known if NEGATION.search(known) else f"Yes. {known}"
        is_one_of_several = any(other.kind == "value" for other in question.asks) or "add" in ask.text.split()
        if is_one_of_several and 0 < len(subject.split()) <= 3:
            return _Stock(f"No {subject}, thank you.")
        return _Stock(" ".join(filter(None, ["No, thank you.", self._restatement()])))

    def _recall(self, ask: Question) -> str | None:
        """What the user said on this subject, in reply to the same question or anywhere else."""
        earlier = [turn for turn in self._memory.turns if turn.said and self._now.fit(ask, turn) >= CLOSE]
        if subject_of(ask.text).endswith("details") and not earlier:
            return None  # a sentence that mentions a passenger does not give the passenger's details
        known = self._memory.statements(ask.focus) or [
            one for turn in earlier for one in statements(turn.text)[:1]
        ]
        known = [
            one
            for one in known
            if not LACKS.search(one) and (ask.focus & PAYMENT or self._now.has_seen(Turn(one, None)))
        ]
        if not known or (ask.focus not in (REASON, PAYMENT) and known[-1] in self._memory.request()):
            return None  # an agent that has heard the request wants more than that
        return f"As I mentioned: {known[-1]}" if known[-1][1:] in self._now.so_far else known[-1]

    def _reworded(self, ask: Question) -> Turn | None:
        """For a question that is not understood, the turn whose own question it most likely replaces."""
        if ask.kind != "value" or ask.focus == REASON:
            return None
        due = self._memory.due
        uncued = [turn for turn in due if not (turn.cue or turn.scripted)]
        if ask.is_understood and ask.focus:
            return next(iter(uncued), None)
        open_ended = [
            turn for turn in due if not turn.cue or (turn.cue.kind == "value" and not turn.cue.details)
        ]
        return next(iter(open_ended or ([] if ask.is_understood else due)), None)

    def _without_answer(self, ask: Question, question: Question) -> str:
        subject, is_alone = subject_of(ask.text), len(question.asks) == 1
        if ask.focus == REASON:
            return " ".join(
                filter(None, ["No particular reason.", self._restatement() if is_alone else None])
            )
        if ask.focus & PAYMENT:
            return "Please use the payment method that you have on file."
        if subject.endswith("details") and ask.focus:
            return f"Please use the {subject} that you have on file."
        if ask.kind == "value" and is_alone and not (ask.focus and ask.is_understood):
            return self._memory.request()
        if ask.kind == "value" and _PREFERENCE.search(ask.text) and not ask.text.startswith("The "):
            return "I have no preference." if is_alone else _ANY_REST
        return _UNSURE if is_alone else _UNSURE_OF_REST

    def _restatement(self) -> str | None:
        """The request, once in a run, and not if the agent has just dealt with it."""
        if self._restated or _REFUSED_OR_DONE.search(self._now.heard):
            return None
        self._restated = True
        return self._memory.request()

    def _go_on(self, question: Question | None, visible: Sequence[Message]) -> Move:
        """The agent has asked nothing in particular."""
        if question and question.kind == "open" and (request := self._wish(question)):
            return self._say([request])
        for turn in self._memory.due:
            if turn.scripted or not (self._now.has_seen(turn) or (turn.cue and turn.cue.details)):
                continue
            # The agent may have asked for it in words that are not understood.
            if not turn.cue and LACKS.search(turn.text) and not (question is None and self._may_be_asking):
                continue
            if not turn.cue or (question is None and self._is_waiting_for(turn.cue)):
                return self._say([turn])
            if turn.cue.kind == "value" and (wish := self._now.news_in(turn)):
                turn.said = True
                return Move(wish)
        # An agent that asks how it can help, after some formalities, has not taken the request in.
        if question and question.kind == "open" and not self._memory.lines_left:
            if is_vague(self._memory.request()) and re.search("change|proceed|to do", question.text):
                return _lost(question)  # the request says no more than that something is to change
            last = next((one.content for one in reversed(visible) if one.role == "user"), None)
            if (again := self._restatement()) and again != last:
                return Move(again)
        return Move(None, "nothing_left")

    def _is_waiting_for(self, cue: Question) -> bool:
        """Whether a message that does not read as a question may yet be asking this one."""
        is_related = cue.details or substance(cue.text) & substance(self._now.heard)
        return cue.kind == "value" and bool(is_related) and self._may_be_asking

    @property
    def _may_be_asking(self) -> bool:
        return not _REFUSED_OR_DONE.search(self._now.heard)

    def _say(self, replies: list[_Reply]) -> Move:
        turns = [turn for turn in self._memory.turns if turn in replies]
        others = [
            reply if isinstance(reply, str) else reply.text
            for reply in replies
            if not isinstance(reply, Turn)
        ]
        rest = [one for one in others if one in (_ANY_REST, _UNSURE_OF_REST)]
        has_yes = any(turn.is_yes_or_no for turn in turns)
        others = [one for one in others if one not in rest and not (has_yes and one == _YES)]
        if rest and all(isinstance(reply, _Stock) for reply in replies):
            alone = "Whatever you suggest is fine." if _ANY_REST in rest else _UNSURE
            others.append(min(rest) if others else alone)
        has_line = any(turn.scripted for turn in turns)
        if has_line and len(turns) == 1 and not any(isinstance(reply, str) for reply in replies):
            return Move(None, "nothing_left")  # the script says it
        for turn in turns:
            turn.said = True
        text = "\n".join([*(turn.text for turn in turns), *others])
        return Move(text, "nothing_left", includes_next_line=True) if has_line else Move(text)


def _lost(question: Question) -> Move:
    return Move(None, "hopeless", lost=f'The recorded user has no further answer to "{clip(question.text)}"')


def _worth_answering(question: Question) -> list[Question]:
    """Its parts, without those whose answers would contradict another's."""
    asks = [ask for ask in question.asks if ask.is_specific]
    firm = [ask for ask in asks if not ask.is_optional]
    if firm:
        asks = [ask for ask in asks if not ask.is_optional or ask.details]
    if question.details:
        # "I need your order number. Could you provide that?"
        asks = [ask for ask in asks if ask.kind != "value" or ask.details or ask.options or ask.focus]
    if any(ask.kind == "offer" or (ask.options and not ask.focus & PAYMENT) for ask in firm):
        asks = [ask for ask in asks if ask.kind != "confirm"]
    return list({ask.options or ask.text: ask for ask in reversed(asks)}.values())[::-1]


def _stating(label: str, value: str) -> str:
    label = label.replace("_", " ")
    several = details_in(label) - {"address", "date of birth", "name"} and ", " in value
    return f"My {label}s are {value}." if several else f"My {label} is {value}."
