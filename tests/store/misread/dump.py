"""Dump what release 1.0.0 makes of files that it misread. Run this with that release's Python."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

HERE = Path(__file__).parent
CASES = (
    *("claude_agent_sdk.jsonl", "claude_code_session.jsonl", "id_role_content.csv", "openclaw_session.jsonl"),
    *("pipecat_audit_log.json", "pydantic_ai_tool_return.json", "python_repr_result.json", "vapi_call.json"),
    *("vapi_end_of_call_report.json", "langfuse_ui_export.csv"),
)
LAST_REPLIES = (
    "SELECT conversation_id, max(turn) FROM messages WHERE role = 'assistant' AND content <> '' GROUP BY 1"
)


def lay_out():
    shutil.copytree(HERE / "in", "in")
    for name in CASES:
        shutil.copy(HERE.parents[1] / "formats/cases" / name, "in")
    Path("policies").mkdir()
    shutil.copy(HERE / "policies.yaml", "policies")


def run(*arguments):
    return subprocess.run([sys.executable, "-m", "agentregress", *arguments], capture_output=True).stdout


if __name__ == "__main__":
    with TemporaryDirectory() as scratch, chdir(scratch):
        lay_out()
        run("ingest", "in")
        run("score")
        with Path("labels.jsonl").open("w") as file:
            for id, turn in map(dict.values, json.loads(run("sql", LAST_REPLIES, "--json"))):
                for more in {"violated": True, "turn": turn}, {"violated": False}:
                    policy = "labelled_fail" if more["violated"] else "labelled_pass"
                    print(json.dumps({"id": id, "policy_id": policy, **more}), file=file)
        run("label", "--file", "labels.jsonl")
        run("incidents")
        with duckdb.connect(".agentregress/store.duckdb", read_only=True) as db:
            db.execute("SET TimeZone = 'UTC'")
            tables = db.execute("SELECT table_name FROM duckdb_tables() ORDER BY 1").fetchall()
            rows = [
                json.dumps([name, *row]) + "\n"
                for (name,) in tables
                for row in db.execute(f"SELECT COLUMNS(*)::TEXT FROM {name}").fetchall()
            ]
    (HERE / "rows.jsonl").write_text("".join(rows).replace(scratch, "/project"))
