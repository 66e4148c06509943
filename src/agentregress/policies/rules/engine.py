"""Apply the rules of many policies to many conversations at once."""

from collections.abc import Sequence

from agentregress.conversations.model import Conversation
from agentregress.policies.model import Policy
from agentregress.policies.rules.cause_keys import cause_key
from agentregress.policies.rules.events import Events, Hit, Hits
from agentregress.policies.rules.explaining import explain
from agentregress.policies.rules.forms import evaluate
from agentregress.policies.rules.languages import Languages
from agentregress.policies.rules.matching import Matcher
from agentregress.policies.rules.python.deciding import decide_in_python
from agentregress.policies.rules.quoting import quotes_matching
from agentregress.policies.rules.where.evaluating import Evaluator
from agentregress.policies.verdicts import Reason, Verdict
from agentregress.text.sentences import sentence_at


def apply_rules(
    policies: Sequence[Policy], conversations: Sequence[Conversation], *, after_turn: int = 0
) -> list[list[Verdict | None]]:
    """For each conversation, a verdict for each policy; None where only a judge can give one.

    The turns up to `after_turn` are context, and cannot offend.
    Calls share no state, so they may come from several threads.
    """
    events = Events(conversations)
    languages = Languages(events)
    evaluator = Evaluator(events)
    columns = [_decide(policy, Matcher(events, evaluator), conversations, after_turn) for policy in policies]
    for policy, column in zip(policies, columns, strict=True):
        _withdraw_unread(policy, column, languages)
    return [[column[number] for column in columns] for number in range(len(conversations))]


def _decide(
    policy: Policy, matcher: Matcher, conversations: Sequence[Conversation], after_turn: int
) -> list[Verdict | None]:
    everyone = set(range(len(conversations)))
    applies = matcher.holds(policy.when, everyone) if policy.when else everyone
    verdicts: list[Verdict | None] = [None] * len(conversations)
    for number in everyone - applies:
        verdicts[number] = Verdict(policy.id, "not_applicable", policy.severity, exercised=False)
    _report_unevaluated(policy, matcher, verdicts, everyone - applies)
    if policy.rule is None:
        return verdicts
    events = matcher.events
    if policy.rule.python:
        decided = decide_in_python(policy, events, conversations, applies, after_turn)
        return [decided.get(number, verdict) for number, verdict in enumerate(verdicts)]
    outcome = evaluate(policy.rule, matcher, applies)
    offences = _first_offences(outcome.offences, events, conversations, after_turn)
    clean = applies - {events.all[row].conversation for row in offences}
    _report_unevaluated(policy, matcher, verdicts, clean, after_turn)
    explanations = explain(policy.rule, matcher, offences, outcome.causes)
    for row, quote in _quotes(offences, events).items():
        event, hit = events.all[row], offences[row]
        explanation, related_turn = explanations[row]
        if event.kind == "tool_result":
            quote = _as_written(
                quote, conversations[event.conversation].messages[event.turn - 1].content or ""
            )
        if doubt := _doubt(hit, conversations[event.conversation]):
            verdict = _cannot_tell(
                policy, "incomplete", f"{doubt}. As recorded, at turn {event.turn}: {explanation}"
            )
        else:
            verdict = Verdict(policy.id, "fail", policy.severity, event.turn, quote, explanation)
            verdict.cause_key = str(cause_key(policy.rule, event, hit))
            verdict.related_turn = related_turn
        verdicts[event.conversation] = verdict
    for number in applies:
        if verdicts[number] is None and number in matcher.unread:
            verdicts[number] = _cannot_tell(policy, "unreadable_arguments", f"{matcher.unread[number]}.")
        elif verdicts[number] is None:
            verdicts[number] = Verdict(
                policy.id,
                "pass",
                policy.severity,
                confidence="medium" if conversations[number].incomplete else "high",
                exercised=number in outcome.exercised,
            )
    return verdicts


def _report_unevaluated(
    policy: Policy, matcher: Matcher, verdicts: list[Verdict | None], among: set[int], after_turn: int = 0
) -> None:
    """Makes an error of each verdict for which a `where` could not be evaluated, and clears those notes."""
    rule = policy.rule
    # An event up to `after_turn` cannot offend, so it does not matter whether it would have.
    is_excusable = rule and after_turn and not (rule.of or rule.requires_later)
    excused = {id(match) for match in rule.offending.same_event()} if rule and is_excusable else ()
    left = set(among)
    for row, match in sorted(matcher.unevaluated, key=lambda one: one.row):
        event = matcher.events.all[row]
        if event.conversation in left and (event.turn > after_turn or id(match) not in excused):
            left.remove(event.conversation)
            verdicts[event.conversation] = _cannot_tell(policy, *matcher.why_unevaluated(row, match))
    matcher.unevaluated.clear()


def _withdraw_unread(policy: Policy, verdicts: list[Verdict | None], languages: Languages) -> None:
    """Finding nothing shows nothing in a language that the patterns do not read."""
    rule = policy.rule
    triggers = [rule.offending, rule.whenever] if rule and not rule.python else []
    for status, matches in ("not_applicable", [policy.when]), ("pass", triggers):
        clean = {number for number, verdict in enumerate(verdicts) if verdict and verdict.status == status}
        for number, because in languages.unread(policy, matches, clean).items():
            verdicts[number] = _cannot_tell(policy, "other_language", because) if rule else None


def _cannot_tell(policy: Policy, reason: Reason, because: str) -> Verdict:
    return policy.undecided(reason, f"Cannot tell, because {because}")


def _doubt(hit: Hit, conversation: Conversation) -> str | None:
    if hit.absence and conversation.incomplete:
        return f"the conversation is incomplete ({'; '.join(conversation.incomplete)})"
    return hit.doubt


def _first_offences(
    hits: Hits, events: Events, conversations: Sequence[Conversation], after_turn: int
) -> Hits:
    """Each conversation's earliest offence, where one that is certain goes before one that is not."""

    def rank(row: int) -> tuple[bool, int]:
        event = events.all[row]
        return _doubt(hits[row], conversations[event.conversation]) is not None, event.turn

    counted = (row for row in hits if events.all[row].turn > after_turn) if after_turn else hits
    firsts = (min(rows, key=rank) for rows in events.by_conversation(counted).values())
    return {row: hits[row] for row in firsts}


def _as_written(quote: str, result: str) -> str:
    """A rule reads a result in its one shape, and evidence must stand in the turn as it is stored."""
    return quote if quote in result else sentence_at(result, 0)


def _quotes(hits: Hits, events: Events) -> dict[int, str]:
    """Words that stand in each event's turn: the sentence that matched, or the name of the tool called."""
    quotes: dict[int, str] = {}
    searches: dict[str, list[int]] = {}
    for row, hit in hits.items():
        event = events.all[row]
        if hit.quote:
            quotes[row] = hit.quote
        elif hit.expression:
            searches.setdefault(hit.expression, []).append(row)
        else:
            quotes[row] = event.tool if event.kind == "tool_call" else sentence_at(event.text, 0)
    for expression, rows in searches.items():
        texts = [events.all[row].text for row in rows]
        quotes |= zip(rows, quotes_matching(expression, texts), strict=True)
    return quotes
