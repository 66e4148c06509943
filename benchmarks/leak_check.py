"""How often `mask check` objects to a new test, and how often it notices a real value that is put back.

    python benchmarks/leak_check.py CORPUS [--limit N] [--show]

Each conversation becomes a test that fails at the agent's last turn. Then one name, email or phone number
that masking found in the conversation is pasted into the script, with a few words of cue.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

from agentregress.config import Config
from agentregress.generation.drafting import draft
from agentregress.generation.folder import Folder
from agentregress.incidents.grouping import Violation
from agentregress.masking.learning import Learner
from agentregress.masking.leftovers import final_marks
from agentregress.pipelines.load import load
from agentregress.policies.model import Policy
from agentregress.policies.verdicts import Verdict
from agentregress.testfiles.leaks import check_files
from agentregress.testfiles.model import Step

CUES = {"name": "My name is {}.", "email": "Write to {}.", "phone": "Call me on {}."}
CONFIG, POLICY = Config(), Policy(id="any", text="Any.")


def checked(test):
    with tempfile.TemporaryDirectory() as folder:
        path = Folder(Path(folder)).save(test)
        return [one for file in check_files([path], CONFIG.masking).files for one in file.leftovers]


def measure(conversations, show):
    alarms, listed, noticed, seconds = 0, [], [], 0.0
    for number, conversation in enumerate(conversations):
        turn = max(at for at, one in enumerate(conversation.messages, 1) if one.role == "assistant")
        violation = Violation(conversation, Verdict("any", "fail", turn=turn))
        if not (
            made := draft("any_001", f"inc-{number}", violation, POLICY, CONFIG, resumes=number % 2 == 0)
        ):
            continue
        test = made.test(made.cuttable)
        test = replace(test, stand_ins=final_marks(test, test.stand_ins, CONFIG.masking))
        start = time.process_time()
        found = checked(test)
        seconds += time.process_time() - start
        alarms += any(one.likely for one in found)
        listed.append(len(found))
        if show:
            print(conversation.id, [(one.kind, one.value) for one in found if one.likely])
        learner = Learner()
        for message in conversation.messages:
            learner.read(message.content, message.role)
        if real := [value for value in learner.take()[1] if value.kind in CUES]:
            kind, value, _ = real[number % len(real)]
            pasted = replace(test, script=[Step(user=CUES[kind].format(value)), *test.script])
            noticed.append(sum(one.likely for one in checked(pasted)) > sum(one.likely for one in found))
    cells = [len(listed), alarms, statistics.median(listed), f"{sum(noticed)}/{len(noticed)}"]
    return [*cells, f"{seconds / len(listed):.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--limit", type=int, default=30, help="conversations of each set, evenly spread")
    parser.add_argument("--start", type=int, default=1, help="the first; the check was tuned on 0")
    parser.add_argument("--only", default="*", help="a set's name")
    parser.add_argument("--show", action="store_true", help="print what is reported as a leak")
    arguments = parser.parse_args()
    print("| set | tests | leak reported | values, median | pasted values noticed | seconds a test |")
    for file in sorted(arguments.corpus.glob(f"{arguments.only}/conversations.jsonl*")):
        conversations = load([file], CONFIG).conversations
        sample = conversations[arguments.start :: max(len(conversations) // arguments.limit, 1)][
            : arguments.limit
        ]
        print("|", " | ".join(map(str, [file.parent.name, *measure(sample, arguments.show)])), "|")


if __name__ == "__main__":
    main()
