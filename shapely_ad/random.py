"""Random numbers from explicit keys.

The same key always gives the same numbers, at any thread count. Use each key once, and `split` it
for more.
"""

from __future__ import annotations

import operator
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np

from shapely_ad._ir.dtypes import NUMPY_DTYPES, float_info
from shapely_ad._ir.placement import need_dtype
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import sampling
from shapely_ad._ops.reductions import argsort
from shapely_ad._ops.special import gamma_quantile
from shapely_ad._ops.structure import moved
from shapely_ad._shapes.dtypes import F32, F64, I64, Bool, Float, Index
from shapely_ad._tensor.checking import check, check_number, corrects_keywords, position
from shapely_ad._tensor.storage import AnyTensor, AxisLike, ShapeLike, TensorOf, sizes
from shapely_ad._tensor.tensor import Tensor, named, wrap

__all__ = [
    "Key",
    "bernoulli",
    "categorical",
    "gamma",
    "key",
    "normal",
    "permutation",
    "randint",
    "split",
    "truncated_normal",
    "uniform",
]

Key: TypeAlias = Tensor[I64, Literal[2]]
"""A key is an ordinary tensor, so it passes through transforms and checkpoints."""


def key(seed: int) -> Key:
    """The key for a seed, which is any int that fits 64 bits."""
    if not isinstance(seed, SupportsIndex):
        raise TypeError(f"key: the seed must be an int, not {type(seed).__name__}")
    value = operator.index(seed)
    if not -(2**63) <= value < 2**64:
        raise OverflowError(f"key: the seed {value} does not fit 64 bits")
    return named(np.array([value % 2**64, 0], np.uint64).view(np.int64), (2,))


def split(key: Key, n: int = 2) -> TensorOf[I64]:
    """`n` independent keys, as the rows of a tensor: `a, b = split(key)`."""
    spec = check("random.split", key, n)
    return wrap(sampling.bits(key._data, shape=sizes(spec), stream=sampling.SPLITS), spec)


def uniform(key: Key, shape: ShapeLike, dtype: type[Float] = F32) -> AnyTensor:
    """Values spread evenly between 0 and 1, never equal to either."""
    spec = check("random.uniform", key, shape, dtype)
    need_dtype(key._data, NUMPY_DTYPES[dtype])
    return wrap(sampling.uniform(key._data, sizes(spec), NUMPY_DTYPES[dtype].name), spec)


def normal(key: Key, shape: ShapeLike, dtype: type[Float] = F32) -> AnyTensor:
    """Values from the standard normal distribution."""
    spec = check("random.normal", key, shape, dtype)
    need_dtype(key._data, NUMPY_DTYPES[dtype])
    return wrap(sampling.normal(key._data, shape=sizes(spec), dtype=NUMPY_DTYPES[dtype].name), spec)


def truncated_normal(
    key: Key, shape: ShapeLike, low: float = -2.0, high: float = 2.0, dtype: type[Float] = F32
) -> AnyTensor:
    """Values from the part of the standard normal distribution between `low` and `high`."""
    spec = check("random.truncated_normal", key, shape, dtype)
    need_dtype(key._data, NUMPY_DTYPES[dtype])
    low = check_number("truncated_normal", "low", low)
    high = check_number("truncated_normal", "high", high)
    if not low < high:
        raise ValueError(f"truncated_normal: low is {low}, which is not below high, {high}")
    draw = sampling.truncated_quantile(sampling.uniform(key._data, sizes(spec)), low=low, high=high)
    return wrap(e.converted(draw, NUMPY_DTYPES[dtype]), spec)


def bernoulli(key: Key, p: AnyTensor | float, shape: ShapeLike | None = None) -> TensorOf[Bool]:
    """True with probability `p`. The shape is that of `p`, or one to which it broadcasts."""
    spec = check("random.bernoulli", key, p, shape)
    chance = e.converted(p._data, NUMPY_DTYPES[F64]) if isinstance(p, Tensor) else np.float64(p)
    return wrap(sampling.bernoulli(sampling.uniform(key._data, sizes(spec)), chance), spec)


def randint(key: Key, shape: ShapeLike, low: int, high: int) -> TensorOf[I64]:
    """Integers from `low` up to but not including `high`. `sa.indices` makes an `Index` of them."""
    spec = check("random.randint", key, shape, low, high)
    if not -(2**63) <= int(low) < int(high) <= 2**63:
        raise OverflowError(f"randint: the range from {low} to {high} does not fit I64")
    span = int(high) - int(low)
    if span > 2**48:  # Beyond this, a remainder of 64 bits would be noticeably uneven.
        raise OverflowError(f"randint: the range may span at most 2**48 values, not {span}")
    bits = sampling.bits(key._data, shape=sizes(spec), stream=sampling.DRAWS)
    return wrap(e.add(e.remainder(bits, np.int64(span)), np.int64(low)), spec)


def permutation(key: Key, n: int) -> TensorOf[Index[Any]]:
    """The positions `0..n-1` in random order."""
    spec = check("random.permutation", key, n)
    bits = sampling.bits(key._data, shape=sizes(spec), stream=sampling.DRAWS)
    return wrap(argsort(bits, axis=0, descending=False), spec)


@corrects_keywords
def categorical(key: Key, logits: AnyTensor, axis: AxisLike = -1) -> TensorOf[Index[Any]]:
    """A position along an axis, drawn with the probabilities `logits.softmax(axis)`."""
    spec = check("random.categorical", key, logits, axis)
    scores = e.converted(e.stop_gradient(logits._data), NUMPY_DTYPES[F64])
    gumbel = e.negate(e.log(e.negate(e.log(sampling.uniform(key._data, scores.shape)))))
    classes_last = moved(e.add(scores, gumbel), position(logits._spec, axis), scores.ndim - 1)
    return wrap(sampling.checked_argmax(classes_last), spec)


def gamma(key: Key, alpha: AnyTensor) -> AnyTensor:
    """A draw from the gamma distribution of scale 1 for each `alpha`, differentiable in it."""
    spec, dtype = check("random.gamma", key, alpha), alpha._data.dtype
    probability = sampling.uniform(key._data, sizes(spec))
    draw = gamma_quantile(e.converted(alpha._data, NUMPY_DTYPES[F64]), probability)
    # A small alpha gives draws that float32 would round to 0, whose logarithm callers then take.
    return wrap(e.maximum(e.converted(draw, dtype), float_info(dtype).tiny), spec)
