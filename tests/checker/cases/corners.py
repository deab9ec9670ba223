# mypy: enable-error-code="shape-unchecked"
"""Corners in which the checker and the running program once disagreed."""

from typing import Generic, assert_type

from prelude import KEY, A, B, Batch, C, N, S, T

import shapely_ad as sa
from shapely_ad import F32, I64, Add, Bool, Index, Mul, Tensor


def splits(x: Tensor[F32, A, B], y: Tensor[F32, Add[A, 1], Mul[3, C]], u: int) -> None:
    a, b = x.shape
    x.reshape(2, -1, b)  # E: shape-unchecked 2 must divide A
    x.reshape(a, b // a, a)  # E: shape-unchecked must equal
    assert_type(y.reshape(a + 1, -1, 3), Tensor[F32, Add[A, 1], C, 3])
    x.reshape(b, a)  # E: shape-reshape mixes up


def sizes_that_may_be_negative(a: A, u: int) -> None:
    sa.zeros((a + 1,))
    sa.zeros((a - 1,))  # E: shape-unchecked A-1 must be at least 0
    sa.zeros((u,))  # E: shape-unchecked int must be at least 0


def bounds_that_may_be_negative(x: Tensor[F32, T]) -> None:
    (t,) = x.shape
    head = x[: t - 2]  # E: shape-unchecked may be negative
    assert_type(head, Tensor[F32, int])


def a_hidden_namesake(x: Tensor[F32, int, Batch]) -> None:
    x.sum(Batch)  # E: shape-unchecked no other axis may be named Batch


def pieces(x: Tensor[F32, 4, 4], n: N, axis: int) -> None:
    parts = x.chunk(n + 1, axis)  # E: shape-unchecked not a literal
    assert_type(parts, tuple[Tensor[F32, int, int], ...])


def a_refused_axis_may_run(x: Tensor[F32, A, B], y: Tensor[F32, A, C], axis: int) -> None:
    joined = sa.concat((x, y), axis)  # E: shape-unchecked not a literal
    assert_type(joined, Tensor[F32, int, int])


def mapped_axis_in_a_pack(x: Tensor[F32, *S]) -> None:
    y = sa.vmap(lambda row: row.sum())(x)  # E: shape-unchecked is not known
    assert_type(y, Tensor[F32, int])


def builtins(x: Tensor[F32, 3], mask: Tensor[Bool, 3], i: Tensor[Index[N], 3]) -> None:
    assert_type(abs(i), Tensor[I64, 3])
    assert_type(float(x.sum()), float)
    assert_type(int(i[0]), int)
    abs(mask)  # E: shape-dtype Bool
    float(x)  # E: shape 3 elements
    int(i)  # E: shape 3 elements


class Scale(Generic[N]):
    def __init__(self, n: N) -> None:
        self.weight = sa.ones((n,))

    def __call__(self, x: Tensor[F32, N]) -> Tensor[F32, N]:
        return x * self.weight


def an_object_of_unknown_size(scale: Scale[int], x: Tensor[F32, 3]) -> None:
    scale(x)  # E: shape-unchecked a size of the object is int


def habits(x: Tensor[F32, 2, 3]) -> None:
    x.select(0, 1)  # E: call-arg subscript: x[:, 2]
    x.transpose(dim0=0, dim1=1)  # E: call-arg Write a=
    sa.random.normal(0, (2,))  # E: arg-type sa.random.key(seed)
    assert_type(+sa.random.normal(KEY, (2,)), Tensor[F32, 2])
    sa.tensor([1, None])  # E: shape-dtype NoneType
    x[:0].max(0)  # E: shape empty axis
    sa.zeros((1099511627776, 1099511627776))  # E: shape beyond what a tensor can address
