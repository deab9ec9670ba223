"""The raw stream of `np.random.Philox` for many keys at once, where NumPy takes an object for each.

This is Philox4x64-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
"""

from typing import Any

import numpy as np

from .arrays import Array, Input, Output
from .compiling import inline, kernel
from .layout import as_bits, flat

WORDS_PER_COUNT = 4
_ROUNDS = 10
_FACTORS = np.uint64(0xD2E7470EE14C6C93), np.uint64(0xCA5A826395121157)
_KEY_STEPS = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBB67AE8584CAA73B)
_HALF, _LOW_HALF = np.uint64(32), np.uint64(2**32 - 1)


def first_words(keys: Array, count: int, stream: int) -> Array:
    """For each row of `keys`, the first `count` words after the counter `[0, 0, 0, stream]`."""
    out = np.empty((len(keys), count), np.int64)
    with np.errstate(over="ignore"):  # For NUMBA_DISABLE_JIT, since the arithmetic wraps.
        _fill(as_bits(flat(keys)), as_bits(out.ravel()), count, stream)
    return out


@inline
def _high_product(a: Any, b: Any) -> Any:
    """The upper 64 of the 128 bits of `a * b`."""
    a_low, a_high, b_low, b_high = a & _LOW_HALF, a >> _HALF, b & _LOW_HALF, b >> _HALF
    middle = a_high * b_low + (a_low * b_low >> _HALF)
    carried = a_low * b_high + (middle & _LOW_HALF)
    return a_high * b_high + (middle >> _HALF) + (carried >> _HALF)


@kernel
def _fill(keys: Input, out: Output, count: int, stream: int) -> None:
    for row in range(len(keys) // 2):
        for start in range(0, count, WORDS_PER_COUNT):
            first, second = keys[2 * row], keys[2 * row + 1]
            # NumPy advances the counter before it draws.
            a, b = np.uint64(start // WORDS_PER_COUNT + 1), np.uint64(0)
            c, d = np.uint64(0), np.uint64(stream)
            for _ in range(_ROUNDS):
                a, b, c, d = (
                    _high_product(_FACTORS[1], c) ^ b ^ first,
                    _FACTORS[1] * c,
                    _high_product(_FACTORS[0], a) ^ d ^ second,
                    _FACTORS[0] * a,
                )
                first, second = first + _KEY_STEPS[0], second + _KEY_STEPS[1]
            words = a, b, c, d
            for k in range(min(WORDS_PER_COUNT, count - start)):
                out[row * count + start + k] = words[k]
