"""Subscripts with several tensors, and writes through `at`."""

from typing import assert_type

from prelude import B, D, K, M, N, Real, S, T

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Bool, Index, Tensor


def several(
    x: Tensor[F32, B, N, D, M],
    i: Tensor[Index[N], T],
    j: Tensor[Index[M], T],
    k: Tensor[Index[D], K],
) -> None:
    assert_type(x[:, i, :, j], Tensor[F32, T, B, D])
    assert_type(x[:, i[:, None], k], Tensor[F32, B, T, K, M])
    assert_type(x[0, :, k[0]], Tensor[F32, N, M])
    x[:, j, :, i]  # E: shape-index along M
    x[:, i, k]  # E: shape must broadcast together
    x[0, :, k]  # E: arg-type reorder the axes


def windows(x: Tensor[F32, *S, T, D], start: Tensor[I64], starts: Tensor[I64, B], k: K) -> None:
    assert_type(x.narrow(-2, start, k), Tensor[F32, *S, K, D])
    x.narrow(-2, starts, k)  # E: shape start has 1 axis


def writes(
    x: Tensor[Real, B, T, D], row: Tensor[Real, B, D], at: Tensor[Index[T]], m: Tensor[Bool, B, T]
) -> None:
    assert_type(x.at[:, at].set(row), Tensor[Real, B, T, D])
    assert_type(x.at[:, 1:].add(x[:, :-1]), Tensor[Real, B, T, D])
    assert_type(x.at[m].set(row[0]).at[0].add(1.5), Tensor[Real, B, T, D])
    place = x.at[..., 0]
    place.set(row)  # E: shape must broadcast to the selection
    x.at[at].set(0)  # E: shape-index along T
    x.at[:, 1:].set(x)  # E: shape must broadcast to the selection
    x.at[0].set(sa.zeros((), F64))  # E: shape-dtype never promote
    x.at[[0, 1]].set(0)  # E: arg-type sa.tensor
    m.at[0].add(True)  # E: shape-dtype number dtype


def positions_stay_positions(ids: Tensor[Index[N], T], new: Tensor[Index[N]]) -> None:
    assert_type(ids.at[0].set(new), Tensor[Index[N], T])
    assert_type(ids.at[0].add(new), Tensor[I64, T])
    assert_type(ids.at[0].set(5), Tensor[I64, T])


def any_rank(x: Tensor[F32, *S, T], last: Tensor[F32, *S]) -> Tensor[F32, *S, T]:
    return x.at[..., -1].set(last)


def in_a_loop(cache: Tensor[F32, T, D], rows: Tensor[F32, T, D]) -> Tensor[F32, T, D]:
    return sa.scan(lambda c, t: (c.at[t].set(rows[t]), None), cache, sa.arange(len(rows)))[0]
