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
    return _plan(a.shape, a.strides, b.shape, b.strides, a.dtype, get_num_threads())(a, b)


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
    # On other CPUs BLAS may know better, or have a matrix unit to itself.
    is_ours = dtype.itemsize == 2 or (dtype == SINGLE and cpu().has("fma"))
    if 0 in size or not is_ours or (max(rows, columns) <= thin.MAX_ROWS and depth > thin.MAX_DEPTH):
        return products.matmul
    if any(stride % dtype.itemsize for stride in a_strides + b_strides):
        return lambda a, b: matmul(a.copy(), b.copy())
    if columns == 1 < rows:
        return lambda a, b: matmul(b.mT, a.mT).reshape(*stack, rows, 1)

    *a_stack, a_down, a_across = runs_of(a_shape, a_strides, dtype.itemsize)
    *b_stack, b_down, b_across = runs_of(b_shape, b_strides, dtype.itemsize)
    is_by_columns = b_down[1] == 1 and (b_across[1] != 1 or columns == 1)
    if not is_by_columns and b_across[1] != 1 and columns > 1:
        return lambda a, b: matmul(a, contiguous(b))
    is_thin = is_thin and depth <= thin.MAX_DEPTH
    if is_thin and ((depth > 1 and a_across[1] != 1) or (rows > 1 and a_down[1] != depth)):
        return lambda a, b: matmul(a.copy(), b)
    widens = dtype != SINGLE and not is_thin
    if widens:
        *a_stack, a_down, a_across = contiguous_runs(a_shape)
    try:
        layouts = [
            *matrices(stretched(a_stack, stack), [a_down], [a_across]),
            *matrices(stretched(b_stack, stack), [b_down], [b_across]),
            *matrices(*([run] for run in contiguous_runs((size[0], rows, columns)))),
        ]
    except TooScattered:
        return lambda *pair: matmul(
            *(np.broadcast_to(x, stack + x.shape[-2:]).copy() for x in pair)
        )
    kind = thin.ThinProduct if is_thin else Product
    shape = (*stack, rows, columns)
    product = kind(size, layouts, threads, shape=shape, is_by_columns=is_by_columns, dtype=dtype)
    return functools.partial(_widening, product) if widens else product


def _widening(product: _Multiply, a: Array, b: Array) -> Array:
    """The right factor, which is mostly a weight, is widened only as it is packed."""
    wide = contiguous(np.asarray(e.converted(a, SINGLE)))
    return np.asarray(e.converted(product(wide, b), b.dtype))
