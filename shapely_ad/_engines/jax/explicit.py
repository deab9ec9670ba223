"""Meshes with explicit axes, on which JAX refuses some ops until told how to shard the result."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
from jax.sharding import NamedSharding, PartitionSpec

from shapely_ad._engines.foreign.engine import Arrays, Lowering
from shapely_ad._ir.primitive import AnyPrimitive
from shapely_ad._ir.values import Params
from shapely_ad._ops.indexing import index_select


def _spec(array: Any) -> tuple[Any, ...]:
    """For each axis, the explicit axes of the mesh that it is split over."""
    return (*jax.typeof(array).sharding.spec, *[None] * array.ndim)[: array.ndim]


def sharded_as(array: Any, like: Any) -> Any:
    if _spec(array) == _spec(like):
        return array
    mesh = jax.typeof(array if any(_spec(array)) else like).sharding.mesh
    return jax.sharding.reshard(array, NamedSharding(mesh, PartitionSpec(*_spec(like))))


def lowered(primitive: AnyPrimitive, lower: Lowering, arrays: Arrays, params: Params) -> Any:
    """Where JAX asks, a lookup is sharded as its index is, and any other result is replicated."""
    try:
        return lower(*arrays, **params)
    except Exception:  # JAX does not export the class of this error.
        if (sharded := next((x for x in arrays if any(_spec(x))), None)) is None:
            raise
    spec = (*[None] * params["axis"], *_spec(arrays[1])) if primitive is index_select else ()
    sharding = NamedSharding(jax.typeof(sharded).sharding.mesh, PartitionSpec(*spec))
    return jax.sharding.auto_axes(partial(lower, **params), out_sharding=sharding)(*arrays)
