"""Bring equal keys together, in linear time."""

import numpy as np

from . import buffers
from .arrays import Array, Input, Output
from .compiling import kernel
from .memory import prefetch, tail

# A key that belongs to no group.
SKIPPED = -1
_AHEAD = 32
_INT64 = np.dtype(np.int64)
# 2**64 over the golden ratio: multiplying by it spreads evenly spaced keys over the top bits.
_HASH_FACTOR = np.uint64(0x9E3779B97F4A7C15)


def is_sparse(count: int, size: int) -> bool:
    """Whether scratch memory for `size` possible keys is out of proportion to `count` keys."""
    return size > 8 * count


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
    order, starts = buffers.empty(keys.shape, _INT64), buffers.empty((size + 1,), _INT64)
    count = _counting_sort(keys, order, starts)
    return order[:count], starts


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
def _counting_sort(keys: Input, order: Output, starts: Output) -> int:
    ids, cursors, target = tail(keys, 0), tail(starts, 0), tail(order, 0)
    for key in range(len(starts)):
        cursors[key] = 0
    for j in range(len(keys)):
        if ids[j] != SKIPPED:
            cursors[ids[j]] += 1
    total = 0
    for key in range(len(starts)):
        total += cursors[key]
        cursors[key] = total
    # Filling each group from its end leaves its cursor at its start.
    for j in range(len(keys) - 1, -1, -1):
        if j >= _AHEAD and ids[j - _AHEAD] != SKIPPED:
            prefetch(tail(order, cursors[ids[j - _AHEAD]] - 1))
        key = ids[j]
        if key != SKIPPED:
            cursors[key] -= 1
            target[cursors[key]] = j
    return total
