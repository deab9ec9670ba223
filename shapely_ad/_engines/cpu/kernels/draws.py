"""Random bits and normal numbers, from Philox.

NumPy promises that Philox's raw stream never changes. It promises no such thing of its
distributions, so those are derived here.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from shapely_ad._ir.values import Sizes
from shapely_ad._ops.sampling import ANGLES, DRAWS, to_unit_interval

from .arrays import Array
from .philox import WORDS_PER_COUNT, first_words
from .threads import run_in_parts

# Drawn this many at a time, the intermediate arrays stay in the CPU's cache.
_BLOCK = 1 << 15
# Setting up NumPy's generator for a key costs as much as drawing a few thousand words from it.
_SHORT_DRAW = 1 << 12
# Fewer keys than this are not worth loading Numba for.
_MANY_KEYS = 8
# Given rows of keys, the place of a number in their streams and a count, gives that many for each.
_Draw = Callable[[Array, int, int], Array]


def _words(keys: Array, start: int, count: int, stream: int) -> Array:
    if len(keys) >= _MANY_KEYS and start == 0 and count <= _SHORT_DRAW:
        return first_words(keys, count, stream)
    counter = [start // WORDS_PER_COUNT, 0, 0, stream]
    generators = (np.random.Philox(key=key, counter=counter) for key in keys.view(np.uint64))
    rows = [generator.random_raw(count).view(np.int64) for generator in generators]
    return rows[0][None] if len(rows) == 1 else np.array(rows)


def _drawn(draw: _Draw, keys: Array, shape: Sizes, dtype: DTypeLike) -> Array:
    """An array of `shape` for each key. A stream can be entered anywhere, so threads share it."""
    count, rows = math.prod(shape), np.ascontiguousarray(keys).reshape(-1, 2)
    out = np.empty((len(rows), count), dtype)
    height, across = max(_BLOCK // max(count, 1), 1), -(-count // _BLOCK)

    def task(first: int, last: int) -> None:
        for step in range(first, last):
            top, start = step // across * height, step % across * _BLOCK
            block = out[top : top + height, start : start + _BLOCK]
            block[...] = draw(rows[top : top + height], start, block.shape[1])

    run_in_parts(task, -(-len(rows) // height) * across, 4 * out.size)
    return out.reshape(keys.shape[:-1] + shape)


def bits(keys: Array, shape: Sizes, stream: int) -> Array:
    return _drawn(partial(_words, stream=stream), keys, shape, np.int64)


def _box_muller(keys: Array, start: int, count: int) -> Array:
    """Standard normal numbers, computed in float64."""
    sources = keys, _words(keys, 0, 2, ANGLES)
    length, turn = (to_unit_interval(_words(k, start, count, DRAWS), "float64") for k in sources)
    normal: Array = np.sqrt(-2 * np.log(length)) * np.cos(2 * math.pi * turn)
    return normal


def normal(keys: Array, shape: Sizes, dtype: str) -> Array:
    return _drawn(_box_muller, keys, shape, dtype)
