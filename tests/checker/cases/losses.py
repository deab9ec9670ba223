# mypy: enable-error-code="shape-unchecked", no-warn-return-any
"""A lost shape is listed once, where it was lost."""

from typing import Any, assert_type

import numpy as np
from prelude import B, D, K, N, S

import shapely_ad as sa
from shapely_ad import F32, Add, Mul, Tensor, nn

Bare = Tensor[Any, *tuple[Any, ...]]


def project(x: Tensor[F32, B, D], w: Tensor[F32, D, K]) -> Tensor[F32, B, K]:
    return x @ w


def from_an_array(a: np.ndarray[Any, Any], w: Tensor[F32, D, K], layer: nn.Linear[K, K]) -> None:
    x = sa.tensor(a)  # E: shape-unchecked the shape is lost here, as "tensor" gives
    y = x.relu() @ w
    for _ in range(3):
        y = layer(y) + y
    project(y, layer.weight).softmax(-1).sum()  # E: shape-unchecked "x" must be (B, D)
    x * 2


def claimed_at_once(a: Any, w: Tensor[F32, 3, K]) -> None:
    x = sa.tensor(a)
    x = x.realize(int, 3, dtype=F32)
    (x @ w).relu()


def from_a_parameter(x: Bare, w: Tensor[F32, D, K]) -> None:
    y = x.relu()  # E: shape-unchecked as "x" is a value of unknown shape
    y @ w
    x @ w


def from_an_any(q: Tensor[F32, N, D], settings: dict[str, Any], other: Any) -> None:
    scores = q @ q.T * settings["scale"]  # E: shape-unchecked "settings" is Any
    weights = scores.softmax(-1)
    (weights @ q)[0].sum()
    other.relu()  # E: shape-unchecked "other" is Any
    settings["rate"] * 2 + other.count


def from_the_data(x: Tensor[F32, N], y: Tensor[F32, D], w: Tensor[F32, D, K]) -> None:
    kept = x[x > 0]
    kept.relu().sum()
    total = kept + y  # E: shape-unchecked The size was lost on line
    total @ w
    (total * y).sum()


def after_an_error(x: Tensor[F32, N, D]) -> None:
    y = x @ x  # E: shape matmul
    (y @ x).relu()


def in_a_lambda(x: Tensor[F32, N]) -> None:
    sa.grad(lambda v: nn.mse_loss(v, x) + (v * x).relu().sum())(x)
    sa.tree_map(lambda a, b: sa.stack([a, b]), [x], [x])


def mapped(x: Tensor[F32, B, D], y: Tensor[F32, B, K], n: N) -> None:
    b, d = x.shape
    q, _ = map(lambda t: t.reshape(b, d, 1), (x, x * 2))  # noqa: C417
    assert_type(q, Tensor[F32, B, D, 1])
    list(map(lambda t: t.reshape(b, d), (x, y)))  # noqa: C417  # E: shape elements
    list(map(lambda t: t.reshape(b, n, -1), [x]))  # noqa: C417  # E: shape-unchecked must divide
    max([x, x], key=lambda t: t[:n].sum().item())  # E: shape-unchecked must be at least N


class Stack(nn.Module):
    def __init__(self, layer: nn.Linear[3, 4]) -> None:
        self.layers = nn.Sequential(layer, lambda h: h.gelu() * 2)

    def __call__(self, x: Tensor[F32, B, 3]) -> Tensor[F32, B, 4]:
        return self.layers(x)


def tuples_in_variables(x: Tensor[F32, B, N, Mul[K, D]], d: D) -> None:
    split = (*x.shape[:-1], -1, d)
    assert_type(x.reshape(split), Tensor[F32, B, N, K, D])
    also = x.shape[:-1] + (-1, d)  # noqa: RUF005
    assert_type(x.reshape(*also), Tensor[F32, B, N, K, D])
    widths = ((0, 0), (0, 1))
    assert_type(x.sum(2).pad(widths), Tensor[F32, B, Add[N, 1]])
    column = (x.shape[0], 1)
    assert_type(x.sum((2,)) * sa.ones(column), Tensor[F32, B, N])


def unpacked(
    edges: Tensor[F32, 2, N], more: Tensor[F32, 2, K], x: Tensor[F32, B, D], flag: bool
) -> None:
    _, _ = edges.T[:, :1]  # E: shape-unchecked (N, 1) is unpacked into 2 names
    _, _, _ = edges  # E: shape its axis 0 is 2
    _, *_rest = edges
    left, right = map(lambda t: t.T, (x, more))  # noqa: C417
    assert_type((left, right), tuple[Tensor[F32, D, B], Tensor[F32, K, 2]])
    if flag:
        edges = sa.concat((edges, more), 1)
    source, target = edges
    source + target


def shifted(x: Tensor[F32, *S, D]) -> None:
    sa.where(x > 0, x.unsqueeze(-2), x)  # E: shape-unchecked must broadcast


def compared(x: Tensor[F32, B], y: Tensor[F32, N], z: Tensor[F32, K], flag: bool) -> None:
    either = y if flag else z
    print(x >= either)  # E: shape-unchecked Swap its sides


def matrices(
    x: Tensor[F32, B, N], a: sa.sparse.CSR[F32, B, N], b: sa.sparse.CSR[F32, K, N], flag: bool
) -> None:
    either = a if flag else b
    (x * either).to_dense()  # E: shape-unchecked one of several matrices
    x.T @ either  # E: shape-unchecked one of several matrices
    2.0 * either  # E: shape-unchecked one of several matrices


def dense_or_sparse(x: Tensor[F32, B], a: sa.sparse.CSR[F32, B, N], flag: bool) -> None:
    either = a if flag else x
    print(either.T)  # E: shape-unchecked may be a tensor or something else
