"""Walk nested JSON data."""

from collections.abc import Iterator
from typing import Any


def leaves(data: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value, with the name of the nearest field above it."""
    if isinstance(data, dict):
        for name, item in data.items():
            yield from leaves(item, str(name))
    elif isinstance(data, list):
        for item in data:
            yield from leaves(item, key)
    elif data is not None:
        yield key, data
