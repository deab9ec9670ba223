"""`*S` in the middle of real work, flat positions, and NumPy's own shape types."""

from typing import Any, Literal, assert_type

import numpy as np
from prelude import B, D, H, K, M, N, S, T

import shapely_ad as sa
from shapely_ad import F32, F64, I64, Bool, Index, Mul, Tensor, nn


def packs(x: Tensor[F32, B, *S], y: Tensor[F32, *S, Mul[H, K]], h: H, k: K) -> None:
    assert_type(x.flatten(1).sum(1), Tensor[F32, B])
    assert_type(x.flatten(1).reshape(x.shape), Tensor[F32, B, *S])
    assert_type(y.flatten(0, -2).sum(0), Tensor[F32, Mul[H, K]])
    assert_type(y.reshape(*y.shape[:-1], h, k), Tensor[F32, *S, H, K])
    assert_type(y.sum(y.ndim - 1), Tensor[F32, *S])
    assert_type(y.unsqueeze(y.ndim), Tensor[F32, *S, Mul[H, K], 1])
    assert_type(x.mean(tuple(range(1, x.ndim))), Tensor[F32, B])
    assert_type(y.mean(tuple(range(y.ndim - 1))), Tensor[F32, Mul[H, K]])
    *lead, _ = y.shape
    assert_type(y.reshape((*lead, h, k)), Tensor[F32, *S, H, K])
    y.sum(y.ndim)  # E: shape past the last
    x.flatten(1).sum(2)  # E: shape there is no axis 2


def known_rank(x: Tensor[F32, B, T, D], scale: Tensor[F32, B]) -> None:
    assert_type(x.mean(tuple(range(1, x.ndim))), Tensor[F32, B])
    assert_type(scale.reshape([-1] + [1] * (x.ndim - 1)), Tensor[F32, B, 1, 1])
    assert_type(scale.reshape((-1,) + (1,) * (x.ndim - 1)), Tensor[F32, B, 1, 1])
    first, *rest = x.shape
    assert_type(sa.zeros([*rest, first]), Tensor[F32, T, D, B])


def flat(scores: Tensor[F32, N, M], table: nn.Embedding[10, D], ids: Tensor[I64, T]) -> None:
    best = scores.flatten().top_k(2, 0)[1]
    rows, columns = best // scores.shape[1], best % scores.shape[1]
    assert_type(rows, Tensor[Index[N], 2])
    assert_type(columns, Tensor[Index[M], 2])
    assert_type(scores[rows], Tensor[F32, 2, M])
    assert_type(best // 3, Tensor[I64, 2])
    assert_type(ids % scores.shape[1], Tensor[I64, T])
    integers: Tensor[I64, 2] = rows
    scores.gather_at(sa.stack((integers, columns), axis=1))
    table(sa.arange(8) % 2)
    table(sa.arange(24) // 2)  # E: shape-index positions along 12
    scores[columns]  # E: shape-index positions along M


def arrays(
    a: np.ndarray[tuple[N, Literal[3]], np.dtype[np.float32]], x: Tensor[Index[N], B, int]
) -> None:
    assert_type(sa.tensor(a), Tensor[F32, N, 3])
    assert_type(sa.tensor(a, F64), Tensor[F64, N, 3])
    assert_type(sa.tensor(a.T), Tensor[F32, 3, N])
    assert_type(sa.tensor(a.mT), Tensor[F32, 3, N])
    assert_type(sa.tensor(a.transpose()), Tensor[F32, 3, N])
    assert_type(sa.tensor(np.swapaxes(a, 0, 1)), Tensor[F32, 3, N])  # new numpy
    assert_type(sa.tensor(np.diff(a)), Tensor[F32, int, int])  # new numpy
    assert_type(sa.tensor(np.delete(a, 0, axis=0)), Tensor[F32, int, int])  # new numpy
    sizes: tuple[int, int] = 2, 3
    assert_type(sa.tensor(np.zeros(sizes)), Tensor[F64, int, int])  # new numpy
    assert_type(sa.tensor(a).T.numpy(), np.ndarray[tuple[Literal[3], N], np.dtype[np.float32]])
    assert_type(x.numpy(), np.ndarray[tuple[B, int], np.dtype[np.int64]])
    assert_type((x > 0).any().numpy(), np.ndarray[tuple[()], np.dtype[np.bool_]])
    assert_type(sa.tensor((x > 0).numpy()), Tensor[Bool, B, int])
    square(sa.tensor(np.zeros((2, 2), np.float32)))
    trusted: np.ndarray[tuple[B, Literal[2]], Any] = x.numpy()
    sa.tensor(a) @ sa.tensor(trusted, F32)  # E: shape axis -1 of the left is 3
    square(sa.tensor(a))  # E: shape where the signature has
    sa.tensor(a) + a  # E: arg-type sa.tensor


def square(x: Tensor[F32, B, B]) -> None: ...
