"""The engine, over whole batches, against the rule language written out plainly for one conversation."""

import json
import random
import re
from types import SimpleNamespace

import pytest

from agentregress.conversations.model import Conversation, Message, ToolCall
from agentregress.policies.rules.engine import apply_rules
from support.building import policy

TEXTS = ["yes", "No, thanks", "é refund. YES", "refund $5", "ok"]
TOOLS = ["get", "get_price", "cancel"]
TEXT_PATTERNS = ["yes", "refund", r"\d", "^no", "."]
TOOL_PATTERNS = ["get", "get.*", "cancel|get_price", ".*"]


def random_conversation(rng):
    """The messages, and beside them their events in order of time."""
    messages, events = [], []

    def event(kind, turn, text, **more):
        return SimpleNamespace(kind=kind, turn=turn, text=text, **more)

    for _ in range(rng.randint(1, 8)):
        role, text = rng.choice(["user", "assistant", "assistant"]), rng.choice(TEXTS)
        names = rng.choices(TOOLS, k=rng.choice([0, 0, 1, 2])) if role == "assistant" else []
        text = None if names and rng.random() < 0.6 else text
        turn, sequential = len(messages) + 1, rng.random() < 0.5
        calls = [ToolCall.of(name, {"q": rng.choice(TEXTS)}, f"{turn}-{n}") for n, name in enumerate(names)]
        messages.append(Message(role, text, calls, sequential=sequential))
        events += [event(role, turn, text)] if text else []
        pairs = []
        for call in calls:
            facts = {
                "arguments": call.function.arguments,
                "result": rng.choice(TEXTS),
                "failed": rng.random() < 0.3,
            }
            messages.append(Message("tool", facts["result"], tool_call_id=call.id, is_error=facts["failed"]))
            pairs.append(
                (
                    event("tool_call", turn, call.name, **facts),
                    event("tool_result", len(messages), call.name, **facts),
                )
            )
        events += [one for group in (pairs if sequential else zip(*pairs, strict=True)) for one in group]
    return Conversation("c", messages), events


def random_match(rng, depth=2, kind=None):
    if depth and not kind and rng.random() < 0.2:
        return {"any": [random_match(rng, depth - 1) for _ in range(2)]}
    kind = kind or rng.choice(["user", "assistant", "tool_call", "tool_result"])
    match = {kind: rng.choice(TOOL_PATTERNS if "tool" in kind else TEXT_PATTERNS)}
    options = {
        "arguments": lambda: rng.choice(TEXT_PATTERNS),
        "result": lambda: rng.choice(TEXT_PATTERNS),
        "failed": lambda: rng.random() < 0.5,
    } if "tool" in kind else {}  # fmt: skip
    if depth:
        options |= dict.fromkeys(["after", "latest", "same_turn"], lambda: random_match(rng, depth - 1))
        options["not"] = lambda: random_match(rng, depth - 1, kind)
        options["all"] = lambda: [random_match(rng, depth - 1, kind)]
    return match | {key: make() for key, make in options.items() if rng.random() < 0.12}


def random_rule(rng):
    one, other = random_match(rng), random_match(rng)
    requirement = rng.choice(["requires_earlier", "requires_latest", "requires_later", "forbids_later"])
    return rng.choice(
        [
            {"never": one},
            {"at_most": rng.randint(0, 2), "of": one, "per": rng.choice(["turn", "reply", "conversation"])},
            {"whenever": one, requirement: other},
            {"whenever": one, requirement: other},
            {"whenever": one, "requires_later": other, "within": rng.randint(1, 2)},
        ]
    )


def kinds(match):
    return set().union(*map(kinds, match["any"])) if "any" in match else {next(iter(match))}


def matches(match, events, at):
    event = events[at]

    def holds(key, value):
        if key in ("user", "assistant"):
            return event.kind == key and re.search(value, event.text, re.IGNORECASE)
        if key in ("tool_call", "tool_result"):
            return event.kind == key and re.fullmatch(value, event.text, re.IGNORECASE)
        if key in ("arguments", "result"):
            return re.search(value, getattr(event, key), re.IGNORECASE)
        if key == "failed":
            return event.failed == value
        if key in ("any", "all"):
            return {"any": any, "all": all}[key](matches(part, events, at) for part in value)
        if key == "not":
            return not matches(value, events, at)
        others = {
            "after": range(at),
            "latest": [n for n in range(at) if events[n].kind in kinds(value)][-1:],
            "same_turn": [n for n, other in enumerate(events) if other.turn == event.turn and n != at],
        }[key]
        return any(matches(value, events, n) for n in others)

    return all(holds(key, value) for key, value in match.items())


def offences(rule, events):
    def find(key):
        return [at for at in range(len(events)) if matches(rule[key], events, at)]

    def reply(at):
        return sum(event.kind == "user" for event in events[: at + 1])

    if "never" in rule:
        return find("never")
    if "of" in rule:
        scope = {"turn": lambda at: events[at].turn, "reply": reply, "conversation": lambda at: 0}[
            rule["per"]
        ]
        found = find("of")
        return [at for at in found if sum(n <= at and scope(n) == scope(at) for n in found) > rule["at_most"]]
    triggers = find("whenever")
    for key, condition in ("requires_earlier", "after"), ("requires_latest", "latest"):
        if key in rule:
            return [at for at in triggers if not matches({condition: rule[key]}, events, at)]
    if "forbids_later" in rule:
        return [at for at in find("forbids_later") if any(trigger < at for trigger in triggers)]
    ends = {reply(at): at for at, event in enumerate(events) if event.kind in ("assistant", "tool_call")}
    finished = [n for n, at in ends.items() if n < reply(len(events)) or events[at].kind == "assistant"]
    missed, within = [], rule.get("within")
    for trigger in triggers:
        chances = [n for n in finished if n >= reply(trigger)][:within]
        if len(chances) >= (within or 1) and not any(
            at > trigger and (not within or reply(at) <= chances[-1]) for at in find("requires_later")
        ):
            missed.append(ends[chances[-1]])
    return missed


def is_left_open(rule, events):
    """Whether the record stops with the agent at work, and a follow-up still to come."""
    acts = [event.kind for event in events if event.kind != "tool_result"]
    if "requires_later" not in rule or acts[-1] != "tool_call":
        return False
    triggers, answers = (
        [at for at in range(len(events)) if matches(rule[key], events, at)]
        for key in ("whenever", "requires_later")
    )
    return bool(triggers) and max(triggers) >= max(answers, default=-1)


@pytest.mark.parametrize("seed", range(3))
def test_the_engine_agrees_with_the_reference(seed):
    rng = random.Random(seed)
    samples = [random_conversation(rng) for _ in range(40)]
    specs = [
        {
            "id": "p",
            "text": "t",
            "rule": random_rule(rng),
            "when": rng.choice([None, None, random_match(rng)]),
        }
        for _ in range(60)
    ]
    table = apply_rules([policy(json.dumps(spec)) for spec in specs], [sample for sample, _ in samples])
    seen = set()
    for (sample, events), verdicts in zip(samples, table, strict=True):
        for spec, verdict in zip(specs, verdicts, strict=True):
            turn = min((events[at].turn for at in offences(spec["rule"], events)), default=None)
            expected = ("fail" if turn else "error" if is_left_open(spec["rule"], events) else "pass", turn)
            if spec["when"] and not any(matches(spec["when"], events, at) for at in range(len(events))):
                expected = ("not_applicable", None)
            assert (verdict.status, verdict.turn) == expected, (spec, sample.messages)
            seen.add(verdict.status)
            if verdict.turn:
                message = sample.messages[turn - 1]
                calls = [text for call in message.tool_calls for text in (call.name, call.function.arguments)]
                assert verdict.evidence
                assert any(verdict.evidence in text for text in [message.content or "", *calls])
    assert seen == {"pass", "fail", "error", "not_applicable"}
