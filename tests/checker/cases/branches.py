"""After a branch, an op is checked against each shape that can reach it."""

from typing import Generic, assert_type

from prelude import KEY, B, D, K, M, N, T

import shapely_ad as sa
from shapely_ad import F32, F64, Add, Index, Tensor, nn


def one_arm(x: Tensor[F32, B, D], layer: nn.Linear[D, D], flag: bool) -> None:
    if flag:
        x = x.T
    layer(x)  # E: shape the input's last axis is B
    y = (x * 2).relu()
    y += 1
    layer(y)  # E: shape the input's last axis is B
    sa.concat([y, sa.zeros((1, layer.weight.shape[0]))])  # E: shape tensor 1 has D


def other_forms(x: Tensor[F32, B, D], w: Tensor[F32, D, K], mode: str, flag: bool) -> None:
    (x.T if flag else x) @ w  # E: shape matmul
    if mode == "plain":
        y = x
    elif mode == "twice":
        y = sa.concat((x, x), 1)
    else:
        y = x * 2
    y @ w  # E: shape axis -1 of the left is 2*D
    match mode:
        case "wide":
            z = x.astype(F64)
        case _:
            z = x
    z @ w  # E: shape-dtype F64 and F32


def in_a_loop(x: Tensor[F32, B, D], layers: list[nn.Linear[D, D]], flag: bool) -> None:
    for layer in layers:
        h = x
        if flag:
            h = h.sum(1)
        x = x + layer(h)  # E: shape the input's last axis is B


def index(
    ids: Tensor[Index[N], T], table: nn.Embedding[2, D], kinds: Tensor[Index[2], T] | None
) -> None:
    table(ids if kinds is None else kinds)  # E: shape-index positions along N


def declared(x: Tensor[F32, B, N], bias: Tensor[F32, B, N] | Tensor[F32, 1, N]) -> None:
    assert_type(x + bias, Tensor[F32, B, N])
    bias.T @ x  # E: shape matmul


def longer(
    k: Tensor[F32, T, D], past: Tensor[F32, N, D] | None, mask: Tensor[F32, T, Add[N, T]]
) -> Tensor[F32, T, D]:
    q = k
    if past is not None:
        k = sa.concat((past, k))
    scores = q @ k.T
    scores @ q.T  # E: shape matmul
    return (scores + mask).softmax(-1) @ k


def tested_twice(
    x: Tensor[F32, B, D], up: nn.Linear[D, K], down: nn.Linear[K, D], wide: bool
) -> None:
    if wide:
        x = up(x)
    x = x.relu()
    if not wide:
        down(x)  # E: shape the input's last axis is D
    else:
        x = down(x)
    assert_type(up(x), Tensor[F32, B, K])


def tested_in_other_words(
    x: Tensor[F32, B, D], up: nn.Linear[D, K], down: nn.Linear[K, D], n: int
) -> None:
    if n > 1:
        x = up(x)
    if n >= 2:
        down(x)
    is_wide = n > 1
    if is_wide:
        down(x)


def by_size(x: Tensor[F32, B, N], y: Tensor[F32, B, M], to: nn.Linear[N, M]) -> Tensor[F32, B, M]:
    if x.shape[1] != y.shape[1]:
        x = to(x)
    assert_type(x + y, Tensor[F32, B, M])
    return x


class Residual(nn.Module, Generic[N, M]):
    def __init__(self, n_in: N, n_out: M, flip: bool) -> None:
        self.main = nn.Linear(n_in, n_out, key=KEY)
        self.shortcut = nn.Linear(n_in, n_out, key=KEY) if n_in != n_out else None
        self.flip = flip

    def __call__(self, x: Tensor[F32, B, N]) -> Tensor[F32, B, M]:
        out = self.main(x)
        if self.shortcut is not None:
            x = self.shortcut(x)
        return out + x

    def flipped(self, x: Tensor[F32, B, N], y: Tensor[F32, B, N]) -> None:
        if self.flip:
            x = x[:, None].sum(0)
        x.T @ y  # E: shape matmul


def two_layers(x: Tensor[F32, B, 3], flag: bool) -> None:
    layer = nn.Linear(3, 3, key=KEY) if flag else nn.LayerNorm(3)
    assert_type(layer(x), Tensor[F32, B, 3])
    wrong = nn.Linear(3, 3, key=KEY) if flag else nn.LayerNorm(4)
    wrong(x)  # E: shape the layer's input size is 4
    either = nn.Linear(3, 3, key=KEY) if flag else nn.Linear(4, 3, key=KEY)
    either(x)  # E: shape the layer's input size is 4


class Stage(nn.Module, Generic[N, M]):
    def __init__(self, n_in: N, n_out: M) -> None:
        self.weight = sa.ones((n_in, n_out))

    def __call__(self, x: Tensor[F32, B, N]) -> Tensor[F32, B, M]:
        return x @ self.weight


def stages(x: Tensor[F32, B, 4]) -> Tensor[F32, B, 16]:
    for stage in (Stage(4, 8), Stage(8, 16)):
        x = stage(x)
    return x.realize(x.shape[0], 16)


class Tower(nn.Module):
    def __init__(self) -> None:
        self.stages = [Stage(4, 8), Stage(8, 16)]
        self.layers = [nn.Linear(16, 8, key=KEY), nn.LayerNorm(8), nn.Linear(8, 2, key=KEY)]

    def __call__(self, x: Tensor[F32, B, 4]) -> Tensor[F32, B, 2]:
        for stage in self.stages:
            x = stage(x).relu()
        for number, layer in enumerate(self.layers):
            x = layer(x) * number
        return x.realize(x.shape[0], 2)


def zipped(x: Tensor[F32, B, 4]) -> None:
    norms = (nn.LayerNorm(8), nn.LayerNorm(16))
    for stage, norm in zip((Stage(4, 8), Stage(8, 16)), norms, strict=True):
        x = norm(stage(x))


def side_by_side(x: Tensor[F32, B, 4]) -> None:
    for head in (Stage(4, 8), Stage(5, 16)):
        head(x)  # E: shape the signature has 5


def growing_in_a_list(x: Tensor[F32, T, D], other: Tensor[F32, K, K]) -> None:
    empty = sa.zeros((0, x.shape[1]))
    cache = [(empty, empty) for _ in range(3)]
    skips = [x]
    fixed = [x]
    for layer in range(3):
        keys, values = cache[layer]
        cache[layer] = (sa.concat((keys, x)), sa.concat((values, x)))
        keys @ other  # E: shape matmul
        x = x[::2]
        skips.append(x)
        fixed.append(other)  # E: arg-type incompatible type
    assert_type(cache[0][0], Tensor[F32, int, D])
    assert_type(skips, list[Tensor[F32, int, D]])


def attend(
    q: Tensor[F32, T, D], k: Tensor[F32, N, D], mask: Tensor[F32, T, N]
) -> Tensor[F32, N, D]:
    return k


def own_functions(
    q: Tensor[F32, T, D],
    past: Tensor[F32, M, D] | None,
    mask: Tensor[F32, T, Add[M, T]],
    flag: bool,
) -> None:
    k = q if past is None else sa.concat((past, q))
    attend(q, k * 2, mask)
    assert_type(attend(q, k, q @ k.T), Tensor[F32, int, D])
    if flag:
        q = q.T
    attend(q.relu(), k, q @ q.T)  # E: shape where the signature has


def tested_before_a_call(x: Tensor[F32, B, int], stage: Stage[N, M], n: N) -> None:
    stage(x)  # E: shape must be claimed
    assert x.shape[1] == n
    assert_type(stage(x), Tensor[F32, B, M])


def second_pass(x: Tensor[F32, B, D], layers: list[nn.Linear[D, K]], own: Stage[D, K]) -> None:
    y = x
    for layer in layers:
        x = layer(x).relu()  # E: shape the input's last axis is K
    while y.sum() > 0:
        y = own(y)  # E: shape has K at axis 1


def default_state(
    x: Tensor[F32, B, T], state: tuple[Tensor[F32, B], Tensor[F32, B]] | None
) -> None:
    if state is None:
        zeros = sa.zeros((x.shape[1],))
        state = (zeros, zeros)
    hidden, _ = state
    hidden + x.sum(1)  # E: shape T and B meet


class Pooler(nn.Module, Generic[N, M]):
    def __init__(self, length: N, width: M, pool: str) -> None:
        self.pool, self.norm = pool, nn.LayerNorm(width)

    def __call__(self, x: Tensor[F32, B, N, M]) -> None:
        self.norm(x.mean(-1) if self.pool == "mean" else x[:, 0])  # E: shape last axis is N


def over_a_display(a: Tensor[F32, T, 3], b: Tensor[F32, T, 2], flag: bool) -> None:
    for x in (a, b):
        x - b  # E: shape 3 and 2 meet
    for _, y in (("b", b), ("a", a)):
        y - b  # E: shape 3 and 2 meet
    for left, right in ((a, a), (b, b)):
        left - right
    for z in (b, a):
        z - b
        if flag:
            break
    for name, w in (("b", b), ("a", a)):
        w - b if name == "b" else w - a
