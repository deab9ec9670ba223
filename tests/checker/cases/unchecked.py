# mypy: enable-error-code="shape-unchecked"
"""What is left to run time is listed, and nothing else is."""

from typing import Any

from prelude import B, D, H, K, N, T

import shapely_ad as sa
from shapely_ad import F32, I64, Mul, Tensor


def same(a: Tensor[F32, N], b: Tensor[F32, N]) -> Tensor[F32, N]:
    return a + b


def proved(
    x: Tensor[F32, B, Mul[H, K]], h: H, k: K, u: Tensor[F32, int], i: Tensor[I64, T]
) -> None:
    b = x.shape[0]
    x.reshape(b, h, k).reshape(b, -1)
    x[: b // 2].softmax(0).max(1)
    x.index_select(i)
    (u * 2).relu().sum()
    same(x.sum(1), x.mean(1))
    sa.grad(lambda y: (y * y).sum())(x)


def left(
    x: Tensor[F32, B, D], u: Tensor[F32, int], h: H, axis: int, bare: Tensor[Any, *tuple[Any, ...]]
) -> Tensor[F32, B, int]:
    b, d = x.shape
    x.reshape(b, h, d // h)  # E: shape-unchecked D must equal H*(D//H)
    x.reshape(b, h, -1)  # E: shape-unchecked must divide
    x[:h]  # E: shape-unchecked B must be at least H
    x.sum(axis)  # E: shape-unchecked not a literal
    x @ u  # E: shape-unchecked D must equal int
    bare @ x  # E: shape-unchecked not known
    same(u, u)  # E: shape-unchecked must fit N
    same(bare, x[:, None].sum((1, 2)))  # E: shape-unchecked "a" must be (N,)
    return x + u  # E: shape-unchecked must broadcast
