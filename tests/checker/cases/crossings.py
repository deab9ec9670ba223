# mypy: enable-error-code="shape-unchecked", allow-untyped-defs, allow-untyped-calls
# mypy: no-warn-return-any
"""Where a shape passes from one type to another, it is proved, reported or listed."""

from collections.abc import Callable, Iterator
from typing import Any, Generic, Literal, Protocol, assert_type, cast

import numpy as np
from prelude import KEY, B, D, M, N, S

import shapely_ad as sa
from shapely_ad import F32, Add, Mul, Tensor, nn

Unknown = Tensor[F32, *tuple[Any, ...]]


class Encoder(Protocol):
    def __call__(self, x: Tensor[F32, B, 4], /) -> Tensor[F32, B, 8]: ...


class Doubler(Protocol):
    def double(self, x: Tensor[F32, 3]) -> Tensor[F32, 6]: ...


class Twice:
    def double(self, x: Tensor[F32, N]) -> Tensor[F32, Mul[2, N]]:
        return sa.concat((x, x))


class Longer:
    def double(self, x: Tensor[F32, N]) -> Tensor[F32, Add[N, 1]]:
        return x.pad(((0, 1),))


def encode(encoder: Encoder) -> None: ...


def protocols(unknown: nn.Linear[int, int]) -> list[Encoder]:
    encode(nn.Linear(4, 8, key=KEY))
    encode(nn.Linear(4, 9, key=KEY))  # new mypy # E: shape gives F32 (B, 9) where F32 (B, 8)
    encode(nn.Linear(5, 8, key=KEY))  # new mypy # E: shape the layer's input size is 5
    encode(nn.Sequential(nn.Linear(4, 2, key=KEY), Tensor.relu, nn.Linear(2, 8, key=KEY)))
    encode(unknown)  # new mypy # E: shape-unchecked must serve as "Encoder"
    right: Doubler = Twice()
    wrong: Doubler = Longer()  # E: assignment Incompatible
    print(right, wrong)
    good = nn.Linear(4, 8, key=KEY)
    return [good, nn.LayerNorm(4)]  # new mypy # E: shape cannot serve as "Encoder"


class Fields(nn.Module):
    head: Callable[[Tensor[F32, 2, 3]], Tensor[F32, 2, 10]]
    spare: Callable[[Tensor[F32, 3]], Tensor[F32, 6]] | None

    def __init__(self) -> None:
        self.head = nn.Linear(3, 10, key=KEY)
        self.head = nn.Linear(3, 7, key=KEY)  # new mypy # E: shape gives F32 (2, 7)
        self.spare = Twice().double
        self.spare = nn.LayerNorm(3)  # new mypy # E: shape gives F32 (3,)
        self.steps: dict[str, Callable[[Tensor[F32, 3]], Tensor[F32, 3]]] = {}
        self.steps["norm"] = nn.LayerNorm(3)
        self.steps["out"] = nn.Linear(3, 1, key=KEY)  # new mypy # E: shape gives F32 (1,)


class Base(Generic[N, M]):
    def apply(self, x: Tensor[F32, N]) -> Tensor[F32, Add[M, 1]]:
        raise NotImplementedError


class Double(Base[N, Mul[Literal[2], N]]):
    def __init__(self, n: N) -> None: ...

    def apply(self, x: Tensor[F32, N]) -> Tensor[F32, Add[Mul[2, N], 1]]:
        return sa.concat((x, x)).pad(((0, 1),))


class Vague(Base[Literal[3], Literal[4]]):
    def apply(self, x: Tensor[F32, 3]) -> Unknown:  # E: shape-unchecked in place of "apply"
        return x


class Wrong(Base[Literal[3], Literal[4]]):
    def apply(self, x: Tensor[F32, 3]) -> Tensor[F32, 3]:  # E: override Return type
        return x


class Pooled(nn.Linear[N, M]):
    def __call__(self, x: Tensor[F32, B, N]) -> Tensor[F32, M]:  # E: shape-unchecked layer's own
        return super().__call__(x).sum(0)


class Activated(nn.Linear[N, M]):
    def __call__(self, x: Tensor[F32, *S, N]) -> Tensor[F32, *S, M]:
        return super().__call__(x).relu()


right: Base[3, 6] = Double(3)
wrong: Base[3, 7] = Double(3)  # E: assignment Incompatible


def untyped(a, b):
    return a @ b


def returned(x: Unknown) -> Tensor[F32, 9]:
    return x  # E: shape-unchecked must be "Tensor[F32, Literal[9]]"


def stays_unknown(x: Unknown) -> Unknown:
    return x


def yielded(x: Any) -> Iterator[tuple[int, Tensor[F32, 9]]]:
    yield 1, x  # E: shape-unchecked not known


def entering(a: np.ndarray[Any, Any], x: Unknown, size: Any, known: list[Tensor[F32, 3]]) -> None:
    y: Tensor[F32, 3] = sa.tensor(a)  # E: shape-unchecked not known
    known.append(x)  # E: shape-unchecked not known
    known[0] = x  # E: shape-unchecked not known
    known += [x]  # E: shape-unchecked not known
    known.append(x.realize(3))
    cast("Tensor[F32, 4]", x)  # E: shape-unchecked not known
    untyped(y, y).relu()  # E: shape-unchecked has no annotations
    wide: list[Unknown] = known  # new mypy # E: shape-unchecked no other shape
    print(wide)


def loose_size(i: int) -> Tensor[F32, 4]:
    x = sa.ones((2**i,))  # E: shape-unchecked Give it an Axis
    return x  # E: shape-unchecked not known


def closure_over_a_size(x: Tensor[F32, B], kept: Tensor[F32, int]) -> None:
    def doubled() -> Tensor[F32, B]:
        return x * 2  # E: shape-unchecked "x" must still have this shape

    x = kept
    doubled()


def closures(x: Tensor[F32, B, D], w: Tensor[F32, D]) -> None:
    def before() -> Tensor[F32, B]:
        return x @ w

    def after() -> Tensor[F32, B]:
        return x @ w  # E: shape-unchecked "x" must still have this shape

    kept = lambda: x @ w  # noqa: E731  # E: shape-unchecked "x" must still have this shape
    before()
    sa.grad(lambda v: (x @ v).sum())(w)
    x = x.T
    after()
    kept()


class HasWeight(Protocol):
    @property
    def weight(self) -> Tensor[F32, 3, 4]: ...


class Holder:
    weight: Tensor[F32, 3, 4]

    def scaled(self) -> Tensor[F32, 3, 4]:
        return self.weight * 2


class Careless(Holder):
    weight: Unknown  # new mypy # E: shape-unchecked in place of "weight"

    def scaled(self):  # E: shape-unchecked in place of "scaled"
        return self.weight


def fields(careless: Careless, table: dict[str, Tensor[F32, 3]]) -> HasWeight:
    table.update({"a": careless.weight})  # E: shape-unchecked not known
    return careless  # E: shape-unchecked must serve as "HasWeight"


def filled_on_trust(x: Unknown) -> list[Tensor[F32, 3]]:
    rows = [sa.ones((3,))]
    rows.append(x)  # E: shape-unchecked not known
    return rows  # E: shape-unchecked not known


def loose_in_displays(size: Any) -> None:
    x = sa.ones((size,))  # E: shape-unchecked "size" is Any
    table: dict[str, Tensor[F32, 3]] = {"a": x}  # E: shape-unchecked not known
    later: Callable[[], Tensor[F32, 3]] = lambda: x  # noqa: E731  # E: shape-unchecked not known
    print(table, later)


def declared_any(x: Tensor[F32, Any, 3]) -> None:
    assert_type(x.T, Tensor[F32, 3, Any])  # E: shape-unchecked "x" is a value of unknown shape


def one_by_one(xs: list[Unknown]) -> Iterator[Tensor[F32, 3]]:
    x: Tensor[F32, 3]
    for x in xs:  # new mypy # E: shape-unchecked not known
        print(x)
    yield from xs  # new mypy # E: shape-unchecked not known
