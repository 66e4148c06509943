"""Keep a bug that one item triggers from stopping the work on the others."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from agentregress.errors import AgentRegressError
from agentregress.words import clip

log = logging.getLogger(__name__)


@contextmanager
def contained(report: Callable[[str], object]) -> Iterator[None]:
    """Ends the block at an unexpected exception, and gives `report` a sentence about it.

    Our own errors and interrupts pass through. The sentence may quote the data: mask it.
    """
    try:
        yield
    except (AgentRegressError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # a panic in polars is not an `Exception`
        log.debug("Contained a crash.", exc_info=True)
        report(f"AgentRegress hit a bug; please report it. {type(error).__name__}: {clip(str(error), 200)}")
