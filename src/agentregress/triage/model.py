"""Signals, and the conversations that show them."""

import msgspec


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

    @classmethod
    def of(cls, id: str, signals: list[Signal]) -> "Suspect":
        total = sum(signal.weight for signal in signals)
        return cls(id, round(total / (total + 3), 4), sorted(signals, key=lambda one: -one.weight))
