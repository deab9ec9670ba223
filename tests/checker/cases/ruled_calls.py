# mypy: enable-error-code="shape-unchecked"
"""Calls of functions with shape rules."""
# fmt: off

from functools import partial
from typing import Any, assert_type

from prelude import B, Batch, K, N, Real, S
from ruled import Pool, Some, halve, largest, outer, outers, pad, resize, score

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Add, Mul, Tensor


def proved(x: Tensor[Real, Batch, Mul[2, N]], v: Tensor[F32, K], rows: Tensor[F32, B, K]) -> None:
    assert_type(outer(x, b=x.sum(0)), Tensor[Real, Batch, Mul[2, N], Mul[2, N]])
    assert_type(halve(x), Tensor[Real, Batch, N])
    assert_type(Pool()(x.T, 0), Tensor[Real, N, Batch])
    assert_type(largest(sa.ones((2, 5)), 3, keepdims=True), tuple[Tensor[F32, 2, 3, 1], Tensor[I64, 2, 3, 1]])
    assert_type(score(v, *(rows, rows[None])), Tensor[F32, 1, B])
    assert_type(pad(v, "full", F64), Tensor[F64, Add[Mul[2, K], 1]])
    assert_type(pad(sa.concat((v, v)), "even"), Tensor[F32, Mul[2, K]])


def passed_on(x: Tensor[F32, B, Mul[2, N]], v: Tensor[F32, K]) -> None:
    alias = outer
    assert_type(alias(v, v), Tensor[F32, K, K])
    assert_type(partial(outer, v)(v), Tensor[F32, K, K])
    assert_type(sa.vmap(halve)(x), Tensor[F32, B, N])
    assert_type(sa.eval_shape(outer, v, v), Tensor[F32, K, K])
    assert_type(outers(x, x), Tensor[F32, B, Mul[2, N], Mul[2, N]])


def refused(x: Tensor[F32, Batch, 5], v: Tensor[F32, K]) -> None:
    halve(x)  # E: shape halve of (Batch, 5): the axis must be a multiple of 2, but is 5
    halve(x, 2)  # E: shape there is no axis 2
    halve(x > 0)  # E: shape-dtype x must be Float, but is Bool
    outer(x, v.astype(F64))  # E: shape-dtype F32 and F64 differ
    largest(x, 6)  # E: shape k must be at most 5, but is 6
    score(x, v)  # E: shape the widths must be equal, but are 5 and K
    pad(x.sum(0), "even")  # E: shape pad of (5,): the length must be even
    pad(x, "full")  # E: shape Give it 1 axis
    largest(x.sum(), 1)  # E: shape-rule largest of (): the shape rule largest raised ValueError


def left_to_run_time(
    x: Tensor[F32, Batch, 4], v: Tensor[F32, K], packed: Tensor[F32, *S], n: int, mode: str, flag: bool
) -> None:
    assert_type(halve(x, Batch).sum(0), Tensor[F32, 4])  # E: shape-unchecked 2 must divide Batch
    assert_type(halve(sa.ones((2, 4)), n), Tensor[F32, int, int])  # E: shape-unchecked the axis is not a literal
    assert_type(outer(packed, v), Some)  # E: shape-unchecked the rank of (*S,) is not known
    assert_type(pad(v, "even"), Tensor[Any, int])  # E: shape-unchecked the rule compares
    assert_type(pad(v, mode), Tensor[Any, int])  # E: shape-unchecked needs the value of mode
    assert_type(resize(v, 0.5), Tensor[F32, int])  # E: shape-unchecked needs the value of factor
    largest(x, 2, keepdims=flag)  # E: shape-unchecked keepdims is not a literal
