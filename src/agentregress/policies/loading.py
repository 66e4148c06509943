"""Find and read policy files."""

import logging
from collections.abc import Iterable
from pathlib import Path

from agentregress.errors import InputError
from agentregress.files.yaml_documents import read_keyed
from agentregress.policies.model import Policy

log = logging.getLogger(__name__)


def read_policies(paths: Iterable[Path]) -> list[Policy]:
    """The policies at or below `paths`, which may be none. Of two with one id, the last wins."""
    policies: dict[str, Policy] = {}
    for path in paths:
        for _, listed in read_keyed(path, {"policies": list[Policy]}):
            for policy in listed:
                if (earlier := policies.get(policy.id)) and earlier != policy:
                    log.warning(
                        "%s: policy '%s' replaces the one at %s.", policy.place, policy.id, earlier.place
                    )
                policies[policy.id] = policy
    return list(policies.values())


def load_policies(path: Path) -> list[Policy]:
    """The policies at or below `path`: at least one."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Pass --policies, or run 'agentregress init'.")
    if not (policies := read_policies([path])):
        raise InputError(f"{path}: no policies found. A policy file starts with 'policies:'.")
    return policies
