"""A bounded pool of memory for large arrays.

Faulting in fresh pages costs more than most kernels do. The pool takes no lock, since blocks come
back from finalizers, which can interrupt any code. Single dict operations are atomic.
"""

import math
import sys
import weakref
from typing import Any

import numpy as np

from .arrays import Array, Shape

MIN_POOLED_BYTES = 1 << 20
MAX_IDLE_BYTES = 1 << 29
MAX_IDLE_BLOCKS = 32
_ALIGNMENT = 64

# Blocks that no array uses, by id, oldest first.
_idle: dict[int, Array] = {}


def empty(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Like `np.empty`, but reusing the memory of large arrays that have died."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < MIN_POOLED_BYTES:
        return np.empty(shape, dtype)
    block_size = _block_size(nbytes)
    if block_size > MAX_IDLE_BYTES:
        return np.empty(shape, dtype)
    block = _take_block(block_size)
    lease = _Lease(block, shape, dtype)
    weakref.finalize(lease, _return_block, block).atexit = False
    return np.asarray(lease)


def is_exclusive(holder: list[Any], position: int) -> bool:
    """Whether `holder[position]` is a plain, writable array whose memory nothing else can reach.

    Whatever can see an array's memory, be it a tensor, a view or an export, holds a reference to
    the array or to one of its bases. So it is enough to count references.
    """
    if _references(holder, position) != _SOLE_REFERENCE:
        return False
    chain = [holder[position]]
    if type(chain[0]) is not np.ndarray or not chain[0].flags.carray:
        return False
    while type(chain[-1]) is np.ndarray and chain[-1].base is not None:
        chain.append(chain[-1].base)
        if _references(chain, -1) != _SOLE_REFERENCE + 1:
            return False
    return type(chain[-1]) is _Lease or (type(chain[-1]) is np.ndarray and chain[-1].flags.owndata)


def _references(holder: list[Any], position: int) -> int:
    return sys.getrefcount(holder[position])


# Measured, since versions of Python differ in the references that a call itself takes.
_SOLE_REFERENCE = _references([object()], 0)


class _Lease:
    """The base of a pooled array, which every view and export of that array keeps alive."""

    def __init__(self, block: Array, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._block = block
        address = block.ctypes.data
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (address + -address % _ALIGNMENT, False),
        }


def _block_size(nbytes: int) -> int:
    """Round up by at most an eighth, so that arrays of similar sizes share blocks."""
    step = 1 << max(nbytes.bit_length() - 4, 0)
    return nbytes + -nbytes % step + _ALIGNMENT


def _take_block(size: int) -> Array:
    # The newest is the likeliest to be in the CPU's cache.
    for key, block in reversed(_idle.copy().items()):
        if block.size == size and _idle.pop(key, None) is not None:
            return block
    return np.empty(size, np.uint8)


def _return_block(block: Array) -> None:
    _idle[id(block)] = block
    total = 0
    for rank, (key, idle) in enumerate(reversed(_idle.copy().items())):
        total += idle.size
        if total > MAX_IDLE_BYTES or rank >= MAX_IDLE_BLOCKS:
            _idle.pop(key, None)
