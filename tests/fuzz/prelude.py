"""What every generated program imports: its dims, and some users' generic code."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import (
    Any,
    Generic,
    NamedTuple,
    NewType,
    Self,
    TypeAlias,
    TypedDict,
    TypeVar,
    TypeVarTuple,
)

import shapely_ad as sa
from shapely_ad import F32, F64, Add, Index, Mul, Tensor, nn
from shapely_ad.sparse import CSR

A = TypeVar("A", bound=int)
B = TypeVar("B", bound=int)
C = TypeVar("C", bound=int)
M = TypeVar("M", bound=int)
N = TypeVar("N", bound=int)
S = TypeVarTuple("S")
Real = TypeVar("Real", bound=sa.Float)
Either = TypeVar("Either", F32, F64)
Wide = NewType("Wide", int)
Deep = NewType("Deep", int)
Nest: TypeAlias = Tensor[F32, A] | list["Nest[A]"]

KEY = sa.random.key(0)


class Batch(sa.Axis): ...


class Time(sa.Axis): ...


class Skip(Exception):
    """Ends a run that has left the ground that the checker's promises cover."""


def skip_if_empty(x: Tensor[sa.DType, *S]) -> None:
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


def spread(edges: CSR[Real, A, B], x: Tensor[Real, B, C]) -> Tensor[Real, A, C]:
    return edges @ x


def gram(matrix: CSR[Real, A, B]) -> CSR[Real, B, B]:
    return matrix.T @ matrix


class Block(nn.Module, Generic[A, B]):
    def __init__(self, n_in: A, n_out: B) -> None:
        self.layer = nn.Linear(n_in, 2 * n_out, key=KEY)

    def __call__(self, x: Tensor[F32, *S, A]) -> Tensor[F32, *S, Mul[2, B]]:
        return self.layer(x).relu()

    @classmethod
    def create(cls, n_in: A, n_out: B) -> Self:
        return cls(n_in, n_out)

    @staticmethod
    def square(width: C) -> "Block[C, C]":
        return Block(width, width)


def opaque(value: object) -> Any:
    """As a value from a JSON file, or from a library without types."""
    return value


def filled(width: A = sa.default(3)) -> Tensor[F32, A]:
    return sa.ones((width,))


def doubled(x: Tensor[Either, *S]) -> Tensor[Either, *S]:
    return x + x


def first_of(nest: Nest[A]) -> Tensor[F32, A]:
    return first_of(nest[0]) if isinstance(nest, list) else nest


def biased(x: Tensor[F32, A, B], bias: Tensor[F32, A, B] | Tensor[F32, 1, B]) -> Tensor[F32, A, B]:
    return x + bias.sum(0)


def shifted(x: Tensor[F32, A, B], shift: Tensor[F32, B] | float | None) -> Tensor[F32, A, B]:
    return x if shift is None else x + shift


def grown(past: list[Tensor[F32, A, C]], x: Tensor[F32, B, C]) -> list[Tensor[F32, Add[A, B], C]]:
    return [sa.concat((keys, x)) for keys in past]


def remember(history: list[Tensor[F32, int]], x: Tensor[F32, int]) -> None:
    history.append(x)


class Scale(Generic[*S]):
    def __init__(self, shape: tuple[*S]) -> None:
        self.weight: Tensor[F32, *S] = sa.ones(shape)

    def apply(self, x: Tensor[F32, A, *S]) -> Tensor[F32, A, *S]:
        return x * self.weight


class Gate(nn.Module, Generic[A]):
    def __init__(self, n_in: A, n_out: A) -> None:
        self.total = sa.ones((n_in,)) + sa.ones((n_out,))


class Net(nn.Module, Generic[A, B, C]):
    def __init__(self, n_in: A, width: B, n_out: C) -> None:
        self.body = [nn.Linear(n_in, width, key=KEY)]
        self.head = nn.Linear(width, n_out, key=KEY)
        self.gain: Tensor[F32, B] | None = None

    def __call__(self, x: Tensor[F32, *S, A]) -> Tensor[F32, *S, C]:
        hidden = self.body[0](x)
        return self.head(hidden if self.gain is None else hidden * self.gain)


class Head(nn.Module, Generic[A, B]):
    def __init__(self, apply: Callable[[Tensor[F32, A]], Tensor[F32, B]]) -> None:
        self.apply = apply


class Stats(NamedTuple, Generic[*S]):
    mean: Tensor[F32, *S]


@dataclass(frozen=True)
class Pair(Generic[*S]):
    left: Tensor[F32, *S]
    right: Tensor[F32, *S]


class Sample(TypedDict, Generic[A, B]):
    x: Tensor[F32, A, B]
    y: Tensor[F32, A]


class Split(NamedTuple, Generic[A, B]):
    x: Tensor[F32, A, B]
    y: Tensor[F32, A]


def residual(sample: Sample[A, B], weight: Tensor[F32, B]) -> Tensor[F32, A]:
    return sample["x"] @ weight - sample["y"]


def sample_of(x: Tensor[F32, A, B]) -> Sample[A, B]:
    return {"x": x, "y": x.sum(1)}


def split_of(x: Tensor[F32, A, B]) -> Split[A, B]:
    return Split(x, x.sum(1))


def stats_of(x: Tensor[F32, A, *S]) -> Stats[*S]:
    return Stats(x.sum(0))


def gap(pair: Pair[*S]) -> Tensor[F32, *S]:
    return pair.left - pair.right


@dataclass(frozen=True)
class Config:
    batch: Batch
    wide: Wide
    deep: Deep


class Model(nn.Module):
    def __init__(self, config: Config) -> None:
        self.up = nn.Linear(config.wide, 2 * config.deep, key=KEY)
        self.start = sa.zeros((config.batch, config.wide))

    def __call__(self, x: Tensor[F32, *S, Wide]) -> Tensor[F32, *S, Mul[2, Deep]]:
        return self.up(x)
