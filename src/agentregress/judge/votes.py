"""Combine several opinions. A verdict needs more than half of the configured votes, whichever fail."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentregress.policies.verdicts import Verdict


def votes_wanted(votes: Sequence[Verdict], seats: int) -> int:
    """The fewest further votes that could settle it; 0 if it is settled, or cannot be."""
    short = seats // 2 + 1 - len(_leading(votes))
    return short if 0 < short <= seats - len(votes) else 0


def tally(votes: Sequence[Verdict], seats: int) -> Verdict:
    """The first vote of the majority, with low confidence if any went the other way; else an error."""
    leading = _leading(votes)
    errors = [vote for vote in votes if vote.status == "error"]
    if len(leading) > seats // 2:
        contested = len(leading) + len(errors) < len(votes)
        return replace(leading[0], confidence="low") if contested else leading[0]
    if seats == 1:
        return errors[0]
    return replace(errors[-1], explanation=f"No majority among {seats} votes. {errors[-1].explanation}")


def _leading(votes: Sequence[Verdict]) -> list[Verdict]:
    broken = [vote for vote in votes if vote.status == "fail"]
    held = [vote for vote in votes if vote.status in ("pass", "not_applicable")]
    return max(broken, held, key=len)
