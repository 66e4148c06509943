"""Totals of model calls, tokens and dollars."""

import msgspec

from agentregress.words import count


class Usage(msgspec.Struct, frozen=True):
    """`dollars` is None if the cost of any call is unknown."""

    calls: int = 0
    input_tokens: int = 0
    cached_tokens: int = 0  # the part of the input that the provider's prompt cache served
    output_tokens: int = 0
    dollars: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            None
            if self.dollars is None or other.dollars is None
            else round(self.dollars + other.dollars, 12),
        )

    def __str__(self) -> str:
        if not self.calls:
            return "0 model calls, $0.00"
        cached = f" ({self.cached_tokens:,} cached)" if self.cached_tokens else ""
        tokens = f"{self.input_tokens:,} tokens in{cached}, {self.output_tokens:,} out"
        cost = "cost unknown (see scoring.prices)" if self.dollars is None else money(self.dollars)
        return (
            f"{count(self.calls, 'model call')}, {tokens if self.input_tokens else 'tokens unknown'}, {cost}"
        )


def money(dollars: float) -> str:
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"
