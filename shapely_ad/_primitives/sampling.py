"""Random bits from a key, by a counter-based generator.

NumPy promises that Philox's raw stream never changes. It promises no such thing of its
distributions, so those are derived here.
"""

from __future__ import annotations

import math

import numpy as np

from shapely_ad._core.primitive import Array, Primitive, Sizes, Value
from shapely_ad._primitives import elementwise as e

# Draws and splits of one key count in different streams, so they are independent.
DRAWS, SPLITS, _ANGLES = range(3)


def _bits(keys: Array, shape: Sizes, stream: int) -> Array:
    out = np.empty((*keys.shape[:-1], math.prod(shape)), np.uint64)
    for position in np.ndindex(keys.shape[:-1]):
        generator = np.random.Philox(key=keys[position].view(np.uint64), counter=[0, 0, 0, stream])
        out[position] = generator.random_raw(out.shape[-1])
    return out.view(np.int64).reshape(keys.shape[:-1] + shape)


bits: Primitive = Primitive(
    "random_bits",
    _bits,
    infer=lambda keys, shape, stream: (keys.shape[:-1] + shape, keys.dtype),
    batch=lambda batched, keys, **params: bits(keys, **params),
)


def _unit_interval(random: Array, dtype: str) -> Value:
    """The midpoints of as many equal cells as `dtype` tells apart, so never 0 and never 1."""
    precision = np.finfo(dtype).nmant
    cells = (random.view(np.uint64) >> np.uint64(64 - precision)).astype(dtype)
    return (cells + 0.5) * 2.0**-precision


unit_interval: Primitive = Primitive(
    "unit_interval",
    _unit_interval,
    infer=lambda random, dtype: (random.shape, np.dtype(dtype)),
    batch=lambda batched, random, dtype: unit_interval(random, dtype=dtype),
)


def _winner(scores: Array) -> Value:
    best = scores.max(-1)
    if not (best > -math.inf).all():
        found = "a logit is NaN" if np.isnan(best).any() else "every logit of a draw is -inf"
        raise ValueError(f"categorical: {found}, so there are no probabilities to draw by")
    return scores.argmax(-1).astype(np.int64, copy=False)


winner: Primitive = Primitive(
    "winner",
    _winner,
    infer=lambda scores: (scores.shape[:-1], np.dtype(np.int64)),
    batch=lambda batched, scores: winner(scores),
)
"""The `argmax` of the last axis, which refuses where that would give an arbitrary class."""


def uniform(key: Value, shape: Sizes, dtype: str = "float64") -> Value:
    return unit_interval(bits(key, shape=shape, stream=DRAWS), dtype=dtype)


def normal(key: Value, shape: Sizes) -> Value:
    """By the Box-Muller transform, in float64."""
    length, turn = uniform(key, shape), uniform(bits(key, shape=(2,), stream=_ANGLES), shape)
    radius = e.sqrt(e.multiply(np.float64(-2), e.log(length)))
    return e.multiply(radius, e.cos(e.multiply(np.float64(2 * math.pi), turn)))
