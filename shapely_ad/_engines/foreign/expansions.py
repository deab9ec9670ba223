"""Routes of the primitives that neither library has, in terms of others."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from shapely_ad._engines.foreign.engine import Engine, Route
from shapely_ad._engines.foreign.guards import are_finite
from shapely_ad._engines.foreign.lookups import runs_of, trusted
from shapely_ad._ir.dtypes import float_info
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops import csr, sampling, solvers, windows
from shapely_ad._ops import elementwise as e
from shapely_ad._ops.contraction import matmul
from shapely_ad._ops.factorisations import svd
from shapely_ad._ops.functions import times
from shapely_ad._ops.indexing import index_add, picked
from shapely_ad._ops.products import product_of_others
from shapely_ad._ops.special import from_scipy
from shapely_ad._ops.structure import constant, moved, reduce_sum, reshaped, zeros_like
from shapely_ad._ops.windows import Pair

# Each gains two digits or more.
_TAIL_ROUNDS = 5


def _summed_at(source: Value, index: Value, axis: int, size: int) -> Value:
    """The transpose of `picked`."""
    shape = (*source.shape[:axis], size, *source.shape[axis + index.ndim :])
    zeros = constant(shape, source.dtype)
    return index_add(zeros, index, source, axis=axis, batch_dims=0, padding_index=None)


def _covered(count: int, window: int, stride: int) -> Array:
    """The positions in each window."""
    return np.add.outer(np.arange(count) * stride, np.arange(window)).astype(np.int64)


def _windows(engine: Engine, x: Value, window: Pair, stride: Pair) -> Value:
    down = x.ndim - 3
    counts = windows.windows.infer(x, window=window, stride=stride)[0][down : down + 2]
    rows, columns = map(_covered, counts, window, stride)
    return moved(picked(picked(x, down + 1, columns), down, rows), down + 1, down + 2)


def _overlap_add(engine: Engine, x: Value, size: Pair, stride: Pair) -> Value:
    down = x.ndim - 5
    rows, columns = map(_covered, x.shape[down : down + 2], x.shape[-3:-1], stride)
    by_row = _summed_at(moved(x, down + 2, down + 1), rows, down, size[0])
    return _summed_at(by_row, columns, down + 1, size[1])


def _product(values: Value, x: Value, sources: Value, targets: Value, size: int) -> Value:
    with trusted():
        terms = e.multiply(reshaped(values, (*values.shape, 1)), picked(x, 1, sources))
        return _summed_at(terms, targets, 1, size)


def _csr_matmul(engine: Engine, values: Value, x: Value, starts: Value, columns: Value) -> Value:
    return _product(values, x, columns, runs_of(starts, columns.shape[0]), starts.shape[0] - 1)


def _csr_matmul_transposed(
    engine: Engine, values: Value, y: Value, starts: Value, columns: Value, size: int
) -> Value:
    return _product(values, y, runs_of(starts, columns.shape[0]), columns, size)


def _csr_sample(engine: Engine, y: Value, x: Value, starts: Value, columns: Value) -> Value:
    with trusted():
        pairs = picked(y, 1, runs_of(starts, columns.shape[0])), picked(x, 1, columns)
    return reduce_sum(e.multiply(*pairs), axes=(2,))


def _cofactors(engine: Engine, a: Value, *directions: Value) -> Value:
    """By the singular values, which also serves a singular matrix. See `lapack.cofactors`."""
    zero = e.number(a, 0)
    if directions:
        total: Value = zeros_like(a)
        for row in np.eye(a.shape[-1], dtype=bool)[:, :, None]:
            rest = (e.where(row, zero, direction) for direction in directions[1:])
            part = solvers.cofactors(e.where(row, directions[0], a), *rest)
            total = e.add(total, e.where(row, zero, part))
        return total
    stack = a.shape[:-2]
    is_finite = reshaped(are_finite(a), (*stack, 1, 1))
    u, values, vh = svd(e.where(is_finite, a, zero))
    sign = reshaped(e.sign(solvers.det(matmul(u, vh))), (*stack, 1, 1))
    scales = e.multiply(sign, reshaped(product_of_others(values), (*stack, 1, a.shape[-1])))
    return e.where(is_finite, matmul(e.multiply(u, scales), vh), e.number(a, math.nan))


def _normal(engine: Engine, keys: Value, shape: Sizes, dtype: str) -> Value:
    """The default engine's transform of Box and Muller, from the same two streams."""
    length = sampling.uniform(keys, shape)
    turn = sampling.uniform(sampling.bits(keys, shape=(2,), stream=sampling.ANGLES), shape)
    normal = e.multiply(e.sqrt(times(e.log(length), -2)), e.cos(times(turn, 2 * math.pi)))
    return e.converted(normal, np.dtype(dtype))


def _in_far_tail(probability: Value, low: float, high: float) -> Value:
    """Where the mass underflows. There `log cdf(-x)` is `-x**2 / 2` and a slowly changing rest."""
    number = partial(e.number, probability)
    below, above = from_scipy("log_ndtr")(np.array([low, high]))
    ratio = math.exp(below - above)
    log_mass = e.add(e.log(e.add(times(probability, 1 - ratio), number(ratio))), number(above))
    square = times(log_mass, -2)
    for _ in range(_TAIL_ROUNDS):
        series = number(1)
        for odd in (7, 5, 3, 1):
            series = e.subtract(number(1), e.divide(times(series, odd), square))
        rest = e.log(e.divide(e.multiply(series, series), times(square, 2 * math.pi)))
        square = e.add(times(log_mass, -2), rest)
    return e.negate(e.sqrt(square))


def _truncated_quantile(engine: Engine, probability: Value, low: float, high: float) -> Value:
    """Its lowering is the quantile of the whole distribution, which is precise below zero."""
    if low > -high:
        mirrored = e.subtract(e.number(probability, 1), probability)
        return e.negate(_truncated_quantile(engine, mirrored, -high, -low))
    below, above = (math.erfc(-bound / math.sqrt(2)) / 2 for bound in (low, high))
    info = float_info(engine.stored_dtype(probability.dtype))
    if above < info.tiny / info.eps:
        draw = _in_far_tail(probability, low, high)
    else:
        mass = e.add(times(probability, above - below), e.number(probability, below))
        draw = engine.one(sampling.truncated_quantile, mass)
    return e.minimum(e.maximum(draw, e.number(draw, low)), e.number(draw, high))


ROUTES: dict[AnyPrimitive, Route] = {
    windows.windows: _windows,
    windows.overlap_add: _overlap_add,
    csr.csr_matmul: _csr_matmul,
    csr.csr_matmul_transposed: _csr_matmul_transposed,
    csr.csr_sample: _csr_sample,
    solvers.cofactors: _cofactors,
    sampling.normal: _normal,
    sampling.truncated_quantile: _truncated_quantile,
}
