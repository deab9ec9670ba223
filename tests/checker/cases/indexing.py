"""Each indexing op, used rightly and wrongly."""

from typing import assert_type

import numpy as np
from prelude import B, D, E, K, N, S, T, Time, V, Vocab

import shapely_ad as sa
from shapely_ad import F32, F64, I32, I64, Bool, Div, Index, Sub, Tensor


def select(
    x: Tensor[F32, B, T, D], i: Tensor[I64, B], j: Tensor[I32, B, T], s: Tensor[I64]
) -> None:
    assert_type(x.select(s), Tensor[F32, T, D])
    assert_type(x.select(i), Tensor[F32, B, D])
    assert_type(x.select(index=j), Tensor[F32, B, T])
    assert_type(x.select(x.argmax(2)), Tensor[F32, B, T])
    x.select(j.T)  # E: shape the index has T where the tensor has B
    x.select(x.astype(I64))  # E: shape needs one more to select from
    x.select(i.astype(F32))  # E: shape-dtype integer dtype
    x.select(x.argmax(2).select(i))  # E: shape-index positions along D, but axis 1 is T


def select_last(x: Tensor[F32, *S, V], i: Tensor[Index[V], *S], j: Tensor[Index[N], *S]) -> None:
    assert_type(x.select(i), Tensor[F32, *S])
    x.select(j)  # E: shape-index sa.indices


def gather(x: Tensor[F32, B, T, D], i: Tensor[I64, B, K], j: Tensor[I64, K, T, D]) -> None:
    assert_type(x.gather(i), Tensor[F32, B, K, D])
    assert_type(x.gather(j, axis=0), Tensor[F32, K, T, D])
    assert_type(x.gather(j, -3), Tensor[F32, K, T, D])
    x.gather(j)  # E: shape the index has K where the tensor has B
    x.gather(i, axis=2)  # E: shape no axis 2
    x.gather(1, i)  # E: arg-type x.gather(index, axis=1)
    x.gather(i, dim=1)  # E: call-arg Write axis=
    x.gather(np.zeros(3))  # E: arg-type sa.tensor


def scatter_add(x: Tensor[F32, B, T, D], i: Tensor[I64, B, K], s: Tensor[F32, B, K, D]) -> None:
    assert_type(x.scatter_add(i, s), Tensor[F32, B, T, D])
    x.scatter_add(i, x)  # E: shape the source has T where the selection has K
    x.scatter_add(i, s.astype(F64))  # E: shape-dtype astype
    x.scatter_add(1, i, s)  # E: arg-type x.scatter_add(index, source, axis=1)


def index_select(
    x: Tensor[F32, Vocab, D], i: Tensor[Index[Vocab], B, T], u: Tensor[Index[int], K]
) -> None:
    assert_type(x.index_select(i), Tensor[F32, B, T, D])
    assert_type(x.T.index_select(i, Vocab), Tensor[F32, D, B, T])
    assert_type(x.index_select(i, padding_index=-1), Tensor[F32, B, T, D])
    assert_type(x.index_select(u, 1), Tensor[F32, Vocab, K])
    assert_type(x.index_select(i + 0, axis=1), Tensor[F32, Vocab, B, T])
    assert_type(x.index_select(sa.indices(i, into=x.shape[1]), 1), Tensor[F32, Vocab, B, T])
    assert_type(i.index_select(u), Tensor[Index[Vocab], K, T])
    assert_type(i.index_select(u, padding_index=0), Tensor[I64, K, T])
    x.index_select(i, axis=1)  # E: shape-index along Vocab, but axis 1 is D
    x.index_select(i, padding_index=-2)  # E: shape-index padding_index
    x.index_select(i, Time)  # E: shape no axis is named Time


def index_add_and_max(x: Tensor[F32, N, D], i: Tensor[Index[N], E], s: Tensor[F32, E, D]) -> None:
    assert_type(x.index_add(i, s), Tensor[F32, N, D])
    assert_type(x.T.index_add(i, s.T, axis=-1, padding_index=-1), Tensor[F32, D, N])
    assert_type(x.index_max(i, s), Tensor[F32, N, D])
    x.index_add(i, x)  # E: shape the source has N where the selection has E
    x.index_max(i, s.T)  # E: shape transpose
    s.index_max(i, s)  # E: shape-index along N


def index_exclude(x: Tensor[F32, N, D], i: Tensor[Index[N], K]) -> Tensor[F32, N, D]:
    assert_type(x.index_exclude(i), Tensor[F32, int, D])
    x.index_exclude(i, 1)  # E: shape-index along N
    return x.index_exclude(i)  # E: return-value Tensor[F32, int, D]


def take(x: Tensor[F32, B, T], i: Tensor[I64, K, D]) -> None:
    assert_type(x.take(i), Tensor[F32, K, D])
    assert_type(x.take(x.argmax()), Tensor[F32])
    x.take(x.argmax(1))  # E: shape-index the flattened tensor is B*T
    x.take(x > 0)  # E: shape-dtype integer dtype


def at(x: Tensor[F32, B, T, D], c: Tensor[I64, N, 2], s: Tensor[F32, N, D]) -> None:
    assert_type(x.gather_at(c), Tensor[F32, N, D])
    assert_type(x.scatter_add_at(c, s), Tensor[F32, B, T, D])
    assert_type(x.scatter_at(c, s), Tensor[F32, B, T, D])
    x.gather_at(c.repeat(1, 2))  # E: shape 4 coordinates
    x.gather_at(c.flatten())  # E: shape two axes
    x.scatter_add_at(c, s.T)  # E: shape the source has D
    x.scatter_at(c, s.sum(1))  # E: shape the source has 1 axis


def where(
    m: Tensor[Bool, T, T], x: Tensor[F32, B, T, T], i: Tensor[Index[V], T], u: Tensor[F32, B, T]
) -> None:
    assert_type(sa.where(m, x, -1e9), Tensor[F32, B, T, T])
    assert_type(sa.where(m, 1, 0), Tensor[I64, T, T])
    assert_type(sa.where(m, 1, 0.5), Tensor[F32, T, T])
    assert_type(sa.where(m, i, i), Tensor[Index[V], T, T])
    assert_type(sa.where(m, i, 0), Tensor[I64, T, T])
    sa.where(x, x, x)  # E: shape-dtype must be Bool
    sa.where(m, u, 0)  # E: shape do not broadcast
    sa.where(m, i, 0.5)  # E: shape-dtype astype


def subscripts(
    x: Tensor[F32, B, T, D], m: Tensor[Bool, B, T], i: Tensor[Index[T], K], n: N, j: int
) -> None:
    _, t, _ = x.shape
    assert_type(x[0], Tensor[F32, T, D])
    assert_type(x[j, ..., None], Tensor[F32, T, D, 1])
    assert_type(x[:, 1:], Tensor[F32, B, Sub[T, 1], D])
    assert_type(x[:, :-1], Tensor[F32, B, Sub[T, 1], D])
    assert_type(x[:, -2:], Tensor[F32, B, 2, D])
    assert_type(x[:, :n, :n], Tensor[F32, B, N, N])
    assert_type(x[:, n : n + 3], Tensor[F32, B, 3, D])
    assert_type(x[:, ::-1], Tensor[F32, B, T, D])
    assert_type(x[:, 1::2], Tensor[F32, B, Div[T, 2], D])
    assert_type(x[:, t // 2 :], Tensor[F32, B, Sub[T, Div[T, 2]], D])
    assert_type(x[:, -n:], Tensor[F32, B, int, D])
    assert_type(x[:, t - n :], Tensor[F32, B, int, D])
    assert_type(x[:j], Tensor[F32, int, T, D])
    assert_type(x[m], Tensor[F32, int, D])
    assert_type(x[:, i], Tensor[F32, B, K, D])
    x[i]  # E: shape-index along T
    x[m.T]  # E: shape the mask has T
    x[0, 0, 0, 0]  # E: shape covers 4 axes
    x[:, : t + 1]  # E: shape-index do not clamp
    x[:, t]  # E: shape-index out of range
    x[[0, 1]]  # E: arg-type sa.tensor
    x[0.5]  # E: arg-type not float
    sa.zeros((3,))[3]  # E: shape-index index 3 is out of range
    sa.zeros((3,))[2:1]  # E: shape-index ends before it starts
    sa.indices([0, 3], into=3)  # E: shape-index index 3


def as_python_ints(words: list[str], x: Tensor[F32, B], i: Tensor[Index[B], K]) -> None:
    assert_type(words[x.argmax()], str)
    assert_type(words[i[0]], str)
    words[i]  # new mypy  # E: index Invalid index type
    words[x[0]]  # new mypy  # E: index Invalid index type
