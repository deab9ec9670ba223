"""`Any` never enters a tensor's type through a number."""

from typing import Any, assert_type

import numpy as np
from prelude import KEY, B, D, T

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Bool, Tensor, nn


def powers(x: Tensor[F32, T, D], d: D, i: int, rate: float) -> None:
    assert_type(d**-0.5, float)
    assert_type(d**-1, float)
    assert_type(i**0.5, float)
    assert_type(rate**rate, float)
    assert_type(rate**d, float)
    assert_type(10000 ** (i / d), float)
    assert_type(pow(d, -0.5), float)
    assert_type(pow(rate, rate), float)
    assert_type(x * x.shape[-1] ** -0.5, Tensor[F32, T, D])
    assert_type(pow(x, 2) + pow(2.0, x), Tensor[F32, T, D])
    (x / d**0.5) @ x  # E: shape axis -1 of the left is D


def loose_ints(x: Tensor[F32, T, D], ids: Tensor[I64, T], d: D, i: int) -> None:
    assert_type(x * 2**i, Tensor[F32, T, D])
    assert_type(2**i * x, Tensor[F32, T, D])
    assert_type(x / pow(2, i), Tensor[F32, T, D])
    assert_type(x * 2**-i, Tensor[F32, T, D])
    assert_type(ids // 2**i, Tensor[I64, T])
    assert_type(sa.maximum(x, 2**i), Tensor[F32, T, D])
    assert_type(x[2**i], Tensor[F32, D])
    assert_type(sa.zeros(2**i).sum(0), Tensor[F32])
    width = d * 2**i + 1
    layer = nn.Linear(d, max(width // 2, 8), key=KEY)
    assert_type(layer(x).sum(1), Tensor[F32, T])
    layer(x.T)  # E: shape the input's last axis is T
    square(sa.zeros((d, width)))
    square(sa.zeros((d, -(-width % 7) + min(width, 3))))
    square(sa.zeros((d, i)))  # E: shape must be claimed first


def square(x: Tensor[F32, B, B]) -> None: ...


def numpy_functions(x: Tensor[F32, T, D], d: D, i: int, rates: list[float]) -> None:
    assert_type(np.sqrt(d), np.float64)
    assert_type(np.maximum(i, 1), int)
    assert_type(np.maximum(i, 1).item(), int)
    assert_type(x / np.sqrt(x.shape[1]), Tensor[F32, T, D])
    assert_type(np.sqrt(2 / np.pi) * x, Tensor[F32, T, D])
    assert_type(x * -(np.log(10000.0) / d), Tensor[F32, T, D])
    assert_type(x * np.exp(-np.log(10000.0) * i), Tensor[F32, T, D])
    assert_type(x * np.power(2.0, i) * np.abs(i), Tensor[F32, T, D])
    assert_type(np.abs(i) * x, Tensor[F32, T, D])
    assert_type(np.sqrt(np.float32(2)) * x, Tensor[F32, T, D])
    assert_type(x / np.prod(x.shape) / np.sum(rates), Tensor[F32, T, D])
    assert_type(x * np.clip(rates[0], 0, 1), Tensor[F32, T, D])
    assert_type(np.sqrt(d) < x, Tensor[Bool, T, D])  # new numpy
    assert_type(sa.tensor(np.sqrt(d)), Tensor[F64])
    sa.arange(d) * np.sqrt(d)  # E: shape-dtype meets a Python float


def unknown_sources(
    x: Tensor[F32, T, D],
    bare: Tensor[Any, *tuple[Any, ...]],
    partly: Tensor[F32, Any, D],
    array: np.ndarray[Any, Any],
) -> None:
    rows, _ = bare.shape
    assert_type(x * bare.shape[-1] ** -0.5 / rows / partly.shape[0], Tensor[F32, T, D])
    assert_type((x - array.mean()) / array.std(), Tensor[F32, T, D])
    square(sa.zeros((rows, x.shape[0])))
    _pair: tuple[int, int] = bare.shape


def numbers_that_change(d: D, i: int) -> list[float]:
    scale = np.sqrt(d)
    scale = 1.0 if i else scale
    scales = [np.log(d)]
    scales.append(scale)
    np.ceil(i / 2).astype(int)
    return scales
