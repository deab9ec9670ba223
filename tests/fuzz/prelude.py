"""What every generated program imports: its dims, and some users' generic code."""

from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar, TypeVarTuple

import shapely_ad as sa
from shapely_ad import F32, Add, Index, Mul, Tensor, nn

A = TypeVar("A", bound=int)
B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
S = TypeVarTuple("S")
Real = TypeVar("Real", bound=sa.Float)

KEY = sa.random.key(0)


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


class Skip(Exception):
    """Ends a run that has left the ground that the checker's promises cover."""


def skip_if_empty(x: Tensor[Any, *S]) -> None:
    if not x.numel():
        raise Skip


def halve(x: Tensor[Real, *S, Mul[2, A]]) -> Tensor[Real, *S, A]:
    left, right = x.chunk(2, -1)
    return left * right


def drop_first(x: Tensor[F32, Add[A, 1]]) -> Tensor[F32, A]:
    return x[1:]


def dot(x: Tensor[Real, *S, A], y: Tensor[Real, *S, A]) -> Tensor[Real, *S]:
    return (x * y).sum(-1)


def unflatten(x: Tensor[F32, Mul[A, B]], rows: A) -> Tensor[F32, A, B]:
    return x.reshape(rows, -1)


def look_up(table: Tensor[F32, A, B], index: Tensor[Index[A], *S]) -> Tensor[F32, *S, B]:
    return table.index_select(index)


def remainder(whole: Tensor[F32, Add[A, B]], head: Tensor[F32, A]) -> Tensor[F32, B]:
    return whole[head.shape[0] :]


def twice(f: Callable[[Tensor[F32, A]], Tensor[F32, B]], x: Tensor[F32, A]) -> Tensor[F32, 2, B]:
    return sa.stack((f(x), f(x)))


def add_up(parts: Sequence[Tensor[F32, A, B]]) -> Tensor[F32, B, A]:
    return sa.stack(parts).sum(0).T


class Block(nn.Module, Generic[A, B]):
    def __init__(self, n_in: A, n_out: B) -> None:
        self.layer = nn.Linear(n_in, 2 * n_out, key=KEY)

    def __call__(self, x: Tensor[F32, *S, A]) -> Tensor[F32, *S, Mul[2, B]]:
        return self.layer(x).relu()
