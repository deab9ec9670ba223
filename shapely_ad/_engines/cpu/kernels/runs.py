"""Strides, in items, and the axes that they let merge."""

import math
from collections.abc import Iterable

from .arrays import Shape

# The length and the stride of an axis, or of several that are evenly spaced together.
Run = tuple[int, int]


def row_major(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def merged_runs(axes: Iterable[Run]) -> list[Run]:
    """The fewest axes that visit the same elements in the same order."""
    runs: list[Run] = []
    for length, stride in axes:
        if runs and runs[-1][1] == length * stride:
            runs[-1] = (runs[-1][0] * length, stride)
        elif length != 1:
            runs.append((length, stride))
    return runs
