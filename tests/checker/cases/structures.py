"""Records, trees and unions, as the arguments and results of users' functions."""

from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import (
    Generic,
    Literal,
    NamedTuple,
    NotRequired,
    TypeAlias,
    TypedDict,
    Unpack,
    assert_type,
)

from prelude import B, D, M, N, S, T

import shapely_ad as sa
from shapely_ad import F32, Add, Bool, Mul, Tensor

Tree: TypeAlias = "Tensor[F32, N] | list[Tree[N]] | dict[str, Tree[N]]"
Even: TypeAlias = "Tensor[F32, Mul[Literal[2], N]] | tuple[Even[N], ...]"
Json: TypeAlias = "int | list[Json]"


def first(tree: Tree[N], options: Json = 0) -> Tensor[F32, N]:
    if isinstance(tree, dict):
        return first(tree["first"], options)
    return first(tree[0]) if isinstance(tree, list) else tree


def nest(x: Tensor[F32, N]) -> Tree[N]:
    return [x, {"x": x}]


def half(tree: Even[N]) -> Tensor[F32, N]:
    return half(tree[0]) if isinstance(tree, tuple) else tree.chunk(2)[0]


def trees(a: Tensor[F32, 3], b: Tensor[F32, 4]) -> None:
    assert_type(first(a), Tensor[F32, 3])
    assert_type(first([[a], {"b": [a, a]}], [[1]]), Tensor[F32, 3])
    assert_type(first([[a] for _ in range(2)]), Tensor[F32, 3])
    assert_type(first(nest(b)), Tensor[F32, 4])
    assert_type(half(((b,), b)), Tensor[F32, 2])
    first([[a], {"b": [b]}])  # E: shape has 4
    half(((a,),))  # E: shape cannot be 2*N


class Rows(TypedDict, Generic[B]):
    x: Tensor[F32, B, 3]
    pairs: NotRequired[Tensor[F32, Mul[2, B]]]


class Linked(TypedDict, Generic[N]):
    value: Tensor[F32, N]
    rest: "Linked[N] | None"


def total(rows: Rows[B]) -> Tensor[F32, B]:
    return rows["x"].sum(1)


def doubled(rows: Rows[B]) -> Rows[Mul[2, B]]:
    return {"x": sa.concat((rows["x"], rows["x"]))}  # new mypy


def head(items: Linked[N]) -> Tensor[F32, N]:
    return items["value"] if items["rest"] is None else head(items["rest"])


def dictionaries(two: Rows[2], x: Tensor[F32, 2, 3], four: Tensor[F32, 4]) -> None:
    assert_type(total(two), Tensor[F32, 2])
    assert_type(total({"x": x, "pairs": four}), Tensor[F32, 2])
    assert_type(total(dict(x=x)), Tensor[F32, 2])  # noqa: C408
    assert_type(total(Rows(x=x, pairs=four)), Tensor[F32, 2])  # new mypy
    assert_type(total({**two, "pairs": four}), Tensor[F32, 2])
    assert_type(total(doubled(two)), Tensor[F32, 4])
    assert_type(doubled(two)["pairs"], Tensor[F32, 8])
    assert_type(head({"value": four, "rest": {"value": four, "rest": None}}), Tensor[F32, 4])
    total({"x": x.T})  # E: shape "x" of "rows" has 2 at axis 1
    total({"x": x, "pairs": four[1:]})  # E: shape "pairs" of "rows" has 3
    head({"value": four, "rest": {"value": x[0], "rest": None}})  # E: shape has 3


def totals(batches: Sequence[Rows[B]]) -> Tensor[F32, B]:
    return total(batches[0])


def by_keyword(**rows: Unpack[Rows[B]]) -> Tensor[F32, B]:
    return total(rows)


def more_dictionaries(x: Tensor[F32, 2, 3], others: list[Rows[5]]) -> None:
    assert_type(totals([{"x": x} for _ in range(3)]), Tensor[F32, 2])
    assert_type(by_keyword(x=x, pairs=x[:, :2].flatten()), Tensor[F32, 2])
    totals([{"x": others[0]["x"]}, others[1], *others])
    total({"x": 3})  # E: shape must be a Tensor
    totals([{"x": x}, *others])  # E: shape has 5
    by_keyword(x=x, pairs=x.flatten())  # E: shape "pairs" has 6


class Cache(NamedTuple, Generic[N, D]):
    keys: Tensor[F32, N, D]
    values: Tensor[F32, N, D]


@dataclass
class State(Generic[N]):
    seen: Tensor[F32, N]


def extend(x: Tensor[F32, T, D], past: Cache[N, D]) -> Cache[Add[N, T], D]:
    return Cache(sa.concat((past.keys, x)), sa.concat((past.values, x)))


def advance(state: State[N]) -> State[Add[N, 1]]:
    return State(state.seen.pad([(0, 1)]))


def step(
    x: Tensor[F32, T, D], past: Sequence[tuple[Tensor[F32, N, D], Tensor[F32, N, D]]] | None
) -> tuple[Tensor[F32, T, D], list[tuple[Tensor[F32, Add[N, T], D], Tensor[F32, Add[N, T], D]]]]:
    assert past is not None
    return x, [(sa.concat((k, x)), sa.concat((v, x))) for k, v in past]


def by_name(past: dict[str, Tensor[F32, N]]) -> dict[str, Tensor[F32, Add[N, 1]]]:
    return {name: x.pad([(0, 1)]) for name, x in past.items()}


def growing(x: Tensor[F32, T, 4]) -> None:
    empty = sa.zeros((0, 4))
    cache, state, pairs, optional = Cache(empty, empty), State(x[0]), [(empty, empty)], None
    named = {"a": x[0]}
    for _ in range(9):
        cache, state = extend(x, cache), advance(state)
        x, pairs = step(x, pairs)
        x, optional = step(x, optional)
        named = by_name(named)
    assert_type(x, Tensor[F32, T, 4])
    assert_type(extend(x, cache).keys, Tensor[F32, int, 4])
    assert_type(advance(state), State[int])
    assert_type(by_name(named)["a"], Tensor[F32, int])
    step(x[:, 1:], pairs)  # E: shape has 4 at axis 1


def masked(
    bias: Tensor[F32, B, N] | Tensor[F32, 1, N],
    mask: Tensor[Bool, B, N] | Tensor[Bool, 1, N] | Tensor[Bool, N] | None = None,
) -> Tensor[F32, B]:
    raise NotImplementedError


def either(x: Tensor[F32, B, N], scale: Tensor[F32, N] | Tensor[F32, B, 1] | float) -> None: ...


def declared_unions(x: Tensor[F32, 2, 3], row: Tensor[F32, 1, 3]) -> None:
    assert_type(masked(row, x > 0), Tensor[F32, 2])
    assert_type(masked(x, row > 0), Tensor[F32, 2])
    assert_type(masked(x, row[0] > 0), Tensor[F32, 2])
    either(x, 0.5)
    either(x, x[:, :1])
    either(x, row[0] if len(x) else x[:, :1])
    masked(x, x.T > 0)  # E: shape "mask" has 3
    either(x, x)  # E: shape has 3 at axis 1


def pooled(x: Tensor[F32, *S, D]) -> Tensor[F32, *S]:
    return x.mean(-1)


def square(x: Tensor[F32, N, N]) -> Tensor[F32, N]:
    return x.sum(0)


def even(x: Tensor[F32, Mul[2, N]]) -> None: ...
def same(a: Tensor[F32, N], b: Tensor[F32, N]) -> None: ...


def given_unions(
    ranks: Tensor[F32, B, D] | Tensor[F32, B, T, D],
    squares: Tensor[F32, 2, 2] | Tensor[F32, 3, 3],
    turned: Tensor[F32, N, M] | Tensor[F32, M, N],
    sizes: Tensor[F32, 4] | Tensor[F32, 7],
) -> None:
    assert_type(pooled(ranks), Tensor[F32, B] | Tensor[F32, B, T])
    assert_type(square(squares), Tensor[F32, int])
    same(sizes, sizes)
    same(sizes, sa.zeros((sizes.shape[0],)))
    square(turned)  # E: shape at axis 1
    even(sizes)  # E: shape has 7


def gather(xs: Mapping[str, Sequence[Tensor[F32, N]]], queue: deque[Tensor[F32, N]]) -> None: ...
def leading(xs: tuple[Tensor[F32, B, N], *tuple[Tensor[F32, N], ...]]) -> Tensor[F32, N]:
    return xs[0].sum(0)


def nested(a: Tensor[F32, 3], b: Tensor[F32, 4]) -> None:
    gather({"a": [a, a]}, deque([a]))
    assert_type(leading((a[None], a, a)), Tensor[F32, 3])
    gather({"a": [a, a]}, deque([b]))  # E: shape has 4
    leading((a[None], a, b))  # E: shape has 4
