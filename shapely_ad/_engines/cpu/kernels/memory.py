"""Memory operations for use inside kernels.

These bodies give the meaning, and run under NUMBA_DISABLE_JIT. Compiled kernels get the
equivalents in `numba_backend`.
"""

from .arrays import Array
from .compiling import inline, intrinsic

CACHE_LINE = 64
_ROW_PREFIX_BYTES = 1024
_BYTES_AHEAD = 4096
_MAX_ROWS_AHEAD = 48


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
def zero_items(target: Array, count: int) -> None:
    """Clear `count` items of a result of `tail`, which for long runs beats a loop."""
    target[:count] = 0


@intrinsic
def prefetch(items: Array) -> None:
    """Start loading the first cache line of a result of `tail`. Any address is harmless.

    It goes to the second cache, which can wait on many more lines at once than the first.
    """


@intrinsic
def prefetch_near(items: Array) -> None:
    """As `prefetch`, into the first cache."""


@intrinsic
def item_size(items: Array) -> int:
    """Return the item size as a compile-time constant, which `itemsize` is not."""
    return items.itemsize


@inline
def prefetch_items(array: Array, start: int, count: int) -> None:
    per_line = CACHE_LINE // item_size(array)
    offset = 0
    while offset < count - 1:
        prefetch(tail(array, start + offset))
        offset += per_line
    prefetch(tail(array, start + count - 1))


@inline
def prefetch_run(array: Array, start: int, count: int) -> None:
    """For memory that is taken up in order, a constant `count` of items at a time."""
    for offset in range(0, count, CACHE_LINE // item_size(array)):
        prefetch_near(tail(array, start + offset))


@inline
def prefetch_plan(array: Array, width: int) -> tuple[int, int]:
    """For rows read at random, return how many rows ahead to prefetch, and how many items of each.

    The CPU follows the rest of a long row by itself.
    """
    items = min(width, _ROW_PREFIX_BYTES // item_size(array))
    return min(_BYTES_AHEAD // (items * item_size(array)), _MAX_ROWS_AHEAD), items


@inline
def copy_row(target: Array, source: Array, count: int) -> None:
    """As `copy_items`, without overlap, and sparing short rows a call of `memmove`."""
    step = 16 // item_size(source)
    if count < step:
        for k in range(count):
            target[k] = source[k]
    elif count <= 2 * step:
        copy_items(target, source, step)
        copy_items(tail(target, count - step), tail(source, count - step), step)
    elif count <= 4 * step:
        copy_items(target, source, 2 * step)
        copy_items(tail(target, count - 2 * step), tail(source, count - 2 * step), 2 * step)
    else:
        copy_items(target, source, count)
