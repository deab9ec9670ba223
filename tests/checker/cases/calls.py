"""Calls of users' own functions."""

from collections.abc import Callable, Sequence
from typing import (
    Any,
    TypeVar,
    assert_type,
    overload,
)

from prelude import KEY, B, Batch, D, H, K, M, N, Real, S, T, Time, V, Vocab

import shapely_ad as sa
from shapely_ad import F32, F64, Add, Index, Mul, Sub, Tensor, nn

Item = TypeVar("Item")
Name = TypeVar("Name", bound=sa.Axis)
Loose = TypeVar("Loose")


def halve(x: Tensor[F32, Mul[2, N]]) -> Tensor[F32, N]:
    return x.chunk(2)[0]


def drop(x: Tensor[F32, Add[N, 1]]) -> Tensor[F32, N]:
    return x[1:]


def dot(a: Tensor[Real, *S, N], b: Tensor[Real, *S, N]) -> Tensor[Real, *S]:
    return (a * b).sum(-1)


def heads(x: Tensor[F32, Mul[H, K]], *, h: H) -> Tensor[F32, H, K]:
    return x.reshape(h, -1)


def keep(x: Tensor[F32, Mul[H, K]]) -> Tensor[F32, Mul[H, K]]:
    return x


def width(h: H, k: K) -> Mul[H, K]:
    return h * k


def solving(x: Tensor[F32, T], u: Tensor[F32, int]) -> None:
    assert_type(halve(sa.zeros((8,))), Tensor[F32, 4])
    assert_type(drop(sa.zeros((10,))), Tensor[F32, 9])
    assert_type(drop(drop(x)), Tensor[F32, Sub[T, 2]])
    assert_type(halve(sa.concat((x, x))), Tensor[F32, T])
    assert_type(halve(u), Tensor[F32, int])
    assert_type(heads(sa.zeros((12,)), h=3), Tensor[F32, 3, 4])
    assert_type(keep(sa.zeros((12,))), Tensor[F32, 12])
    assert_type(sa.zeros((width(3, 4),)), Tensor[F32, 12])
    assert_type(dot(u, u), Tensor[F32])
    assert_type(dot(*(x[None], x[None])), Tensor[F32, 1])
    assert_type(dot(b=x.astype(F64), a=x.astype(F64)), Tensor[F64])
    halve(sa.zeros((7,)))  # E: shape cannot be 2*N
    drop(sa.zeros((0,)))  # E: shape cannot be N+1
    heads(sa.zeros((12,)), h=5)  # E: shape (from "h")
    halve(x[None])  # E: shape Give it 1 axis
    halve(x.astype(F64))  # E: shape-dtype astype
    dot(x, u)  # E: shape realize
    dot(u, x)  # E: shape realize
    dot(x, x[None])  # E: shape where the signature has
    dot(x, x.astype(F64))  # E: shape-dtype F64
    dot(x > 0, x > 0)  # E: shape-dtype Float
    dot(x.sum(), x.sum())  # E: shape (*S, N)
    halve(3)  # E: arg-type incompatible type


def recursive(x: Tensor[F32, N], depth: int) -> Tensor[F32, N]:
    return x if not depth else recursive(sa.concat((x, x[:1])), depth - 1)[1:]


def lookup(table: Tensor[F32, V, D], ids: Tensor[Index[V], *S]) -> Tensor[F32, *S, D]:
    return table.index_select(ids)


def indices(
    table: Tensor[F32, Vocab, 4], ids: Tensor[Index[Vocab], B], other: Tensor[Index[Time], B]
) -> None:
    assert_type(lookup(table, ids), Tensor[F32, B, 4])
    lookup(table, other)  # E: shape-index sa.indices
    lookup(table, ids + 1)  # E: shape-dtype sa.indices


def total(xs: Sequence[Tensor[F32, N]], extra: Tensor[F32, N] | None = None) -> Tensor[F32, N]:
    return xs[0]


def each(*xs: Tensor[F32, N], **named: Tensor[F32, N]) -> list[Tensor[F32, Add[N, 1]]]:
    return [x.pad([(0, 1)]) for x in xs]


def tagged(x: Tensor[F32, N], tag: Item) -> tuple[Tensor[F32, Mul[2, N]], Item]:
    return x.repeat(2), tag


def build(*dims: *S) -> Tensor[F32, *S]:
    return sa.zeros(dims)


def build_from(shape: tuple[*S], dtype: type[Real]) -> Tensor[Real, *S]:
    return sa.zeros(shape, dtype)


def pool(x: Tensor[F32, Name, D], axis: type[Name]) -> Tensor[F32, D]:
    return x.mean(axis)


def unbounded(x: Tensor[F32, Loose], y: Tensor[F32, Loose]) -> Tensor[F32, Loose]:
    return x + y


def either_rank(x: Tensor[F32, N] | Tensor[F32, B, N]) -> Tensor[F32, N]:
    raise NotImplementedError


def keyed(xs: dict[str, Tensor[F32, N]], ys: list[Tensor[F32, N]]) -> Tensor[F32, N]:
    return ys[0]


def invariant_containers(a: Tensor[F32, 3], b: Tensor[F32, 4]) -> None:
    assert_type(keyed({"a": a}, []), Tensor[F32, 3])
    assert_type(keyed({}, [x * 2 for x in [b]]), Tensor[F32, 4])
    assert_type(keyed({str(i): a for i in range(2)}, list((a,))), Tensor[F32, 3])
    assert_type(halve(max([b], key=len)), Tensor[F32, 2])  # new mypy
    assert_type(halve(b if len(a) else -b), Tensor[F32, 2])
    assert_type(halve(sum([b], start=b)), Tensor[F32, 2])  # new mypy
    keyed({"a": a, "b": b}, [])  # E: shape has 4
    keyed({"a": a}, [x for x in [b] if len(x)])  # E: shape has 4


def containers(a: Tensor[F32, 3], b: Tensor[F32, 4], named: Tensor[F32, Time, 2]) -> None:
    assert_type(total([a, a]), Tensor[F32, 3])
    assert_type(total((a,), None), Tensor[F32, 3])
    assert_type(total([-x for x in (a, a * 2)]), Tensor[F32, 3])
    assert_type(each(a, a, last=a), list[Tensor[F32, 4]])
    assert_type(each(*[a, a]), list[Tensor[F32, 4]])
    assert_type(tagged(a, [b]), tuple[Tensor[F32, 6], list[Tensor[F32, 4]]])
    assert_type(build(2, Time(3)), Tensor[F32, 2, Time])
    assert_type(build_from((2, 3), F64), Tensor[F64, 2, 3])
    assert_type(pool(named, Time), Tensor[F32, 2])
    assert_type(unbounded(a, a), Tensor[F32, 3])
    assert_type(either_rank(named), Tensor[F32, 2])
    total([a, b])  # E: shape has 4 at axis 0
    total([a], b)  # E: shape "extra" has 4
    each(a, last=b)  # E: shape has 4
    pool(named, Batch)  # E: shape Batch
    unbounded(a, b)  # E: shape has 4


def twice(f: Callable[[Tensor[F32, N]], Tensor[F32, M]], x: Tensor[F32, N]) -> Tensor[F32, 2, M]:
    return sa.stack((f(x), f(x)))


def residual(x: Tensor[F32, N], f: Callable[[Tensor[F32, N]], Tensor[F32, N]]) -> Tensor[F32, N]:
    return x + f(x)


def callbacks(x: Tensor[F32, 8]) -> None:
    assert_type(twice(halve, x), Tensor[F32, 2, 4])
    assert_type(twice(lambda y: y[2:], x), Tensor[F32, 2, 6])
    assert_type(twice(nn.Linear(8, 3, key=KEY), x), Tensor[F32, 2, 3])
    assert_type(residual(x, Tensor.relu), Tensor[F32, 8])
    residual(x, drop)  # E: shape the result of "f" has 7
    residual(x, nn.Linear(7, 8, key=KEY))  # E: shape Linear


@overload
def rank_one(x: Tensor[F32, N]) -> Tensor[F32, N]: ...
@overload
def rank_one(x: Tensor[F32, B, N]) -> Tensor[F32, Mul[B, N]]: ...
def rank_one(x: Tensor[F32, *tuple[Any, ...]]) -> Tensor[F32, Any]:
    return x.flatten()


def overloads() -> None:
    assert_type(rank_one(sa.zeros((3,))), Tensor[F32, 3])
    assert_type(rank_one(sa.zeros((3, 2))), Tensor[F32, 6])


def deep(x: Tensor[F32, 40]) -> Tensor[F32, 10]:
    # fmt: off
    return drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(
        drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(drop(x
    ))))))))))))))))))))))))))))))
    # fmt: on


def clamp(value: N, low: N) -> N:
    return max(value, low)


def no_tensors() -> int:
    return clamp(3, 5)
