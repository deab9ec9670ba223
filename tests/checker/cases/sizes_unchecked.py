# mypy: enable-error-code="shape-unchecked"
"""Sizes that are read from the source, and the claims that they leave to run time."""

import math
from typing import NewType, assert_type

import numpy as np
from prelude import B, Batch, D, N, S, T, Time

import shapely_ad as sa
from shapely_ad import F32, Tensor

Width = NewType("Width", int)


def proved(x: Tensor[F32, B, T, D], y: Tensor[F32, B, *S, D], xs: list[Tensor[F32, B]]) -> None:
    x.reshape(len(x), math.prod(x.shape[1:])) * x.shape[2] ** -0.5
    y.flatten(1).sum(1) * 2 ** len(xs)
    sa.stack([row * 2 for row in x])
    sum([x, x]) + sum(x * n for n in range(3))
    sum(xs, sa.zeros((len(x),)))


def left(x: Tensor[F32, T], y: Tensor[F32, B, *S], w: Tensor[F32, Width], i: int, n: N) -> None:
    x[i : i + n]  # E: shape-unchecked the window of N must start at 0 or later
    y.flatten(1)  # E: shape-unchecked *S must have an axis
    total = sum(x * k for k in range(n))  # E: shape-unchecked there must be a term
    assert_type(total, Tensor[F32, T])
    w @ sa.ones((64,))  # E: shape-unchecked Width must equal 64


def unguarded_first(xs: list[Tensor[F32, int, int]], start: Tensor[F32, int]) -> None:
    sum(xs, start)  # E: shape-unchecked there must be a term


def names(x: Tensor[F32, Batch, Time], a: np.ndarray[tuple[Batch], np.dtype[np.float32]]) -> None:
    steps = [x[:, t] for t in range(x.shape[1])]
    sa.eye(len(x))  # E: shape-unchecked does not name an axis
    sa.stack(steps)  # E: shape-unchecked the axis of size Time runs without a name
    sa.tensor(a)  # E: shape-unchecked the axis of size Batch runs without a name
    sa.eye(x.shape[0])
    sa.stack(steps).realize(Time, Batch)
    sa.tensor(a).realize(Batch)
    for row in range(len(x)):
        print(row, len(x))
