"""Record a test's tools from one run of a tau task, and make the calls of another run of that task.

python benchmarks/tool_answers.py CORPUS [tuning | held-out]
"""

import sys
from collections import Counter
from itertools import permutations

from tau_split import conversations

from agentregress.config import Config
from agentregress.conversations.model import as_data
from agentregress.conversations.pairing import paired
from agentregress.conversations.related import search_in
from agentregress.generation.tool_entries import Pool
from agentregress.masking.masker import Masker
from agentregress.policies.rules.failures import reads_as_error
from agentregress.replay.playback.tools import RecordedTools
from agentregress.text.nested import leaves

LEFT_OUT = ("think", "calculate")
# The fields by which the tau schemas say whose record a result is, and which.
RECORD_KEYS = ("user_id", "reservation_id", "email", "flight_number", "origin", "destination", "created_at")


def is_another_record(call, given, true):
    """Judged against what the real tool returned in that run."""
    given, true = as_data(given), as_data(true)
    if isinstance(true, list):
        return given != true
    keys = ("user_id",) if call.name == "book_reservation" else RECORD_KEYS
    return isinstance(true, dict) and any(given.get(key) not in (None, true.get(key)) for key in keys)


def record(recorded, store):
    """The masker and the entries of a test, and whether those name a customer other than its own."""
    config = Config()
    masker = Masker(config.masking, recorded, seed="benchmark")
    _, entries = Pool.of(recorded, config, search_in(store)).masked_with(recorded, masker)
    pooled = [[entry.arguments, entry.result] for entry in entries if entry.is_pooled]
    named = {value for key, value in leaves(pooled) if key == "user_id"}
    own = masker.text(recorded.metadata["scenario_group"].partition("/")[2]) if named else None
    return masker, entries, bool(named - {own})


def measure(runs, is_stored):
    """`is_stored` says whether a conversation is in the store when `replayed` is the run to answer."""
    tally, tests = Counter(), {}
    for recorded, replayed in permutations(runs, 2):
        if recorded.metadata["task_id"] != replayed.metadata["task_id"]:
            continue
        store = [one for one in runs if one is recorded or is_stored(one, replayed)]
        if (key := (recorded.id, *(one.id for one in store))) not in tests:
            tests = {key: record(recorded, store)}
        masker, entries, names_another = tests[key]
        tally["(tests that name another customer)"] += names_another
        tools = RecordedTools(entries, "make_up")
        for call, true in paired(masker.messages(replayed.messages)):
            if call.name in LEFT_OUT:
                continue
            result = tools.answer(call)
            if reads_as_error(true.content or ""):
                tally["(failed calls)"] += 1
                tally["(failed calls that got a success)"] += not reads_as_error(result.content)
                continue
            source = "unanswered" if reads_as_error(result.content) else tools.source_of(result)
            tally["calls"] += 1
            tally[source] += 1
            if source != "unanswered":
                tally["answered"] += 1
                tally["the real result exactly"] += as_data(result.content) == as_data(true.content)
                tally["another record's data"] += is_another_record(call, result.content, true.content)
    return tally


def main(corpus, part="held-out"):
    runs = conversations(corpus, part, ["tau_bench_airline"])
    stores = {
        "every run but the replayed one": lambda one, replayed: one is not replayed,
        "only runs of other tasks": lambda one, replayed: (
            one.metadata["task_id"] != replayed.metadata["task_id"]
        ),
        "nothing else": lambda one, replayed: False,
    }
    for name, is_stored in stores.items():
        tally = measure(runs, is_stored)
        print(f"\nThe store holds {name}", flush=True)
        for what, number in tally.most_common():
            share = "" if what.startswith("(") else f"{number / tally['calls']:.1%}"
            print(f"{number:6,} {share:>7}  {what}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
