"""Shape rules, as a project would write them. `ruled.py` attaches them."""

from shapely_ad import F32, I64, Axis, DType, Float, ShapeError
from shapely_ad.rules import (
    TensorSpec,
    broadcast_shapes,
    exact_div,
    find_axis,
    require_at_most,
    require_dtype,
    same_dtype,
    same_size,
)


def joined(a: TensorSpec, b: TensorSpec) -> TensorSpec:
    return TensorSpec(same_dtype(a.dtype, b.dtype), a.shape + b.shape)


def halved(x: TensorSpec, axis: int | type[Axis] = -1) -> TensorSpec:
    require_dtype(x.dtype, Float, "x")
    shape, place = list(x.shape), find_axis(x.shape, axis)
    shape[place] = exact_div(shape[place], 2, "the axis")
    return TensorSpec(x.dtype, tuple(shape))


def largest(x: TensorSpec, k: int, keepdims: bool = False) -> tuple[TensorSpec, TensorSpec]:
    *batch, width = x.shape
    require_at_most(k, width, "k")
    shape = (*batch, k, 1) if keepdims else (*batch, k)
    return TensorSpec(x.dtype, shape), TensorSpec(I64, shape)


def paired(*rows: TensorSpec) -> TensorSpec:
    width = rows[0].shape[-1]
    for row in rows:
        width = same_size(width, row.shape[-1], "the widths")
    return TensorSpec(F32, broadcast_shapes(*(row.shape[:-1] for row in rows)))


def padded(x: TensorSpec, mode: str, dtype: type[DType] = F32) -> TensorSpec:
    """It asks of its sizes what holds for all, and what holds only for some."""
    [n] = x.shape
    if n + 1 <= 0 or (mode == "even" and n % 2):
        raise ShapeError("the length must be even")
    return TensorSpec(dtype, (2 * n - 1 + 2 if mode == "full" else n,))


def scaled(x: TensorSpec, factor: float) -> TensorSpec:
    return TensorSpec(x.dtype, (int(x.shape[0] * factor),))
