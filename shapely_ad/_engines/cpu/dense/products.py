"""`matmul` on large operands: choosing among the blocked product, the thin one and BLAS."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from shapely_ad._engines.cpu.dense import thin
from shapely_ad._engines.cpu.dense.blocks import Product
from shapely_ad._engines.cpu.dense.copying import contiguous
from shapely_ad._engines.cpu.dense.layouts import (
    TooScattered,
    contiguous_runs,
    matrices,
    runs_of,
    stretched,
)
from shapely_ad._engines.cpu.kernels import get_num_threads, products
from shapely_ad._engines.cpu.native.target import cpu
from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ir.values import Array, NumpyDType, Sizes
from shapely_ad._ops import elementwise as e

_Multiply = Callable[[Array, Array], Array]


def matmul(a: Array, b: Array) -> Array:
    if a.itemsize == 2:  # The right factor, which is mostly a weight, is widened as it is read.
        if b.shape[-1] < a.shape[-2] and a.size > b.size:
            return contiguous(matmul(b.mT, a.mT).mT)
        return _as(_product(_as(a, SINGLE), b), b.dtype)
    return _product(a, b) if a.dtype == SINGLE else products.matmul(a, b)


def _as(x: Array, dtype: NumpyDType) -> Array:
    return x.astype(dtype) if x.size < 1 << 15 else np.asarray(e.converted(x, dtype))


def _product(a: Array, b: Array) -> Array:
    if not (a.flags.aligned and b.flags.aligned):
        a, b = a.copy(), b.copy()
    return _plan(a.shape, a.strides, b.shape, b.strides, b.dtype, get_num_threads())(a, b)


@functools.lru_cache(maxsize=1024)
def _plan(
    a_shape: Sizes,
    a_strides: Sizes,
    b_shape: Sizes,
    b_strides: Sizes,
    dtype: NumpyDType,
    threads: int,
) -> _Multiply:
    stack = np.broadcast_shapes(a_shape[:-2], b_shape[:-2])
    (rows, depth), columns = a_shape[-2:], b_shape[-1]
    size, is_thin = (math.prod(stack), rows, depth, columns), rows <= thin.MAX_ROWS
    # Elsewhere BLAS may know the CPU better, or have a matrix unit to itself.
    is_for_blas = dtype == SINGLE and not cpu().has("fma")
    if (
        0 in size
        or is_for_blas
        or (is_thin and columns <= thin.MAX_ROWS and depth > thin.MAX_DEPTH)
    ):
        return lambda a, b: products.matmul(a, b.astype(SINGLE, copy=False))
    if columns == 1 < rows and dtype == SINGLE:
        return lambda a, b: _product(b.mT, a.mT).reshape(*stack, rows, 1)

    *a_stack, a_down, a_across = runs_of(a_shape, a_strides)
    *b_stack, b_down, b_across = runs_of(b_shape, b_strides, dtype.itemsize)
    is_by_columns = b_down[1] == 1 and (b_across[1] != 1 or columns == 1)
    if not is_by_columns and b_across[1] != 1 and columns > 1:
        return lambda a, b: _product(a, contiguous(b))
    is_thin = is_thin and depth <= thin.MAX_DEPTH
    if is_thin and ((depth > 1 and a_across[1] != 1) or (rows > 1 and a_down[1] != depth)):
        return lambda a, b: _product(a.copy(), b)
    try:
        layouts = [
            *matrices(stretched(a_stack, stack), [a_down], [a_across]),
            *matrices(stretched(b_stack, stack), [b_down], [b_across]),
            *matrices(*([run] for run in contiguous_runs((size[0], rows, columns)))),
        ]
    except TooScattered:
        return lambda *pair: _product(
            *(np.broadcast_to(x, stack + x.shape[-2:]).copy() for x in pair)
        )
    kind = thin.ThinProduct if is_thin else Product
    shape = (*stack, rows, columns)
    return kind(size, layouts, threads, shape=shape, is_by_columns=is_by_columns, dtype=dtype)
