"""Memory operations for use inside kernels.

These bodies give the meaning, and run under NUMBA_DISABLE_JIT. Compiled kernels get the
equivalents in `numba_backend`.
"""

from .arrays import Array
from .compiling import inline, intrinsic

CACHE_LINE = 64


@intrinsic
def tail(array: Array, start: int) -> Array:
    """Return the items from `start` on.

    Compiled, this is a bare pointer with no length. Indexing it skips Numba's handling of
    negative indices, which would keep loops from vectorising.
    """
    return array[start:]


@intrinsic
def copy_items(target: Array, source: Array, count: int) -> None:
    """Copy `count` items between two results of `tail`, which may overlap."""
    target[:count] = source[:count]


@intrinsic
def prefetch(items: Array) -> None:
    """Start loading the first cache line of a result of `tail`. Any address is harmless."""


@inline
def prefetch_items(array: Array, start: int, count: int) -> None:
    for offset in range(0, count, CACHE_LINE // array.itemsize):
        prefetch(tail(array, start + offset))
    prefetch(tail(array, start + count - 1))
