"""Products along axes. Their derivatives never divide, so they are exact where a factor is zero."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from shapely_ad._ir.dtypes import NUMBERS, share_dtype
from shapely_ad._ir.parameters import is_count, is_sizes
from shapely_ad._ir.primitive import Primitive, never_raises
from shapely_ad._ir.values import Sizes, Value
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.reductions import count
from shapely_ad._ops.structure import (
    are_axes,
    flipped,
    padded,
    permuted,
    reduce_sum,
    reshaped,
    shifted,
    slice_along,
    without,
)


def _delayed(x: Value, axis: int, steps: int, fill: int) -> Value:
    """`x`, moved towards the end of an axis."""
    steps = min(steps, x.shape[axis])
    margins = [(steps * (place == axis), 0) for place in range(x.ndim)]
    return padded(slice_along(x, axis, 0, x.shape[axis] - steps), margins, fill)


def _cumprod_jvp(tangents: Sequence[Value], out: Value, x: Value, axis: int) -> Value:
    """Solves `d[i] = x[i] d[i - 1] + out[i - 1] t[i]`, doubling the reach in each round."""
    total, reach = e.multiply_no_nan(tangents[0], _delayed(out, axis, 1, 1)), 1
    while reach < x.shape[axis]:
        total = e.add(total, e.multiply_no_nan(x, _delayed(total, axis, reach, 0)))
        x = e.multiply_no_nan(x, _delayed(x, axis, reach, 1))
        reach *= 2
    return total


cumprod: Primitive = Primitive(
    "cumprod",
    lambda x, axis: np.cumprod(x, axis, x.dtype),
    parameters={"axis": is_count},
    accepts=lambda x, axis: share_dtype(NUMBERS, x) and axis < x.ndim,
    check=never_raises,
    infer=lambda x, axis: (x.shape, x.dtype),
    jvp=_cumprod_jvp,
    batch=lambda batched, x, axis: cumprod(x, axis=axis + 1),
)


def product_of_others(x: Value) -> Value:
    """For each element, the product of the rest of the last axis."""
    last = x.ndim - 1

    def of_earlier(x: Value) -> Value:
        return _delayed(cumprod(x, axis=last), last, 1, 1)

    return e.multiply_no_nan(of_earlier(x), flipped(of_earlier(flipped(x, last)), last))


def _prod_jvp(tangents: Sequence[Value], out: Value, x: Value, axes: Sizes) -> Value:
    order = without(tuple(range(x.ndim)), axes) + axes
    shape = (*out.shape, count(x, axes))
    tangent, factors = (reshaped(permuted(y, order), shape) for y in (tangents[0], x))
    return reduce_sum(e.multiply_no_nan(tangent, product_of_others(factors)), axes=(out.ndim,))


prod: Primitive = Primitive(
    "prod",
    lambda x, axes: np.multiply.reduce(x, axes, x.dtype),
    parameters={"axes": is_sizes},
    accepts=lambda x, axes: share_dtype(NUMBERS, x) and are_axes(x, axes),
    check=never_raises,
    infer=lambda x, axes: (without(x.shape, axes), x.dtype),
    jvp=_prod_jvp,
    batch=lambda batched, x, axes: prod(x, axes=shifted(axes)),
)
