"""Fill a store through the real commands and dump it as text: python tests/store/dump_store.py FOLDER

Run it once for each format version, at its release. `answers.json` keeps what that release read from it.
"""

import json
import os
import subprocess
import sys
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

sys.path.insert(0, str(Path(__file__).parent.parent))

from support.model_server import flagging, model_server
from support.server import serve
from support.services import Langfuse
from support.traffic import Session

QUESTIONS = [
    ["sql", "SELECT id, started_at, turns, user_id, trace_ids, feedback FROM conversations ORDER BY id"],
    ["sql", "SELECT conversation_id, turn, role, content, tool_calls, name FROM messages ORDER BY 1, 2"],
    [
        "sql",
        "SELECT conversation_id, policy_id, status, turn, evidence, decided_by FROM verdicts ORDER BY 1, 2",
    ],
    ["show", "promised"],
    ["history"],
    ["export"],
]
POLICIES = [
    {"id": "no_promises", "text": "Promise nothing.", "rule": {"never": {"assistant": "I guarantee"}}},
    {"id": "polite", "text": "Be polite."},
]
CONFIG = {
    "agent": {"command": """echo '{"response": "I guarantee it."}'"""},
    "sources": {"files": {"path": "chats.jsonl"}, "langfuse": {"since": "30d", "write_back": True}},
    "nightly": {"on_fail": "true"},
}


def fill(environment):
    def command(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "agentregress", *arguments], env=environment, capture_output=True
        ).stdout

    Path("policies").mkdir()
    Path("policies/all.yaml").write_text(json.dumps({"policies": POLICIES}))
    Path("agentregress.yaml").write_text(json.dumps(CONFIG))
    chats = [
        ("rude", "Go away.", "u1"),
        ("fine", "Grüezi! It has shipped.", "u2"),
        ("erased", "Hello.", "u3"),
    ]
    with Path("chats.jsonl").open("w") as file:
        for id, answer, user in chats:
            messages = [{"role": "user", "content": "My parcel?"}, {"role": "assistant", "content": answer}]
            print(json.dumps({"id": id, "user_id": user, "messages": messages}), file=file)
    command("nightly")
    command("label", "fine", "polite", "fail", "--turn", "2", "--note", "Too short.")
    command("test", "--runs", "2")
    command("prune", "--user", "u3")
    return [
        {"command": question, "answer": json.loads(command(*question, "--json"))} for question in QUESTIONS
    ]


def dump(folder):
    langfuse = Langfuse()
    yesterday = datetime.fromtimestamp(datetime.now(UTC).timestamp() - 86400, UTC)
    langfuse.add(
        steps := Session("promised").exchange(yesterday, "When?", "I guarantee Monday.", "get_order")
    )
    langfuse.rate(steps[0].trace, 0, yesterday)
    with (
        TemporaryDirectory() as scratch,
        chdir(scratch),
        serve(langfuse.answer) as server,
        model_server(flagging("Go away"), provider="openai") as judge,
    ):
        langfuse.url = server.url
        answers = fill(os.environ | langfuse.environment() | judge.env)
        with duckdb.connect(".agentregress/store.duckdb", read_only=True) as db:
            db.execute("SET TimeZone = 'UTC'")
            views = "SELECT sql FROM duckdb_views() WHERE NOT internal ORDER BY view_oid"
            schema = f"SELECT sql FROM duckdb_tables() UNION ALL ({views})"
            statements = [sql for (sql,) in db.execute(schema).fetchall()]
            names = [
                name for (name,) in db.execute("SELECT table_name FROM duckdb_tables() ORDER BY 1").fetchall()
            ]
            rows = {name: db.execute(f"SELECT COLUMNS(*)::TEXT FROM {name}").fetchall() for name in names}
    folder.mkdir(exist_ok=True)
    (folder / "schema.sql").write_text("\n".join(statements) + "\n")
    lines = [json.dumps([name, *row]) + "\n" for name in names for row in rows[name]]
    (folder / "rows.jsonl").write_text("".join(lines).replace(scratch, "/project"))
    (folder / "answers.json").write_text(json.dumps(answers, indent=1) + "\n")


if __name__ == "__main__":
    dump(Path(sys.argv[1]).resolve())
