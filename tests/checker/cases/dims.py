"""Dims as types and as values."""

from __future__ import annotations

from typing import (
    Any,
    Final,
    Literal,
    TypeAlias,
    assert_type,
)

import numpy as np
from numpy.typing import NDArray
from prelude import A, B, Batch, D, H, K, N, Real, S, T, Time, V, Vocab

import shapely_ad as sa
from shapely_ad import F32, F64, I32, I64, Add, Bool, Div, Index, Mul, Tensor

WIDTH: Final = 6
DOUBLE: Final = 2 * WIDTH
BATCH: Final = Batch(4)
Three: TypeAlias = Literal[3]
Flat: TypeAlias = Tensor[F32, Mul[A, B]]
Image: TypeAlias = Tensor[F32, Literal[28], Literal[28]]


class Minibatch(Batch): ...  # E: shape cannot subclass


def equal_polynomials(x: Tensor[F32, Mul[B, Add[T, 1]], Div[Mul[4, D], 2]], y: Flat[T, B]) -> None:
    assert_type(x, Tensor[F32, Add[Mul[T, B], B], Add[D, D]])
    assert_type(y, Tensor[F32, Mul[B, T]])
    assert_type(sa.zeros((12,)), Flat[Three, Literal[4]])
    assert_type(sa.zeros((28, 28)), Image)


def bad_dims(
    a: Tensor[F32, str],  # E: shape str is not a dim
    b: Tensor[F32, -1],  # E: shape -1 is not a dim
    c: Tensor[F32, Add[N]],  # E: shape takes two dims
    d: Tensor[F32, Div[N, 0]],  # E: shape divides by zero
) -> None: ...


def values(x: Tensor[F32, B, Time, 8], j: int) -> None:
    b, t, d = x.shape
    assert_type(b * t, Mul[Time, B])
    assert_type(2 * b + 1 - b, Add[B, 1])
    assert_type(d // 2, Literal[4])
    assert_type((t * b) // b, Time)
    assert_type(b * j, int)
    assert_type(b / 2, float)
    assert_type(x.numel(), Mul[Mul[8, B], Time])
    half = d // 2
    assert_type(sa.zeros((b, half, t + 1)), Tensor[F32, B, 4, Add[Time, 1]])
    assert_type(sa.ones(x.shape, dtype=I32), Tensor[I32, B, Time, 8])
    assert_type(sa.ones([*x.shape[1:], j]), Tensor[F32, Time, 8, int])
    assert_type(sa.zeros((BATCH, DOUBLE, WIDTH // 2, Vocab(j))), Tensor[F32, Batch, 12, 3, Vocab])
    assert x.shape == (2, 3, 8) and t == 3 and b * t != d and t != Batch(3)
    sa.zeros((Batch, 3))  # E: arg-type Give it a size
    sa.zeros((-1,))  # E: shape at least 0


def ordinary_ints() -> list[int]:
    count = 3 * 4
    count += 1
    sizes = [2 + 2]
    sizes.append(count)
    return sizes


def literals(rows: list[list[float]], array: NDArray[np.float64], n: N) -> None:
    assert_type(sa.tensor([[1, 2, 3], [4, 5, 6]]), Tensor[I64, 2, 3])
    assert_type(sa.tensor([1, -2.5]), Tensor[F32, 2])
    assert_type(sa.tensor(True), Tensor[Bool])
    assert_type(sa.tensor((1, 2), dtype=F64), Tensor[F64, 2])
    assert_type(sa.tensor(rows), Tensor[F32, int, int])
    assert_type(sa.tensor(array), Tensor[F64, *tuple[Any, ...]])
    assert_type(sa.tensor(array).realize(Batch, 3), Tensor[F64, Batch, 3])
    assert_type(sa.indices([0, 1], into=n), Tensor[Index[N], 2])
    assert_type(sa.indices([], into=n), Tensor[Index[N], 0])
    assert_type(sa.arange(n), Tensor[Index[N], N])
    assert_type(sa.eye(n), Tensor[F32, N, N])
    assert_type(sa.full((n,), 1), Tensor[I64, N])
    assert_type(sa.zeros_like(sa.arange(n)), Tensor[I64, N])
    sa.tensor([[1, 2], [3]])  # E: shape ragged
    sa.indices([0.5], into=n)  # E: shape-dtype integer


def realize(x: Tensor[F32, B, 3], bare: Tensor, n: N) -> None:  # type: ignore[type-arg]
    assert_type(x.realize(n, Time), Tensor[F32, N, Time])
    assert_type(x.realize(Batch(2), int), Tensor[F32, Batch, int])
    assert_type(bare.realize(n, 2, dtype=I32), Tensor[I32, N, 2])
    x.realize(n)  # E: shape the claim has 1
    x.realize(n, 4)  # E: shape has size 3, not 4
    x.realize(n, 3, dtype=F64)  # E: shape-dtype astype


def names(
    x: Tensor[F32, Batch, Time], square: Tensor[F32, Time, Time], u: Tensor[F32, int]
) -> None:
    assert_type(x.sum(Batch), Tensor[F32, Time])
    assert_type(x.mean((Batch, -1), keepdims=True), Tensor[F32, 1, 1])
    assert_type(x.permute(Time, Batch), Tensor[F32, Time, Batch])
    assert_type(x + u, Tensor[F32, Batch, Time])
    assert_type(x.flatten().reshape(-1, x.shape[1]).sum(Batch), Tensor[F32, Time])
    square.sum(Time)  # E: shape names both
    u.sum(Time)  # E: shape no axis is named Time
    x[1:].sum(Batch)  # E: shape no axis is named Batch
    x + square  # E: shape Batch and Time meet


def dtypes(
    f: Tensor[F32, N], i: Tensor[Index[V], N], m: Tensor[Bool, N], r: Tensor[Real, N]
) -> None:
    assert_type(2 * f - 0.5, Tensor[F32, N])
    assert_type(1 / f, Tensor[F32, N])
    assert_type(f.shape[0] * f, Tensor[F32, N])
    assert_type(i + 1, Tensor[I64, N])
    assert_type(-i, Tensor[I64, N])
    assert_type(i.flip(0)[None], Tensor[Index[V], 1, N])
    assert_type(sa.concat((i, i)), Tensor[Index[V], Mul[2, N]])
    assert_type(m.sum(), Tensor[I64])
    assert_type(~m & (i == i) | (f > 0), Tensor[Bool, N])
    assert_type((r * r).exp().mean(), Tensor[Real])
    assert_type(sa.zeros((2,), r.dtype), Tensor[Real, 2])
    assert_type(sa.zeros((2,), i.dtype), Tensor[I64, 2])
    f + f.astype(F64)  # E: shape-dtype astype
    f + r  # E: shape-dtype F32 and Real
    f * m  # E: shape-dtype astype(F32)
    f < i  # E: shape-dtype astype
    i * 0.5  # E: shape-dtype astype
    0.5 * i  # E: shape-dtype astype
    i / 2  # E: shape-dtype astype
    m.mean()  # E: shape-dtype astype
    f & f  # E: shape-dtype Bool
    f + np.ones(3)  # E: arg-type sa.tensor
    f.astype(Index[V])  # E: shape-dtype sa.indices


def packs(x: Tensor[F32, *S, D], w: Tensor[F32, D, K], u: Tensor[F32, B, D], h: H) -> None:
    d = x.shape[-1]
    assert_type(x @ w, Tensor[F32, *S, K])
    assert_type(x - x.mean(-1, keepdims=True), Tensor[F32, *S, D])
    assert_type(x[..., 0], Tensor[F32, *S])
    assert_type(x[None], Tensor[F32, 1, *S, D])
    assert_type(x.unsqueeze(0), Tensor[F32, 1, *S, D])
    assert_type(x.unsqueeze(-2), Tensor[F32, *S, 1, D])
    assert_type(sa.stack([x, x], -1), Tensor[F32, *S, D, 2])
    assert_type(sa.zeros(x.shape), Tensor[F32, *S, D])
    assert_type(x.reshape(*x.shape[:-1], h, d // h).flatten(-2), Tensor[F32, *S, D])
    assert_type((x.reshape(-1, d) @ w).reshape(*x.shape[:-1], -1), Tensor[F32, *S, K])
    assert_type(sa.einsum("...d,dk->...k", x, w), Tensor[F32, *S, K])
    assert_type(x.sum(0), Tensor[F32, *tuple[int, ...]])
    x - x.mean(-1)  # E: shape do not broadcast
    x + u  # E: shape do not broadcast


def unknowns(
    x: Tensor[F32, B, T, T],
    u: Tensor[F32, int],
    axis: int,
    flag: bool,
    bare: Tensor[Any, *tuple[Any, ...]],
) -> Tensor[F32, B]:
    assert_type(x + u, Tensor[F32, B, T, int])
    assert_type(sa.zeros((3,)) + u, Tensor[F32, 3])
    assert_type(x.sum(axis), Tensor[F32, int, T])
    assert_type(x.softmax(axis), Tensor[F32, B, T, T])
    assert_type(x.sum(0, keepdims=flag), Tensor[F32, *tuple[int, ...]])
    assert_type(bare.reshape(2, 3), Tensor[Any, 2, 3])
    return (bare @ x + 1).sum(Batch)
