"""Random numbers from a key, by a counter-based generator."""

from __future__ import annotations

import math

import numpy as np

from shapely_ad._ir.dtypes import float_info
from shapely_ad._ir.parameters import is_count, is_float_name, is_number, is_sizes
from shapely_ad._ir.primitive import Primitive, may_raise, never_raises
from shapely_ad._ir.values import Array, Sizes, Value
from shapely_ad._ops.elementwise import elementwise
from shapely_ad._ops.special import from_scipy
from shapely_ad._shapes.dtypes import F64

# Draws and splits of one key count in different streams, so they are independent.
DRAWS, SPLITS, ANGLES = range(3)


def _are_keys(keys: Value, **_: object) -> bool:
    return keys.dtype == np.int64 and keys.shape[-1:] == (2,)


bits: Primitive = Primitive(
    "random_bits",
    parameters={"shape": is_sizes, "stream": is_count},
    accepts=_are_keys,
    check=never_raises,
    jvp=None,
    infer=lambda keys, shape, stream: (keys.shape[:-1] + shape, keys.dtype),
    batch=lambda batched, keys, **params: bits(keys, **params),
)


def to_unit_interval(random: Array, dtype: str) -> Array:
    """The midpoints of as many equal parts as `dtype` tells apart, so never 0 and never 1."""
    precision = float_info(dtype).nmant
    parts = (random.view(np.uint64) >> np.uint64(64 - precision)).astype(dtype)
    midpoints: Array = (parts + 0.5) * 2.0**-precision
    return midpoints.astype(dtype, copy=False)


unit_interval: Primitive = Primitive(
    "unit_interval",
    to_unit_interval,
    parameters={"dtype": is_float_name},
    accepts=lambda random, dtype: random.dtype == np.int64,
    check=never_raises,
    jvp=None,
    infer=lambda random, dtype: (random.shape, np.dtype(dtype)),
    batch=lambda batched, random, dtype: unit_interval(random, dtype=dtype),
)


normal: Primitive = Primitive(
    "random_normal",
    parameters={"shape": is_sizes, "dtype": is_float_name},
    accepts=_are_keys,
    check=never_raises,
    jvp=None,
    infer=lambda keys, shape, dtype: (keys.shape[:-1] + shape, np.dtype(dtype)),
    batch=lambda batched, keys, **params: normal(keys, **params),
)


def _checked_argmax(scores: Array) -> Value:
    best = scores.max(-1)
    if not (best > -math.inf).all():
        found = "a logit is NaN" if np.isnan(best).any() else "every logit of a draw is -inf"
        raise ValueError(f"categorical: {found}, so there are no probabilities to draw by")
    winners: Array = scores.argmax(-1)
    return winners.astype(np.int64, copy=False)


checked_argmax: Primitive = Primitive(
    "checked_argmax",
    _checked_argmax,
    accepts=lambda scores: scores.ndim > 0 and scores.shape[-1] > 0,
    check=may_raise,
    jvp=None,
    infer=lambda scores: (scores.shape[:-1], np.dtype(np.int64)),
    batch=lambda batched, scores: checked_argmax(scores),
)
"""The `argmax` of the last axis, which refuses where that would give an arbitrary class."""


def _bernoulli(draw: Array, p: Array) -> Value:
    for value in (p.min(initial=0), p.max(initial=0)):
        if not 0 <= value <= 1:
            raise ValueError(f"bernoulli: p must be between 0 and 1, not {value}")
    return draw < p


bernoulli = elementwise(
    "bernoulli", _bernoulli, takes=(F64, F64), dtype=np.dtype(np.bool_), check=may_raise
)


def _truncated_quantile(probability: Array, low: float, high: float) -> Array:
    """In logarithms and on the side below zero, where even a far tail keeps its precision."""
    if low > -high:
        return -_truncated_quantile(1 - probability, -high, -low)
    below, above = from_scipy("log_ndtr")(np.array([low, high], np.float64))
    mass = np.logaddexp(below + np.log1p(-probability), above + np.log(probability))
    return np.clip(from_scipy("ndtri_exp")(mass), low, high)


truncated_quantile = elementwise(
    "truncated_quantile",
    _truncated_quantile,
    takes=(F64,),
    parameters={"low": is_number, "high": is_number},
)
"""Of the standard normal distribution between two bounds. The probability comes from a key."""


def uniform(key: Value, shape: Sizes, dtype: str = "float64") -> Value:
    return unit_interval(bits(key, shape=shape, stream=DRAWS), dtype=dtype)
