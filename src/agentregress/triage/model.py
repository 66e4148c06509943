"""Signals, and the conversations that show them."""

import msgspec

# These make a failure likelier, so they count in the score, but most good conversations show them too.
ROUTINE = frozenset({"write_made", "long_conversation"})

Cause = tuple[str, str | None]  # a signal's name and tool


class Signal(msgspec.Struct, gc=False):
    """One sign of trouble. `evidence` stands word for word in `turn`: in its text, or in a call it makes."""

    name: str
    turn: int
    evidence: str
    explanation: str
    weight: float
    tool: str | None = None


class Suspect(msgspec.Struct, gc=False):
    """A conversation's signals, the weightiest first. `score` runs from 0 to 1, and is not a probability."""

    id: str
    score: float
    signals: list[Signal]

    @property
    def lead(self) -> Signal | None:
        """The weightiest sign of trouble."""
        return next((signal for signal in self.signals if signal.name not in ROUTINE), None)

    @property
    def cause(self) -> Cause | None:
        """What it is grouped by."""
        return (lead.name, lead.tool) if (lead := self.lead) else None

    @classmethod
    def of(cls, id: str, signals: list[Signal]) -> "Suspect":
        total = sum(signal.weight for signal in signals)
        return cls(id, round(total / (total + 3), 4), sorted(signals, key=lambda one: -one.weight))
