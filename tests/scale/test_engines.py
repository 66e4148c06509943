import pickle
import sys
from datetime import UTC, datetime

from agentregress.store.rows import Rows


def test_rows_survive_the_way_between_processes():
    rows = Rows(
        text=["é\x00", ""], at=[None, datetime(2026, 3, 2, tzinfo=UTC)], none=[None, None], n=[1, None]
    )
    arrived = pickle.loads(pickle.dumps(rows))
    assert {name: list(column) for name, column in arrived.items()} == rows
    assert arrived.taking([1]) == rows.taking([1])
    assert not pickle.loads(pickle.dumps(Rows()))


def test_without_the_extra_the_message_says_how_to_install_it(cli, write, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    done = cli("ingest", write("a.json", []), "--engine", "ray")
    assert done.code == 2
    assert "pip install '.[ray]'" in done.err


def test_ray_scores_only_the_store(cli, write):
    write("a.json", [{"role": "user", "content": "Hi"}])
    done = cli("score", "--trace", "a.json", "--engine", "ray")
    assert done.code == 2
    assert "Ingest a.json first" in done.err
