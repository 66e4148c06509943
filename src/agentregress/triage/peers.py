"""Which conversations of a batch have a like request. A set of them is an integer with a bit for each."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

from agentregress.triage.batch import Batch

T = TypeVar("T", bound=Hashable)

LEAST_PEERS = 10
_LEAST_WORDS = 3  # fewer is a greeting, and the request follows
_MOST_WORDS = 12


def holders(items: Mapping[int, Iterable[T]]) -> dict[T, int]:
    """For each item, the set of conversations that have it."""
    sets: dict[T, int] = defaultdict(int)
    for number, own in items.items():
        bit = 1 << number
        for item in own:
            sets[item] |= bit
    return sets


def peers(batch: Batch) -> Iterator[tuple[int, int]]:
    """Each conversation with those whose opening request shares the most words with its own, two at least.

    Words that most requests have do not count. A conversation with too few peers is left out.
    """
    requests = {number: _request(batch, rows) for number, rows in batch.user_turns.items()}
    users = holders(requests)
    uses = {
        word: number for word, own in users.items() if 1 < (number := own.bit_count()) <= len(requests) / 2
    }
    for number, request in requests.items():
        words = sorted((uses[word], word) for word in request if word in uses)[-_MOST_WORDS:]
        sharing = [~(1 << number)]  # those that share at least 0, 1, 2... of the words
        for _, word in words:
            own = users[word]
            sharing = [
                sharing[0],
                *[more | (fewer & own) for fewer, more in zip(sharing, [*sharing[1:], 0], strict=True)],
            ]
        if nearest := next((one for one in reversed(sharing[2:]) if one.bit_count() >= LEAST_PEERS), 0):
            yield number, nearest


def _request(batch: Batch, rows: list[int]) -> set[bytes]:
    """The words of the user's opening, less ids and numbers."""
    words: set[bytes] = set()
    for row in rows[:3]:
        words.update(word for word in batch.user_words[row] if word.isalpha() or not word.isascii())
        if len(words) >= _LEAST_WORDS:
            break
    return words
