"""A bounded pool of memory for large arrays.

Faulting in fresh pages costs more than most kernels do. Blocks come back from a finaliser, which
can interrupt any code, so the pool takes no lock: single deque operations are atomic. Nor does the
finaliser run any Python code, since a Ctrl-C that arrived there would be swallowed.
"""

import collections
import contextlib
import functools
import math
import operator
import sys
from typing import Any

import numpy as np

from .arrays import Array, Shape

MIN_POOLED_BYTES = 1 << 20
MAX_IDLE_BYTES = 1 << 29
MAX_IDLE_BLOCKS = 32
_PLACES = 128
_ALIGNMENT = 64


class _Block:
    def __init__(self, size: int) -> None:
        self.memory = np.empty(size, np.uint8)
        self.size = size
        self.start = self.memory.ctypes.data + -self.memory.ctypes.data % _ALIGNMENT
        # What follows the block in `_idle`, where it takes places in proportion to its size.
        places = max(math.ceil(size * _PLACES / MAX_IDLE_BYTES), _PLACES // MAX_IDLE_BLOCKS)
        self.padding = [object()] * (places - 1)


# Blocks that no array uses, oldest first. The deque keeps to both limits by dropping the oldest.
_idle: collections.deque[object] = collections.deque(maxlen=_PLACES)


def empty(shape: Shape, dtype: np.dtype[Any]) -> Array:
    """Like `np.empty`, but reusing the memory of large arrays that have died."""
    nbytes = math.prod(shape) * dtype.itemsize
    if nbytes < MIN_POOLED_BYTES:
        return np.empty(shape, dtype)
    block_size = _block_size(nbytes)
    if block_size > MAX_IDLE_BYTES:
        return np.empty(shape, dtype)
    array = np.asarray(_Lease(_take_block(block_size), shape, dtype))
    return array if array.dtype == dtype else array.view(dtype)  # No `typestr` says bfloat16.


def idle_sizes() -> list[int]:
    """The bytes in each block that the pool holds."""
    return [block.size for block in _idle.copy() if type(block) is _Block]


def owner(array: Any) -> object:
    """The base of every view of `array`. NumPy makes a view of a view refer to that directly."""
    return array.base if type(array.base) is np.ndarray else array


def is_exclusive(holder: list[Any], position: int, own_views: int = 0) -> bool:
    """Whether `holder[position]` is a plain, writable array whose memory nothing else can reach.

    Whatever can see an array's memory, be it a tensor, a view or an export, holds a reference to
    the array or to one of its bases. So it is enough to count references. `own_views` are those
    that the caller has made, and has given to no one.
    """
    if type(holder[position]) is not np.ndarray or not holder[position].flags.carray:
        return False
    chain = [holder[position]]
    owner_id = id(owner(chain[0]))
    while True:
        # One is from `holder`, or from the link before.
        expected = _SOLE_REFERENCE + 1 + own_views * (id(chain[-1]) == owner_id)
        if _references(chain, -1) != expected:
            return False
        if type(chain[-1]) is not np.ndarray:
            return type(chain[-1]) is _Lease
        if chain[-1].base is None:
            return bool(chain[-1].flags.owndata)
        chain.append(chain[-1].base)


def _references(holder: list[Any], position: int) -> int:
    return sys.getrefcount(holder[position])


# Measured, since versions of Python differ in the references that a call itself takes.
_SOLE_REFERENCE = _references([object()], 0)


class _Lease:
    """The base of a pooled array, which every view and export of that array keeps alive."""

    def __init__(self, block: _Block, shape: Shape, dtype: np.dtype[Any]) -> None:
        self._give_back = functools.partial(_idle.extend, [block, *block.padding])
        self.__array_interface__ = {
            "version": 3,
            "shape": shape,
            "typestr": dtype.str,
            "data": (block.start, False),
        }

    __del__ = property(operator.attrgetter("_give_back"))


def _block_size(nbytes: int) -> int:
    """Round up by at most an eighth, so that arrays of similar sizes share blocks."""
    step = 1 << max(nbytes.bit_length() - 4, 0)
    return nbytes + -nbytes % step + _ALIGNMENT


def _take_block(size: int) -> _Block:
    # The newest is the likeliest to be in the CPU's cache.
    for block in reversed(_idle.copy()):
        if type(block) is _Block and block.size == size:
            with contextlib.suppress(ValueError):  # It has just been taken or dropped.
                _idle.remove(block)
                for place in block.padding:
                    _idle.remove(place)
                return block
    return _Block(size)
