"""Reshapes, joins, products and windows."""

from typing import assert_type

from prelude import KEY, A, B, Batch, D, H, K, M, N, T, V, W

import shapely_ad as sa
from shapely_ad import F32, F64, Add, Bool, Div, Index, Mul, Sub, Tensor, nn


def reshape(x: Tensor[F32, B, T, D], h: H, j: int) -> None:
    b, t, d = x.shape
    assert_type(x.reshape(-1, d), Tensor[F32, Mul[B, T], D])
    assert_type(x.reshape((b, -1)), Tensor[F32, B, Mul[T, D]])
    assert_type(x.flatten(1), Tensor[F32, B, Mul[T, D]])
    assert_type(x.reshape(j, -1), Tensor[F32, int, int])
    heads = x.reshape(b, t, h, d // h).transpose(1, 2)
    declared: Tensor[F32, B, H, T, Div[D, H]] = heads
    assert_type(heads @ declared.mT, Tensor[F32, B, H, T, T])
    assert_type(heads.transpose(1, 2).reshape(b, t, -1), Tensor[F32, B, T, D])
    assert_type(heads.transpose(1, 2).reshape(b, t, h * (d // h)), Tensor[F32, B, T, D])
    assert_type(x.reshape(b, t, h, -1).flatten(2), Tensor[F32, B, T, D])
    assert_type(x.reshape(b, t, 12, d // 12).flatten(2), Tensor[F32, B, T, D])
    assert_type(x.reshape(b, t, -1, d // h).flatten(2), Tensor[F32, B, T, D])
    assert_type(heads.reshape(b * h, t, -1, 2).flatten(2).shape[0], Mul[B, H])
    assert_type(
        sa.concat((x, x, x), 2).reshape(b, t, 3, h, d // h)[:, :, 0].flatten(2),
        Tensor[F32, B, T, D],
    )
    x.reshape(b, d)  # E: shape B*D*T elements
    x.reshape(-1, -1)  # E: shape only one
    x.reshape(b, h, t, d // h)  # E: shape-reshape transpose
    heads.reshape(b, t, d)  # E: shape-reshape transpose
    x.reshape(t, b, d)  # E: shape-reshape transpose
    sa.zeros((4, 6)).reshape(5, -1)  # E: shape not a multiple of 5


def regrouping(x: Tensor[F32, B, Mul[T, H], K], y: Tensor[F32, B, 4, 6], t: T, h: H) -> None:
    b, _, k = x.shape
    assert_type(x.reshape(b * t, h * k), Tensor[F32, Mul[B, T], Mul[H, K]])
    assert_type(y.reshape(b, 3, 8), Tensor[F32, B, 3, 8])
    assert_type(y.reshape(1, b, 1, 24), Tensor[F32, 1, B, 1, 24])


def broadcasting(
    p: Tensor[F32, B, 1], y: Tensor[F32, B], z: Tensor[F32, B, D], d: Tensor[F32, D]
) -> Tensor[F32, B, B]:
    assert_type(z * p + d, Tensor[F32, B, D])
    assert_type(y[:, None] - d, Tensor[F32, B, D])
    assert_type(d - y.unsqueeze(1), Tensor[F32, B, D])
    assert_type(p - d[None], Tensor[F32, B, D])
    assert_type(sa.where(p > 0, z, d), Tensor[F32, B, D])
    assert_type(d > y.reshape(-1, 1), Tensor[Bool, B, D])
    y - y.reshape(-1, 1)  # E: shape-broadcast squeeze(1)
    y - p  # E: shape-broadcast squeeze(1)
    p < y  # E: shape-broadcast squeeze(1)
    sa.maximum(p, y)  # E: shape-broadcast squeeze(1)
    z + y  # E: shape unsqueeze(1)
    assert_type(p - y, Tensor[F32, B, B])  # type: ignore[shape-broadcast]
    return p - d  # type: ignore[shape-broadcast]  # E: return-value Tensor[F32, B, D]


def one_mistake_one_error(a: Tensor[F32, M, K], b: Tensor[F32, N, K]) -> Tensor[F32, M]:
    return (a @ b).relu().sum(1) + 1  # E: shape Transpose the right


def joins(
    a: Tensor[F32, A, D], b: Tensor[F32, B, D], many: list[Tensor[F32, A, D]], n: int
) -> None:
    pair = (a, b)
    assert_type(sa.concat(pair), Tensor[F32, Add[A, B], D])
    assert_type(sa.concat([*pair, a], axis=-2), Tensor[F32, Add[Mul[2, A], B], D])
    assert_type(sa.concat(many, 1), Tensor[F32, A, int])
    assert_type(sa.stack([x * 2 for x in many]), Tensor[F32, int, A, D])
    assert_type(sa.meld(pair), Tensor[F32, Mul[Add[A, B], D]])
    assert_type(sa.meld(pair).unmeld([a.shape, b.shape])[1], Tensor[F32, B, D])
    assert_type(sa.concat(a.chunk(3)), Tensor[F32, A, D])
    assert_type(a.chunk(n), tuple[Tensor[F32, int, D], ...])
    assert_type(
        sa.zeros((9,)).chunk(4),
        tuple[Tensor[F32, 3], Tensor[F32, 2], Tensor[F32, 2], Tensor[F32, 2]],
    )
    assert_type(a.split([1, a.shape[0] - 1]), tuple[Tensor[F32, 1, D], Tensor[F32, Sub[A, 1], D]])
    value, gate = a.chunk(2, -1)
    value * gate
    for row in a:
        assert_type(row, Tensor[F32, D])
    for xs, ys in sa.batches(a, a.argmax(1), size=Batch(8), key=KEY):
        assert_type(xs, Tensor[F32, Batch, D])
        assert_type(ys, Tensor[Index[D], Batch])
    assert_type(next(sa.batches(a, size=8)), tuple[Tensor[F32, int, D]])
    sa.batches(a, b, size=8)  # E: shape one row for each example
    sa.concat(pair, dim=1)  # E: call-arg axis=
    sa.concat([])  # E: shape no tensors
    a.split(2)  # E: arg-type chunk
    sa.meld(pair).unmeld([a.shape])  # E: shape add up to


def halves(x: Tensor[F32, N]) -> Tensor[F32, Sub[N, Div[N, 2]]]:
    return x[::2]


def moves(x: Tensor[F32, B, T], n: N) -> None:
    assert_type(x.pad(((0, 0), (1, n))), Tensor[F32, B, Add[Add[T, N], 1]])
    assert_type(x.repeat(n, 2), Tensor[F32, Mul[B, N], Mul[2, T]])
    assert_type(x[:, None].broadcast_to((x.shape[0], n, x.shape[1])), Tensor[F32, B, N, T])
    assert_type(x.narrow(-1, 1, n).tril(), Tensor[F32, B, N])
    assert_type(x.top_k(3, axis=1), tuple[Tensor[F32, B, 3], Tensor[Index[T], B, 3]])
    assert_type(x.argsort(0), Tensor[Index[B], B, T])
    assert_type(sa.zeros((1, 3, 1)).squeeze(), Tensor[F32, 3])
    assert_type(Tensor.sum(x, 0), Tensor[F32, T])
    x.squeeze()  # E: shape Say which axis
    x.pad(((0, 0),))  # E: shape one for each axis
    x[None].T  # E: shape .mT
    x.item()  # E: shape Reduce it
    x.sum(1, keepdim=True)  # E: call-arg keepdims=


def products(a: Tensor[F32, B, M, K], b: Tensor[F32, K, N], v: Tensor[F32, K]) -> None:
    assert_type(a @ b, Tensor[F32, B, M, N])
    assert_type(a @ v, Tensor[F32, B, M])
    assert_type(v @ a.mT, Tensor[F32, B, M])
    assert_type(v @ v, Tensor[F32])
    assert_type(b.T @ a.mT, Tensor[F32, B, N, M])
    assert_type(sa.einsum("bmk,kn", a, b), Tensor[F32, B, M, N])
    sa.einsum("bmk,kn->bz", a, b)  # E: shape no operand has
    sa.einsum("mk,kn", a, b)  # E: shape one letter for each axis


def windows(
    x: Tensor[F32, B, H, W, 3], f: Tensor[F32, 8, K, K, 3], digits: Tensor[F32, B, 28, 28, 3]
) -> None:
    assert_type(nn.conv2d(x, f, padding="same"), Tensor[F32, B, H, W, 8])
    assert_type(nn.conv2d(x, f).shape[1], Add[Sub[H, K], 1])
    assert_type(nn.conv2d(x, f, padding="full").shape[2], Sub[Add[W, K], 1])
    assert_type(nn.conv2d(x, f, (1, 2), "same").shape[2], Div[Add[W, 1], 2])
    assert_type(
        nn.conv2d(digits, sa.ones((8, 5, 3, 3)), 2, ((1, 0), (0, 2))), Tensor[F32, B, 13, 14, 8]
    )
    assert_type(nn.max_pool(digits, 3, stride=2), Tensor[F32, B, 13, 13, 3])
    assert_type(nn.max_pool_with_indices(digits, (2, 4))[1], Tensor[Index[784], B, 14, 7, 3])
    assert_type(nn.avg_pool(x, 2).repeat(1, 2, 2, 1), Tensor[F32, B, H, W, 3])
    nn.max_pool(digits, 3)  # E: shape does not divide
    nn.conv2d(x, f, padding="SAME")  # E: shape 'same'
    nn.conv2d(x[0], f)  # E: shape (batch, height, width, channels)


def pooled_features(
    x: Tensor[F32, B, H, W, 16],
) -> Tensor[F32, B, Mul[16, Mul[Div[H, 4], Div[W, 4]]]]:
    features = nn.max_pool(nn.max_pool(x, 2), 2).flatten(1)
    return features


def sampling(logits: Tensor[F32, B, V], n: N) -> None:
    first, second = sa.random.split(KEY)
    assert_type(sa.random.normal(first, (n, 2), F64), Tensor[F64, N, 2])
    assert_type(sa.random.categorical(second, logits), Tensor[Index[V], B])
    assert_type(sa.random.permutation(KEY, n), Tensor[Index[N], N])
    assert_type(sa.random.gamma(KEY, logits), Tensor[F32, B, V])
    sa.random.uniform(sa.random.split(KEY), (n,))  # E: shape one row of sa.random.split
