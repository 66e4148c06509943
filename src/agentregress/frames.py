"""polars, as the rest of the package imports it.

Importing polars installs a SIGINT handler under which blocked calls are restarted. Ctrl-C would then not be
noticed until a hung agent had timed out.
"""

import signal
import sys

import polars as pl

__all__ = ["pl"]

if sys.platform != "win32":
    signal.siginterrupt(signal.SIGINT, True)
