"""Bring equal keys together, in linear time."""

from functools import partial
from typing import Any

import numpy as np

from shapely_ad._engines.cpu.kernels.layout import flat

from . import buffers
from .arrays import Array, Input, Output
from .compiling import kernel
from .memory import prefetch, tail
from .threads import get_num_threads, run_in_parts

# A key that belongs to no group.
SKIPPED = -1
MIN_CHUNK = 1 << 16
_AHEAD = 32
_INT32, _INT64 = np.dtype(np.int32), np.dtype(np.int64)
# 2**64 over the golden ratio: multiplying by it spreads evenly spaced keys over the top bits.
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def is_sparse(count: int, size: int) -> bool:
    """Whether scratch memory for `size` possible keys is out of proportion to `count` keys."""
    return size > 8 * count


def position_dtype(count: int) -> np.dtype[Any]:
    """The narrower dtype that can count this far: half the bytes is half the cache misses."""
    return _INT32 if count < 2**31 else _INT64


def renumber(keys: Array) -> tuple[Array, Array]:
    """Number the distinct keys from 0. Return each key's number, and each number's key."""
    bits = (2 * keys.size).bit_length()
    slots = buffers.empty((1 << bits,), _INT64)
    numbers, distinct = buffers.empty(keys.shape, _INT64), buffers.empty(keys.shape, _INT64)
    count = _number_keys(keys, slots, numbers, distinct, bits)
    return numbers, distinct[:count]


def group_by_key(keys: Array, size: int) -> tuple[Array, Array]:
    """Sort the positions of keys in `range(size)`, stably.

    Return `order` and `starts`, such that key k is found at `order[starts[k] : starts[k + 1]]`.
    """
    # A counting sort, in which each thread counts and then places its own chunk of the keys.
    chunks = max(min(get_num_threads(), keys.size // max(size, MIN_CHUNK)), 1)
    dtype = position_dtype(keys.size)
    order, starts = buffers.empty(keys.shape, dtype), buffers.empty((size + 1,), dtype)
    cursors = buffers.empty((chunks * size,), dtype)
    run_in_parts(partial(_count_keys, keys, cursors, chunks), chunks, 2 * keys.size)
    _counts_to_cursors(cursors, starts, chunks)
    run_in_parts(partial(_place_keys, keys, cursors, order, chunks), chunks, 4 * keys.size)
    return order[: starts[-1]], starts


@kernel
def _number_keys(keys: Input, slots: Output, numbers: Output, distinct: Output, bits: int) -> int:
    """Look each key up in `slots`, a hash table of numbers with linear probing."""
    for slot in range(len(slots)):
        slots[slot] = -1
    count = 0
    for j in range(len(keys)):
        key = keys[j]
        if key == SKIPPED:
            numbers[j] = SKIPPED
            continue
        slot = int(np.int64((np.uint64(key) * _HASH_FACTOR) >> np.uint64(64 - bits)))
        while slots[slot] >= 0 and distinct[slots[slot]] != key:
            slot = (slot + 1) & (len(slots) - 1)
        if slots[slot] < 0:
            slots[slot] = count
            distinct[count] = key
            count += 1
        numbers[j] = slots[slot]
    return count


@kernel
def _count_keys(keys: Input, counts: Output, chunks: int, start: int, stop: int) -> None:
    """Count the keys of each chunk, in that chunk's row of `counts`. A step is a chunk."""
    size, ids = len(counts) // chunks, tail(keys, 0)
    for chunk in range(start, stop):
        row = tail(counts, chunk * size)
        for key in range(size):
            row[key] = 0
        for j in range(len(keys) * chunk // chunks, len(keys) * (chunk + 1) // chunks):
            if ids[j] != SKIPPED:
                row[ids[j]] += 1


@kernel
def _counts_to_cursors(counts: Output, starts: Output, chunks: int) -> None:
    size, elements, total = len(starts) - 1, tail(counts, 0), 0
    for key in range(size):
        starts[key] = total
        for at in range(key, chunks * size, size):
            elements[at], total = total, total + elements[at]
    starts[size] = total


@kernel
def _place_keys(
    keys: Input, cursors: Output, order: Output, chunks: int, start: int, stop: int
) -> None:
    size, ids, target = len(cursors) // chunks, tail(keys, 0), tail(order, 0)
    for chunk in range(start, stop):
        row, end = tail(cursors, chunk * size), len(keys) * (chunk + 1) // chunks
        for j in range(len(keys) * chunk // chunks, end):
            if j + _AHEAD < end and ids[j + _AHEAD] != SKIPPED:
                prefetch(tail(target, row[ids[j + _AHEAD]]))
            key = ids[j]
            if key != SKIPPED:
                target[row[key]] = j
                row[key] += 1


def group_numbers(keys: Array) -> Array:
    keys = np.asarray(keys)
    numbers = np.empty(keys.shape, np.int64)
    for line in np.ndindex(keys.shape[:-1]) if keys.size else ():
        numbers[line] = renumber(flat(keys[line]))[0]
    return numbers
