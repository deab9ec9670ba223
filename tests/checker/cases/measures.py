"""Sizes that Python's own functions compute."""

import math
from collections import Counter
from typing import Final, Generic, Literal, assert_type

import numpy as np
from prelude import KEY, B, Batch, D, H, N, S, T

import shapely_ad as sa
from shapely_ad import F32, Add, Div, Mul, Sub, Tensor, nn

SIDE: Final = 2**3
KERNELS: Final = (3, 4, 5)


def functions(x: Tensor[F32, B, T, D], h: H) -> None:
    b, t, d = x.shape
    assert_type(len(x), B)
    assert_type(sa.eye(len(x[0])), Tensor[F32, T, T])
    assert_type(x.reshape(len(x), math.prod(x.shape[1:])), Tensor[F32, B, Mul[T, D]])
    assert_type(x.reshape(b, np.prod(x.shape[1:])), Tensor[F32, B, Mul[T, D]])
    assert_type(int(np.prod(x.shape[1:])), Mul[T, D])
    assert_type(math.prod([b, t, 2]), Mul[2, Mul[B, T]])
    assert_type(math.prod([t, 2]), Mul[2, T])
    assert_type(sum(x.shape[:2]), Add[B, T])
    assert_type(t**2, Mul[T, T])
    assert_type(pow(t, 2), Mul[T, T])
    assert_type(sa.zeros((-(-t // 2),)), Tensor[F32, Sub[T, Div[T, 2]]])
    assert_type(math.ceil(t / 2), Div[Add[T, 1], 2])
    assert_type(int(d / h), Div[D, H])
    assert_type(int(d), D)
    assert_type(t - t % 2, Mul[2, Div[T, 2]])
    assert_type(min(t, t + 1), T)
    assert_type(max(t, 2 * t, 0), Mul[2, T])
    assert_type(sa.zeros((min(t, d), max(t, 1))), Tensor[F32, int, int])
    assert_type(x.sum(x.ndim - 1), Tensor[F32, B, T])
    assert_type(x.sum(len(x.shape) - 2), Tensor[F32, B, D])
    assert_type(sa.zeros((SIDE, SIDE % 3, len(KERNELS) * d)), Tensor[F32, 8, 2, Mul[3, D]])
    x.sum(x.ndim)  # E: shape there is no axis 3
    x + sa.zeros((len(x),))  # E: shape D and B meet


def any_rank(x: Tensor[F32, B, *S]) -> None:
    assert_type(x.reshape(len(x), math.prod(x.shape[1:])).sum(1), Tensor[F32, B])
    assert_type(x.reshape(math.prod(x.shape)).sum(0), Tensor[F32])
    assert_type(x.ndim, int)


def variables(x: Tensor[F32, B, D], y: Tensor[F32, Batch, 3], z: Tensor[F32, 4]) -> B:
    n = len(x)
    rows, four = len(y), len(z)
    assert_type(n, B)
    assert_type(nn.Linear(n * 2, rows, key=KEY).weight, Tensor[F32, Mul[2, B], Batch])
    assert_type(four, Literal[4])
    compared = len(z)
    if compared == 5 or len(z) == 6 or x.ndim == 3:
        return len(x)
    doubled = compared * 2
    assert_type(sa.zeros((compared, doubled)), Tensor[F32, 4, 8])
    declared: int = len(x)
    assert_type(sa.zeros((declared,)), Tensor[F32, int])
    return n


class Reader:
    def __init__(self, x: Tensor[F32, 4]) -> None:
        self.left = len(x)

    def step(self) -> None:
        self.left -= 1


class Patches(Generic[H]):
    def __init__(self, side: H, x: Tensor[F32, N]) -> None:
        self.count = side**2
        self.rows = len(x)
        self.unseen = side**2

    def step(self) -> None:
        self.unseen -= 1
        assert self.count != 0
        assert_type(
            sa.zeros((self.count, self.rows, self.unseen)), Tensor[F32, Mul[H, H], int, int]
        )


def counters(x: Tensor[F32, N]) -> None:
    left = len(x) - 1
    while left > 1:
        left -= 1
    assert_type(sa.zeros((left,)), Tensor[F32, int])
    n = len(x)
    counts, table, tally, later = [n], {"x": len(x)}, Counter([x.ndim]), [len(x) for _ in x]
    counts.append(7)
    table["y"] = tally[5] = 7
    later.append(7)
    grown = []
    grown.append(len(x))
    grown.append(7)
    assert_type(sa.zeros((n,)), Tensor[F32, N])
    assert_type(x.split([n - 1, 1])[0].sum(0), Tensor[F32])


class Cursor:
    position: int


def windows(x: Tensor[F32, T, D], y: Tensor[F32, 4], i: int, j: int, n: N, at: Cursor) -> None:
    assert_type(x[i : i + n], Tensor[F32, N, D])
    assert_type(x[i : 1 + i], Tensor[F32, 1, D])
    assert_type(x[i * n : (i + 1) * n], Tensor[F32, N, D])
    assert_type(x[i + 1 : i + n + 1, j - 2 : j], Tensor[F32, N, 2])
    assert_type(x[:, at.position : at.position + len(y)], Tensor[F32, T, 4])
    assert_type(x[i : i + 2 * n : 2], Tensor[F32, N, D])
    assert_type(x[KERNELS[i] : KERNELS[i] + n], Tensor[F32, N, D])
    assert_type(x[i : j + n], Tensor[F32, int, D])
    assert_type(x[i : i + j], Tensor[F32, int, D])
    assert_type(x[i : i - 2], Tensor[F32, int, D])
    assert_type(x[i : i + 2 : -1], Tensor[F32, int, D])
    y[i : i + 5]  # E: shape-index a window of 5 does not fit


def named_bounds(x: Tensor[F32, T], n: N) -> None:
    for step in range(3):
        start = step * n
        end = start + n
        assert_type(x[start:end], Tensor[F32, N])
    position = 0
    stop = position + n
    assert_type(x[position:stop], Tensor[F32, N])
    while position < 3:
        assert_type(x[position:stop], Tensor[F32, int])
        position += 1
