"""Functions with shape rules. `ruled_calls.py` calls them, so their rules come from the cache."""

from typing import Any, TypeAlias

import shape_rules
from prelude import N
from shape_rules import halved

import shapely_ad as sa
from shapely_ad import F32, Tensor, nn

Some: TypeAlias = Tensor[Any, *tuple[int, ...]]


@sa.shape_rule(shape_rules.joined)
def outer(a: Some, b: Some) -> Some:
    return sa.zeros(a.shape + b.shape, a.dtype)


@sa.custom_vjp
@sa.shape_rule(halved)
def halve(x: Some, axis: int | type[sa.Axis] = -1) -> Some:
    first, _ = x.chunk(2, axis)
    return first


@sa.jit
@sa.shape_rule(shape_rules.largest)
def largest(x: Some, k: int, *, keepdims: bool = False) -> tuple[Some, Some]:
    values, places = x.top_k(k, -1)
    return (values[..., None], places[..., None]) if keepdims else (values, places)


@sa.shape_rule(shape_rules.paired)
def score(*rows: Any) -> Any:
    return sum(row.sum(-1) for row in rows)


@sa.shape_rule(shape_rules.padded)
def pad(x: Tensor[F32, N], mode: str, dtype: type[sa.DType] = F32) -> Tensor[Any, int]:
    return sa.zeros((2 * len(x) + 1 if mode == "full" else len(x),), dtype)


@sa.shape_rule(shape_rules.scaled)
def resize(x: Tensor[F32, N], factor: float) -> Tensor[F32, int]:
    return sa.zeros((int(len(x) * factor),))


@sa.vmap
@sa.shape_rule(shape_rules.joined)
def outers(a: Tensor[F32, N], b: Tensor[F32, N]) -> Tensor[F32, N, N]:
    return sa.outer(a, b)


class Pool(nn.Module):
    @sa.shape_rule(halved)
    def __call__(self, x: Some, axis: int = -1) -> Some:
        return halve(x, axis)
