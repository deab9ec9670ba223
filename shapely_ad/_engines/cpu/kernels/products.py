"""Dense matrix products, on NumPy's BLAS."""

import numpy as np

from shapely_ad._ir.dtypes import SINGLE
from shapely_ad._ops import contraction

from . import buffers
from .arrays import Array

# BLAS adds float32 terms largely one by one, so a longer product is summed in blocks.
_LONG_PRODUCT = 4096
_LEAST_BLOCK = 64
_SMALL_OUTER_PRODUCT = 1 << 10
# With more multiplications OpenBLAS may wake its threads, by its GEMM_MULTITHREAD_THRESHOLD.
_FOR_ONE_THREAD = 1 << 18
# Bands that are thinner, or more, would cost more in calls and idle cores than they save.
_LEAST_BAND, _MAX_BANDS = 32, 64


def _product(a: Array, b: Array) -> Array:
    """`np.matmul`, into pooled memory if the result is large."""
    is_small = a.ndim == b.ndim == 2 and len(a) * b.shape[1] * a.itemsize < buffers.MIN_POOLED_BYTES
    product: Array = np.matmul(a, b) if is_small else np.matmul(a, b, _empty_result(a, b))
    return product


def _in_bands(a: Array, b: Array, height: int) -> Array:
    """A few rows at a time, since BLAS's threads would spin on our kernels' cores long after."""
    out = _empty_result(a, b)
    for top in range(0, a.shape[-2], height):
        np.matmul(a[..., top : top + height, :], b, out[..., top : top + height, :])
    return out


def _for_blas(x: Array) -> Array:
    """NumPy falls back to a slow loop unless each matrix is a run of rows or of columns."""
    steps = x.strides[-2:]
    if x.itemsize in steps and min(steps) > 0:
        return x
    distinct = x[tuple(slice(None) if stride else slice(1) for stride in x.strides[:-2])]
    copy = np.ascontiguousarray(distinct)
    return copy if copy.shape == x.shape else np.broadcast_to(copy, x.shape)


def matmul(a: Array, b: Array) -> Array:
    if a.itemsize == 2:
        return matmul(a.astype(SINGLE), b.astype(SINGLE)).astype(a.dtype)
    if a.shape[-1] == 1 and a.size * b.shape[-1] > _SMALL_OUTER_PRODUCT:
        # For an outer product, matmul leaves BLAS for a loop that is several times slower.
        return np.einsum("...ik,...kj->...ij", a, b, out=_empty_result(a, b))
    a, b = _for_blas(a), _for_blas(b)
    (rows, depth), columns = a.shape[-2:], b.shape[-1]
    band = _FOR_ONE_THREAD // (depth * columns or 1)
    if _LEAST_BAND <= band < rows <= _MAX_BANDS * band and a.dtype == SINGLE and columns > 1:
        return _in_bands(a, b, band)
    if depth <= _LONG_PRODUCT or a.dtype != np.float32:
        return _product(a, b)
    # Blocks grow with the result, so that their products take less memory than the operands.
    block = max(_LEAST_BLOCK, 16 * min(rows, columns))
    count = depth // block
    if count < 2:
        return _product(a, b)
    end = count * block
    left = a[..., :end].reshape(*a.shape[:-1], count, block).swapaxes(-3, -2)
    right = b[..., :end, :].reshape(*b.shape[:-2], count, block, columns)
    total: Array = np.add.reduce(_product(left, right), -3, np.float64)
    total += np.matmul(a[..., end:], b[..., end:, :])
    return total.astype(a.dtype)


def _empty_result(a: Array, b: Array) -> Array:
    return buffers.empty(*contraction.matmul.infer(a, b))
