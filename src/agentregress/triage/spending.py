"""The order in which a limited budget is spent, and the part of what it reached that is a random sample.

The random order is that of the ids' MD5, which SQL has too. The random share is every conversation that comes
before the first unchecked one in that order, suspect or not.
"""

from collections.abc import Iterable, Sequence
from hashlib import md5
from itertools import cycle

EVERYTHING = "g"  # a cutoff above every key


def random_key(id: str) -> str:
    return md5(id.encode(), usedforsecurity=False).hexdigest()


def spending_order(ids: Sequence[str], suspects: Iterable[str]) -> list[str]:
    """All of `ids`: two of the suspects, then one at random, and so on. The rest follow at random."""
    suspected, shuffled = iter(suspects), iter(sorted(ids, key=random_key))
    order: dict[str, None] = {}
    for source in cycle((suspected, suspected, shuffled)):
        if (id := next((id for id in source if id not in order), None)) is None:
            break
        order[id] = None
    return list(order | dict.fromkeys(shuffled))


def cutoff(ids: Iterable[str], checked: Iterable[str]) -> str:
    """The key below which all of `ids` are checked."""
    return min(map(random_key, set(ids).difference(checked)), default=EVERYTHING)
