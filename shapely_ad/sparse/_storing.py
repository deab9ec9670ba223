"""Sparse matrices in checkpoints, where a pattern is three more tensors beside the values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from shapely_ad._ir.dtypes import NUMPY_DTYPES, is_integer
from shapely_ad._ops.structure import constant
from shapely_ad._shapes.errors import ShapeError
from shapely_ad._tensor.making import tensor
from shapely_ad._tensor.pattern import checked_pattern
from shapely_ad._tensor.storage import AnyTensor, is_frozen
from shapely_ad._transforms.trees import Path, dotted, leaves
from shapely_ad._transforms.trees.containers import split
from shapely_ad._transforms.trees.freezing import freeze
from shapely_ad.sparse._arithmetic import Entries
from shapely_ad.sparse._matrix import CSR, AnyMatrix, assembled

_Tree = TypeVar("_Tree")


def spelled_out(tree: object) -> object:
    """`tree` with a dict of tensors in place of each matrix."""

    def parts(path: Path, matrix: AnyMatrix) -> dict[str, AnyTensor]:
        return {
            "values": matrix.values,
            "columns": matrix.columns,
            "row_starts": matrix.row_starts,
            "shape": tensor(matrix._pattern.shape),
        }

    return _changed(tree, parts)


def with_patterns(op: str, tensors: Mapping[str, AnyTensor], like: _Tree) -> _Tree:
    """`like`, whose matrices have the patterns in `tensors`, and values yet to be filled in."""

    def emptied(path: Path, matrix: AnyMatrix) -> AnyMatrix:
        keys = [dotted((*path, name)) for name in ("row_starts", "columns", "shape")]
        if not all(key in tensors and is_integer(tensors[key]._data) for key in keys):
            return matrix  # The caller reports these, among all other faults.
        starts, columns, shape = (tensors[key].numpy() for key in keys)
        place = f"{op}: the sparse matrix at {dotted(path) or 'the root'}"
        if shape.tolist() != list(matrix._pattern.shape):
            raise ShapeError(f"{place} has the shape {shape.tolist()}, but the tree has {matrix}")
        try:
            pattern = checked_pattern(starts, columns, matrix._pattern.shape)
        except ValueError as error:
            raise ValueError(f"{place} is corrupt: {error}") from None
        stack = matrix.values._data.shape[:-1]
        values = constant((*stack, pattern.count), NUMPY_DTYPES[matrix.dtype])
        empty = assembled(Entries(pattern, values), matrix._shape)
        return freeze(empty) if is_frozen(matrix.values) else empty

    result: _Tree = _changed(like, emptied)
    return result


def _changed(node: object, change: Callable[[Path, AnyMatrix], object], path: Path = ()) -> Any:
    if not path:
        leaves(node)  # This refuses a tree that has no end.
    if isinstance(node, CSR):  # In an optimiser's state, a frozen one has no values.
        return change(path, node) if leaves(node) else node
    if (parts := split(node)) is None:
        return node
    items, shell = parts
    return shell.filled({key: _changed(x, change, (*path, key)) for key, x in items.items()})
