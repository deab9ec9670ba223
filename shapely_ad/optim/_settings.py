"""Checks on the numbers that configure training."""

from __future__ import annotations

import math
from numbers import Integral, Real


def need_number(owner: str, name: str, value: object, below: float = math.inf) -> None:
    """Refuse all but a number from 0 up to, and not including, `below`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{owner}: {name} must be a number, not {type(value).__name__}")
    if not 0 <= float(value) < below:
        limit = "finite" if below == math.inf else f"below {below}"
        raise ValueError(f"{owner}: {name} must be at least 0 and {limit}, but is {value}")


def need_count(owner: str, name: str, value: object, least: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{owner}: {name} must be an int, not {type(value).__name__}")
    if int(value) < least:
        raise ValueError(f"{owner}: {name} must be at least {least}, but is {value}")
