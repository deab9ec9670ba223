"""Initial weights. A layer's `init=` takes any of these, or any function of a key and a shape.

Set an option with `functools.partial(nn.init.normal, std=0.02)`. Those that scale by the number of
inputs and outputs read a matrix as `(in, out)`, and filters as `(out, *window, in)`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

from shapely_ad import linalg, random
from shapely_ad._ops import sampling
from shapely_ad._shapes.dtypes import F32, Float
from shapely_ad._tensor.checking import check, check_number
from shapely_ad._tensor.combining import einsum, where
from shapely_ad._tensor.making import full
from shapely_ad._tensor.storage import AnyTensor, ShapeLike, sizes
from shapely_ad._tensor.tensor import named, wrap

__all__ = [
    "Initializer",
    "constant",
    "fan_in_uniform",
    "kaiming_normal",
    "kaiming_uniform",
    "normal",
    "ones",
    "orthogonal",
    "truncated_normal",
    "uniform",
    "xavier_normal",
    "xavier_uniform",
    "zeros",
]

Initializer: TypeAlias = Callable[[random.Key, tuple[int, ...]], object]
"""A function from a key and a shape to a float tensor of that shape."""

_Fan: TypeAlias = Literal["fan_in", "fan_out"]
_RELU_GAIN = math.sqrt(2)


def zeros(key: random.Key, shape: ShapeLike, dtype: type[Float] = F32) -> AnyTensor:
    """Zeros."""
    check("nn.init.zeros", key, shape, dtype)
    return full(shape, 0.0, dtype)


def ones(key: random.Key, shape: ShapeLike, dtype: type[Float] = F32) -> AnyTensor:
    """Ones."""
    check("nn.init.ones", key, shape, dtype)
    return full(shape, 1.0, dtype)


def constant(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, value: float
) -> AnyTensor:
    """One value throughout."""
    check("nn.init.constant", key, shape, dtype)
    return full(shape, check_number("constant", "value", value), dtype)


def uniform(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, low: float = 0, high: float = 1
) -> AnyTensor:
    """Spread evenly from `low` to `high`."""
    check("nn.init.uniform", key, shape, dtype)
    low, high = check_number("uniform", "low", low), check_number("uniform", "high", high)
    if not low <= high:
        raise ValueError(f"uniform: low must not exceed high, but they are {low} and {high}")
    return random.uniform(key, shape, dtype) * (high - low) + low


def normal(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, mean: float = 0, std: float = 1
) -> AnyTensor:
    """From a normal distribution."""
    check("nn.init.normal", key, shape, dtype)
    spread, centre = _spread("normal", "std", std), check_number("normal", "mean", mean)
    return random.normal(key, shape, dtype) * spread + centre


def truncated_normal(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, std: float = 1
) -> AnyTensor:
    """From a normal distribution of deviation `std`, cut off at twice that on each side."""
    check("nn.init.truncated_normal", key, shape, dtype)
    return random.truncated_normal(key, shape, dtype=dtype) * _spread(
        "truncated_normal", "std", std
    )


def orthogonal(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, gain: float = 1
) -> AnyTensor:
    """`gain` times a matrix with orthonormal rows, or columns if those are fewer.

    Its rows lie along the first axis, and its columns along all the others.
    """
    spec = check("nn.init.orthogonal", key, shape, dtype)
    rows, columns = sizes(spec)[0], math.prod(sizes(spec)[1:])
    tall = max(rows, columns), min(rows, columns)
    q, r = linalg.qr(named(sampling.normal(key._data, shape=tall, dtype="float64"), tall))
    q = where(einsum("ii->i", r) < 0, -q, q)  # QR's own choice of signs would bias the draw.
    matrix = (q if rows >= columns else q.T) * _spread("orthogonal", "gain", gain)
    return wrap(matrix.astype(dtype).reshape(sizes(spec))._data, spec)


def fan_in_uniform(key: random.Key, shape: ShapeLike, dtype: type[Float] = F32) -> AnyTensor:
    """Within `1 / sqrt(fan_in)` of zero. Linear and convolution layers start so, as in PyTorch."""
    fan_in = _fans("fan_in_uniform", key, shape, dtype)["fan_in"]
    return (random.uniform(key, shape, dtype) * 2 - 1) / math.sqrt(fan_in)


def xavier_uniform(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, gain: float = 1
) -> AnyTensor:
    """Spread evenly, with a deviation of `gain * sqrt(2 / (fan_in + fan_out))`."""
    return _evenly(key, shape, dtype, _xavier("xavier_uniform", key, shape, dtype, gain))


def xavier_normal(
    key: random.Key, shape: ShapeLike, dtype: type[Float] = F32, *, gain: float = 1
) -> AnyTensor:
    """Normal, with a deviation of `gain * sqrt(2 / (fan_in + fan_out))`."""
    return normal(key, shape, dtype, std=_xavier("xavier_normal", key, shape, dtype, gain))


def kaiming_uniform(
    key: random.Key,
    shape: ShapeLike,
    dtype: type[Float] = F32,
    *,
    gain: float = _RELU_GAIN,
    mode: _Fan = "fan_in",
) -> AnyTensor:
    """Spread evenly, with a deviation of `gain / sqrt(fan)`. The default gain suits `relu`."""
    return _evenly(key, shape, dtype, _kaiming("kaiming_uniform", key, shape, dtype, gain, mode))


def kaiming_normal(
    key: random.Key,
    shape: ShapeLike,
    dtype: type[Float] = F32,
    *,
    gain: float = _RELU_GAIN,
    mode: _Fan = "fan_in",
) -> AnyTensor:
    """Normal, with a deviation of `gain / sqrt(fan)`. The default gain suits `relu`."""
    return normal(key, shape, dtype, std=_kaiming("kaiming_normal", key, shape, dtype, gain, mode))


def _evenly(key: random.Key, shape: ShapeLike, dtype: type[Float], std: float) -> AnyTensor:
    bound = math.sqrt(3) * std
    return uniform(key, shape, dtype, low=-bound, high=bound)


def _xavier(op: str, key: object, shape: object, dtype: object, gain: float) -> float:
    return _spread(op, "gain", gain) * math.sqrt(2 / sum(_fans(op, key, shape, dtype).values()))


def _kaiming(op: str, key: object, shape: object, dtype: object, gain: float, mode: str) -> float:
    fans = _fans(op, key, shape, dtype)
    if mode not in fans:
        raise ValueError(f"{op}: mode is {mode!r}, but its names are 'fan_in' and 'fan_out'")
    return _spread(op, "gain", gain) / math.sqrt(fans[mode])


def _fans(op: str, key: object, shape: object, dtype: object) -> dict[str, int]:
    """How many inputs reach an output, and the reverse. An empty weight needs no true count."""
    first, *window, last = sizes(check(f"nn.init.{op}", key, shape, dtype))
    n_in, n_out = (last, first) if window else (first, last)
    taps = math.prod(window)
    return {"fan_in": max(n_in * taps, 1), "fan_out": max(n_out * taps, 1)}


def _spread(op: str, name: str, value: object) -> float:
    number = check_number(op, name, value)
    if not 0 <= number < math.inf:
        raise ValueError(f"{op}: {name} must be finite and not negative, but is {value}")
    return number
