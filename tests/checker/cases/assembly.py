"""Models that are put together step by step, as PyTorch code does."""

from typing import Generic, NewType, TypeVar, TypeVarTuple, assert_type

import shapely_ad as sa
from shapely_ad import F32, Mul, Tensor, nn

B = TypeVar("B", bound=int)
D = TypeVar("D", bound=int)
H = TypeVar("H", bound=int)
M = TypeVar("M", bound=int)
T = TypeVar("T", bound=int)
S = TypeVarTuple("S")
Width = NewType("Width", int)
Inner = NewType("Inner", int)
key = sa.random.key(0)


class Bias(nn.Module, Generic[D, H]):
    def __init__(self, d: D, h: H, concat: bool) -> None:
        if concat:
            self.bias = sa.zeros((h * d,))
        else:
            self.bias = sa.zeros((d,))

    def read(self) -> None:
        assert_type(self.bias, Tensor[F32, Mul[D, H]] | Tensor[F32, D])
        self.bias @ sa.ones((3, 4))  # E: shape


class Skip(nn.Module):
    def __call__(self, x: Tensor[F32, *S]) -> Tensor[F32, *S]:
        return x


class Shortcut(nn.Module):
    def __init__(self, width: Width, learned: bool) -> None:
        self.path = Skip()
        if learned:
            self.path = nn.Linear(width, width, key=key)
        self.count = 0
        self.count = "many"  # E: assignment

    def __call__(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Width]:
        return self.path(x)

    def rebind(self) -> None:
        self.path = nn.LayerNorm(3)  # E: assignment


def after_the_class(layer: Bias[3, 2]) -> None:
    assert_type(layer.bias, Tensor[F32, 6] | Tensor[F32, 3])


class Tower(nn.Module):
    def __init__(self, width: Width, inner: Inner, depth: int) -> None:
        self.layers = [nn.Sequential(nn.Linear(width, inner, key=key))]
        for _ in range(depth):
            self.layers.append(nn.Sequential(nn.LayerNorm(inner), Skip()))
        layers = []
        layers.append(nn.Linear(inner, inner, key=key))
        layers.append(nn.LayerNorm(inner))
        layers += [Skip(), nn.Linear(inner, width, key=key)]
        self.head = nn.Sequential(*layers)

    def __call__(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Width]:
        for layer in self.layers:
            x = layer(x)
        return self.head(x)


def by_stages(
    x: Tensor[F32, B, D], up: nn.Linear[D, H], down: nn.Linear[H, M]
) -> Tensor[F32, B, M]:
    for stage in (up, down):
        x = stage(x).relu()
    return x


def no_stage_gives_it(
    x: Tensor[F32, B, D], up: nn.Linear[D, H], down: nn.Linear[H, M]
) -> Tensor[F32, M, B]:
    for stage in (up, down):
        x = stage(x).relu()
    return x  # E: return-value


def a_list_of_layers_takes_nothing_else() -> None:
    layers = [Skip()]
    layers.append(3)  # E: arg-type


def first_and_rest(x: Tensor[F32, B, D], first: nn.LayerNorm[D], rest: list[Skip]) -> None:
    for layer in (first, *rest):
        assert_type(layer(x), Tensor[F32, B, D])
    for other in [*rest, first]:
        assert_type(other(x), Tensor[F32, B, D])


def drop_path(x: Tensor[F32, B, *S]) -> Tensor[F32, B, *S]:
    shape = (x.shape[0],) + (1,) * (x.ndim - 1)
    return x * (sa.random.uniform(key, shape) < 0.5).astype(F32)


def scores(x: Tensor[F32, T, D], memory: Tensor[F32, M, D] | None = None) -> Tensor[F32, T, M]:
    source = x if memory is None else memory
    return x @ source.T


def scores_by_return(x: Tensor[F32, T, D], memory: Tensor[F32, M, D] | None) -> Tensor[F32, T, M]:
    if memory is None:
        return x @ x.T
    return memory @ x.T  # E: return-value


def scores_of_itself(x: Tensor[F32, T, D], memory: Tensor[F32, M, D] | None) -> Tensor[F32, T, M]:
    return x @ x.T  # E: return-value


def scores_with_a_mask(
    x: Tensor[F32, T, D], mask: Tensor[F32, M], memory: Tensor[F32, M, D] | None
) -> Tensor[F32, T, M]:
    source = x if memory is None else memory
    return x @ source.T  # E: return-value


def either_way(xs: Tensor[F32, T, D], backwards: bool) -> Tensor[F32, T, D]:
    steps = range(len(xs))
    rows = []
    for t in reversed(steps) if backwards else steps:
        rows.append(xs[t].tanh())
    if backwards:
        rows = rows[::-1]
    rows.reverse()
    return sa.stack(rows)


def every_other(xs: Tensor[F32, T, D]) -> Tensor[F32, T, D]:
    rows = [row.tanh() for row in xs]
    rows = rows[::2]
    return sa.stack(rows)  # E: return-value


class Cell(nn.Module, Generic[D, H]):
    def __init__(self, d: D, h: H) -> None:
        self.h, self.w, self.u = h, sa.ones((d, h)), sa.ones((h, h))

    def __call__(
        self, x: Tensor[F32, B, D], state: tuple[Tensor[F32, B, H], Tensor[F32, B, H]] | None
    ) -> None:
        if state is None:
            zeros = sa.zeros((x.shape[1], self.h))
            state = (zeros, zeros)
        hidden, _ = state
        x @ self.w + hidden @ self.u  # E: shape


def unlike_sizes(x: Tensor[F32, B, Width], y: Tensor[F32, B, Inner], w: Width, i: Inner) -> None:
    if w == i:
        x + y
        x @ x  # E: shape
    if x.shape[1:] == y.shape[1:]:
        x + y
        x @ x  # E: shape
    if x.shape == y.shape[1:]:  # E: comparison-overlap
        return
    assert x.shape[1] == y.shape[1]
    x @ x  # E: shape


class Pairs(nn.Module):
    def __init__(self, width: Width) -> None:
        self.appended = []
        for _ in range(2):
            self.appended.append([nn.Linear(width, width, key=key), nn.LayerNorm(width)])
        self.listed = [[Skip(), nn.LayerNorm(width)] for _ in range(2)]

    def __call__(self, x: Tensor[F32, B, Width]) -> Tensor[F32, B, Width]:
        for linear, norm in self.appended:
            x = norm(linear(x))
        for skip, other in self.listed:
            x = other(skip(x))
        return x


def running_total(xs: list[Tensor[F32, B]]) -> Tensor[F32]:
    total = 0.0
    for x in xs:
        total += x.sum()
    return total / len(xs)


def total_of_rows(xs: list[Tensor[F32, B]]) -> Tensor[F32]:
    total = 0
    for x in xs:
        total = total + x
    return total  # E: return-value


def total_in_one_branch(x: Tensor[F32, B], flag: bool) -> Tensor[F32]:
    total = 0
    if flag:
        total = x.sum()
    return total  # E: return-value


def chomp(x: Tensor[F32, T, D], k: M) -> Tensor[F32, T, D]:
    padded = x.pad(((k, 0), (0, 0)))
    assert_type(padded[:-k], Tensor[F32, int, D])
    assert k > 0
    assert_type(padded[-k:], Tensor[F32, M, D])
    return padded[:-k]
