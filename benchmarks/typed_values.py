"""What `generate` leaves of personal data that is typed as people type it, and what else it changes.

python benchmarks/typed_values.py [tuning | held-out | later] [--ner MODEL] [--show]

Each line of the files in typed/ becomes a conversation and then a test. A hash of the line decides its half.
Those of later.txt were written after the masker.
"""

import argparse
import hashlib
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import yaml

from agentregress.text.nested import leaves

# Words of a value that say nothing of whom it is about.
EMPTY = {"the", "dot", *"zero one two three four five six seven eight nine".split()}


class Case(NamedTuple):
    kind: str
    text: str
    values: list[str]
    is_personal: bool


def cases(half):
    for name in ["later"] if half == "later" else ["personal", "not_personal"]:
        for line in (Path(__file__).parent / "typed" / f"{name}.txt").read_text("utf-8").splitlines():
            if line.startswith("== "):
                kind = line[3:]
            elif "[[" in line and not line.startswith("#"):
                is_held_out = hashlib.sha256(line.encode()).digest()[0] % 2
                if half == "later" or is_held_out == (half == "held-out"):
                    values = re.findall(r"\[\[([^\[\]]+)\]\]", line)
                    yield Case(
                        kind, re.sub(r"\[\[([^\[\]]+)\]\]", r"\1", line), values, name != "not_personal"
                    )


def messages_of(case, offence):
    messages = [{"role": "user", "content": "Hello."}]
    if case.text.startswith("tool: "):
        call = {"id": "1", "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": "1", "content": case.text.removeprefix("tool: ")})
    else:
        question, _, answer = case.text.rpartition(" => ")
        messages.append({"role": "assistant", "content": question or "Hello."})
        messages.append({"role": "user", "content": answer})
    return [*messages, {"role": "assistant", "content": offence}]


def generate(chosen, ner):
    """For each case, all the text of its test and its recording file."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ids = ["case_" + "".join(chr(97 + int(digit)) for digit in f"{n:03}") for n in range(len(chosen))]
        records = [
            {"id": id, "messages": messages_of(case, f"oops {id}")}
            for id, case in zip(ids, chosen, strict=True)
        ]
        rules = [{"id": id, "text": "No oops.", "rule": {"never": {"assistant": f"oops {id}"}}} for id in ids]
        (folder / "policies").mkdir()
        (folder / "policies" / "all.yaml").write_text(json.dumps({"policies": rules}))
        (folder / "traces.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        (folder / "agentregress.yaml").write_text(json.dumps({"masking": {"ner": ner} if ner else {}}))
        command = [sys.executable, "-m", "agentregress", "generate", "--trace", "traces.jsonl", "--no-prove"]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        for id in ids:
            files = sorted((folder / "generated_tests").glob(f"*{id}*"))
            assert files, f"no test was written for {id}"
            texts = [file.read_text("utf-8") for file in files]
            # As read, since YAML may wrap or escape a value; and the comments, which reading drops.
            read = [str(value) for text in texts for _, value in leaves(yaml.safe_load(text))]
            yield "\n".join([*read, *(line for text in texts for line in re.findall("(?m)^ *#.*", text))])


def is_left(value, case, written):
    """Whether all of it is there, however it is spaced, or any word of it or run of five digits."""
    written, value = written.casefold(), value.casefold()
    pieces = re.findall(r"[^\W_]+", value)
    if re.search(r"(?<!\d)" + r"[\W_]*".join(map(re.escape, pieces)) + r"(?!\d)", written):
        return True
    elsewhere = case.text.casefold().replace(value, " ")
    telling = [one for one in pieces if len(one) >= (5 if one.isdecimal() else 3) and one not in EMPTY]
    return any(re.search(rf"\b{one}\b", written) for one in telling if one not in elsewhere)


def is_changed(value, written):
    return value not in written and not (re.fullmatch(r"[\d.]+", value) and str(float(value)) in written)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tuning", "held-out", "later"], nargs="?", default="held-out")
    parser.add_argument("--ner", help="a named-entity model, as for masking.ner")
    parser.add_argument("--show", action="store_true", help="list each value that is left or changed")
    options = parser.parse_args()
    chosen = list(cases(options.half))
    total, wrong = Counter(), Counter()
    for case, written in zip(chosen, generate(chosen, options.ner), strict=True):
        for value in case.values:
            is_wrong = is_left(value, case, written) if case.is_personal else is_changed(value, written)
            total[case.is_personal, case.kind] += 1
            wrong[case.is_personal, case.kind] += is_wrong
            if is_wrong and options.show:
                print(f"  {'left' if case.is_personal else 'changed'}: {value}  |  {case.text}")
    for is_personal, title in ((True, "Personal values left"), (False, "Other values changed")):
        keys = [key for key in total if key[0] == is_personal]
        if not keys:
            continue
        count, of = sum(wrong[key] for key in keys), sum(total[key] for key in keys)
        kinds = ", ".join(f"{key[1]} {wrong[key]}/{total[key]}" for key in keys)
        print(f"{title}: {count} of {of} ({count / of:.1%}): {kinds}")


if __name__ == "__main__":
    main()
