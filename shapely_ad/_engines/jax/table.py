"""The JAX op for each primitive."""

# mypy: allow-untyped-decorators

from __future__ import annotations

import operator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
import jax.scipy.special
from jax import lax

from shapely_ad._engines.foreign.engine import Lowering
from shapely_ad._engines.foreign.forms import ascending
from shapely_ad._engines.jax import words
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.values import Sizes
from shapely_ad._ops import elementwise as e
from shapely_ad._ops import (
    factorisations,
    functions,
    indexing,
    products,
    reductions,
    rows,
    sampling,
    searching,
    solvers,
    sorting,
    special,
    structure,
)
from shapely_ad._ops.contraction import matmul
from shapely_ad._ops.structure import Bounds


@jax.jit
def _multiply_no_nan(a: Any, b: Any) -> Any:
    out = a * b
    # Only a NaN is replaced, so that JAX's autodiff still sees the product at a zero.
    return jnp.where(jnp.isnan(out) & ((a == 0) | (b == 0)), 0, out)


@jax.custom_jvp
def _absolute(x: Any) -> Any:
    """JAX's own has a slope of 1 at 0."""
    return jnp.abs(x)


_absolute.defjvps(lambda tangent, out, x: tangent * jnp.sign(x))


def _flipped(x: Any, axes: Sizes) -> Any:
    return lax.rev(x, axes) if axes else x


def _slice(x: Any, bounds: Bounds) -> Any:
    slices, backwards = ascending(bounds)
    starts, stops, steps = (
        [getattr(s, name) for s in slices] for name in ("start", "stop", "step")
    )
    return _flipped(lax.slice(x, starts, stops, steps), backwards)


def _pad(x: Any, bounds: Bounds, shape: Sizes, fill: float) -> Any:
    slices, backwards = ascending(bounds)
    widths = [(s.start, size - s.stop, s.step - 1) for s, size in zip(slices, shape, strict=True)]
    return lax.pad(_flipped(x, backwards), jnp.asarray(fill, x.dtype), widths)


def _add_slices(x: Any, *parts: Any, bounds: tuple[Bounds, ...]) -> Any:
    for part, (slices, backwards) in zip(parts, map(ascending, bounds), strict=True):
        x = x.at[slices].add(_flipped(part, backwards))
    return x


def _searchsorted(ordered: Any, values: Any, right: bool) -> Any:
    search = partial(jnp.searchsorted, side="right" if right else "left")
    for _ in range(ordered.ndim - 1):
        search = jax.vmap(search)
    return search(ordered, values).astype(int)


def _update(how: str) -> Lowering:
    def update(x: Any, index: Any, source: Any, axis: int, skips: bool) -> Any:
        return getattr(x.at[(*[slice(None)] * axis, index)], how)(source, mode="drop")

    compiled: Lowering = jax.jit(update, static_argnames=("axis", "skips"))
    return compiled


@partial(jax.jit, static_argnames="axis")
def _scatter_add(x: Any, index: Any, source: Any, axis: int) -> Any:
    gather = partial(jnp.take_along_axis, indices=index, axis=axis, mode="clip")
    if jnp.issubdtype(x.dtype, jnp.floating):  # This scatter keeps the other axes as a batch.
        return x + jax.linear_transpose(gather, x)(source)[0]
    places = list(jnp.indices(index.shape, sparse=True))
    places[axis] = index
    return x.at[tuple(places)].add(source)


def _solver(solve: Lowering) -> Lowering:
    def stacked(a: Any, b: Any, **how: Any) -> Any:
        stack = jnp.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        return solve(*(jnp.broadcast_to(x, stack + x.shape[-2:]) for x in (a, b)), **how)

    return stacked


# These only move or compare elements, so they take wide arrays too.
MOVES: dict[AnyPrimitive, Lowering] = {
    structure.reshape: lambda x, shape: x.reshape(shape),
    structure.permute: lambda x, order: lax.transpose(x, order),
    structure.broadcast: lambda x, shape: jnp.broadcast_to(x, shape),
    structure.strided_slice: _slice,
    structure.concat: lambda *parts, axis: jnp.concatenate(parts, axis),
    indexing.index_select: lambda x, index, axis: jnp.take(x, index, axis, mode="clip"),
    e.stop_gradient: lax.stop_gradient,
    e.where: jnp.where,
    e.equal: operator.eq,
    e.not_equal: operator.ne,
}
_SAME_NAME = (
    *(e.add, e.subtract, e.multiply, e.divide, e.power, e.floor_divide, e.remainder, e.sign),
    *(e.sin, e.cos, e.tan, e.atan, e.exp, e.log, e.log1p, e.sqrt, e.tanh, e.maximum, e.minimum),
    *(functions.floor, functions.ceil, functions.trunc, functions.round_to_even, functions.expm1),
    *(functions.log2, functions.log10, functions.asin, functions.acos, functions.atan2),
    *(functions.sinh, functions.cosh, functions.asinh, functions.acosh, functions.atanh),
    *(functions.logaddexp, e.less, e.less_equal, matmul),
)
LOWERINGS: dict[AnyPrimitive, Lowering] = {
    **MOVES,
    **{primitive: getattr(jnp, primitive.name) for primitive in _SAME_NAME},
    e.negate: jnp.negative,
    e.absolute: _absolute,
    e.multiply_no_nan: _multiply_no_nan,
    e.sigmoid: lax.logistic,
    e.relu: jax.nn.relu,
    e.is_finite: jnp.isfinite,
    e.logical_and: jnp.logical_and,
    e.logical_or: jnp.logical_or,
    e.logical_not: jnp.logical_not,
    e.convert: lambda x, dtype: x.astype(jax.dtypes.canonicalize_dtype(dtype)),
    functions.rsqrt: lax.rsqrt,
    special.erf: lax.erf,
    special.lgamma: lax.lgamma,
    special.normal_cdf: jax.scipy.special.ndtr,
    special.polygamma: lambda x, order: (
        jax.scipy.special.polygamma(order, x) if order else lax.digamma(x)
    ),
    structure.pad: _pad,
    structure.add_slices: _add_slices,
    structure.reduce_sum: lambda x, axes: jnp.sum(x, axes, x.dtype),
    reductions.reduce_max: lambda x, axes: jnp.max(x, axes),
    reductions.reduce_min: lambda x, axes: jnp.min(x, axes),
    reductions.argmax: jnp.argmax,
    reductions.argmin: jnp.argmin,
    reductions.argsort: lambda x, **how: jnp.argsort(x, **how).astype(int),
    reductions.cumsum: lambda x, axis: jnp.cumsum(x, axis, x.dtype),
    products.prod: lambda x, axes: jnp.prod(x, axes, x.dtype),
    products.cumprod: lambda x, axis: jnp.cumprod(x, axis, x.dtype),
    sorting.sort: jnp.sort,
    searching.searchsorted: _searchsorted,
    rows.by_rows: lambda table: table,
    indexing.index_add: _update("add"),
    indexing.index_put: _update("set"),
    indexing.index_max: _update("max"),
    indexing.index_min: _update("min"),
    indexing.gather: partial(jnp.take_along_axis, mode="clip"),
    indexing.scatter_add: _scatter_add,
    solvers.solve: _solver(jnp.linalg.solve),
    solvers.solve_triangular: _solver(partial(lax.linalg.triangular_solve, left_side=True)),
    solvers.inv: jnp.linalg.inv,
    solvers.det: jnp.linalg.det,
    solvers.slogdet: jnp.linalg.slogdet,
    factorisations.cholesky: jnp.linalg.cholesky,
    factorisations.eigh: jnp.linalg.eigh,
    factorisations.qr: jnp.linalg.qr,
    factorisations.svd: partial(jnp.linalg.svd, full_matrices=False),
    sampling.bits: words.bits,
    sampling.unit_interval: words.unit_interval,
    sampling.truncated_quantile: jax.scipy.special.ndtri,
}
