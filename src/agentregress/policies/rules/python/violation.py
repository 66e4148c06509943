"""What a Python rule returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    """`turn` counts messages from 1. `explanation` may hold values: they do not split an incident."""

    turn: int
    explanation: str
