"""Random words of 64 bits, also where JAX's 64-bit mode is off.

There a key is held in one of JAX's own key arrays, whose elements are opaque and as wide. Such a
*wide* array can be moved about and drawn from. Any other op narrows it, after a range check.
"""

# mypy: allow-untyped-decorators

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from shapely_ad._engines.foreign.forms import PHILOX_FACTORS, PHILOX_KEY_STEPS, PHILOX_ROUNDS
from shapely_ad._ir.dtypes import float_info
from shapely_ad._ir.values import Array, Sizes


def has_64_bits() -> bool:
    return bool(jax.dtypes.canonicalize_dtype(np.int64) == np.int64)


def is_wide(array: Any) -> bool:
    dtype = array.dtype
    return not isinstance(dtype, np.dtype) and jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key)


class Word(NamedTuple):
    """Two arrays of uint32."""

    low: Any
    high: Any

    def plus(self, other: Word) -> Word:
        low = self.low + other.low
        return Word(low, self.high + other.high + (low < self.low).astype(np.uint32))

    def xor(self, other: Word) -> Word:
        return Word(self.low ^ other.low, self.high ^ other.high)

    def signed_high(self) -> Any:
        return lax.bitcast_convert_type(self.high, np.int32)


def _constant(value: int) -> Word:
    return Word(np.uint32(value % 2**32), np.uint32(value >> 32))


def split(array: Any) -> Word:
    if is_wide(array):
        halves = jax.random.key_data(array)
        return Word(halves[..., 0], halves[..., 1])
    high = array >> 32 if array.dtype.itemsize == 8 else array >> 31
    return Word(jnp.asarray(array).astype(np.uint32), jnp.asarray(high).astype(np.uint32))


def _joined(word: Word) -> Any:
    if has_64_bits():
        return word.low.astype(np.int64) | word.high.astype(np.int64) << 32
    return jax.random.wrap_key_data(jnp.stack(word, -1), impl="threefry2x32")


def widened(array: Any) -> Any:
    return array if is_wide(array) else _joined(split(array))


def narrowed(array: Any) -> tuple[Any, Any]:
    """The values in 32 bits, and which of them fit."""
    word = split(array)
    low = lax.bitcast_convert_type(word.low, np.int32)
    return low, low >> 31 == word.signed_high()


def from_host(array: Array) -> Any:
    return _joined(Word(*(jnp.asarray(x.astype(np.uint32)) for x in (array, array >> 32))))


def to_host(array: Any) -> Array:
    low, high = (np.asarray(half).astype(np.int64) for half in split(array))
    return np.asarray(low | high << 32)


def _product(a: Any, b: Any) -> Word:
    """All 64 bits of the product of two uint32."""
    a_low, a_high, b_low, b_high = a & 0xFFFF, a >> 16, b & 0xFFFF, b >> 16
    middle = a_high * b_low + (a_low * b_low >> 16)
    carried = a_low * b_high + (middle & 0xFFFF)
    return Word(a * b, a_high * b_high + (middle >> 16) + (carried >> 16))


def _long_product(factor: int, x: Word) -> tuple[Word, Word]:
    """The lower and the upper 64 bits."""
    by, zero = _constant(factor), np.uint32(0)
    lowest = _product(x.low, by.low)
    middle = _product(x.high, by.low).plus(Word(lowest.high, zero))
    carried = _product(x.low, by.high).plus(Word(middle.low, zero))
    upper = _product(x.high, by.high).plus(Word(middle.high, zero)).plus(Word(carried.high, zero))
    return Word(lowest.low, carried.low), upper


def _round(_: Any, state: tuple[Word, ...]) -> tuple[Word, ...]:
    a, b, c, d, first, second = state
    (low_a, high_a), (low_c, high_c) = map(_long_product, PHILOX_FACTORS, (a, c))
    keys = map(Word.plus, (first, second), map(_constant, PHILOX_KEY_STEPS))
    return high_c.xor(b).xor(first), low_c, high_a.xor(d).xor(second), low_a, *keys


@partial(jax.jit, static_argnames=("shape", "stream"))
def bits(keys: Any, shape: Sizes, stream: int) -> Any:
    count, key = math.prod(shape), split(keys)
    zero = jnp.zeros((*keys.shape[:-1], -(-count // 4)), np.uint32)
    counts = zero + jnp.arange(1, zero.shape[-1] + 1, dtype=np.uint32)
    counter = [Word(low, zero) for low in (counts, zero, zero, zero + stream)]
    halves = [Word(key.low[..., at : at + 1], key.high[..., at : at + 1]) for at in (0, 1)]
    words = lax.fori_loop(0, PHILOX_ROUNDS, _round, (*counter, *halves))[:4]

    def in_order(parts: tuple[Any, ...]) -> Any:
        stream = jnp.stack(parts, -1).reshape(*zero.shape[:-1], 4 * zero.shape[-1])
        return stream[..., :count].reshape(keys.shape[:-1] + shape)

    return _joined(Word(*map(in_order, zip(*words, strict=True))))


@partial(jax.jit, static_argnames="dtype")
def unit_interval(random: Any, dtype: str) -> Any:
    word, precision = split(random), int(float_info(dtype).nmant)
    if precision < 32:
        return ((word.high >> (32 - precision)).astype(dtype) + 0.5) * 2.0**-precision
    stored = jax.dtypes.canonicalize_dtype(dtype)
    fine = (word.low >> (64 - precision)).astype(stored) + 0.5
    exact = word.high.astype(stored) * 2.0**-32 + fine * 2.0**-precision
    return jnp.minimum(exact, 1 - float_info(stored).epsneg)


@jax.jit
def remainder(a: Any, b: Any) -> Any:
    """Of a wide array by a narrow one, a bit at a time."""
    word, size = split(a), jnp.abs(b).astype(np.uint32)

    def doubled(at: Any, rest: Any) -> Any:
        return (2 * rest + (word.low >> (31 - at).astype(np.uint32) & 1)) % size

    start = (word.signed_high() % jnp.abs(b)).astype(np.uint32)
    rest = lax.fori_loop(0, 32, doubled, start).astype(np.int32)
    return jnp.where((b < 0) & (rest != 0), rest + b, rest)


def argsort(array: Any, axis: int, descending: bool) -> Any:
    word = split(array)
    keys = [~half if descending else half for half in (word.signed_high(), word.low)]
    positions = lax.broadcasted_iota(np.int32, array.shape, axis)
    return lax.sort((*keys, positions), axis, is_stable=True, num_keys=2)[-1]
