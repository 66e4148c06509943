"""How the recorded user replies to an agent that it was not recorded with.

python benchmarks/recorded_user.py CORPUS [tuning|held-out] [--sample N]

A user is made from one run of a tau task, and hears the agent's messages from each other run of that task.
`--sample` prints that many exchanges, for a reader to label.
"""

import argparse
import random
import re
from collections import Counter, defaultdict
from itertools import pairwise, permutations

from tau_split import PARTS, conversations

from agentregress.conversations.model import Message
from agentregress.generation.persona import sketch
from agentregress.generation.recording import take_apart
from agentregress.generation.tool_recording import calls_in
from agentregress.replay.users.recorded import RecordedUser
from agentregress.testfiles.model import RecordedTurn, Step, Test

# The tau schemas' own parameters, and how an agent names them, so as not to depend on our question grammar.
IDS = {
    "user_id": r"user[ _]?id",
    "reservation_id": r"(?:reservation|booking|confirmation)[ _](?:id|number|code|reference)",
    "order_id": r"order[ _](?:id|number)",
    "email": r"e-?mail",
    "zip": r"zip",
    "phone_number": r"phone number",
}


def spoken(conversation):
    return [
        Message(one.role, one.content)
        for one in conversation.messages
        if one.role in ("user", "assistant") and one.content
    ]


def user_of(conversation):
    """As in a test whose trigger is the opening line. Every answer of the run is there to be asked for."""
    recording = take_apart(conversation.messages, len(conversation.messages))
    opening, *later = [*recording.lead_up, recording.trigger]
    answers = [
        RecordedTurn(user=line.text, in_reply_to=line.question.text)
        for line in later
        if line.is_answer and not line.question.asks_for(recording.facts)
    ]
    test = Test(
        id="t",
        enabled=False,
        goal=sketch([opening], recording.facts).goal,
        facts=recording.facts,
        script=[Step(user=opening.text, trigger=True), Step(persona_driven=True, optional=True)],
        answers=answers,
        tools=calls_in(conversation.messages),
    )
    return lambda: RecordedUser(test)


def ids_asked_for(conversation):
    """(place, value) where the agent names an id, and the customer's reply is the first to give it."""
    calls = [call.arguments for one in conversation.messages for call in one.tool_calls]
    values = {(key, str(one[key])) for one in calls if isinstance(one, dict) for key in IDS if one.get(key)}
    messages = spoken(conversation)
    for place, (asked, reply) in enumerate(pairwise(messages)):
        before = " ".join(one.content for one in messages[: place + 1])
        for key, value in sorted(values) if (asked.role, reply.role) == ("assistant", "user") else ():
            is_new = value.strip("#") in reply.content and value.strip("#") not in before
            if is_new and re.search(IDS[key], asked.content, re.IGNORECASE):
                yield place, value.strip("#")


def pairs(corpus, part):
    runs = defaultdict(list)
    for one in conversations(corpus, part):
        runs[one.metadata["policy_file"], one.metadata["task_id"]].append(one)
    for group in runs.values():
        users = {one.id: user_of(one) for one in group}
        yield from ((source, users[source.id], other) for source, other in permutations(group, 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("part", nargs="?", choices=PARTS, default="held-out")
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    tally, exchanges = Counter(), []
    for source, new_user, other in pairs(options.corpus, options.part):
        messages = spoken(other)
        had = " ".join(one.content for one in spoken(source) if one.role == "user")
        for place, value in ids_asked_for(other):
            if value in had:
                reply = new_user().move(messages[: place + 1], must_speak=False, upcoming=[]).text
                tally["requests for an id that the customer had"] += 1
                tally["of those, answered in the next message"] += value in (reply or "")
                if options.sample and value not in (reply or ""):
                    print(f"MISSED {value}: {messages[place].content[-400:]!r}\n  -> {reply!r}")
        if "airline" in other.metadata["policy_file"]:
            exchanges += [
                (new_user, messages[: at + 1])
                for at, one in enumerate(messages)
                if at > 0 and one.role == "assistant"
            ]
    for new_user, visible in random.Random(options.seed).sample(exchanges, options.sample):
        move = new_user().move(visible, must_speak=False, upcoming=[])
        print(f"\nAGENT {visible[-1].content[-420:]!r}\nUSER  {move.text or f'({move.ending})'!r}")
    for what, number in tally.items():
        print(f"{number:6,}  {what}")


if __name__ == "__main__":
    main()
