import subprocess
import sys

import pytest

WAITS_FOR_EVER = """
import os, signal, threading
signal.signal(signal.SIGINT, signal.default_int_handler)
import agentregress.frames
threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
threading.Event().wait()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_wait_after_polars_is_imported():
    done = subprocess.run([sys.executable, "-c", WAITS_FOR_EVER], capture_output=True, text=True, timeout=120)
    assert "KeyboardInterrupt" in done.stderr
