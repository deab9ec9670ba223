"""Ops that shift, repeat, regroup, search or pool elements."""

from typing import assert_type

from prelude import B, Batch, D, E, H, K, N, S, T, V

import shapely_ad as sa
from shapely_ad import F32, I64, Add, Bool, Index, Mul, Tensor, nn


def heads(x: Tensor[F32, Batch, T, Mul[H, K]], h: H, t: T, name: str) -> None:
    split = sa.rearrange(x, "b t (h k) -> b h t k", h=h)
    assert_type(split, Tensor[F32, Batch, H, T, K])
    assert_type(sa.rearrange(split, "b h t k -> b t (h k)"), Tensor[F32, Batch, T, Mul[H, K]])
    assert_type(sa.rearrange(x, "b ... -> ... 1 b"), Tensor[F32, T, Mul[H, K], 1, Batch])
    sa.rearrange(x, "b t (h k) -> b h t k")  # E: shape Give all but one
    sa.rearrange(x, "b t -> t b")  # E: shape the tensor has 3
    sa.rearrange(x, "b t d -> b d")  # E: shape one side of the pattern only
    sa.rearrange(x, "b t d -> b d t", d=t)  # E: shape but d is T
    sa.rearrange(x, "b t d -> b d t", h=h)  # E: shape not in the pattern
    sa.rearrange(sa.ones((6,)), "(a b) -> a b", a=4)  # E: shape does not split into (a b) with a=4
    assert_type(sa.rearrange(x, name), Tensor[F32, *tuple[int, ...]])
    assert_type(sa.rearrange(x, "b t (h k) -> b h t k", **{name: 2}), Tensor[F32, *tuple[int, ...]])


def a_split_that_merges_back(x: Tensor[F32, *S, T, D], h: H) -> Tensor[F32, *S, T, D]:
    split = sa.rearrange(x, "... t (h k) -> ... h t k", h=h)
    return sa.rearrange(split, "... h t k -> ... t (h k)")


def layout(x: Tensor[F32, B, N, N], ids: Tensor[Index[V], T], k: K) -> None:
    assert_type(x.roll((1, -1), (1, 2)), Tensor[F32, B, N, N])
    assert_type(x.repeat_interleave(k, 0), Tensor[F32, Mul[B, K], N, N])
    assert_type(x.diagonal(), Tensor[F32, B, N])
    assert_type(x[..., 0].diagonal(), Tensor[F32, int])
    assert_type(ids.pad(((1, 1),), mode="edge"), Tensor[Index[V], Add[T, 2]])
    x.roll((1, 2), 0)  # E: shape 2 shifts for 1 axis
    x.repeat_interleave(ids, 0)  # E: shape count has T
    ids.diagonal()  # E: shape at least two axes
    ids.pad(((1, 1),), mode="wrap")  # E: shape not 'wrap'


def searches(
    x: Tensor[F32, B, N], ids: Tensor[Index[V], T], m: Tensor[Bool, N], v: V, n: N
) -> None:
    assert_type(sa.searchsorted(x[0], x), Tensor[I64, B, N])
    assert_type(sa.bincount(ids, v), Tensor[I64, V])
    assert_type(sa.unique(ids), Tensor[Index[V], int])
    assert_type(m.nonzero(), Tensor[Index[N], int, 1])
    assert_type(x.nonzero(), Tensor[I64, int, 2])
    sa.searchsorted(x, x.T)  # E: shape values has N
    sa.searchsorted(x[0], ids)  # E: shape-dtype never promote
    sa.bincount(ids, n)  # E: shape-index along V


def groups(
    table: Tensor[F32, V, D], ids: Tensor[Index[V], E], starts: Tensor[I64, B], v: V, b: B
) -> None:
    assert_type(nn.embedding_bag(table, ids, starts, sparse=True), Tensor[F32, B, D])
    assert_type(nn.segment_softmax(table[ids], ids, v), Tensor[F32, E, D])
    nn.embedding_bag(table.T, ids, starts)  # E: shape-index along V
    nn.embedding_bag(table, ids[None], starts)  # E: shape must have 1 axis
    nn.segment_softmax(table, ids, v)  # E: shape the index has E
    nn.segment_softmax(table[ids], ids, b)  # E: shape-index along V
