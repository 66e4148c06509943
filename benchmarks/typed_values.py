"""What `generate` leaves of personal data that is typed as people type it, and what else it changes.

python benchmarks/typed_values.py [FOLDER] [--ner MODEL] [--show]

Each line of the folder's .txt files becomes a conversation and then a test. The values of a file with
not_personal in its name must stay, and those of any other must go. typed/tuning/personal.txt shows how.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import yaml

from agentregress.masking.finders.addresses import STREET_WORDS
from agentregress.text.nested import leaves

MARKED = re.compile(r"\[\[([^\[\]]+)\]\]")
# Words of a value that say nothing of whom it is about. Nor do those such as "street" and "flat".
EMPTY = set(
    """dot com org net example ext mrs number old rear blk plot apto depto disease allergy
    zero one two three four five six seven eight nine""".split()
)


class Case(NamedTuple):
    kind: str
    text: str
    values: list[str]
    is_personal: bool


def cases(folder):
    for file in sorted(folder.glob("*.txt")):
        kind, is_personal = file.stem, not re.search(r"no[tn][-_]?personal", file.stem)
        for line in file.read_text("utf-8").splitlines():
            if line.startswith("== "):
                kind = line[3:]
            elif "[[" in line and not line.startswith("#"):
                yield Case(kind, MARKED.sub(r"\1", line), MARKED.findall(line), is_personal)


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
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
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
    telling = [one for one in telling if one not in elsewhere and not STREET_WORDS.search(one)]
    return any(re.search(rf"\b{one}\b", written) for one in telling)


def is_changed(value, written):
    return value not in written and not (re.fullmatch(r"[\d.]+", value) and str(float(value)) in written)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent / "typed/held_out")
    parser.add_argument("--ner", help="a named-entity model, as for masking.ner")
    parser.add_argument("--show", action="store_true", help="list each value that is left or changed")
    options = parser.parse_args()
    chosen = list(cases(options.folder))
    if not chosen:
        parser.error(f"{options.folder} has no .txt file with a [[value]] in it")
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
