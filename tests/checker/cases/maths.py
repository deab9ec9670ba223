"""Ranges, statistics and linear algebra."""

from typing import Any, assert_type

from prelude import KEY, B, Batch, D, K, M, N, Real, S, T, V

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Bool, Index, Tensor, linalg


def ranges(n: N, t: T, d: D, anything: Any) -> None:
    assert_type(sa.arange(n), Tensor[Index[N], N])
    assert_type(sa.arange(n=n), Tensor[Index[N], N])
    assert_type(sa.arange(n, dtype=F32), Tensor[F32, N])
    assert_type(sa.arange(n, n + t), Tensor[I64, T])
    assert_type(sa.arange(0, 2 * d, 2, F64), Tensor[F64, D])
    assert_type(sa.arange(n, -1, -1), Tensor[I64, Add[N, 1]])
    assert_type(sa.arange(0, 1, 0.25), Tensor[F32, int])
    assert_type(sa.arange(0, anything), Tensor[Any, int])
    assert_type(sa.linspace(0, 1, n), Tensor[F32, N])
    sa.arange(n + 1, n)  # E: shape ends before it starts
    sa.arange(0, n, 0)  # E: shape step cannot be 0


def classes(labels: Tensor[Index[V], *S], v: V, n: N, x: Tensor[F32, Batch, V]) -> None:
    assert_type(sa.one_hot(labels, v), Tensor[F32, *S, V])
    assert_type(x.argmin(1), Tensor[Index[V], Batch])
    assert_type(x.std(Batch, correction=1), Tensor[F32, V])
    assert_type(sa.random.bernoulli(KEY, x.sigmoid()), Tensor[Bool, Batch, V])
    sa.one_hot(labels, n)  # E: shape-index positions along V


def systems(a: Tensor[Real, B, N, N], b: Tensor[Real, N, K], v: Tensor[Real, N]) -> None:
    assert_type(linalg.solve(a, b), Tensor[Real, B, N, K])
    assert_type(sa.linalg.solve_triangular(linalg.cholesky(a), v), Tensor[Real, B, N])
    assert_type(linalg.eigh(a), tuple[Tensor[Real, B, N], Tensor[Real, B, N, N]])
    linalg.solve(a, b.mT)  # E: shape axis -2 of b is K
    linalg.inv(b)  # E: shape must be square
    linalg.det(v)  # E: shape needs two axes


def any_stack(a: Tensor[F64, *S, N, N]) -> Tensor[F64, *S]:
    return linalg.slogdet(linalg.solve(a, a))[1]


def the_shorter_side(a: Tensor[F64, M, N]) -> None:
    assert_type(linalg.svd(a)[1], Tensor[F64, int])
    assert a.shape[0] >= a.shape[1]
    assert_type(linalg.qr(a), tuple[Tensor[F64, M, N], Tensor[F64, N, N]])


def aliases(i: Tensor[I64, N], a: Tensor[F32, N, N]) -> None:
    greater, outer, solve = sa.maximum, sa.outer, linalg.solve
    assert_type(outer(i, i), Tensor[I64, N, N])
    assert_type(greater(i, 1), Tensor[I64, N])
    assert_type(solve(a, a[0]), Tensor[F32, N])
