"""Minibatches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from shapely_ad import random
from shapely_ad._shapes.axis import Axis
from shapely_ad._tensor.checking import check
from shapely_ad._tensor.storage import AnyTensor


def batches(
    *tensors: AnyTensor, size: int, key: random.Key | None = None, drop_last: bool = False
) -> Iterator[tuple[AnyTensor, ...]]:
    """Tuples of `size` matching rows from each tensor, shuffled if a `key` is given.

    The last batch may be shorter, so the batch axis is an `int`. It has the type of `size` if
    that is named, as `Batch(32)` is, or if `drop_last` leaves a short batch out.
    """
    check("batches", tensors, size, drop_last)
    count, step = len(tensors[0]), int(size)
    order = None if key is None else random.permutation(key, count)
    claim: Any = type(size) if isinstance(size, Axis) else size if drop_last else int

    def batch(start: int) -> tuple[AnyTensor, ...]:
        rows = slice(start, min(start + step, count))
        picked = (x[rows] if order is None else x.index_select(order[rows]) for x in tensors)
        return tuple(x.realize(claim, *x.shape[1:]) for x in picked)

    return map(batch, range(0, count - count % step if drop_last else count, step))
