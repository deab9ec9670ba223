"""Tensors and modules as JAX's pytrees. Importing this registers them."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.tree_util import GetAttrKey

from shapely_ad._engines.jax import words
from shapely_ad._engines.jax.engine import ENGINE
from shapely_ad._ir.dtypes import DTYPES, NUMPY_DTYPES, dtype_named
from shapely_ad._ir.placement import Placed
from shapely_ad._ir.values import Value, is_known
from shapely_ad._shapes.axis import Axis, provenance
from shapely_ad._shapes.dims import Shape
from shapely_ad._shapes.dtypes import F64, I64
from shapely_ad._shapes.values import Spec
from shapely_ad._tensor.row_sparse import RowSparse
from shapely_ad._tensor.storage import AnyTensor, Frozen
from shapely_ad._tensor.tensor import Tensor, wrap
from shapely_ad._transforms.module import for_each_subclass
from shapely_ad._transforms.signatures import signature
from shapely_ad._transforms.trees import dotted, leaves, walk, with_leaves
from shapely_ad.nn import BatchNormState
from shapely_ad.optim import State
from shapely_ad.sparse import CSR


class _Keyed:
    """The part of a node that JAX compares, to decide whether two trees have one structure."""

    key: tuple[object, ...]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and other.key == self.key

    def __hash__(self) -> int:
        return hash(self.key)


class _Labels(_Keyed):
    """What a tensor knows and its array does not. Sizes do not count, as JAX may change them."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        names = [
            (axis - len(spec.shape), type(dim) if isinstance(dim, Axis) else provenance(dim))
            for axis, dim in enumerate(spec.shape)
            if type(dim) is not int
        ]
        self.key = type(spec), spec.dtype if spec.dtype in (I64, F64) else None, *names

    def __repr__(self) -> str:
        return f"{'frozen ' * (type(self.spec) is Frozen)}{self.spec.shape}"

    def around(self, children: Sequence[Any]) -> AnyTensor:
        (array,), spec = children, self.spec
        is_ours = isinstance(array, jax.Array | np.ndarray | np.generic)
        if not is_ours or (dtype := self._dtype(array)) is None:
            return wrap(array, spec)  # JAX puts anything in a leaf's place, such as a sharding.
        if is_known(array):
            data: Value = np.array(array, dtype)
        else:
            is_held_still = type(spec) is Frozen and isinstance(array, jax.core.Tracer)
            data = ENGINE.placed(jax.lax.stop_gradient(array) if is_held_still else array, dtype)
        if data.shape == spec.shape and DTYPES[dtype] is spec.dtype:
            return wrap(data, spec)
        return wrap(data, type(spec)(DTYPES[dtype], self._shape(data.shape)))

    def _dtype(self, array: Any) -> np.dtype[Any] | None:
        own = NUMPY_DTYPES[self.spec.dtype]
        if array.dtype == own or array.dtype == ENGINE.stored_dtype(own) or words.is_wide(array):
            return own
        return dtype_named(array.dtype.name)

    def _shape(self, sizes: tuple[int, ...]) -> Shape:
        """Names survive new sizes, or leading axes that come or go. Otherwise none is sure."""
        old: tuple[Any, ...] = self.spec.shape
        if len(old) == len(sizes):
            return tuple(map(_resized, old, sizes))
        shared = min(len(old), len(sizes))
        kept = old[len(old) - shared :]
        return (
            sizes[: len(sizes) - shared] + kept if kept == sizes[len(sizes) - shared :] else sizes
        )


def _resized(dim: int, size: int) -> int:
    return dim if dim == size else type(dim)(size) if isinstance(dim, Axis) else size


def _leaf(x: AnyTensor) -> Any:
    data = x._data
    if type(data) is Placed:
        return ENGINE.release(ENGINE.follow(data))
    if is_known(data) and data.dtype.itemsize == 8 and not words.has_64_bits():
        return ENGINE.arrays([data])[0]  # JAX would cut it to 32 bits in silence.
    return data


class _Outline(_Keyed):
    """A tree without its tensors. Those are its children, however deep they lie."""

    def __init__(self, tree: object) -> None:
        self.tree = with_leaves(tree, iter(lambda: _HOLE, None))
        self.key = signature((self.tree,), {})[0]

    def __repr__(self) -> str:
        return "..."


_HOLE = wrap(np.False_, Spec(DTYPES[np.dtype(bool)], ()))


def _register_tree(cls: type) -> None:
    def with_keys(tree: object) -> tuple[list[tuple[Any, Any]], _Outline]:
        return [(GetAttrKey(dotted(path)), x) for path, x in walk(tree)], _Outline(tree)

    jax.tree_util.register_pytree_with_keys(
        cls,
        with_keys,
        lambda outline, tensors: with_leaves(outline.tree, tensors),
        lambda tree: (leaves(tree), _Outline(tree)),
    )


def _register_unless_known(cls: type) -> None:
    # A user may have registered the class already, with a structure of their own.
    with contextlib.suppress(ValueError):
        _register_tree(cls)


for _cls in (Tensor, RowSparse):
    jax.tree_util.register_pytree_with_keys(
        _cls,
        lambda x: ([(GetAttrKey("array"), _leaf(x))], _Labels(x._spec)),
        _Labels.around,
        lambda x: ([_leaf(x)], _Labels(x._spec)),
    )
for _record in (State, BatchNormState, CSR):
    _register_unless_known(_record)
for_each_subclass(_register_unless_known)
