"""Joining a Ray cluster, or starting one that lasts as long as the command."""

import logging
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any
from unittest.mock import patch

from agentregress.engines import ClusterError, Engine
from agentregress.errors import InputError
from agentregress.words import clip

log = logging.getLogger(__name__)


@contextmanager
def ray_engine() -> Iterator[Engine]:
    """Uses the cluster at `RAY_ADDRESS`, if that is set."""
    address = os.environ.get("RAY_ADDRESS") or "local"
    if "://" in address:
        raise InputError(
            f"RAY_ADDRESS is {address}, and Ray Client cannot stream results. "
            "Run this command on a node of the cluster, with RAY_ADDRESS=auto or HOST:PORT."
        )
    is_ours = address == "local"
    # Ray has no setting to keep its notices, such as of a dead worker, out of stdout and so out of --json.
    with kept_private() if is_ours else nullcontext(), patch("ray._private.worker.print_to_stdstream", _warn):
        import ray

        from agentregress.engines.on_ray import RayEngine

        options: dict[str, Any] = {"include_dashboard": False} if is_ours else {}
        try:
            try:
                ray.init(address, log_to_driver=False, logging_level=logging.ERROR, **options)
            except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
                problem = "Ray did not start" if is_ours else f"Cannot join Ray at RAY_ADDRESS={address}"
                raise ClusterError(f"{problem}: {error}") from None
            yield RayEngine()
        finally:
            ray.shutdown()


def _warn(notice: dict[str, Any], *_: object, **__: object) -> None:
    log.warning("Ray: %s", clip(" ".join(notice["lines"]), 300))


@contextmanager
def kept_private() -> Iterator[None]:
    """A cluster started in this block listens on loopback only, needs a token, and contacts nobody.

    Ray reads its variables when it is imported, so the block must come first.
    """
    variables = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this is the switch for loopback
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }
    with patch.dict(os.environ, variables):
        from ray._private import ray_constants
        from ray._private.node import Node

        if ray_constants.ENABLE_RAY_CLUSTER:
            raise ClusterError("Ray is already set up to listen on the network. Set RAY_ADDRESS to use it.")
        # With the dashboard and usage statistics off, this server still asks the metadata addresses of three
        # clouds where it runs. Ray has no setting against that, and tasks and actors do not need the server.
        with patch.object(Node, "start_api_server", autospec=True):
            yield
