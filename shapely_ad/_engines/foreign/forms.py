"""Parameters in the forms that both libraries take."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from shapely_ad._ir.values import Sizes
from shapely_ad._ops.structure import Bounds

# Philox4x64-10, whose stream NumPy gives the default engine.
PHILOX_ROUNDS = 10
PHILOX_FACTORS = 0xD2E7470EE14C6C93, 0xCA5A826395121157
PHILOX_KEY_STEPS = 0x9E3779B97F4A7C15, 0xBB67AE8584CAA73B


def ascending(bounds: Bounds) -> tuple[tuple[slice, ...], Sizes]:
    """Slices of the same elements with positive steps, and the axes that they then reverse."""
    slices = []
    for start, length, step in bounds:
        ends = start, start + (length - 1) * step
        slices.append(slice(min(ends), max(ends) + 1, abs(step)) if length else slice(0, 0, 1))
    return tuple(slices), tuple(axis for axis, (_, n, step) in enumerate(bounds) if step < 0 < n)


def as_one_row(conv2d: Callable[..., Any]) -> Callable[..., Any]:
    """A lowering of `conv1d`, from one of `conv2d`."""

    def conv1d(
        x: Any, filters: Any, stride: int, margins: Sequence[int], dilation: int, groups: int
    ) -> Any:
        placement = (1, stride), ((0, 0), margins), (1, dilation)
        out = conv2d(x[:, None], filters[:, None], *placement, groups)
        return out if out is NotImplemented else out[:, 0]

    return conv1d
