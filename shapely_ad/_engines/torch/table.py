"""The PyTorch op for each primitive."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch.nn import functional

from shapely_ad._engines.foreign.engine import Lowering
from shapely_ad._engines.foreign.faults import GATHERED
from shapely_ad._engines.foreign.forms import ascending
from shapely_ad._engines.torch import draws
from shapely_ad._engines.torch.dtypes import TORCH_DTYPES, in_dtype_of
from shapely_ad._engines.torch.modes import is_plain
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.values import Sizes
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import (
    factorisations,
    functions,
    indexing,
    products,
    reductions,
    rows,
    sampling,
    searching,
    solvers,
    sorting,
    special,
    structure,
)
from shapely_ad._ops.contraction import matmul
from shapely_ad._ops.structure import Bounds

# CUDA has no product of integer matrices, so it is summed from this many terms at a time.
_INTEGER_DEPTH = 16


def _multiply_no_nan(a: Any, b: Any) -> Any:
    out = a * b
    if any(type(x) is float and x and math.isfinite(x) for x in (a, b)):
        return out
    # Only a NaN is replaced, so that PyTorch's autograd still sees the product at a zero.
    return torch.where(out.isnan() & ((a == 0) | (b == 0)), 0, out)


def _is_float(x: Any) -> bool:
    return type(x) is float or (type(x) is not int and x.is_floating_point())


def _power(a: Any, b: Any) -> Any:
    return in_dtype_of(a if isinstance(a, torch.Tensor) else b, a**b)


def _matmul(a: Any, b: Any) -> Any:
    if (dtype := a.dtype).is_floating_point or a.is_cpu or not a.shape[-1]:
        return in_dtype_of(a, torch.matmul(a, b))
    pairs = zip(a.split(_INTEGER_DEPTH, -1), b.split(_INTEGER_DEPTH, -2), strict=True)
    return sum((x[..., None] * y[..., None, :, :]).sum(-2, dtype=dtype) for x, y in pairs)


def _over_axes(reduce: Callable[[Any, Sizes], Any]) -> Lowering:
    """To PyTorch, no axes means all of them."""
    return lambda x, axes: reduce(x, axes) if axes else x


def _prod(x: Any, axes: Sizes) -> Any:
    for axis in sorted(axes, reverse=True):
        x = x.prod(axis, dtype=x.dtype)
    return x


def _ordered(x: Any) -> Any:
    return x.to(torch.uint8) if x.dtype is torch.bool else x


def _sorted(x: Any, axis: int, descending: bool) -> tuple[Any, Any]:
    # On CUDA, a NaN with its sign bit set may sort first.
    keys = torch.where(x.isnan(), math.nan, x) if x.is_floating_point() else _ordered(x)
    values, order = torch.sort(keys, dim=axis, descending=descending, stable=True)
    return values.to(x.dtype), order


def _searchsorted(ordered: Any, values: Any, right: bool) -> Any:
    ordered, values = ordered.detach().contiguous(), values.detach().contiguous()
    if not ordered.is_floating_point():
        return torch.searchsorted(ordered, values, right=right)
    # PyTorch takes a NaN in the sequence to be below every value.
    is_nan = ordered.isnan()
    numbers = (~is_nan).sum(-1, keepdim=True)
    found = torch.searchsorted(torch.where(is_nan, math.inf, ordered), values, right=right)
    return torch.where(
        values.isnan(), ordered.shape[-1] if right else numbers, found.minimum(numbers)
    )


def _flipped(x: Any, axes: Sizes) -> Any:
    return x.flip(axes) if axes else x


def _slice(x: Any, bounds: Bounds) -> Any:
    shape = x.shape
    for axis, (start, length, step) in enumerate(bounds):
        if step != 1:
            slices, backwards = ascending(bounds)
            return _flipped(x[(slice(None),) * axis + slices[axis:]], backwards)
        if length != shape[axis]:
            x = x.narrow(axis, start if length else 0, length)
    return x


def _pad(x: Any, bounds: Bounds, shape: Sizes, fill: float) -> Any:
    slices, backwards = ascending(bounds)
    # `pad` takes its value as a float, which would round a large integer.
    if x.is_floating_point() and x.numel() and all(part.step == 1 for part in slices):
        margins = [(part.start, size - part.stop) for part, size in zip(slices, shape, strict=True)]
        widths = [width for pair in reversed(margins) for width in pair]
        return functional.pad(_flipped(x, backwards), widths, value=fill)
    out = x.new_full(shape, fill)
    out[slices] = _flipped(x, backwards)
    return out


def _add_slices(x: Any, *parts: Any, bounds: tuple[Bounds, ...]) -> Any:
    out = x.clone(memory_format=torch.contiguous_format)
    for part, (slices, backwards) in zip(parts, map(ascending, bounds), strict=True):
        out[slices] += _flipped(part, backwards)
    return out


def _index_select(x: Any, index: Any, axis: int) -> Any:
    if axis == 0 and x.ndim == 2 and x.is_floating_point():
        return torch.embedding(x, index)
    if index.ndim == 1:
        return x.index_select(axis, index)
    shape = (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :])
    return x.index_select(axis, index.reshape(-1)).reshape(shape)


def _checked_by_pytorch(read: Lowering, x: Any, index: Any, axis: int) -> Any:
    """On the CPU its own reads refuse any bad position. The route then says which."""
    if not (x.is_cpu and is_plain(index)) or GATHERED.get() is not None:
        return NotImplemented
    try:
        return read(x, index, axis)
    except (IndexError, RuntimeError):
        return NotImplemented


def _plain_select(x: Any, index: Any, axis: int, batch_dims: int, padding_index: int | None) -> Any:
    is_simple = padding_index is None and not batch_dims
    return _checked_by_pytorch(_index_select, x, index, axis) if is_simple else NotImplemented


def _gather(x: Any, index: Any, axis: int) -> Any:
    return x.gather(axis, index)


def _update(write: Callable[[Any, int, Any, Any], Any]) -> Lowering:
    def update(x: Any, index: Any, source: Any, axis: int, skips: bool) -> Any:
        if not skips:
            return write(x, axis, index, source)
        with_spare_row = torch.cat((x, x.narrow(axis, 0, 1)), axis)
        return write(with_spare_row, axis, index, source).narrow(axis, 0, x.shape[axis])

    return update


def _extremum(how: str, x: Any, axis: int, index: Any, source: Any) -> Any:
    index = index.reshape(-1, *(1,) * (x.ndim - axis - 1)).expand_as(source)
    return x.scatter_reduce(axis, index, source, how)


def _solve(a: Any, b: Any) -> Any:
    # With fewer axes than `a`, PyTorch may take `b` for a stack of vectors.
    return torch.linalg.solve_ex(a, b[(None,) * (a.ndim - b.ndim)])[0]


def _cholesky(a: Any) -> Any:
    factor, failure = torch.linalg.cholesky_ex(a)
    return torch.where(failure[..., None, None] == 0, factor, math.nan)


# These take a Python number for one operand, which spares making a tensor of it on the device.
WITH_NUMBERS: dict[AnyPrimitive, Lowering] = {
    e.add: operator.add,
    e.subtract: operator.sub,
    e.multiply: operator.mul,
    # Of a number, PyTorch would take the product with a reciprocal, which can overflow.
    e.divide: lambda a, b: (b.new_full((), a) if type(a) is float else a) / b,
    e.multiply_no_nan: _multiply_no_nan,
    e.equal: operator.eq,
    e.not_equal: operator.ne,
    e.less: operator.lt,
    e.less_equal: operator.le,
    e.power: _power,
}
_SAME_NAME = (
    *(e.sin, e.cos, e.tan, e.atan, e.exp, e.log, e.log1p, e.sqrt, e.tanh, e.sigmoid, e.relu),
    *(e.absolute, e.maximum, e.minimum, e.where, e.floor_divide, e.remainder, special.erf),
    *(functions.floor, functions.ceil, functions.trunc, functions.round_to_even, functions.rsqrt),
    *(functions.expm1, functions.log2, functions.log10, functions.asin, functions.acos),
    *(functions.sinh, functions.cosh, functions.asinh, functions.acosh, functions.atanh),
    *(functions.atan2, functions.logaddexp, special.lgamma),
)
LOWERINGS: dict[AnyPrimitive, Lowering] = {
    **WITH_NUMBERS,
    **{primitive: getattr(torch, primitive.name) for primitive in _SAME_NAME},
    e.negate: torch.neg,
    e.sign: lambda x: torch.where(x.isnan(), x.detach(), x.sign()),
    e.is_finite: torch.isfinite,
    e.logical_and: torch.logical_and,
    e.logical_or: torch.logical_or,
    e.logical_not: torch.logical_not,
    e.stop_gradient: torch.detach,
    e.convert: lambda x, dtype: x.to(TORCH_DTYPES[dtype]),
    special.normal_cdf: lambda x: torch.erfc(x * -math.sqrt(0.5)) / 2,
    special.polygamma: lambda x, order: torch.polygamma(order, x),
    structure.reshape: lambda x, shape: torch.reshape(x, shape),
    structure.permute: lambda x, order: torch.permute(x, order),
    structure.broadcast: lambda x, shape: x.expand(shape),
    structure.strided_slice: _slice,
    structure.pad: _pad,
    structure.add_slices: _add_slices,
    structure.concat: lambda *parts, axis: torch.cat(parts, axis),
    structure.reduce_sum: lambda x, axes: x.sum(axes, dtype=x.dtype) if axes else x,
    reductions.reduce_max: _over_axes(torch.amax),
    reductions.reduce_min: _over_axes(torch.amin),
    reductions.argmax: lambda x, axis: _ordered(x).argmax(axis),
    reductions.argmin: lambda x, axis: _ordered(x).argmin(axis),
    reductions.argsort: lambda x, **how: _sorted(x, **how)[1],
    reductions.cumsum: lambda x, axis: x.cumsum(axis, dtype=x.dtype),
    products.prod: _prod,
    products.cumprod: lambda x, axis: x.cumprod(axis, dtype=x.dtype),
    sorting.sort: lambda x, **how: _sorted(x, **how)[0],
    searching.searchsorted: _searchsorted,
    matmul: _matmul,
    rows.by_rows: lambda table: table,
    indexing.index_select: _index_select,
    indexing.index_add: _update(torch.index_add),
    indexing.index_put: _update(torch.index_copy),
    indexing.index_max: _update(partial(_extremum, "amax")),
    indexing.index_min: _update(partial(_extremum, "amin")),
    indexing.gather: _gather,
    indexing.scatter_add: lambda x, index, source, axis: x.scatter_add(axis, index, source),
    solvers.solve: _solve,
    solvers.solve_triangular: lambda a, b, lower: torch.linalg.solve_triangular(
        a, b, upper=not lower
    ),
    solvers.inv: lambda a: torch.linalg.inv_ex(a)[0],
    solvers.det: torch.linalg.det,
    solvers.slogdet: torch.linalg.slogdet,
    factorisations.cholesky: _cholesky,
    factorisations.eigh: torch.linalg.eigh,
    factorisations.qr: torch.linalg.qr,
    factorisations.svd: partial(torch.linalg.svd, full_matrices=False),
    sampling.bits: draws.bits,
    sampling.unit_interval: draws.unit_interval,
    sampling.truncated_quantile: torch.special.ndtri,
}
# Tried before a route, for the common case that needs none.
SHORTCUTS: dict[AnyPrimitive, Lowering] = {
    indexing.index_select: _plain_select,
    indexing.gather: partial(_checked_by_pytorch, _gather),
    e.power: lambda a, b: _power(a, b) if _is_float(a) else NotImplemented,
    e.convert: lambda x, dtype: NotImplemented if "int" in dtype else x.to(TORCH_DTYPES[dtype]),
}
