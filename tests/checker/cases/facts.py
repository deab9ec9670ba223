# mypy: enable-error-code="shape-unchecked"
"""A test on sizes holds wherever it has been passed, and nowhere else."""

import sys
from typing import Any, Generic, TypeVarTuple, assert_type

from prelude import KEY, B, Batch, D, H, K, M, N, S, T, Time

import shapely_ad as sa
from shapely_ad import F32, Add, Div, Mul, Tensor, nn

U = TypeVarTuple("U")


def same(a: Tensor[F32, N], b: Tensor[F32, N]) -> Tensor[F32, N]:
    return a + b


def asserted(a: Tensor[F32, N, D], b: Tensor[F32, M, D]) -> Tensor[F32, N, D]:
    n, d = a.shape
    m = b.shape[0]
    a + b  # E: shape do not broadcast
    assert n == m
    assert_type(b + a, Tensor[F32, N, D])
    same(a.sum(1), b.sum(1))
    rows: list[Tensor[F32, N, D]] = [b]
    rows.append(b + sa.ones((n, d)))
    a + b.T  # E: shape do not broadcast
    return b


def by_length(a: Tensor[F32, N], b: Tensor[F32, M], c: Tensor[F32, K]) -> None:
    assert len(a) == len(b) == len(c), "one each"
    a + b + c


def whole_shapes(a: Tensor[F32, N, D], b: Tensor[F32, M, K]) -> Tensor[F32, M, K]:
    if a.shape != b.shape:
        raise ValueError
    rows, columns = a.shape
    assert_type(sa.zeros((rows, columns)), Tensor[F32, N, D])
    a @ b  # E: shape matmul
    return a - b


def any_rank(a: Tensor[F32, *S], b: Tensor[F32, *U]) -> Tensor[F32, *S]:
    assert a.shape == b.shape
    return b * a


def only_where_tested(a: Tensor[F32, N], b: Tensor[F32, M], flag: bool) -> None:
    if flag:
        assert a.shape[0] == b.shape[0]
        a + b
    a + b  # E: shape do not broadcast
    if flag or a.shape == b.shape:
        a + b  # E: shape do not broadcast
    if flag and a.shape == b.shape:
        a + b
    else:
        a + b  # E: shape do not broadcast
    _ = a + b if a.shape == b.shape else a
    _ = a if a.shape == b.shape else a + b  # E: shape do not broadcast
    _ = a.shape != b.shape or (a + b).sum() > 0
    try:
        assert a.shape == b.shape
    except AssertionError:
        a + b  # E: shape do not broadcast
    a + b  # E: shape do not broadcast
    for _step in range(3):
        if not a.shape == b.shape:  # noqa: SIM201
            continue
        a + b
    a + b  # E: shape do not broadcast
    if a.shape[0] != b.shape[0]:
        sys.exit(1)

    def later() -> Tensor[F32, N]:
        return b


def literal(x: Tensor[F32, B, D], y: Tensor[F32, N, D], layer: nn.Linear[3, 4]) -> None:
    if x.shape[0] == 1:
        assert_type(x.squeeze(0), Tensor[F32, D])
        assert_type(x + y, Tensor[F32, N, D])
    x.squeeze(0)  # E: shape only an axis of size 1
    if x.shape[1] != 3:
        return
    assert_type(layer(x), Tensor[F32, B, 4])


def divisible(x: Tensor[F32, B, D], h: H) -> Tensor[F32, B, Div[D, 2]]:
    b, d = x.shape
    assert d % h == 0
    x.reshape(b, h, d // h)
    x.reshape(b, h, -1)
    x.reshape(b, 3, -1)  # E: shape-unchecked must divide
    if d % 2:
        raise ValueError
    value, switch = x.chunk(2, -1)
    return value * switch


def arithmetic(x: Tensor[F32, D], h: H, k: K, y: Tensor[F32, N]) -> Tensor[F32, Add[Mul[H, K], 1]]:
    assert x.shape[0] == h * k and y.shape[0] == x.shape[0] + 1
    x.reshape(h, k)
    x + y[1:]
    x + y  # E: shape do not broadcast
    return y


def ordered(x: Tensor[F32, T, D], table: Tensor[F32, M, D], fixed: Tensor[F32, 64, D]) -> None:
    t = x.shape[0]
    x + table[:t]  # E: shape-unchecked M must be at least T
    assert t <= table.shape[0]
    x + table[:t]
    if t > 64:
        raise ValueError
    x + fixed[:t]


def run_time_sizes(x: Tensor[F32, int, int], w: Tensor[F32, D, K], n: N) -> Tensor[F32, N, K]:
    _, columns = x.shape
    assert columns == w.shape[0]
    assert_type(x @ w, Tensor[F32, int, K])
    assert len(x) == n
    y = x @ w
    x = x.T[x.T[:, 0] > 0]  # E: shape-unchecked must be at least
    assert_type(x * 2, Tensor[F32, int, N])
    return y


def unknown_shape(x: Tensor[F32, *tuple[Any, ...]], n: N) -> Tensor[F32, N, 3]:
    assert x.shape == (n, 3)
    x.T + x  # E: shape do not broadcast
    return x


def names(a: Tensor[F32, Batch], b: Tensor[F32, Time], c: Tensor[F32, N]) -> Tensor[F32, Batch]:
    assert a.shape[0] == b.shape[0] == c.shape[0]
    a + b  # E: shape do not broadcast
    a + c
    return c  # E: return-value Incompatible


def through_names(a: Tensor[F32, N, D], b: Tensor[F32, M, D]) -> Tensor[F32, N, D]:
    own, other = a.shape, b.shape
    alike = own == other
    if not alike:
        return a
    rows, columns = own
    return b + sa.zeros((rows, columns))


def by_rank(x: Tensor[F32, D] | Tensor[F32, B, D]) -> None:
    if x.ndim == 1:
        x = x[None]
    assert_type(x.sum(1), Tensor[F32, int])


def plain_ints(x: Tensor[F32, B, int], count: int, stride: int) -> None:
    _, length = x.shape
    sa.zeros((length + 1, x.shape[1] * 2, len(x.T)))
    x.reshape(len(x), -1)
    sa.zeros((length - 1,))  # E: shape-unchecked int must be at least 0
    sa.zeros((length, count))  # E: shape-unchecked int must be at least 0
    assert count >= 0 and stride > 0
    sa.zeros((length, count))
    nn.Conv2d(3, 4, 3, stride, key=KEY)
    nn.Conv2d(3, 4, 3, count, key=KEY)  # E: shape-unchecked int must be at least 1


def of_each(x: Tensor[F32, B, T], y: Tensor[F32, N, M]) -> Tensor[F32, B, T]:
    if any(size % 2 for size in y.shape):
        raise ValueError
    y + y[::2, ::2].repeat(2, 2)
    assert all(size % 2 == 0 for size in x.shape)
    return x[::2, ::2].repeat(2, 2)


def never(x: Tensor[F32, B, 6], y: Tensor[F32, B], flag: bool) -> None:
    if flag:
        assert x.shape[0] == len(y) + 1  # E: shape always fails: B is never B+1
    assert x.shape[1:] == sa.ones((3,)).shape  # type: ignore[comparison-overlap]  # E: shape never


def last_of_some(x: Tensor[F32, B, int]) -> None:
    x[:, -1]  # E: shape-unchecked int must be at least 1
    assert x.shape[1] >= 1
    sa.concat((x, x[:, -1:], x[:, 0, None]), 1)
    x[:, 1]  # E: shape-unchecked int must be at least 2


class Heads(nn.Module, Generic[D, H]):
    def __init__(self, width: D, heads: H) -> None:
        if width % heads != 0:
            raise ValueError
        self.heads, self.head_width = heads, width // heads
        self.query = nn.Linear(width, heads * self.head_width, key=KEY)

    def __call__(self, x: Tensor[F32, B, D]) -> Tensor[F32, B, D]:
        x.reshape(len(x), self.heads, self.head_width)
        return self.query(x)


def least(x: Tensor[F32, H]) -> None:
    assert len(x) >= 16
    x[::4][3]
    x[::4][4]  # E: shape-unchecked must be at least 5
