# mypy: enable-error-code="shape-unchecked"
"""What a call of a user's function leaves to run time is listed, and nothing else is."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypedDict, assert_type

from prelude import B, N, S, T

import shapely_ad as sa
from shapely_ad import F32, Add, Tensor, nn

Bare = Tensor[Any, *tuple[Any, ...]]


class Gate(nn.Module, Generic[N]):
    def __init__(self, n_in: N, n_out: N) -> None:
        self.total = sa.ones((n_in,)) + sa.ones((n_out,))

    def __call__(self, x: Tensor[F32, N]) -> Tensor[F32, N]:
        return x + self.total

    def count(self, x: Tensor[F32, int]) -> None: ...


def overlay(a: N, b: N) -> None:
    sa.ones((a,)) + sa.ones((b,))


def two_sizes(n: int, unknown: Gate[int], u: Tensor[F32, int]) -> None:
    assert_type(Gate(3, 3), Gate[3])
    assert_type(Gate(3, 4), Gate[int])  # E: shape-unchecked "n_out" has 4
    Gate(n, n)  # E: shape-unchecked must fit N
    overlay(3, 4)  # E: shape-unchecked "b" has 4
    unknown(u)  # E: shape-unchecked a size of the object is int
    unknown.count(u)


def remember(history: list[Tensor[F32, int]]) -> None: ...
def store(table: dict[str, Bare], queue: deque[Tensor[F32, int]] | None = None) -> None: ...
def read(xs: Sequence[Tensor[F32, int]], table: Mapping[str, Bare]) -> None: ...
def alike(history: list[Tensor[F32, N]]) -> None: ...


def mutable(x: Tensor[F32, 3], any_size: list[Tensor[F32, int]]) -> None:
    history, table, queue = [x], {"x": x}, deque([x])
    remember(any_size)
    remember([x])
    remember(list(history))
    remember(history[:])
    read(history, table)
    alike(history)
    remember(history)  # E: shape-unchecked declare a Sequence
    store(table)  # E: shape-unchecked "table"
    store({}, queue)  # E: shape-unchecked "queue"


def rows(x: Tensor[F32, B, 3]) -> None: ...
def keep(x: Tensor[F32, *S]) -> None: ...
def both(a: Tensor[F32, *S], b: Tensor[F32, *S]) -> None: ...
def step(x: Tensor[F32, T], past: list[Tensor[F32, N]]) -> list[Tensor[F32, Add[N, T]]]:
    return [sa.concat((p, x)) for p in past]


def unknown(
    data: Any, floats: Tensor[F32, *tuple[Any, ...]], x: Tensor[F32, 3], u: Tensor[F32, int, 3]
) -> None:
    rows(u)
    keep(u)
    keep(floats)
    read(data if len(x) else [x], {"x": data})  # E: shape-unchecked "xs"
    rows(data)  # E: shape-unchecked "x" must be (B, 3)
    alike(data)  # E: shape-unchecked "history" must be (N,)
    both(x, floats)  # E: shape-unchecked "b" must have the axes *S
    cache = [sa.zeros((0,))]
    for _ in range(9):
        cache = step(x, cache)


class Cache(NamedTuple, Generic[N]):
    keys: Tensor[F32, N]
    values: Tensor[F32, N]


def extend(x: Tensor[F32, T], past: Cache[N]) -> Cache[Add[N, T]]:
    return Cache(sa.concat((past.keys, x)), sa.concat((past.values, x)))


class Rows(TypedDict, Generic[B]):
    x: Tensor[F32, B, 3]
    y: Tensor[F32, B]


def train(batch: Rows[B]) -> None: ...


def generate(x: Tensor[F32, T], batch: Rows[int]) -> None:
    train(batch)
    cache = Cache(x, x)
    for _ in range(9):
        cache = extend(x, cache)


def activate(act: Callable[[Tensor[F32, *S]], Tensor[F32, *S]]) -> None: ...
def centred(x: Tensor[F32, *S, N]) -> Tensor[F32, *S, N]:
    return x - x.mean(-1, keepdims=True)


activate(Tensor.relu)
activate(centred)  # E: shape-unchecked at least one axis


def any_dtype(x: Tensor[Any, B, 3]) -> None:
    rows(x)  # E: shape-unchecked "x" must be F32


class Joiner:
    def __init__(self, rows: bool) -> None:
        self.join = partial(sa.concat, axis=0)
        if not rows:
            self.join = partial(sa.concat, axis=1)  # E: shape-unchecked the first partial


def which_function(x: Tensor[F32, 2, 3], flag: bool) -> None:
    join = partial(sa.concat, axis=0)
    if flag:
        join = partial(sa.concat, axis=1)
    join([x, x])  # E: shape-unchecked assigned more than once
    reduce = Tensor.mean if flag else Tensor.max
    assert_type(reduce(x, 0), Tensor[F32, 3])
    reduce(x.astype(sa.I64), 0)  # E: shape-unchecked logsumexp, max, mean


class Scaled(Generic[*S]):
    def __init__(self, shape: tuple[*S]) -> None:
        self.weight: Tensor[F32, *S] = sa.ones(shape)

    def apply(self, x: Tensor[F32, *S]) -> None:
        x * self.weight


def shape_of_an_object(
    vague: Scaled[N, int], exact: Scaled[N, *S], x: Tensor[F32, N, T], y: Tensor[F32, N, *S]
) -> None:
    vague.apply(x)  # E: shape-unchecked a size of the object is int
    exact.apply(y)


class Pair(nn.Module, Generic[N, T]):
    def __init__(self, first: nn.Linear[N, N], second: nn.Linear[N, T]) -> None:
        self.first, self.second = first, second


def shared_by_fields(vague: Pair[int, T], exact: Pair[N, int], head: nn.Linear[int, T]) -> None:
    sa.replace(vague, second=head)  # E: shape-unchecked a size that other fields share is int
    sa.replace(exact, second=exact.second)
