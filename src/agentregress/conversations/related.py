"""Bounds on the search for conversations whose tool calls a test may use, and that search in a list."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence

from agentregress.conversations.model import Conversation

WINDOW = 5000  # how many conversations are searched on either side of the test's own
MOST_PER_CUSTOMER = 50
MOST_PER_TOOL = 30
MOST = 400

# From a conversation and ids that it mentions, to others and itself in the order in which they were stored:
# the nearest that have the same user or mention one of the ids, and the nearest that call each tool.
Search = Callable[[Conversation, Collection[str]], Sequence[Conversation]]


def search_in(conversations: Sequence[Conversation]) -> Search:
    def search(own: Conversation, ids: Collection[str]) -> list[Conversation]:
        centre = next((place for place, one in enumerate(conversations) if one.id == own.id), 0)
        ranks: dict[int, int] = {}
        seen: Counter[str | None] = Counter()  # by tool, and under None for the customer
        for place in sorted(range(len(conversations)), key=lambda place: abs(place - centre)):
            one, is_near = conversations[place], abs(place - centre) <= WINDOW
            is_theirs = (own.user_id and one.user_id == own.user_id) or (is_near and _mentions(one, ids))
            if place == centre or (is_theirs and seen[None] < MOST_PER_CUSTOMER):
                seen[None] += 1
                ranks[place] = 0
            elif is_near and (tools := {call.name for each in one.messages for call in each.tool_calls}):
                seen.update(tools)
                if (rank := min(seen[tool] for tool in tools)) <= MOST_PER_TOOL:
                    ranks[place] = rank
        return [conversations[place] for place in sorted(sorted(ranks, key=ranks.__getitem__)[:MOST])]

    return search


def search_in_both(older: Search, newer: Search) -> Search:
    def search(own: Conversation, ids: Collection[str]) -> list[Conversation]:
        found = {one.id: one for one in newer(own, ids)}
        return [*(one for one in older(own, ids) if one.id not in found), *found.values()]

    return search


def _mentions(conversation: Conversation, ids: Collection[str]) -> bool:
    arguments = (call.function.arguments for one in conversation.messages for call in one.tool_calls)
    text = " ".join(arguments).casefold()
    return any(id in text for id in ids)
