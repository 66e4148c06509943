"""`${NAME}` in a setting stands for an environment variable, so that secrets stay out of the file."""

import os
import re

from agentregress.errors import InputError


def expand(template: str, setting: str) -> str:
    def value(match: re.Match[str]) -> str:
        if not (found := os.environ.get(match[1])):
            raise InputError(f"{setting} needs the environment variable {match[1]}. Export it.")
        return found

    return re.sub(r"\$\{(\w+)\}", value, template).strip()
