"""Whether a recorded turn still makes sense as the reply to what the agent has just said."""

from dataclasses import dataclass
from functools import cached_property

from agentregress.replay.users.memory import Turn
from agentregress.text.customer import BY_NUMBER, LACKS, NO, YES, codes_in, substance, wish_in
from agentregress.text.questions import ALIKE, Question
from agentregress.text.sentences import plain, sentences
from agentregress.text.subjects import bears_on


@dataclass(frozen=True)
class Situation:
    """`heard` is the agent's last message, and `so_far` the text of the whole conversation."""

    heard: str
    so_far: str

    def repeats(self, question: Question, turn: Turn) -> bool:
        """Whether `question` is, word for word, the one that `turn` answered, and about the same thing."""
        if turn.cue is None or turn.cue.text != question.text:
            return False
        # "Shall I go ahead?" may be asked about anything.
        is_telling = question.kind == "value" or len(substance(question.text)) >= 3
        is_telling |= turn.lines_after is not None and not YES.match(turn.text)
        return turn.scripted or is_telling or (self.has_seen(turn) and self._is_about_this(turn, 1 / 3))

    def fit(self, ask: Question, turn: Turn) -> float:
        """How well `turn` answers one thing that is asked, on the scale of `Question.likeness`."""
        if turn.cue is None:
            return 0.0
        fit = max(_likeness(ask, cue) for cue in turn.cue.asks or [turn.cue])
        if ask.kind in ("confirm", "offer"):
            ours, theirs = substance(ask.text), substance(turn.cue.text)
            is_unrelated = ours and theirs and not ours & theirs and substance(turn.text)
            if is_unrelated and ask.kind == "confirm" and not turn.scripted:
                return 0.0
            return (
                fit
                if self.has_seen(turn) and self._is_about_this(turn, 0.2 if turn.scripted else 0.75)
                else 0.0
            )
        if ask.options:
            picks_one = any(substance(option) & substance(turn.text) for option in ask.options)
            return fit if picks_one and self.has_seen(turn) else 0.0
        # A turn that answered several things, or changed the subject, may say nothing on this one.
        is_direct = len(turn.cue.asks) == 1 and len(turn.text.split()) <= 12
        is_on_topic = turn.scripted or is_direct or bears_on(turn.text, ask.focus)
        return fit if is_on_topic and (is_direct or self.has_seen(turn)) else 0.0

    def news_in(self, turn: Turn) -> str | None:
        """The wish in an answer whose question was skipped, if it brings up something of its own."""
        wish = wish_in(turn.text)
        if not wish or turn.is_yes or LACKS.search(turn.text) or BY_NUMBER.search(wish):
            return None
        matter = substance(wish)
        known = substance(self.so_far) | substance(turn.cue.text if turn.cue else "")
        return wish if 2 * len(matter - known) > len(matter) else None

    def has_seen(self, turn: Turn) -> bool:
        """Whether every id and amount in `turn` has come up in this conversation."""
        return codes_in(turn.text) <= self._codes

    def _is_about_this(self, turn: Turn, share: float) -> bool:
        """Whether at least `share` of what `turn` agrees to, or turns down, is in the agent's message."""
        [first, *_] = sentences(plain(turn.text)) or [""]
        asked = substance(turn.cue.text) if turn.cue else frozenset()
        if YES.match(first):
            matter = substance(first if turn.scripted else turn.text)
        elif NO.match(first) and turn.cue and turn.cue.kind == "offer":
            return True
        elif not (asked or turn.scripted):
            return False
        else:
            matter = asked | substance(turn.text) if turn.scripted else asked
        return len(matter & substance(self.heard)) >= share * len(matter)

    @cached_property
    def _codes(self) -> set[str]:
        return codes_in(self.so_far)


def _likeness(ask: Question, cue: Question) -> float:
    fit = ask.likeness(cue)
    if (
        ask.kind != "value"
        or cue.kind != "value"
        or ask.details
        or cue.details
        or not (ask.focus and cue.focus)
    ):
        return fit
    # Two long questions share many words, whatever they ask for.
    shared = len(ask.focus & cue.focus) / min(len(ask.focus), len(cue.focus))
    return max(fit, 0.8 * shared, ALIKE) if shared else min(fit, 0.0 if fit < 0.7 else fit)
