"""Rebinding, branches, loops and unions."""

from collections.abc import Callable
from typing import (
    assert_type,
)

from prelude import KEY, B, D, K, N, S, T, V

import shapely_ad as sa
from shapely_ad import F32, I64, Index, Mul, Tensor


def rebinding(x: Tensor[F32, B, D], w: Tensor[F32, D, K], bias: Tensor[F32, K]) -> None:
    x @= w
    x += bias
    x *= 2
    assert_type(x, Tensor[F32, B, K])
    x -= w  # E: shape do not broadcast


def branches(x: Tensor[F32, B, D], w: Tensor[F32, D, K], u: Tensor[F32, T], flag: bool) -> None:
    if flag:
        x = x @ w
    assert_type(x + x, Tensor[F32, B, int])
    assert_type(x.T, Tensor[F32, int, B])
    assert_type(x.sum(1), Tensor[F32, B])
    assert_type(x.shape[1] * 2, int)
    x.sum(1) + u  # E: shape B and T meet
    either = x if flag else u
    assert_type(either.sum(), Tensor[F32])


def generate(
    ids: Tensor[Index[V], T], step: Callable[[Tensor[Index[V], int]], Tensor[Index[V]]]
) -> Tensor[Index[V], int]:
    for _ in range(10):
        ids = sa.concat((ids, step(ids)[None]))
        assert_type((ids + ids).sum(), Tensor[I64])
    return ids


def growing(x: Tensor[F32, B, T], row: Tensor[F32, B, 1]) -> Tensor[F32, B, T]:
    mask = x > 0
    while x.shape[1] < 10:
        x = sa.concat([x, row], axis=1)
        mask = sa.concat([mask, row > 0], axis=1)
        x = sa.where(mask, x, 0)
    return x * 1  # E: return-value Tensor[F32, B, int]


def counting(n: N) -> None:
    size = n + 0
    for _ in range(10):
        size = size + 1
    assert_type(sa.zeros((size,)), Tensor[F32, int])


def accumulating(xs: list[Tensor[F32, N]]) -> Tensor[F32, N]:
    total = sa.zeros(())
    for x in xs:
        total += x.sum()
    assert_type(total, Tensor[F32])
    return sum(xs[1:], start=xs[0])


def optional(
    x: Tensor[F32, B, D], bias: Tensor[F32, D] | None, scale: Tensor[F32, D] | float
) -> None:
    assert_type(x if bias is None else x + bias, Tensor[F32, B, D])
    assert_type(x * scale, Tensor[F32, B, D])
    assert_type(scale * x, Tensor[F32, B, D])
    x + bias  # E: arg-type NoneType
    x.T * scale  # E: shape do not broadcast


def cached(x: Tensor[F32, 1, D], steps: int) -> None:
    cache: Tensor[F32, int, D] | None = None
    for _ in range(steps):
        cache = x if cache is None else sa.concat((cache, x))
        assert_type(cache.sum(0), Tensor[F32, D])


def closures(x: Tensor[F32, B, D], w: Tensor[F32, D, K]) -> None:
    def project(rows: Tensor[F32, N, D]) -> Tensor[F32, Mul[2, N], K]:
        return sa.concat((rows, rows)) @ w

    assert_type(project(x[:3]), Tensor[F32, 6, K])
    assert_type([project(part) for part in (x, x * 2)], list[Tensor[F32, Mul[2, B], K]])
    assert_type((lambda y: y @ w)(x), Tensor[F32, B, K])
    alias = project
    assert_type(alias(x[:1]), Tensor[F32, 2, K])
    project(w)  # E: shape has K at axis 1
    sorted([x, x], key=lambda y: (y @ y).sum().item())  # E: shape matmul


class Scaler:
    def __rmul__(self, x: Tensor[F32, N]) -> Tensor[F32, N]:
        return x


def foreign_operand(x: Tensor[F32, 3]) -> None:
    assert_type(x * Scaler(), Tensor[F32, 3])
    x * "two"  # E: arg-type not str


def iterables(x: Tensor[F32, B, T, D], rest: Tensor[F32, B, *S]) -> None:
    for _, row in enumerate(x):
        assert_type(row, Tensor[F32, T, D])
    for key, part in zip(sa.random.split(KEY, x.shape[0]), rest, strict=True):
        assert_type(key, sa.random.Key)
        assert_type(part, Tensor[F32, *S])
    assert_type(list(x[0]), list[Tensor[F32, D]])
    assert_type((x.sum().item(), x.argmax().item(), (x > 0).any().item()), tuple[float, int, bool])
