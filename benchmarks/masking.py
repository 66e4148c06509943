"""What masking leaves behind in the public corpus, what it damages, and how fast it is.

python benchmarks/masking.py ../shared/corpus [--show] [--ner MODEL] [--every N]
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from pathlib import Path

import msgspec

from agentregress.config.masking import MaskingConfig
from agentregress.conversations.model import Conversation, Message, as_data
from agentregress.masking.masker import Masker
from agentregress.policies.rules.failures import reads_as_error

TAU_SETS = ("tau_bench_airline", "tau2_bench", "agentrx_tau_retail")
# The answer key comes from the data sets' own schemas, not from the masker's idea of what is personal.
TAU_FIELDS = {
    "first_name": "name",
    "last_name": "name",
    "full_name": "name",
    "email": "email",
    "address1": "street",
    "street": "street",
    "phone_number": "phone",
}
MAY_CHANGE = {
    *TAU_FIELDS,
    *("user_id", "address2", "zip", "zip_code", "dob", "date_of_birth", "last_four", "account_number_last_4"),
    *("thought", "summary", "description", "message"),  # prose
}


def read(folder):
    """Each conversation, without its metadata, and that metadata."""
    with gzip.open(folder / "conversations.jsonl.gz", "rt", encoding="utf-8") as lines:
        for record in map(json.loads, lines):
            yield (
                Conversation(record["id"], msgspec.convert(record["messages"], list[Message])),
                record["metadata"],
            )


def mask(conversation, ner=False):
    return Masker(MaskingConfig(ner=ner), conversation).conversation(conversation)


def leaves(value, key=""):
    if isinstance(value, dict):
        for name, item in value.items():
            yield from leaves(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, key)
    else:
        yield key, value


def structured(conversation):
    """The JSON of every tool call and result."""
    found = [call.arguments for message in conversation.messages for call in message.tool_calls]
    found += [as_data(message.content) for message in conversation.messages if message.role == "tool"]
    return [value for value in found if isinstance(value, dict | list)]


def whole_text(conversation):
    texts = [message.content or "" for message in conversation.messages]
    return "\n".join([*texts, *(str(value) for value in structured(conversation))])


def occurs(value, text):
    """In any case, also inside an id. Three capitals on their own are an airport (MIA), not a name."""
    matches = re.findall(rf"(?i)(?<![a-z]){re.escape(value)}(?![a-z])", text)
    return any(match != "MIA" for match in matches)


def tau_values(conversation):
    results = [as_data(message.content) for message in conversation.messages if message.role == "tool"]
    found = {(TAU_FIELDS[key], value) for key, value in leaves(results) if key in TAU_FIELDS and value}
    return {(kind, part) for kind, value in found for part in (value.split() if kind == "name" else [value])}


def persona_values(persona):
    return {
        ("name", persona["first_name"]),
        ("name", persona["last_name"]),
        ("email", persona["email"]),
        ("phone", persona["phone"][-7:]),
        ("street", persona["address"]["street"]),
        *((kind, persona[kind]) for kind in ("card_number", "card_cvv", "ssn_last4") if kind in persona),
        ("postcode", persona["address"]["zip"]),
    }


def left_behind(values, conversation, masked):
    """The values that occur in the conversation, and those of them that still occur once it is masked."""
    before, after = (re.sub(r"(?<=\d)[ .()-]+(?=\d)", "", whole_text(c)) for c in (conversation, masked))
    values = {(kind, value.replace("-", "") if kind == "phone" else value) for kind, value in values}
    present = {
        (kind, value)
        for kind, value in values
        if occurs(value, before) or occurs(value, whole_text(conversation))
    }
    return present, {
        (kind, value) for kind, value in present if occurs(value, after) or occurs(value, whole_text(masked))
    }


def damage(conversation, masked):
    """The fields of tool calls and results that changed although they hold nothing personal, and errors."""
    pairs = zip(leaves(structured(conversation)), leaves(structured(masked)), strict=True)
    changed = [(old, new) for old, new in pairs if old != new and old[0] not in MAY_CHANGE]
    for old, new in zip(conversation.messages, masked.messages, strict=True):
        if old.role == "tool" and reads_as_error(old.content or "") != reads_as_error(new.content or ""):
            changed.append((("error", old.content), ("error", new.content)))
    # Agents sometimes pass a user id, which embeds a name, as some other argument.
    return [(old, new) for old, new in changed if not re.match(r"[a-z]+_[a-z]+_\d{4}(?!\d)", str(old[1]))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument(
        "--show", action="store_true", help="list each value that is left and field that is damaged"
    )
    parser.add_argument("--ner", default=False, help="a named-entity model, as for masking.ner")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth conversation")
    options = parser.parse_args()
    for name in (*TAU_SETS, "complibench"):
        records = list(read(options.corpus / name))[:: options.every]
        mask(records[0][0], options.ner)  # loads the name lists
        started = time.process_time()
        masked = [mask(conversation, options.ner) for conversation, _ in records]
        seconds = time.process_time() - started
        present, left, damaged = Counter(), Counter(), 0
        for (conversation, metadata), result in zip(records, masked, strict=True):
            values = tau_values(conversation) if name in TAU_SETS else persona_values(metadata["persona"])
            found, missed = left_behind(values, conversation, result)
            present.update(kind for kind, _ in found)
            left.update(kind for kind, _ in missed)
            changed = damage(conversation, result)
            damaged += len(changed)
            if options.show and (missed or changed):
                print(" ", conversation.id, sorted(missed), changed[:3])
        rate = len(records) / seconds
        print(f"{name}: {len(records)} conversations, {rate:.3g} a second, {damaged} other fields changed")
        print("  masked:", ", ".join(f"{kind} {n - left[kind]}/{n}" for kind, n in sorted(present.items())))


if __name__ == "__main__":
    main()
