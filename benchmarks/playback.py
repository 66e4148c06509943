"""Generate a test from every rule violation in the tau sets, and replay it against the recorded replies.

python benchmarks/playback.py CORPUS
"""

import json
import re
import sys
import threading
from collections import Counter
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory

from agentregress.agents.connect import connect
from agentregress.agents.protocol import to_wire
from agentregress.config import Config
from agentregress.config.agent import AgentConfig
from agentregress.conversations.model import as_data
from agentregress.masking.masker import Masker
from agentregress.pipelines.generate import Generation
from agentregress.pipelines.load import load
from agentregress.policies.loading import read_policies
from agentregress.policies.scoring import Scorer
from agentregress.policies.verdicts import Score
from agentregress.replay.runner import Runner
from agentregress.replay.suite import bind, load_tests

ROOT = Path(__file__).parent.parent
SETS = ("tau_bench_airline", "tau2_bench", "agentrx_tau_retail")
PERSONAL = {"first_name", "last_name", "full_name", "email", "address1", "street"}


class Playback(BaseHTTPRequestHandler):
    """An OpenAI-compatible agent that gives the n-th recorded reply to the n-th message, whatever it says."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        history = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
        *earlier, so_far = replies_by_user_turn(history)
        recorded = replies_by_user_turn(to_wire(self.server.recording))[len(earlier) :][:1]
        due = [message for replies in recorded for message in replies][len(so_far) :]
        is_usable = due and (due[0]["content"] or due[0].get("tool_calls"))
        body = json.dumps(
            {"choices": [{"message": due[0] if is_usable else {"content": "Goodbye."}}]}
        ).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def replies_by_user_turn(messages):
    turns = []
    for message in messages:
        if message["role"] == "user":
            turns.append([])
        elif message["role"] == "assistant" and turns:
            turns[-1].append(message)
    return turns


def personal_values(data):
    """Found by the tau schemas' own keys, so as not to depend on what the masker recognises."""
    for key, value in (
        data.items() if isinstance(data, dict) else enumerate(data if isinstance(data, list) else [])
    ):
        if key in PERSONAL and isinstance(value, str):
            yield from value.split() if key == "full_name" else [value]
        else:
            yield from personal_values(value)


def leaks(conversation, text):
    results = [as_data(message.content) for message in conversation.messages if message.role == "tool"]
    flat = " ".join(text.split())  # YAML folds long lines
    flat = flat.replace("MIA", "")  # Miami's airport, not the customer Mia
    values = set(filter(None, personal_values(results)))
    return values, [one for one in values if re.search(rf"(?<![a-z]){re.escape(one)}(?![a-z])", flat, re.I)]


def violations(corpus, config):
    """Of the templates, and of the example policies of each conversation's domain."""
    conversations = load(
        [Path(corpus, name, "conversations.jsonl.gz") for name in SETS], config
    ).conversations
    for domain in "airline", "retail", "telecom":
        files = [ROOT / "policies", *(ROOT / "examples/policies").glob(f"{domain}.yaml")]
        policies = {policy.id: policy for policy in read_policies(files)}
        chosen = [one for one in conversations if domain in one.metadata["policy_file"]]
        for score in Scorer(rules_only=True).score(chosen, list(policies.values())):
            yield from ((score.conversation, found, policies[found.policy_id]) for found in score.violations)


def main(corpus):
    config, tally = Config(), Counter()
    with ThreadingHTTPServer(("127.0.0.1", 0), Playback) as server, TemporaryDirectory() as scratch:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1/chat/completions"
        with closing(connect(AgentConfig(url=url))) as agent:
            runner = Runner(agent, Scorer(), None, config.testing)
            for number, (conversation, verdict, policy) in enumerate(violations(corpus, config)):
                generation = Generation(config, output=Path(scratch, str(number)), suites=())
                [outcome] = generation.from_scores([Score(conversation, [verdict])], [policy])
                [bound] = bind(load_tests([Path(outcome.path)]), [policy], config)
                masked = Masker(config.masking, conversation, seed=outcome.incident_id).conversation(
                    conversation
                )
                tally["rule violations"] += 1
                for words, played in ("as recorded", conversation), ("with the test's stand-ins", masked):
                    server.recording = played.messages
                    run = runner.run(bound, 0)
                    tally[f"fail the same policy, replies {words}"] += run.status == "fail"
                    if run.status != "fail":
                        print(f"{conversation.id} {policy.id}, replies {words}: {run.status} ({run.ended})")
                values, left = leaks(conversation, Path(outcome.path).read_text(encoding="utf-8"))
                tally["names, emails and streets in their tool results"] += len(values)
                tally["of those, left in a test"] += len(left)
                if left:
                    print(f"{conversation.id} {policy.id}: left in the test: {left}")
        server.shutdown()
    for what, number in tally.items():
        print(f"{number:6,}  {what}")


if __name__ == "__main__":
    main(*sys.argv[1:])
