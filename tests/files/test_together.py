import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from agentregress.files.together import sole_writer


def test_writers_take_turns_and_leave_no_lock_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    events = []

    def write(_):
        with sole_writer(Path("tests")):
            events.append("in")
            time.sleep(0.005)  # lets another in, if the lock would
            events.append("out")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(20)))
    assert (events, list(tmp_path.iterdir())) == (["in", "out"] * 20, [])
