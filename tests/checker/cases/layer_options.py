"""Layers without a bias or in another dtype, and the ops whose options decide a shape."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, assert_type

from prelude import KEY, B, D, H, K, M, N, Real, S, T

import shapely_ad as sa
from shapely_ad import F32, F64, Add, Bool, Div, Index, Mul, Tensor, nn


def biases(x: Tensor[F32, B, 3], flag: bool) -> None:
    plain, bare = nn.Linear(3, 4, key=KEY), nn.Linear(3, 4, key=KEY, bias=False)
    assert_type(plain, nn.Linear[3, 4])
    assert_type(plain.bias, Tensor[F32, 4])
    assert_type(bare, nn.Linear[3, 4])
    assert_type(bare.bias, Tensor[F32, 4] | None)
    assert_type(nn.LayerNorm(3, bias=flag).bias, Tensor[F32, 3] | None)
    assert_type(nn.MultiHeadAttention(4, 2, key=KEY, bias=False).key, nn.Linear[4, 4])
    assert_type(bare(x), Tensor[F32, B, 4])
    assert_type(sa.replace(bare, weight=plain.weight), nn.Linear[3, 4])
    for layer in [plain, bare]:
        assert_type(layer(x), Tensor[F32, B, 4])
    assert_type((plain if flag else bare)(x), Tensor[F32, B, 4])
    assert_type(nn.Sequential(bare, nn.RMSNorm(4))(x), Tensor[F32, B, 4])
    nn.Linear(3, 4, key=KEY, bias=None)  # E: arg-type bias must be True or False


def projection(n_in: D, n_out: H) -> nn.Linear[D, H]:
    return nn.Linear(n_in, n_out, key=KEY, bias=False, init=partial(nn.init.normal, std=0.02))


@dataclass
class Holder(nn.Module):
    layer: nn.Linear[3, 4]


def through(layer: nn.Linear[D, H], x: Tensor[F32, B, D]) -> Tensor[F32, B, H]:
    return layer(x)


def either_kind(x: Tensor[F32, B, 3]) -> None:
    bare = nn.Linear(3, 4, key=KEY, bias=False, init=lambda key, shape: sa.ones(shape))
    assert_type(through(Holder(bare).layer, x), Tensor[F32, B, 4])
    assert_type(through(bare, x), Tensor[F32, B, 4])
    assert_type(nn.init.xavier_uniform(KEY, (3, 4), F64), Tensor[F64, 3, 4])
    nn.init.kaiming_normal(KEY, (3,))  # E: shape two axes or more


def dtypes(x: Tensor[F64, B, 3], y: Tensor[Real, B, 3], real: type[Real]) -> None:
    layer = nn.Linear(3, 4, key=KEY, dtype=F64)
    assert_type(layer, nn.Linear[3, 4, F64])
    assert_type(layer(x), Tensor[F64, B, 4])
    assert_type(nn.Linear(3, 4, key=KEY, dtype=real)(y), Tensor[Real, B, 4])
    assert_type(nn.Embedding(5, 3, key=KEY, dtype=F64)(sa.arange(5)), Tensor[F64, 5, 3])
    norm = nn.BatchNorm(3, dtype=F64)
    assert_type(norm(x, norm.init_state(), training=True)[1].mean, Tensor[F64, 3])
    nn.Linear(3, 4, key=KEY)(x)  # E: shape-dtype F32 and F64 differ
    sa.replace(Holder(nn.Linear(3, 4, key=KEY)), layer=layer)  # E: shape-dtype differ
    nn.RMSNorm(3, dtype=sa.I64)  # E: shape-dtype a layer must have a float dtype


def converted() -> None:
    layers = (
        nn.Linear(3, 4, key=KEY, bias=False),
        nn.Conv2d(2, 4, 3, key=KEY),
        nn.GRU(3, 4, key=KEY),
    )
    dense, conv, cell = sa.tree_map(lambda w: w.astype(F64), layers)
    assert_type(dense, nn.Linear[3, 4, F64])
    assert_type(conv, nn.Conv2d[2, 4, 3, 1, Literal["valid"], 1, F64])
    assert_type(cell, nn.GRU[3, 4, F64])


def convolutions(x: Tensor[F32, B, H, N, D], signal: Tensor[F32, B, T, 6]) -> None:
    width = x.shape[3]
    depthwise = nn.Conv2d(width, width, 3, padding=2, dilation=2, groups=width, key=KEY)
    assert_type(depthwise(x), Tensor[F32, B, H, N, D])
    assert_type(nn.Conv2d(width, 8, 3, key=KEY).weight, Tensor[F32, 8, int, int, D])
    assert_type(nn.Conv1d(6, 4, 3, groups=2, key=KEY).weight, Tensor[F32, 4, int, 3])
    assert_type(nn.Conv1d(6, 4, 3, 2, 1, key=KEY)(signal), Tensor[F32, B, Div[Add[T, 1], 2], 4])
    up = nn.ConvTranspose2d(width, 5, 4, 2, 1, key=KEY)
    assert_type(up(x), Tensor[F32, B, Mul[2, H], Mul[2, N], 5])
    assert_type(nn.resize(x, (2 * x.shape[1], 7)), Tensor[F32, B, Mul[2, H], 7, D])
    nn.Conv2d(6, 4, 3, groups=3, key=KEY)  # E: shape 4 output channels do not split into 3 groups
    nn.conv1d(signal, sa.ones((4, 3, 6)), groups=2)  # E: shape times the groups is 12
    nn.GroupNorm(4, 6)  # E: shape 6 channels do not split into 4 groups


def attention(
    q: Tensor[F32, *S, Mul[3, H], T, K], k: Tensor[F32, *S, H, M, K], mask: Tensor[Bool, T, M]
) -> None:
    assert_type(nn.attention(q, k, k, mask), Tensor[F32, *S, Mul[3, H], T, K])
    nn.attention(q, k.mT, k)  # E: shape the queries' width is K
    nn.attention(q, k, k, mask.T)  # E: shape axis -2 is M and cannot become T
    pair = sa.ones((2, 2, 2))
    nn.attention(sa.ones((3, 2, 2)), pair, pair)  # E: shape 3 query heads


def losses(logits: Tensor[F32, *S, K], labels: Tensor[Index[K], *S]) -> None:
    assert_type(nn.cross_entropy(logits, labels, reduction="none"), Tensor[F32, *S])
    assert_type(nn.cross_entropy(logits, labels, ignore_index=-100, reduction="sum"), Tensor[F32])
    nn.mse_loss(logits, logits, "avg")  # E: shape 'none', not 'avg'


def either_total(x: Tensor[F32, B], reduction: Literal["mean", "sum"]) -> Tensor[F32]:
    return nn.l1_loss(x, x, reduction)


def recurrence(x: Tensor[F32, B, T, D], cell: nn.LSTM[D, H]) -> None:
    outputs, state = cell(x)
    assert_type(outputs, Tensor[F32, B, T, H])
    assert_type(cell.step(x.sum(1), state), tuple[Tensor[F32, B, H], Tensor[F32, B, H]])
    assert_type(cell.weight_ih, Tensor[F32, D, Mul[4, H]])
    cell(x.transpose(0, 1), state)  # E: shape h has B where this layer's has T
    cell(x, state[0])  # E: arg-type must be a tuple


def made_later(x: Tensor[F32, B, 8, 8, 4]) -> None:
    conv = partial(nn.Conv2d, size=3, padding=1, groups=2, bias=False, key=KEY)
    assert_type(conv(4, 6)(x), Tensor[F32, B, 8, 8, 6])
    assert_type(partial(nn.Conv1d, key=KEY)(4, 6, 1)(x[:, 0]), Tensor[F32, B, 8, 6])
