"""Find and read policy files."""

import logging
from collections.abc import Iterable
from pathlib import Path

from agentregress.errors import InputError
from agentregress.files.yaml_documents import read_keyed
from agentregress.policies.model import Policy
from agentregress.policies.rules.python.code import find_code

log = logging.getLogger(__name__)


def read_policies(paths: Iterable[Path]) -> list[Policy]:
    """The policies at or below `paths`, which may be none. Of two with one id, the last wins."""
    policies: dict[str, Policy] = {}
    for path in paths:
        for file, listed in read_keyed(path, {"policies": list[Policy]}):
            for policy in listed:
                _attach_code(policy, file)
                if (earlier := policies.get(policy.id)) and earlier != policy:
                    log.warning(
                        "%s: policy '%s' replaces the one at %s.", policy.place, policy.id, earlier.place
                    )
                policies[policy.id] = policy
    return list(policies.values())


def _attach_code(policy: Policy, file: Path) -> None:
    """Only here does a Python rule get its code, so one that was parsed from other text can never run."""
    if (rule := policy.rule) and rule.python:
        try:
            rule.attach(find_code(rule.python, file))
        except ValueError as error:
            raise InputError(f"{rule.place}: policy '{policy.id}': python: {error}") from None


def load_policies(path: Path) -> list[Policy]:
    """The policies at or below `path`: at least one."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder. Pass --policies, or run 'agentregress init'.")
    if not (policies := read_policies([path])):
        raise InputError(f"{path}: no policies found. A policy file starts with 'policies:'.")
    return policies
