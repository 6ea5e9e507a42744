"""Finds what the release gave and today's build does not."""

import math
from collections.abc import Iterator
from typing import Any


def losses(old: Any, new: Any, lists_grow: bool = False, path: str = "") -> Iterator[str]:
    """An object may gain members. A list may gain items anywhere if `lists_grow`."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name, member in old.items():
            if name in new:
                yield from losses(member, new[name], lists_grow, f"{path}.{name}")
            else:
                yield f"{path}.{name} is gone"
    elif isinstance(old, list) and isinstance(new, list) and lists_grow:
        for item in old:
            if all(any(losses(item, other, True)) for other in new):
                yield f"{path} has lost {item!r}"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from losses(*pair, False, f"{path}[{index}]")
    elif isinstance(old, float) and isinstance(new, int | float):
        if not math.isclose(old, new, abs_tol=1e-15):
            yield f"{path} was {old!r} and is {new!r}"
    elif old != new:
        yield f"{path} was {old!r} and is {new!r}"
