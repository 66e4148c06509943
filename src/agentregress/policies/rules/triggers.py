"""The event that brings a rule into play, and that an agent which keeps the rule may still produce."""

from msgspec.structs import replace

from agentregress.policies.rules.syntax import Match, Rule


def trigger_of(rule: Rule | None) -> Match | None:
    """None for a rule that only forbids: the way to keep it is that its event never happens.

    `never: {X, not: {after: Y}}` says the same as `whenever: X, requires_earlier: Y`, so X is its trigger.
    """
    if rule is None or rule.forbids_later:
        return None
    if rule.of is not None:
        return rule.of if rule.at_most and "assistant" not in rule.of.kinds else None
    match = rule.never
    if match is None:
        return rule.whenever
    if requirement_of(rule) is None:
        return None
    return replace(
        match,
        unless=None,
        unsourced=None,
        allow_arithmetic=None,
        assistant=match.assistant or match.unsourced,
    )


def requirement_of(rule: Rule) -> Match | None:
    """What has to come before the trigger."""
    if rule.never is None:
        return rule.requires_earlier or rule.requires_latest
    if rule.never.unless is None:
        return None
    earlier = [one for part in rule.never.unless.walk() for one in (part.after, part.latest) if one]
    return earlier[0] if earlier else None


def forbids_content(rule: Rule | None) -> bool:
    """Whether declining can be the way to keep it, unlike a rule on order or on repeating oneself."""
    if rule is None or rule.never is None:
        return trigger_of(rule) is None
    repeats = any(
        match.asks_again or match.repeated or match.repeated_write or match.same_turn
        for match in rule.never.walk()
    )
    return not repeats and trigger_of(rule) is None
